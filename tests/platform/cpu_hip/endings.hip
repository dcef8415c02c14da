// How a process ends or forks while kernels run.
#include <signal.h>

#include <thread>

#include "harness.hpp"

namespace {

__global__ void trap_once() {
  if (blockIdx.x == 2 && threadIdx.y == 3) hip_cpu_trap();
}

__global__ void mix_barriers() { threadIdx.x % 2 ? __syncthreads() : hip_cpu_wave_barrier(); }

__global__ void exit_once(const int *never) {
  if (blockIdx.x == 0 && threadIdx.x == 5) exit(7);
  await(never, 1);
}

int *never_set;

// Its hipFree waits for kernels that never end.
void free_at_exit() {
  OK(hipMallocManaged(&never_set, sizeof *never_set));
  atexit([] { printf("%s in kernel=%d\n", hipGetErrorName(hipFree(never_set)), hip_cpu_in_kernel()); });
}

ROLE(trap) { trap_once<<<4, dim3(1, 4)>>>(); }
ROLE(deadlock) { mix_barriers<<<1, 8>>>(); }

ROLE(exit_from_host) {
  free_at_exit();
  hold<<<20, 64>>>(never_set);
  settle();
  exit(6);
}

ROLE(exit_from_kernel) {
  free_at_exit();
  exit_once<<<4, 64>>>(never_set);
}

CASE(endings) {
  // These two spend their time waiting.
  std::thread from_host([] {
    const Outcome outcome = run_role("exit_from_host");
    CHECK(outcome.exited(6) && outcome.said("hipErrorDeinitialized"));
  });
  const Outcome from_kernel = run_role("exit_from_kernel");
  CHECK(from_kernel.exited(7) && from_kernel.said("hipErrorDeinitialized in kernel=0"));
  from_host.join();

  const Outcome trap = run_role("trap"), deadlock = run_role("deadlock");
  CHECK(trap.killed(SIGABRT) && trap.said("trapped in workgroup (2, 0, 0), work-item (0, 3, 0)"));
  CHECK(deadlock.killed(SIGABRT) && deadlock.said("deadlocked"));
}

CASE(fork) {
  Pinned<> gate;
  int *word, value = 9, status = -1;
  OK(hipMalloc(&word, sizeof *word));
  OK(hipMemcpy(word, &value, sizeof value, hipMemcpyHostToDevice));
  hold<<<2, 64>>>(gate.data);
  add<<<1, 1>>>(word, 1);
  const pid_t child = fork();
  if (child == 0) _exit(hipFree(word) == hipErrorNotInitialized ? 0 : 1);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  store(gate.data, 1);
  OK(hipMemcpy(&value, word, sizeof value, hipMemcpyDeviceToHost));
  CHECK(value == 10);
  OK(hipFree(word));
}

}  // namespace
