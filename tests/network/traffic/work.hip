// What calls cost on the 8 PEs of a node, in fences, atomics, reads of host memory, bytes and event calls.
#include "job.hpp"

namespace {

const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD;
constexpr size_t threads = 512, row = 3584, mebi = 1 << 20;  // a row of floats is 14 KiB

struct Buffers {
  float *dest = static_cast<float *>(roc_shmem_calloc(8 * mebi, 1)),
        *source = static_cast<float *>(roc_shmem_calloc(8 * mebi, 1));
  uint64_t *signal = static_cast<uint64_t *>(roc_shmem_calloc(1, sizeof(uint64_t)));
  int next = (roc_shmem_my_pe() + 1) % roc_shmem_n_pes();

  void free() const {
    for (void *block : {(void *)dest, (void *)source, (void *)signal}) roc_shmem_free(block);
  }
};

template <class Calls>
hip_cpu_work work_of(Calls calls) {
  roc_shmem_barrier_all();
  hip_cpu_start_counting();
  calls();
  CHECK_HIP(hipDeviceSynchronize());
  return hip_cpu_stop_counting();
}

struct Budget {
  uint64_t fences, atomics, host_reads;
};

// Exactly: a fence too few is a fault too.
void expect(const char *name, const hip_cpu_work &work, Budget budget) {
  if (roc_shmem_my_pe() == 0)
    printf("%s: %d fences, %d atomics, %d reads of host memory\n", name, int(work.fences), int(work.atomics),
           int(work.host_reads));
  CHECK_THAT(work.launches == 1 && work.fences == budget.fences && work.atomics == budget.atomics &&
                 work.host_reads == budget.host_reads,
             "%s: %d launches, %d fences, %d atomics and %d reads of host memory", name, int(work.launches),
             int(work.fences), int(work.atomics), int(work.host_reads));
}

template <class Body>
__global__ void run_body(Body body, Buffers buffers) {
  body(buffers);
}

#define IN_WORKGROUP(name, budget, ...)                                                                             \
  expect(name, work_of([&] { run_body<<<1, threads>>>([](const Buffers &b) { (void)b, __VA_ARGS__; }, buffers); }), \
         budget)

// A collective takes its team's turn and counts itself with an atomic each, and its last fence is the acquire that lets
// the caller read what peers had completed. Where failures return, as here, one thread reads the job's status from the
// host.
void kernels_keep_their_budgets() {
  const Buffers buffers;
  const Budget barrier = {2, 2, 0}, in_packets = {1, 2, 1}, one_fence = {1, 0, 0}, two_fences = {2, 0, 0};
  IN_WORKGROUP("barrier_all_wg", barrier, roc_shmem_barrier_all_wg());
  IN_WORKGROUP("sync_all_wg", barrier, roc_shmem_sync_all_wg());
  IN_WORKGROUP("sum_reduce_wg of a row", in_packets, roc_shmem_float_sum_reduce_wg(world, b.dest, b.source, row));
  IN_WORKGROUP("sum_reduce_wg in two hops", in_packets,
               roc_shmem_float_sum_reduce_wg(world, b.dest, b.source, 4 * row));
  IN_WORKGROUP("sum_reduce_scatter_wg", in_packets,
               roc_shmem_float_sum_reduce_scatter_wg(world, b.dest, b.source, row / 8));
  IN_WORKGROUP("fcollect_wg", in_packets, roc_shmem_float_fcollect_wg(world, b.dest, b.source, row / 8));
  IN_WORKGROUP("alltoall_wg", in_packets, roc_shmem_float_alltoall_wg(world, b.dest, b.source, row / 8));
  IN_WORKGROUP("broadcast_wg", in_packets, roc_shmem_float_broadcast_wg(world, b.dest, b.source, row, 1));
  IN_WORKGROUP("putmem_signal_wg and a wait", two_fences,
               roc_shmem_putmem_signal_wg(b.dest, b.source, 4 * row, b.signal, 1, ROC_SHMEM_SIGNAL_SET, b.next),
               roc_shmem_signal_wait_until_wg(b.signal, ROC_SHMEM_CMP_EQ, 1));
  IN_WORKGROUP("putmem_nbi_wg and quiet_wg", one_fence, roc_shmem_putmem_nbi_wg(b.dest, b.source, 4 * row, b.next),
               roc_shmem_quiet_wg());
  IN_WORKGROUP("fence_wg", one_fence, roc_shmem_fence_wg());
  IN_WORKGROUP("getmem_wg", one_fence, roc_shmem_getmem_wg(b.dest, b.source, 4 * row, b.next));
  IN_WORKGROUP("test_wg", one_fence, roc_shmem_uint64_test_wg(b.signal, ROC_SHMEM_CMP_EQ, 1));
  // Each wavefront is a caller of its own here.
  IN_WORKGROUP("quiet_wave", (Budget{threads / warpSize, 0, 0}), roc_shmem_quiet_wave());

  // The wait misses a few times.
  const hip_cpu_work work = work_of([&] {
    run_body<<<1, 128>>>(
        [](const Buffers &b) {
          if (threadIdx.x == 0) roc_shmem_signal_wait_until(b.signal, ROC_SHMEM_CMP_EQ, 2);
          for (int i = 0; i < 20 && threadIdx.x == 127; i++) hip_cpu_yield();
          if (threadIdx.x == 127) roc_shmem_uint64_p(b.signal, 2, roc_shmem_my_pe());
        },
        buffers);
  });
  expect("a short wait", work, one_fence);
  CHECK_EQUAL(work.long_waits, 0);
  buffers.free();
}

#define ON_STREAM(budget, call, ...) \
  expect(#call, work_of([&] { roc_shmem_##call##_on_stream(__VA_ARGS__, nullptr); }), budget)

void streams_keep_their_budgets() {
  const Buffers b;
  const Budget in_packets = {0, 2, 0}, barrier = {2, 2, 0};
  ON_STREAM(barrier, barrier, world);
  for (const size_t floats : {size_t{256}, row, 4 * row}) {
    ON_STREAM(in_packets, float_sum_reduce, world, b.dest, b.source, floats);
    ON_STREAM(in_packets, float_sum_reduce_scatter, world, b.dest, b.source, floats / 8);
    ON_STREAM(in_packets, float_fcollect, world, b.dest, b.source, floats / 8);
    ON_STREAM(in_packets, float_alltoall, world, b.dest, b.source, floats / 8);
    ON_STREAM(in_packets, float_broadcast, world, b.dest, b.source, floats, 1);
  }
  ON_STREAM(in_packets, float_sum_reduce_rmsnorm, world, b.dest, b.dest + row, b.source, b.source + row, b.source, 1,
            row, 1.0f);
  b.free();
}

// A channel has two steps, each with a release and an acquire. The least traffic is to read each source once, and write
// each dest once. The figure is the mean over the PEs.
void large_calls_copy_nothing() {
  const Buffers b;
  constexpr size_t floats = 2 * mebi, block = floats / 8, channels = 4;
  const auto check = [&](const char *name, double buffers, auto call) {
    const hip_cpu_work work = work_of(call);
    double ratio = double(work.bytes) / (buffers * floats * sizeof(float));
    roc_shmem_double_avg_reduce(world, &ratio, &ratio, 1);
    if (roc_shmem_my_pe() == 0)
      printf("%s of 8 MiB: %.3f of the least memory traffic, %d fences\n", name, ratio, int(work.fences));
    CHECK_THAT(ratio >= 1 && ratio < 1.15 && work.fences == 4 * channels && !work.host_reads, "%s: %.3f, and %d fences",
               name, ratio, int(work.fences));
  };
  check("sum", 2, [&] { roc_shmem_float_sum_reduce_on_stream(world, b.dest, b.source, floats, nullptr); });
  check("reduce-scatter", 1.125,
        [&] { roc_shmem_float_sum_reduce_scatter_on_stream(world, b.dest, b.source, block, nullptr); });
  check("fcollect", 1.125, [&] { roc_shmem_float_fcollect_on_stream(world, b.dest, b.source, block, nullptr); });
  check("alltoall", 2, [&] { roc_shmem_float_alltoall_on_stream(world, b.dest, b.source, block, nullptr); });
  check("broadcast", 1, [&] { roc_shmem_float_broadcast_on_stream(world, b.dest, b.source, floats, 3, nullptr); });
  b.free();
}

void order_is_free_on_one_stream() {
  const Buffers b;
  hipStream_t streams[2];
  for (hipStream_t &stream : streams) CHECK_HIP(hipStreamCreate(&stream));
  const auto sum_often = [&](hipStream_t stream) {
    for (int i = 0; i < 100; i++) roc_shmem_float_sum_reduce_on_stream(world, b.dest, b.source, 2, stream);
  };
  for (hipStream_t stream : streams) CHECK_EQUAL(work_of([&] { sum_often(stream); }).event_calls, 1);

  hipGraph_t graph;
  size_t nodes;
  CHECK_HIP(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
  sum_often(streams[0]);
  CHECK_HIP(hipStreamEndCapture(streams[0], &graph));
  CHECK_HIP(hipGraphGetNodes(graph, nullptr, &nodes));
  CHECK_EQUAL(nodes, 102);
  CHECK_HIP(hipGraphDestroy(graph));
  for (hipStream_t stream : streams) CHECK_HIP(hipStreamDestroy(stream));
  b.free();
}

CASES(TEST_CASE(kernels_keep_their_budgets), TEST_CASE(streams_keep_their_budgets), TEST_CASE(large_calls_copy_nothing),
      TEST_CASE(order_is_free_on_one_stream));

}  // namespace
