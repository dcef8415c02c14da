// The kernels of a combine. Whoever sums takes a token's rows in the order of its choices, in single precision.
#define RS_IS_LIBRARY_UNIT true
#include <math.h>

#include "elements.hpp"
#include "expert_boxes.hpp"

namespace rs_kernels {
namespace {

struct Term {
  const char *row;  // null for none
  float weight;
  int32_t answer;
};

struct Combination {
  const rs_expert_plan &plan;
  const roc_shmem_combine_t &call;
  const Exchange exchange;
  const Routes routes{plan, (rs_expert_routes *)call.routes};
  const int top_k = plan.terms.top_k, lane = (int)arch::lane();
  const bool is_throughput = plan.terms.mode == ROC_SHMEM_EXPERTS_THROUGHPUT;
  const bool has_late_weights = plan.terms.mode == ROC_SHMEM_EXPERTS_LATE_WEIGHTS;

  SharedArrays shared{};
  // A relay has a box for each source and neighbour, which are fewer than twice the members.
  Box *const boxes = shared.take<Box>(2 * plan.members);
  int32_t *const lengths = shared.take<int32_t>(plan.members);
  // Of this wavefront's row: one for each choice, and the biases.
  Term *const terms =
      shared.take<Term>(most_expert_waves * (RS_MOST_CHOICES + 2)) + Workgroup::subgroup() * (RS_MOST_CHOICES + 2);

  RS_DEVICE bool has_own_routes() const {
    const rs_expert_routes &made = *routes.header;
    const rs_expert_terms &ours = plan.terms;
    return made.terms.mode == ours.mode && made.terms.experts == ours.experts && made.terms.top_k == top_k &&
           made.terms.max_tokens == ours.max_tokens && made.tokens == call.tokens && made.relays == plan.relays;
  }

  // A lane has a load of each of eight terms under way at once.
  RS_DEVICE void sum_terms(char *dest, int count, Share share) const {
    constexpr int depth = 8;
    const unsigned start = share.start(plan.data_bytes), end = start + share.length(plan.data_bytes);
    RS_UNROLL(1)
    for (unsigned offset = start + lane * sizeof(Vector); offset < end; offset += arch::wave_size() * sizeof(Vector)) {
      Elements<hip_bfloat16> sum(Vector{});
      RS_UNROLL(1)
      for (int first = 0; first < count; first += depth) {
        const auto is_there = [&](int i) { return first + i < count && terms[first + i].row; };
        Vector loaded[depth] = {};
        RS_UNROLL(8)
        for (int i = 0; i < depth; i++)
          if (is_there(i)) loaded[i] = arch::read<Vector>(arch::global(terms[first + i].row) + offset);
        RS_UNROLL(8)
        for (int i = 0; i < depth; i++) {
          if (!is_there(i)) continue;
          const Elements<hip_bfloat16> term(loaded[i]);
          RS_UNROLL(8)
          for (unsigned j = 0; j < sum.count; j++) sum.at[j] = fmaf(terms[first + i].weight, term.at[j], sum.at[j]);
        }
      }
      sum.write(dest + offset);
    }
  }

  // In throughput mode a row's weights follow its elements.
  RS_DEVICE void sum_weights(float *dest) const {
    float sum = 0;
    RS_UNROLL(1)
    for (int i = 0; i < top_k; i++)
      if (terms[i].row) sum += arch::read<float>(arch::global(terms[i].row) + plan.data_bytes + lane * sizeof(float));
    arch::write(dest + lane, sum);
  }

  RS_DEVICE void copy_share(char *dest, const char *source, Share share) const {
    const unsigned start = share.start(plan.data_bytes);
    copy<Wave>(dest + start, arch::global(source) + start, share.length(plan.data_bytes));
  }

  RS_DEVICE const char *input_row(int row) const { return (const char *)call.input + (size_t)row * plan.data_bytes; }

  RS_DEVICE void answer(int source, int number, Share share) const {
    char *dest = boxes[source].row(plan, number);
    if (is_throughput) {
      const int row = routes.tally(source).start + number;
      if (share.index == 0 && lane < top_k)
        arch::write(dest + plan.data_bytes + lane * sizeof(float),
                    call.input_weights ? call.input_weights[(size_t)row * top_k + lane] : 0);
      return copy_share(dest, input_row(row), share);
    }
    if (lane < top_k) {
      const rs_expert_route route = routes.route(1 + source, number, lane);
      terms[lane] = {route.row < 0 ? nullptr : input_row(route.row), route.weight, route.answer};
    }
    Wave::sync();
    if (!has_late_weights) return sum_terms(dest, top_k, share);
    RS_UNROLL(1)
    for (int i = 0; i < top_k; i++)
      if (terms[i].row) copy_share(boxes[source].row(plan, terms[i].answer), terms[i].row, share);
  }

  RS_DEVICE void send() const {
    const rs_expert_tally &last = routes.tally(plan.members - 1);
    const bool is_own = has_own_routes(),
               fits = !is_own || !is_throughput || (size_t)last.start + last.owed <= call.input_rows;
    if (threadIdx.x == 0 && !(is_own && fits))
      exchange.fault(is_own ? RS_TOO_MANY_ROWS : RS_FOREIGN_ROUTES, 0, last.start + last.owed,
                     (int64_t)call.input_rows);
    for_each_index(plan.members, [&](int source) RS_INLINED {
      const rs_expert_tally tally = is_own && fits ? routes.tally(source) : rs_expert_tally{};
      boxes[source] = exchange.is_masked(source) ? Box{} : exchange.box_for(source);
      lengths[source] = !boxes[source].base ? 0 : is_throughput ? tally.owed : tally.arrived;
      if (boxes[source].base && blockIdx.x == 0) exchange.write_header(boxes[source], tally.owed);
    });
    __syncthreads();
    for_each_row(plan, lengths, (unsigned)plan.members,
                 [&](int source, int row, Share share) RS_INLINED { answer(source, row, share); });
    if (!exchange.finishes_last()) return;
    for_each_index(plan.members, [&](int source) RS_INLINED {
      if (plan.relays && !exchange.peer(source).is_near)
        arch::store(boxes[source].flag(), exchange.number);
      else if (boxes[source].base)
        exchange.announce(source, boxes[source]);
    });
  }

  RS_DEVICE void relay() const {
    const int lists = plan.relayed;
    const auto box_at = [&](int member, int list) RS_INLINED {
      return Box{exchange.outbox(exchange.peer(list).relayed).base + exchange.peer(member).mapped_offset};
    };
    for_each_index(lists * plan.neighbours,
                   [&](int i) RS_INLINED { boxes[i] = box_at(exchange.peer(i / lists).neighbour, i % lists); });
    exchange.await_boxes(boxes, lists * plan.neighbours);
    bool is_whole = has_own_routes();
    for_each_index(lists * plan.neighbours, [&](int i) { is_whole &= boxes[i].base != nullptr; });
    is_whole = __syncthreads_and(is_whole);
    for_each_index(lists, [&](int list) RS_INLINED {
      lengths[list] = is_whole ? routes.tally(exchange.peer(list).relayed).arrived : 0;
      if (blockIdx.x == 0) exchange.write_header(exchange.sum_box(list), lengths[list]);
    });
    __syncthreads();
    for_each_row(plan, lengths, (unsigned)lists, [&](int list, int number, Share share) RS_INLINED {
      if (lane < top_k) {
        const rs_expert_route route = routes.route(1 + list, number, lane);
        terms[lane] = {route.row < 0 ? nullptr : box_at(route.from, list).row(plan, route.row), 1, 0};
      }
      Wave::sync();
      char *dest = exchange.sum_box(list).row(plan, number);
      sum_terms(dest, top_k, share);
      if (share.index == 0 && lane < top_k) sum_weights((float *)(dest + plan.data_bytes));
    });
    if (exchange.finishes_last())
      for_each_index(
          lists, [&](int list) RS_INLINED { exchange.announce(exchange.peer(list).relayed, exchange.sum_box(list)); });
  }

  RS_DEVICE void receive() const {
    const bool is_own = has_own_routes();
    for_each_index(plan.members, [&](int member) RS_INLINED {
      boxes[member] = exchange.destination_of(member) == member ? exchange.inbox(member) : Box{};
    });
    exchange.await_boxes(boxes, plan.members);
    for_each_index(plan.members, [&](int member) RS_INLINED {
      const int expected = routes.tally(member).expected;
      const int rows = boxes[member].base ? arch::read<int32_t>(&boxes[member].header()->rows) : expected;
      if (rows != expected) exchange.fault(RS_UNEQUAL_ANSWER, member, rows, expected);
    });
    if (threadIdx.x == 0) lengths[0] = is_own ? call.tokens : 0;
    __syncthreads();
    for_each_row(plan, lengths, 1, [&](int, int token, Share share) RS_INLINED {
      const size_t index = (size_t)token * top_k + lane, offset = (size_t)token * plan.data_bytes;
      if (lane < top_k) {
        const rs_expert_route route = routes.route(0, token, lane);
        const bool counts =
            route.row >= 0 && boxes[route.from].base && !(has_late_weights && call.choices && call.choices[index] < 0);
        terms[lane] = {counts ? boxes[route.from].row(plan, route.row) : nullptr,
                       has_late_weights ? call.weights[index] : 1, 0};
      } else if (lane < top_k + 2) {
        const char *bias = (const char *)(lane == top_k ? call.biases[0] : call.biases[1]);
        terms[lane] = {bias ? bias + offset : nullptr, 1, 0};
      }
      Wave::sync();
      sum_terms((char *)call.output + offset, call.biases[0] || call.biases[1] ? top_k + 2 : top_k, share);
      if (is_throughput && call.output_weights && share.index == 0 && lane < top_k)
        sum_weights(call.output_weights + (size_t)token * top_k);
    });
  }
};

}  // namespace

enum CombineStep { sending, relaying, receiving };

template <CombineStep step>
__global__ void __launch_bounds__(most_expert_threads)
    combine_kernel(rs_expert_plan plan, roc_shmem_combine_t call, rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  const Combination combination = {plan, call, {plan, step == sending}};
  if constexpr (step == sending) combination.send();
  if constexpr (step == relaying) combination.relay();
  if constexpr (step == receiving) combination.receive();
}

template <CombineStep step>
static hipError_t launch_step(const rs_expert_plan &plan, const roc_shmem_combine_t &call, size_t rows, unsigned groups,
                              rs_launch on) {
  return launch_sharing(shared_bytes_for(plan), combine_kernel<step>, groups_for_rows(plan, rows, groups),
                        threads_for(plan), on, plan, call);
}

}  // namespace rs_kernels
using namespace rs_kernels;

hipError_t rs_load_combine() { return load(combine_kernel<sending>); }

hipError_t rs_enqueue_combine_send(const rs_expert_plan *plan, const roc_shmem_combine_t *call, unsigned groups,
                                   rs_launch on) {
  return launch_step<sending>(*plan, *call, (size_t)plan->members * plan->terms.max_tokens, groups, on);
}

hipError_t rs_enqueue_combine_sum(const rs_expert_plan *plan, const roc_shmem_combine_t *call, bool is_relay,
                                  unsigned groups, rs_launch on) {
  return is_relay ? launch_step<relaying>(*plan, *call, (size_t)plan->relayed * plan->terms.max_tokens, groups, on)
                  : launch_step<receiving>(*plan, *call, (size_t)call->tokens, groups, on);
}
