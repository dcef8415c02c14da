/* A workgroup is one thread, and its work-items take turns on it as fibers.
 *
 * A round visits each wavefront in turn. A visit runs each ready lane until it yields, blocks or finishes, then settles
 * a vote or a wavefront barrier and runs the lanes that this frees, until nothing is left to settle. The work-item that
 * stops chooses the next and switches straight to it. */
#include "workgroup.h"

#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "fiber.h"
#include "lanes.h"

enum {
  MIN_WAVE_SIZE = 32,
  NO_SOURCE = -1,
  RELEASES_PER_VISIT = 64, /* so that a wavefront that loops on a vote does not starve the others */
  MAX_PASSED_OVER = 1024,  /* likewise for lanes at another vote in the same wavefront */
  IDLE_BEFORE_SLEEP_NS = 1000000,
  SLEEP_NS = 50000,
};

struct item {
  struct cpu_fiber *fiber; /* null unless it has started and not finished */
  hip_cpu_index index;
  int source; /* the lane that its shuffle reads, or NO_SOURCE in a ballot */
  hip_cpu_site site;
  uint64_t value, result;
};

/* Masks of lanes. Each live lane that is not running is in exactly one of those after `live`. */
struct wave {
  uint64_t live, ready, yielded, voting, at_wave_barrier, at_barrier;
  uint64_t broadcast;
  unsigned passed_over;
  bool is_calling_roll;
  uint64_t answered;
  struct item *items;
};

struct group {
  void (*body)(void *);
  void *argument;

  struct wave *wave, *waves_end; /* the wavefront being visited, and the end of those in use */
  unsigned lane;                 /* the lane that is running */
  unsigned releases;             /* in this visit */
  bool ran, yielded, progressed; /* in this round */
  uint64_t idle_since;

  unsigned live, arrived, barrier_count, barrier_result;

  struct cpu_fiber thread, *idle_fibers;
  struct wave waves[CPU_MAX_GROUP_SIZE / MIN_WAVE_SIZE];
  struct item items[CPU_MAX_GROUP_SIZE];
  struct cpu_lane lanes[CPU_MAX_GROUP_SIZE];
  _Alignas(256) char shared[CPU_SHARED_BYTES];
};

HIP_CPU_THREAD_LOCAL bool hip_cpu_kernel_running;
HIP_CPU_THREAD_LOCAL hip_cpu_index hip_cpu_thread_idx, hip_cpu_block_idx, hip_cpu_block_dim, hip_cpu_grid_dim;
static HIP_CPU_THREAD_LOCAL struct group *this_group;

static uint64_t bit(unsigned lane) { return UINT64_C(1) << lane; }
static unsigned lowest(uint64_t lanes) { return (unsigned)__builtin_ctzll(lanes); }
static struct item *running_item(const struct group *group) { return &group->wave->items[group->lane]; }

static struct cpu_lane *running_lane(struct group *group) { return &group->lanes[running_item(group) - group->items]; }

static inline void note_meeting(struct group *group) {
  struct cpu_lane *lane = running_lane(group);
  if (lane->waits || lane->writes || lane->helped_call) cpu_lane_meets(lane);
}

static struct group *calling_group(const char *what) {
  if (!hip_cpu_kernel_running) cpu_abort("%s was used outside a kernel", what);
  return this_group;
}

/* Votes and shuffles */

struct vote {
  uint64_t lanes;
  uint64_t absent_sources; /* the lanes that a shuffle reads but that are not in it */
  hip_cpu_site site;
};

static bool same_file(hip_cpu_site a, hip_cpu_site b) { return a.file == b.file || strcmp(a.file, b.file) == 0; }

/* Finds those of `candidates` that are at the same call as the lowest of them. */
static struct vote gather_vote(const struct wave *wave, uint64_t candidates) {
  const struct item *first = &wave->items[lowest(candidates)];
  struct vote vote = {.site = first->site};
  for (uint64_t rest = candidates; rest; rest &= rest - 1) {
    const struct item *item = &wave->items[lowest(rest)];
    if (item->site.line != vote.site.line || !same_file(item->site, vote.site)) continue;
    if ((item->source == NO_SOURCE) != (first->source == NO_SOURCE)) continue;
    vote.lanes |= bit(lowest(rest));
    if (item->source != NO_SOURCE) vote.absent_sources |= bit((unsigned)item->source);
  }
  vote.absent_sources &= ~vote.lanes;
  return vote;
}

static void settle_vote(struct wave *wave, uint64_t lanes) {
  uint64_t ballot = 0;
  for (uint64_t rest = lanes; rest; rest &= rest - 1) {
    if (wave->items[lowest(rest)].value) ballot |= bit(lowest(rest));
  }
  for (uint64_t rest = lanes; rest; rest &= rest - 1) {
    struct item *item = &wave->items[lowest(rest)];
    if (item->source == NO_SOURCE) {
      item->result = ballot;
    } else {
      item->result = lanes & bit((unsigned)item->source) ? wave->items[item->source].value : 0;
    }
  }
  wave->voting &= ~lanes;
  wave->ready |= lanes;
}

/* On a GPU, lanes that took a branch rejoin the rest after it. Settling one call at a time lets them do so here, if it
   is the call inside the branch. The best guess at that: not a shuffle that reads lanes at another call, and otherwise
   the earlier line. */
static bool goes_first(const struct wave *wave, struct vote a, struct vote b) {
  const bool a_waits = a.absent_sources & wave->voting, b_waits = b.absent_sources & wave->voting;
  if (a_waits != b_waits) return b_waits;
  return a.site.line < b.site.line && same_file(a.site, b.site);
}

static void settle_votes(struct wave *wave) {
  const bool overdue = wave->passed_over >= MAX_PASSED_OVER;
  bool postponed = false;
  struct vote best = {0};
  for (uint64_t rest = wave->voting; rest;) {
    const struct vote vote = gather_vote(wave, rest);
    rest &= ~vote.lanes;
    if (vote.absent_sources & wave->yielded) {
      /* One lane fetches a value, which yields, and then all read it from that lane: they must wait for it. */
      postponed = true;
    } else if (overdue) {
      settle_vote(wave, vote.lanes);
    } else if (!best.lanes || goes_first(wave, vote, best)) {
      best = vote;
    }
  }
  if (!(postponed && best.absent_sources & wave->voting)) settle_vote(wave, best.lanes);
  wave->passed_over = wave->voting && wave->ready && !overdue ? wave->passed_over + 1 : 0;
}

/* Scheduling */

/* Frees blocked lanes of the wavefront being visited, none of whose lanes is ready. Returns whether it freed any. */
static bool release_lanes(struct group *group) {
  struct wave *wave = group->wave;
  if (wave->voting) {
    if (group->releases++ < RELEASES_PER_VISIT) {
      settle_votes(wave);
    } else {
      group->progressed = true;
    }
  } else if (wave->at_wave_barrier &&
             (wave->at_wave_barrier | (wave->is_calling_roll ? wave->at_barrier : 0)) == wave->live &&
             group->releases++ < RELEASES_PER_VISIT) {
    wave->broadcast = wave->items[lowest(wave->at_wave_barrier)].value;
    wave->ready = wave->answered = wave->at_wave_barrier;
    wave->at_wave_barrier = 0;
    wave->is_calling_roll = false;
    group->progressed = true;
  }
  return wave->ready;
}

static void forget_fences(struct group *group) {
  for (unsigned i = 0; hip_cpu_counts_work && i < CPU_MAX_GROUP_SIZE; i++) group->lanes[i].fences = 0;
}

static void release_barrier_if_full(struct group *group) {
  if (group->arrived == 0 || group->arrived < group->live) return;
  for (struct wave *wave = group->waves; wave < group->waves_end; wave++) {
    wave->ready = wave->at_barrier;
    wave->at_barrier = 0;
  }
  forget_fences(group);
  group->barrier_result = group->barrier_count;
  group->arrived = group->barrier_count = 0;
}

/* What the workgroup waits for is usually the work of another process, which may need this very core. */
static void back_off(struct group *group) {
  const uint64_t now = hip_cpu_nanoseconds();
  if (!group->idle_since) group->idle_since = now;
  if (now - group->idle_since < IDLE_BEFORE_SLEEP_NS) {
    sched_yield();
  } else {
    nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
  }
}

static void end_round(struct group *group) {
  if (!group->ran) {
    const hip_cpu_index at = hip_cpu_block_idx;
    cpu_abort(
        "workgroup (%u, %u, %u) is deadlocked: part of a wavefront is in a call that needs all of its lanes, and "
        "the rest is in __syncthreads",
        at.x, at.y, at.z);
  }
  if (group->progressed) {
    group->idle_since = 0;
  } else if (group->yielded) {
    back_off(group);
  }
  group->ran = group->yielded = group->progressed = false;
}

static void find_ready_wave(struct group *group) {
  while (!group->wave->ready && !release_lanes(group)) {
    group->wave->ready = group->wave->yielded;
    group->wave->yielded = 0;
    group->releases = 0;
    if (++group->wave == group->waves_end) {
      group->wave = group->waves;
      end_round(group);
    }
  }
}

/* Chooses the next work-item, of which there must be one, and makes it the running one. */
static inline struct item *advance(struct group *group) {
  if (!group->wave->ready) find_ready_wave(group);
  struct wave *wave = group->wave;
  group->lane = lowest(wave->ready);
  wave->ready &= wave->ready - 1;
  group->ran = true;
  struct item *item = running_item(group);
  hip_cpu_thread_idx = item->index;
  return item;
}

static void run_items(struct cpu_transfer transfer);

static struct cpu_fiber *fiber_of(struct group *group, struct item *item) {
  if (item->fiber) return item->fiber;
  item->fiber = group->idle_fibers ? group->idle_fibers : cpu_fiber_create(run_items);
  group->idle_fibers = item->fiber->next_idle;
  return item->fiber;
}

/* Runs other work-items until it is the caller's turn again. The caller has put its lane in the mask that says when. */
static inline void suspend(struct group *group) {
  const struct item *self = running_item(group);
  struct item *next = advance(group);
  if (next != self) cpu_fiber_switch(self->fiber, fiber_of(group, next));
}

/* The life of a fiber. One that finishes a work-item is first in line for the next to start, so a kernel that never
   blocks uses one stack and makes no switches. */
static void run_items(struct cpu_transfer transfer) {
  struct group *group = this_group;
  struct cpu_fiber *self = running_item(group)->fiber;
  cpu_fiber_arrive(self, transfer);
  for (;;) {
    group->body(group->argument);

    note_meeting(group);
    running_item(group)->fiber = NULL;
    self->next_idle = group->idle_fibers;
    group->idle_fibers = self;
    group->wave->live &= ~bit(group->lane);
    group->live--;
    group->progressed = true;
    release_barrier_if_full(group);

    struct cpu_fiber *next = group->live ? fiber_of(group, advance(group)) : &group->thread;
    if (next != self) cpu_fiber_switch(self, next);
  }
}

/* A group is mapped, as its stacks are, so that malloc's statistics do not depend on which threads have run a kernel.
 */
static struct group *create_group(void) {
  struct group *group = mmap(NULL, sizeof *group, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (group == MAP_FAILED) cpu_abort("no memory for a workgroup");
  cpu_fiber_adopt_thread(&group->thread);
  return group;
}

static void number_items(struct group *group, dim3 block) {
  struct item *item = group->items;
  for (uint32_t z = 0; z < block.z; z++) {
    for (uint32_t y = 0; y < block.y; y++) {
      for (uint32_t x = 0; x < block.x; x++) item++->index = (hip_cpu_index){x, y, z};
    }
  }
  group->live = block.x * block.y * block.z;

  const unsigned wave_size = (unsigned)hip_cpu_wave_size;
  group->wave = group->waves_end = group->waves;
  for (unsigned first = 0; first < group->live; first += wave_size) {
    const unsigned count = group->live - first < wave_size ? group->live - first : wave_size;
    const uint64_t lanes = count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
    *group->waves_end++ = (struct wave){.live = lanes, .ready = lanes, .items = &group->items[first]};
  }
}

void cpu_workgroup_run(const struct cpu_shape *shape, uint64_t number, void (*body)(void *), void *argument) {
  if (!this_group) this_group = create_group();
  struct group *group = this_group;
  group->body = body;
  group->argument = argument;
  group->releases = 0;
  number_items(group, shape->block);
  forget_fences(group);
  cpu_mark_valid(group->shared, shape->shared, sizeof group->shared);

  const dim3 grid = shape->grid, block = shape->block;
  hip_cpu_grid_dim = (hip_cpu_index){grid.x, grid.y, grid.z};
  hip_cpu_block_dim = (hip_cpu_index){block.x, block.y, block.z};
  hip_cpu_block_idx = (hip_cpu_index){(uint32_t)(number % grid.x), (uint32_t)(number / grid.x % grid.y),
                                      (uint32_t)(number / grid.x / grid.y)};
  hip_cpu_kernel_running = true;
  cpu_fiber_switch(&group->thread, fiber_of(group, advance(group)));
  hip_cpu_kernel_running = false;
}

/* What kernels call */

void hip_cpu_yield(void) {
  if (!hip_cpu_kernel_running) {
    sched_yield();
    return;
  }
  struct group *group = this_group;
  if (hip_cpu_waiting_lanes) running_lane(group)->may_be_satisfied = false;
  group->wave->yielded |= bit(group->lane);
  group->yielded = true;
  suspend(group);
}

void hip_cpu_progress(void) {
  if (!hip_cpu_kernel_running) return;
  this_group->progressed = true;
  if (hip_cpu_counts_work) running_lane(this_group)->is_in_long_wait = false;
}

unsigned hip_cpu_barrier(bool predicate) {
  struct group *group = calling_group("__syncthreads");
  note_meeting(group);
  group->wave->at_barrier |= bit(group->lane);
  group->barrier_count += predicate;
  group->arrived++;
  group->progressed = true;
  release_barrier_if_full(group);
  suspend(group);
  return group->barrier_result;
}

uint64_t hip_cpu_wave_broadcast(uint64_t value) {
  struct group *group = calling_group("a wavefront barrier");
  note_meeting(group);
  running_item(group)->value = value;
  group->wave->at_wave_barrier |= bit(group->lane);
  suspend(group);
  return group->wave->broadcast;
}

void hip_cpu_wave_barrier(void) { hip_cpu_wave_broadcast(0); }

uint64_t hip_cpu_roll_call(void) {
  struct wave *wave = calling_group("a wavefront barrier")->wave;
  wave->is_calling_roll = true;
  hip_cpu_wave_barrier();
  return wave->answered;
}

bool hip_cpu_is_private(uintptr_t address) {
  const struct cpu_fiber *fiber = running_item(calling_group("a work-item's stack"))->fiber;
  return address - (uintptr_t)fiber->stack < fiber->stack_size;
}

struct cpu_wavefront cpu_own_wavefront(void) {
  struct group *group = this_group;
  return (struct cpu_wavefront){running_lane(group) - group->lane, (unsigned)hip_cpu_wave_size, group->lane};
}

static uint64_t join_vote(uint64_t value, int source, hip_cpu_site site) {
  struct group *group = calling_group("a vote or shuffle");
  struct item *item = running_item(group);
  item->value = value;
  item->source = source;
  item->site = site;
  group->wave->voting |= bit(group->lane);
  suspend(group);
  return item->result;
}

uint64_t hip_cpu_ballot(bool predicate, hip_cpu_site site) { return join_vote(predicate, NO_SOURCE, site); }

uint64_t hip_cpu_shuffle(uint64_t value, unsigned source_lane, hip_cpu_site site) {
  return join_vote(value, (int)source_lane & (hip_cpu_wave_size - 1), site);
}

unsigned hip_cpu_lane(void) { return calling_group("a lane number")->lane; }

void *hip_cpu_dynamic_shared(void) { return this_group ? this_group->shared : NULL; }

void hip_cpu_trap(void) {
  calling_group("a trap");
  const hip_cpu_index group = hip_cpu_block_idx, item = hip_cpu_thread_idx;
  cpu_abort("a kernel trapped in workgroup (%u, %u, %u), work-item (%u, %u, %u)", group.x, group.y, group.z, item.x,
            item.y, item.z);
}
