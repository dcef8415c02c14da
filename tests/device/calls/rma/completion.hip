// What the host's calls owe to kernels that have ended. These cases need PEs 0 and 1 to be two nodes of one machine.
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "device/calls/harness/harness.hpp"

namespace {

__global__ void put_one(roc_shmem_ctx_t context, long *word, long value) {
  roc_shmem_ctx_long_p(context, word, value, 1);
}

// Whether the call returns only after PE 1, which is stopped when a kernel puts to it, has gone on.
template <class Call>
bool waits_for_stopped_peer(pid_t peer, roc_shmem_ctx_t context, long *word, Call call) {
  std::atomic<bool> is_stopped{true};
  CHECK(kill(peer, SIGSTOP) == 0);
  usleep(50000);
  put_one<<<1, 1>>>(context, word, 7);
  CHECK_HIP(hipDeviceSynchronize());
  std::thread waker([&] {
    usleep(150000);
    is_stopped = false;
    kill(peer, SIGCONT);
  });
  call();
  const bool has_waited = !is_stopped;
  waker.join();
  return has_waited;
}

}  // namespace

CASE(host_calls_complete_what_kernels_sent) {
  const std::vector<pid_t> processes = gather(std::vector<pid_t>{getpid()});
  const Array<long> word(1);
  const Team alone(0, 1, 1);
  roc_shmem_barrier_all();
  if (job.me == 0) {
    const int target = 1;
    roc_shmem_ctx_t context;
    CHECK_EQUAL(roc_shmem_ctx_create(0, &context), 0);
    const auto waits = [&](auto call) { return waits_for_stopped_peer(processes[1], context, word, call); };
    CHECK(waits([&] { roc_shmem_ctx_quiet(context); }));
    CHECK(waits([&] { roc_shmem_ctx_pe_quiet(context, &target, 1); }));
    CHECK(waits([&] { roc_shmem_pe_quiet(&target, 1); }));
    CHECK(waits([&] { roc_shmem_ctx_fence(context); }));
    CHECK(waits([&] { roc_shmem_ctx_barrier(context, alone); }));
    CHECK(waits([&] { roc_shmem_ctx_destroy(context); }));
  }
  roc_shmem_barrier_all();
}

// Were the first two to wait for PE 1, it would never go on.
CASE(host_calls_leave_other_contexts_and_targets_alone) {
  const std::vector<pid_t> processes = gather(std::vector<pid_t>{getpid()});
  const Array<long> word(1);
  roc_shmem_barrier_all();
  if (job.me == 0) {
    roc_shmem_ctx_t contexts[3];
    for (roc_shmem_ctx_t &context : contexts) CHECK_EQUAL(roc_shmem_ctx_create(0, &context), 0);
    CHECK(kill(processes[1], SIGSTOP) == 0);
    put_one<<<1, 1>>>(contexts[0], word, 7);
    CHECK_HIP(hipDeviceSynchronize());
    roc_shmem_ctx_quiet(contexts[2]);
    roc_shmem_ctx_pe_quiet(contexts[0], &job.me, 1);
    CHECK(kill(processes[1], SIGCONT) == 0);
    for (const roc_shmem_ctx_t &context : contexts) roc_shmem_ctx_destroy(context);
  }
  roc_shmem_barrier_all();
  word.expect({job.me == 1 ? 7 : 0});
}
