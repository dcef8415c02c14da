// Kernels that end the job. Each such case is a job of its own, judged by its status and what it prints.
#ifndef TESTS_DEVICE_ENDINGS_HPP
#define TESTS_DEVICE_ENDINGS_HPP

#include "device/calls/harness/harness.hpp"

namespace {

enum Ending { exit_with_7, same_lock, absent_pe, private_address, past_the_heap };

// The last PE ends the job while the others' kernels wait for ever.
struct End {
  Job job;
  Ending ending;
  long *word, *not_symmetric;

  __device__ void operator()(Caller<per_thread> self) const {
    if (job.me != job.pes - 1) roc_shmem_long_wait_until(word, ROC_SHMEM_CMP_EQ, -1);
    if (ending == same_lock) roc_shmem_set_lock(word);
    if (self.index != 1) return;
    if (ending == exit_with_7) roc_shmem_global_exit(7);
    if (ending == absent_pe) roc_shmem_long_p(word, 1, 99);
    if (ending == private_address) roc_shmem_long_atomic_add(not_symmetric, 1, 0);
    if (ending == past_the_heap) roc_shmem_long_get(word, word, size_t(1) << 40, 0);
  }
};

void end_by(Ending ending) {
  const Array<long> word(1), not_symmetric(1, Memory::device);
  roc_shmem_sync_all();
  Verdict *verdict = new_verdict(__FILE__, per_thread);
  start_body<per_thread>(End{job, ending, word, not_symmetric}, {dim3(1), dim3(2)}, verdict, nullptr);
  finish_bodies();
  // The proxy finds the fault in a call that does not wait for it, so the job ends by the next quiet.
  roc_shmem_quiet();
  CHECK_THAT(false, "%s", "the job went on");
}

}  // namespace

#endif
