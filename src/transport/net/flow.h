/* A flow is what one context has under way to one peer. An operation that cannot go on is parked there, and holds up
 * nothing outside its flow. Private to the network: callers hold the lock.
 *
 * Messages and RDMA travel apart, so each has a queue, and an operation says how much of the other it comes after. */
#ifndef RS_FLOW_H
#define RS_FLOW_H

#include "transport/net/operation.h"

/* Those of one worker. */
struct rs_flows {
  struct rs_flow **active; /* those that have something parked or awaited */
  size_t capacity, first;  /* which of them is served first next time */
  atomic_size_t count;
  size_t parked_bytes;
  bool is_stirred; /* something has happened that may let one go on */
};

/* Operations of each kind are numbered from 1, and these are counts of them. */
struct rs_flow {
  struct rs_flows *flows;
  struct rs_circuit *circuit;
  atomic_size_t *context_parked;
  bool is_active, is_listed;
  uint64_t fences; /* the context's count of them, as last seen */
  struct {
    struct rs_queue parked;
    uint64_t accepted, sent, complete;
    uint64_t last_write, fenced;
    uint64_t sequence;                  /* of the circuit's last message that held one */
    uint64_t awaited, awaited_sequence; /* how many will be complete when that message is acknowledged */
    bool owes_order;                    /* the next one follows a fence */
  } messages;
  struct {
    struct rs_queue parked, waiters;
    uint64_t accepted, posted, flushing, complete;
    uint64_t last_put, last_get_to_gpu, fenced;
    uint64_t needed; /* by something that waits */
    unsigned flushes;
    rs_address low, high; /* bounds of the puts that may be incomplete */
  } rdma;
};

void rs_flow_free(struct rs_flow *flow);

/* What comes next is ordered behind the writes so far. */
void rs_flow_fence(struct rs_flow *flow);
void rs_flow_send(struct rs_flow *flow, struct rs_operation *operation);
void rs_flow_rdma(struct rs_flow *flow, struct rs_operation *operation);
/* Counts up now, and down when everything so far is complete. */
void rs_flow_quiet(struct rs_flow *flow, rs_counter *counter);

/* Whether all that is incomplete is in the circuit, where later messages stay behind it. */
static inline bool rs_flow_is_in_circuit(const struct rs_flow *flow) {
  return !flow->messages.parked.count && flow->rdma.complete == flow->rdma.accepted;
}
static inline bool rs_flow_is_done(const struct rs_flow *flow) {
  return rs_flow_is_in_circuit(flow) && flow->circuit->acknowledged >= flow->messages.sequence;
}
/* The commonest case of rs_flow_send, without an rs_operation. Returns false, having done nothing, for any other. */
static inline bool rs_flow_try_small_put(struct rs_flow *flow, const struct rs_transfer *put) {
  struct rs_circuit *circuit = flow->circuit;
  if (put->count != 1 || put->block >= RS_ZERO_COPY_BYTES || !rs_flow_is_in_circuit(flow) ||
      circuit->circuits->is_closing || !rs_circuit_has_room(circuit, false))
    return false;
  const struct rs_wire_record record = {.kind = RS_WIRE_PUT,
                                        .is_ordered = flow->messages.owes_order,
                                        .bytes = (uint32_t)put->block,
                                        .address = put->remote};
  rs_circuit_append_data(circuit, record, put->local, NULL, NULL);
  flow->messages.owes_order = false;
  flow->messages.last_write = flow->messages.sent = ++flow->messages.accepted;
  flow->messages.sequence = circuit->last_request;
  return true;
}
/* Whether a producer may add another operation. Nothing is refused, so one call may add several. */
bool rs_flow_has_room(const struct rs_flow *flow);

/* Gives each flow that can go on a few turns. Returns whether any did. */
bool rs_flows_advance(struct rs_flows *flows);

#endif
