/* This PE's GPU. */
#ifndef RS_GPU_H
#define RS_GPU_H

#include <hip/hip_runtime_api.h>

#include "transport/local/segments.h"

/* For a call that fails only if HIP itself is broken, which ends the process. */
#define RS_HIP(call) rs_hip_check(call, #call)
void rs_hip_check(hipError_t error, const char *what);
/* For one that asks for something that may not be there. */
#define RS_HIP_STATUS(call) rs_hip_status(call, #call)
enum rs_status rs_hip_status(hipError_t error, const char *what);
/* For a call that may fail: keeps its error from the user's next hipGetLastError. */
hipError_t rs_hip_tried(hipError_t error);

enum { RS_MOST_BARS = 64 };

struct rs_gpu {
  int compute_units;
  pthread_mutex_t opening, updating; /* the second is for atomics through the BAR */
  atomic_bool is_open;
  int device;
  bool is_coherent;    /* an APU: CPU and GPU atomics exclude each other */
  bool is_visible;     /* the CPU can address all of its memory */
  atomic_bool has_bar; /* it is visible and not coherent; see bar.h */
  bool reads_pageable; /* its kernels can use any host memory */
  bool holds_heap;
  bool hides_heap;    /* it does, and some PE's CPU cannot address its own */
  hipStream_t stream; /* the library's own, at high priority */
  void *spare_word;
  struct rs_bar {
    volatile unsigned *flush_register; /* of its host data path; null where the driver withholds it, as under SR-IOV */
    volatile unsigned *word;
    atomic_bool is_exposed;
    atomic_int writers; /* threads with its bit set */
  } bars[RS_MOST_BARS];
  atomic_int bar_count;
  struct rs_span ruled_out;
  atomic_bool has_unreached_heaps; /* of peers, which HIP has mapped for the GPU alone */
};

/* How many GPUs HIP finds. The first call starts HIP. */
int rs_gpu_count(void);
bool rs_gpu_has_attribute(hipDeviceAttribute_t attribute, int device);

/* Explains an error in loading device code. `whose` is "library's" or "program's". */
enum rs_status rs_check_device_code(int device, const char *whose, hipError_t error);

/* A stream for the library's own work, on the current device. */
enum rs_status rs_gpu_new_stream(hipStream_t *stream);

/* Until the end of the enclosing block, selects that GPU on this thread and exempts its HIP calls from a stream
 * capture. For a negative device it does only the latter. */
#define RS_ON_DEVICE(device) \
  __attribute__((cleanup(rs_gpu_leave), unused)) const struct rs_gpu_visit visit_ = rs_gpu_enter(device)
#define RS_ON_GPU(job) RS_ON_DEVICE((job)->gpu->device)
struct rs_gpu_visit {
  int device; /* to go back to, or negative */
  hipStreamCaptureMode capture_mode;
};
struct rs_gpu_visit rs_gpu_enter(int device);
void rs_gpu_leave(const struct rs_gpu_visit *visit);

enum rs_memory_kind { RS_PAGEABLE_MEMORY, RS_PINNED_MEMORY, RS_DEVICE_MEMORY };
enum rs_memory_kind rs_memory_kind_of(const void *pointer);

#endif
