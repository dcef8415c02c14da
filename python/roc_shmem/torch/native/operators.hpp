// The operators in torch.ops.roc_shmem. Each returns new tensors, in the order of the caller's stream.
#pragma once

#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include <torch/csrc/distributed/c10d/GroupRegistry.hpp>

#include "backend.hpp"

namespace roc_shmem_torch {

inline std::shared_ptr<Group> group_named(const std::string &name, c10::Device device) {
  const auto backend = c10d::resolve_process_group(name)->getBackend(device.type());
  const auto *own = dynamic_cast<const Backend *>(backend.get());
  TORCH_CHECK_VALUE(own, "the process group \"", name, "\" has the backend ", backend->getBackendName(), " for ",
                    device, "; it must have roc_shmem");
  return own->group;
}

inline ReduceOp reduction_named(const std::string &name) {
  static const std::map<std::string, ReduceOp::RedOpType> known = {
      {"sum", ReduceOp::SUM}, {"avg", ReduceOp::AVG},  {"prod", ReduceOp::PRODUCT}, {"min", ReduceOp::MIN},
      {"max", ReduceOp::MAX}, {"and", ReduceOp::BAND}, {"or", ReduceOp::BOR},       {"xor", ReduceOp::BXOR}};
  const auto found = known.find(name);
  TORCH_CHECK_VALUE(found != known.end(), "op is \"", name, "\"; it must be sum, avg, prod, min, max, and, or or xor");
  return found->second;
}

// The action makes the outputs, so that the peers hear of a shape that it refuses.
template <class Action>
auto operate(const char *title, const Tensor &input, const std::string &group, const Action &action) {
  decltype(action(std::declval<Call &>())) result;
  const auto perform = [&](Call &call) { call.check(input), result = action(call); };
  group_named(group, input.device())
      ->run(input.device(), {{c10d::OpType::UNKNOWN, title}, {}, {input}, perform, false});
  return result;
}

inline Tensor with_rows(const Tensor &tensor, int64_t rows) {
  at::DimVector shape(tensor.sizes());
  shape[0] = rows;
  return at::empty(shape, tensor.options());
}

inline Tensor all_reduce(const Tensor &input, const std::string &op, const std::string &group) {
  return operate("roc_shmem:all_reduce", input, group, [&](Call &call) {
    Tensor output = blank_like(input);
    reduce_into(call, RS_REDUCE, output, input, reduction_named(op));
    return output;
  });
}

inline Tensor broadcast(const Tensor &input, int64_t root, const std::string &group) {
  return operate("roc_shmem:broadcast", input, group, [&](Call &call) {
    call.check_rank(root);
    Tensor output = blank_like(input);
    move_dense(call, RS_BROADCAST, output, dense(input), input.numel(), int(root));
    return output;
  });
}

inline Tensor all_gather(const Tensor &input, const std::string &group) {
  return operate("roc_shmem:all_gather", input, group, [&](Call &call) {
    Tensor output = with_rows(input, input.size(0) * call.job.size);
    gather_equal(call, output, input);
    return output;
  });
}

inline Tensor reduce_scatter(const Tensor &input, const std::string &op, const std::string &group) {
  return operate("roc_shmem:reduce_scatter", input, group, [&](Call &call) {
    counts_of_rows(call, input, {});
    Tensor output = with_rows(input, input.size(0) / call.job.size);
    reduce_into(call, RS_REDUCE_SCATTER, output, input, reduction_named(op));
    return output;
  });
}

inline Tensor all_to_all(const Tensor &input, const std::string &group) {
  return operate("roc_shmem:all_to_all", input, group, [&](Call &call) {
    Tensor output = blank_like(input);
    move_dense(call, RS_ALLTOALL, output, dense(input), int64_t(counts_of_rows(call, input, {})[0]));
    return output;
  });
}

inline std::tuple<Tensor, Tensor> all_reduce_rmsnorm(const Tensor &input, const Tensor &residual, const Tensor &weight,
                                                     double epsilon, const std::string &group) {
  return operate("roc_shmem:all_reduce_rmsnorm", input, group, [&](Call &call) {
    Tensor normed = blank_like(input), sum = blank_like(input);
    reduce_and_normalize(call, normed, sum, input, residual, weight, epsilon);
    return std::tuple(normed, sum);
  });
}

inline void define_operators(torch::Library &library) {
  library.set_python_module("roc_shmem.torch._operators");
  const auto define = [&](const std::string &name, const char *signature, auto kernel) {
    library.def((name + signature).c_str(), {at::Tag::pt2_compliant_tag});
    library.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, kernel));
    library.impl(name.c_str(),
                 torch::dispatch(c10::DispatchKey::Autograd, torch::autograd::autogradNotImplementedFallback()));
  };
  define("all_reduce", "(Tensor input, str op, str group) -> Tensor", TORCH_FN(all_reduce));
  define("broadcast", "(Tensor input, int root, str group) -> Tensor", TORCH_FN(broadcast));
  define("all_gather", "(Tensor input, str group) -> Tensor", TORCH_FN(all_gather));
  define("reduce_scatter", "(Tensor input, str op, str group) -> Tensor", TORCH_FN(reduce_scatter));
  define("all_to_all", "(Tensor input, str group) -> Tensor", TORCH_FN(all_to_all));
  define("all_reduce_rmsnorm",
         "(Tensor input, Tensor residual, Tensor weight, float epsilon, str group) -> (Tensor, Tensor)",
         TORCH_FN(all_reduce_rmsnorm));
}

}  // namespace roc_shmem_torch
