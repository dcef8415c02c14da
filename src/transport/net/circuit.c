#include "transport/net/circuit.h"

#include <stdlib.h>

/* Messages that may be unacknowledged on one circuit, and in the driver's hands in all. They bound memory under a
 * flood. */
enum { WINDOW = 128, BACKLOG_LIMIT = 512, SPARE_MESSAGES = 64 };

struct message {
  struct rs_circuits *circuits;
  rs_counter *tail_counter; /* counted down when the tail has been read; may be null */
  void *tail_copy;          /* made where the driver cannot read the GPU */
  struct rs_message message;
};

struct waiter {
  uint64_t sequence;
  rs_counter *counter;
};

void rs_circuits_open(struct rs_circuits *circuits, struct rs_worker *worker) {
  struct rs_job *job = worker->job;
  *circuits = (struct rs_circuits){.job = worker->job,
                                   .worker = worker,
                                   .of_pe = rs_allocate((size_t)job->n_pes, sizeof(void *)),
                                   .listed = rs_allocate((size_t)job->n_pes, sizeof(void *))};
}

static struct message *wrapper_of(void *message) {
  return (struct message *)((char *)message - offsetof(struct message, message));
}

void rs_circuits_close(struct rs_circuits *circuits) {
  struct rs_job *job = circuits->job;
  for (int pe = 0; pe < job->n_pes; pe++) {
    struct rs_circuit *circuit = circuits->of_pe[pe];
    if (!circuit) continue;
    for (size_t i = 0; i < circuit->early.count; i++) free(RS_QUEUE_AT(&circuit->early, i, struct rs_span)->base);
    if (circuit->batch) free(wrapper_of(circuit->batch));
    free(circuit->replies.items);
    free(circuit->waiters.items);
    free(circuit->early.items);
    free(circuit);
  }
  for (size_t i = 0; i < circuits->spare.count; i++) free(*RS_QUEUE_AT(&circuits->spare, i, struct message *));
  free(circuits->of_pe);
  free(circuits->listed);
  free(circuits->outbox.items);
  free(circuits->spare.items);
}

struct rs_circuit *rs_circuit_of(struct rs_circuits *circuits, int pe) {
  if (RS_UNLIKELY(!circuits->of_pe[pe])) {
    circuits->of_pe[pe] = rs_allocate(1, sizeof(struct rs_circuit));
    circuits->of_pe[pe]->circuits = circuits;
    circuits->of_pe[pe]->pe = pe;
    circuits->are_used = true;
    if (circuits->is_abandoned) rs_circuit_lose(circuits->of_pe[pe]);
  }
  return circuits->of_pe[pe];
}

static void on_sent(struct rs_callback *callback) {
  struct message *sent = wrapper_of(callback);
  struct rs_circuits *circuits = sent->circuits;
  rs_circuits_settle(callback);
  rs_count_down(sent->tail_counter);
  free(sent->tail_copy);
  rs_circuits_add_backlog(circuits, -1);
  if (circuits->spare.count == SPARE_MESSAGES)
    free(sent);
  else
    *RS_QUEUE_PUSH(&circuits->spare, struct message *) = sent;
}

/* The newest spare is the likeliest to be in the cache. */
static struct rs_message *new_message(const struct rs_circuit *circuit) {
  struct rs_queue *spare = &circuit->circuits->spare;
  struct message *made = spare->count ? ((struct message **)spare->items)[--spare->count] : malloc(sizeof *made);
  if (!made) rs_fatal("out of host memory");
  memset(made, 0, offsetof(struct message, message.head));
  made->circuits = circuit->circuits;
  made->message.sent.done = on_sent;
  made->message.pe = circuit->pe;
  made->message.bytes = sizeof(struct rs_wire_header);
  return &made->message;
}

static struct rs_message *batch_of(struct rs_circuit *circuit) {
  if (RS_LIKELY(circuit->batch)) return circuit->batch;
  struct rs_circuits *circuits = circuit->circuits;
  circuit->batch = new_message(circuit);
  if (!circuit->is_listed) circuits->listed[circuits->listed_count++] = circuit;
  circuit->is_listed = true;
  atomic_store_explicit(&circuits->have_batches, true, memory_order_relaxed);
  return circuit->batch;
}

void rs_circuit_send(struct rs_circuit *circuit, bool wants_acknowledgement) {
  struct rs_job *job = circuit->circuits->job;
  struct rs_message *message = batch_of(circuit);
  circuit->sent++;
  const struct waiter *last = RS_QUEUE_AT(&circuit->waiters, circuit->waiters.count - 1, struct waiter);
  wants_acknowledgement |= last && last->sequence > circuit->asked;
  if (circuit->last_request == circuit->sent) {
    /* Acknowledgements normally ride on the peer's own traffic. Without any, ask well before the window is full. */
    wants_acknowledgement |= circuit->sent - rs_max(circuit->asked, circuit->acknowledged) >= WINDOW / 4;
    /* A quiet followed each of the last two puts. Asking now spares the next one a message of its own. */
    wants_acknowledgement |= (circuit->late_waits & 3) == 3;
    circuit->late_waits <<= 1;
  }
  if (wants_acknowledgement) circuit->asked = circuit->sent;
  *(struct rs_wire_header *)message->head = (struct rs_wire_header){job->key,
                                                                    circuit->sent,
                                                                    circuit->executed,
                                                                    (uint32_t)job->pe,
                                                                    (uint32_t)(message->bytes + message->tail_bytes),
                                                                    wants_acknowledgement};
  circuit->batch = NULL;
  circuit->batch_reply_bytes = 0;
  circuit->is_urgent = false;
  struct rs_circuits *circuits = circuit->circuits;
  rs_circuits_add_backlog(circuits, 1);
  rs_circuits_owe(circuits, &message->sent);
  if (circuits->is_receiving)
    *RS_QUEUE_PUSH(&circuits->outbox, struct rs_message *) = message;
  else
    circuits->worker->driver->send(circuits->worker, message);
}

void rs_circuit_probe(struct rs_circuit *circuit, bool wants_answer) {
  struct rs_job *job = circuit->circuits->job;
  struct rs_worker *worker = circuit->circuits->worker;
  struct rs_message *message = new_message(circuit);
  *(struct rs_wire_header *)message->head = (struct rs_wire_header){.key = job->key,
                                                                    .sequence = RS_WIRE_PROBE,
                                                                    .source = (uint32_t)job->pe,
                                                                    .bytes = (uint32_t)message->bytes,
                                                                    .wants_acknowledgement = wants_answer};
  rs_circuits_add_backlog(circuit->circuits, 1);
  rs_circuits_owe(circuit->circuits, &message->sent);
  worker->driver->send_afresh(worker, message);
}

struct rs_wire_record *rs_circuit_reserve(struct rs_circuit *circuit, size_t bytes) {
  const size_t needed = sizeof(struct rs_wire_record) + rs_round_up(bytes, 8);
  if (circuit->batch && circuit->batch->bytes + needed > RS_BATCH_BYTES) rs_circuit_send(circuit, false);
  struct rs_message *batch = batch_of(circuit);
  char *place = batch->head + batch->bytes;
  batch->bytes += needed;
  /* Padding must not carry an earlier message's bytes to another PE. */
  memset(place + needed - 8, 0, 8);
  return (struct rs_wire_record *)place;
}

void rs_circuit_append_tail(struct rs_circuit *circuit, struct rs_wire_record record, const char *data,
                            const struct rs_segment *segment, rs_counter *counter) {
  if (circuit->batch && circuit->batch->bytes + sizeof record > RS_HEAD_BYTES_BEFORE_TAIL)
    rs_circuit_send(circuit, false);
  rs_circuit_append(circuit, record, 0);
  struct message *batch = wrapper_of(circuit->batch);
  const bool is_on_gpu = segment && segment->is_on_gpu;
  const struct rs_worker *worker = circuit->circuits->worker;
  /* Sending from a buffer of the program's that the network could not register would try that again. */
  const bool is_refused = is_on_gpu && worker->has_rdma && (segment->is_region || segment->is_registered) &&
                          !(segment->keys && rs_key_of(worker, segment)->registration);
  if (is_refused || (is_on_gpu && !worker->reads_gpu)) {
    batch->tail_copy = rs_allocate(1, record.bytes);
    rs_move(batch->tail_copy, data, record.bytes);
  }
  batch->message.tail = batch->tail_copy ? batch->tail_copy : data;
  batch->message.tail_bytes = record.bytes;
  batch->message.is_tail_on_gpu = is_on_gpu && !batch->tail_copy;
  batch->message.tail_segment = batch->tail_copy ? NULL : segment;
  batch->tail_counter = counter;
  rs_count_up(counter);
  rs_circuit_send(circuit, false);
}

void rs_circuit_await(struct rs_circuit *circuit, uint64_t sequence, rs_counter *counter) {
  if (circuit->acknowledged >= sequence || circuit->is_lost) return;
  circuit->late_waits |= sequence == circuit->last_request && sequence <= circuit->sent;
  rs_count_up(counter);
  /* Waiters are released in order, so one for an earlier message waits with the one before it. */
  const struct waiter *last = RS_QUEUE_AT(&circuit->waiters, circuit->waiters.count - 1, struct waiter);
  const struct waiter waiter = {last ? rs_max(sequence, last->sequence) : sequence, counter};
  *RS_QUEUE_PUSH(&circuit->waiters, struct waiter) = waiter;
  /* The request goes with the next flush, so that the fetches of many flows share a message. */
  if (circuit->asked < waiter.sequence) batch_of(circuit);
}

void rs_circuit_acknowledged(struct rs_circuit *circuit, uint64_t sequence) {
  circuit->acknowledged = rs_max(circuit->acknowledged, sequence);
  for (const struct waiter *waiter; (waiter = RS_QUEUE_AT(&circuit->waiters, 0, struct waiter));) {
    if (waiter->sequence > sequence) break;
    rs_count_down(waiter->counter);
    rs_queue_pop(&circuit->waiters);
  }
}

void rs_circuit_lose(struct rs_circuit *circuit) {
  circuit->is_lost = true;
  rs_circuit_acknowledged(circuit, UINT64_MAX);
}

void rs_circuits_abandon(struct rs_circuits *circuits, struct rs_worker *substitute) {
  circuits->is_failing = false;
  circuits->is_abandoned = true;
  circuits->worker->driver->close(circuits->worker);
  circuits->worker = substitute;
  while (circuits->owed) circuits->owed->done(circuits->owed);
  for (int pe = 0; pe < circuits->job->n_pes; pe++)
    if (circuits->of_pe[pe]) rs_circuit_lose(circuits->of_pe[pe]);
}

void rs_circuit_hurry(struct rs_circuit *circuit) {
  batch_of(circuit);
  circuit->is_urgent = circuit->circuits->has_urgent = true;
}

bool rs_circuit_has_shared_room(struct rs_circuit *circuit, bool is_bulk) {
  const uint64_t unacknowledged = circuit->sent - circuit->acknowledged;
  if (circuit->is_lost) return true;
  if (unacknowledged < (is_bulk ? WINDOW / 2 : WINDOW) && rs_circuits_backlog(circuit->circuits) < BACKLOG_LIMIT)
    return true;
  if (circuit->asked <= circuit->acknowledged) rs_circuit_send(circuit, true);
  return false;
}

static void flush(struct rs_circuits *circuits, bool only_urgent) {
  size_t kept = 0;
  for (size_t i = 0; i < circuits->listed_count; i++) {
    struct rs_circuit *circuit = circuits->listed[i];
    if (circuit->batch && (circuit->is_urgent || !only_urgent)) rs_circuit_send(circuit, false);
    circuit->is_listed = circuit->batch != NULL;
    if (circuit->is_listed) circuits->listed[kept++] = circuit;
  }
  circuits->listed_count = kept;
  circuits->has_urgent = false;
  atomic_store_explicit(&circuits->have_batches, kept > 0, memory_order_relaxed);
}

void rs_circuits_flush(struct rs_circuits *circuits) { flush(circuits, false); }

bool rs_circuits_progress(struct rs_circuits *circuits) {
  struct rs_worker *worker = circuits->worker;
  circuits->is_receiving = true;
  const bool progressed = worker->driver->progress(worker);
  circuits->is_receiving = false;
  for (; circuits->outbox.count; rs_queue_pop(&circuits->outbox))
    worker->driver->send(worker, *RS_QUEUE_AT(&circuits->outbox, 0, struct rs_message *));
  if (circuits->has_urgent) flush(circuits, true);
  return progressed;
}
