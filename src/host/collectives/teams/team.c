#include "host/collectives/teams/team.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "host/collectives/teams/schedule.h"
#include "host/hooks.h"
#include "host/memory/sharing.h"
#include "host/rma/debts.h"
#include "transport/copy.h"

/* Flag arrays and hang reports use the low half of a host epoch. */
static void reset_epochs(struct rs_job *job, int index) {
  struct rs_host_scratch *scratch =
      (struct rs_host_scratch *)rs_resolve_peer(job, job->pe, rs_host_scratch_address(job, index, 0));
  const uint32_t epoch = RS_FIRST_COUNT;
  for (int subteam = 0; subteam < RS_SUBTEAMS; subteam++) scratch->epoch[subteam] = epoch;
  if (index >= job->control->first_set || !job->control->spare_scratch) return;
  /* A member whose GPU is not yet in use counts as having made no call in kernels. */
  rs_copy(job,
          rs_resolve_peer(job, job->pe, rs_team_entry_address(job, index, offsetof(struct rs_device_team, last.epoch))),
          &epoch, sizeof epoch);
  rs_zero(job, rs_resolve_peer(job, job->pe, rs_spare_scratch_address(job, index)) + RS_FIRST_ZERO,
          job->control->stage + job->control->least_stage_bytes / 4 - RS_FIRST_ZERO);
}

int rs_team_index_reserve(struct rs_job *job, int first, int end) {
  const int index = rs_team_table_reserve(job, first, end);
  if (index >= 0) reset_epochs(job, index);
  return index;
}

/* Nodes are numbered in order of their first member. */
static void group_by_node(struct rs_team *team) {
  struct rs_job *job = team->job;
  struct rs_team_shape *shape = &team->shape;
  int32_t *numbers = rs_allocate((size_t)job->n_pes, sizeof *numbers);
  int32_t *counts = rs_allocate((size_t)shape->size, sizeof *counts);
  for (int rank = 0; rank < shape->size; rank++) {
    struct rs_member *member = &team->members[rank];
    int32_t *number = &numbers[job->peers[member->pe].node];
    if (!*number) *number = ++shape->nodes;
    member->node = *number - 1;
    member->local_rank = counts[member->node]++;
    if (member->pe == job->pe) shape->rank = rank;
  }
  shape->node = team->members[shape->rank].node;
  shape->local_rank = team->members[shape->rank].local_rank;
  shape->locals = shape->fewest_locals = counts[shape->node];
  for (int node = 0; node < shape->nodes; node++) {
    team->node_starts[node + 1] = team->node_starts[node] + counts[node];
    if (counts[node] < shape->fewest_locals) shape->fewest_locals = counts[node];
    if (counts[node] > shape->most_locals) shape->most_locals = counts[node];
  }
  for (int rank = 0; rank < shape->size; rank++)
    team->by_node[team->node_starts[team->members[rank].node] + team->members[rank].local_rank] = rank;
  free(counts);
  free(numbers);
}

static void plan_subteam(struct rs_team *team, enum rs_subteam subteam) {
  struct rs_team_shape *shape = &team->shape;
  const int local_rank = subteam == RS_COUNTERPARTS ? shape->local_rank : 0;
  if (local_rank >= shape->fewest_locals) return;
  int32_t *leaders = rs_allocate((size_t)shape->nodes, sizeof *leaders);
  for (int node = 0; node < shape->nodes; node++) leaders[node] = team->by_node[team->node_starts[node] + local_rank];
  struct rs_subteam_view view = {team->members, &shape->rank, 1, 0, 1, leaders, shape->nodes, shape->node};
  if (subteam == RS_WHOLE_TEAM) {
    view.locals = team->by_node + team->node_starts[shape->node];
    view.local_count = shape->locals;
    view.local = shape->local_rank;
    view.most_locals = shape->most_locals;
  }
  rs_schedule_plan(&view, &shape->schedule[subteam]);
  free(leaders);
}

struct rs_team *rs_team_create(struct rs_job *job, struct rs_member *members, int size, bool is_shared_domain) {
  struct rs_team *team = rs_allocate(1, sizeof *team);
  team->job = job;
  team->shape.size = size;
  team->members = members;
  team->by_node = rs_allocate((size_t)size, sizeof(int32_t));
  team->node_starts = rs_allocate((size_t)size + 1, sizeof(int32_t));
  team->work = rs_allocate(1, job->control->inbox_bytes);
  group_by_node(team);
  plan_subteam(team, RS_WHOLE_TEAM);
  plan_subteam(team, RS_COUNTERPARTS);
  team->index = members[team->shape.rank].index;
  team->scratch = (struct rs_host_scratch *)rs_resolve_peer(job, job->pe, rs_host_scratch_address(job, team->index, 0));
  /* Members read a flag array in another's scratch, so only a team that is never destroyed can have one. */
  if (team->index < RS_CLOSING_INDEX && team->shape.nodes == 1 && size > 1 && size <= RS_RADIX)
    team->flags = (struct rs_member_flag *)rs_resolve_peer(
        job, members[0].pe, rs_host_scratch_address(job, members[0].index, offsetof(struct rs_host_scratch, flags)));
  rs_forget_debts(team);
  rs_team_table_add(team, is_shared_domain);
  return team;
}

/* This needs no barrier: members only write to each other's scratch, and a collective waits for all that is written. */
void rs_team_destroy(struct rs_team *team) {
  struct rs_job *job = team->job;
  rs_team_table_remove(team);
  if (team->index < job->control->first_set) job->hooks->withdraw_team(team);
  rs_sharing_close(job, team->device_scratch);
  if (madvise(team->scratch, job->control->host_scratch_bytes, MADV_REMOVE) != 0)
    memset(team->scratch, 0, offsetof(struct rs_host_scratch, stage));
  rs_team_index_release(job, team->index);
  free(team->members);
  free(team->by_node);
  free(team->node_starts);
  free(team->work);
  free(team);
}

void rs_teams_open(struct rs_job *job) {
  rs_team_table_open(job);
  for (int index = 0; index < RS_FIRST_USER_INDEX; index++) {
    struct rs_member *members = rs_allocate((size_t)job->n_pes, sizeof *members);
    int size = 0;
    for (int pe = 0; pe < job->n_pes; pe++)
      if (index != RS_SHARED_INDEX || rs_is_mapped(job, pe))
        members[size++] = (struct rs_member){.pe = pe, .index = index};
    rs_team_index_reserve(job, index, index + 1);
    rs_team_create(job, members, size, index == RS_SHARED_INDEX);
  }
}

void rs_teams_close(struct rs_job *job) {
  for (int index = 0; index < job->control->count; index++)
    if (rs_team_at(job, index)) rs_team_destroy(rs_team_at(job, index));
}
