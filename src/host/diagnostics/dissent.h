/* Finds out whether a kernel's long wait in a collective is for a member that makes a different call. */
#ifndef RS_DISSENT_H
#define RS_DISSENT_H

#include "host/rma/team_table.h"

/* For each report of such a wait. It fails the job if so, by this call or by a later one: it waits for no other PE. */
void rs_look_for_dissent(const struct rs_team *team, uint32_t epoch);

#endif
