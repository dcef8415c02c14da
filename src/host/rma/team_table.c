#include "host/rma/team_table.h"

#include "host/jobs.h"

struct rs_teams {
  pthread_mutex_t lock, freeing;
  struct entry {
    _Atomic(struct rs_team *) team;
    bool is_reserved;
    uint32_t generation;
  } entries[];
};

struct rs_team *rs_team_at(struct rs_job *job, int index) {
  return atomic_load_explicit(&job->teams->entries[index].team, memory_order_acquire);
}

struct rs_team *rs_team_of(struct rs_job *job, rs_team_handle handle) {
  if (!handle) return NULL;
  const uint32_t index = RS_HANDLE_INDEX(handle);
  struct rs_team *team = index < (uint32_t)job->control->count ? rs_team_at(job, (int)index) : NULL;
  if (RS_LIKELY(team && team->handle == handle && !team->is_destroyed)) return team;
  rs_refuse_handle(job, "team", handle);
  return NULL;
}

void rs_team_table_open(struct rs_job *job) {
  job->teams = rs_job_allocate(job, 1, sizeof *job->teams + (size_t)job->control->count * sizeof(struct entry));
}

pthread_mutex_t *rs_team_table_freeing(struct rs_job *job) { return &job->teams->freeing; }

int rs_team_table_reserve(struct rs_job *job, int first, int end) {
  struct rs_teams *teams = job->teams;
  pthread_mutex_lock(&teams->lock);
  int index = first;
  while (index < end && teams->entries[index].is_reserved) index++;
  if (index < end) teams->entries[index].is_reserved = true;
  pthread_mutex_unlock(&teams->lock);
  return index < end ? index : -1;
}

void rs_team_index_release(struct rs_job *job, int index) {
  struct rs_teams *teams = job->teams;
  pthread_mutex_lock(&teams->lock);
  teams->entries[index].is_reserved = false;
  teams->entries[index].generation += RS_HANDLE_GENERATION;
  pthread_mutex_unlock(&teams->lock);
}

void rs_team_table_add(struct rs_team *team, bool is_shared_domain) {
  struct rs_job *job = team->job;
  struct entry *entry = &job->teams->entries[team->index];
  /* The default job's own teams have constants for handles. */
  const uint64_t name = rs_is_default(job) && team->index < RS_FIRST_USER_INDEX ? 0 : job->name;
  team->handle = (rs_team_handle)(name + entry->generation + (is_shared_domain ? RS_HANDLE_SHARED_DOMAIN : 0) +
                                  (uintptr_t)team->index + 1);
  atomic_store_explicit(&entry->team, team, memory_order_release);
}

void rs_team_table_remove(const struct rs_team *team) { team->job->teams->entries[team->index].team = NULL; }
