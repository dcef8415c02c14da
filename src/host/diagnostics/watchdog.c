#include "host/diagnostics/watchdog.h"

#include <pthread.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/stall.h"
#include "common/thread.h"
#include "host/diagnostics/ending.h"
#include "host/diagnostics/postmortem.h"
#include "host/diagnostics/quarantine.h"
#include "host/diagnostics/reports.h"
#include "host/memory/control.h"
#include "transport/network.h"

/* Long enough for a kernel's next report, and for asking who is absent. */
#define REPORTING_TIME (2 * RS_SECOND)

/* The PE that called global_exit gives the launcher the status. This one goes by itself only if nobody ends it. */
static _Noreturn void follow_exit(struct rs_job *job, int status) {
  fflush(NULL);
  rs_postmortem_write(job);
  rs_sleep(2 * RS_WATCHDOG_PERIOD);
  rs_network_freeze(job);
  rs_sleep(3 * RS_SECOND);
  rs_exit_now(status);
}

static void end_for_timeout(struct rs_job *job, bool is_ours) {
  if (!rs_failures_return(job)) alarm(15);
  job->stall.report_all_waits = job->stall.has_stalled = true;
  if (is_ours) rs_notify_all(job, RS_NOTICE_TIMEOUT);
  for (const uint64_t start = rs_now(); rs_now() - start < REPORTING_TIME * (is_ours ? 1 : 2) && !rs_has_failed(job);
       rs_sleep(RS_WATCHDOG_PERIOD)) {
    rs_reports_read(job);
    rs_postmortem_poll(job);
  }
  const double limit = (double)job->stall.outlasted / (double)RS_SECOND;
  if (!is_ours)
    rs_fail(job, RS_NO_PE, "%sa wait on another PE outlasted %s",
            rs_failures_return(job) ? "" : "ending the job: ", rs_timeout_name(job));
  else if (rs_failures_return(job))
    rs_fail(job, RS_NO_PE, "a wait of PE %d outlasted %s of %g s", job->pe, rs_timeout_name(job), limit);
  else
    rs_fatal("ending the job: a wait outlasted ROC_SHMEM_TIMEOUT, %g s", limit);
}

static void watch(void *argument) {
  struct rs_job *job = argument;
  const struct rs_control_header *header = job->control->header;
  pthread_mutex_lock(&job->watchdog->lock);
  while (rs_sleeper_pause(job->watchdog, RS_WATCHDOG_PERIOD)) {
    const uint64_t notice = __atomic_load_n(&header->notice, __ATOMIC_ACQUIRE);
    if (notice & RS_NOTICE_EXIT) follow_exit(job, (uint8_t)notice);
    if (rs_has_failed(job)) rs_quarantine(job);
    rs_reports_read(job);
    rs_postmortem_poll(job);
    if (rs_has_failed(job)) continue;
    if (job->stall.outlasted || notice & RS_NOTICE_TIMEOUT) end_for_timeout(job, job->stall.outlasted != 0);
    rs_network_take_pulse(job);
  }
  pthread_mutex_unlock(&job->watchdog->lock);
  /* The last kernel may have had a call refused. */
  rs_reports_read(job);
}

enum rs_status rs_watchdog_start(struct rs_job *job) {
  return rs_sleeper_start(RS_JOB_NEW(job, job->watchdog), job, "roc_shmem-watch", watch);
}

void rs_watchdog_stop(struct rs_job *job) { rs_sleeper_stop(job->watchdog); }
