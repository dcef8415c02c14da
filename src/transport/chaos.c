#include "transport/chaos.h"

#include <pthread.h>
#include <roc_shmem/device/abi/state.h>
#include <stdlib.h>

#include "common/hash.h"
#include "transport/local/bar.h"
#include "transport/net/wait.h"

/* The seed says of each operation whether it is late. One that is not goes at once, past all that it may. The late ones
 * go in order, at a quiet or when their time is up. */
enum { MOST_HELD = 256, COUNTED_ADDRESSES = 1024, PATIENT_WAITS = 128 };
#define MOST_COPIED (4 * RS_MIB)
/* Longer than a waiting PE sleeps, so that it sees the state between two deliveries. A PE's first waits are also longer
 * than a thread is usually kept off its core, so that the seed alone decides what those show. */
#define DELAY RS_MILLISECOND
#define PATIENT_DELAY (15 * RS_MILLISECOND)

struct operation {
  enum { PUT, GET, ATOMIC, SIGNAL } kind;
  int pe;
  rs_address remote;
  uint64_t epoch;      /* of the context's fences */
  size_t copied_bytes; /* if `transfer.local` is our copy */
  union {
    struct rs_transfer transfer;
    struct rs_atomic atomic;
    struct rs_signal signal;
  };
};

/* What one context holds, oldest first. */
struct rs_hold {
  pthread_mutex_t lock;
  struct rs_route *route;
  struct rs_hold *next;
  uint64_t epoch;
  uint64_t unfenced_epoch; /* the earliest of those delivered since the last real fence */
  _Atomic uint64_t due;    /* zero while it is empty */
  uint64_t shown_until;    /* something has been overtaken, and its readers are given until then to notice */
  size_t count, copied_bytes;
  struct operation held[MOST_HELD];
};

struct rs_chaos {
  pthread_mutex_t making;
  _Atomic(struct rs_hold *) holds;
  atomic_bool expects_stores;
  atomic_uint waits, uses[COUNTED_ADDRESSES];
};

void rs_chaos_open(struct rs_job *job) { RS_JOB_NEW(job, job->chaos); }

static uint64_t delay(struct rs_job *job) { return job->chaos->waits < PATIENT_WAITS ? PATIENT_DELAY : DELAY; }

static struct rs_hold *hold_of(struct rs_route *route) {
  struct rs_job *job = route->job;
  if (route->hold) return route->hold;
  pthread_mutex_lock(&job->chaos->making);
  if (!route->hold) {
    struct rs_hold *hold = rs_job_allocate(job, 1, sizeof *hold);
    hold->route = route;
    hold->next = job->chaos->holds;
    job->chaos->holds = route->hold = hold;
  }
  pthread_mutex_unlock(&job->chaos->making);
  return route->hold;
}

static struct rs_hold *enter(struct rs_route *route) {
  struct rs_hold *hold = hold_of(route);
  pthread_mutex_lock(&hold->lock);
  return hold;
}

static void leave(struct rs_hold *hold) {
  if (!hold->count)
    hold->due = 0;
  else if (!hold->due)
    hold->due = rs_now() + delay(hold->route->job);
  pthread_mutex_unlock(&hold->lock);
}

/* By its target and how often that has been one, and so whatever the order in which threads come. Data is mostly late,
 * and what may be a flag is so half of the time. */
static bool is_late(struct rs_job *job, const struct operation *operation) {
  const uint64_t place[] = {(uint64_t)job->pe, (uint64_t)operation->pe, operation->remote};
  const uint64_t target = rs_hash(0, place, sizeof place);
  const uint64_t occasion[] = {job->chaos->uses[target % COUNTED_ADDRESSES]++, (uint64_t)job->settings.chaos};
  const uint64_t draw = rs_hash(target, occasion, sizeof occasion);
  const bool is_data =
      operation->kind == GET || (operation->kind == PUT && operation->transfer.block > sizeof(uint64_t));
  return draw % 8 < (is_data ? 7 : 4);
}

/* All the order that the standard promises. A fence says nothing of non-blocking gets, or of different targets. */
static bool must_precede(const struct operation *earlier, const struct operation *later) {
  if (earlier->pe != later->pe || earlier->kind == GET) return false;
  return earlier->epoch < later->epoch || (later->kind == SIGNAL && earlier->kind == PUT &&
                                           earlier->remote - later->signal.data < later->signal.data_bytes);
}

/* The thread may be the proxy that would otherwise drive that network. */
static void await(const struct rs_hold *hold, const rs_counter *counter) {
  struct rs_job *job = hold->route->job;
  for (struct rs_wait wait = {.job = job, .subject = "other PEs to take in what ROC_SHMEM_CHAOS held back"}; *counter;
       rs_wait_pause(&wait))
    rs_net_progress(hold->route->outstanding.net, true);
}

static void deliver(struct rs_hold *hold, const struct operation *operation, rs_counter *counter) {
  if (operation->epoch > hold->unfenced_epoch) {
    rs_counter fenced = 0;
    rs_direct_router.fence(hold->route, &fenced);
    await(hold, &fenced);
  }
  hold->unfenced_epoch = operation->epoch;
  switch (operation->kind) {
    case PUT: rs_direct_router.put(hold->route, &operation->transfer, counter); break;
    case GET: rs_direct_router.get(hold->route, &operation->transfer, counter); break;
    case ATOMIC: rs_direct_router.atomic(hold->route, &operation->atomic, counter); break;
    case SIGNAL: rs_direct_router.signal(hold->route, &operation->signal);
  }
  rs_flush_noted_writes(hold->route->job);
}

/* What must precede it must have gone. */
static void release(struct rs_hold *hold, size_t index) {
  const struct operation operation = hold->held[index];
  memmove(&hold->held[index], &hold->held[index + 1], (--hold->count - index) * sizeof operation);
  rs_counter read = 0;
  deliver(hold, &operation, operation.copied_bytes ? &read : NULL);
  if (!operation.copied_bytes) return;
  await(hold, &read);
  free(operation.transfer.local);
  hold->copied_bytes -= operation.copied_bytes;
}

/* Lets the other PEs act on what they have so far. */
static void linger(struct rs_hold *hold) {
  struct rs_net *net = hold->route->outstanding.net;
  if (rs_now() >= hold->shown_until) return;
  rs_net_flush(net);
  while (rs_now() < hold->shown_until)
    if (!rs_net_progress(net, true)) rs_sleep(DELAY / 8);
  hold->route->job->chaos->waits++;
}

static bool covers(struct rs_job *job, int targets, int pe) {
  return targets == RS_ALL_PES || targets == pe || (targets == RS_MAPPED_PES && rs_is_mapped(job, pe));
}

static void release_all(struct rs_hold *hold, int targets) {
  for (size_t i = 0; i < hold->count;) {
    if (covers(hold->route->job, targets, hold->held[i].pe)) {
      linger(hold);
      release(hold, i);
    } else {
      i++;
    }
  }
}

/* It overtakes all that no fence has put before it. Whatever precedes one of those precedes it too. */
static void pass(struct rs_hold *hold, const struct operation *operation, rs_counter *counter) {
  for (size_t i = 0; i < hold->count;) {
    if (must_precede(&hold->held[i], operation))
      release(hold, i);
    else
      i++;
  }
  deliver(hold, operation, counter);
}

static void copy_source(struct operation *operation) {
  struct rs_transfer *put = &operation->transfer;
  operation->copied_bytes = put->block * put->count;
  char *copy = rs_allocate(1, operation->copied_bytes);
  rs_move_blocks(copy, (ptrdiff_t)put->block, put->local, put->local_stride, put->block, put->count);
  put->local = copy;
  put->local_stride = (ptrdiff_t)put->block;
}

/* A non-blocking put reads its source only when it is delivered. */
static void keep(struct rs_hold *hold, struct operation operation, bool is_source_reused) {
  const bool is_long = is_source_reused && operation.transfer.block * operation.transfer.count > RS_BOUNCE_BYTES;
  while (hold->count == MOST_HELD || (is_long && hold->copied_bytes > MOST_COPIED)) release(hold, 0);
  if (is_source_reused) copy_source(&operation);
  hold->copied_bytes += operation.copied_bytes;
  hold->held[hold->count++] = operation;
}

/* Only a put can be late although its caller waits for it. */
static void take(struct rs_route *route, struct operation operation, rs_counter *counter) {
  struct rs_job *job = route->job;
  const bool is_put = operation.kind == PUT, may_be_late = is_put || !counter;
  const bool is_bounced = is_put && route->is_for_kernels && !rs_local_segment(job, &operation.transfer);
  struct rs_hold *hold = enter(route);
  operation.epoch = hold->epoch;
  if (may_be_late && is_late(job, &operation)) {
    keep(hold, operation, counter || is_bounced);
  } else {
    pass(hold, &operation, counter);
    if (may_be_late && hold->count && rs_now() >= hold->shown_until)
      hold->due = hold->shown_until = rs_now() + delay(job);
  }
  leave(hold);
}

static void chaos_put(struct rs_route *route, const struct rs_transfer *put, rs_counter *counter) {
  take(route, (struct operation){.kind = PUT, .pe = put->pe, .remote = put->remote, .transfer = *put}, counter);
}

static void chaos_get(struct rs_route *route, const struct rs_transfer *get, rs_counter *counter) {
  take(route, (struct operation){.kind = GET, .pe = get->pe, .remote = get->remote, .transfer = *get}, counter);
}

static void chaos_atomic(struct rs_route *route, const struct rs_atomic *atomic, rs_counter *counter) {
  take(route, (struct operation){.kind = ATOMIC, .pe = atomic->pe, .remote = atomic->remote, .atomic = *atomic},
       atomic->fetched ? counter : NULL);
}

static void chaos_signal(struct rs_route *route, const struct rs_signal *signal) {
  take(route, (struct operation){.kind = SIGNAL, .pe = signal->pe, .remote = signal->address, .signal = *signal}, NULL);
}

static void chaos_fence(struct rs_route *route, rs_counter *counter) {
  struct rs_job *job = route->job;
  struct rs_hold *hold = enter(route);
  hold->epoch++;
  /* A fence orders plain stores too. */
  release_all(hold, job->chaos->expects_stores ? RS_MAPPED_PES : job->pe);
  leave(hold);
  rs_direct_router.fence(route, counter);
}

static void chaos_quiet(struct rs_route *route, int targets, rs_counter *counter) {
  if (route->hold) {
    struct rs_hold *hold = enter(route);
    release_all(hold, targets);
    leave(hold);
  }
  rs_direct_router.quiet(route, targets, counter);
}

/* The program's stores cannot be held, so a fence must deliver what they follow. */
static void chaos_expect_stores(struct rs_job *job) { job->chaos->expects_stores = true; }

/* Delivers what has waited long enough. */
static void chaos_tick(struct rs_job *job) {
  const uint64_t now = rs_now();
  for (struct rs_hold *hold = job->chaos->holds; hold; hold = hold->next) {
    const uint64_t due = hold->due;
    if (!due || now < due || pthread_mutex_trylock(&hold->lock) != 0) continue;
    if (hold->count && now >= hold->due) {
      while (hold->count) release(hold, 0);
      job->chaos->waits++;
    }
    leave(hold);
    rs_net_flush(hold->route->outstanding.net);
  }
}

const struct rs_router *rs_program_router(struct rs_job *job) {
  static const struct rs_router chaos = {.put = chaos_put,
                                         .get = chaos_get,
                                         .atomic = chaos_atomic,
                                         .signal = chaos_signal,
                                         .fence = chaos_fence,
                                         .quiet = chaos_quiet,
                                         .holds_back = true,
                                         .tick = chaos_tick,
                                         .expect_stores = chaos_expect_stores};
  return job->settings.chaos ? &chaos : &rs_direct_router;
}
