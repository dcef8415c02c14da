/* The library's own kernels, for its C code. Each function enqueues its work on the stream and returns. */
#ifndef RS_KERNELS_H
#define RS_KERNELS_H

#include <hip/hip_runtime_api.h>
#include <roc_shmem/device/abi/check_event.h>
#include <roc_shmem/device/abi/state.h>
#include <roc_shmem/layouts.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A helper kernel, which does its work only if it can claim that errand; see rs_errand. */
hipError_t rs_enqueue_atomic(uint32_t errand, void *word, enum rs_atomic_op op, size_t width, uint64_t operand,
                             uint64_t expected, hipStream_t stream);

struct rs_stream_transfer {
  bool is_put;
  enum rs_completion completion;
  char *dest;
  const char *source;
  size_t bytes;
  uint64_t *signal; /* may be null */
  uint64_t value;
  int op, pe;
};

/* `groups` is how many workgroups may share the work. */
hipError_t rs_enqueue_transfer(const struct rs_stream_transfer *transfer, unsigned groups, hipStream_t stream);
/* The data of a checked transfer to symmetric memory, without its signal. Given an errand, this is a helper kernel. */
hipError_t rs_enqueue_layout_transfer(const uint32_t *errand, const struct rs_layout_transfer *transfer,
                                      unsigned groups, hipStream_t stream);
hipError_t rs_enqueue_wait(const char *call, const void *variable, enum rs_type type, int comparison, uint64_t bits,
                           hipStream_t stream);
hipError_t rs_enqueue_quiet(hipStream_t stream);
/* Sets a word of pinned memory to one, which shows that the stream has got so far. */
hipError_t rs_enqueue_mark(uint32_t *mark, hipStream_t stream);
hipError_t rs_enqueue_event(const char *call, const struct rs_check_event *event, hipStream_t stream);
/* The workgroups of one collective, and how many all of this PE's may have beyond the first of each. */
struct rs_groups {
  unsigned launched, most_extra;
};
hipError_t rs_enqueue_collective(const char *call, const struct rs_collective *collective, struct rs_groups groups,
                                 hipStream_t stream);
/* For the function above. `call` has been through host_name. */
hipError_t rs_enqueue_reduction(const char *call, const struct rs_collective *collective, struct rs_groups groups,
                                hipStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
