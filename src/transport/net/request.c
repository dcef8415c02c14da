/* Turns operations into records; serve.c is the other end. */
#include "transport/local/bar.h"
#include "transport/net/operation.h"

enum {
  CHUNK_BYTES = (RS_WIRE_MAX_BYTES - RS_HEAD_BYTES_BEFORE_TAIL) / 64 * 64,
  PACKED_CHUNK_BYTES = RS_BATCH_BYTES - 256
};

static void expect(struct rs_circuit *circuit, char *local, size_t block, size_t count, ptrdiff_t stride) {
  if (RS_UNLIKELY(circuit->is_lost)) return;
  *RS_QUEUE_PUSH(&circuit->replies, struct rs_expectation) =
      (struct rs_expectation){local, block, count, stride, rs_may_be_behind_bar(circuit->circuits->job, local)};
  /* This makes the window bound the peer's replies as well. */
  circuit->batch_reply_bytes += block * count;
  if (circuit->batch_reply_bytes >= CHUNK_BYTES) rs_circuit_send(circuit, true);
}

static void request_run(struct rs_circuit *circuit, struct rs_operation *operation, struct rs_wire_record record) {
  const struct rs_piece piece = rs_next_piece(operation, CHUNK_BYTES);
  record.bytes = (uint32_t)piece.bytes;
  record.address = piece.remote;
  if (operation->kind == RS_PUT) {
    rs_circuit_append_data(circuit, record, piece.local, operation->transfer.segment, operation->counter);
  } else {
    rs_circuit_append(circuit, record, 0);
    expect(circuit, piece.local, piece.bytes, 1, 0);
  }
}

static void request_packed(struct rs_circuit *circuit, struct rs_operation *operation, struct rs_wire_record record) {
  const struct rs_transfer *transfer = &operation->transfer;
  const struct rs_wire_strides strides = {transfer->block, transfer->remote_stride};
  const size_t count = rs_min(transfer->count - operation->blocks_done, PACKED_CHUNK_BYTES / transfer->block);
  const struct rs_piece first = rs_next_piece(operation, transfer->block);
  operation->blocks_done += count - 1;
  record.is_strided = true;
  record.bytes = (uint32_t)(count * transfer->block);
  record.address = first.remote;
  char *place = rs_circuit_append(circuit, record, sizeof strides + (operation->kind == RS_PUT ? record.bytes : 0));
  memcpy(place, &strides, sizeof strides);
  if (operation->kind == RS_PUT)
    rs_move_blocks(place + sizeof strides, (ptrdiff_t)transfer->block, first.local, transfer->local_stride,
                   transfer->block, count);
  else
    expect(circuit, first.local, transfer->block, count, transfer->local_stride);
}

static void request_atomic(struct rs_circuit *circuit, const struct rs_atomic *atomic, struct rs_wire_record record) {
  const struct rs_wire_operands operands = {atomic->operand, atomic->expected};
  record.kind = atomic->fetched ? RS_WIRE_FETCHING_ATOMIC : RS_WIRE_ATOMIC;
  record.op = (uint8_t)atomic->op;
  record.bytes = atomic->width;
  record.address = atomic->remote;
  memcpy(rs_circuit_append(circuit, record, sizeof operands), &operands, sizeof operands);
  if (atomic->fetched) expect(circuit, atomic->fetched, atomic->width, 1, 0);
}

bool rs_request_piece(struct rs_circuit *circuit, struct rs_operation *operation) {
  const struct rs_wire_record record = {.kind = operation->kind == RS_PUT ? RS_WIRE_PUT : RS_WIRE_GET,
                                        .is_ordered = operation->is_ordered};
  operation->is_ordered = false;
  if (operation->kind == RS_ATOMIC) {
    request_atomic(circuit, &operation->atomic, record);
  } else if (operation->kind == RS_TOUCH) {
    rs_circuit_append(
        circuit, (struct rs_wire_record){.kind = RS_WIRE_TOUCH, .bytes = 1, .address = operation->transfer.remote}, 0);
  } else {
    const bool is_packed = operation->transfer.count > 1 && operation->transfer.block < RS_ZERO_COPY_BYTES;
    (is_packed ? request_packed : request_run)(circuit, operation, record);
    if (operation->blocks_done < operation->transfer.count) return false;
  }
  const bool has_reply = operation->kind == RS_ATOMIC ? operation->atomic.fetched != NULL : operation->kind == RS_GET;
  if (has_reply && operation->counter) rs_circuit_await(circuit, circuit->last_request, operation->counter);
  if (RS_UNLIKELY(circuit->circuits->is_closing)) rs_circuit_send(circuit, true);
  return true;
}
