/* An operation on its way to a peer, and how its next piece leaves: in a message, or by RDMA. Private to the network.
 */
#ifndef RS_OPERATION_H
#define RS_OPERATION_H

#include "transport/net/circuit.h"

struct rs_operation {
  enum {
    RS_PUT,
    RS_GET,
    RS_ATOMIC,
    RS_TOUCH /* the start of a transfer */,
    RS_AWAIT /* what its flow has sent so far */
  } kind;
  bool is_ordered;                     /* as in rs_wire_record */
  uint64_t after_rdma, after_messages; /* how many of its flow's operations of each kind must be complete first */
  size_t blocks_done, bytes_done;      /* the latter, of the next block */
  rs_counter *counter;
  char *copy; /* of a put's source, which `transfer.local` then points to */
  union {
    struct rs_transfer transfer;
    struct rs_atomic atomic;
  };
};

struct rs_piece {
  rs_address remote;
  char *local;
  size_t bytes;
};

/* Steps past up to `most` bytes of the transfer's next block. */
static inline struct rs_piece rs_next_piece(struct rs_operation *operation, size_t most) {
  const struct rs_transfer *transfer = &operation->transfer;
  const struct rs_piece piece = {
      transfer->remote + operation->blocks_done * (uint64_t)transfer->remote_stride + operation->bytes_done,
      transfer->local + (ptrdiff_t)operation->blocks_done * transfer->local_stride + operation->bytes_done,
      rs_min(transfer->block - operation->bytes_done, most)};
  operation->bytes_done += piece.bytes;
  if (operation->bytes_done == transfer->block) operation->bytes_done = 0, operation->blocks_done++;
  return piece;
}

/* Adds one record of a transfer or atomic to the circuit, which must have room. Returns whether it was the last. */
bool rs_request_piece(struct rs_circuit *circuit, struct rs_operation *operation);

#endif
