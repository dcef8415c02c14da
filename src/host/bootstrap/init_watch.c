#include "host/bootstrap/init_watch.h"

#include <stdatomic.h>

#include "common/job.h"
#include "common/stall.h"
#include "common/thread.h"

#define PERIOD (100 * RS_MILLISECOND)
/* Launchers start PEs seconds apart, which a timeout that was chosen for a running job need not allow for. */
#define LEAST_TIMEOUT (10 * RS_SECOND)
#define ROLL_CALL_TIME RS_SECOND
#define RETURNING_TIME (5 * RS_SECOND)

struct rs_init_watch {
  struct rs_sleeper sleeper; /* its lock is for the rest too */
  const char *call, *doing;
  uint64_t hang_report, timeout;
  uint64_t since;
  bool is_reported;
  atomic_bool wants_roll_call;
  bool may_return;
  atomic_bool is_out_of_time;
  struct rs_text absentees;
};

/* Returns whether init is still where it was. */
static bool pause_for(struct rs_job *job, uint64_t time) {
  const uint64_t since = job->init_watch->since;
  return rs_sleeper_pause(&job->init_watch->sleeper, time) && job->init_watch->since == since;
}

static double in_seconds(uint64_t time) { return (double)time / (double)RS_SECOND; }

static bool report(struct rs_job *job, uint64_t waited) {
  job->init_watch->wants_roll_call = true;
  if (!pause_for(job, ROLL_CALL_TIME)) return false;
  rs_warn("waiting %.0f s in init, while %s%s", in_seconds(waited), job->init_watch->doing,
          job->init_watch->absentees.chars);
  job->init_watch->is_reported = true;
  return true;
}

static enum rs_status time_out(struct rs_job *job) {
  return RS_FAILURE("%sa wait in init outlasted %s, which is %g s there",
                    job->init_watch->may_return ? "" : "ending the job: ", rs_timeout_name(job),
                    in_seconds(job->init_watch->timeout));
}

/* An init that can return is given time to, which it cannot use if it is waiting inside MPI or the launcher's library.
 * Only the default job waits in those. An error on this thread ends the process. */
static void run_out_of_time(struct rs_job *job) {
  job->init_watch->is_out_of_time = job->init_watch->may_return;
  if (!job->init_watch->may_return || (pause_for(job, RETURNING_TIME) && rs_is_default(job))) time_out(job);
}

enum rs_status rs_init_watch_check(struct rs_job *job) {
  if (atomic_exchange(&job->init_watch->is_out_of_time, false)) return time_out(job);
  return rs_is_interrupted() ? rs_set_error(RS_ERROR_INTERRUPTED, "interrupted") : RS_OK;
}

static void mind_the_time(struct rs_job *job) {
  const uint64_t waited = rs_now() - job->init_watch->since;
  rs_stall_end_if_failing(waited);
  if (job->init_watch->timeout && waited >= job->init_watch->timeout) {
    /* The pause lets the other PEs report, before the launcher ends them. */
    if (report(job, waited) && pause_for(job, ROLL_CALL_TIME)) run_out_of_time(job);
  } else if (job->init_watch->hang_report && waited >= job->init_watch->hang_report && !job->init_watch->is_reported) {
    report(job, waited);
  }
}

static void run(void *argument) {
  struct rs_job *job = argument;
  pthread_mutex_lock(&job->init_watch->sleeper.lock);
  rs_thread.call = job->init_watch->call;
  while (job->init_watch->sleeper.is_running)
    if (pause_for(job, PERIOD)) mind_the_time(job);
  pthread_mutex_unlock(&job->init_watch->sleeper.lock);
}

void rs_init_watch_step(struct rs_job *job, const char *doing) {
  pthread_mutex_lock(&job->init_watch->sleeper.lock);
  job->init_watch->doing = doing;
  job->init_watch->since = rs_now();
  job->init_watch->is_reported = false;
  job->init_watch->wants_roll_call = false;
  job->init_watch->absentees = (struct rs_text){0};
  pthread_mutex_unlock(&job->init_watch->sleeper.lock);
}

void rs_init_watch_progress(struct rs_job *job) { rs_init_watch_step(job, job->init_watch->doing); }

enum rs_status rs_init_watch_start(struct rs_job *job, bool may_return) {
  if (!job->init_watch) RS_JOB_NEW(job, job->init_watch);
  job->init_watch->call = rs_thread.call;
  job->init_watch->hang_report = job->settings.hang_report > 0 ? (uint64_t)job->settings.hang_report : 0;
  job->init_watch->timeout =
      job->settings.timeout > 0 ? rs_max((uint64_t)job->settings.timeout, rs_is_default(job) ? LEAST_TIMEOUT : 0) : 0;
  job->init_watch->may_return = may_return;
  job->init_watch->is_out_of_time = false;
  rs_init_watch_step(job, "finding the other PEs");
  return rs_sleeper_start(&job->init_watch->sleeper, job, "roc_shmem-init", run);
}

void rs_init_watch_stop(struct rs_job *job) {
  if (job->init_watch) rs_sleeper_stop(&job->init_watch->sleeper);
}

bool rs_init_watch_wants_roll_call(struct rs_job *job) {
  return atomic_exchange(&job->init_watch->wants_roll_call, false);
}

void rs_init_watch_note_roll_call(struct rs_job *job, const bool *is_present, int size) {
  enum { MOST_NAMED = 16 };
  struct rs_text absentees = {0};
  int count = 0;
  for (int pe = 0; pe < size; pe++)
    if (!is_present[pe] && ++count <= MOST_NAMED)
      rs_text_add(&absentees, "%s PE %d", count > 1 ? "," : "; not arrived:", pe);
  if (count > MOST_NAMED) rs_text_add(&absentees, " and %d more", count - MOST_NAMED);
  pthread_mutex_lock(&job->init_watch->sleeper.lock);
  job->init_watch->absentees = absentees;
  pthread_mutex_unlock(&job->init_watch->sleeper.lock);
}
