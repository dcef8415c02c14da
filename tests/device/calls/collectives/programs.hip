// Whole programs of collectives: any buffers, teams, streams, graphs and scopes, against the serial model.
#include <shmemx.h>
#include <unistd.h>

#include <deque>

#include "device/calls/harness/script.hpp"

namespace {

#define EACH_CALL(prefix, N, suffix, T, op, ...)                                                                 \
  T *dest = reinterpret_cast<T *>(s.dest), *source = reinterpret_cast<T *>(s.source);                            \
  switch (s.kind) {                                                                                              \
    case Kind::collect: return prefix##_##N##_collect##suffix(team, dest, source, s.count __VA_ARGS__);          \
    case Kind::fcollect: return prefix##_##N##_fcollect##suffix(team, dest, source, s.count __VA_ARGS__);        \
    case Kind::alltoall: return prefix##_##N##_alltoall##suffix(team, dest, source, s.count __VA_ARGS__);        \
    case Kind::alltoallv:                                                                                        \
      return prefix##_##N##_alltoallv##suffix(team, dest, s.dest_counts, s.dest_starts, source, s.source_counts, \
                                              s.source_starts __VA_ARGS__);                                      \
    case Kind::reduce: return prefix##_##N##_##op##_reduce##suffix(team, dest, source, s.count __VA_ARGS__);     \
    case Kind::reduce_scatter:                                                                                   \
      return prefix##_##N##_##op##_reduce_scatter##suffix(team, dest, source, s.count __VA_ARGS__);              \
    case Kind::inscan: return prefix##_##N##_sum_inscan##suffix(team, dest, source, s.count __VA_ARGS__);        \
    case Kind::exscan: return prefix##_##N##_sum_exscan##suffix(team, dest, source, s.count __VA_ARGS__);        \
    default: return roc_shmem_##N##_broadcast##suffix(team, dest, source, s.count, s.detail __VA_ARGS__);        \
  }
#define ON_STREAM(prefix, N, T, op) \
  [](roc_shmem_team_t team, const Step &s, hipStream_t stream) { EACH_CALL(prefix, N, _on_stream, T, op, , stream) }

struct Typed {
  Element element;
  int op;
  HostCall enqueue;
};

// Kernels make the calls of the first.
const Typed types[] = {{element_of<float>(), ROC_SHMEM_SUM, ON_STREAM(roc_shmem, float, float, sum)},
                       {element_of<hip_bfloat16>(), ROC_SHMEM_SUM, ON_STREAM(roc_shmem, bfloat16, hip_bfloat16, sum)},
                       {element_of<__half>(), ROC_SHMEM_MAX, ON_STREAM(shmemx, half, __half, max)},
                       {element_of<uint8_t>(), ROC_SHMEM_XOR, ON_STREAM(shmemx, uint8, uint8_t, xor)},
                       {element_of<short>(), ROC_SHMEM_MIN, ON_STREAM(roc_shmem, short, short, min)},
                       {element_of<double>(), ROC_SHMEM_PROD, ON_STREAM(shmemx, double, double, prod)}};

__device__ int call_from_grid(roc_shmem_team_t team, const Step &s){EACH_CALL(roc_shmem, float, _grid, float, sum, )}

// The last workgroup looks at each result at once, and so must find all of the others' work done.
__global__ void __launch_bounds__(128) play_in_grid(Steps script, int *wrong) {
  for (int i = 0; i < script.count; i++) {
    const Step &step = script.steps[i];
    if (call_from_grid(script.team, step)) *wrong = 1;
    for (size_t at = threadIdx.x * 61; blockIdx.x == gridDim.x - 1 && at < step.dest_bytes; at += blockDim.x * 61)
      if (step.dest[at] != step.expected[at]) *wrong = 1;
  }
}

struct Random {
  uint64_t state;
  size_t below(size_t limit) { return next_random(&state) % limit; }
};

// Any size up to the large ones, as likely in one octave as in another.
size_t random_count(Random &random, size_t size) {
  const size_t octave = random.below(job.small ? 13 : 18);
  return random.below((size_t{2} << octave) + 1) / size;
}

void add_random_calls(Script &script, const Typed &type, Random &random) {
  const Kind kinds[] = {Kind::broadcast, Kind::collect, Kind::fcollect,       Kind::alltoall, Kind::alltoallv,
                        Kind::reduce,    Kind::reduce,  Kind::reduce_scatter, Kind::inscan,   Kind::exscan};
  for (size_t calls = 1 + random.below(4); calls--;) {
    const Kind kind = kinds[random.below(std::size(kinds))];
    const bool may_be_in_place = kind == Kind::alltoall || kind >= Kind::reduce, in_place = random.below(2);
    const size_t count = random_count(random, type.element.size);
    const int root = int(random.below(64));
    script.add(kind, count,
               kind == Kind::broadcast                                ? root
               : kind == Kind::reduce || kind == Kind::reduce_scatter ? type.op
                                                                      : 0,
               may_be_in_place && in_place);
  }
}

void hold_back(hipStream_t stream) {
  CHECK_HIP(hipStreamAddCallback(
      stream, [](hipStream_t, hipError_t, void *) { usleep(3000); }, nullptr, 0));
}

// Takes a new team's counters to where they will wrap during its next few calls.
__global__ void wind_on([[maybe_unused]] roc_shmem_team_t handle) {
#if !RS_IS_HOST_PASS
  const detail::device::Team team(handle);
  detail::device::turn_of(team)->calls += 252 * RS_MAX_CHANNELS;
  for (auto &mesh : team.scratch()->steps)
    for (uint32_t &step : mesh) step = -3u;
#endif
}

// The PEs agree on the calls. Each chooses for itself where its buffers lie, which stream takes each call and whether a
// graph does, and which streams are late.
void run_program(uint64_t seed) {
  Random common = {seed}, own = {seed * 1000 + job.me + 1};
  const SubTeams teams;
  for (const roc_shmem_team_t team : {teams.all[2], teams.all[3]})
    if (roc_shmem_team_n_pes(team) > 1) wind_on<<<1, 1>>>(team);
  CHECK_HIP(hipDeviceSynchronize());
  const Stream streams[3];
  struct Part {
    Script script;
    const Typed &type;
    Steps steps;
    std::unique_ptr<Graph> graph;
  };
  std::deque<Part> parts;
  for (int i = 0; i < (job.small ? 3 : 6); i++) {
    const Typed &type = types[common.below(std::size(types))];
    const roc_shmem_team_t team = teams.all[common.below(2) ? 0 : common.below(5)];
    Part &part = parts.emplace_back(Part{Script(team, type.element), type, {}, nullptr});
    add_random_calls(part.script, type, common);
    // The direct protocol needs every member's buffers in the heap.
    part.steps = part.script.place(common.below(3) ? Memory(own.below(3)) : Memory::heap, own.below(16)).load();
    const hipStream_t stream = streams[own.below(3)];
    if (own.below(3) == 0 && part.steps.count)
      part.graph = std::make_unique<Graph>(stream, [&] { perform(part.steps, type.enqueue, stream); });
  }
  for (int pass = 0; pass < 2; pass++) {
    note("seed %d, pass %d", int(seed), pass);
    for (Part &part : parts) part.script.load(pass);
    for (const Part &part : parts) {
      const hipStream_t stream = streams[own.below(3)];
      if (own.below(3) == 0) hold_back(stream);
      if (part.graph) part.graph->launch(stream);
      for (int i = 0; i < part.steps.count && !part.graph; i++)
        perform({part.steps.team, part.steps.steps + i, 1}, part.type.enqueue, streams[own.below(3)]);
    }
    CHECK_HIP(hipDeviceSynchronize());
    for (const Part &part : parts) part.script.check(false);
  }
}

__global__ void sum_in_workgroup(float *values, size_t count) {
  roc_shmem_float_sum_reduce_wg(ROC_SHMEM_TEAM_WORLD, values, values, count);
}

// Each PE's second call would start first, on half of the PEs.
template <class Launch>
void check_two_at_once(Launch launch) {
  for (const size_t count : {size_t{1}, counts_for(sizeof(float)).large}) {
    const Array<float> first(std::vector<float>(count, 1), Memory::device),
        second(std::vector<float>(count, 100), Memory::device);
    const Stream streams[2];
    const auto sum = [&](int which, hipStream_t stream) {
      float *values = which ? second : first;
      roc_shmem_float_sum_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, values, values, count, stream);
    };
    launch(sum, streams);
    CHECK_HIP(hipDeviceSynchronize());
    first.expect(std::vector<float>(count, float(job.pes)));
    second.expect(std::vector<float>(count, 100.0f * float(job.pes)));
  }
}

// Every thread tells the next PE the round's number, and reads what the one before told its mirror image.
__global__ void meet_as_a_grid(int *slots, int rounds, int next, int *wrong) {
  const int threads = int(gridDim.x * blockDim.x), thread = int(blockIdx.x * blockDim.x + threadIdx.x);
  for (int round = 1; round <= rounds; round++) {
    int *set = slots + round % 2 * threads;
    roc_shmem_int_p(&set[thread], round, next);
    roc_shmem_barrier_all_grid();
    if (set[threads - 1 - thread] != round) *wrong = 1;
  }
}

template <class... Arguments>
void launch_together(void (*kernel)(Arguments...), int groups, int threads, std::decay_t<Arguments>... arguments) {
  void *addresses[] = {&arguments...};
  CHECK_EQUAL(roc_shmem_collective_launch(kernel, groups, threads, addresses, 0, nullptr), 0);
  CHECK_HIP(hipDeviceSynchronize());
}

}  // namespace

// TEST_SEEDS asks for more.
CASE(random_programs_match_the_model) {
  const char *wanted = getenv("TEST_SEEDS");
  const long seeds = wanted ? strtol(wanted, nullptr, 10) : job.small ? 2 : 4;
  for (long seed = 1; seed <= seeds; seed++) run_program(seed + 100 * job.pes);
}

// The team's scratch is used by turns, so a member two calls ahead would overwrite what another is still reading.
CASE(no_member_finishes_before_all_have_started) {
  const Array<int> started(1);
  int round = 0;
  for (const Kind kind : {Kind::broadcast, Kind::collect, Kind::fcollect, Kind::alltoall, Kind::reduce,
                          Kind::reduce_scatter, Kind::inscan})
    for (const size_t count : {size_t{0}, size_t{600}, size_t{job.small ? 0u : 9000u}}) {
      note("kind %d, count %zu", int(kind), count);
      Script script(ROC_SHMEM_TEAM_WORLD, types[0].element);
      const Steps steps = script.add(kind, count).load();
      const int late = job.pes - 1;
      round++;
      roc_shmem_sync_all();
      if (job.me == late) {
        usleep(20000);
        roc_shmem_int_p(started, round, late);
        roc_shmem_quiet();
      }
      perform(steps, types[0].enqueue, nullptr);
      CHECK_HIP(hipDeviceSynchronize());
      CHECK_EQUAL(roc_shmem_int_g(started, late), round);
    }
}

CASE(two_streams_keep_the_hosts_order) {
  check_two_at_once([](const auto &sum, const Stream *streams) {
    hold_back(streams[job.me % 2]);
    for (int which = 0; which < 2; which++) sum(which, streams[which]);
  });
}

CASE(two_graphs_keep_the_order_of_their_launches) {
  check_two_at_once([](const auto &sum, const Stream *streams) {
    const Graph second(streams[1], [&] { sum(1, streams[1]); }), first(streams[0], [&] { sum(0, streams[0]); });
    hold_back(streams[job.me % 2]);
    first.launch(streams[0]);
    second.launch(streams[1]);
    CHECK_HIP(hipDeviceSynchronize());
  });
}

CASE(a_workgroup_meets_a_stream_call) {
  const Counts counts = counts_for(sizeof(float));
  for (const size_t count : {counts.small, counts.medium, counts.large}) {
    const Array<float> values(std::vector<float>(count, float(job.me + 1)), Memory::device);
    if (job.me % 2)
      sum_in_workgroup<<<1, 70>>>(values, count);
    else
      roc_shmem_float_sum_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, values, values, count, nullptr);
    CHECK_HIP(hipDeviceSynchronize());
    values.expect(std::vector<float>(count, float(job.pes * (job.pes + 1)) / 2));
  }
}

// The PEs' grids differ.
CASE(grids_make_every_collective) {
  const Counts counts = counts_for(sizeof(float));
  Script script(ROC_SHMEM_TEAM_WORLD, types[0].element);
  for (const size_t count : {counts.small, counts.large / 4})
    for (int kind = 0; kind <= int(Kind::exscan); kind++)
      if (Kind(kind) != Kind::alltoalls) script.add(Kind(kind), count, Kind(kind) == Kind::broadcast);
  const Array<int> wrong(1, Memory::device);
  launch_together(play_in_grid, 3 - job.me % 2, 70, script.place(Memory::device, 0).load(), wrong.data());
  wrong.expect({0});
  script.check(false);
}

CASE(a_grids_barrier_completes_every_threads_puts) {
  const Array<int> slots(2 * 3 * 70), wrong(1, Memory::device);
  launch_together(meet_as_a_grid, 3, 70, slots.data(), job.small ? 2 : 5, job.ahead(1), wrong.data());
  wrong.expect({0});
}
