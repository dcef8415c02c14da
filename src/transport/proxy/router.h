/* What host calls and the proxy hand a context's operations to: the real router of route.c, or chaos.c in front of it.
 * Local buffers must be addressable by the CPU. Counters and targets are as in net.h. */
#ifndef RS_ROUTER_H
#define RS_ROUTER_H

#include "transport/net/net.h"

/* One context's way to the other PEs. */
struct rs_route {
  struct rs_job *job;
  const struct rs_router *router;
  struct rs_outstanding outstanding;
  bool may_wait;                  /* for room in the network; otherwise the caller sees to that */
  bool is_for_kernels;            /* its small local buffers are bounce buffers */
  _Atomic(struct rs_hold *) hold; /* what the router keeps back */
};

struct rs_signal {
  int pe;
  rs_address address;
  uint64_t value;
  enum rs_signal_op op;
  rs_address data; /* the extent of the puts that it belongs to, which have just been routed */
  size_t data_bytes;
};

struct rs_router {
  void (*put)(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter);
  void (*get)(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter);
  /* Not for a word that GPUs update. */
  void (*atomic)(struct rs_route *route, const struct rs_atomic *atomic, rs_counter *counter);
  void (*signal)(struct rs_route *route, const struct rs_signal *signal);
  /* The counter must reach zero before the caller writes to a mapped peer again. A caller that has sent such a peer
   * nothing through the network may pass none. */
  void (*fence)(struct rs_route *route, rs_counter *counter);
  void (*quiet)(struct rs_route *route, int targets, rs_counter *counter);

  /* Set if it keeps operations back, so that none may go around it, by a HIP copy or a kernel's own store. The proxy
   * then calls `tick` every RS_ROUTER_TICK, and `expect_stores` is called when the program gets a pointer to a peer. */
  bool holds_back;
  void (*tick)(struct rs_job *job);
  void (*expect_stores)(struct rs_job *job);
};
#define RS_ROUTER_TICK (400 * RS_MICROSECOND)

static inline void rs_route_put(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter) {
  route->router->put(route, transfer, counter);
}
static inline void rs_route_get(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter) {
  route->router->get(route, transfer, counter);
}
static inline void rs_route_atomic(struct rs_route *route, const struct rs_atomic *atomic, rs_counter *counter) {
  route->router->atomic(route, atomic, counter);
}
static inline void rs_route_signal(struct rs_route *route, const struct rs_signal *signal) {
  route->router->signal(route, signal);
}
static inline void rs_route_fence(struct rs_route *route, rs_counter *counter) { route->router->fence(route, counter); }
static inline void rs_route_quiet(struct rs_route *route, int targets, rs_counter *counter) {
  route->router->quiet(route, targets, counter);
}

#endif
