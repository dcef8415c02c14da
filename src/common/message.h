/* Errors, and messages to the user. A message is one line, on stderr or to the logger:
 * "roc_shmem: PE 3: shmem_malloc: what happened; what to do". */
#ifndef RS_MESSAGE_H
#define RS_MESSAGE_H

#include <roc_shmem/errors.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base.h"

#define RS_PRINTF(position) __attribute__((format(printf, position, position + 1)))
/* In such a function, prints its arguments into the `room` bytes at `buffer`. */
#define RS_FORMAT(buffer, room, format)         \
  do {                                          \
    va_list arguments;                          \
    va_start(arguments, format);                \
    vsnprintf(buffer, room, format, arguments); \
    va_end(arguments);                          \
  } while (0)

/* With the name of a call, this fits an rs_error. */
enum { RS_MESSAGE_BYTES = 820 };

/* Where the first error of some work is left for the function that asked for the work. */
struct rs_outcome {
  enum rs_status status;
  struct rs_outcome *outer;
  char text[RS_MESSAGE_BYTES];
};

/* A call of shmemx_try. */
struct rs_attempt {
  enum rs_status status;
  struct rs_error *error;
  int (*is_interrupted)(void *); /* may be null */
  void *argument;
  uint64_t asked_at;
  bool has_used_default;
  bool has_left_default, has_met_failure; /* it has used another job, and found that one failed */
};

/* What this thread is doing. */
extern RS_THREAD_LOCAL struct rs_thread {
  const char *call;         /* that the user made, which messages name; null on the library's own threads */
  const struct rs_job *job; /* whose PE messages name; null for the default job */
  struct rs_outcome *outcome;
  struct rs_attempt *attempt;
  int64_t timeout;         /* unless zero, it limits this thread's waits in place of their job's */
  uint64_t unflushed_bars; /* see transport/local/bar.h */
  struct rs_observed_call {
    uint64_t bytes, waited;
    int pe;
  } observed; /* see observer.h */
} rs_thread;

/* Records why the present work cannot go on, and returns that status for its callers to pass up. If nobody on this
 * thread is there to take it, the process ends. */
#define rs_set_error(status, ...) rs_not_ok(rs_record_error(status, __VA_ARGS__))
RS_PRINTF(2) __attribute__((cold)) enum rs_status rs_record_error(enum rs_status status, const char *format, ...);
/* Lets the compiler see that the caller's outputs will not be read. */
static inline enum rs_status rs_not_ok(enum rs_status status) {
  if (!status) __builtin_unreachable();
  return status;
}
#define RS_FAILURE(...) rs_set_error(RS_ERROR_FAILED, __VA_ARGS__)
/* That of the error that has been recorded, for the callers of a function that returns null. */
static inline enum rs_status rs_status(void) { return rs_thread.outcome ? rs_thread.outcome->status : RS_OK; }
#define RS_TRY(work)                            \
  do {                                          \
    const enum rs_status rs_tried = (work);     \
    if (RS_UNLIKELY(rs_tried)) return rs_tried; \
  } while (0)

/* Declares an outcome that takes this thread's errors until the end of the enclosing block. */
#define RS_CATCH(name)                                               \
  __attribute__((cleanup(rs_outcome_close))) struct rs_outcome name; \
  rs_outcome_open(&(name))
static inline void rs_outcome_open(struct rs_outcome *outcome) {
  outcome->status = RS_OK;
  outcome->outer = rs_thread.outcome;
  rs_thread.outcome = outcome;
}
static inline void rs_outcome_close(const struct rs_outcome *outcome) { rs_thread.outcome = outcome->outer; }

/* Whether the caller of shmemx_try wants to stop waiting. Long waits may ask as often as they like. */
bool rs_is_interrupted(void);

/* Nonzero once the program has called exit with this failure. Whatever ends the PE from then on keeps it. */
extern _Atomic int rs_failing_status;

RS_PRINTF(1) void rs_warn(const char *format, ...);
/* Only when SHMEM_DEBUG is set. */
RS_PRINTF(1) void rs_debug(const char *format, ...);
/* Ends this process with status 1, from any thread and under any lock. It is for faults that no caller could mend. */
RS_PRINTF(1) _Noreturn void rs_fatal(const char *format, ...);
/* Flushes C streams and ends this PE without running exit handlers, which could wait for other PEs or for kernels. */
_Noreturn void rs_exit_now(int status);
/* What that calls first for status zero, if it is not null. */
extern void (*_Atomic rs_before_clean_exit)(void);

/* If not null, it is given each warning and error after the user has been. */
extern void (*_Atomic rs_after_message)(enum rs_log_level level, const char *message);

/* Text that is built up piece by piece, and cut short if it must be. */
struct rs_text {
  size_t length;
  char chars[480];
};
RS_PRINTF(2) void rs_text_add(struct rs_text *text, const char *format, ...);
/* Such as "1.5 GiB". */
struct rs_text rs_text_of_size(size_t bytes);

/* Zeroed memory, and growth of an array to hold `needed` elements. Running out ends the process. */
void *rs_allocate(size_t count, size_t size);
void *rs_grow(void *array, size_t *capacity, size_t needed, size_t size);

#endif
