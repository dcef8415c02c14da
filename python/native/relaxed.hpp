#ifndef RS_PYTHON_RELAXED_HPP
#define RS_PYTHON_RELAXED_HPP

#include <hip/hip_runtime_api.h>

// While it lasts, this thread may allocate and free without spoiling a stream's capture.
class RelaxedCapture {
 public:
  RelaxedCapture() { (void)hipThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture &) = delete;
  ~RelaxedCapture() { (void)hipThreadExchangeStreamCaptureMode(&mode_); }

 private:
  hipStreamCaptureMode mode_ = hipStreamCaptureModeRelaxed;
};

#endif
