#include "common/stall.h"

#include "common/job.h"

/* Long enough for PEs that all fail together to meet in their destructors. */
#define FAILING_PATIENCE (2 * RS_SECOND)

static _Atomic uint64_t failed_at;

static bool outlasts(uint64_t waited, int64_t limit) { return limit > 0 && waited >= (uint64_t)limit; }

void rs_stall_note_failure(int status) {
  if (!rs_failing_status) failed_at = rs_now();
  rs_failing_status = status;
}

void rs_stall_end_if_failing(uint64_t waited) {
  if (waited < FAILING_PATIENCE || !rs_failing_status || rs_now() - failed_at < FAILING_PATIENCE) return;
  rs_fatal("the program is exiting with status %d, and the other PEs have not come; leaving without them",
           rs_failing_status);
}

bool rs_stall_is_due(struct rs_job *job, uint64_t waited, bool *reported) {
  rs_stall_end_if_failing(waited);
  const int64_t timeout =
      rs_thread.timeout ? rs_thread.timeout : __atomic_load_n(&job->settings.timeout, __ATOMIC_RELAXED);
  const bool timed_out = outlasts(waited, timeout);
  if (timed_out) job->stall.outlasted = timeout;
  /* PEs that are still running pass through many short waits, which explain nothing. */
  const bool asked = job->stall.report_all_waits && waited >= 100 * RS_MILLISECOND;
  if (*reported || !(timed_out || asked || outlasts(waited, job->settings.hang_report))) return false;
  *reported = true;
  job->stall.has_stalled = true;
  return true;
}
