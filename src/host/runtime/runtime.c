/* Init and finalize of the default job: who may call them, and when they take effect. */
#include "host/runtime/runtime.h"

#include <string.h>

#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/launch.h"
#include "host/call.h"
#include "host/diagnostics/ending.h"
#include "host/gpu/units.h"
#include "host/runtime/exit.h"
#include "host/runtime/lifetime.h"
#include "host/runtime/nesting.h"
#include "transport/local/releases.h"

static struct {
  /* Recursive, since MPI, HIP or a signal handler may call exit from inside init. */
  pthread_mutex_t lock;
  int depth; /* inits that no finalize has yet matched */
} inits = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

static bool is_ours_to_stop(struct rs_job *job, const void *unused) {
  (void)unused;
  return !rs_is_forked_child(job) &&
         atomic_compare_exchange_strong(&job->phase, &(enum rs_phase){RS_RUNNING}, RS_EXITED);
}

/* A program that returns without finalizing must still serve the default job's other PEs until they are done. After a
 * failure the launcher ends those, so nothing is awaited. Any other job loses this member, as it would to a crash. */
static void end_with_process(bool has_failed) {
  struct rs_job *job = &rs_default_job;
  RS_BEGIN("exit");
  for (const void *handle; (handle = rs_jobs_find(is_ours_to_stop, NULL)) != RS_JOB_DEFAULT;)
    rs_job_stop_for_good(rs_jobs_hold(handle), false);
  if (!has_failed) pthread_mutex_lock(&inits.lock);
  if (job->phase == RS_RUNNING && !rs_is_forked_child(job)) rs_job_stop_for_good(job, !has_failed);
  if (has_failed) return;
  rs_launch_end();
  pthread_mutex_unlock(&inits.lock);
}

void rs_end_jobs_at_exit(void) { rs_exit_watch(end_with_process); }

/* Leaves what a program may still ask of a job that has ended: its phase, its PE and its failure. */
static void forget(struct rs_job *job) {
  rs_job_free_memory(job);
  memset(&job->observer, 0, sizeof *job - offsetof(struct rs_job, observer));
  memset(&job->stall, 0, sizeof job->stall);
  job->host_pes = 0;
}

static enum rs_status start(struct rs_job *job, const struct rs_init_options *options, bool *returns_errors) {
  forget(job);
  const enum rs_status prepared = rs_job_prepare(job, options);
  *returns_errors &= rs_failures_return(job);
  if (prepared || rs_jobs_name(job)) {
    rs_failure_reset(job);
    rs_failure_record(job, RS_NO_PE, rs_thread.outcome->text);
    return rs_status();
  }
  const enum rs_status status = rs_job_start(job, options, *returns_errors || rs_thread.attempt);
  rs_end_jobs_at_exit();
  return status;
}

static enum rs_status nest(struct rs_job *job, const struct rs_init_options *options) {
  RS_TRY(rs_nesting_check(job, options));
  /* The caller may be a module that was loaded into the live job, and is about to launch its kernels. */
  return rs_units_exist() ? rs_units_attach(RS_UNKNOWN_SYMBOL) : RS_OK;
}

int roc_shmem_host_init(const char *call, const struct rs_init_options *options) {
  struct rs_job *job = &rs_default_job;
  RS_BEGIN(call);
  RS_TRY(rs_attempt_status());
  entry_.returns_errors = options->flags & RS_INIT_HAS_STATUS;
  if (job->phase == RS_RUNNING && rs_is_forked_child(job))
    return rs_init_names_job(options)
               ? rs_set_error(RS_ERROR_ARGUMENT,
                              "this is a forked child of PE %d, and can join no job; fork before init, or exec",
                              job->pe)
               : RS_OK;
  pthread_mutex_lock(&inits.lock);
  const enum rs_status status =
      job->phase == RS_EXITED
          ? rs_set_error(
                RS_ERROR_ARGUMENT,
                "the job has ended with the process; call init before HIP's and this library's exit handlers run")
      : inits.depth ? nest(job, options)
                    : start(job, options, &entry_.returns_errors);
  if (!status && options->flags & RS_INIT_THREAD_MULTIPLE) rs_mpi_warn_of_thread_level(job);
  inits.depth += !status;
  pthread_mutex_unlock(&inits.lock);
  return (int)status;
}

void roc_shmem_host_finalize(const char *call) {
  struct rs_job *job = &rs_default_job;
  RS_BEGIN(call);
  if (rs_is_forked_child(job) || rs_attempt_status() ||
      (job->phase == RS_UNSTARTED && !rs_enter(&entry_, RS_JOB_DEFAULT)))
    return;
  pthread_mutex_lock(&inits.lock);
  if (job->phase == RS_RUNNING && --inits.depth == 0) {
    rs_job_stop(job);
    if (job->phase == RS_FINALIZED) {
      forget(job);
      rs_releases_await(10 * RS_SECOND);
    }
  } else if (job->phase == RS_RUNNING && !rs_failing_status) {
    roc_shmem_host_collective(call, &(struct rs_collective){.kind = RS_BARRIER, .team = RS_TEAM_WORLD});
  }
  pthread_mutex_unlock(&inits.lock);
}

bool roc_shmem_host_initialized(void) { return rs_default_job.phase == RS_RUNNING; }

void roc_shmem_host_global_exit(const char *call, int status) {
  rs_thread.call = call;
  if (rs_default_job.phase == RS_RUNNING) rs_end_job(&rs_default_job, status);
  exit(status);
}

/* Programs ask before init in order to choose a GPU. */
static void learn_place(struct rs_job *job, const char *call) {
  RS_BEGIN(call);
  pthread_mutex_lock(&inits.lock);
  if (!job->n_pes && !rs_job_prepare(job, &(struct rs_init_options){0}) &&
      !rs_init_watch_start(job, rs_thread.attempt)) {
    rs_launch_place(job);
    rs_init_watch_stop(job);
    rs_end_jobs_at_exit();
  }
  pthread_mutex_unlock(&inits.lock);
}

int roc_shmem_host_my_pe(const char *call) {
  if (RS_UNLIKELY(rs_default_job.phase == RS_UNSTARTED)) learn_place(&rs_default_job, call);
  return rs_default_job.pe;
}

int roc_shmem_host_n_pes(const char *call) {
  if (RS_UNLIKELY(rs_default_job.phase == RS_UNSTARTED)) learn_place(&rs_default_job, call);
  return rs_default_job.n_pes;
}
