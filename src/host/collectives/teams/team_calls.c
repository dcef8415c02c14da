/* The calls that make, query and destroy teams. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/job.h"
#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/collectives/teams/offers.h"
#include "host/collectives/teams/scratch.h"
#include "host/hooks.h"
#include "host/memory/checks.h"
#include "host/rma/context.h"
#include "host/rma/debts.h"
#include "host/topology/topology.h"

/* Declares `team`, or returns `error` for a bad handle and -1 for the invalid one. */
#define ENTER_TEAM(call, handle, error)           \
  if (!(handle)) return -1;                       \
  RS_ENTER(call, handle, error);                  \
  struct rs_team *team = rs_team_of(job, handle); \
  if (!team) return error

int roc_shmem_host_team_my_pe(const char *call, rs_team_handle handle) {
  ENTER_TEAM(call, handle, -1);
  return team->shape.rank;
}

int roc_shmem_host_team_n_pes(const char *call, rs_team_handle handle) {
  ENTER_TEAM(call, handle, -1);
  return team->shape.size;
}

int roc_shmem_host_team_contexts(const char *call, rs_team_handle handle) {
  ENTER_TEAM(call, handle, -1);
  return team->contexts;
}

int roc_shmem_host_team_translate(const char *call, rs_team_handle from_handle, int pe, rs_team_handle to_handle) {
  ENTER_TEAM(call, from_handle, -1);
  const struct rs_team *from = team, *to = rs_team_of(job, to_handle);
  if (!to || pe < 0 || pe >= from->shape.size) return -1;
  if (to == rs_world(job)) return from->members[pe].pe;
  for (int rank = 0; rank < to->shape.size; rank++)
    if (to->members[rank].pe == from->members[pe].pe) return rank;
  return -1;
}

/* Frees the teams that the program has destroyed, as far as their stream calls have finished. */
static void free_destroyed_teams(struct rs_job *job, bool waits) {
  pthread_mutex_lock(rs_team_table_freeing(job));
  for (int index = RS_FIRST_USER_INDEX; index < job->control->first_set; index++) {
    struct rs_team *team = rs_team_at(job, index);
    if (team && team->is_destroyed && job->hooks->may_free_team(team, waits)) rs_team_destroy(team);
  }
  pthread_mutex_unlock(rs_team_table_freeing(job));
}

/* It does not wait, since the team's queued calls may be waiting for what this thread does next. */
static void destroy(struct rs_team *team) {
  /* Once the team is marked, another thread may free it. */
  struct rs_job *job = team->job;
  team->is_destroyed = true;
  free_destroyed_teams(job, false);
}

/* For a team that was never handed out. Another thread may be looking at it in the table. */
static void discard(struct rs_team *team) {
  pthread_mutex_t *freeing = rs_team_table_freeing(team->job);
  pthread_mutex_lock(freeing);
  rs_team_destroy(team);
  pthread_mutex_unlock(freeing);
}

static int reserve_index(struct rs_job *job) {
  free_destroyed_teams(job, false);
  const int index = rs_team_index_reserve(job, RS_FIRST_USER_INDEX, job->control->first_set);
  if (index >= 0) return index;
  free_destroyed_teams(job, true);
  return rs_team_index_reserve(job, RS_FIRST_USER_INDEX, job->control->first_set);
}

static void warn_of_full_table(struct rs_job *job) {
  rs_warn("this PE already has %d teams; destroy some, or raise ROC_SHMEM_MAX_NUM_TEAMS", (int)job->settings.max_teams);
}

static enum rs_status check_members(struct rs_job *job, const int *pes, int size) {
  bool is_member = false;
  if (size > 0) RS_TRY(rs_check_buffer(job, pes, (size_t)size * sizeof *pes));
  for (int i = 0; i < size; i++) {
    RS_TRY(rs_check_pe(pes[i], job->n_pes));
    is_member |= pes[i] == job->pe;
    for (int j = 0; j < i; j++)
      if (pes[j] == pes[i]) return rs_set_error(RS_ERROR_ARGUMENT, "PE %d is listed twice", pes[i]);
  }
  return is_member ? RS_OK : rs_set_error(RS_ERROR_ARGUMENT, "this PE is not listed; only a team's members make it");
}

int roc_shmem_host_team_create(const char *call, rs_job_handle handle, const int *pes, int size,
                               rs_team_handle *result) {
  *result = NULL;
  RS_ENTER_JOB(call, handle, rs_status());
  RS_TRY(check_members(job, pes, size));
  const int index = reserve_index(job);
  if (index < 0) warn_of_full_table(job);
  struct rs_member *members = rs_allocate((size_t)size, sizeof *members);
  for (int i = 0; i < size; i++) members[i].pe = pes[i];
  /* No active set has this purpose, which is an address plus one. */
  bool is_whole = rs_exchange_indices(job, members, size, UINT64_MAX, index) && !rs_has_failed(job);
  for (int i = 0; i < size; i++) is_whole &= members[i].index >= 0;
  if (is_whole) {
    struct rs_team *team = rs_team_create(job, members, size, false);
    if (rs_team_equip(team))
      *result = team->handle;
    else
      discard(team);
  } else {
    if (index >= 0) rs_team_index_release(job, index);
    free(members);
  }
  return *result ? 0 : rs_has_failed(job) ? RS_ERROR_FAILED : -1;
}

/* Ranks of the parent. */
struct selection {
  int start, stride, size;
};

static bool selects(struct selection selection, int rank) {
  if (!selection.stride) return rank == selection.start;
  const int distance = rank - selection.start;
  return distance % selection.stride == 0 && distance / selection.stride >= 0 &&
         distance / selection.stride < selection.size;
}

/* What each member of the parent brings to a split. */
struct candidate {
  int32_t index;
  struct selection selection;
};

/* Null, with the job failed, if a member has passed another selection. */
static struct rs_team *form(const struct rs_team *parent, struct selection selection, const struct candidate *all) {
  struct rs_job *job = parent->job;
  struct rs_member *members = rs_allocate((size_t)selection.size, sizeof *members);
  for (int i = 0, rank = selection.start; i < selection.size; i++, rank += selection.stride) {
    members[i] = (struct rs_member){.pe = parent->members[rank].pe, .index = all[rank].index};
    if (memcmp(&all[rank].selection, &selection, sizeof selection) == 0) continue;
    rs_fail(job, RS_NO_PE, "PE %d passes another start, stride or size", members[i].pe);
    free(members);
    return NULL;
  }
  return rs_team_create(job, members, selection.size, (uintptr_t)parent->handle & RS_HANDLE_SHARED_DOMAIN);
}

/* Collective over the parent. PEs may pass different selections, so long as those of one team pass the same. */
static int split(struct rs_team *parent, struct selection selection, int contexts, rs_team_handle *handle) {
  struct rs_job *job = parent->job;
  enum { NOT_A_MEMBER = -2 };
  rs_check_agreement(parent, RS_JOINT_SPLIT, 0, 0, RS_BYTES, 0);
  const int32_t index = selects(selection, parent->shape.rank) ? reserve_index(job) : NOT_A_MEMBER;
  const struct candidate own = {index, selection};
  RS_AUTO_FREE struct candidate *all = rs_team_allgather(parent, &own, sizeof own);
  int first_without = -1;
  for (int rank = parent->shape.size - 1; rank >= 0; rank--)
    if (all[rank].index == -1) first_without = rank;
  if (first_without == parent->shape.rank) warn_of_full_table(job);
  struct rs_team *team = index >= 0 && first_without < 0 && !rs_has_failed(job) ? form(parent, selection, all) : NULL;
  if (index >= 0 && !team) rs_team_index_release(job, index);
  uint64_t is_refused = first_without >= 0 || (team && !rs_team_equip(team));
  if (job->topology->wants_gpus) rs_team_maximum(parent, &is_refused, 1);
  if (is_refused || rs_has_failed(job)) {
    if (team) discard(team);
    return rs_has_failed(job) ? RS_ERROR_FAILED : -1;
  }
  if (team) team->contexts = contexts, *handle = team->handle;
  return 0;
}

int roc_shmem_host_team_split(const char *call, rs_team_handle parent_handle, int start, int stride, int size,
                              int contexts, rs_team_handle *result) {
  *result = NULL;
  ENTER_TEAM(call, parent_handle, rs_status());
  struct rs_team *parent = team;
  const int64_t last = start + (int64_t)stride * ((int64_t)size - 1);
  if (size < 1 || (!stride && size > 1) || start < 0 || start >= parent->shape.size || last < 0 ||
      last >= parent->shape.size) {
    if (parent->shape.rank == 0)
      rs_warn("start %d, stride %d and size %d do not fit a team of %d PEs", start, stride, size, parent->shape.size);
    rs_owe_collective(parent, RS_ON_HOST);
    return -1;
  }
  return split(parent, (struct selection){start, size > 1 ? stride : 0, size}, contexts, result);
}

int roc_shmem_host_team_split_2d(const char *call, rs_team_handle parent_handle, int width, int row_contexts,
                                 int column_contexts, rs_team_handle *row, rs_team_handle *column) {
  *row = *column = NULL;
  ENTER_TEAM(call, parent_handle, rs_status());
  struct rs_team *parent = team;
  const int size = parent->shape.size, rank = parent->shape.rank;
  if (width < 1) {
    if (rank == 0) rs_warn("xrange is %d; it must be positive", width);
    rs_owe_collective(parent, RS_ON_HOST);
    return -1;
  }
  if (width > size) width = size;
  const int x = rank % width, row_start = rank - x;
  const struct selection in_row = {row_start, 1, size - row_start < width ? size - row_start : width};
  const struct selection in_column = {x, width, (size - x + width - 1) / width};
  int status = split(parent, in_row, row_contexts, row);
  if (status || !(status = split(parent, in_column, column_contexts, column))) return status;
  destroy(rs_team_of(job, *row));
  *row = NULL;
  return status;
}

void roc_shmem_host_team_destroy(const char *call, rs_team_handle handle) {
  if (!handle || rs_has_exited(handle)) return;
  RS_ENTER(call, handle);
  struct rs_team *team = rs_team_of(job, handle);
  if (!team || team->index < RS_FIRST_USER_INDEX) return;
  rs_contexts_destroy_of(team);
  destroy(team);
}
