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
    rs_load_layouts(void), rs_load_messages(void), rs_load_dispatch_send(void), rs_load_dispatch_receive(void),
    rs_load_combine(void);

/* A helper kernel, which does its work only if it can claim that errand; see rs_errand. */
hipError_t rs_enqueue_atomic(uint32_t errand, void *word, enum rs_atomic_op op, size_t width, uint64_t operand,
                             uint64_t expected, struct rs_launch on);

/* As a Way; see core/way.hpp. */
struct rs_way {
  int64_t offset;
  uint64_t origin;
  uint32_t flags;
};

/* How a stream call reaches its target. The host looks that up, so the kernel searches no list. */
struct rs_ways {
  int pe;
  bool moves_directly; /* to that PE's heap */
  bool proxy_reaches_local;
  struct rs_way data, word; /* both have an offset of zero if the call does not use them */
  const uint64_t *current;  /* null, or a word that holds `attached` until that memory is detached */
  uint64_t attached;
};

/* What follows a transfer's data. */
struct rs_ending {
  enum rs_completion completion;
  int op;
  uint64_t *signal; /* may be null */
  uint64_t value;
  uint32_t tag; /* odd, and no other launch's */
};

/* One side of a transfer by blocks. Its table may be null, which stands for 0, 1, 2 and so on. */
struct rs_block_side {
  char *base;
  const int32_t *table;
  size_t blocks; /* that its memory has room for */
};

struct rs_stream_transfer {
  bool is_put;
  struct rs_block_side remote, local;
  size_t count, block_bytes;
  struct rs_ways ways;
  struct rs_ending ending;
};

struct rs_stream_layout {
  bool is_put;
  uintptr_t remote, local;
  struct rs_items remote_items, local_items;
  struct rs_ways ways;
  struct rs_ending ending;
};

/* `groups` is how many workgroups may share the work. Given an errand, the second is a helper kernel. */
hipError_t rs_enqueue_transfer(const char *call, const struct rs_stream_transfer *transfer, unsigned groups,
                               struct rs_launch on);
hipError_t rs_enqueue_layout_transfer(const char *call, const uint32_t *errand, const struct rs_stream_layout *transfer,
                                      unsigned groups, struct rs_launch on);
/* The blocks of each side start so many bytes apart. */
hipError_t rs_enqueue_strided(const char *call, const struct rs_stream_transfer *transfer, ptrdiff_t remote_stride,
                              ptrdiff_t local_stride, unsigned groups, struct rs_launch on);
/* Puts the ending's value. */
hipError_t rs_enqueue_value(void *dest, size_t size, const struct rs_ways *ways, const struct rs_ending *ending,
                            struct rs_launch on);
/* Waits until the signal is at least `count`, and takes that from it. */
hipError_t rs_enqueue_consume(const char *call, uint64_t *signal, uint64_t count, const struct rs_ways *ways,
                              struct rs_launch on);
/* Waits for all of the set. `bits` is what to compare with, unless its values are a vector. */
hipError_t rs_enqueue_wait(const char *call, const struct rs_wait_set *set, uint64_t bits, struct rs_launch on);
hipError_t rs_enqueue_quiet(struct rs_launch on);
/* Sets a word of pinned memory to one, which shows that the stream has got so far. */
hipError_t rs_enqueue_mark(uint32_t *mark, hipStream_t stream);
hipError_t rs_enqueue_event(const char *call, const struct rs_check_event *event, struct rs_launch on);

/* A call's messages with one peer and direction form a queue. A launch's arguments hold so many messages. */
enum { RS_MESSAGES_IN_LAUNCH = 64, RS_MOST_MESSAGE_QUEUES = 6000 };
struct rs_stream_message {
  void *buffer;
  uint64_t bytes;
  uint32_t pieces; /* at least one */
  int32_t rank;
  int32_t next; /* in its queue, or -1 */
  bool is_send;
};

struct rs_message_launch {
  rs_team_handle team;
  /* The team's scratch has a line and some slots for each member and channel. A third slot is the outbox. */
  uint32_t channels, slots, slot_bytes;
  uint32_t count, queues, used_channels;
  uint64_t lines, boxes;
  struct rs_stream_message *list; /* device memory for all the messages, if they do not fit below */
  struct rs_stream_message messages[RS_MESSAGES_IN_LAUNCH];
};
/* `messages` starts with the first of each queue. This copies them to `whole` or, by further launches, to its list. */
hipError_t rs_enqueue_messages(const char *call, struct rs_message_launch *whole,
                               const struct rs_stream_message *messages, unsigned groups, struct rs_launch on);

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
