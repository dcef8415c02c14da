/* Makes and destroys teams, and lays them out over the nodes. */
#ifndef RS_HOST_TEAM_H
#define RS_HOST_TEAM_H

#include "host/rma/team_table.h"

void rs_teams_open(struct rs_job *job);
void rs_teams_close(struct rs_job *job);

/* Takes a free index from `first` up to `end`, ready for the other members to write to; or returns -1. */
int rs_team_index_reserve(struct rs_job *job, int first, int end);
/* Takes over `members`, in which each has its PE and the index that it reserved. */
struct rs_team *rs_team_create(struct rs_job *job, struct rs_member *members, int size, bool is_shared_domain);
void rs_team_destroy(struct rs_team *team);

/* The rank of a member of this PE's node. */
static inline int rs_rank_on_node(const struct rs_team *team, int local_rank) {
  return team->by_node[team->node_starts[team->shape.node] + local_rank];
}

void rs_active_sets_open(struct rs_job *job);

#endif
