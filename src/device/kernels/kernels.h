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

/* Where a kernel goes, and the state of the job that it works for. */
struct rs_launch {
  const struct rs_device_state *job_state;
  hipStream_t stream;
  hipEvent_t end; /* happens when the kernel ends; may be null */
};

/* Loads all the kernels on the current device. A first launch would do so, but might wait for running kernels. */
hipError_t rs_load_kernels(void);
/* For the function above. */
hipError_t rs_load_collectives(void), rs_load_packets(void), rs_load_reductions(void), rs_load_norms(void),
    rs_load_layouts(void);

/* A helper kernel, which does its work only if it can claim that errand; see rs_errand. */
hipError_t rs_enqueue_atomic(uint32_t errand, void *word, enum rs_atomic_op op, size_t width, uint64_t operand,
                             uint64_t expected, struct rs_launch on);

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
hipError_t rs_enqueue_transfer(const struct rs_stream_transfer *transfer, unsigned groups, struct rs_launch on);
/* The data of a checked transfer to symmetric memory, without its signal. Given an errand, this is a helper kernel. */
hipError_t rs_enqueue_layout_transfer(const uint32_t *errand, const struct rs_layout_transfer *transfer,
                                      unsigned groups, struct rs_launch on);
hipError_t rs_enqueue_wait(const char *call, const void *variable, enum rs_type type, int comparison, uint64_t bits,
                           struct rs_launch on);
hipError_t rs_enqueue_quiet(struct rs_launch on);
/* Sets a word of pinned memory to one, which shows that the stream has got so far. */
hipError_t rs_enqueue_mark(uint32_t *mark, hipStream_t stream);
hipError_t rs_enqueue_event(const char *call, const struct rs_check_event *event, struct rs_launch on);

/* How one collective may use the GPU. */
struct rs_groups {
  const struct rs_packet_plan *packets;
  unsigned most_for_packets;
  bool may_overlap; /* the library does not keep the team's calls in order */
  /* If it does not go in packets: its workgroups, and how many all of this PE's calls may have beyond their first. */
  unsigned launched, most_extra;
};
/* How many workgroups of a collective in packets fit one compute unit. */
hipError_t rs_packet_occupancy(int *groups);
/* `norm` is null unless the collective is its sum. */
hipError_t rs_enqueue_collective(const char *call, const struct rs_collective *collective, const struct rs_norm *norm,
                                 struct rs_groups groups, struct rs_launch on);
/* For the function above. `call` has been through host_name. rs_try_packets returns whether the call goes in packets,
 * and only then launches it. */
bool rs_try_packets(const char *call, const struct rs_collective *collective, struct rs_groups groups,
                    struct rs_launch on, hipError_t *error);
hipError_t rs_enqueue_reduction(const char *call, const struct rs_collective *collective, struct rs_groups groups,
                                struct rs_launch on);
hipError_t rs_enqueue_norm(const char *call, const struct rs_collective *sum, const struct rs_norm *norm,
                           struct rs_groups groups, struct rs_launch on);

#ifdef __cplusplus
}
#endif

#endif
