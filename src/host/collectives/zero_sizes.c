#include "host/collectives/zero_sizes.h"

#include <pthread.h>
#include <stdio.h>

#include "common/failure.h"

#define REMEDY "an allocation of zero bytes returns null at once, and matches no call of another PE; ask for at least 1"

struct rs_zero_size_calls {
  /* Zero-size calls are local, so any thread may make one at any time. */
  pthread_mutex_t lock;
  struct rs_zero_sizes own;
  bool has_warned;
};

struct rs_call_name rs_current_call(void) {
  struct rs_call_name name = {0};
  snprintf(name.chars, sizeof name.chars, "%s", rs_thread.call ? rs_thread.call : "a collective");
  return name;
}

struct rs_zero_sizes rs_zero_sizes_own(struct rs_job *job) {
  pthread_mutex_lock(&job->zero_sizes->lock);
  const struct rs_zero_sizes copy = job->zero_sizes->own;
  pthread_mutex_unlock(&job->zero_sizes->lock);
  return copy;
}

void rs_zero_sizes_open(struct rs_job *job) { RS_JOB_NEW(job, job->zero_sizes); }

void rs_zero_sizes_count(struct rs_job *job) {
  pthread_mutex_lock(&job->zero_sizes->lock);
  job->zero_sizes->own.count += job->zero_sizes->own.count < UINT32_MAX;
  job->zero_sizes->own.latest = rs_current_call();
  pthread_mutex_unlock(&job->zero_sizes->lock);
}

/* The maxima give the highest count with the first PE that has it, and the lowest count. */
void rs_zero_sizes_offer(struct rs_job *job, uint64_t *words) {
  const uint32_t count = rs_zero_sizes_own(job).count;
  words[0] = (uint64_t)count << 32 | ~(uint32_t)job->pe;
  words[1] = ~count;
}

void rs_zero_sizes_compare(struct rs_job *job, const uint64_t *maxima) {
  const uint32_t most = (uint32_t)(maxima[0] >> 32), fewest = ~(uint32_t)maxima[1];
  pthread_mutex_lock(&job->zero_sizes->lock);
  if (most > fewest && ~(uint32_t)maxima[0] == (uint32_t)job->pe) {
    job->zero_sizes->own.unmatched = job->zero_sizes->own.latest;
    if (!job->zero_sizes->has_warned)
      rs_warn(
          "this PE has called %s for zero bytes where another PE has not; if that one allocated, the two now hold "
          "different blocks: " REMEDY,
          job->zero_sizes->own.latest.chars);
  }
  job->zero_sizes->has_warned |= most > fewest;
  job->zero_sizes->own.count = 0;
  pthread_mutex_unlock(&job->zero_sizes->lock);
}

void rs_zero_sizes_blame(int pe, const struct rs_call_name *call, struct rs_text *text) {
  rs_text_add(text, "; before that, PE %d called %s for zero bytes: " REMEDY, pe, call->chars);
}

void rs_end_for_unmatched_heap_call(struct rs_job *job, bool is_finalizing) {
  const struct rs_zero_sizes ours = rs_zero_sizes_own(job);
  struct rs_text cause = {0};
  if (ours.count || *ours.unmatched.chars)
    rs_zero_sizes_blame(job->pe, ours.count ? &ours.latest : &ours.unmatched, &cause);
  else
    rs_text_add(&cause, "; all must make the same heap calls, and one for zero bytes or a free of null counts as none");
  rs_fail(job, RS_NO_PE, "the PEs are in different collectives: this one %s, but another %s%s",
          is_finalizing ? "finalizes" : "is in a heap call", is_finalizing ? "is in a heap call" : "finalizes",
          cause.chars);
}
