#include "host/gpu/errands.h"

#include <pthread.h>
#include <sched.h>

#include "host/gpu/device.h"
#include "transport/local/bar.h"

/* A helper kernel that has room starts far sooner than this. */
#define PATIENCE RS_MILLISECOND

void rs_errands_open(struct rs_errands *errands, struct rs_errand *errand, uint64_t *spare_word) {
  *errands = (struct rs_errands){.errand = errand, .spare_word = spare_word, .number = RS_FIRST_ERRAND};
  *errand = (struct rs_errand){.offered = RS_FIRST_ERRAND - 1, .claim = RS_FIRST_ERRAND};
}

static bool stream_is_idle(struct rs_job *job) {
  const hipError_t state = rs_hip_tried(hipStreamQuery(job->device->errands.stream));
  if (state != hipErrorNotReady) rs_hip_check(state, "a helper kernel");
  return state == hipSuccess;
}

/* Has either the helper kernel or, in a waiting kernel, the compare-and-swap in `errand` run. Returns which. */
static enum rs_claimant run(struct rs_job *job, rs_helper_launcher *launch, const void *argument,
                            struct rs_errand *errand) {
  rs_flush_writes(job);
  RS_MONITOR(SIGNAL, "a helper kernel", 0);
  pthread_mutex_lock(&job->device->errands.lock);
  RS_ON_GPU(job);
  if (!job->device->errands.stream && rs_gpu_new_stream(&job->device->errands.stream))
    rs_fatal("%s", rs_thread.outcome->text);
  struct rs_errand *shared = job->device->errands.errand;
  const uint32_t number = job->device->errands.number;
  shared->word = errand->word, shared->expected = errand->expected, shared->desired = errand->desired;
  bool is_launched = false;
  for (const uint64_t start = rs_now();
       (job->device->errands.number = __atomic_load_n(&shared->claim, __ATOMIC_ACQUIRE)) == number;) {
    /* An earlier helper may still be waiting for room, and a queue of them would fill in the end. */
    if (!is_launched && stream_is_idle(job)) {
      rs_hip_check(launch(number, argument, (struct rs_launch){job->device->state, job->device->errands.stream, NULL}),
                   "launching a helper kernel");
      is_launched = true;
    } else if (rs_now() - start < PATIENCE) {
      sched_yield();
    } else {
      __atomic_store_n(&shared->offered, number, __ATOMIC_RELEASE);
      stream_is_idle(job); /* which ends the job if the helper has failed */
      rs_sleep(PATIENCE / 10);
    }
  }
  /* The numbers wrap, and would come round to an offer that stood. */
  __atomic_store_n(&shared->offered, number - 1, __ATOMIC_RELAXED);
  const enum rs_claimant claimant = (enum rs_claimant)(job->device->errands.number - number);
  if (claimant == RS_HELPER_KERNEL) RS_HIP(hipStreamSynchronize(job->device->errands.stream));
  errand->found = shared->found;
  pthread_mutex_unlock(&job->device->errands.lock);
  return claimant;
}

bool rs_errand_try(struct rs_job *job, rs_helper_launcher *launch, const void *argument) {
  return run(job, launch, argument, &(struct rs_errand){.word = job->device->errands.spare_word}) == RS_HELPER_KERNEL;
}

struct placed_atomic {
  char *word;
  const struct rs_atomic *atomic;
};

static hipError_t launch_atomic(uint32_t errand, const void *argument, struct rs_launch on) {
  const struct placed_atomic *placed = argument;
  const struct rs_atomic *atomic = placed->atomic;
  return rs_enqueue_atomic(errand, placed->word, atomic->op, atomic->width, atomic->operand, atomic->expected, on);
}

/* Waiting kernels can only swap a whole aligned 64-bit word, and only if it holds what the host has guessed. */
uint64_t rs_errand_atomic(struct rs_job *job, char *word, const struct rs_atomic *atomic) {
  const size_t offset = (uintptr_t)word % sizeof(uint64_t);
  struct rs_errand errand = {.word = (uint64_t *)(word - offset)};
  for (bool is_guess = true;; is_guess = false) {
    errand.desired = errand.expected = errand.found;
    const uint64_t old =
        rs_apply_atomic((char *)&errand.desired + offset, atomic->op, atomic->width, atomic->operand, atomic->expected);
    if (!is_guess && errand.desired == errand.expected) return old;
    if (run(job, launch_atomic, &(struct placed_atomic){word, atomic}, &errand) == RS_HELPER_KERNEL)
      return errand.found;
    if (errand.found == errand.expected) return old;
  }
}
