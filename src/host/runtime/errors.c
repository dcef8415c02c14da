/* What a host program calls to be handed errors and failures. */
#include "host/call.h"

int roc_shmem_host_try(void (*body)(void *), int (*is_interrupted)(void *), void *argument, struct rs_error *error) {
  struct rs_error unread;
  struct rs_attempt attempt = {
      .error = error ? error : &unread, .is_interrupted = is_interrupted, .argument = argument};
  struct rs_attempt *outer = rs_thread.attempt;
  attempt.error->message[0] = '\0';
  rs_thread.attempt = &attempt;
  body(argument);
  rs_thread.attempt = outer;
  if (attempt.status) rs_count_refused_attempt(-1);
  if (attempt.status || attempt.has_met_failure) return (int)(attempt.status ? attempt.status : RS_ERROR_FAILED);
  /* A body that has used other jobs alone has nothing to do with the default job's fate. */
  struct rs_job *job = &rs_default_job;
  if ((attempt.has_left_default && !attempt.has_used_default) || job->phase != RS_RUNNING || !rs_has_failed(job))
    return RS_OK;
  snprintf(attempt.error->message, sizeof attempt.error->message, "the job has failed: %s", rs_failure_cause(job));
  return RS_ERROR_FAILED;
}

const char *roc_shmem_host_failure(rs_job_handle handle) {
  RS_BEGIN(rs_thread.call);
  struct rs_job *job = handle ? rs_hold(&entry_, handle) : NULL;
  return job ? rs_failure_cause(job) : "the job has ended, or was never made";
}

int roc_shmem_host_failed_pe(rs_job_handle handle) {
  RS_BEGIN(rs_thread.call);
  struct rs_job *job = handle ? rs_hold(&entry_, handle) : NULL;
  return job && rs_failure_cause(job) ? job->failure.lost_pe : RS_NO_PE;
}

/* Any other job can be failed while it is being destroyed, which frees a thread that waits there. */
void roc_shmem_host_fail(const char *call, rs_job_handle handle, const char *cause) {
  RS_BEGIN(call);
  struct rs_job *job = handle ? (handle == RS_JOB_DEFAULT ? rs_enter : rs_hold)(&entry_, handle) : NULL;
  if (job) job->guards_streams = false;
  if (job) rs_fail(job, RS_NO_PE, "PE %d gave up: %s", job->pe, cause ? cause : "it gives no cause");
}
