// The half of a dispatch that sends. A workgroup has a run of tokens. It counts the choices of all earlier tokens
// itself, and so knows every place without hearing from another workgroup.
#define RS_IS_LIBRARY_UNIT true
#include "expert_boxes.hpp"
#include "quantize.hpp"

namespace rs_kernels {
namespace {

// What one choice is to the earlier ones of its token.
struct Role {
  int expert = -1, member = 0, destination = 0;
  int first_alike = 0;  // the first with the same expert
  bool is_new_expert = false, is_new_member = false, is_new_destination = false;
};

struct Sender {
  const rs_expert_plan &plan;
  const roc_shmem_dispatch_t &call;
  const Exchange exchange{plan, true};
  const Routes routes{plan, (rs_expert_routes *)call.routes};
  const int top_k = plan.terms.top_k;
  const bool has_late_weights = plan.terms.mode == ROC_SHMEM_EXPERTS_LATE_WEIGHTS;

  SharedArrays shared{};
  int32_t *const expert_counts = shared.take<int32_t>(plan.terms.experts + plan.members);
  int32_t *const answer_counts = expert_counts + plan.terms.experts;
  int32_t *const row_counts = shared.take<int32_t>(plan.members);
  int32_t *const destinations = shared.take<int32_t>(plan.members);
  Box *const boxes = shared.take<Box>(plan.members);
  // These are of the current token, by choice.
  int32_t *const late_answers = shared.take<int32_t>(RS_MOST_CHOICES);
  char **const rows = shared.take<char *>(RS_MOST_CHOICES);
  rs_choice *const record = shared.take<rs_choice>(1 + RS_MOST_CHOICES);

  RS_DEVICE bool is_expert(int64_t choice) const { return (uint64_t)choice < (uint64_t)plan.terms.experts; }

  // The earlier choices are loaded in batches, whatever their number, so that no load waits for another.
  RS_DEVICE Role role_of(int token, int choice) const {
    constexpr int batch = 8;
    const int64_t *chosen = call.choices + (size_t)token * top_k, own = chosen[choice];
    const int member = is_expert(own) ? exchange.member_of((int)own) : 0, destination = destinations[member];
    int first_alike = choice, same_members = 0, same_destinations = 0;
    RS_UNROLL(1)
    for (int first = 0; first < choice; first += batch) {
      int64_t others[batch];
      for (int i = 0; i < batch; i++) others[i] = chosen[lesser(first + i, choice - 1)];
      for (int i = 0; i < batch; i++) {
        const int other_member = is_expert(others[i]) ? exchange.member_of((int)others[i]) : 0;
        if (others[i] == own) first_alike = lesser(first_alike, first + i);
        same_members += is_expert(others[i]) && other_member == member;
        same_destinations += is_expert(others[i]) & (destinations[other_member] == destination);
      }
    }
    if (!is_expert(own) || destination < 0) return {};
    return {(int)own, member, destination, first_alike, first_alike == choice, !same_members, !same_destinations};
  }

  // Returns the choice's row in its member's answer, if it has one of its own.
  RS_DEVICE int count(const Role &role) const {
    if (role.expert < 0) return -1;
    if (role.is_new_expert || plan.terms.mode == ROC_SHMEM_EXPERTS_THROUGHPUT)
      atomicAdd(&expert_counts[role.expert], 1);
    if (role.is_new_destination) atomicAdd(&row_counts[role.destination], 1);
    return (has_late_weights ? role.is_new_expert : role.is_new_member) ? atomicAdd(&answer_counts[role.member], 1)
                                                                        : -1;
  }

  RS_DEVICE void count_tokens_before(int token) const {
    for_each_index(plan.terms.experts + plan.members, [&](int i) { expert_counts[i] = 0; });
    for_each_index(plan.members, [&](int member) RS_INLINED {
      row_counts[member] = 0, destinations[member] = exchange.destination_of(member),
      boxes[member] = exchange.box_for(member);
    });
    __syncthreads();
    for_each_index(token * top_k, [&](int i) RS_INLINED { count(role_of(i / top_k, i % top_k)); });
  }

  // A thread for each choice, all of the first wavefront.
  RS_DEVICE void place(int token) const {
    const int choice = (int)threadIdx.x;
    const size_t index = (size_t)token * top_k + choice;
    const Role role = choice < top_k ? role_of(token, choice) : Role();
    int answer = count(role);
    if (choice < top_k) late_answers[choice] = answer;
    Wave::sync();
    if (choice >= top_k) return;
    if (call.choices[index] != -1 && !is_expert(call.choices[index]))
      exchange.fault(RS_BAD_CHOICE, token, call.choices[index], plan.terms.experts);
    const bool is_sent = role.expert >= 0;
    if (is_sent && has_late_weights) answer = late_answers[role.first_alike];
    const int row = role.is_new_destination ? row_counts[role.destination] - 1 : -1;
    rows[choice] = row < 0 ? nullptr : boxes[role.destination].row(plan, row);
    record[1 + choice] = {role.expert, is_sent ? expert_counts[role.expert] - 1 : 0, answer,
                          call.weights ? call.weights[index] : 1};
    if (choice == 0) record[0] = {token, 0, 0, 0};
    routes.route(0, token, choice) = {role.destination, has_late_weights ? answer : row, 0, 1};
  }

  template <class T>
  RS_DEVICE void spread(unsigned offset, const T &value) const {
    RS_UNROLL(4)
    for (int choice = 0; choice < top_k; choice++)
      if (char *row = rows[choice]) arch::write(arch::global(row) + offset, value);
  }

  RS_DEVICE void send(int token) const {
    const unsigned scales = plan.terms.hidden / RS_SCALED_ELEMENTS, scales_at = plan.record_bytes + plan.data_bytes;
    const bool quantizes = plan.terms.format != ROC_SHMEM_EXPERTS_BF16 && !call.input_scales;
    const char *input = (const char *)call.input + (size_t)token * (plan.data_bytes << quantizes);
    const int vectors = (int)(plan.data_bytes / sizeof(Vector));
    if (quantizes)
      for_each_index(vectors, [&](int i) RS_INLINED {
        const Quantized made = quantize(input + 2 * sizeof(Vector) * i, {plan.terms.format},
                                        plan.terms.scaling != ROC_SHMEM_EXPERTS_ANY_SCALES);
        spread(plan.record_bytes + sizeof(Vector) * i, made.codes);
        if (i % 8 == 0) spread(scales_at + i / 8 * sizeof(float), made.scale);
      });
    else
      for_each_index(vectors / 2, [&](int i) RS_INLINED {
        const unsigned first = sizeof(Vector) * i, second = first + plan.data_bytes / 2;
        const Vector pair[] = {arch::read<Vector>(arch::global(input) + first),
                               arch::read<Vector>(arch::global(input) + second)};
        spread(plan.record_bytes + first, pair[0]), spread(plan.record_bytes + second, pair[1]);
      });
    for_each_index(call.input_scales ? (int)scales : 0, [&](int i) RS_INLINED {
      spread(scales_at + i * sizeof(float), call.input_scales[(size_t)token * scales + i]);
    });
    for_each_index(1 + top_k, [&](int i) RS_INLINED { spread(i * sizeof(rs_choice), rs_choice(record[i])); });
  }

  // For the workgroup that has counted every token.
  RS_DEVICE void write_totals() const {
    for_each_index(plan.terms.experts + plan.members, [&](int i) RS_INLINED {
      RS_UNROLL(1)
      for (int member = 0; member < plan.members; member++)
        if (destinations[member] == member) arch::write(&boxes[member].counts()[i], expert_counts[i]);
    });
    for_each_index(plan.members, [&](int member) RS_INLINED {
      if (destinations[member] == member) exchange.write_header(boxes[member], row_counts[member]);
      routes.tally(member).expected = (has_late_weights ? answer_counts : row_counts)[member];
    });
    if (threadIdx.x == 0) *routes.header = {plan.terms, call.tokens, plan.relays, {}};
  }
};

}  // namespace

__global__ void __launch_bounds__(most_expert_threads)
    dispatch_send_kernel(rs_expert_plan plan, roc_shmem_dispatch_t call, rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  const Sender sender = {plan, call};
  const int first = (int)(blockIdx.x * (unsigned)call.tokens / gridDim.x),
            end = (int)((blockIdx.x + 1) * (unsigned)call.tokens / gridDim.x);
  sender.count_tokens_before(first);
  RS_UNROLL(1)
  for (int token = first; token < end; token++) {
    __syncthreads();
    if (Workgroup::subgroup() == 0) sender.place(token);
    __syncthreads();
    sender.send(token);
  }
  if (blockIdx.x + 1 == gridDim.x) sender.write_totals();
  if (!sender.exchange.finishes_last()) return;
  for_each_index(plan.members, [&](int member) RS_INLINED {
    if (sender.destinations[member] == member) sender.exchange.announce(member, sender.boxes[member]);
  });
}

}  // namespace rs_kernels
using namespace rs_kernels;

hipError_t rs_load_dispatch_send() { return load(dispatch_send_kernel); }

hipError_t rs_enqueue_dispatch_send(const rs_expert_plan *plan, const roc_shmem_dispatch_t *call, unsigned groups,
                                    rs_launch on) {
  return launch_sharing(shared_bytes_for(*plan), dispatch_send_kernel,
                        call->tokens ? lesser((unsigned)call->tokens, groups) : 1, threads_for(*plan), on, *plan,
                        *call);
}
