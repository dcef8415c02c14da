#include "host/checker/checker.h"

#include <pthread.h>

#include "common/thread.h"
#include "host/call.h"
#include "host/checker/buffers.h"
#include "host/checker/domains.h"
#include "host/checker/fresh.h"
#include "host/checker/readers.h"
#include "host/checker/senders.h"
#include "transport/proxy/proxy.h"

static struct {
  pthread_mutex_t lock;
  pthread_mutex_t fence_lock; /* taken first: while one fence is held up, another must not do its work */
  atomic_bool has_checked_code, is_watched;
  bool is_open;
  uint64_t serial;
} checker = {.lock = PTHREAD_MUTEX_INITIALIZER, .fence_lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) { pthread_mutex_lock(&checker.lock); }
static void unlock(void) { pthread_mutex_unlock(&checker.lock); }
/* After a failure any data may be wrong, and the program has been told so. */
static bool is_active(void) { return rs_checker_is_on(job) && !rs_has_failed(job); }

static void update(void) {
  job->is_followed_by_checker = checker.is_open && (job->settings.check || checker.has_checked_code);
  rs_fast_path_update();
}

void rs_checker_note_code(enum rs_unit_kind kind) {
  lock();
  checker.has_checked_code |= kind != RS_UNCHECKED_UNIT;
  checker.is_watched |= kind == RS_WATCHED_UNIT;
  rs_has_unchecked_code |= kind == RS_UNCHECKED_UNIT;
  update();
  unlock();
}

bool rs_checker_misses_kernels(void) { return rs_has_unchecked_code; }

static void judge_access(const struct rs_access *access) {
  rs_buffers_note_access(access);
  if (!access->is_store) rs_readers_note_load(access);
}

static void report_access(const struct rs_access *access) {
  if (!checker.is_watched) return;
  lock();
  if (is_active()) judge_access(access);
  unlock();
}

void rs_checker_open(void) {
  rs_watches_start(report_access);
  lock();
  checker.is_open = true;
  update();
  unlock();
}

void rs_checker_close(void) {
  lock();
  checker.is_open = false;
  update();
  rs_fresh_forget();
  rs_buffers_forget();
  rs_senders_forget();
  rs_readers_forget();
  rs_domains_forget();
  rs_findings_forget();
  unlock();
}

bool rs_checker_mark_fresh(struct rs_span block) {
  lock();
  const bool is_marked = rs_fresh_mark(block);
  unlock();
  return is_marked;
}

static void judge_operation(const struct rs_checked_call *call) {
  const struct rs_check_event *event = &call->event;
  const bool is_put = event->kind == RS_CHECK_PUT, is_whole = event->bytes && !(event->flags & RS_CHECK_SCATTERED);
  if (event->kind != RS_CHECK_GET && is_whole) rs_fresh_note_write(call);
  if (event->local && is_whole) {
    judge_access(&(struct rs_access){.span = {(char *)event->local, event->bytes}, .is_store = !is_put, .call = call});
    if (event->flags & RS_CHECK_NONBLOCKING) rs_buffers_add(call);
  }
  if (event->flags & RS_CHECK_ADDS_SIGNAL) rs_domains_note_update(call, event->signal);
  if (event->kind == RS_CHECK_ATOMIC) rs_domains_note_update(call, event->remote);
  if (event->flags & RS_CHECK_SIGNALS) {
    rs_senders_note_flag(call, event->signal, sizeof(uint64_t), checker.is_watched);
  } else if (event->kind != RS_CHECK_GET && is_whole) {
    if (event->bytes <= sizeof(uint64_t)) rs_senders_note_flag(call, event->remote, event->bytes, checker.is_watched);
    /* A blocking put is complete when its stream goes on. */
    if (is_put && (event->caller.side != RS_CHECK_STREAM || event->flags & RS_CHECK_NONBLOCKING))
      rs_senders_note_put(call);
  }
}

static void judge_fence(const struct rs_checked_call *call) {
  const struct rs_awaited_reader reader = rs_senders_choose_reader(call);
  if (reader.patience) {
    unlock();
    rs_senders_await_reader(reader);
    lock();
  }
  rs_senders_note_fence(call);
  if (call->event.kind == RS_CHECK_QUIET || call->event.caller.side == RS_CHECK_HOST) rs_buffers_note_quiet(call);
}

static void judge(const struct rs_checked_call *call) {
  switch ((enum rs_check_kind)call->event.kind) {
    case RS_CHECK_PUT:
    case RS_CHECK_GET:
    case RS_CHECK_ATOMIC: judge_operation(call); break;
    case RS_CHECK_FENCE:
    case RS_CHECK_QUIET: judge_fence(call); break;
    case RS_CHECK_COLLECTIVE:
      rs_fresh_forget();
      rs_domains_note_collective(call->event.flags & RS_CHECK_WHOLE_JOB);
      rs_senders_note_flag(call, 0, 0, checker.is_watched);
      break;
    case RS_CHECK_WAIT:
      rs_fresh_forget();
      rs_buffers_note_wait();
      if (checker.is_watched) rs_readers_note_wait(call);
  }
}

static bool is_fence(const struct rs_check_event *event) {
  return event->kind == RS_CHECK_FENCE || event->kind == RS_CHECK_QUIET;
}

static void take(const char *name, const struct rs_check_event *event) {
  if (!is_active()) return;
  struct rs_checked_call call = {.event = *event};
  memcpy(call.name, name, strnlen(name, sizeof call.name - 1));
  if (event->caller.side == RS_CHECK_KERNEL && event->kind != RS_CHECK_WAIT && !is_fence(event) && rs_is_observed(job))
    rs_observe_kernel_call(job, call.name, event->pe, event->unproxied);
  if (is_fence(event)) pthread_mutex_lock(&checker.fence_lock);
  lock();
  call.serial = ++checker.serial;
  if (is_active()) judge(&call);
  unlock();
  if (is_fence(event)) pthread_mutex_unlock(&checker.fence_lock);
}

void rs_check_on_host(struct rs_check_event event) {
  event.caller = (struct rs_check_caller){RS_CHECK_HOST, (uint32_t)rs_thread_id(), 0, 1};
  /* It covers what kernels did, of which the last events may still be in their ring. */
  if (is_fence(&event) && checker.has_checked_code && rs_proxy_rings(job))
    rs_rings_quiet(rs_proxy_rings(job), RS_LIBRARY_CONTEXT, RS_ALL_PES);
  take(rs_thread.call ? rs_thread.call : "", &event);
}

void roc_shmem_host_check_event(const char *call, const struct rs_check_event *event) {
  take((const char *)((uintptr_t)call & ~RS_HOST_NAME_TAG), event);
}

void rs_check_posted(const struct rs_posted_event *posted) {
  roc_shmem_host_check_event(posted->name & RS_HOST_NAME_TAG ? (const char *)posted->name : posted->spelled_name,
                             &posted->event);
}
