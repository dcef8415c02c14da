// The half of a dispatch that receives. A row brings its places among its source's, and the counts of the earlier
// sources turn those into places in the output.
#define RS_IS_LIBRARY_UNIT true
#include "expert_boxes.hpp"

namespace rs_kernels {
namespace {

struct Receiver {
  const rs_expert_plan &plan;
  const roc_shmem_dispatch_t &call;
  const Exchange exchange{plan, false};
  const Routes routes{plan, (rs_expert_routes *)call.routes};
  const int top_k = plan.terms.top_k, local_experts = plan.local_experts;
  const bool is_by_expert = plan.terms.mode != ROC_SHMEM_EXPERTS_THROUGHPUT;
  const unsigned expert_rows = (unsigned)(plan.members * plan.terms.max_tokens);

  SharedArrays shared{};
  Box *const boxes = shared.take<Box>(plan.members);
  int32_t *const arrived = shared.take<int32_t>(plan.members);
  // Each holds counts at first, and then where they start: [source][expert], and by source with the total last.
  int32_t *const expert_starts = shared.take<int32_t>(plan.terms.experts), *const starts =
                                                                               shared.take<int32_t>(plan.members + 1);
  // Where this wavefront's row goes, by choice.
  int32_t *const places =
      shared.take<int32_t>(most_expert_waves * RS_MOST_CHOICES) + Workgroup::subgroup() * RS_MOST_CHOICES;

  RS_DEVICE void await_counts() const {
    for_each_index(plan.members, [&](int source) RS_INLINED {
      boxes[source] = {exchange.inbox(source).base + (plan.relays ? exchange.peer(source).holder_offset : 0)};
    });
    exchange.await_boxes(boxes, plan.members);
    __syncthreads();
    const auto count_at = [&](int source, int index) RS_INLINED {
      return boxes[source].base ? arch::read<int32_t>(&boxes[source].counts()[index]) : 0;
    };
    for_each_index(plan.members, [&](int source) RS_INLINED {
      arrived[source] = boxes[source].base ? arch::read<int32_t>(&boxes[source].header()->rows) : 0;
      starts[source] = count_at(source, plan.terms.experts + plan.rank);
    });
    for_each_index(plan.terms.experts, [&](int i) RS_INLINED {
      const int source = exchange.member_of(i);
      expert_starts[i] = count_at(source, i + (plan.rank - source) * local_experts);
    });
    __syncthreads();
  }

  // The first workgroup also writes the counts out.
  RS_DEVICE void add_up_counts() const {
    const bool writes = blockIdx.x == 0;
    for_each_index(local_experts, [&](int expert) RS_INLINED {
      int total = 0;
      RS_UNROLL(1)
      for (int source = 0; source < plan.members; source++) {
        int32_t &entry = expert_starts[source * local_experts + expert];
        const int count = entry;
        if (writes && is_by_expert && call.source_ranges)
          call.source_ranges[expert * plan.members + source] = (int64_t)total << 32 | count;
        entry = total, total += count;
      }
      if (writes) call.expert_counts[expert] = total;
      if (writes && is_by_expert && call.running_counts) call.running_counts[expert] += total;
    });
    if (threadIdx.x + 1 == blockDim.x) {
      int total = 0;
      RS_UNROLL(1)
      for (int source = 0; source < plan.members; source++) {
        const int count = starts[source];
        rs_expert_tally &tally = routes.tally(source);
        if (writes) tally.arrived = arrived[source], tally.owed = count, tally.start = total;
        if (writes && !is_by_expert && call.source_counts) call.source_counts[source] = count;
        starts[source] = total, total += count;
      }
      starts[plan.members] = total;
    }
    __syncthreads();
  }

  RS_DEVICE void write_scales(const char *scales, unsigned place) const {
    const bool is_packed = plan.terms.scaling == ROC_SHMEM_EXPERTS_EXPONENTS;
    const unsigned count = plan.terms.hidden / RS_SCALED_ELEMENTS, words = is_packed ? (count + 3) / 4 : count;
    const auto bits = [&](unsigned i) { return i < count ? arch::read<uint32_t>(scales + i * sizeof(float)) : 0; };
    RS_UNROLL(1)
    for (unsigned i = Wave::rank(); i < words; i += arch::wave_size()) {
      uint32_t word = is_packed ? 0 : bits(i);
      for (unsigned byte = 0; is_packed && byte < 4; byte++) word |= (bits(4 * i + byte) >> 23 & 0xff) << 8 * byte;
      const size_t index = is_by_expert
                               ? ((size_t)(place / expert_rows) * words + i) * expert_rows + place % expert_rows
                               : (size_t)place * words + i;
      ((uint32_t *)call.output_scales)[index] = word;
    }
  }

  RS_DEVICE void write_choice(size_t index, int expert, float weight) const {
    if (call.output_choices) call.output_choices[index] = expert;
    if (call.output_weights) call.output_weights[index] = weight;
  }

  RS_DEVICE void take_row(int source, int number, Share share) const {
    const char *row = boxes[source].row(plan, number);
    const int lane = (int)Wave::rank();
    const bool has_choice = lane < top_k, keeps_books = share.index == 0;
    const rs_choice choice =
        has_choice ? arch::read<rs_choice>(row + (1 + lane) * sizeof(rs_choice)) : rs_choice{-1, 0, -1, 0};
    const int expert = choice.expert - plan.rank * local_experts;
    const bool is_own = (unsigned)expert < (unsigned)local_experts;
    int place = -1;
    if (is_own && is_by_expert)
      place = expert * (int)expert_rows + expert_starts[source * local_experts + expert] + choice.place;
    if (is_own && !is_by_expert && choice.answer >= 0) place = starts[source] + choice.answer;
    if (has_choice) places[lane] = place;
    if (has_choice && keeps_books && is_by_expert) {
      routes.route(1 + source, number, lane) = {0, place, choice.answer, choice.weight};
      if (is_own && call.source_tokens) call.source_tokens[place] = arch::read<int32_t>(row);
    }
    if (has_choice && keeps_books && plan.relays && exchange.peer(source).list >= 0) {
      const bool is_near = choice.expert >= 0 && exchange.peer(exchange.member_of(choice.expert)).is_near;
      routes.route(1 + exchange.peer(source).list, number, lane) = {is_near ? exchange.member_of(choice.expert) : 0,
                                                                    is_near ? choice.answer : -1, 0, 1};
    }
    Wave::sync();
    const unsigned start = share.start(plan.data_bytes);
    RS_UNROLL(1)
    for (int i = 0; i < top_k; i++) {
      const int to = (int)arch::uniform((unsigned)places[i]);
      if (to < 0) continue;
      copy<Wave>(arch::global((char *)call.output) + (size_t)to * plan.data_bytes + start,
                 row + plan.record_bytes + start, share.length(plan.data_bytes));
      if (!keeps_books) continue;
      if (plan.terms.format != ROC_SHMEM_EXPERTS_BF16)
        write_scales(row + plan.record_bytes + plan.data_bytes, (unsigned)to);
      if (has_choice && !is_by_expert)
        write_choice((size_t)to * top_k + lane, is_own ? expert : -1, is_own ? choice.weight : 0);
    }
  }

  // For throughput mode. Returns whether the rows fit.
  RS_DEVICE bool mark_spare_rows() const {
    const size_t total = (size_t)starts[plan.members];
    if (total > call.output_rows && threadIdx.x == 0)
      exchange.fault(RS_TOO_MANY_ROWS, 0, (int64_t)total, (int64_t)call.output_rows);
    RS_UNROLL(1)
    for (size_t i = total * top_k + blockIdx.x * blockDim.x + threadIdx.x; i < call.output_rows * top_k;
         i += gridDim.x * blockDim.x)
      write_choice(i, -1, 0);
    return total <= call.output_rows;
  }
};

}  // namespace

__global__ void __launch_bounds__(most_expert_threads)
    dispatch_receive_kernel(rs_expert_plan plan, roc_shmem_dispatch_t call, bool only_counts,
                            rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  const Receiver receiver = {plan, call};
  receiver.await_counts();
  receiver.add_up_counts();
  if (only_counts) return;
  if (receiver.is_by_expert || receiver.mark_spare_rows())
    for_each_row(plan, receiver.arrived, (unsigned)plan.members,
                 [&](int source, int row, Share share) RS_INLINED { receiver.take_row(source, row, share); });
}

__global__ void masks_kernel(rs_expert_plan plan, int chosen, bool is_masked, int32_t *masks,
                             rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  const Exchange exchange(plan, false);
  for_each_index(plan.members, [&](int member) RS_INLINED {
    if (masks)
      masks[member] = exchange.is_masked(member);
    else if (member != plan.rank && (chosen < 0 || chosen == member))
      arch::store<arch::device>(&exchange.peer(member).is_masked, (uint32_t)is_masked);
  });
}

}  // namespace rs_kernels
using namespace rs_kernels;

uint64_t rs_clock_rate(int device) { return arch::clock_rate(device); }

hipError_t rs_load_dispatch_receive() { return load(masks_kernel); }

hipError_t rs_enqueue_dispatch_receive(const rs_expert_plan *plan, const roc_shmem_dispatch_t *call, bool only_counts,
                                       unsigned groups, rs_launch on) {
  groups = only_counts ? 1 : groups_for_rows(*plan, (size_t)plan->members * plan->terms.max_tokens, groups);
  return launch_sharing(shared_bytes_for(*plan), dispatch_receive_kernel, groups, threads_for(*plan), on, *plan, *call,
                        only_counts);
}

hipError_t rs_enqueue_masks(const rs_expert_plan *plan, int member, bool is_masked, int32_t *masks, rs_launch on) {
  return launch(masks_kernel, 1, 64, on, *plan, member, is_masked, masks);
}
