/* The memory in which a team's collectives work, in kernels and on streams. It is made with the team, apart from the
 * heap. */
#ifndef RS_SCRATCH_H
#define RS_SCRATCH_H

#include "host/rma/team_table.h"

/* Collective over a new team. Makes its scratch, and shows the team to kernels. If a member has no room for even the
 * least, that member says so and all return false. */
bool rs_team_equip(struct rs_team *team);

#endif
