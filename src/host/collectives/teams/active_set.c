/* An active set becomes a hidden team at its first use, so that its collectives are the teams' and need no pSync. */
#include <pthread.h>
#include <stdlib.h>

#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/collectives/teams/offers.h"
#include "host/memory/checks.h"

struct set {
  int start, stride, size;
  rs_address sync;
};

struct rs_active_sets {
  pthread_mutex_t lock;
  /* Entries are only added, so readers need no lock. */
  atomic_int count;
  struct {
    struct set set;
    rs_team_handle team;
  } known[RS_CACHED_SETS];
};

void rs_active_sets_open(struct rs_job *job) { RS_JOB_NEW(job, job->active_sets); }

/* Null if the job has failed, or with the error set. */
static struct rs_team *form_team(struct rs_job *job, struct set set) {
  const int first_passing = job->control->first_set + RS_CACHED_SETS;
  const int index = rs_team_index_reserve(job, job->control->first_set, job->control->count);
  if (index < 0)
    return rs_set_error(RS_ERROR_STATE, "more than %d threads are in calls on new active sets", RS_PASSING_SETS), NULL;
  struct rs_member *members = rs_allocate((size_t)set.size, sizeof *members);
  for (int i = 0; i < set.size; i++) members[i].pe = set.start + i * set.stride;
  if (!rs_exchange_indices(job, members, set.size, set.sync, index)) {
    rs_team_index_release(job, index);
    free(members);
    return NULL;
  }
  bool is_passing = false;
  for (int i = 0; i < set.size; i++) is_passing |= members[i].index >= first_passing;
  struct rs_team *team = rs_team_create(job, members, set.size, false);
  team->is_passing = is_passing;
  if (!is_passing) {
    pthread_mutex_lock(&job->active_sets->lock);
    job->active_sets->known[job->active_sets->count].set = set;
    job->active_sets->known[job->active_sets->count].team = team->handle;
    job->active_sets->count++;
    pthread_mutex_unlock(&job->active_sets->lock);
  }
  return team;
}

rs_team_handle roc_shmem_host_active_set(const char *call, int start, int log_stride, int size, const long *sync) {
  RS_ENTER(call, RS_JOB_DEFAULT, NULL);
  if (start < 0 || log_stride < 0 || log_stride > 30 || size < 1 ||
      start + (((int64_t)size - 1) << log_stride) >= job->n_pes)
    return rs_set_error(RS_ERROR_ARGUMENT, "start %d, log stride %d and size %d are no active set of %d PEs", start,
                        log_stride, size, job->n_pes),
           NULL;
  struct set set = {start, 1 << log_stride, size, 0};
  if (sync && rs_check_address(job, sync, sizeof *sync, &set.sync)) return NULL;
  set.sync += sync != NULL;
  const int distance = job->pe - start;
  if (distance < 0 || distance & (set.stride - 1) || distance >> log_stride >= size)
    return rs_set_error(RS_ERROR_ARGUMENT, "this PE is not in the active set of start %d, log stride %d and size %d",
                        start, log_stride, size),
           NULL;
  if (size == job->n_pes && !sync) return RS_TEAM_WORLD;
  for (int i = 0, count = job->active_sets->count; i < count; i++) {
    const struct set *known = &job->active_sets->known[i].set;
    if (known->start == start && known->stride == set.stride && known->size == size && known->sync == set.sync)
      return job->active_sets->known[i].team;
  }
  const struct rs_team *team = form_team(job, set);
  return team ? team->handle : NULL;
}
