// Which workgroups run when, and on how much of the machine.
#include <sched.h>

#include "harness.hpp"

namespace {

__global__ void occupy(int *arrived, const int *gate) {
  if (threadIdx.x == 0) __hip_atomic_fetch_add(arrived, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  await(gate, 1);
}

CASE(residency) {
  int per_unit = 0;
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, occupy, 64, 0));
  const int limit = per_unit * attribute(hipDeviceAttributeMultiprocessorCount);
  Pinned<> arrived, gate;
  Stream first, second;
  occupy<<<limit, 64, 0, first>>>(arrived.data, gate.data);
  occupy<<<3, 64, 0, second>>>(arrived.data, gate.data);
  await(arrived.data, limit);
  settle();
  CHECK(load(arrived.data) == limit);
  store(gate.data, 1);
  OK(hipDeviceSynchronize());
  CHECK(*arrived.data == limit + 3);

  void *arguments[] = {&arrived.data, &gate.data};
  FAILS(hipErrorCooperativeLaunchTooLarge, hipLaunchCooperativeKernel(occupy, limit + 1, 1, arguments, 0, first));
}

CASE(priority) {
  int least, greatest;
  OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  const int limit = attribute(hipDeviceAttributeMultiprocessorCount);
  Pinned<> arrived, gates(2), order;
  Stream most, last, ordinary, urgent(hipStreamNonBlocking, greatest);
  if (limit > 1) occupy<<<limit - 1, 1, 0, most>>>(arrived.data, &gates.data[0]);
  occupy<<<1, 1, 0, last>>>(arrived.data, &gates.data[1]);
  await(arrived.data, limit);
  append_digit<<<1, 1, 0, ordinary>>>(order.data, 2);
  append_digit<<<1, 1, 0, urgent>>>(order.data, 1);
  store(&gates.data[1], 1);
  OK(hipStreamSynchronize(ordinary));
  CHECK(load(order.data) == 12);
  store(&gates.data[0], 1);
}

double cpu_share_over(unsigned microseconds) {
  const clock_t start = clock();
  usleep(microseconds);
  return static_cast<double>(clock() - start) / CLOCKS_PER_SEC / (microseconds * 1e-6);
}

CASE(idling) {
  Pinned<> gate;
  hold<<<1, 1>>>(gate.data);
  CHECK(cpu_share_over(100000) < 0.5);
  store(gate.data, 1);
  OK(hipDeviceSynchronize());
  CHECK(cpu_share_over(100000) < 0.05);
}

__global__ void count_cores(int *count) {
  cpu_set_t cores;
  CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
  *count = CPU_COUNT(&cores);
}

ROLE(bound_to_one_core) {
  cpu_set_t cores;
  CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
  const int available = CPU_COUNT(&cores);
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
  Pinned<> count;
  count_cores<<<1, 1>>>(count.data);
  OK(hipDeviceSynchronize());
  CHECK(*count.data >= available);
}

CASE(affinity) { CHECK(run_role("bound_to_one_core").exited(0)); }

}  // namespace
