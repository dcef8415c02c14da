/* Applies ROC_SHMEM_HANG_REPORT and ROC_SHMEM_TIMEOUT to init. It takes a thread, since init waits inside MPI and HIP.
 */
#ifndef RS_INIT_WATCH_H
#define RS_INIT_WATCH_H

#include "common/job.h"

/* All of these are for the thread that is in init. */
enum rs_status rs_init_watch_start(struct rs_job *job, bool may_return);
void rs_init_watch_stop(struct rs_job *job);
/* For init's own waits: fails if its time is up, or it has been interrupted. */
enum rs_status rs_init_watch_check(struct rs_job *job);

/* Each starts the clock again. `doing` completes "in init, while ...". */
void rs_init_watch_step(struct rs_job *job, const char *doing);
void rs_init_watch_progress(struct rs_job *job);

/* A bootstrap that can tell who is missing asks this while it waits. It is true once for each report. */
bool rs_init_watch_wants_roll_call(struct rs_job *job);
/* What it knows so far. */
void rs_init_watch_note_roll_call(struct rs_job *job, const bool *is_present, int size);

#endif
