#include "transport/route.h"

#include "transport/atomics.h"
#include "transport/local/bar.h"
#include "transport/net/wait.h"
#include "transport/network.h"

/* Where the CPU can reach the address, or null. A PE's own regions count, since it has no circuit to itself. */
static char *reach(struct rs_job *job, int pe, rs_address address, size_t block, size_t count, ptrdiff_t stride) {
  if (RS_LIKELY(rs_segment_of(address) < RS_SYMMETRIC_SEGMENTS || pe != job->pe))
    return rs_resolve_peer(job, pe, address);
  const char *problem = "its extent overflows";
  ptrdiff_t low;
  size_t extent;
  char *lowest = rs_extent_of(block, count, stride, &low, &extent)
                     ? rs_resolve_own(job, address + (uint64_t)low, extent, &problem)
                     : NULL;
  if (!lowest) rs_fatal("refused an access to attached memory: %s", problem);
  return lowest - low;
}

static void describe_peer(const void *pe, struct rs_text *text) {
  rs_text_add(text, "PE %d to take in what was sent to it", *(const int *)pe);
}

static inline struct rs_outstanding *with_room(struct rs_route *route, int pe) {
  struct rs_job *job = route->job;
  if (RS_UNLIKELY(!rs_net_is_open(route->outstanding.net))) rs_network_open_or_fail(job);
  if (route->may_wait && RS_UNLIKELY(!rs_net_has_room(&route->outstanding, pe)))
    for (struct rs_wait wait = {.job = job, .describe = describe_peer, .subject = &pe};
         !rs_net_has_room(&route->outstanding, pe);)
      rs_wait_pause(&wait);
  return &route->outstanding;
}

static void route_put(struct rs_route *route, const struct rs_transfer *put, rs_counter *counter) {
  struct rs_job *job = route->job;
  char *remote = reach(job, put->pe, put->remote, put->block, put->count, put->remote_stride);
  if (!remote) {
    rs_net_put(with_room(route, put->pe), put, counter);
    return;
  }
  rs_move_blocks(remote, put->remote_stride, put->local, put->local_stride, put->block, put->count);
  rs_note_write(job, put->pe, put->remote);
}

static void route_get(struct rs_route *route, const struct rs_transfer *get, rs_counter *counter) {
  struct rs_job *job = route->job;
  const char *remote = reach(job, get->pe, get->remote, get->block, get->count, get->remote_stride);
  if (!remote) {
    rs_net_get(with_room(route, get->pe), get, counter);
    return;
  }
  rs_move_blocks(get->local, get->local_stride, remote, get->remote_stride, get->block, get->count);
  rs_note_local_write(job, get->local);
}

static void route_atomic(struct rs_route *route, const struct rs_atomic *atomic, rs_counter *counter) {
  struct rs_job *job = route->job;
  char *word = reach(job, atomic->pe, atomic->remote, atomic->width, 1, 0);
  const bool is_owners_job = rs_agent_for(job, RS_DOMAIN_JOB) == RS_AGENT_OWNER &&
                             rs_is_like_heap(job, atomic->remote) && atomic->op != RS_ATOMIC_FETCH &&
                             atomic->pe != job->pe;
  if (!word || is_owners_job) {
    rs_net_atomic(with_room(route, atomic->pe), atomic, counter);
    return;
  }
  const uint64_t old = rs_cpu_atomic(job, word, atomic);
  if (!atomic->fetched) return;
  rs_move(atomic->fetched, &old, atomic->width);
  rs_note_local_write(job, atomic->fetched);
}

static void route_signal(struct rs_route *route, const struct rs_signal *signal) {
  struct rs_job *job = route->job;
  const int pe = signal->pe;
  const uint64_t value = signal->value;
  const bool sets = signal->op == RS_SIGNAL_SET;
  const struct rs_atomic update = {
      pe, signal->address, sets ? RS_ATOMIC_SWAP : RS_ATOMIC_ADD, sizeof value, value, 0, NULL, true};
  rs_flush_noted_writes(job);
  RS_MONITOR(SIGNAL, "a signal", 0);
  /* Its data may be on the way through the network although the signal's own word is in reach. */
  if (!reach(job, pe, signal->address, sizeof value, 1, 0) ||
      (pe != job->pe && rs_net_is_busy_with(&route->outstanding, pe)))
    rs_net_atomic(with_room(route, pe), &update, NULL);
  else if (sets) /* A signal is atomic only against the same operator, so this can be a store. */
    route_put(route, RS_CONTIGUOUS(pe, signal->address, &value, sizeof value), NULL);
  else
    route_atomic(route, &update, NULL);
  rs_flush_noted_writes(job);
}

static void route_fence(struct rs_route *route, rs_counter *counter) {
  rs_flush_noted_writes(route->job);
  if (rs_outstanding_is_empty(&route->outstanding)) return;
  rs_net_fence(&route->outstanding);
  /* Some of a mapped peer's traffic goes through the network, and a later store would overtake it. */
  if (counter) rs_net_quiet(&route->outstanding, RS_MAPPED_PES, counter);
}

static void route_quiet(struct rs_route *route, int targets, rs_counter *counter) {
  rs_flush_noted_writes(route->job);
  if (!rs_outstanding_is_empty(&route->outstanding)) rs_net_quiet(&route->outstanding, targets, counter);
}

const struct rs_router rs_direct_router = {.put = route_put,
                                           .get = route_get,
                                           .atomic = route_atomic,
                                           .signal = route_signal,
                                           .fence = route_fence,
                                           .quiet = route_quiet};

void rs_routes_open(struct rs_job *job) {
  *RS_JOB_NEW(job, job->library_route) =
      (struct rs_route){job, &rs_direct_router, {.net = rs_host_net(job)}, .may_wait = true};
  *RS_JOB_NEW(job, job->urgent_route) =
      (struct rs_route){job, &rs_direct_router, {.net = rs_host_net(job)}, .may_wait = false};
}

void rs_routes_close(struct rs_job *job) {
  rs_outstanding_destroy(&job->library_route->outstanding);
  rs_outstanding_destroy(&job->urgent_route->outstanding);
}
