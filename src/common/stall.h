/* When a long wait is reported, and when it ends the job. */
#ifndef RS_STALL_H
#define RS_STALL_H

#include "common/job.h"

/* The program has called exit with a failure. The other PEs may never come, so from here on a long wait ends this one.
 */
void rs_stall_note_failure(int status);
void rs_stall_end_if_failing(uint64_t waited);

/* For messages. The options of a job beside the default one may have replaced the setting. */
static inline const char *rs_timeout_name(const struct rs_job *job) {
  return rs_is_default(job) ? "ROC_SHMEM_TIMEOUT" : "the job's timeout";
}

/* Whether a wait that has lasted so long is to be reported now. That is so once for each `reported`. It applies
 * the rule above too. */
bool rs_stall_is_due(struct rs_job *job, uint64_t waited, bool *reported);

#endif
