// Calls that meet queued work, waiting kernels and captures.
#include <sched.h>
#include <shmemx.h>
#include <unistd.h>

#include <atomic>
#include <deque>

#include "device/calls/harness/harness.hpp"

namespace {

const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD;
// Enough for every workgroup that a stream collective may have.
constexpr size_t large = 1 << 17;

// Holds a stream back, with no room on the GPU, until it is opened.
class Gate {
 public:
  void hold(hipStream_t stream) {
    const auto wait = [](void *is_open) {
      while (!*static_cast<std::atomic_bool *>(is_open)) usleep(100);
    };
    CHECK_HIP(hipLaunchHostFunc(stream, wait, &is_open_));
  }
  void open() { is_open_ = true; }

 private:
  std::atomic_bool is_open_{false};
};

int everybody() { return job.pes * (job.pes + 1) / 2; }

void sum_on(hipStream_t stream, roc_shmem_team_t team, int *values, size_t count) {
  CHECK_EQUAL(roc_shmem_int_sum_reduce_on_stream(team, values, values, count, stream), 0);
}

__global__ void occupy(unsigned *started, uint64_t *signal, uint64_t value) {
  if (threadIdx.x == 0) atomicAdd_system(started, 1u);
  roc_shmem_signal_wait_until_wg(signal, ROC_SHMEM_CMP_GE, value);
}

// Waiting workgroups, as many as fit the GPU and then `beyond` more, which end when `signal` reaches `value`.
struct Crowd {
  Array<unsigned> started{1, Memory::pinned};
  Array<uint64_t> signal{1};
  Stream stream;

  Crowd(int beyond, uint64_t value) {
    int groups;
    CHECK_EQUAL(roc_shmem_collective_launch_query_gridsize(occupy, 64, nullptr, 0, &groups), 0);
    roc_shmem_sync_all();
    occupy<<<groups + beyond, 64, 0, stream>>>(started.data(), signal.data(), value);
    while (int(__atomic_load_n(started.data(), __ATOMIC_ACQUIRE)) < groups + (beyond > 0)) sched_yield();
    roc_shmem_sync_all();
  }
};

__global__ void sum_in_workgroup(int *values) {
  roc_shmem_int_sum_reduce_wg(ROC_SHMEM_TEAM_WORLD, values, values, large);
}

}  // namespace

CASE(a_team_outlives_its_queued_calls) {
  const Array<int> value(std::vector<int>{job.me + 1});
  const Stream stream;
  Gate gate;
  {
    const Team all(0, 1, job.pes);
    gate.hold(stream);
    sum_on(stream, all, value, 1);
  }
  const Team alone(job.pes - 1, 1, 1);
  gate.open();
  CHECK_HIP(hipStreamSynchronize(stream));
  value.expect({everybody()});
}

// Half of the PEs hold the first four calls back, and the others the last four. Each stream has a hardware queue of its
// own.
CASE(waiting_calls_leave_room_for_others) {
  constexpr int teams = 8;
  const Array<int> values(std::vector<int>(teams * large, job.me + 1));
  std::deque<Team> made;
  hipStream_t streams[teams];
  int lowest, highest;
  Gate gate;
  CHECK_HIP(hipDeviceGetStreamPriorityRange(&lowest, &highest));
  for (int i = 0; i < teams; i++) {
    const roc_shmem_team_t team = i ? made.emplace_back(0, 1, job.pes) : world;
    CHECK_HIP(hipStreamCreateWithPriority(&streams[i], hipStreamNonBlocking, i < teams / 2 ? 0 : lowest));
    if ((i < teams / 2) == (job.me % 2 == 0)) gate.hold(streams[i]);
    sum_on(streams[i], team, values + i * large, large);
  }
  usleep(50000);  // for the calls that are not held to take their places
  gate.open();
  for (hipStream_t stream : streams) {
    CHECK_HIP(hipStreamSynchronize(stream));
    CHECK_HIP(hipStreamDestroy(stream));
  }
  values.expect(std::vector<int>(teams * large, everybody()));
}

CASE(one_free_workgroup_is_enough) {
  const Array<int> values(std::vector<int>(large, job.me + 1));
  const Crowd crowd(0, 1);
  const Stream stream;
  if (job.me == 0)
    sum_on(stream, world, values, large);
  else
    sum_in_workgroup<<<1, 64, 0, stream>>>(values.data());
  CHECK_HIP(hipStreamSynchronize(stream));
  roc_shmem_signal_set(crowd.signal, 1, job.me);
  roc_shmem_quiet();
  CHECK_HIP(hipStreamSynchronize(crowd.stream));
  values.expect(std::vector<int>(large, everybody()));
}

CASE(host_calls_need_no_room_on_the_gpu) {
  constexpr size_t rows = 4, row = 4096;
  const Array<int> halves(std::vector<int>{5, 6}), spread(2 * rows * row),
      packed(std::vector<int>(rows * row, 9), Memory::device);
  const Array<float> real(std::vector<float>{1.5f});
  shmemx_layout_t gaps;
  CHECK_EQUAL(shmemx_layout_vector(rows, row, 2 * row, SHMEMX_LAYOUT_OF(int), &gaps), 0);
  const Crowd crowd(40, 3);
  const int next = job.ahead(1);
  CHECK_EQUAL(roc_shmem_int_atomic_fetch_add(halves + 1, 10, next), 6);
  CHECK_EQUAL(roc_shmem_int_atomic_compare_swap(halves, 4, 0, next), 5);
  CHECK(roc_shmem_float_atomic_fetch_add(real, 1, next) == 1.5f);
  CHECK_EQUAL(shmemx_put_layout(spread, 1, gaps, packed, rows * row, SHMEMX_LAYOUT_OF(int), next), 0);
  roc_shmem_barrier_all();
  roc_shmem_signal_add(crowd.signal, 3, next);
  roc_shmem_barrier_all();
  // The helper kernels that found no room run now, and must do nothing.
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_barrier_all();
  halves.expect({5, 16});
  real.expect({2.5f});
  crowd.signal.expect({3});
  std::vector<int> expected(2 * rows * row);
  for (size_t i = 0; i < expected.size(); i++) expected[i] = i / row % 2 ? 0 : 9;
  spread.expect(expected);
  shmemx_layout_destroy(gaps);
}

// A framework warms up on a stream of its own, which it then destroys.
CASE(a_call_follows_a_graph_after_a_warm_up) {
  const Array<int> values(std::vector<int>{0, job.me + 1, 0});
  const Team team(0, 1, job.pes);
  const Stream first, second;
  {
    const Stream passing;
    sum_on(passing, team, values, 1);
    CHECK_HIP(hipStreamSynchronize(passing));
  }
  const Graph graph(first, [&] { sum_on(first, team, values + 1, 1); });
  Gate gate;
  gate.hold(first);
  graph.launch(first);
  CHECK_EQUAL(roc_shmem_int_max_reduce_on_stream(team, values + 2, values + 1, 1, second), 0);
  usleep(20000);  // for a call that was wrongly let through to run
  gate.open();
  CHECK_HIP(hipDeviceSynchronize());
  values.expect({0, everybody(), everybody()});
}

CASE(a_call_runs_while_the_last_stream_is_captured) {
  const Array<int> values(std::vector<int>(2, job.me + 1));
  const Stream captured, other;
  Gate gate;
  gate.hold(captured);
  sum_on(captured, world, values, 1);
  const Graph graph(captured,
                    [&] { CHECK_EQUAL(roc_shmem_int_max_reduce_on_stream(world, values + 1, values, 1, other), 0); });
  gate.open();
  CHECK_HIP(hipStreamSynchronize(other));
  values.expect({everybody(), everybody()});
}

CASE(a_spoiled_capture_ends_nothing) {
  const Array<int> value(std::vector<int>{job.me + 1});
  const Stream stream;
  hipGraph_t graph;
  CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipStreamSynchronize(stream) != hipSuccess);
  CHECK(roc_shmem_int_sum_reduce_on_stream(world, value, value, 1, stream) != 0);
  roc_shmem_int_put_on_stream(value, value, 1, job.ahead(1), stream);
  CHECK(hipStreamEndCapture(stream, &graph) != hipSuccess);
  (void)hipGetLastError();
  sum_on(stream, world, value, 1);
  CHECK_HIP(hipStreamSynchronize(stream));
  value.expect({everybody()});
}
