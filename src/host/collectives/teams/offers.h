/* How PEs that have no team in common tell each other the indices of a new one: through mailboxes. */
#ifndef RS_OFFERS_H
#define RS_OFFERS_H

#include <roc_shmem/device/abi/team.h>

#include "common/job.h"

/* Collective over the members, whose PEs are set. Sets their indices, given this PE's, any of which may be -1. Meetings
 * of the same PEs that differ in `purpose` may run at once. Returns false if the job has failed. */
bool rs_exchange_indices(struct rs_job *job, struct rs_member *members, int size, uint64_t purpose, int index);
void rs_offers_open(struct rs_job *job);
void rs_offers_close(struct rs_job *job);

#endif
