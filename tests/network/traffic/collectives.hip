// What collectives cost: launches, hops, and bytes on each link of a node and between nodes.
#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>
#include <vector>

#include "job.hpp"

namespace {

const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD;
constexpr int node_size = 8;
// Too many for packets, in any call.
constexpr size_t most_floats = 1 << 20;

// Ordinary device memory, as a framework has it.
struct Buffers {
  Buffers() {
    for (float **buffer : {&dest, &source}) CHECK_HIP(hipMalloc((void **)buffer, most_floats * sizeof(float)));
    CHECK_HIP(hipMemset(source, 0, most_floats * sizeof(float)));
  }
  Buffers(const Buffers &) = delete;
  ~Buffers() {
    for (float *buffer : {dest, source}) CHECK_HIP(hipFree(buffer));
  }
  float *dest = nullptr, *source = nullptr;
};

enum Call { reduce, reduce_scatter, fcollect, alltoall, inscan, broadcast, collect, calls };

// `floats` is the size of the larger buffer.
void enqueue(int call, const Buffers &b, size_t floats) {
  const size_t block = floats / roc_shmem_n_pes();
  if (call == reduce) roc_shmem_float_sum_reduce_on_stream(world, b.dest, b.source, floats, nullptr);
  if (call == reduce_scatter) roc_shmem_float_sum_reduce_scatter_on_stream(world, b.dest, b.source, block, nullptr);
  if (call == fcollect) roc_shmem_float_fcollect_on_stream(world, b.dest, b.source, block, nullptr);
  if (call == alltoall) roc_shmem_float_alltoall_on_stream(world, b.dest, b.source, block, nullptr);
  if (call == inscan) roc_shmem_float_sum_inscan_on_stream(world, b.dest, b.source, floats, nullptr);
  if (call == broadcast) roc_shmem_float_broadcast_on_stream(world, b.dest, b.source, floats, 0, nullptr);
  if (call == collect) roc_shmem_float_collect_on_stream(world, b.dest, b.source, block, nullptr);
}

void finish() {
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_barrier_all();
}

void a_call_is_one_launch() {
  const Buffers buffers;
  for (int call = 0; call < calls; call++)
    for (const size_t floats : {size_t{8}, size_t{4096}, most_floats / 4}) {
      hip_cpu_start_counting();
      enqueue(call, buffers, floats);
      CHECK_HIP(hipDeviceSynchronize());
      CHECK_EQUAL(hip_cpu_stop_counting().launches, 1);
    }
  finish();
}

__global__ void find_scratch(const char **by_pe) {
  const detail::device::Team team(world);
  by_pe[threadIdx.x] = team.way_to((int)threadIdx.x).mapped(team.scratch_at(0));
}

// What this PE's kernels do to each peer's memory.
struct Links {
  static constexpr int most_waves = 64;
  static inline const char *scratch[node_size];
  static inline size_t scratch_bytes;
  static inline std::atomic<uint64_t> bytes[node_size], polls;
  static inline std::atomic<int> first_peers[most_waves];  // plus one; by workgroup and wavefront

  static void watch(const void *address, size_t size) {
    for (int pe = 0; pe < node_size; pe++) {
      if ((size_t)((const char *)address - scratch[pe]) >= scratch_bytes) continue;
      if (pe == me) return void(polls += size == sizeof(uint64_t));
      bytes[pe] += size;
      int none = 0;
      if (blockIdx.x < 8)
        first_peers[blockIdx.x * 8 + threadIdx.x / warpSize % 8].compare_exchange_strong(none, pe + 1);
    }
  }

  Links() {
    CHECK_EQUAL(roc_shmem_n_pes(), node_size);
    me = roc_shmem_my_pe();
    find_scratch<<<1, node_size>>>(scratch);
    CHECK_HIP(hipDeviceSynchronize());
    for (int pe = 0; pe < node_size; pe++) {
      CHECK_HIP(hipMemGetAddressRange((hipDeviceptr_t *)&scratch[pe], &scratch_bytes, (void *)scratch[pe]));
      bytes[pe] = 0;
    }
    for (std::atomic<int> &peer : first_peers) peer = 0;
    hip_cpu_bus_watch(watch);
  }
  Links(const Links &) = delete;
  ~Links() { hip_cpu_bus_watch(nullptr); }

  static uint64_t total() { return std::accumulate(bytes, bytes + node_size, uint64_t{0}); }

  // Until every peer has been sent something, and the kernel has done nothing since but look at flags.
  static void wait_until_stalled() {
    for (uint64_t before = 0; !before || total() != before;) {
      before = std::count(bytes, bytes + node_size, 0) == 1 ? total() : 0;
      for (const uint64_t enough = polls + 20000; polls < enough;) usleep(100);
    }
  }

  static inline int me;
};

void pairs_carry_the_same() {
  const Buffers buffers;
  for (int call = reduce; call <= inscan; call++)
    for (const size_t floats : {size_t{2048}, size_t{100000}, most_floats}) {
      uint64_t sent[node_size][node_size];
      {
        const Links links;
        enqueue(call, buffers, floats);
        finish();
      }
      const std::vector<uint64_t> mine(Links::bytes, Links::bytes + node_size);
      roc_shmem_uint64_fcollect(world, sent[0], mine.data(), node_size);
      double mean = 0, worst = 0;
      for (const uint64_t *row : sent) mean += double(std::accumulate(row, row + node_size, uint64_t{0})) / 28;
      for (int a = 0; a < node_size; a++)
        for (int b = 0; b < a; b++) worst = std::max(worst, std::abs(double(sent[a][b] + sent[b][a]) / mean - 1));
      // Each way, a link carries one block for each half of the call.
      const double least =
          2.0 * (call == reduce || call == inscan ? 2 : 1) * double(floats * sizeof(float)) / node_size;
      if (Links::me == 0 && floats == most_floats)
        printf("call %d: a pair carries %.4f of the least, within %.2f%%\n", call, mean / least, 100 * worst);
      CHECK_THAT(worst < 0.1 && mean >= least, "call %d of %zu floats: a pair is %.2f from the mean", call, floats,
                 worst);
      CHECK_THAT(floats < most_floats || mean < 1.01 * least, "call %d: %.3f of the least", call, mean / least);
    }
}

// PE 0 starts alone, and `inspect` sees what it has sent before hearing from anybody.
void start_alone(const Buffers &buffers, int call, size_t floats, const std::function<void()> &inspect) {
  if (Links::me == 0) {
    enqueue(call, buffers, floats);
    Links::wait_until_stalled();
    inspect();
  }
  roc_shmem_sync_all();
  if (Links::me != 0) enqueue(call, buffers, floats);
  finish();
}

void all_links_start_at_once() {
  const Buffers buffers;
  for (int call = reduce; call <= broadcast; call++) {
    const Links links;
    start_alone(buffers, call, most_floats, [] {
      for (int pe = 1; pe < node_size; pe++) CHECK(Links::bytes[pe] >= 4096 && Links::bytes[pe] == Links::bytes[1]);
      // The first thing that each wavefront sends is for a peer of its own, and the next workgroup's for another.
      for (int pe = 1; pe < node_size; pe++) CHECK(std::count(Links::first_peers, Links::first_peers + 8, pe + 1) >= 1);
      CHECK(Links::first_peers[0] && Links::first_peers[8] && Links::first_peers[0] != Links::first_peers[8]);
    });
  }
}

// The flags are inside the data, and so double it.
void a_small_reduction_is_one_hop() {
  const Buffers buffers;
  for (const size_t floats : {size_t{1}, size_t{256}, size_t{4096}}) {
    const Links links;
    uint64_t unprompted = 0;
    start_alone(buffers, reduce, floats, [&] { unprompted = Links::total(); });
    if (Links::me != 0) continue;
    CHECK_EQUAL(Links::total(), unprompted);
    CHECK_EQUAL(Links::bytes[1], 16 * ((floats + 1) / 2));
  }
}

void bytes_between_nodes_are_the_least() {
  const Buffers buffers;
  const int pes = roc_shmem_n_pes(), nodes = pes / roc_shmem_team_n_pes(ROC_SHMEM_TEAM_SHARED);
  const size_t floats = most_floats / pes * pes;
  for (const bool is_on_host : {false, true})
    for (int call = reduce; call <= (is_on_host ? reduce_scatter : fcollect); call++) {
      finish();
      uint64_t received = -bytes_received();
      finish();
      if (!is_on_host)
        enqueue(call, buffers, floats);
      else if (call == reduce)
        roc_shmem_float_sum_reduce(world, buffers.dest, buffers.source, floats);
      else
        roc_shmem_float_sum_reduce_scatter(world, buffers.dest, buffers.source, floats / pes);
      finish();
      received += bytes_received();
      roc_shmem_uint64_sum_reduce(world, &received, &received, 1);
      // Each node must send all but its own share, and for an all-reduce receive as much again.
      const double ratio =
          double(received) / ((call == reduce ? 2.0 : 1.0) * (nodes - 1) * double(floats * sizeof(float)));
      if (roc_shmem_my_pe() == 0)
        printf("%d nodes, %s, call %d: %.4f of the least\n", nodes, is_on_host ? "host" : "stream", call, ratio);
      CHECK_THAT(ratio >= 1 && ratio < 1.15, "call %d sends %.3f of the least", call, ratio);
    }
}

// With RDMA, no CPU reads a piece. A PE's own flags and answers are a few words.
void pieces_go_by_rdma() {
  const Buffers buffers;
  for (int call = 0; call < calls; call++) {
    finish();
    const uint64_t before = hip_cpu_bus_count().bytes_read;
    enqueue(call, buffers, most_floats / 8);
    finish();
    const uint64_t read = hip_cpu_bus_count().bytes_read - before;
    CHECK_THAT(read < 1024, "call %d: the CPU read %llu bytes", call, (unsigned long long)read);
  }
}

CASES(TEST_CASE(a_call_is_one_launch), TEST_CASE(pairs_carry_the_same), TEST_CASE(all_links_start_at_once),
      TEST_CASE(a_small_reduction_is_one_hop), TEST_CASE(bytes_between_nodes_are_the_least),
      TEST_CASE(pieces_go_by_rdma));

}  // namespace
