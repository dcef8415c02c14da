/* What a job is made of, in the order in which it is built and taken down. One thread at a time may call these for a
 * job. */
#ifndef RS_LIFETIME_H
#define RS_LIFETIME_H

#include "common/job.h"

/* For tools and tests. If it is set, the default job calls it for its bootstrap, instead of asking the launcher. */
extern enum rs_status (*rs_other_bootstrap)(struct rs_job *job);

/* Reads the settings, and applies the options. It comes before MPI, HIP or the library itself starts a thread. */
enum rs_status rs_job_prepare(struct rs_job *job, const struct rs_init_options *options);
/* Builds a prepared job. If that fails and the error `may_return`, this tells the other PEs why, and undoes it all. */
enum rs_status rs_job_start(struct rs_job *job, const struct rs_init_options *options, bool may_return);

/* Collective. Frees all but the job's own memory. */
void rs_job_stop(struct rs_job *job);
/* For a process that exits. The memory stays, for threads and kernels that are still running. */
void rs_job_stop_for_good(struct rs_job *job, bool waits_for_others);

#endif
