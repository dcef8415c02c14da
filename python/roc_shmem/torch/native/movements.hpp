// The collectives that only move tensors, and so take any type.
#pragma once

#include <numeric>

#include "call.hpp"

namespace roc_shmem_torch {

inline void move_dense(Call &call, rs_collective_kind kind, const Tensor &dest, const Tensor &source, int64_t count,
                       int root = 0) {
  call.collective({.kind = kind,
                   .type = RS_BYTES,
                   .dest = dest.data_ptr(),
                   .source = source.data_ptr(),
                   .count = size_t(count),
                   .size = size_t(dest.element_size()),
                   .detail = root});
}

inline void broadcast_from(Call &call, int64_t root, const Tensor &tensor) {
  call.check(tensor), call.check_rank(root);
  const bool is_root = root == call.job.rank;
  const Output result(is_root ? dense(tensor) : tensor);
  move_dense(call, RS_BROADCAST, result.memory, result.memory, tensor.numel(), int(root));
  result.commit();
}

inline void gather_equal(Call &call, const Tensor &output, const Tensor &input) {
  call.check(output), call.check(input);
  check_same_type(output, input);
  TORCH_CHECK_VALUE(output.numel() == input.numel() * call.job.size, call.name, ": the output has ", output.numel(),
                    " elements; it must have ", input.numel() * call.job.size);
  const Output result(output);
  move_dense(call, RS_FCOLLECT, result.memory, dense(input), input.numel());
  result.commit();
}

inline void check_list(const Call &call, const Tensors &tensors) {
  TORCH_CHECK_VALUE(tensors.size() == size_t(call.job.size), call.name, ": a list has ", tensors.size(),
                    " tensors for ", call.job.size, " ranks");
}

inline void send_on_stream(Call &call, const std::vector<Message> &messages) {
  const Buffers buffers(messages, call.device);
  call.library([&] {
    roc_shmem_host_stream_send_recv(call.name, call.job.team, buffers.described.data(), buffers.described.size(),
                                    call.stream.value_or(nullptr));
  });
  buffers.commit();
}

using Counts = std::vector<size_t>;

inline void exchange_on_host(Call &call, const Tensor &dest, const Counts &received, const Tensor &source,
                             const Counts &sent) {
  Counts dest_starts(received.size()), source_starts(sent.size());
  std::exclusive_scan(received.begin(), received.end(), dest_starts.begin(), size_t(0));
  std::exclusive_scan(sent.begin(), sent.end(), source_starts.begin(), size_t(0));
  call.collective({.kind = RS_ALLTOALLV,
                   .type = RS_BYTES,
                   .dest = dest.data_ptr(),
                   .source = source.data_ptr(),
                   .size = size_t(dest.element_size()),
                   .detail = RS_EXACT_COUNTS,
                   .displacements = {received.data(), dest_starts.data(), sent.data(), source_starts.data()}});
}

inline bool overlap(const Tensor &first, const Tensor &second) {
  const char *a = static_cast<char *>(first.data_ptr()), *b = static_cast<char *>(second.data_ptr());
  return a < b + second.nbytes() && b < a + first.nbytes();
}

// On a stream the lengths travel as a launch's arguments. Tables in device memory would take a copy, which no graph
// could capture.
inline void exchange_on_stream(Call &call, const Tensors &outputs, const Tensors &inputs) {
  const int self = call.job.rank;
  std::vector<Message> messages;
  for (int rank = 0; rank < call.job.size; rank++) {
    const Tensor &output = outputs[rank], &input = inputs[rank];
    const bool stays = rank == self && output.defined() && input.defined() && output.is_alias_of(input) &&
                       is_dense(output) && is_dense(input) && output.data_ptr() == input.data_ptr() &&
                       output.nbytes() == input.nbytes();
    if (stays) continue;
    if (output.defined()) messages.push_back({output, rank, 0, false});
    if (!input.defined()) continue;
    const bool is_overwritten = std::ranges::any_of(
        outputs, [&](const Tensor &each) { return each.defined() && each.is_alias_of(input) && overlap(each, input); });
    messages.push_back({is_overwritten ? copy_values(blank_like(input), input) : input, rank, 0, true});
  }
  send_on_stream(call, messages);
}

// Sends inputs[i] to rank i, and receives outputs[i] from it. Nothing passes for a tensor that is undefined.
inline void exchange_lists(Call &call, const Tensors &outputs, const Tensors &inputs, const Tensor &like) {
  check_list(call, outputs), check_list(call, inputs);
  const auto counts_of = [&](const Tensors &parts) {
    Counts counts;
    for (const Tensor &part : parts) {
      if (part.defined()) call.check(part), check_same_type(like, part);
      counts.push_back(part.defined() ? part.numel() : 0);
    }
    return counts;
  };
  const Counts received = counts_of(outputs), sent = counts_of(inputs);
  if (call.stream) return exchange_on_stream(call, outputs, inputs);
  const Joined dest(outputs, like), source(inputs, like);
  exchange_on_host(call, dest.memory, received, source.read(), sent);
  dest.commit();
}

inline Counts counts_of_rows(const Call &call, const Tensor &tensor, const std::vector<int64_t> &splits) {
  call.check(tensor);
  TORCH_CHECK_VALUE(tensor.dim(), call.name, ": a tensor of no dimensions cannot be split");
  const int64_t rows = tensor.size(0), size = call.job.size;
  const std::vector<int64_t> shares = splits.empty() ? std::vector<int64_t>(size, rows / size) : splits;
  TORCH_CHECK_VALUE(
      std::ssize(shares) == size && std::ranges::all_of(shares, [&](int64_t n) { return n >= 0 && n <= rows; }) &&
          std::reduce(shares.begin(), shares.end()) == rows,
      call.name, ": ", rows, " rows do not split as ", at::IntArrayRef(shares), " among ", size, " ranks");
  Counts counts;
  for (const int64_t share : shares) counts.push_back(share ? share * (tensor.numel() / rows) : 0);
  return counts;
}

// A rank whose parts are all equal may give no splits while the others give theirs, so every rank takes this way.
inline void exchange_rows(Call &call, const Tensor &output, const Tensor &input,
                          const std::vector<int64_t> &output_splits, const std::vector<int64_t> &input_splits) {
  call.may_use_messages = true;
  const Counts received = counts_of_rows(call, output, output_splits), sent = counts_of_rows(call, input, input_splits);
  check_same_type(output, input);
  const Output result(output);
  const auto parts_of = [](const Tensor &whole, const Counts &counts) {
    return whole.view(-1).split_with_sizes(std::vector<int64_t>(counts.begin(), counts.end()));
  };
  if (call.stream)
    exchange_on_stream(call, parts_of(result.memory, received), parts_of(dense(input), sent));
  else
    exchange_on_host(call, result.memory, received, dense(input), sent);
  result.commit();
}

inline void gather_list(Call &call, const Tensors &outputs, const Tensor &input) {
  const bool is_even = std::ranges::all_of(outputs, [&](const Tensor &each) { return each.numel() == input.numel(); });
  call.may_use_messages = !is_even;
  check_list(call, outputs);
  if (!is_even) return exchange_lists(call, outputs, Tensors(outputs.size(), input), input);
  const Joined joined(outputs, input);
  gather_equal(call, joined.memory, input);
  joined.commit();
}

// A gather, or else a scatter. Only the root has `lists`.
inline void exchange_with_root(Call &call, int64_t root, const Tensor &own, const std::vector<Tensors> &lists,
                               bool gathers) {
  call.may_use_messages = true;
  call.check_rank(root);
  TORCH_CHECK_VALUE(lists.size() == (root == call.job.rank), call.name,
                    ": the root must give one list, and the others none");
  const Tensors parts = lists.empty() ? Tensors(call.job.size) : lists[0];
  Tensors only_root(call.job.size);
  only_root[root] = own;
  exchange_lists(call, gathers ? parts : only_root, gathers ? only_root : parts, own);
}

}  // namespace roc_shmem_torch
