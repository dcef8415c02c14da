#include "transport/local/gpu.h"

#include <hip/hip_version.h>
#include <string.h>

void rs_hip_check(hipError_t error, const char *what) {
  if (error != hipSuccess) rs_fatal("%s failed: %s", what, hipGetErrorString(error));
}

enum rs_status rs_hip_status(hipError_t error, const char *what) {
  return rs_hip_tried(error) == hipSuccess ? RS_OK : RS_FAILURE("%s failed: %s", what, hipGetErrorString(error));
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

enum rs_status rs_check_device_code(int device, const char *whose, hipError_t error) {
  if (error == hipSuccess) return RS_OK;
#ifdef HIP_NAMES_ARCHITECTURES
  hipDeviceProp_t properties;
  if (hipGetDeviceProperties(&properties, device) == hipSuccess) {
    char *name = properties.gcnArchName;
    name[strcspn(name, ":")] = 0;
    return RS_FAILURE(
        "cannot load the %s device code: %s; was it built for this GPU, a %s? Rebuild it with GPU_TARGETS=%s", whose,
        hipGetErrorString(error), name, name);
  }
#endif
  return RS_FAILURE("cannot load the %s device code: %s; was it built for GPU %d? See GPU_TARGETS", whose,
                    hipGetErrorString(error), device);
}

/* HIP has other hardware queues for this priority than for the program's ordinary streams. */
enum rs_status rs_gpu_new_stream(hipStream_t *stream) {
  int lowest, highest;
  RS_TRY(RS_HIP_STATUS(hipDeviceGetStreamPriorityRange(&lowest, &highest)));
  return RS_HIP_STATUS(hipStreamCreateWithPriority(stream, hipStreamNonBlocking, highest));
}

struct rs_gpu_visit rs_gpu_enter(int device) {
  struct rs_gpu_visit visit = {device, hipStreamCaptureModeRelaxed};
  if (device >= 0) RS_HIP(hipGetDevice(&visit.device));
  if (visit.device == device)
    visit.device = -1;
  else
    RS_HIP(hipSetDevice(device));
  RS_HIP(hipThreadExchangeStreamCaptureMode(&visit.capture_mode));
  return visit;
}

void rs_gpu_leave(const struct rs_gpu_visit *visit) {
  RS_HIP(hipThreadExchangeStreamCaptureMode(&(hipStreamCaptureMode){visit->capture_mode}));
  if (visit->device >= 0) RS_HIP(hipSetDevice(visit->device));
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
