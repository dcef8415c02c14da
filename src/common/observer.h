/* Counts and times this PE's calls, for ROC_SHMEM_STATS and ROC_SHMEM_TRACE. Any thread may call these. */
#ifndef RS_OBSERVER_H
#define RS_OBSERVER_H

#include "common/job.h"

/* All calls of one name. Times are in nanoseconds. */
struct rs_tally {
  char name[128];
  uint64_t calls, bytes, time, waited;
};

struct rs_event {
  uint64_t began, time, waited, bytes;
  uint32_t tally;
  int32_t pe; /* negative unless the call had one target */
  int32_t thread, is_proxy;
};

/* A copy of what has been seen. */
struct rs_observations {
  struct rs_tally *tallies;
  size_t tally_count;
  uint64_t *traffic; /* bytes by target PE */
};

static inline bool rs_is_observed(const struct rs_job *job) {
  return RS_UNLIKELY(atomic_load_explicit(&job->is_observed, memory_order_relaxed));
}

/* The latest `event_room` calls are kept as events too. */
enum rs_status rs_observer_start(struct rs_job *job, size_t event_room);
void rs_observer_stop(struct rs_job *job);
/* Hands over the events of a stopped observer, in no set order, and forgets everything else. */
struct rs_event *rs_observer_close(struct rs_job *job, size_t *count, uint64_t *dropped);
/* A copy of those that have come since the last call of this, which the caller frees. */
struct rs_event *rs_observer_new_events(struct rs_job *job, size_t *count, uint64_t *dropped);
struct rs_observations rs_observer_read(struct rs_job *job);
void rs_observations_free(const struct rs_observations *observations);
/* Zeroes the tallies and the traffic. Events stay. */
void rs_observer_reset(struct rs_job *job);

/* These bracket a call on one thread. The first returns the time, for the second. */
uint64_t rs_observe_begin(void);
void rs_observe_end(struct rs_job *job, const char *name, uint64_t began);

/* Counts a kernel's call, which has no time and leaves no event. */
void rs_observe_kernel_call(struct rs_job *job, const char *name, int pe, size_t bytes);

/* `pe` is the world's number for the target, or negative for a collective. */
static inline void rs_observe_bytes(struct rs_job *job, int pe, size_t bytes) {
  if (!rs_is_observed(job)) return;
  rs_thread.observed.pe = pe;
  rs_thread.observed.bytes += bytes;
}

#endif
