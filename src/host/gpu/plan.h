/* The cost model of collectives in kernels, and the plan that it gives a team. */
#ifndef RS_PLAN_H
#define RS_PLAN_H

#include "host/rma/team_table.h"

struct rs_team_plan rs_plan_for(const struct rs_team *team);

/* The links of all the plan's meshes, in a new array. The members have their offsets. */
struct rs_link *rs_plan_links(const struct rs_team *team, const struct rs_team_plan *plan,
                              const struct rs_member *members, size_t *count);

#endif
