/* ROC_SHMEM_TRACE for a job that may never finalize. Each PE adds its own events and messages to the file, with no help
 * from the others: when it reports a hang, fails, or is told to end. */
#ifndef RS_POSTMORTEM_H
#define RS_POSTMORTEM_H

#include "common/job.h"

/* `origin` and `id` are as in trace.h. Until this is called, and after the second, the rest do nothing. Nor do they for
 * any but the default job. */
void rs_postmortem_start(const char *path, uint64_t id, uint64_t origin);
void rs_postmortem_stop(struct rs_job *job);

/* Any thread may call it. */
void rs_postmortem_write(struct rs_job *job);
/* For the watchdog: writes if a wait has been reported, or SIGTERM or SIGINT has come, which it then lets take effect.
 */
void rs_postmortem_poll(struct rs_job *job);

#endif
