/* The target's side of the network: checks each message, and carries messages out in the order they were sent. */
#include <stdlib.h>

#include "common/failure.h"
#include "transport/local/bar.h"
#include "transport/net/circuit.h"

/* More than the sender's window and the replies to our own can account for. */
enum { MAX_EARLY_MESSAGES = 4096 };

static void refuse(struct rs_circuits *circuits, const char *problem) {
  if (circuits->refusals++ < 8) rs_warn("refused a message from the network: %s", problem);
}

static const char *check_records(const struct rs_circuit *circuit, struct rs_wire_reader reader) {
  for (size_t replies = 0; reader.cursor < reader.end;) {
    struct rs_wire_operation operation;
    const char *problem = rs_wire_read_record(circuit->circuits->job, &reader, &operation);
    if (problem) return problem;
    if (operation.record.kind != RS_WIRE_REPLY) continue;
    const struct rs_expectation *expected = RS_QUEUE_AT(&circuit->replies, replies++, struct rs_expectation);
    if (!expected || expected->block * expected->count != operation.record.bytes)
      return "it is a reply to nothing asked";
  }
  return reader.tail.bytes ? "its tail belongs to no record" : NULL;
}

static void answer_get(struct rs_circuit *circuit, const struct rs_wire_operation *get) {
  struct rs_job *job = circuit->circuits->job;
  const struct rs_wire_record reply = {.kind = RS_WIRE_REPLY, .bytes = get->record.bytes};
  const size_t block = get->strides.block;
  if (get->record.is_strided)
    rs_move_blocks(rs_circuit_append(circuit, reply, reply.bytes), (ptrdiff_t)block, get->memory, get->strides.stride,
                   block, reply.bytes / block);
  else
    rs_circuit_append_data(circuit, reply, get->memory, rs_segment_at(job, job->pe, get->record.address), NULL);
}

static void apply_put(struct rs_job *job, const struct rs_wire_operation *put) {
  const size_t block = put->strides.block;
  if (put->record.is_strided)
    rs_move_blocks(put->memory, put->strides.stride, put->data, (ptrdiff_t)block, block, put->record.bytes / block);
  else
    rs_move(put->memory, put->data, block);
  rs_note_write(job, job->pe, put->record.address);
}

static void apply_atomic(struct rs_circuit *circuit, const struct rs_wire_operation *operation) {
  struct rs_job *job = circuit->circuits->job;
  const struct rs_wire_record *record = &operation->record;
  uint64_t old;
  const struct rs_atomic atomic = {.pe = job->pe,
                                   .remote = record->address,
                                   .op = (enum rs_atomic_op)record->op,
                                   .width = record->bytes,
                                   .operand = operation->operands.operand,
                                   .expected = operation->operands.expected,
                                   .fetched = record->kind == RS_WIRE_FETCHING_ATOMIC ? &old : NULL};
  old = rs_cpu_atomic(job, operation->memory, &atomic);
  if (atomic.fetched)
    rs_circuit_append_data(circuit, (struct rs_wire_record){.kind = RS_WIRE_REPLY, .bytes = record->bytes},
                           (const char *)&old, NULL, NULL);
}

static void take_reply(struct rs_circuit *circuit, const char *data) {
  const struct rs_expectation *expected = RS_QUEUE_AT(&circuit->replies, 0, struct rs_expectation);
  rs_move_blocks(expected->local, expected->stride, data, (ptrdiff_t)expected->block, expected->block, expected->count);
  if (expected->may_be_behind_bar) rs_bar_note_write(circuit->circuits->job, RS_OWN_BAR);
  rs_queue_pop(&circuit->replies);
}

static void execute(struct rs_circuit *circuit, const struct rs_wire_operation *operation) {
  struct rs_job *job = circuit->circuits->job;
  /* A flush is a round trip over the bus, so a flood of small puts gets one for each message, not for each put. */
  if (operation->record.is_ordered) {
    rs_flush_noted_writes(job);
    RS_MONITOR(SIGNAL, "a signal, or an operation after a fence,", 0);
  } else if (rs_thread.unflushed_bars) {
    rs_order_writes(job);
  }
  switch ((enum rs_wire_kind)operation->record.kind) {
    case RS_WIRE_PUT: apply_put(job, operation); break;
    case RS_WIRE_GET: answer_get(circuit, operation); break;
    case RS_WIRE_ATOMIC:
    case RS_WIRE_FETCHING_ATOMIC: apply_atomic(circuit, operation); break;
    case RS_WIRE_TOUCH: break;
    case RS_WIRE_REPLY: take_reply(circuit, operation->data);
  }
}

static void serve_in_turn(struct rs_circuit *circuit, struct rs_span head, struct rs_span tail) {
  struct rs_job *job = circuit->circuits->job;
  struct rs_wire_header header;
  memcpy(&header, head.base, sizeof header);
  struct rs_wire_reader reader = {head.base + sizeof header, head.base + head.bytes, tail};
  const char *problem = check_records(circuit, reader);
  if (!problem && header.acknowledged > circuit->sent) problem = "it acknowledges what was never sent";
  while (!problem && reader.cursor < reader.end) {
    struct rs_wire_operation operation;
    /* This fails only if another thread has just closed a region. */
    problem = rs_wire_read_record(job, &reader, &operation);
    if (!problem) execute(circuit, &operation);
  }
  /* It bore this job's key and the next number, so going on would lose the sender's data. */
  if (problem) {
    rs_fail(job, RS_NO_PE, "refused an access from PE %d: %s", circuit->pe, problem);
    return;
  }
  rs_flush_noted_writes(job);
  RS_MONITOR(SIGNAL, "an acknowledgement", 0);
  circuit->executed = header.sequence;
  rs_circuit_acknowledged(circuit, header.acknowledged);
  const bool holds_replies = circuit->batch && circuit->last_request <= circuit->sent;
  if (header.wants_acknowledgement || holds_replies) rs_circuit_hurry(circuit);
}

/* Drivers promise no order between messages. */
static void serve_early_ones(struct rs_circuit *circuit) {
  for (size_t i = 0; i < circuit->early.count;) {
    struct rs_span *early = RS_QUEUE_AT(&circuit->early, i++, struct rs_span);
    const uint64_t sequence = ((const struct rs_wire_header *)early->base)->sequence;
    if (sequence > circuit->executed + 1) continue;
    if (sequence == circuit->executed + 1) serve_in_turn(circuit, *early, (struct rs_span){0});
    free(early->base);
    *early = *RS_QUEUE_AT(&circuit->early, 0, struct rs_span);
    rs_queue_pop(&circuit->early);
    i = 0;
  }
}

static void keep_for_later(struct rs_circuit *circuit, struct rs_span head, struct rs_span tail) {
  char *copy = memcpy(rs_allocate(1, head.bytes + tail.bytes), head.base, head.bytes);
  if (tail.bytes) memcpy(copy + head.bytes, tail.base, tail.bytes);
  *RS_QUEUE_PUSH(&circuit->early, struct rs_span) = (struct rs_span){copy, head.bytes + tail.bytes};
}

void rs_serve_message(void *owner, struct rs_span head, struct rs_span tail) {
  struct rs_circuits *circuits = owner;
  /* The thread may be inside some call of the user's, which has nothing to do with this message. */
  const char *call = rs_thread.call;
  rs_thread.call = NULL;
  struct rs_wire_header header;
  const char *problem = rs_wire_read_header(circuits->job, head, tail.bytes, &header);
  struct rs_circuit *circuit = problem ? NULL : rs_circuit_of(circuits, (int)header.source);
  if (problem) {
    refuse(circuits, problem);
  } else if (header.sequence == RS_WIRE_PROBE && header.bytes == sizeof header) {
    circuit->pulse.heard++;
    circuit->pulse.must_answer_probe |= header.wants_acknowledgement;
  } else if (header.sequence == circuit->executed + 1) {
    circuit->pulse.heard++;
    serve_in_turn(circuit, head, tail);
    serve_early_ones(circuit);
  } else if (header.sequence <= circuit->executed || circuit->early.count == MAX_EARLY_MESSAGES) {
    refuse(circuits, "it is out of sequence");
  } else {
    keep_for_later(circuit, head, tail);
  }
  rs_thread.call = call;
}
