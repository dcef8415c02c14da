/* Explains why members of a team are out of step. */
#ifndef RS_MISMATCH_H
#define RS_MISMATCH_H

#include "host/collectives/teams/team.h"

/* Collective, for members that all know that their calls do not match. `terms` is what had to be equal, and `arguments`
 * puts this member's into words, to follow the call's name. It ends this PE or, where failures return, fails the job.
 */
void rs_end_for_mismatch(struct rs_team *team, uint64_t terms, const char *arguments);

#endif
