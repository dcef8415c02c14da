/* This PE's GPU. */
#ifndef RS_GPU_H
#define RS_GPU_H

#include <hip/hip_runtime_api.h>

#include "transport/local/segments.h"

#define RS_HIP(call) rs_hip_check(call, #call)
void rs_hip_check(hipError_t error, const char *what);
/* For a call that may fail: keeps its error from the user's next hipGetLastError. */
hipError_t rs_hip_tried(hipError_t error);

struct rs_gpu {
  atomic_bool is_open;
  int device;
  bool is_coherent;    /* an APU: CPU and GPU atomics exclude each other */
  bool is_visible;     /* the CPU can address all of its memory */
  atomic_bool has_bar; /* it is visible and not coherent; see bar.h */
  bool reads_pageable; /* its kernels can use any host memory */
  bool holds_heap;
  bool hides_heap;    /* it does, and some PE's CPU cannot address its own */
  hipStream_t stream; /* the library's own, at high priority */
};
extern struct rs_gpu rs_gpu;

/* How many GPUs HIP finds. The first call starts HIP. */
int rs_gpu_count(void);
bool rs_gpu_has_attribute(hipDeviceAttribute_t attribute, int device);

/* A stream for the library's own work, on the current device. */
hipStream_t rs_gpu_new_stream(void);

/* Brackets the library's HIP calls on any thread: selects this PE's GPU, and exempts them from a stream capture. */
struct rs_gpu_visit {
  int device;
  hipStreamCaptureMode capture_mode;
};
struct rs_gpu_visit rs_gpu_enter(void);
void rs_gpu_leave(struct rs_gpu_visit visit);

/* For a valid address of this PE's own. */
static inline bool rs_is_on_gpu(rs_address address) {
  const unsigned segment = rs_segment_of(address);
  return segment == RS_HEAP ? rs_gpu.holds_heap : segment >= RS_SEGMENTS && rs_region_is_on_gpu(address);
}

enum rs_memory_kind { RS_PAGEABLE_MEMORY, RS_PINNED_MEMORY, RS_DEVICE_MEMORY };
enum rs_memory_kind rs_memory_kind_of(const void *pointer);

#endif
