/* Puts, gets and atomics on PEs that are reached through a network. Any thread may call these, and none of them waits:
 * an operation that cannot go on is parked until progress finds that it can.
 *
 * Each proxy thread has an rs_net, which talks to the one of the same number on each peer. A `counter` is counted up,
 * and down again when the local buffer is done with; without one that takes a quiet, but for a put of up to
 * RS_BOUNCE_BYTES from outside this PE's segments, which is read at once. */
#ifndef RS_NET_H
#define RS_NET_H

#include "transport/net/drivers/driver.h"

/* They start out closed, and one that is not open does nothing. */
void rs_nets_create(struct rs_job *job);
struct rs_net *rs_net_at(struct rs_job *job, int number);
/* The one that host calls use. */
static inline struct rs_net *rs_host_net(struct rs_job *job) { return rs_net_at(job, 0); }

/* What one context has outstanding. All zeros but for `net` is none. */
struct rs_outstanding {
  struct rs_net *net;
  struct rs_flow **flows; /* by PE */
  int *pes;               /* those that are not known to be done */
  atomic_int count;
  atomic_size_t parked;
  atomic_uint_fast64_t fences;
};
/* Its network must have been closed. */
void rs_outstanding_destroy(struct rs_outstanding *outstanding);
static inline bool rs_outstanding_is_empty(const struct rs_outstanding *outstanding) {
  /* Pairs with the store in rs_net_quiet: another thread may have been the one to see our gets complete. */
  return !atomic_load_explicit(&outstanding->count, memory_order_acquire);
}

/* Writes this PE's address into `address`, and sets its length. */
enum rs_status rs_net_open(struct rs_net *net, const struct rs_driver *driver, const char *devices,
                           struct rs_span *address);
/* It is open from here on. Each peer's addresses, one for each network, lie `stride` bytes apart. */
void rs_net_meet(struct rs_net *net, size_t stride);
bool rs_net_is_open(const struct rs_net *net);
/* Connects to every PE now, in place of at first use. Counts up, and down when all have answered. */
void rs_net_connect(struct rs_net *net, rs_counter *counter);
/* What its worker is like. */
const struct rs_worker *rs_net_worker(const struct rs_net *net);
/* From here on a peer may go away, and every message asks to be acknowledged. */
void rs_net_begin_closing(struct rs_net *net);
/* Whether all that has been sent since then has been acknowledged. */
bool rs_net_is_drained(struct rs_net *net);
void rs_net_close(struct rs_net *net);

/* A producer asks before each call, which bounds what is parked. */
bool rs_net_has_room_slowly(const struct rs_outstanding *outstanding, int pe);
static inline bool rs_net_has_room(const struct rs_outstanding *outstanding, int pe) {
  return !atomic_load_explicit(&outstanding->parked, memory_order_relaxed) || rs_net_has_room_slowly(outstanding, pe);
}

void rs_net_put(struct rs_outstanding *outstanding, const struct rs_transfer *transfer, rs_counter *counter);
void rs_net_get(struct rs_outstanding *outstanding, const struct rs_transfer *transfer, rs_counter *counter);
/* A signal comes after every earlier put of the context to that PE. */
void rs_net_atomic(struct rs_outstanding *outstanding, const struct rs_atomic *atomic, rs_counter *counter);
void rs_net_fence(struct rs_outstanding *outstanding);

/* As the driver's. The second needs the network frozen. */
bool rs_net_enroll(struct rs_net *net, struct rs_segment *own, struct rs_span *packed);
void rs_net_forget(struct rs_net *net, struct rs_key *key);
/* Whether RDMA reaches that PE's segment. */
bool rs_net_has_rdma(const struct rs_net *net, int pe, rs_address segment);
/* Whether the adapter would move this transfer's data where it lies. */
bool rs_net_uses_rdma(const struct rs_net *net, bool is_put, const struct rs_transfer *transfer);
/* The size of a call from which it does, where the CPU would otherwise read a discrete GPU's memory. */
size_t rs_rdma_threshold(struct rs_job *job);

/* Which of a context's targets a quiet covers: one PE's number, or these. The last are those to which a message of
 * another context could overtake something. */
enum { RS_ALL_PES = -1, RS_MAPPED_PES = -2, RS_DELAYED_PES = -3 };
/* Counts up, and down when what the context has issued so far to those targets is complete. */
void rs_net_quiet(struct rs_outstanding *outstanding, int targets, rs_counter *counter);
/* Whether something that the context has issued to the PE may be incomplete. */
bool rs_net_is_busy_with(const struct rs_outstanding *outstanding, int pe);

/* Whether anything has passed through it yet. */
bool rs_net_is_used(const struct rs_net *net);
bool rs_net_has_batches(const struct rs_net *net);
/* Whether operations are parked, or in the driver's hands. */
bool rs_net_has_backlog(const struct rs_net *net);
/* Serves what has arrived and moves parked operations on, having sent every batch if `flush` is set. Returns whether
 * anything happened. It does nothing if another thread is at it. */
bool rs_net_progress(struct rs_net *net, bool flush);
void rs_net_flush(struct rs_net *net);
/* As the driver's `arm`. */
int rs_net_arm(struct rs_net *net);
/* Called every so often: fails the job if another host has been silent for ROC_SHMEM_LINK_TIMEOUT. */
void rs_net_take_pulse(struct rs_net *net);
/* From here on any use of it blocks: until the process exits, or the same thread thaws or abandons it. */
void rs_net_freeze(struct rs_net *net);
void rs_net_thaw(struct rs_net *net);
/* From here on it sends and receives nothing, and every operation completes at once. */
void rs_net_abandon(struct rs_net *net);

uint64_t rs_net_messages_sent(struct rs_net *net);

#endif
