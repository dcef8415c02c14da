// Under ROC_SHMEM_CHAOS each of these programs must go wrong without its fence or quiet, and never with it. Each runs
// on the host and in a kernel, on three PEs. PE 0 writes, and the last PE is on another node if there is one.
#include <hip/hip_runtime.h>
#include <roc_shmem/roc_shmem.hpp>

#include "support/check.h"

using namespace rocshmem;

namespace {

constexpr int writer = 0, bystander = 1, owner = 2, words = 8;

struct Shared {
  long data, flag, copy, source[words], block[words];
  uint64_t signal;
  int stale, stale_in_all;
};

enum Mistake {
  flag_overtakes,
  atomic_overtakes,
  signal_overtakes,
  third_pe_told,
  third_pe_told_after_fence,
  get_read_early,
  source_reused
};
const char *const names[] = {"a flag after a put needs a fence",         "an atomic after a put needs a fence",
                             "a signal covers only its own put",         "telling a third PE needs a quiet",
                             "a fence orders towards one PE only",       "a non-blocking get needs a quiet",
                             "a non-blocking put's source needs a quiet"};

// Returns whether this PE saw stale data.
__host__ __device__ bool play(Shared *s, Mistake mistake, bool is_corrected, long round) {
  const int me = roc_shmem_my_pe();
  switch (mistake) {
    case flag_overtakes:
    case atomic_overtakes:
      if (me == writer) {
        roc_shmem_long_p(&s->data, round, owner);
        if (is_corrected) roc_shmem_fence();
        if (mistake == flag_overtakes)
          roc_shmem_long_p(&s->flag, round, owner);
        else
          roc_shmem_long_atomic_set(&s->flag, round, owner);
        roc_shmem_quiet();
      }
      if (me == owner) roc_shmem_long_wait_until(&s->flag, ROC_SHMEM_CMP_EQ, round);
      return me == owner && *(volatile long *)&s->data != round;
    case signal_overtakes:
      if (me == writer) {
        for (long &word : s->source) word = round;
        roc_shmem_long_put_nbi(s->block, s->source, words, owner);
        if (is_corrected) roc_shmem_fence();
        roc_shmem_long_put_signal(&s->data, &round, 1, &s->signal, (uint64_t)round, ROC_SHMEM_SIGNAL_SET, owner);
      }
      if (me != owner) return false;
      roc_shmem_signal_wait_until(&s->signal, ROC_SHMEM_CMP_EQ, (uint64_t)round);
      // Its own payload is never late.
      if (*(volatile long *)&s->data != round) roc_shmem_global_exit(3);
      return *(volatile long *)s->block != round;
    case third_pe_told:
    case third_pe_told_after_fence:
      if (me == writer) {
        roc_shmem_long_p(&s->data, round, owner);
        if (mistake == third_pe_told_after_fence) roc_shmem_fence();
        if (is_corrected) roc_shmem_quiet();
        roc_shmem_long_p(&s->flag, round, bystander);
      }
      if (me == bystander) roc_shmem_long_wait_until(&s->flag, ROC_SHMEM_CMP_EQ, round);
      return me == bystander && roc_shmem_long_g(&s->data, owner) != round;
    case get_read_early:
      if (me != writer) return false;
      roc_shmem_long_p(&s->data, round, owner);
      roc_shmem_quiet();
      roc_shmem_long_get_nbi(&s->copy, &s->data, 1, owner);
      if (is_corrected) roc_shmem_quiet();
      return *(volatile long *)&s->copy != round;
    case source_reused:
      if (me != writer) return false;
      for (long &word : s->source) word = round;
      roc_shmem_long_put_nbi(s->block, s->source, words, owner);
      if (is_corrected) roc_shmem_quiet();
      for (long &word : s->source) word = 0;
      roc_shmem_quiet();
      return roc_shmem_long_g(s->block, owner) != round;
  }
  return false;
}

__global__ void play_in_kernel(Shared *s, Mistake mistake, bool is_corrected, long round) {
  s->stale += play(s, mistake, is_corrected, round);
}

int stale_in(int rounds, Shared *s, Mistake mistake, bool is_corrected, bool in_kernel) {
  static long round;
  s->stale = 0;
  for (int i = 0; i < rounds; i++) {
    if (in_kernel) {
      play_in_kernel<<<1, 1>>>(s, mistake, is_corrected, ++round);
      CHECK_EQUAL(hipDeviceSynchronize(), hipSuccess);
    } else {
      s->stale += play(s, mistake, is_corrected, ++round);
    }
    roc_shmem_barrier_all();
  }
  roc_shmem_int_sum_reduce(ROC_SHMEM_TEAM_WORLD, &s->stale_in_all, &s->stale, 1);
  return s->stale_in_all;
}

}  // namespace

int main() {
  roc_shmem_init();
  CHECK_EQUAL(roc_shmem_n_pes(), 3);
  auto *s = (Shared *)roc_shmem_calloc(1, sizeof(Shared));
  for (const bool in_kernel : {false, true}) {
    for (int i = flag_overtakes; i <= source_reused; i++) {
      current_case = names[i];
      // On a busy machine the reader may sleep through the moment, so it gets more chances than it normally needs.
      int stale = 0, rounds = 0;
      for (; stale < 3 && rounds < 500; rounds += 10) stale += stale_in(10, s, (Mistake)i, false, in_kernel);
      CHECK_THAT(stale >= 3, "only %d stale in %d rounds, in_kernel %d", stale, rounds, in_kernel);
      CHECK_EQUAL(stale_in(20, s, (Mistake)i, true, in_kernel), 0);
      if (roc_shmem_my_pe() == 0)
        printf("%s, %s: %d of %d stale\n", in_kernel ? "kernel" : "host", names[i], stale, rounds);
    }
  }
  roc_shmem_finalize();
}
