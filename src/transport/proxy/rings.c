#include "transport/proxy/rings.h"

#include "transport/local/bar.h"
#include "transport/net/wait.h"
#include "transport/proxy/requests.h"

/* Requests taken from one ring before the others and the network get a turn. */
enum { BURST = 256 };

struct ring {
  _Alignas(64) struct rs_request *slots;
  char *bounce;
  _Atomic uint64_t head;    /* the next request to carry out; a ticket is the low half, so this one never wraps */
  uint32_t tail;            /* the first slot that is not yet free */
  _Atomic uint64_t settled; /* all earlier requests are known to be complete */
  struct slot_note {
    rs_counter counter;
    bool is_held; /* until the kernel has collected its answer */
  } * notes;
  uint32_t *owed; /* the tickets that await an answer */
  uint32_t owed_count;
  _Atomic(struct host_quiet *) quiet; /* the proxy takes it, and clears this */
};

/* A host thread's request to complete what kernels have posted. */
struct host_quiet {
  uint32_t context;
  int targets;
  rs_counter counter;
  uint64_t limit; /* a head that is past all of that; zero until the proxy has looked */
  uint64_t head;  /* how far it turned out to be */
};

struct rs_rings {
  struct rs_job *job;
  struct ring ring[RS_RINGS];
  struct rs_ring_memory memory;
  struct rs_ring_servers servers;
  struct rs_route *routes;   /* by context */
  _Atomic uint64_t *settled; /* by context: as for its ring, but of its own requests */
};

struct rs_rings *rs_rings_open(struct rs_job *job, const struct rs_ring_memory *memory,
                               const struct rs_ring_servers *servers) {
  struct rs_rings *rings = rs_job_allocate(job, 1, sizeof *rings);
  rings->job = job;
  rings->memory = *memory;
  rings->servers = *servers;
  rings->routes = rs_job_allocate(job, memory->contexts, sizeof *rings->routes);
  rings->settled = rs_job_allocate(job, memory->contexts, sizeof *rings->settled);
  for (uint32_t i = 0; i < memory->contexts; i++)
    rings->routes[i] = (struct rs_route){.job = job,
                                         .router = i == RS_LIBRARY_CONTEXT ? servers->library_router : servers->router,
                                         .outstanding.net = rs_net_at(job, (int)RS_RING_OF(i) % servers->threads),
                                         .is_for_kernels = true};
  for (size_t r = 0; r < RS_RINGS; r++) {
    struct ring *ring = &rings->ring[r];
    *ring = (struct ring){.slots = memory->slots + r * memory->ring_slots,
                          .bounce = memory->bounce + r * memory->ring_slots * RS_BOUNCE_BYTES,
                          .head = RS_FIRST_TICKET,
                          .tail = RS_FIRST_TICKET,
                          .settled = RS_FIRST_TICKET,
                          .notes = rs_job_allocate(job, memory->ring_slots, sizeof *ring->notes),
                          .owed = rs_job_allocate(job, memory->ring_slots, sizeof *ring->owed)};
    memory->mailbox->tail[r].ticket = RS_FIRST_TICKET;
    /* Kernels compare sequences by their difference, so each slot must start out in the past. */
    for (uint32_t i = 0; i < memory->ring_slots; i++)
      ring->slots[i].sequence = RS_SEQUENCE(RS_FIRST_TICKET - 1, RS_COLLECTED);
  }
  char *const end = memory->bounce + rs_min(memory->contexts, RS_RINGS) * memory->ring_slots * RS_BOUNCE_BYTES;
  rs_bar_rule_out(job, (struct rs_span){(char *)memory->slots, (size_t)(end - (char *)memory->slots)});
  return rings;
}

void rs_rings_close(struct rs_rings *rings) {
  for (uint32_t i = 0; i < rings->memory.contexts; i++) rs_outstanding_destroy(&rings->routes[i].outstanding);
}

static uint32_t sequence_at(const struct ring *ring, uint32_t index) {
  /* Pairs with the kernel's release of `sequence`: we must see the whole request or none of it, and must not reuse a
   * slot that the kernel is still reading. */
  return __atomic_load_n(&ring->slots[index].sequence, __ATOMIC_ACQUIRE);
}

/* Returns whether it has emptied the ring. */
static bool take_requests(struct rs_rings *rings, struct ring *ring, struct rs_ring_activity *activity) {
  struct rs_job *job = rings->job;
  for (uint32_t taken = 0; taken < BURST; taken++) {
    const uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    const uint32_t ticket = (uint32_t)head, index = ticket & (rings->memory.ring_slots - 1);
    if (sequence_at(ring, index) != RS_SEQUENCE(ticket, RS_POSTED)) return true;
    struct rs_request *request = &ring->slots[index];
    if (!rs_request_has_room(job, &rings->memory, rings->routes, request)) break;
    atomic_store_explicit(&ring->head, head + 1, memory_order_relaxed);
    struct slot_note *note = &ring->notes[index];
    note->is_held = request->code & RS_REQUEST_ANSWER;
    if (note->is_held) ring->owed[ring->owed_count++] = ticket;
    char *bounce = ring->bounce + (size_t)index * RS_BOUNCE_BYTES;
    if ((request->code & RS_REQUEST_KIND_MASK) == RS_REQUEST_EVENT)
      rings->servers.check((const struct rs_posted_event *)bounce);
    else
      rs_request_execute(job, &rings->memory, rings->routes, request, bounce, note->is_held ? &note->counter : NULL);
    activity->took_requests = true;
  }
  return false;
}

static bool give_answers(struct rs_job *job, struct ring *ring, uint32_t mask) {
  const uint32_t owed = ring->owed_count;
  ring->owed_count = 0;
  for (uint32_t i = 0; i < owed; i++) {
    const uint32_t ticket = ring->owed[i];
    if (atomic_load_explicit(&ring->notes[ticket & mask].counter, memory_order_acquire)) {
      ring->owed[ring->owed_count++] = ticket;
      continue;
    }
    rs_flush_noted_writes(job);
    RS_MONITOR(SIGNAL, "an answer to a kernel", 0);
    /* Pairs with the kernel's acquire: it then reads the answer, or data that a get wrote to the heap. */
    __atomic_store_n(&ring->slots[ticket & mask].sequence, RS_SEQUENCE(ticket, RS_ANSWERED), __ATOMIC_RELEASE);
  }
  return ring->owed_count != owed;
}

static bool free_slots(struct ring *ring, uint32_t mask, uint32_t *shared_tail) {
  const uint32_t before = ring->tail, head = (uint32_t)atomic_load_explicit(&ring->head, memory_order_relaxed);
  while (ring->tail != head && (!ring->notes[ring->tail & mask].is_held ||
                                sequence_at(ring, ring->tail & mask) == RS_SEQUENCE(ring->tail, RS_COLLECTED)))
    ring->tail++;
  /* A kernel that sees this overwrites the slots, so our reads of them come first. */
  if (ring->tail != before) __atomic_store_n(shared_tail, ring->tail, __ATOMIC_RELEASE);
  return ring->tail != before;
}

static void start_quiet(struct rs_rings *rings, uint32_t r, struct host_quiet *quiet) {
  rs_flush_noted_writes(rings->job);
  quiet->head = rings->ring[r].head;
  for (uint32_t i = 0; i < rings->memory.contexts; i++) {
    struct rs_route *route = &rings->routes[i];
    if ((quiet->context == RS_ALL_CONTEXTS ? RS_RING_OF(i) == r : quiet->context == i) &&
        (!rs_outstanding_is_empty(&route->outstanding) || route->hold))
      rs_route_quiet(route, quiet->targets, &quiet->counter);
  }
  rings->ring[r].quiet = NULL;
  rs_count_down(&quiet->counter);
}

struct rs_ring_activity rs_rings_serve(struct rs_rings *rings, int thread) {
  struct rs_job *job = rings->job;
  struct rs_ring_activity activity = {0};
  const uint32_t mask = rings->memory.ring_slots - 1;
  for (uint32_t r = (uint32_t)thread; r < RS_RINGS; r += (uint32_t)rings->servers.threads) {
    struct ring *ring = &rings->ring[r];
    struct host_quiet *quiet = atomic_load_explicit(&ring->quiet, memory_order_acquire);
    if (quiet && !quiet->limit) quiet->limit = ring->head + rings->memory.ring_slots;
    const bool is_empty = take_requests(rings, ring, &activity);
    if (quiet && (is_empty || ring->head >= quiet->limit)) start_quiet(rings, r, quiet);
    activity.gave_answers |= give_answers(job, ring, mask);
    activity.gave_answers |= free_slots(ring, mask, &rings->memory.mailbox->tail[r].ticket);
    activity.owes_answers |= ring->owed_count > 0 || !is_empty;
  }
  if (activity.took_requests) rs_flush_noted_writes(job);
  return activity;
}

/* Whether a request that was posted before this call may be incomplete. Most host quiets follow no kernel traffic, and
 * should not wait for the proxy to learn that. */
static bool may_be_incomplete(const struct rs_rings *rings, const struct ring *ring, uint32_t context) {
  const uint64_t settled = rs_max(ring->settled, context == RS_ALL_CONTEXTS ? 0 : rings->settled[context]);
  /* The slot first: one that the proxy has answered or reused since shows in the head. */
  const uint32_t sequence = sequence_at(ring, (uint32_t)settled & (rings->memory.ring_slots - 1));
  return sequence == RS_SEQUENCE(settled, RS_POSTED) || ring->head != settled;
}

void rs_rings_quiet(struct rs_rings *rings, uint32_t context, int targets) {
  struct rs_job *job = rings->job;
  /* Only the default job's kernels can use the contexts that a program makes. */
  if (context != RS_ALL_CONTEXTS && context >= rings->memory.contexts) return;
  const char *const awaited = "what kernels sent to other nodes to complete";
  struct host_quiet quiets[RS_RINGS];
  uint32_t asked = 0;
  _Static_assert(RS_RINGS <= 32, "a bit for each");
  for (uint32_t r = 0; r < RS_RINGS; r++) {
    struct ring *ring = &rings->ring[r];
    if ((context != RS_ALL_CONTEXTS && RS_RING_OF(context) != r) || !may_be_incomplete(rings, ring, context)) continue;
    quiets[r] = (struct host_quiet){.context = context, .targets = targets, .counter = 1};
    struct rs_wait wait = {.job = job, .subject = awaited};
    for (struct host_quiet *none = NULL; !atomic_compare_exchange_strong(&ring->quiet, &none, &quiets[r]); none = NULL)
      rs_wait_pause(&wait);
    rings->servers.wake(job, (int)r % rings->servers.threads);
    asked |= 1u << r;
  }
  for (; asked; asked &= asked - 1) {
    const int r = __builtin_ctz(asked);
    rs_wait_for_counter(job, &quiets[r].counter, NULL, awaited);
    if (targets == RS_ALL_PES)
      *(context == RS_ALL_CONTEXTS ? &rings->ring[r].settled : &rings->settled[context]) = quiets[r].head;
  }
}
