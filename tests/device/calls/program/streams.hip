// Stream-ordered calls, their capture in graphs, and collective launch.
#include <sched.h>
#include <shmemx.h>

#include "device/calls/harness/script.hpp"

namespace {

__global__ void add_one(int *dest, const int *source, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    dest[i] = source[i] + 1;
}

// Passes `outgoing` to the next PE, where a kernel adds one to it and makes it the new `outgoing`.
struct Relay {
  size_t count;
  Array<int> outgoing, incoming;
  Array<uint64_t> signal;

  explicit Relay(size_t elements) : count(elements), outgoing(numbers(job.me, 0)), incoming(count), signal(1) {}

  std::vector<int> numbers(int pe, int added) const {
    std::vector<int> values(count);
    for (size_t i = 0; i < count; i++) values[i] = int(i * 8 + pe) * 100 + added;
    return values;
  }

  void enqueue(int way, hipStream_t stream) const {
    const int next = job.ahead(1);
    if (way == 0) {
      roc_shmem_int_put_on_stream(incoming, outgoing, count, next, stream);
      roc_shmem_barrier_all_on_stream(stream);
    } else if (way == 4) {
      roc_shmem_int_put_nbi_on_stream(incoming, outgoing, count, next, stream);
      roc_shmem_barrier_all_on_stream(stream);
    } else if (way == 5) {
      shmemx_getmem_nbi_on_stream(incoming, outgoing, count * sizeof(int), job.behind(1), stream);
      shmemx_quiet_on_stream(stream);
      shmemx_sync_all_on_stream(stream);
    } else if (way == 6) {
      shmemx_int_put_signal_nbi_on_stream(incoming, outgoing, count, signal, 5, SHMEM_SIGNAL_SET, next, stream);
      roc_shmem_uint64_wait_until_on_stream(signal, ROC_SHMEM_CMP_GT, 4, stream);
      shmemx_signal_set_on_stream(signal, 0, job.me, stream);
      shmemx_quiet_on_stream(stream);
    } else if (way == 1) {
      roc_shmem_getmem_on_stream(incoming, outgoing, count * sizeof(int), job.behind(1), stream);
      roc_shmem_sync_all_on_stream(stream);
    } else {
      if (way == 2) {
        roc_shmem_int_put_signal_on_stream(incoming, outgoing, count, signal, 5, ROC_SHMEM_SIGNAL_ADD, next, stream);
      } else {
        roc_shmem_putmem_on_stream(incoming, outgoing, count * sizeof(int), next, stream);
        roc_shmem_quiet_on_stream(stream);
        roc_shmem_signal_add_on_stream(signal, 5, next, stream);
      }
      roc_shmem_signal_wait_until_on_stream(signal, ROC_SHMEM_CMP_EQ, 5, stream);
      roc_shmem_signal_set_on_stream(signal, 0, job.me, stream);
    }
    add_one<<<2, 64, 0, stream>>>(outgoing.data(), incoming.data(), count);
    roc_shmem_barrier_on_stream(ROC_SHMEM_TEAM_WORLD, stream);
  }

  void check(int passes) const { outgoing.expect(numbers(job.behind(passes), passes)); }
};
constexpr int ways = 7;

int enqueue_step(roc_shmem_team_t team, const Step &s, hipStream_t stream) {
  float *dest = reinterpret_cast<float *>(s.dest), *source = reinterpret_cast<float *>(s.source);
  switch (s.kind) {
    case Kind::broadcast: return roc_shmem_float_broadcast_on_stream(team, dest, source, s.count, s.detail, stream);
    case Kind::collect: return roc_shmem_float_collect_on_stream(team, dest, source, s.count, stream);
    case Kind::fcollect: return roc_shmem_fcollect_on_stream(team, dest, source, s.count, stream);
    case Kind::alltoall: return roc_shmem_alltoallmem_on_stream(team, dest, source, s.count * sizeof(float), stream);
    case Kind::inscan: return roc_shmem_float_sum_inscan_on_stream(team, dest, source, s.count, stream);
    case Kind::exscan: return roc_shmem_float_sum_exscan_on_stream(team, dest, source, s.count, stream);
    case Kind::reduce: return roc_shmem_float_sum_reduce_on_stream(team, dest, source, s.count, stream);
    default:
      return roc_shmem_ctx_float_sum_reduce_scatter_on_stream(ROC_SHMEM_CTX_DEFAULT, team, dest, source, s.count,
                                                              stream);
  }
}

void add_collectives(Script &script, size_t count) {
  script.add(Kind::broadcast, count, 1).add(Kind::reduce, count, ROC_SHMEM_SUM, true);
  for (Kind kind : {Kind::collect, Kind::fcollect, Kind::alltoall}) script.add(kind, count);
  for (Kind kind : {Kind::reduce, Kind::reduce_scatter, Kind::inscan, Kind::exscan})
    script.add(kind, count, ROC_SHMEM_SUM);
}

// Ends only if all its workgroups run at once, and then only when `released` says so.
__global__ void hold_the_gpu(unsigned *arrived, int *running, long *released) {
  if (threadIdx.x == 0) {
    if (atomicAdd(arrived, 1u) == gridDim.x - 1) detail::arch::store(running, 1);
    __threadfence_system();
    roc_shmem_long_wait_until(released, ROC_SHMEM_CMP_NE, 0);
  }
  __syncthreads();
}

struct Holding {
  Array<unsigned> arrived{1, Memory::device};
  Array<int> running{1, Memory::pinned};
  Array<long> released{1};
  Stream stream;
  int largest = 0;
  const dim3 block = job.small ? 256 : 64;

  Holding() {
    CHECK_EQUAL(roc_shmem_collective_launch_query_gridsize(hold_the_gpu, block, nullptr, 0, &largest), 0);
    CHECK(largest > 0);
    roc_shmem_sync_all();
  }
  int launch(int groups) {
    void *pointers[] = {arrived.data(), running.data(), released.data()};
    void *arguments[] = {&pointers[0], &pointers[1], &pointers[2]};
    return roc_shmem_collective_launch(hold_the_gpu, groups, block, arguments, 0, stream);
  }
};

}  // namespace

CASE(transfers_keep_stream_order) {
  const Counts counts = counts_for(sizeof(int));
  const Stream stream;
  for (size_t count : {counts.small, counts.large * (job.small ? 1 : 5)}) {
    note("%zu elements", count);
    const Relay relay(count);
    roc_shmem_sync_all();
    for (int way = 0; way < ways; way++) relay.enqueue(way, stream);
    CHECK_HIP(hipStreamSynchronize(stream));
    relay.check(ways);
  }
}

// Nothing on the stream can finish until the host, having made every call, sends the signal itself.
CASE(stream_calls_do_not_block) {
  const Relay relay(100);
  const Array<uint64_t> gate(1);
  const Stream stream;
  roc_shmem_sync_all();
  // Some runtimes load a kernel at its first launch, and wait for the GPU to do so.
  for (int way = 0; way < ways; way++) relay.enqueue(way, stream);
  CHECK_HIP(hipStreamSynchronize(stream));
  roc_shmem_signal_wait_until_on_stream(gate, ROC_SHMEM_CMP_GE, 1, stream);
  for (int way = 0; way < ways; way++) relay.enqueue(way, stream);
  CHECK_EQUAL(hipStreamQuery(stream), hipErrorNotReady);
  (void)hipGetLastError();
  roc_shmem_sync_all();
  roc_shmem_signal_set(gate, 1, job.ahead(1));
  roc_shmem_quiet();
  CHECK_HIP(hipStreamSynchronize(stream));
  relay.check(2 * ways);
}

// As bits of another type of its size, the first value would already be above the second.
template <class T>
static void check_typed_wait(void (*wait)(T *, int, T, hipStream_t), T first, T threshold, T last) {
  const Array<T> variable(std::vector<T>{first});
  const Stream stream;
  wait(variable, ROC_SHMEM_CMP_EQ, first, stream);
  CHECK_HIP(hipStreamSynchronize(stream));
  wait(variable, ROC_SHMEM_CMP_GT, threshold, stream);
  roc_shmem_sync_all();
  CHECK_EQUAL(hipStreamQuery(stream), hipErrorNotReady);
  (void)hipGetLastError();
  roc_shmem_sync_all();
  roc_shmem_p(variable.data(), last, job.ahead(1));
  roc_shmem_quiet();
  CHECK_HIP(hipStreamSynchronize(stream));
  variable.expect({last});
}

CASE(typed_waits_hold_a_stream) {
  check_typed_wait<signed char>(roc_shmem_schar_wait_until_on_stream, -1, 1, 2);
  check_typed_wait<unsigned short>(roc_shmem_wait_until_on_stream, 1, 0x8000, 0xffff);
  check_typed_wait<float>(roc_shmem_float_wait_until_on_stream, -2.5f, -1.5f, -1);
  check_typed_wait<double>([](double *ivar, int cmp, double value,
                              hipStream_t stream) { shmemx_double_wait_until_on_stream(ivar, cmp, value, stream); },
                           -2.5, -1.5, -1);
}

CASE(collectives_on_streams) {
  const Counts counts = counts_for(sizeof(float));
  const SubTeams teams;
  for (int team = 0; team < 5; team++) {
    note("team %d", team);
    Script script(teams.all[team], element_of<float>());
    add_collectives(script, team % 2 ? counts.small : counts.medium);
    if (team == 0) add_collectives(script, counts.large);
    if (team == 0) add_collectives(script, counts.small);
    perform_and_check(script, enqueue_step);
    // On the PEs outside the team, these are calls on the invalid team, and do nothing.
    roc_shmem_team_sync_on_stream(teams.all[team], nullptr);
    roc_shmem_barrier_on_stream(teams.all[team], nullptr);
    CHECK_HIP(hipDeviceSynchronize());
  }
}

CASE(every_operator_on_streams){
#define CHECK_REDUCTION(name, T, suffix, op, ...)                                                                      \
  {                                                                                                                    \
    note("%s", #name #suffix);                                                                                         \
    Script script(ROC_SHMEM_TEAM_WORLD, element_of<T>());                                                              \
    perform_and_check(script.add(Kind::reduce, 99, op), [](roc_shmem_team_t team, const Step &s, hipStream_t stream) { \
      T *dest = reinterpret_cast<T *>(s.dest), *source = reinterpret_cast<T *>(s.source);                              \
      return roc_shmem_##name##suffix##_reduce_on_stream(team, dest, source, s.count, stream);                         \
    });                                                                                                                \
  }
    RS_REDUCTIONS_OF(RS_UNSIGNED_SHORTS, RS_SIGNED_WORDS, SMALL_FLOAT_TYPES, CHECK_REDUCTION, )
        CHECK_REDUCTION(double, double, _prod, ROC_SHMEM_PROD, )}

CASE(graphs_replay_transfers) {
  const Relay relay(job.small ? 100 : 5000);
  const Stream stream;
  const Graph graph(stream, [&] {
    for (int way = 0; way < ways; way++) relay.enqueue(way, stream);
  });
  relay.check(0);
  roc_shmem_sync_all();
  for (int replay = 0; replay < 3; replay++) graph.launch(stream);
  CHECK_HIP(hipStreamSynchronize(stream));
  relay.check(3 * ways);
}

// The calls made between replays move the team's epoch on, so one fixed at capture would be stale.
CASE(graphs_replay_collectives) {
  const Counts counts = counts_for(sizeof(float));
  Script script(ROC_SHMEM_TEAM_WORLD, element_of<float>());
  add_collectives(script, counts.small);
  script.add(Kind::reduce, counts.large, ROC_SHMEM_SUM).add(Kind::fcollect, counts.medium);
  const Steps steps = script.load();
  const Stream stream;
  const Graph graph(stream, [&] { perform(steps, enqueue_step, stream); });
  for (int replay = 1; replay <= 3; replay++) {
    note("replay %d", replay);
    script.load(replay);
    roc_shmem_sync_all_on_stream(stream);
    graph.launch(stream);
    CHECK_HIP(hipStreamSynchronize(stream));
    script.check(false);
  }
}

CASE(host_atomics_complete_beside_the_largest_grid) {
  const Array<int> counter(1);
  Holding holding;
  CHECK_EQUAL(holding.launch(holding.largest), 0);
  while (!__atomic_load_n(holding.running.data(), __ATOMIC_ACQUIRE)) sched_yield();
  roc_shmem_barrier_all();
  for (int i = 0; i < 3; i++) CHECK_EQUAL(roc_shmem_int_atomic_fetch_inc(counter, job.ahead(1)), i);
  roc_shmem_barrier_all();
  roc_shmem_long_atomic_inc(holding.released, job.ahead(1));
  roc_shmem_quiet();
  CHECK_HIP(hipStreamSynchronize(holding.stream));
  CHECK_EQUAL(holding.arrived.values()[0], holding.largest);
}

CASE(one_grid_too_large_is_refused_on_every_pe) {
  Holding holding;
  CHECK(holding.launch(job.me == job.pes - 1 ? holding.largest + 1 : 1) != 0);
  CHECK_HIP(hipStreamSynchronize(holding.stream));
  CHECK_EQUAL(holding.arrived.values()[0], 0);
}
