/* The format of a message between PEs: a header, then records, each padded to eight bytes but for the last. The
 * last one's data may travel apart from the rest, as the message's tail. */
#ifndef RS_WIRE_H
#define RS_WIRE_H

#include "transport/local/access.h"

/* Just under what UCX's tcp transport receives in one piece. No record asks for a longer reply either. */
enum { RS_WIRE_MAX_BYTES = 64000 };

/* The sequence of a bare header that is outside the stream, and says only that its sender is alive. */
enum { RS_WIRE_PROBE = 0 };

struct rs_wire_header {
  uint64_t key;
  uint64_t sequence;     /* counts from 1 in each direction; messages are carried out in this order */
  uint64_t acknowledged; /* the receiver's messages up to this one are done, and their replies sent */
  uint32_t source, bytes;
  uint64_t wants_acknowledgement;
};

enum rs_wire_kind {
  RS_WIRE_PUT,
  RS_WIRE_GET,
  RS_WIRE_ATOMIC,
  RS_WIRE_FETCHING_ATOMIC,
  RS_WIRE_TOUCH, /* does nothing, unless its address is refused */
  RS_WIRE_REPLY  /* to the oldest get or fetching atomic that has had none; it names no address */
};

/* Followed by rs_wire_strides if `is_strided`, by rs_wire_operands for an atomic, and by the data of a put or reply. */
struct rs_wire_record {
  uint8_t kind, op, is_strided;
  uint8_t is_ordered; /* it is a signal or follows a fence, so kernels must be able to see all before it first */
  uint32_t bytes;     /* of data in all, or the width of an atomic */
  rs_address address;
};

struct rs_wire_strides {
  uint64_t block;
  int64_t stride;
};

struct rs_wire_operands {
  uint64_t operand, expected;
};

/* A decoded record whose every offset and length has been checked. */
struct rs_wire_operation {
  struct rs_wire_record record;
  struct rs_wire_strides strides; /* one block, unless it is strided */
  struct rs_wire_operands operands;
  const char *data;
  char *memory; /* the first block in this PE's memory; null for a reply */
};

/* These return null, or what is wrong. A message that passes the first is whole, and from this job. */
const char *rs_wire_read_header(struct rs_job *job, struct rs_span head, size_t tail_bytes,
                                struct rs_wire_header *header);

/* What is left of a message's records. */
struct rs_wire_reader {
  const char *cursor, *end;
  struct rs_span tail;
};
/* Decodes the record at the cursor, which must be before the end, and steps past it. */
const char *rs_wire_read_record(struct rs_job *job, struct rs_wire_reader *reader, struct rs_wire_operation *operation);

#endif
