#include "common/failure.h"

#include <pthread.h>

/* A PE that leaves a failed job looks lost itself, so the word of the bootstrap is worth waiting for. */
#define ANNOUNCING_TIME RS_SECOND

static bool is_outlived(const struct rs_failure *failure, int lost_pe) {
  return failure->outlives_members && lost_pe != RS_NO_PE;
}

void rs_failure_record(struct rs_job *job, int lost_pe, const char *cause) {
  struct rs_failure *failure = &job->failure;
  pthread_mutex_lock(&failure->lock);
  if (!failure->is_known && !failure->has_deferred_loss) {
    rs_text_add(&failure->cause, "%s", cause);
    failure->lost_pe = lost_pe;
  }
  if (is_outlived(failure, lost_pe)) {
    failure->has_deferred_loss = true;
  } else if (!failure->is_known) {
    atomic_compare_exchange_strong(failure->health, &(uint32_t){RS_HEALTHY}, RS_FAILED);
    failure->is_known = true;
  }
  pthread_mutex_unlock(&failure->lock);
}

void rs_failure_heed_loss(struct rs_job *job) {
  if (job->failure.has_deferred_loss && !job->failure.is_known) rs_failure_record(job, RS_NO_PE, "");
}

static void await_cause(const struct rs_failure *failure) {
  for (const uint64_t start = rs_now(); !failure->is_known && rs_now() - start < ANNOUNCING_TIME;)
    rs_sleep(RS_MILLISECOND);
}

void rs_fail(struct rs_job *job, int lost_pe, const char *format, ...) {
  char text[sizeof(struct rs_error)];
  RS_FORMAT(text, sizeof text, format);
  if (!rs_failures_return(job)) rs_fatal("%s", text);
  void (*announce)(struct rs_job *, int, const char *) = job->failure.announce;
  if (announce && !job->failure.is_known && !job->failure.has_deferred_loss && !is_outlived(&job->failure, lost_pe)) {
    text[sizeof job->failure.cause.chars - 1] = '\0';
    announce(job, lost_pe, text);
    await_cause(&job->failure);
  }
  rs_failure_record(job, lost_pe, text);
}

const char *rs_failure_cause(struct rs_job *job) {
  /* The lock keeps finalize from unmapping the word meanwhile. */
  pthread_mutex_lock(&job->failure.lock);
  const bool has_failed = job->failure.health && rs_has_failed(job);
  pthread_mutex_unlock(&job->failure.lock);
  if (!has_failed) return NULL;
  await_cause(&job->failure);
  rs_failure_record(job, RS_NO_PE, "another PE of this node says so");
  return job->failure.cause.chars;
}

void rs_failure_reset(struct rs_job *job) {
  struct rs_failure *failure = &job->failure;
  pthread_mutex_lock(&failure->lock);
  failure->own_health = RS_HEALTHY;
  failure->health = &failure->own_health;
  failure->voids_waits = failure->is_known = false;
  failure->lost_pe = RS_NO_PE;
  failure->cause.length = 0;
  pthread_mutex_unlock(&failure->lock);
}

void rs_failure_share(struct rs_job *job, _Atomic uint32_t *word) {
  pthread_mutex_lock(&job->failure.lock);
  if (!word) word = &job->failure.own_health;
  if (rs_has_failed(job)) atomic_compare_exchange_strong(word, &(uint32_t){RS_HEALTHY}, RS_FAILED);
  job->failure.health = word;
  pthread_mutex_unlock(&job->failure.lock);
}
