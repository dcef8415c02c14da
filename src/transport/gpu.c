#include "transport/gpu.h"

#include <hip/hip_version.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>

struct rs_gpu rs_gpu;

/* The registers that flush each GPU's host data path. */
static struct {
  int count;
  volatile unsigned *address[64];
} flush_registers;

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

void rs_gpu_open(int device) {
  RS_HIP(hipSetDevice(device));
  rs_gpu.device = device;
  rs_gpu.is_coherent = rs_gpu_has_attribute(hipDeviceAttributeIntegrated, device);
  rs_gpu.is_visible = rs_gpu.is_coherent || rs_gpu_has_attribute(hipDeviceAttributeIsLargeBar, device);
  int lowest, highest;
  RS_HIP(hipDeviceGetStreamPriorityRange(&lowest, &highest));
  RS_HIP(hipStreamCreateWithPriority(&rs_gpu.stream, hipStreamNonBlocking, highest));
  atomic_thread_fence(memory_order_release);
  rs_gpu.is_open = true;
}

bool rs_gpu_open_current(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  if (rs_gpu.is_open || !rs_gpu_count()) return rs_gpu.is_open;
  pthread_mutex_lock(&lock);
  int device;
  RS_HIP(hipGetDevice(&device));
  if (!rs_gpu.is_open) rs_gpu_open(device);
  pthread_mutex_unlock(&lock);
  return true;
}

void rs_gpu_close(void) {
  if (rs_gpu.is_open) RS_HIP(hipStreamDestroy(rs_gpu.stream));
  rs_gpu = (struct rs_gpu){0};
  flush_registers.count = 0;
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

bool rs_gpu_owns_slowly(const void *pointer, size_t bytes) {
  if (rs_gpu.is_visible && bytes < RS_CPU_COPY_LIMIT) return false;
  for (int segment = 0; segment < RS_SEGMENTS; segment++)
    if (rs_span_holds(rs_segments[segment], pointer, 1)) return segment == RS_HEAP && rs_gpu.holds_heap;
  return rs_memory_kind_of(pointer) == RS_DEVICE_MEMORY;
}

void rs_copy_with_hip(void *dest, const void *source, size_t bytes) {
  rs_flush_writes();
  const struct rs_gpu_visit visit = rs_gpu_enter();
  RS_HIP(hipMemcpyAsync(dest, source, bytes, hipMemcpyDefault, rs_gpu.stream));
  RS_HIP(hipStreamSynchronize(rs_gpu.stream));
  rs_gpu_leave(visit);
}

void rs_copy(void *dest, const void *source, size_t bytes) {
  if (!bytes || dest == source) return;
  if (rs_needs_hip(dest, bytes) || rs_needs_hip(source, bytes))
    rs_copy_with_hip(dest, source, bytes);
  else
    memmove(dest, source, bytes);
}

void rs_zero(void *dest, size_t bytes) {
  /* The CPU writes through a BAR far faster than it reads. */
  if (rs_needs_hip(dest, bytes / 64)) {
    const struct rs_gpu_visit visit = rs_gpu_enter();
    RS_HIP(hipMemsetAsync(dest, 0, bytes, rs_gpu.stream));
    RS_HIP(hipStreamSynchronize(rs_gpu.stream));
    rs_gpu_leave(visit);
  } else {
    memset(dest, 0, bytes);
    rs_flush_writes();
  }
}

void rs_gpu_flush_for(const char *bus_id) {
  for (int device = 0; device < rs_gpu_count() && !rs_gpu.is_coherent; device++) {
    char candidate[32];
    RS_HIP(hipDeviceGetPCIBusId(candidate, sizeof candidate, device));
    if (strcasecmp(candidate, bus_id) != 0) continue;
    /* This query stores a whole pointer through its int argument. */
    union {
      volatile unsigned *address;
      int value;
    } answer = {NULL};
    (void)rs_hip_tried(hipDeviceGetAttribute(&answer.value, hipDeviceAttributeHdpMemFlushCntl, device));
    bool is_new = answer.address && flush_registers.count < (int)RS_LENGTH(flush_registers.address);
    for (int i = 0; i < flush_registers.count; i++) is_new &= flush_registers.address[i] != answer.address;
    if (is_new) flush_registers.address[flush_registers.count++] = answer.address;
  }
}

void rs_gpu_flush_bus(void) {
  for (int i = 0; i < flush_registers.count; i++) __atomic_store_n(flush_registers.address[i], 1, __ATOMIC_RELAXED);
  if (flush_registers.count) rs_order_writes();
}
