/* This PE's GPU, and how the CPU reaches its memory. */
#ifndef RS_GPU_H
#define RS_GPU_H

#include <hip/hip_runtime_api.h>

#include "transport/segments.h"

#define RS_HIP(call) rs_hip_check(call, #call)
void rs_hip_check(hipError_t error, const char *what);
/* For a call that may fail: keeps its error from the user's next hipGetLastError. */
hipError_t rs_hip_tried(hipError_t error);

struct rs_gpu {
  bool is_open;
  int device;
  bool is_coherent; /* an APU: CPU and GPU atomics exclude each other */
  bool is_visible;  /* the CPU can address all of its memory */
  bool holds_heap;
  hipStream_t stream; /* the library's own, at high priority */
};
extern struct rs_gpu rs_gpu;

/* How many GPUs HIP finds. The first call starts HIP. */
int rs_gpu_count(void);
bool rs_gpu_has_attribute(hipDeviceAttribute_t attribute, int device);
/* Makes `device` this PE's GPU, and the calling thread's. */
void rs_gpu_open(int device);
/* Opens the current device, if there is one and none is open. */
bool rs_gpu_open_current(void);
void rs_gpu_close(void);

/* Brackets the library's HIP calls on any thread: selects this PE's GPU, and exempts them from a stream capture. */
struct rs_gpu_visit {
  int device;
  hipStreamCaptureMode capture_mode;
};
struct rs_gpu_visit rs_gpu_enter(void);
void rs_gpu_leave(struct rs_gpu_visit visit);

enum rs_memory_kind { RS_PAGEABLE_MEMORY, RS_PINNED_MEMORY, RS_DEVICE_MEMORY };
enum rs_memory_kind rs_memory_kind_of(const void *pointer);

/* From about here a HIP copy beats the CPU, which reads through a BAR at some 0.4 GB/s. */
#define RS_CPU_COPY_LIMIT (16 * RS_KIB)
bool rs_gpu_owns_slowly(const void *pointer, size_t bytes);
/* Whether so many bytes there must be, or are better, moved by HIP than by the CPU. */
static inline bool rs_needs_hip(const void *pointer, size_t bytes) {
  return rs_gpu.is_open && !rs_gpu.is_coherent && rs_gpu_owns_slowly(pointer, bytes);
}
/* Copies between any two kinds of memory, and returns when done. Never for the proxy, which may not call HIP. */
void rs_copy(void *dest, const void *source, size_t bytes);
void rs_copy_with_hip(void *dest, const void *source, size_t bytes);
void rs_zero(void *dest, size_t bytes);

/* Adds a GPU whose memory this CPU writes, named by PCI address, to those that rs_flush_writes covers. */
void rs_gpu_flush_for(const char *bus_id);
void rs_gpu_flush_bus(void);

/* Orders this thread's writes to the heap before its later ones. */
static inline void rs_order_writes(void) {
#ifdef __x86_64__
  /* Writes through a BAR are combined and reordered, unlike the ordinary ones that a release assumes. */
  if (rs_gpu.holds_heap) __builtin_ia32_sfence();
#endif
  atomic_thread_fence(memory_order_release);
}

/* The same, and makes them visible to running kernels. */
static inline void rs_flush_writes(void) {
  rs_order_writes();
  if (rs_gpu.holds_heap) rs_gpu_flush_bus();
}

#endif
