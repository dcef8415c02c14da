// In a node, what a reduction gives depends on neither its protocol nor an element's place in it.
#include <cmath>

#include "device/calls/harness/script.hpp"

namespace {

const roc_shmem_team_t node = ROC_SHMEM_TEAM_SHARED;
constexpr size_t period = 61;

// Of different sizes, so that a sum in any other order is rounded differently.
float term(int rank, size_t index) {
  uint64_t state = index % period * 100 + rank;
  return std::ldexp(float(int(next_random(&state) % 255) - 127), int(next_random(&state) % 12) - 6) * 1.0001f;
}

__global__ void sum_in_workgroup(float *values, size_t count) {
  roc_shmem_float_sum_reduce_wg(ROC_SHMEM_TEAM_SHARED, values, values, count);
}

__global__ void sum_by_lane(roc_shmem_team_t first, roc_shmem_team_t second, int *values, unsigned swaps) {
  const unsigned which = threadIdx.x ^ swaps;
  roc_shmem_int_sum_reduce(which ? second : first, values + which, values + which, 1);
}

}  // namespace

CASE(sums_have_the_bits_of_rank_order) {
  const int rank = roc_shmem_team_my_pe(node), size = roc_shmem_team_n_pes(node);
  std::vector<float> sums(period), reversed(period);
  for (size_t i = 0; i < period; i++)
    for (int member = 0; member < size; member++) sums[i] += term(member, i), reversed[i] += term(size - 1 - member, i);
  CHECK(size < 3 || sums != reversed);

  enum Form { on_stream, scattered, in_workgroup, forms };
  for (const size_t count :
       {size_t{1}, size_t{2}, size_t{1001}, size_t{job.small ? 1500u : 9002u}, size_t{job.small ? 3000u : 140000u}})
    for (const Memory memory : {Memory::heap, Memory::device})
      for (int form = 0; form < forms; form++) {
        note("%zu elements, memory %d, form %d", count, int(memory), form);
        const size_t block = form == scattered ? (count + 3) / 4 : count;
        // Every PE allocates as much, whatever its node.
        std::vector<float> terms(form == scattered ? block * job.pes : count);
        for (size_t i = 0; i < terms.size(); i++) terms[i] = term(rank, i);
        const Array<float> values(terms, memory);
        const size_t start = form == scattered ? rank * block : 0;
        if (form == on_stream) roc_shmem_float_sum_reduce_on_stream(node, values, values, block, nullptr);
        if (form == scattered)
          roc_shmem_float_sum_reduce_scatter_on_stream(node, values + start, values, block, nullptr);
        if (form == in_workgroup) sum_in_workgroup<<<1, 70>>>(values, block);
        CHECK_HIP(hipDeviceSynchronize());
        for (size_t i = start; i < start + block; i++) terms[i] = sums[i % period];
        values.expect(terms);
      }
}

CASE(lanes_call_for_different_teams_at_once) {
  const Team first(0, 1, job.pes), second(0, 1, job.pes);
  const Array<int> values(std::vector<int>{1, 10});
  // The teams are at different points in their sets of inboxes.
  roc_shmem_team_sync_on_stream(first, nullptr);
  // The PEs give the teams to different lanes.
  sum_by_lane<<<1, 2>>>(first, second, values, job.me % 2);
  CHECK_HIP(hipDeviceSynchronize());
  values.expect({job.pes, 10 * job.pes});
}
