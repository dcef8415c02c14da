#include "host/collectives/teams/team.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "host/collectives/teams/schedule.h"
#include "host/hooks.h"
#include "host/rma/debts.h"
#include "transport/copy.h"

/* Flag arrays and hang reports use the low half of a host epoch. */
static void reset_epochs(int slot) {
  struct rs_host_slot *scratch = (struct rs_host_slot *)rs_resolve_peer(rs_job.pe, rs_host_slot_address(slot, 0));
  const uint32_t epoch = RS_FIRST_COUNT;
  for (int subteam = 0; subteam < RS_SUBTEAMS; subteam++) scratch->epoch[subteam] = epoch;
  if (slot >= rs_slots.first_set) return;
  const size_t start = offsetof(struct rs_device_team, epoch);
  char *written_by_kernels = rs_resolve_peer(rs_job.pe, rs_device_slot_address(slot, start));
  rs_zero(written_by_kernels, rs_slots.end_of_zeros - start);
  rs_copy(written_by_kernels, &epoch, sizeof epoch);
}

int rs_slot_reserve(int first, int end) {
  const int slot = rs_team_table_reserve(first, end);
  if (slot >= 0) reset_epochs(slot);
  return slot;
}

/* Nodes are numbered in order of their first member. */
static void group_by_node(struct rs_team *team) {
  struct rs_team_shape *shape = &team->shape;
  int32_t *numbers = rs_allocate((size_t)rs_job.n_pes, sizeof *numbers);
  int32_t *counts = rs_allocate((size_t)shape->size, sizeof *counts);
  for (int rank = 0; rank < shape->size; rank++) {
    struct rs_member *member = &team->members[rank];
    int32_t *number = &numbers[rs_peers[member->pe].node];
    if (!*number) *number = ++shape->nodes;
    member->node = *number - 1;
    member->local_rank = counts[member->node]++;
    if (member->pe == rs_job.pe) shape->rank = rank;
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

struct rs_team *rs_team_create(struct rs_member *members, int size, bool is_shared_domain) {
  struct rs_team *team = rs_allocate(1, sizeof *team);
  team->shape.size = size;
  team->members = members;
  team->by_node = rs_allocate((size_t)size, sizeof(int32_t));
  team->node_starts = rs_allocate((size_t)size + 1, sizeof(int32_t));
  team->work = rs_allocate(1, rs_slots.inbox_bytes);
  group_by_node(team);
  plan_subteam(team, RS_WHOLE_TEAM);
  plan_subteam(team, RS_COUNTERPARTS);
  team->slot = members[team->shape.rank].slot;
  team->scratch = (struct rs_host_slot *)rs_resolve_peer(rs_job.pe, rs_host_slot_address(team->slot, 0));
  /* Members read a flag array in another's slot, so only a team that is never destroyed can have one. */
  if (team->slot < RS_CLOSING_SLOT && team->shape.nodes == 1 && size > 1 && size <= RS_RADIX)
    team->flags = (struct rs_member_flag *)rs_resolve_peer(
        members[0].pe, rs_host_slot_address(members[0].slot, offsetof(struct rs_host_slot, flags)));
  rs_forget_debts(team);
  rs_team_table_add(team, is_shared_domain);
  if (team->slot < rs_slots.first_set) rs_hooks.publish_team(team);
  return team;
}

/* This needs no barrier: members only write to each other's slots, and a collective waits for all that is written. */
void rs_team_destroy(struct rs_team *team) {
  rs_team_table_remove(team);
  if (team->slot < rs_slots.first_set) rs_hooks.withdraw_team(team);
  if (madvise(team->scratch, rs_slots.host_slot_bytes, MADV_REMOVE) != 0)
    memset(team->scratch, 0, offsetof(struct rs_host_slot, stage));
  rs_slot_release(team->slot);
  free(team->members);
  free(team->by_node);
  free(team->node_starts);
  free(team->work);
  free(team);
}

void rs_teams_open(void) {
  rs_team_table_open();
  for (int slot = 0; slot < RS_FIRST_USER_SLOT; slot++) {
    struct rs_member *members = rs_allocate((size_t)rs_job.n_pes, sizeof *members);
    int size = 0;
    for (int pe = 0; pe < rs_job.n_pes; pe++)
      if (slot != RS_SHARED_SLOT || rs_is_mapped(pe)) members[size++] = (struct rs_member){.pe = pe, .slot = slot};
    rs_slot_reserve(slot, slot + 1);
    rs_team_create(members, size, slot == RS_SHARED_SLOT);
  }
}

void rs_teams_close(void) {
  for (int slot = 0; slot < rs_slots.count; slot++)
    if (rs_team_in_slot(slot)) rs_team_destroy(rs_team_in_slot(slot));
  rs_team_table_close();
}
