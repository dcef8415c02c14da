#include "host/call.h"

#include <unistd.h>

#include "host/hooks.h"
#include "transport/copy.h"

/* What keeps the fast path closed, besides the default job's own state. */
static struct {
  pthread_mutex_t lock;
  atomic_bool must_attach_units;
  atomic_int refused_attempts;
} obstacles;

bool rs_is_forked_child(const struct rs_job *job) { return job->phase != RS_UNSTARTED && getpid() != job->process; }

bool rs_has_exited(const void *handle) {
  struct rs_job *job = rs_names_default_job(handle) ? &rs_default_job : rs_jobs_hold(handle);
  if (!job) return true;
  const bool has_exited =
      job->phase != RS_UNSTARTED && (job->phase != RS_RUNNING || rs_failing_status || rs_is_forked_child(job));
  if (!rs_is_default(job)) rs_jobs_let_go(job);
  return has_exited;
}

static bool may_open_fast_path(struct rs_job *job) {
  if (job->phase != RS_RUNNING || job->settings.check || job->settings.chaos || job->is_observed ||
      job->is_followed_by_checker || obstacles.must_attach_units || obstacles.refused_attempts)
    return false;
  const bool is_discrete = job->gpu->is_open && !job->gpu->is_coherent;
  /* Writes through a BAR have to be noted, and a local buffer may be in a heap that the CPU cannot touch. */
  if (is_discrete && (!job->gpu->is_visible || job->gpu->holds_heap)) return false;
  const size_t byte_limit = is_discrete ? RS_CPU_COPY_LIMIT - 1 : SIZE_MAX;
  /* Another thread may still be reading the limit from before the path closed, so it is written only to change it. */
  if (job->fast_path.byte_limit != byte_limit) job->fast_path.byte_limit = byte_limit;
  return true;
}

void rs_fast_path_update(void) {
  struct rs_job *job = &rs_default_job;
  pthread_mutex_lock(&obstacles.lock);
  job->fast_path.n_pes = may_open_fast_path(job) ? (unsigned)job->n_pes : 0;
  pthread_mutex_unlock(&obstacles.lock);
}

void rs_call_must_attach_units(bool must) {
  obstacles.must_attach_units = must;
  rs_fast_path_update();
}

void rs_count_refused_attempt(int change) {
  obstacles.refused_attempts += change;
  rs_fast_path_update();
}

struct rs_job *rs_hold(struct rs_entry *entry, const void *handle) {
  if (rs_names_default_job(handle)) return entry->job = &rs_default_job;
  /* A thread's unflushed writes are those of one job, and between calls of the default one. */
  if (rs_default_job.phase == RS_RUNNING && !entry->outer_job) rs_flush_noted_writes(&rs_default_job);
  entry->returns_errors = true;
  rs_thread.job = entry->job = rs_jobs_hold(handle);
  return entry->job;
}

struct rs_job *rs_enter_slowly(struct rs_entry *entry, const void *handle) {
  if ((entry->outcome.status = rs_attempt_status())) return NULL;
  struct rs_job *job = rs_hold(entry, handle);
  if (rs_is_default(job) && job->phase != RS_RUNNING)
    rs_set_error(RS_ERROR_STATE, "called %s; call shmem_init or roc_shmem_init first",
                 job->phase == RS_UNSTARTED ? "before init" : "after finalize");
  else if (handle == RS_NO_JOB)
    rs_set_error(RS_ERROR_ARGUMENT, "the job is null");
  else if (!job || job->phase != RS_RUNNING)
    rs_set_error(RS_ERROR_STALE, "the handle or the symmetric address belongs to a job that has ended");
  else if (rs_is_default(job) && obstacles.must_attach_units)
    job->hooks->attach_units();
  if (entry->outcome.status) return NULL;
  entry->has_entered = true;
  if (rs_is_observed(job) && !entry->outer_call) entry->began = rs_observe_begin();
  return job;
}

/* A call of another job may have no status to return, so what would end the process fails that job instead. */
static void deliver_error(const struct rs_entry *entry) {
  struct rs_attempt *attempt = rs_thread.attempt;
  struct rs_job *job = entry->job;
  const char *text = entry->outcome.text;
  if (attempt && attempt->status) return;
  if (attempt) {
    attempt->status = entry->outcome.status;
    snprintf(attempt->error->message, sizeof attempt->error->message, "%.200s: %s", rs_thread.call, text);
    rs_count_refused_attempt(1);
  } else if (!entry->returns_errors) {
    rs_fatal("%s", text);
  } else {
    rs_warn("%s", text);
    if (entry->has_entered && !rs_is_default(job))
      rs_fail(job, RS_NO_PE, "PE %d was refused %s: %s", job->pe, rs_thread.call, text);
  }
}

static void tell_attempt_of(struct rs_job *job) {
  struct rs_attempt *attempt = rs_thread.attempt;
  attempt->has_left_default = true;
  if (attempt->status || !rs_has_failed(job)) return;
  attempt->has_met_failure = true;
  snprintf(attempt->error->message, sizeof attempt->error->message, "the job has failed: %s", rs_failure_cause(job));
}

void rs_leave_slowly(struct rs_entry *entry) {
  struct rs_job *job = entry->job;
  if (entry->began) rs_observe_end(job, rs_thread.call, entry->began);
  if (entry->outcome.status) deliver_error(entry);
  if (!job || rs_is_default(job)) return;
  if (rs_thread.attempt && entry->has_entered) tell_attempt_of(job);
  rs_flush_noted_writes(job);
  rs_thread.job = NULL;
  rs_jobs_let_go(job);
}
