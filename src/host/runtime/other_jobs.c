/* Making and destroying the jobs that a process has beside the default one. */
#include <roc_shmem/embedding.h>

#include "host/call.h"
#include "host/runtime/exit.h"
#include "host/runtime/lifetime.h"
#include "host/runtime/runtime.h"
#include "transport/local/bar.h"

static void discard(struct rs_job *job, struct rs_span heap) {
  rs_thread.job = NULL;
  rs_jobs_remove(job, heap);
  /* In a process that is exiting, threads and kernels may still be using it. */
  if (job->phase == RS_EXITED) return;
  rs_job_free_memory(job);
  free(job);
}

int roc_shmem_host_job_create(const char *call, const struct rs_init_options *options, rs_job_handle *handle) {
  RS_BEGIN_WITH_STATUS(call);
  RS_TRY(rs_attempt_status());
  if (rs_thread.attempt) rs_thread.attempt->has_left_default = true;
  if (handle) *handle = NULL;
  if (roc_shmem_host_check_id_arguments(call, options->rank, options->size, options->unique_id, handle) || !handle)
    return RS_ERROR_ARGUMENT;
  if (rs_default_job.phase == RS_RUNNING) rs_flush_noted_writes(&rs_default_job);
  struct rs_job *job = rs_allocate(1, sizeof *job);
  if (rs_jobs_name(job)) return free(job), rs_status();
  job->pe = options->rank, job->n_pes = options->size;
  rs_thread.job = job;
  if (rs_job_prepare(job, options) || rs_job_start(job, options, true))
    return discard(job, (struct rs_span){0}), rs_status();
  rs_flush_noted_writes(job);
  if (!rs_exit_is_watched()) rs_end_jobs_at_exit();
  rs_jobs_list(job);
  *handle = rs_handle_of(job);
  return RS_OK;
}

int roc_shmem_host_job_destroy(const char *call, rs_job_handle handle) {
  RS_BEGIN_WITH_STATUS(call);
  RS_TRY(rs_attempt_status());
  if (rs_thread.attempt) rs_thread.attempt->has_left_default = true;
  if (!handle) return RS_OK;
  if (rs_names_default_job(handle))
    return rs_set_error(RS_ERROR_ARGUMENT, "%p is not a job that job_create made; the default job ends with finalize",
                        (void *)handle);
  struct rs_job *job = rs_hold(&entry_, handle);
  if (job && (rs_is_forked_child(job) || rs_failing_status || job->phase == RS_EXITED)) return RS_OK;
  const bool had_failed = job && rs_has_failed(job);
  if (!job || !atomic_compare_exchange_strong(&job->phase, &(enum rs_phase){RS_RUNNING}, RS_FINALIZED))
    return rs_set_error(RS_ERROR_STALE, "the job %p has ended", (void *)handle);
  job->guards_streams = false;
  /* No call can enter the job any more. Those that other threads are in return, at the latest when it is aborted. */
  while (rs_jobs_holders(job) > 1) rs_sleep(100 * RS_MICROSECOND);
  const struct rs_span heap = job->heap;
  rs_job_stop(job);
  const bool has_just_failed = !had_failed && rs_has_failed(job);
  entry_.job = NULL;
  rs_jobs_let_go(job);
  discard(job, heap);
  return has_just_failed ? RS_ERROR_FAILED : RS_OK;
}

rs_team_handle roc_shmem_host_job_team(const char *call, rs_job_handle handle) {
  RS_ENTER_JOB(call, handle, NULL);
  return rs_handle_of(job);
}

rs_context_handle roc_shmem_host_job_context(const char *call, rs_job_handle handle) {
  return (rs_context_handle)roc_shmem_host_job_team(call, handle);
}

void roc_shmem_host_set_timeout(const char *call, rs_job_handle handle, double seconds) {
  RS_ENTER_JOB(call, handle);
  __atomic_store_n(&job->settings.timeout, (int64_t)(seconds * (double)RS_SECOND) + 1, __ATOMIC_RELAXED);
}

void roc_shmem_host_set_thread_timeout(double seconds) { rs_thread.timeout = (int64_t)(seconds * (double)RS_SECOND); }
