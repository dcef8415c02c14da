/* Locks on the host. They are ticket locks, which serve in order of arrival and let any number of threads and
 * workgroups of one PE queue. Kernels use the same two words; see rs_lock. */
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/memory/checks.h"
#include "host/memory/heap/heap.h"
#include "host/rma/context.h"
#include "host/rma/rma.h"
#include "host/rma/values.h"
#include "transport/net/wait.h"

struct lock {
  struct rs_job *job;
  const void *pointer;
  rs_address address;
  int home;
  uint32_t ticket, serving;
};

/* Declares `lock`, in the job that it belongs to. */
#define ENTER_LOCK(call, word, ...)                                                                         \
  RS_ENTER(call, rs_jobs_find_heap((const void *)(word)), __VA_ARGS__);                                     \
  struct lock lock = {.job = job, .pointer = (const void *)(word)};                                         \
  if (rs_check_one_job(job, lock.pointer) || rs_check_word(job, lock.pointer, sizeof(long), &lock.address)) \
    return __VA_ARGS__;                                                                                     \
  lock.home = RS_LOCK_HOME(rs_offset_of(lock.address), job->n_pes)

static uint32_t update(const struct lock *lock, size_t word, enum rs_atomic_op op, uint32_t operand,
                       uint32_t expected) {
  struct rs_job *job = lock->job;
  uint32_t old = 0;
  rs_counter counter = 0;
  rs_perform_atomic(
      rs_default_context(job), RS_DOMAIN_JOB,
      &(struct rs_atomic){lock->home, lock->address + word, op, sizeof old, operand, expected, &old, false}, &counter);
  rs_await(job, &counter, lock->home);
  return old;
}

static uint32_t now_serving(const struct lock *lock) {
  return update(lock, offsetof(struct rs_lock, serving), RS_ATOMIC_FETCH, 0, 0);
}

static void describe(const void *subject, struct rs_text *text) {
  const struct lock *lock = subject;
  rs_describe_lock(lock->job, lock->pointer, lock->ticket, lock->serving, text);
}

void roc_shmem_host_set_lock(const char *call, const volatile long *pointer) {
  ENTER_LOCK(call, pointer);
  lock.ticket = update(&lock, offsetof(struct rs_lock, next), RS_ATOMIC_ADD, 1, 0);
  struct rs_wait wait = {.job = job, .describe = describe, .subject = &lock};
  while ((lock.serving = now_serving(&lock)) != lock.ticket) /* Those far back in the queue ask less often. */
    for (size_t ahead = rs_min(lock.ticket - lock.serving, 16); ahead; ahead--)
      if (!rs_wait_pause(&wait)) return;
  RS_CHECK(.kind = RS_CHECK_WAIT);
}

int roc_shmem_host_test_lock(const char *call, const volatile long *pointer) {
  ENTER_LOCK(call, pointer, 1);
  const uint32_t serving = now_serving(&lock);
  if (update(&lock, offsetof(struct rs_lock, next), RS_ATOMIC_COMPARE_SWAP, serving + 1, serving) == serving)
    return rs_has_failed(job);
  rs_wait_poll(job);
  return 1;
}

void roc_shmem_host_clear_lock(const char *call, const volatile long *pointer) {
  ENTER_LOCK(call, pointer);
  rs_quiet_default_context(job);
  if (job->settings.check &&
      now_serving(&lock) == update(&lock, offsetof(struct rs_lock, next), RS_ATOMIC_FETCH, 0, 0) && !rs_has_failed(job))
    rs_set_error(RS_ERROR_STATE, "nobody holds the lock at %s", rs_describe_address(job, lock.pointer).chars);
  else
    update(&lock, offsetof(struct rs_lock, serving), RS_ATOMIC_ADD, 1, 0);
}
