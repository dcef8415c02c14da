/* Work whose errors go back to its caller instead of ending the PE. */
#ifndef RS_ATTEMPT_H
#define RS_ATTEMPT_H

#include <roc_shmem/errors.h>
#include <setjmp.h>

#include "common/job.h"

/* A misuse is found before its call has changed anything. After any other error the catcher has to clear up. */
enum rs_catch { RS_CATCH_NOTHING, RS_CATCH_MISUSE, RS_CATCH_ALL };

/* What tells the PEs that would wait for the call under way, should it be refused; see host/rma/debts.h. */
struct rs_debt {
  void (*announce)(const struct rs_debt *debt); /* null if nobody would wait */
  void *owner;                                  /* a team or a context */
  const uint64_t *signal;
  int number; /* a side or a PE */
};

struct rs_attempt {
  enum rs_catch catches;
  struct rs_error *error;
  int (*is_interrupted)(void *); /* may be null */
  void *argument;
  uint64_t asked_at;
  enum rs_refusal outcome;
  struct rs_debt debt;
  jmp_buf way_out;
};
/* This thread's innermost, or null. */
extern RS_THREAD_LOCAL struct rs_attempt *rs_attempt;

enum rs_refusal rs_attempt_run(struct rs_attempt *attempt, void (*body)(void *), void *argument);
static inline bool rs_attempt_catches(enum rs_catch kind) { return rs_attempt && rs_attempt->catches >= kind; }
_Noreturn void rs_attempt_leave(enum rs_refusal outcome);
/* For long waits, which may call it as often as they like. */
bool rs_attempt_is_interrupted(void);

#endif
