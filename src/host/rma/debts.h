/* A PE that goes on after a refused collective, or a refused put with a signal, owes that call to the PEs that wait for
 * it. It leaves them a notice, which it takes back when it makes such a call after all. A PE that goes on waiting for
 * seconds beside a notice fails the job. So a refusal costs nothing if all members share it, if nobody waits, or if the
 * call is soon made again. */
#ifndef RS_DEBTS_H
#define RS_DEBTS_H

#include "host/rma/team_table.h"

/* For a call that is about to return an error. `pe` is in the context's numbering. */
void rs_owe_collective(struct rs_team *team, enum rs_side side);
void rs_owe_signal(struct rs_job *job, rs_context_handle context, const uint64_t *signal, int pe);

/* For a call that has passed its checks. On the host, the exchange calls the first. `pe` is in the world's numbering.
 */
void rs_settle_collective(struct rs_team *team, enum rs_side side);
void rs_settle_signal(struct rs_job *job, const uint64_t *signal, int pe);
/* Takes back the notices about earlier teams that the members had under the indices of this new one. */
void rs_forget_debts(const struct rs_team *team);
/* Takes back the notices about signals in symmetric memory that is being given up. */
void rs_forget_signals(struct rs_job *job, uint64_t address, size_t bytes);

/* For a wait that has lasted `waited`, in a collective or for some variables. They may end the PE or fail the job. */
void rs_heed_owed_collective(const struct rs_team *team, enum rs_side side, uint64_t waited);
void rs_heed_owed_signal(struct rs_job *job, const void *variables, size_t bytes, uint64_t waited);

#endif
