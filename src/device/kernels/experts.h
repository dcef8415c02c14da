/* What the kernels of dispatch and combine share with their host code.
 *
 * In a call, each member sends one message to each of its destinations, and raises a flag after it. A message has a box
 * to itself, which holds the longest, so no sender waits for room. Calls take two sets of boxes in turn. A member sends
 * call n + 2 only after it has heard of everybody's n + 1, and they have then finished with its n.
 *
 * A destination is a member. In throughput mode it may instead be a relay, which stands for its node: the others there
 * read a dispatch's rows from the relay's inbox, and the relay sums their answers from their outboxes. */
#ifndef RS_EXPERT_KERNELS_H
#define RS_EXPERT_KERNELS_H

#include <roc_shmem/experts.h>

#include "kernels.h"

enum { RS_MOST_CHOICES = 16, RS_MOST_EXPERTS = 8192, RS_MOST_EXPERT_MEMBERS = 512, RS_SCALED_ELEMENTS = 128 };

/* What the members of a call must agree on, in the order of the names in experts/reports.c. */
enum { RS_EXPERT_TERMS = 8 };
struct rs_expert_terms {
  int32_t is_combine, mode, experts, hidden, top_k, max_tokens, format, scaling;
};

/* A box is a line of flags, and then the message: this line, a dispatch's counts, and the rows. The counts are of the
 * sender's tokens for each expert, and then of the rows with which each member is to answer. */
enum { RS_BOX_LINE = 128 };
struct rs_expert_header {
  struct rs_expert_terms terms;
  uint32_t rows;
};

/* A dispatched row starts with its token's number, in the room of one of these, and its choices. */
struct rs_choice {
  int32_t expert; /* or -1 */
  int32_t place;  /* of the token among its source's for that expert */
  int32_t answer; /* its row in that member's answer; -1 if an earlier choice has the same, and no late weight */
  float weight;
};

/* What a combine knows of one choice of one token. A row of -1 takes no part. */
struct rs_expert_route {
  int32_t from;   /* the member whose box holds the row; unused for a row of the combine's input */
  int32_t row;    /* in that box, or in the input */
  int32_t answer; /* where a row of the input goes */
  float weight;
};

/* The start of a dispatch's routes. An rs_expert_tally for each member follows, and then lists of M tokens' routes. The
 * first list is of this member's tokens. Each other is of one source's rows: of every source for low latency, and of
 * those that this member is the relay for in throughput mode. */
struct rs_expert_routes {
  struct rs_expert_terms terms;
  int32_t tokens, relays, unused[2];
};
struct rs_expert_tally {
  int32_t expected; /* rows of that member's answer */
  int32_t arrived;  /* rows of its dispatch */
  int32_t owed;     /* rows of the answer to it */
  int32_t start;    /* of its rows in the output, in throughput mode */
};

struct rs_expert_peer {
  int64_t offset;        /* as a Way's */
  int64_t mapped_offset; /* for a member of this node */
  /* The next three are for calls with relays. */
  int64_t holder_offset; /* to the member of this node whose inbox gets its dispatch */
  int32_t destination;   /* that gets this member's tokens for it */
  int32_t list;          /* its place among the sources that this member is the relay for, or -1 */
  int32_t is_near;
  /* These two are arrays of their own, which only share the table: this node's members, and those sources. */
  int32_t neighbour, relayed;
  uint32_t is_masked;
  uint64_t verdict; /* twice the last call for which a workgroup has stopped waiting, and one if that was in vain */
};

/* The start of a buffer. An rs_expert_peer for each member follows. */
struct rs_expert_control {
  uint64_t calls;    /* that have been sent */
  uint32_t finished; /* workgroups of the running kernel */
};

struct rs_expert_plan {
  const char *name;
  struct rs_expert_terms terms;
  struct rs_expert_control *control;
  char *inboxes, *outboxes, *sums; /* [set][member]; the last are a relay's, and [list][set] */
  uint64_t box_bytes, origin;      /* the second as a Way's */
  uint64_t timeout;                /* in ticks, or zero */
  uint64_t per_expert;             /* a multiplier that divides an expert's number by L, in the upper half */
  int32_t members, rank, local_experts, neighbours, relayed;
  uint32_t first_row, row_bytes; /* from the start of a message; and from one row to the next */
  uint32_t record_bytes, data_bytes;
  bool relays;
};

/* The detail of an RS_REPORT_EXPERT_FAULT. */
enum rs_expert_fault {
  RS_BAD_CHOICE,     /* token `type` chooses `operand`, of `value` experts */
  RS_UNEQUAL_TERM,   /* member `type` has `operand` for term number `address`, and this one `value` */
  RS_FOREIGN_ROUTES, /* they are not of this shape and buffer */
  RS_UNEQUAL_ANSWER, /* member `type` answers with `operand` rows, where `value` are expected */
  RS_TOO_MANY_ROWS   /* there are `operand`, and room for `value` */
};

#ifdef __cplusplus
extern "C" {
#endif

uint64_t rs_clock_rate(int device);
/* `groups` is the most that a kernel may have. */
hipError_t rs_enqueue_dispatch_send(const struct rs_expert_plan *plan, const roc_shmem_dispatch_t *call,
                                    unsigned groups, struct rs_launch on);
hipError_t rs_enqueue_dispatch_receive(const struct rs_expert_plan *plan, const roc_shmem_dispatch_t *call,
                                       bool only_counts, unsigned groups, struct rs_launch on);
hipError_t rs_enqueue_combine_send(const struct rs_expert_plan *plan, const roc_shmem_combine_t *call, unsigned groups,
                                   struct rs_launch on);
hipError_t rs_enqueue_combine_sum(const struct rs_expert_plan *plan, const roc_shmem_combine_t *call, bool is_relay,
                                  unsigned groups, struct rs_launch on);
/* Reads the masks if `masks` is not null, and otherwise sets them. */
hipError_t rs_enqueue_masks(const struct rs_expert_plan *plan, int member, bool is_masked, int32_t *masks,
                            struct rs_launch on);

#ifdef __cplusplus
}
#endif

#endif
