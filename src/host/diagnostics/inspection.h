/* ROC_SHMEM_STATS and ROC_SHMEM_TRACE: brings every PE's observations to PE 0, which reports them. */
#ifndef RS_INSPECTION_H
#define RS_INSPECTION_H

#include "common/job.h"

/* Collective, during init. PE 0's settings decide. */
enum rs_status rs_inspection_start(struct rs_job *job);
/* Collective, while the network is still open. */
void rs_inspection_finish(struct rs_job *job);
/* Ends what that has not, in a job that could not start or has failed. */
void rs_inspection_abandon(struct rs_job *job);

#endif
