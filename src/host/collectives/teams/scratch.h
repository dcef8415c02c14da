/* The memory in which a team's collectives work, in kernels and on streams. It is made with the team, apart from the
 * heap. */
#ifndef RS_SCRATCH_H
#define RS_SCRATCH_H

#include "host/rma/team_table.h"

/* Collective over a new team. Makes its scratch, and shows the team to kernels. If a member has no room for even the
 * least, that member says so and all return false. */
bool rs_team_equip(struct rs_team *team);

static inline bool rs_is_clique(const struct rs_team *team) {
  return team->shape.nodes == 1 && team->shape.size > 1 && team->shape.size <= RS_MOST_IN_CLIQUE;
}
/* A clique's stage starts with its inboxes for packets, which must be zeros at first. */
static inline size_t rs_packet_room(const struct rs_team *team) {
  return rs_is_clique(team) ? team->stage_bytes / 1024 * 256 : 0;
}

#endif
