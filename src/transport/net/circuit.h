/* A circuit is the ordered stream of messages between this PE and one other. Private to the network: callers hold the
 * lock.
 *
 * Requests and replies share the stream, and each header acknowledges the other direction. So one number says how
 * far a peer has come: once a message is acknowledged, its puts are visible and its gets have been answered. */
#ifndef RS_CIRCUIT_H
#define RS_CIRCUIT_H

#include <pthread.h>

#include "common/queue.h"
#include "transport/net/drivers/driver.h"
#include "transport/net/wire.h"

/* Data from this size up is sent from where it lies. That ends its message, so a flag after it costs another. */
enum { RS_ZERO_COPY_BYTES = 16384 };

/* Those of one worker. */
struct rs_circuits {
  struct rs_job *job;
  pthread_mutex_t lock; /* for these, the worker and its flows */
  struct rs_worker *worker;
  struct rs_circuit **of_pe; /* null where nothing has passed */
  struct rs_circuit **listed;
  size_t listed_count;
  bool has_urgent, is_closing;
  bool is_failing, is_abandoned; /* an operation has failed; and later, the worker has been closed for that */
  struct rs_callback *owed;      /* by the driver */
  atomic_bool are_used, have_batches;
  atomic_size_t backlog; /* messages and pieces of RDMA that the driver has not finished with */
  /* The driver is not asked to send, or to connect, from inside its own progress. */
  bool is_receiving;
  struct rs_queue outbox;
  struct rs_queue spare; /* of messages */
  unsigned refusals;
};

/* Where a reply goes. */
struct rs_expectation {
  char *local;
  size_t block, count;
  ptrdiff_t stride;
  bool may_be_behind_bar;
};

struct rs_circuit {
  struct rs_circuits *circuits;
  int pe;
  struct rs_message *batch; /* being filled; its sequence will be `sent + 1` */
  size_t batch_reply_bytes;
  uint64_t sent, acknowledged;
  uint64_t asked;        /* the last message that wanted acknowledging */
  uint64_t last_request; /* the last message that held more than replies */
  uint64_t executed, sent_before_closing;
  uint8_t late_waits; /* a bit for each recent request, the last lowest: it was awaited only after it had left */
  bool is_listed;     /* for the next flush */
  bool is_urgent;     /* the peer is waiting for what the batch holds */
  bool is_lost;       /* while closing, the peer has gone; or the job has failed */
  size_t rdma_bytes, rdma_pieces; /* in the driver's hands */
  uint64_t fences;                /* the network's count of them at the last request */
  struct rs_queue replies;        /* of rs_expectation */
  struct rs_queue waiters;
  struct rs_queue early; /* messages that overtook others */
  struct {
    uint64_t heard, heard_before; /* messages received */
    uint64_t silent_since;
    bool has_probed, must_probe, must_answer_probe;
  } pulse; /* see heartbeat.c */
};

void rs_circuits_open(struct rs_circuits *circuits, struct rs_worker *worker);
void rs_circuits_close(struct rs_circuits *circuits);
/* Makes it if there is none yet. */
struct rs_circuit *rs_circuit_of(struct rs_circuits *circuits, int pe);

/* Lists a callback that is about to go to the driver, and takes it off the list when it is called. */
static inline void rs_circuits_owe(struct rs_circuits *circuits, struct rs_callback *callback) {
  if ((callback->next = circuits->owed)) callback->next->link = &callback->next;
  callback->link = &circuits->owed;
  circuits->owed = callback;
}
static inline void rs_circuits_settle(const struct rs_callback *callback) {
  if ((*callback->link = callback->next)) callback->next->link = callback->link;
}
/* Closes the worker and goes on with another. Whatever was under way, or starts from here on, counts as complete. */
void rs_circuits_abandon(struct rs_circuits *circuits, struct rs_worker *substitute);
void rs_circuit_lose(struct rs_circuit *circuit);

/* These three need no lock. */
static inline bool rs_circuits_are_used(const struct rs_circuits *circuits) {
  return atomic_load_explicit(&circuits->are_used, memory_order_relaxed);
}
static inline bool rs_circuits_have_batches(const struct rs_circuits *circuits) {
  return atomic_load_explicit(&circuits->have_batches, memory_order_relaxed);
}
static inline size_t rs_circuits_backlog(const struct rs_circuits *circuits) {
  return atomic_load_explicit(&circuits->backlog, memory_order_relaxed);
}
static inline void rs_circuits_add_backlog(struct rs_circuits *circuits, int change) {
  atomic_store_explicit(&circuits->backlog, rs_circuits_backlog(circuits) + (size_t)change, memory_order_relaxed);
}

/* Room for a record and `bytes` more in the batch, which is sent first if they would not fit. */
struct rs_wire_record *rs_circuit_reserve(struct rs_circuit *circuit, size_t bytes);
/* Returns where the bytes go. Inline, since packing the record's fields into registers would stall on their stores. */
static inline char *rs_circuit_append(struct rs_circuit *circuit, struct rs_wire_record record, size_t bytes) {
  struct rs_wire_record *place = rs_circuit_reserve(circuit, bytes);
  *place = record;
  if (record.kind != RS_WIRE_REPLY) circuit->last_request = circuit->sent + 1;
  return (char *)(place + 1);
}
void rs_circuit_append_tail(struct rs_circuit *circuit, struct rs_wire_record record, const char *data,
                            const struct rs_segment *segment, rs_counter *counter);
/* Adds a record with `record.bytes` of data after it. Large data is sent at once from where it lies, under `counter`.
 * `segment` is the one that it lies in, or null for other host memory. */
static inline void rs_circuit_append_data(struct rs_circuit *circuit, struct rs_wire_record record, const char *data,
                                          const struct rs_segment *segment, rs_counter *counter) {
  if (RS_LIKELY(record.bytes < RS_ZERO_COPY_BYTES))
    rs_move(rs_circuit_append(circuit, record, record.bytes), data, record.bytes);
  else
    rs_circuit_append_tail(circuit, record, data, segment, counter);
}
void rs_circuit_send(struct rs_circuit *circuit, bool wants_acknowledgement);
/* Counts up now, and down when message `sequence` is acknowledged, which this asks for. */
void rs_circuit_await(struct rs_circuit *circuit, uint64_t sequence, rs_counter *counter);
/* Has the batch sent, even an empty one, as soon as the message at hand is done. */
void rs_circuit_hurry(struct rs_circuit *circuit);
void rs_circuit_acknowledged(struct rs_circuit *circuit, uint64_t sequence);

/* Each circuit may have so many messages unacknowledged whatever the others hold, so stopped peers cannot starve it. */
enum { RS_OWN_MESSAGES = 8 };
bool rs_circuit_has_shared_room(struct rs_circuit *circuit, bool is_bulk);
/* Whether a producer may start another message. Bulk gets half the window, so that small operations find room beside
 * it. Replies never ask: their requests did. */
static inline bool rs_circuit_has_room(struct rs_circuit *circuit, bool is_bulk) {
  return circuit->sent - circuit->acknowledged < RS_OWN_MESSAGES || rs_circuit_has_shared_room(circuit, is_bulk);
}
/* Sends a bare header that is outside the stream, over a new connection if the driver can. It may block. */
void rs_circuit_probe(struct rs_circuit *circuit, bool wants_answer);

void rs_circuits_flush(struct rs_circuits *circuits);
/* Receives and answers whatever has arrived. */
bool rs_circuits_progress(struct rs_circuits *circuits);

/* Carries out a message from a peer, or refuses it whole. */
void rs_serve_message(void *owner, struct rs_span head, struct rs_span tail);

#endif
