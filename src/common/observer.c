#include "common/observer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_bool rs_observer_is_on;
RS_THREAD_LOCAL struct rs_observed_call rs_observed_call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  struct rs_observations seen;
  size_t tally_room;
  uint32_t guesses[251]; /* by a hash of a name's address, the tally that it had last time */
  struct rs_event *events;
  size_t event_room;
  uint64_t event_count, copied_count;
} observer;

void rs_observer_start(size_t event_room) {
  observer.seen.traffic = rs_allocate((size_t)rs_job.n_pes, sizeof *observer.seen.traffic);
  if (!(observer.events = calloc(rs_max(event_room, 1), sizeof *observer.events)))
    rs_fatal("there is no %s of host memory for a trace of %zu events; lower ROC_SHMEM_TRACE_EVENTS",
             rs_text_of_size(event_room * sizeof *observer.events).chars, event_room);
  observer.event_room = event_room;
  rs_observer_is_on = true;
}

void rs_observer_stop(void) {
  pthread_mutex_lock(&lock);
  rs_observer_is_on = false;
  pthread_mutex_unlock(&lock);
}

struct rs_event *rs_observer_close(size_t *count, uint64_t *dropped) {
  struct rs_event *events = observer.events;
  *count = rs_min(observer.event_count, observer.event_room);
  *dropped = observer.event_count - *count;
  free(observer.seen.tallies);
  free(observer.seen.traffic);
  memset(&observer, 0, sizeof observer);
  return events;
}

static void *copy_of(const void *array, size_t count, size_t size) {
  void *copy = rs_allocate(count, size);
  return count ? memcpy(copy, array, count * size) : copy;
}

struct rs_event *rs_observer_new_events(size_t *count, uint64_t *dropped) {
  pthread_mutex_lock(&lock);
  *count = rs_min(observer.event_count - observer.copied_count, observer.event_room);
  *dropped = observer.event_count - observer.copied_count - *count;
  observer.copied_count = observer.event_count;
  struct rs_event *events = rs_allocate(*count, sizeof *events);
  for (size_t i = 0; i < *count; i++)
    events[i] = observer.events[(observer.event_count - *count + i) % observer.event_room];
  pthread_mutex_unlock(&lock);
  return events;
}

struct rs_observations rs_observer_read(void) {
  pthread_mutex_lock(&lock);
  struct rs_observations copy = observer.seen;
  copy.tallies = copy_of(copy.tallies, copy.tally_count, sizeof *copy.tallies);
  copy.traffic = copy_of(copy.traffic, (size_t)rs_job.n_pes, sizeof *copy.traffic);
  pthread_mutex_unlock(&lock);
  return copy;
}

void rs_observations_free(const struct rs_observations *observations) {
  free(observations->tallies);
  free(observations->traffic);
}

void rs_observer_reset(void) {
  pthread_mutex_lock(&lock);
  for (size_t i = 0; i < observer.seen.tally_count; i++) {
    struct rs_tally *tally = &observer.seen.tallies[i];
    tally->calls = tally->bytes = tally->time = tally->waited = 0;
  }
  memset(observer.seen.traffic, 0, (size_t)rs_job.n_pes * sizeof *observer.seen.traffic);
  pthread_mutex_unlock(&lock);
}

static bool is_named(uint32_t index, const char *name) {
  return index < observer.seen.tally_count &&
         !strncmp(observer.seen.tallies[index].name, name, sizeof observer.seen.tallies->name - 1);
}

/* Names are compared by their text: an inline function has another copy of its name in each translation unit. */
static uint32_t find_tally(const char *name) {
  struct rs_observations *seen = &observer.seen;
  uint32_t *guess = &observer.guesses[(uintptr_t)name % RS_LENGTH(observer.guesses)];
  if (is_named(*guess, name)) return *guess;
  for (*guess = 0; *guess < seen->tally_count; ++*guess)
    if (is_named(*guess, name)) return *guess;
  seen->tallies = rs_grow(seen->tallies, &observer.tally_room, ++seen->tally_count, sizeof *seen->tallies);
  seen->tallies[*guess] = (struct rs_tally){0};
  snprintf(seen->tallies[*guess].name, sizeof seen->tallies->name, "%s", name);
  return *guess;
}

/* Returns the number of its tally. */
static uint32_t add_to_tally(const char *name, struct rs_event event) {
  const uint32_t number = find_tally(name);
  struct rs_tally *tally = &observer.seen.tallies[number];
  tally->calls++;
  tally->bytes += event.bytes;
  tally->time += event.time;
  tally->waited += event.waited;
  if (event.pe >= 0) observer.seen.traffic[event.pe] += event.bytes;
  return number;
}

void rs_observe_kernel_call(const char *name, int pe, size_t bytes) {
  pthread_mutex_lock(&lock);
  if (rs_observer_is_on) add_to_tally(name, (struct rs_event){.bytes = bytes, .pe = pe});
  pthread_mutex_unlock(&lock);
}

static void record(const char *name, struct rs_event event) {
  event.tally = add_to_tally(name, event);
  if (observer.event_room) observer.events[observer.event_count++ % observer.event_room] = event;
}

uint64_t rs_observe_begin(void) {
  rs_observed_call = (struct rs_observed_call){.pe = -1};
  return rs_now();
}

void rs_observe_end(const char *name, uint64_t began) {
  static RS_THREAD_LOCAL pid_t thread;
  if (!thread) thread = (pid_t)syscall(SYS_gettid);
  const struct rs_event event = {.began = began,
                                 .time = rs_now() - began,
                                 .waited = rs_observed_call.waited,
                                 .bytes = rs_observed_call.bytes,
                                 .pe = rs_observed_call.pe,
                                 .thread = thread,
                                 .is_proxy = !rs_call};
  pthread_mutex_lock(&lock);
  if (rs_observer_is_on) record(name, event);
  pthread_mutex_unlock(&lock);
}
