// What a dispatch and a combine cost, for 128 tokens of 7,168 elements with top-8.
#include <atomic>
#include <set>

#include "device/experts/step.hpp"
#include "job.hpp"

hipStream_t stream;

namespace {

// What this PE's kernels write to each peer's buffer.
struct Links {
  static inline const char *buffers[8];
  static inline size_t length;
  static inline std::atomic<uint64_t> bytes[8], early[8], by_workgroup[1024];
  static inline std::atomic<unsigned> workgroups;

  static void watch(const void *address, size_t size) {
    workgroups = gridDim.x;
    for (int pe = 0; pe < 8; pe++)
      if (buffers[pe] && (size_t)((const char *)address - buffers[pe]) < length) {
        bytes[pe] += size;
        // About a workgroup's first row. On a GPU all workgroups start together.
        if ((by_workgroup[blockIdx.x] += size) < 16 << 10) early[pe] += size;
      }
  }
};

__global__ void count_requests(uint64_t *count) {
  *count = detail::device::state.counters->ring[RS_DEFAULT_CONTEXT].head;
}

uint64_t requests() {
  const Array<uint64_t> count(1);
  count_requests<<<1, 1, 0, stream>>>(count.data());
  return count.get()[0];
}

// The rows that a PE must send to each other: one for each member or each node that a token needs, or for each choice.
enum Unit { member, node, choice };
std::vector<uint64_t> least_rows(const Step &step, int source, Unit unit, int node_size) {
  std::vector<uint64_t> rows(step.members);
  const std::vector<int64_t> &choices = step.batches[(size_t)source].choices;
  for (size_t first = 0; first < choices.size(); first += step.top_k) {
    std::set<size_t> seen;
    for (size_t i = first; i < first + step.top_k; i++) {
      const size_t owner = (size_t)choices[i] / step.local;
      rows[owner] += seen.insert(unit == choice ? i : unit == node ? owner / (size_t)node_size : owner).second;
    }
  }
  return rows;
}

void experts_keep_their_budgets() {
  CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  const Ring ring;
  const int node_size = roc_shmem_team_n_pes(ROC_SHMEM_TEAM_SHARED);
  for (const Mode mode : {low_latency, late_weights, throughput}) {
    const Shape shape = {mode, 32 * ring.size, 7168, 8, 128};
    const Experts experts(shape);
    Step step(experts.handle, shape);
    step.draw(1, even, true);
    step.dispatch.format = ROC_SHMEM_EXPERTS_FP8_FNUZ;
    Links::length = 2 * step.members * roc_shmem_experts_room(&shape, ring.size);
    for (int pe = 0; pe < ring.size; pe++)
      Links::buffers[pe] = pe == ring.me ? nullptr : (char *)roc_shmem_ptr(experts.handle, pe);

    for (const bool is_combine : {false, true}) {
      const uint64_t row_bytes = is_combine ? 2 * 7168 : 7168 + 7168 / 128 * 4, requests_before = requests();
      roc_shmem_barrier_all();
      uint64_t received = -bytes_received();
      roc_shmem_barrier_all();
      for (int pe = 0; pe < 8; pe++) Links::bytes[pe] = Links::early[pe] = 0;
      for (auto &counted : Links::by_workgroup) counted = 0;
      for (const int half : {sends, receives}) {
        hip_cpu_bus_watch(Links::watch), hip_cpu_start_counting();
        is_combine ? step.run_combine(half) : step.run_dispatch(half);
        CHECK_HIP(hipStreamSynchronize(stream));
        const hip_cpu_work work = hip_cpu_stop_counting();
        hip_cpu_bus_watch(nullptr);
        // No wait is then long enough to fence.
        roc_shmem_barrier_all();
        const bool relays = mode == throughput && node_size < ring.size && is_combine && half == receives;
        CHECK_EQUAL(work.launches, 1 + relays);
        if (node_size == ring.size) CHECK_THAT(work.fences <= Links::workgroups, "%d fences", (int)work.fences);
      }
      received += bytes_received();

      const Unit unit = is_combine && mode == late_weights ? choice : member;
      uint64_t far_rows = 0;
      double worst = 0;
      for (int pe = 0; pe < ring.size; pe++) {
        if (pe / node_size != ring.me / node_size)
          far_rows += least_rows(step, ring.me, mode == throughput ? node : unit, node_size)[(size_t)pe];
        if (pe == ring.me || node_size < ring.size) continue;
        const uint64_t least =
            row_bytes * least_rows(step, is_combine ? pe : ring.me, unit, 1)[(size_t)(is_combine ? ring.me : pe)];
        CHECK_THAT(Links::bytes[pe] >= least && Links::early[pe],
                   "the link to PE %d starts late, or carries too little", pe);
        worst = std::max(worst, (double)Links::bytes[pe] / (double)least);
      }
      uint64_t sums[] = {received, far_rows * row_bytes};
      CHECK_EQUAL(roc_shmem_uint64_sum_reduce(ROC_SHMEM_TEAM_WORLD, sums, sums, 2), 0);
      if (sums[1]) worst = (double)sums[0] / (double)sums[1];
      if (ring.me == 0)
        printf("mode %d, %s: %.3f of the least bytes\n", mode, is_combine ? "combine" : "dispatch", worst);
      CHECK(worst >= 1 && worst < 1.1);
      CHECK_EQUAL(requests() - requests_before, (ring.size - node_size) / (mode == throughput ? node_size : 1));
    }
  }
  CHECK_HIP(hipStreamDestroy(stream));
}

CASES(TEST_CASE(experts_keep_their_budgets));

}  // namespace
