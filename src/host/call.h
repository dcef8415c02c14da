/* The edge of the API: how a host call finds its job, and the one place where its error reaches the program. */
#ifndef RS_CALL_H
#define RS_CALL_H

#include "common/failure.h"
#include "common/observer.h"
#include "host/jobs.h"

/* Whether the job was started by an ancestor of this process. */
bool rs_is_forked_child(const struct rs_job *job);
/* Whether the handle has no job for this process to give anything back to: the job has ended, or this is a forked
 * child, or the program is exiting with a failure. Destructors still free, destroy and detach then, and nothing
 * happens. */
bool rs_has_exited(const void *handle);

/* Opens or closes the default job's fast path, after anything that it depends on has changed. */
void rs_fast_path_update(void);
/* Whether the next call must give the default job's state to device code that has been loaded. */
void rs_call_must_attach_units(bool must);
/* Counts the calls of shmemx_try in which a call has been refused. Their later calls must do nothing. */
void rs_count_refused_attempt(int change);

struct rs_entry {
  struct rs_job *job; /* null until the call has entered one */
  const char *outer_call;
  const struct rs_job *outer_job;
  uint64_t began;      /* zero unless the call is observed */
  bool has_entered;    /* the job was running, and the call went on to use it */
  bool returns_errors; /* even outside shmemx_try; otherwise an error ends the process */
  struct rs_outcome outcome;
};

/* Names the call in messages until the end of the enclosing block, where its error, if it has one, is dealt with. */
#define RS_BEGIN(call)                                       \
  __attribute__((cleanup(rs_leave))) struct rs_entry entry_; \
  rs_begin(&entry_, call)
/* The same for a call that always has its error logged and returned. */
#define RS_BEGIN_WITH_STATUS(call) \
  RS_BEGIN(call);                  \
  entry_.returns_errors = true
/* The same, and declares `job`, to which the handle leads. If that is not running, this returns the last argument. */
#define RS_ENTER(call, handle, ...)                     \
  RS_BEGIN(call);                                       \
  struct rs_job *const job = rs_enter(&entry_, handle); \
  if (RS_UNLIKELY(!job)) return __VA_ARGS__

/* The same for the handle of a job, which may be null. */
#define RS_ENTER_JOB(call, handle, ...) RS_ENTER(call, (handle) ? (handle) : RS_NO_JOB, __VA_ARGS__)
#define RS_NO_JOB ((rs_job_handle)UINTPTR_MAX)

static inline void rs_begin(struct rs_entry *entry, const char *call) {
  entry->job = NULL;
  entry->outer_call = rs_thread.call;
  entry->outer_job = rs_thread.job;
  entry->began = 0;
  entry->has_entered = entry->returns_errors = false;
  rs_outcome_open(&entry->outcome);
  rs_thread.call = call;
  rs_thread.job = NULL;
}

/* Nonzero if an earlier call inside this shmemx_try has been refused, so that this one must do nothing. */
static inline enum rs_status rs_attempt_status(void) { return rs_thread.attempt ? rs_thread.attempt->status : RS_OK; }

/* The job of a handle, in any phase; null if it has ended. It is held until the call returns. */
struct rs_job *rs_hold(struct rs_entry *entry, const void *handle);
struct rs_job *rs_enter_slowly(struct rs_entry *entry, const void *handle);
void rs_leave_slowly(struct rs_entry *entry);

static inline struct rs_job *rs_enter(struct rs_entry *entry, const void *handle) {
  if (RS_UNLIKELY(rs_thread.attempt) && rs_names_default_job(handle)) rs_thread.attempt->has_used_default = true;
  const bool is_fast =
      rs_names_default_job(handle) && atomic_load_explicit(&rs_default_job.fast_path.n_pes, memory_order_acquire);
  return RS_LIKELY(is_fast) ? &rs_default_job : rs_enter_slowly(entry, handle);
}

static inline void rs_leave(struct rs_entry *entry) {
  if (RS_UNLIKELY(entry->job || entry->outcome.status)) rs_leave_slowly(entry);
  rs_outcome_close(&entry->outcome);
  rs_thread.call = entry->outer_call;
  rs_thread.job = entry->outer_job;
}

#endif
