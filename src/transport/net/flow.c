#include "transport/net/flow.h"

#include <roc_shmem/device/abi/state.h>
#include <stdlib.h>

/* Credits. RDMA's are for each peer; 4 MiB is what 400 Gb/s carries in 80 us. */
#define RDMA_WINDOW_BYTES (4 * RS_MIB)
#define RDMA_PIECE_BYTES (256 * RS_KIB)
#define MOST_PARKED_BYTES (8 * RS_MIB)
enum { RDMA_WINDOW = 256, MOST_FLUSHES = 4, MOST_PARKED = 1024, ALWAYS_PARKED = 4 };
/* Pieces that a flow may start before the caller gets the lock back. */
enum { TURNS = 4 };

struct waiter {
  uint64_t operations;
  rs_counter *counter;
};

struct rdma_piece {
  struct rs_callback callback;
  struct rs_flow *flow;
  size_t bytes;
  rs_counter *counter;
};

struct flush {
  struct rs_callback callback;
  struct rs_flow *flow;
  uint64_t operations; /* that it covers */
};

void rs_flow_free(struct rs_flow *flow) {
  for (size_t i = 0; i < flow->messages.parked.count; i++)
    free(RS_QUEUE_AT(&flow->messages.parked, i, struct rs_operation)->copy);
  free(flow->messages.parked.items);
  free(flow->rdma.parked.items);
  free(flow->rdma.waiters.items);
  free(flow);
}

static void activate(struct rs_flow *flow) {
  struct rs_flows *flows = flow->flows;
  if (flow->is_active) return;
  flow->is_active = true;
  flows->active = rs_grow(flows->active, &flows->capacity, flows->count + 1, sizeof(struct rs_flow *));
  flows->active[flows->count++] = flow;
}

static size_t bytes_of(const struct rs_operation *operation) {
  return operation->kind <= RS_GET ? operation->transfer.block * operation->transfer.count : 0;
}

static size_t footprint_of(const struct rs_operation *operation) {
  return sizeof *operation + (operation->copy ? bytes_of(operation) : 0);
}

static void park(struct rs_flow *flow, struct rs_queue *queue, const struct rs_operation *operation) {
  *RS_QUEUE_PUSH(queue, struct rs_operation) = *operation;
  rs_count_up(operation->counter);
  flow->flows->parked_bytes += footprint_of(operation);
  ++*flow->context_parked;
  flow->rdma.needed = rs_max(flow->rdma.needed, operation->after_rdma);
  activate(flow);
}

static void unpark(struct rs_flow *flow, struct rs_queue *queue) {
  const struct rs_operation *operation = RS_QUEUE_AT(queue, 0, struct rs_operation);
  flow->flows->parked_bytes -= footprint_of(operation);
  --*flow->context_parked;
  free(operation->copy);
  rs_count_down(operation->counter);
  rs_queue_pop(queue);
}

bool rs_flow_has_room(const struct rs_flow *flow) {
  const size_t parked = flow->messages.parked.count + flow->rdma.parked.count;
  return parked < ALWAYS_PARKED || (parked < MOST_PARKED && flow->flows->parked_bytes < MOST_PARKED_BYTES);
}

static inline bool may_send(struct rs_flow *flow, const struct rs_operation *operation) {
  return operation->kind == RS_AWAIT || (operation->after_rdma <= flow->rdma.complete &&
                                         rs_circuit_has_room(flow->circuit, bytes_of(operation) >= RS_ZERO_COPY_BYTES));
}

/* Returns whether that was its last piece. */
static inline bool send_piece(struct rs_flow *flow, struct rs_operation *operation) {
  if (operation->kind == RS_AWAIT) {
    rs_circuit_await(flow->circuit, flow->messages.sequence, operation->counter);
    return true;
  }
  const bool is_last = rs_request_piece(flow->circuit, operation);
  flow->messages.sequence = flow->circuit->last_request;
  flow->messages.sent += is_last;
  return is_last;
}

/* A turn ends with a message, so that small operations that were held up leave together. */
static bool take_message_turn(struct rs_flow *flow) {
  bool has_moved = false;
  for (const uint64_t sent = flow->circuit->sent; flow->circuit->sent == sent; has_moved = true) {
    struct rs_operation *operation = RS_QUEUE_AT(&flow->messages.parked, 0, struct rs_operation);
    if (!operation || !may_send(flow, operation)) break;
    if (send_piece(flow, operation)) unpark(flow, &flow->messages.parked);
  }
  return has_moved;
}

static bool are_messages_complete(struct rs_flow *flow, uint64_t count) {
  if (flow->messages.complete >= count) return true;
  if (flow->messages.sent < count) return false;
  if (flow->messages.awaited < count) {
    flow->messages.awaited = flow->messages.sent;
    flow->messages.awaited_sequence = flow->messages.sequence;
    rs_circuit_await(flow->circuit, flow->messages.sequence, NULL);
  }
  if (flow->circuit->acknowledged < flow->messages.awaited_sequence) return false;
  flow->messages.complete = flow->messages.awaited;
  return true;
}

static void on_piece_done(struct rs_callback *callback) {
  struct rdma_piece *piece = (struct rdma_piece *)callback;
  struct rs_circuit *circuit = piece->flow->circuit;
  /* Nothing may count on an operation that failed until the network has been abandoned, which calls this again. */
  if (circuit->circuits->is_failing) return;
  rs_circuits_settle(callback);
  circuit->rdma_bytes -= piece->bytes;
  circuit->rdma_pieces--;
  rs_circuits_add_backlog(circuit->circuits, -1);
  piece->flow->flows->is_stirred = true;
  rs_count_down(piece->counter);
  free(piece);
}

static bool take_rdma_turn(struct rs_flow *flow) {
  struct rs_job *job = flow->circuit->circuits->job;
  struct rs_circuit *circuit = flow->circuit;
  struct rs_worker *worker = circuit->circuits->worker;
  size_t moved = 0;
  for (int pieces = 0; moved < RDMA_PIECE_BYTES && pieces < RDMA_WINDOW / 8; pieces++) {
    struct rs_operation *operation = RS_QUEUE_AT(&flow->rdma.parked, 0, struct rs_operation);
    if (!operation || !are_messages_complete(flow, operation->after_messages) ||
        operation->after_rdma > flow->rdma.complete || circuit->rdma_bytes >= RDMA_WINDOW_BYTES ||
        circuit->rdma_pieces >= RDMA_WINDOW)
      break;
    const struct rs_piece next = rs_next_piece(operation, RDMA_PIECE_BYTES);
    struct rdma_piece *piece = rs_allocate(1, sizeof *piece);
    *piece = (struct rdma_piece){{.done = on_piece_done}, flow, next.bytes, operation->counter};
    rs_circuits_owe(circuit->circuits, &piece->callback);
    rs_count_up(piece->counter);
    moved += next.bytes;
    circuit->rdma_bytes += next.bytes;
    circuit->rdma_pieces++;
    rs_circuits_add_backlog(circuit->circuits, 1);
    const struct rs_rdma rdma = {operation->kind == RS_PUT,
                                 circuit->pe,
                                 rs_segment_at(job, circuit->pe, next.remote),
                                 rs_offset_of(next.remote),
                                 {next.local, next.bytes},
                                 operation->transfer.segment};
    worker->driver->rdma(worker, &rdma, &piece->callback);
    if (operation->blocks_done < operation->transfer.count) continue;
    flow->rdma.posted++;
    unpark(flow, &flow->rdma.parked);
  }
  return moved;
}

static void on_flushed(struct rs_callback *callback) {
  struct flush *flush = (struct flush *)callback;
  struct rs_flow *flow = flush->flow;
  if (flow->circuit->circuits->is_failing) return;
  rs_circuits_settle(callback);
  flow->rdma.complete = rs_max(flow->rdma.complete, flush->operations);
  flow->rdma.flushes--;
  flow->flows->is_stirred = true;
  for (const struct waiter *waiter; (waiter = RS_QUEUE_AT(&flow->rdma.waiters, 0, struct waiter));) {
    if (waiter->operations > flow->rdma.complete) break;
    rs_count_down(waiter->counter);
    rs_queue_pop(&flow->rdma.waiters);
  }
  free(flush);
}

/* One flush covers all that has been posted. While the most are under way, more gathers for the next; but the
 * flush that would end a wait has some in reserve. */
static void flush_if_needed(struct rs_flow *flow) {
  struct rs_job *job = flow->circuit->circuits->job;
  const bool ends_wait = flow->rdma.waiters.count && flow->rdma.posted == flow->rdma.accepted;
  if (rs_min(flow->rdma.needed, flow->rdma.posted) <= flow->rdma.flushing ||
      flow->rdma.flushes >= (ends_wait ? 2 * MOST_FLUSHES : MOST_FLUSHES))
    return;
  struct rs_worker *worker = flow->circuit->circuits->worker;
  const int pe = flow->circuit->pe;
  /* Flushes may finish in any order, so none counts on another that is still under way. */
  const unsigned gpus =
      (flow->rdma.last_put > flow->rdma.complete && job->peers[pe].has_discrete_gpu ? RS_FLUSH_PEER_GPU : 0) |
      (flow->rdma.last_get_to_gpu > flow->rdma.complete ? RS_FLUSH_OWN_GPU : 0);
  struct flush *flush = rs_allocate(1, sizeof *flush);
  *flush = (struct flush){{.done = on_flushed}, flow, flow->rdma.posted};
  rs_circuits_owe(flow->circuit->circuits, &flush->callback);
  flow->rdma.flushing = flow->rdma.posted;
  flow->rdma.flushes++;
  worker->driver->flush(worker, pe, gpus, &flush->callback);
}

static bool take_turn(struct rs_flow *flow) {
  const bool has_posted = take_rdma_turn(flow);
  return take_message_turn(flow) || has_posted;
}

static bool needs_turns(const struct rs_flow *flow) {
  return flow->messages.parked.count || flow->rdma.parked.count || flow->rdma.needed > flow->rdma.complete;
}

static void advance(struct rs_flow *flow) {
  int turns = 0;
  while (turns < TURNS && take_turn(flow)) turns++;
  struct rs_flows *flows = flow->flows;
  flows->is_stirred |= turns == TURNS;
  flush_if_needed(flow);
  /* Most leave as soon as they are parked, and the proxy need not be woken for them. */
  if (needs_turns(flow) || flows->active[flows->count - 1] != flow) return;
  flow->is_active = false;
  flows->count--;
}

bool rs_flows_advance(struct rs_flows *flows) {
  const size_t count = flows->count;
  int turns = 0;
  for (bool has_moved = true; has_moved && turns < TURNS; turns += has_moved) {
    has_moved = false;
    for (size_t i = 0, first = flows->first; i < count; i++) {
      if (!take_turn(flows->active[(first + i) % count])) continue;
      /* The next credit goes to the flow after the one that took the last. */
      flows->first = (first + i + 1) % count;
      has_moved = true;
    }
  }
  flows->is_stirred = turns == TURNS;
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    struct rs_flow *flow = flows->active[i];
    flush_if_needed(flow);
    flow->is_active = needs_turns(flow);
    if (flow->is_active) flows->active[kept++] = flow;
  }
  flows->count = kept;
  return turns;
}

void rs_flow_fence(struct rs_flow *flow) {
  flow->messages.fenced = flow->messages.last_write;
  flow->messages.owes_order = true;
  flow->rdma.fenced = flow->rdma.last_put;
}

/* Its blocks have been checked. */
static void find_bounds(const struct rs_operation *operation, rs_address *low, rs_address *high) {
  const struct rs_transfer *transfer = &operation->transfer;
  ptrdiff_t below = 0;
  size_t bytes = 0;
  if (operation->kind == RS_ATOMIC)
    bytes = operation->atomic.width;
  else
    rs_extent_of(transfer->block, transfer->count, transfer->remote_stride, &below, &bytes);
  *low = operation->kind == RS_ATOMIC ? operation->atomic.remote : transfer->remote + (uint64_t)below;
  *high = *low + bytes;
}

/* A read need not wait for unfenced puts, but programs expect to read back what they have just written. */
static uint64_t puts_before_read(const struct rs_flow *flow, const struct rs_operation *operation) {
  if (flow->rdma.last_put <= flow->rdma.complete) return 0;
  rs_address low, high;
  find_bounds(operation, &low, &high);
  return low < flow->rdma.high && flow->rdma.low < high ? flow->rdma.last_put : flow->rdma.fenced;
}

/* A caller may reuse a small source outside the segments at once: it is on a stack, or in a slot of a ring. */
static void copy_source(struct rs_operation *operation) {
  struct rs_transfer *put = &operation->transfer;
  if (operation->kind != RS_PUT || bytes_of(operation) > RS_BOUNCE_BYTES || put->segment) return;
  operation->copy = rs_allocate(1, bytes_of(operation));
  rs_move_blocks(operation->copy, (ptrdiff_t)put->block, put->local, put->local_stride, put->block, put->count);
  put->local = operation->copy;
  put->local_stride = (ptrdiff_t)put->block;
  operation->counter = NULL;
}

static inline void send_or_park(struct rs_flow *flow, struct rs_operation *operation) {
  flow->messages.accepted++;
  for (int turns = 0; turns < TURNS && !flow->messages.parked.count && may_send(flow, operation); turns++)
    if (RS_LIKELY(send_piece(flow, operation))) return;
  copy_source(operation);
  park(flow, &flow->messages.parked, operation);
  advance(flow);
}

/* A small write may be a flag for the data before it, so it waits for that even without a fence. Only it does. */
void rs_flow_send(struct rs_flow *flow, struct rs_operation *operation) {
  const bool is_read = operation->kind == RS_GET || (operation->kind == RS_ATOMIC && operation->atomic.fetched);
  operation->after_rdma = is_read ? puts_before_read(flow, operation) : flow->rdma.last_put;
  operation->is_ordered |= flow->messages.owes_order;
  flow->messages.owes_order = false;
  if (operation->kind != RS_GET) flow->messages.last_write = flow->messages.accepted + 1;
  send_or_park(flow, operation);
}

static void await_rdma(struct rs_flow *flow, rs_counter *counter) {
  if (flow->rdma.complete == flow->rdma.accepted) return;
  rs_count_up(counter);
  *RS_QUEUE_PUSH(&flow->rdma.waiters, struct waiter) = (struct waiter){flow->rdma.accepted, counter};
  flow->rdma.needed = flow->rdma.accepted;
  activate(flow);
}

void rs_flow_rdma(struct rs_flow *flow, struct rs_operation *operation) {
  struct rs_job *job = flow->circuit->circuits->job;
  /* The key of a region outlives it. So a message goes first, which the owner refuses if the handle is stale. */
  const bool is_region = rs_segment_at(job, flow->circuit->pe, operation->transfer.remote)->is_region;
  if (is_region) send_or_park(flow, &(struct rs_operation){.kind = RS_TOUCH, .transfer = operation->transfer});
  flow->rdma.accepted++;
  if (operation->kind == RS_PUT) {
    rs_address low, high;
    find_bounds(operation, &low, &high);
    const bool is_first = flow->rdma.last_put <= flow->rdma.complete;
    flow->rdma.low = is_first ? low : rs_min(low, flow->rdma.low);
    flow->rdma.high = is_first ? high : rs_max(high, flow->rdma.high);
    flow->rdma.last_put = flow->rdma.accepted;
    operation->after_rdma = flow->rdma.fenced;
    operation->after_messages = flow->messages.fenced;
  } else {
    operation->after_rdma = puts_before_read(flow, operation);
    operation->after_messages = flow->messages.last_write;
    if (rs_is_on_discrete_gpu(job, operation->transfer.segment)) {
      flow->rdma.last_get_to_gpu = flow->rdma.accepted;
      if (operation->counter) await_rdma(flow, operation->counter);
    }
  }
  if (is_region) operation->after_messages = flow->messages.accepted;
  park(flow, &flow->rdma.parked, operation);
  advance(flow);
}

void rs_flow_quiet(struct rs_flow *flow, rs_counter *counter) {
  struct rs_operation wait = {.kind = RS_AWAIT, .counter = counter};
  if (flow->messages.parked.count)
    park(flow, &flow->messages.parked, &wait);
  else
    send_piece(flow, &wait);
  await_rdma(flow, counter);
  flush_if_needed(flow);
}
