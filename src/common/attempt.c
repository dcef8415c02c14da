#include "common/attempt.h"

/* A binding may have to take its interpreter's lock to answer. */
#define ASKING_PERIOD (50 * RS_MILLISECOND)

RS_THREAD_LOCAL struct rs_attempt *rs_attempt;

enum rs_refusal rs_attempt_run(struct rs_attempt *attempt, void (*body)(void *), void *argument) {
  struct rs_attempt *const outer = rs_attempt;
  attempt->outcome = RS_ACCEPTED;
  attempt->asked_at = 0;
  attempt->debt.announce = NULL;
  rs_attempt = attempt;
  if (!setjmp(attempt->way_out)) body(argument);
  rs_attempt = outer;
  return attempt->outcome;
}

void rs_attempt_leave(enum rs_refusal outcome) {
  rs_attempt->outcome = outcome;
  const struct rs_debt debt = rs_attempt->debt;
  rs_attempt->debt.announce = NULL;
  if (debt.announce) debt.announce(&debt);
  longjmp(rs_attempt->way_out, 1);
}

bool rs_attempt_is_interrupted(void) {
  if (!rs_attempt || !rs_attempt->is_interrupted) return false;
  const uint64_t now = rs_now();
  if (!rs_attempt->asked_at) rs_attempt->asked_at = now;
  if (now - rs_attempt->asked_at < ASKING_PERIOD) return false;
  rs_attempt->asked_at = now;
  return rs_attempt->is_interrupted(rs_attempt->argument);
}
