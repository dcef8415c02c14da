/* A lost peer or a timeout: the end of the PE or, under ROC_SHMEM_ON_FAILURE=return, only of its job.
 *
 * A PE first learns that the job has failed, and from then on its calls' statuses say so. Its waits become void only
 * when what it computes from then on can mislead nobody; see diagnostics/quarantine.h. */
#ifndef RS_FAILURE_H
#define RS_FAILURE_H

#include "common/job.h"

enum rs_health { RS_HEALTHY, RS_FAILED, RS_CUT_OFF };

static inline bool rs_failures_return(const struct rs_job *job) {
  return job->settings.on_failure == RS_FAILURE_RETURN;
}
static inline bool rs_has_failed(const struct rs_job *job) { return RS_UNLIKELY(*job->failure.health != RS_HEALTHY); }
static inline bool rs_waits_are_void(const struct rs_job *job) { return RS_UNLIKELY(job->failure.voids_waits); }
static inline enum rs_status rs_job_status(const struct rs_job *job) {
  return rs_has_failed(job) ? RS_ERROR_FAILED : RS_OK;
}

/* Ends this PE; or fails the job, and returns once that is recorded here. */
RS_PRINTF(3) void rs_fail(struct rs_job *job, int lost_pe, const char *format, ...);
/* For a failure that the others know of, or cannot be told of. The first cause stands. */
void rs_failure_record(struct rs_job *job, int lost_pe, const char *cause);

/* A job that outlives its members is kept for kernels that mask a silent one. A loss is then only noted, until some
 * other wait lasts, and so may be for the member that is gone. Such a wait calls this, which fails the job. */
void rs_failure_heed_loss(struct rs_job *job);

/* Null while all is well. Any thread may ask, and the default job's cause stands until the next init. */
const char *rs_failure_cause(struct rs_job *job);

/* Makes a new job healthy. */
void rs_failure_reset(struct rs_job *job);
/* Moves the health to that word, or for null back into the job. */
void rs_failure_share(struct rs_job *job, _Atomic uint32_t *word);

#endif
