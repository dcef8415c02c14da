#include "transport/local/gpu.h"

#include <hip/hip_version.h>

struct rs_gpu rs_gpu;

void rs_hip_check(hipError_t error, const char *what) {
  if (error != hipSuccess) rs_fatal("%s failed: %s", what, hipGetErrorString(error));
}

hipError_t rs_hip_tried(hipError_t error) {
  if (error != hipSuccess) (void)hipGetLastError();
  return error;
}

int rs_gpu_count(void) {
  static atomic_int count = -1;
  int found = count;
  if (found < 0 && rs_hip_tried(hipGetDeviceCount(&found)) != hipSuccess) found = 0;
  count = found;
  return found;
}

bool rs_gpu_has_attribute(hipDeviceAttribute_t attribute, int device) {
  int value = 0;
  return rs_hip_tried(hipDeviceGetAttribute(&value, attribute, device)) == hipSuccess && value;
}

/* HIP has other hardware queues for this priority than for the program's ordinary streams. */
hipStream_t rs_gpu_new_stream(void) {
  int lowest, highest;
  hipStream_t stream;
  RS_HIP(hipDeviceGetStreamPriorityRange(&lowest, &highest));
  RS_HIP(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, highest));
  return stream;
}

struct rs_gpu_visit rs_gpu_enter(void) {
  struct rs_gpu_visit visit = {.capture_mode = hipStreamCaptureModeRelaxed};
  RS_HIP(hipGetDevice(&visit.device));
  if (visit.device != rs_gpu.device) RS_HIP(hipSetDevice(rs_gpu.device));
  RS_HIP(hipThreadExchangeStreamCaptureMode(&visit.capture_mode));
  return visit;
}

void rs_gpu_leave(struct rs_gpu_visit visit) {
  RS_HIP(hipThreadExchangeStreamCaptureMode(&visit.capture_mode));
  if (visit.device != rs_gpu.device) RS_HIP(hipSetDevice(visit.device));
}

enum rs_memory_kind rs_memory_kind_of(const void *pointer) {
  hipPointerAttribute_t attributes;
  if (rs_hip_tried(hipPointerGetAttributes(&attributes, pointer)) != hipSuccess) return RS_PAGEABLE_MEMORY;
#if HIP_VERSION_MAJOR >= 6
  const hipMemoryType type = attributes.type;
  if (type == hipMemoryTypeUnregistered) return RS_PAGEABLE_MEMORY;
#else
  const hipMemoryType type = attributes.memoryType;
#endif
  return type == hipMemoryTypeDevice ? RS_DEVICE_MEMORY : RS_PINNED_MEMORY;
}
