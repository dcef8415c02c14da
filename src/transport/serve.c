/* The target's side of the network: checks each message, and carries messages out in the order they were sent. */
#include <stdlib.h>

#include "transport/channel.h"
#include "transport/gpu.h"

/* More than the sender's window and the replies to our own can account for. */
enum { MAX_EARLY_MESSAGES = 4096 };

static void refuse(const char *problem) {
  static atomic_int refused;
  if (refused++ < 8) rs_warn("refused a message from the network: %s", problem);
}

static const char *check_records(const struct rs_channel *channel, const char *cursor, const char *end) {
  for (size_t replies = 0; cursor < end;) {
    struct rs_wire_operation operation;
    const char *problem = rs_wire_read_record(&cursor, end, &operation);
    if (problem) return problem;
    if (operation.record.kind != RS_WIRE_REPLY) continue;
    const struct rs_expectation *expected = RS_QUEUE_AT(&channel->replies, replies++, struct rs_expectation);
    if (!expected || expected->block * expected->count != operation.record.bytes)
      return "it is a reply to nothing asked";
  }
  return NULL;
}

static void answer_get(struct rs_channel *channel, const struct rs_wire_operation *get) {
  const struct rs_wire_record reply = {.kind = RS_WIRE_REPLY, .bytes = get->record.bytes};
  const size_t block = get->strides.block;
  if (get->record.is_strided)
    rs_move_blocks(rs_channel_append(channel, reply, reply.bytes), (ptrdiff_t)block, get->memory, get->strides.stride,
                   block, reply.bytes / block);
  else
    rs_channel_append_data(channel, reply, get->memory, NULL);
}

static void execute(struct rs_channel *channel, const struct rs_wire_operation *operation) {
  const struct rs_wire_record *record = &operation->record;
  const size_t block = operation->strides.block;
  switch ((enum rs_wire_kind)record->kind) {
    case RS_WIRE_PUT:
      /* A word may be the flag that announces earlier data. */
      if (record->bytes <= 8)
        rs_flush_writes();
      else
        rs_order_writes();
      if (record->is_strided)
        rs_move_blocks(operation->memory, operation->strides.stride, operation->data, (ptrdiff_t)block, block,
                       record->bytes / block);
      else
        rs_move(operation->memory, operation->data, block);
      break;
    case RS_WIRE_GET: answer_get(channel, operation); break;
    case RS_WIRE_ATOMIC:
    case RS_WIRE_FETCHING_ATOMIC: {
      rs_flush_writes();
      const uint64_t old = rs_apply_atomic(operation->memory, (enum rs_atomic_op)record->op, record->bytes,
                                           operation->operands.operand, operation->operands.expected);
      if (record->kind == RS_WIRE_FETCHING_ATOMIC)
        rs_channel_append_data(channel, (struct rs_wire_record){.kind = RS_WIRE_REPLY, .bytes = record->bytes},
                               (const char *)&old, NULL);
      break;
    }
    case RS_WIRE_REPLY: {
      const struct rs_expectation *expected = RS_QUEUE_AT(&channel->replies, 0, struct rs_expectation);
      rs_move_blocks(expected->local, expected->stride, operation->data, (ptrdiff_t)expected->block, expected->block,
                     expected->count);
      rs_queue_pop(&channel->replies);
    }
  }
}

static void serve_in_turn(struct rs_channel *channel, const char *message) {
  struct rs_wire_header header;
  memcpy(&header, message, sizeof header);
  const char *cursor = message + sizeof header, *end = message + header.bytes;
  const char *problem = check_records(channel, cursor, end);
  if (!problem && header.acknowledged > channel->sent) problem = "it acknowledges what was never sent";
  while (!problem && cursor < end) {
    struct rs_wire_operation operation;
    /* This fails only if another thread has just closed a region. */
    problem = rs_wire_read_record(&cursor, end, &operation);
    if (!problem) execute(channel, &operation);
  }
  /* It bore this job's key and the next number, so going on would lose the sender's data. */
  if (problem) rs_fatal("refused an access from PE %d: %s", channel->pe, problem);
  rs_flush_writes();
  channel->executed = header.sequence;
  rs_channel_acknowledged(channel, header.acknowledged);
  const bool holds_replies = channel->batch && channel->last_request <= channel->sent;
  if (header.wants_acknowledgement || holds_replies) rs_channel_hurry(channel);
}

/* UCX promises no order between messages. */
static void serve_early_ones(struct rs_channel *channel) {
  for (size_t i = 0; i < channel->early.count;) {
    struct rs_span *early = RS_QUEUE_AT(&channel->early, i++, struct rs_span);
    const uint64_t sequence = ((const struct rs_wire_header *)early->base)->sequence;
    if (sequence > channel->executed + 1) continue;
    if (sequence == channel->executed + 1) serve_in_turn(channel, early->base);
    free(early->base);
    *early = *RS_QUEUE_AT(&channel->early, 0, struct rs_span);
    rs_queue_pop(&channel->early);
    i = 0;
  }
}

void rs_serve_message(const void *message, size_t bytes) {
  /* The thread may be inside some call of the user's, which has nothing to do with this message. */
  const char *call = rs_call;
  rs_call = NULL;
  struct rs_wire_header header;
  const char *problem = rs_wire_read_header(message, bytes, &header);
  struct rs_channel *channel = problem ? NULL : rs_channel_of((int)header.source, true);
  if (problem) {
    refuse(problem);
  } else if (header.sequence == RS_WIRE_KNOCK && bytes == sizeof header) {
    channel->pulse.heard++;
    channel->pulse.must_answer_knock |= header.wants_acknowledgement;
  } else if (header.sequence == channel->executed + 1) {
    channel->pulse.heard++;
    serve_in_turn(channel, message);
    serve_early_ones(channel);
  } else if (header.sequence <= channel->executed || channel->early.count == MAX_EARLY_MESSAGES) {
    refuse("it is out of sequence");
  } else {
    *RS_QUEUE_PUSH(&channel->early, struct rs_span) =
        (struct rs_span){memcpy(rs_allocate(1, bytes), message, bytes), bytes};
  }
  rs_call = call;
}
