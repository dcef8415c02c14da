#include "host/gpu/errands.h"

#include <pthread.h>
#include <sched.h>

#include "device/kernels/kernels.h"
#include "transport/local/bar.h"

/* A helper kernel that has room starts far sooner than this. */
#define PATIENCE RS_MILLISECOND

static struct {
  pthread_mutex_t lock;
  struct rs_errand *errand;
  uint64_t *spare_word;
  uint32_t number; /* of the next errand */
  /* A helper kernel that has found no room stays here, so no copy may share this stream. */
  hipStream_t stream;
} errands = {.lock = PTHREAD_MUTEX_INITIALIZER};

void rs_errands_open(struct rs_errand *errand, uint64_t *spare_word) {
  errands.errand = errand;
  errands.spare_word = spare_word;
  errands.number = RS_FIRST_ERRAND;
  *errand = (struct rs_errand){.offered = RS_FIRST_ERRAND - 1, .claim = RS_FIRST_ERRAND};
}

void rs_errands_close(void) {
  if (errands.stream) RS_HIP(hipStreamDestroy(errands.stream));
  errands.stream = NULL;
}

static bool stream_is_idle(void) {
  const hipError_t state = rs_hip_tried(hipStreamQuery(errands.stream));
  if (state != hipErrorNotReady) rs_hip_check(state, "a helper kernel");
  return state == hipSuccess;
}

/* Has either the helper kernel or, in a waiting kernel, the compare-and-swap in `errand` run. Returns which. */
static enum rs_claimant run(rs_helper_launcher *launch, const void *argument, struct rs_errand *errand) {
  rs_flush_writes();
  pthread_mutex_lock(&errands.lock);
  const struct rs_gpu_visit visit = rs_gpu_enter();
  if (!errands.stream) errands.stream = rs_gpu_new_stream();
  struct rs_errand *shared = errands.errand;
  const uint32_t number = errands.number;
  shared->word = errand->word, shared->expected = errand->expected, shared->desired = errand->desired;
  bool is_launched = false;
  for (const uint64_t start = rs_now();
       (errands.number = __atomic_load_n(&shared->claim, __ATOMIC_ACQUIRE)) == number;) {
    /* An earlier helper may still be waiting for room, and a queue of them would fill in the end. */
    if (!is_launched && stream_is_idle()) {
      rs_hip_check(launch(number, argument, errands.stream), "launching a helper kernel");
      is_launched = true;
    } else if (rs_now() - start < PATIENCE) {
      sched_yield();
    } else {
      __atomic_store_n(&shared->offered, number, __ATOMIC_RELEASE);
      stream_is_idle(); /* which ends the job if the helper has failed */
      rs_sleep(PATIENCE / 10);
    }
  }
  /* The numbers wrap, and would come round to an offer that stood. */
  __atomic_store_n(&shared->offered, number - 1, __ATOMIC_RELAXED);
  const enum rs_claimant claimant = (enum rs_claimant)(errands.number - number);
  if (claimant == RS_HELPER_KERNEL) RS_HIP(hipStreamSynchronize(errands.stream));
  errand->found = shared->found;
  rs_gpu_leave(visit);
  pthread_mutex_unlock(&errands.lock);
  return claimant;
}

bool rs_errand_try(rs_helper_launcher *launch, const void *argument) {
  return run(launch, argument, &(struct rs_errand){.word = errands.spare_word}) == RS_HELPER_KERNEL;
}

struct placed_atomic {
  char *word;
  const struct rs_atomic *atomic;
};

static hipError_t launch_atomic(uint32_t errand, const void *argument, hipStream_t stream) {
  const struct placed_atomic *placed = argument;
  const struct rs_atomic *atomic = placed->atomic;
  return rs_enqueue_atomic(errand, placed->word, atomic->op, atomic->width, atomic->operand, atomic->expected, stream);
}

/* Waiting kernels can only swap a whole aligned 64-bit word, and only if it holds what the host has guessed. */
uint64_t rs_errand_atomic(char *word, const struct rs_atomic *atomic) {
  RS_MONITOR(SIGNAL, "an atomic by the GPU", 0);
  const size_t offset = (uintptr_t)word % sizeof(uint64_t);
  struct rs_errand errand = {.word = (uint64_t *)(word - offset)};
  for (bool is_guess = true;; is_guess = false) {
    errand.desired = errand.expected = errand.found;
    const uint64_t old =
        rs_apply_atomic((char *)&errand.desired + offset, atomic->op, atomic->width, atomic->operand, atomic->expected);
    if (!is_guess && errand.desired == errand.expected) return old;
    if (run(launch_atomic, &(struct placed_atomic){word, atomic}, &errand) == RS_HELPER_KERNEL) return errand.found;
    if (errand.found == errand.expected) return old;
  }
}
