#include "common/observer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/thread.h"

struct rs_observer {
  pthread_mutex_t lock;
  struct rs_observations seen;
  size_t tally_room;
  uint32_t guesses[251]; /* by a hash of a name's address, the tally that it had last time */
  struct rs_event *events;
  size_t event_room;
  uint64_t event_count, copied_count;
};

enum rs_status rs_observer_start(struct rs_job *job, size_t event_room) {
  RS_JOB_NEW(job, job->observer);
  job->observer->seen.traffic = rs_job_allocate(job, (size_t)job->n_pes, sizeof *job->observer->seen.traffic);
  if (!(job->observer->events = calloc(rs_max(event_room, 1), sizeof *job->observer->events)))
    return RS_FAILURE("there is no %s of host memory for a trace of %zu events; lower ROC_SHMEM_TRACE_EVENTS",
                      rs_text_of_size(event_room * sizeof *job->observer->events).chars, event_room);
  job->observer->event_room = event_room;
  job->is_observed = true;
  return RS_OK;
}

void rs_observer_stop(struct rs_job *job) {
  pthread_mutex_lock(&job->observer->lock);
  job->is_observed = false;
  pthread_mutex_unlock(&job->observer->lock);
}

struct rs_event *rs_observer_close(struct rs_job *job, size_t *count, uint64_t *dropped) {
  struct rs_event *events = job->observer->events;
  *count = rs_min(job->observer->event_count, job->observer->event_room);
  *dropped = job->observer->event_count - *count;
  free(job->observer->seen.tallies);
  return events;
}

static void *copy_of(const void *array, size_t count, size_t size) {
  void *copy = rs_allocate(count, size);
  return count ? memcpy(copy, array, count * size) : copy;
}

struct rs_event *rs_observer_new_events(struct rs_job *job, size_t *count, uint64_t *dropped) {
  pthread_mutex_lock(&job->observer->lock);
  *count = rs_min(job->observer->event_count - job->observer->copied_count, job->observer->event_room);
  *dropped = job->observer->event_count - job->observer->copied_count - *count;
  job->observer->copied_count = job->observer->event_count;
  struct rs_event *events = rs_allocate(*count, sizeof *events);
  for (size_t i = 0; i < *count; i++)
    events[i] = job->observer->events[(job->observer->event_count - *count + i) % job->observer->event_room];
  pthread_mutex_unlock(&job->observer->lock);
  return events;
}

struct rs_observations rs_observer_read(struct rs_job *job) {
  pthread_mutex_lock(&job->observer->lock);
  struct rs_observations copy = job->observer->seen;
  copy.tallies = copy_of(copy.tallies, copy.tally_count, sizeof *copy.tallies);
  copy.traffic = copy_of(copy.traffic, (size_t)job->n_pes, sizeof *copy.traffic);
  pthread_mutex_unlock(&job->observer->lock);
  return copy;
}

void rs_observations_free(const struct rs_observations *observations) {
  free(observations->tallies);
  free(observations->traffic);
}

void rs_observer_reset(struct rs_job *job) {
  pthread_mutex_lock(&job->observer->lock);
  for (size_t i = 0; i < job->observer->seen.tally_count; i++) {
    struct rs_tally *tally = &job->observer->seen.tallies[i];
    tally->calls = tally->bytes = tally->time = tally->waited = 0;
  }
  memset(job->observer->seen.traffic, 0, (size_t)job->n_pes * sizeof *job->observer->seen.traffic);
  pthread_mutex_unlock(&job->observer->lock);
}

static bool is_named(struct rs_job *job, uint32_t index, const char *name) {
  return index < job->observer->seen.tally_count &&
         !strncmp(job->observer->seen.tallies[index].name, name, sizeof job->observer->seen.tallies->name - 1);
}

/* Names are compared by their text: an inline function has another copy of its name in each translation unit. */
static uint32_t find_tally(struct rs_job *job, const char *name) {
  struct rs_observations *seen = &job->observer->seen;
  uint32_t *guess = &job->observer->guesses[(uintptr_t)name % RS_LENGTH(job->observer->guesses)];
  if (is_named(job, *guess, name)) return *guess;
  for (*guess = 0; *guess < seen->tally_count; ++*guess)
    if (is_named(job, *guess, name)) return *guess;
  seen->tallies = rs_grow(seen->tallies, &job->observer->tally_room, ++seen->tally_count, sizeof *seen->tallies);
  seen->tallies[*guess] = (struct rs_tally){0};
  snprintf(seen->tallies[*guess].name, sizeof seen->tallies->name, "%s", name);
  return *guess;
}

/* Returns the number of its tally. */
static uint32_t add_to_tally(struct rs_job *job, const char *name, struct rs_event event) {
  const uint32_t number = find_tally(job, name);
  struct rs_tally *tally = &job->observer->seen.tallies[number];
  tally->calls++;
  tally->bytes += event.bytes;
  tally->time += event.time;
  tally->waited += event.waited;
  if (event.pe >= 0) job->observer->seen.traffic[event.pe] += event.bytes;
  return number;
}

void rs_observe_kernel_call(struct rs_job *job, const char *name, int pe, size_t bytes) {
  pthread_mutex_lock(&job->observer->lock);
  if (job->is_observed) add_to_tally(job, name, (struct rs_event){.bytes = bytes, .pe = pe});
  pthread_mutex_unlock(&job->observer->lock);
}

static void record(struct rs_job *job, const char *name, struct rs_event event) {
  event.tally = add_to_tally(job, name, event);
  if (job->observer->event_room)
    job->observer->events[job->observer->event_count++ % job->observer->event_room] = event;
}

uint64_t rs_observe_begin(void) {
  rs_thread.observed = (struct rs_observed_call){.pe = -1};
  return rs_now();
}

void rs_observe_end(struct rs_job *job, const char *name, uint64_t began) {
  const struct rs_event event = {.began = began,
                                 .time = rs_now() - began,
                                 .waited = rs_thread.observed.waited,
                                 .bytes = rs_thread.observed.bytes,
                                 .pe = rs_thread.observed.pe,
                                 .thread = rs_thread_id(),
                                 .is_proxy = !rs_thread.call};
  pthread_mutex_lock(&job->observer->lock);
  if (job->is_observed) record(job, name, event);
  pthread_mutex_unlock(&job->observer->lock);
}
