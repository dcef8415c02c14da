/* The table of this process's jobs, by which a handle or a symmetric address leads to its job. */
#ifndef RS_JOBS_H
#define RS_JOBS_H

#include "common/job.h"

#define RS_NAME_MASK (~(uint64_t)UINT32_MAX)

static inline bool rs_names_default_job(const void *handle) { return (intptr_t)handle >= 0; }
/* The handle of the job itself, which is also that of its world team and of its default context. */
static inline void *rs_handle_of(const struct rs_job *job) {
  return (void *)((rs_is_default(job) ? 0 : job->name) | 1);
}

/* Gives the job its name. Handles lead to any job but the default one only once it has been listed. */
enum rs_status rs_jobs_name(struct rs_job *job);
void rs_jobs_list(struct rs_job *job);
/* Gives the name up, and returns when no other thread holds the job. `heap` is the one that it had, if any. */
void rs_jobs_remove(struct rs_job *job, struct rs_span heap);

/* Null if the handle's job has ended. Otherwise the job stays in memory until it is let go. Not for the default job. */
struct rs_job *rs_jobs_hold(const void *handle);
void rs_jobs_let_go(const struct rs_job *job);
int rs_jobs_holders(const struct rs_job *job);

/* The handle of the first listed job for which the test holds, if there is a test; or else that of the default job. */
const void *rs_jobs_find(bool (*test)(struct rs_job *job, const void *subject), const void *subject);
bool rs_is_symmetric_in(struct rs_job *job, const void *address);
/* That of the job whose heap or registered buffer holds the address, or else that of the default job. If that one is
 * not running, a job that has ended may be found too. */
const void *rs_jobs_find_heap(const void *address);
/* Checks that the registered or attached memory by which a call has found its job is not that of another job too. */
enum rs_status rs_check_one_job(struct rs_job *job, const void *address);
/* For an address outside the heap of the call's job. Fails if it is in another job's, or was in an ended job's. */
enum rs_status rs_refuse_foreign_address(const void *address, const char *advice);

/* Refuses a team's or a context's handle that is not a live one of this job, and says which it is instead. */
enum rs_status rs_refuse_handle(const struct rs_job *job, const char *kind, const void *handle);

#endif
