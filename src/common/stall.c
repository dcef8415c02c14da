#include "common/stall.h"

#include "common/settings.h"

atomic_bool rs_timed_out, rs_report_all_waits;

static bool outlasts(uint64_t waited, int64_t limit) { return limit > 0 && waited >= (uint64_t)limit; }

bool rs_stall_is_due(uint64_t waited, bool *reported) {
  const bool timed_out = outlasts(waited, rs_settings.timeout);
  if (timed_out) rs_timed_out = true;
  /* PEs that are still running pass through many short waits, which explain nothing. */
  const bool asked = rs_report_all_waits && waited >= 100 * RS_MILLISECOND;
  if (*reported || !(timed_out || asked || outlasts(waited, rs_settings.hang_report))) return false;
  *reported = true;
  return true;
}
