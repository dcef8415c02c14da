/* ROC_SHMEM_CHAOS: a router that holds each context's operations back, and hands them to the real one as late and as
 * far out of order as the standard allows. */
#ifndef RS_CHAOS_H
#define RS_CHAOS_H

#include "transport/route.h"

/* The router for the program's contexts: this one if the setting is on, else the real one. */
const struct rs_router *rs_program_router(struct rs_job *job);

void rs_chaos_open(struct rs_job *job);

#endif
