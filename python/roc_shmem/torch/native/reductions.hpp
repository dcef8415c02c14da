// PyTorch's reductions, as the library's.
#pragma once

#include <torch/csrc/distributed/c10d/Types.hpp>

#include "call.hpp"

namespace roc_shmem_torch {

using c10d::ReduceOp;

inline rs_type library_type(at::ScalarType type) {
  switch (type) {
    case at::kChar: return RS_INT8;
    case at::kBool:
    case at::kByte: return RS_UINT8;
    case at::kShort: return RS_INT16;
    case at::kUInt16: return RS_UINT16;
    case at::kInt: return RS_INT32;
    case at::kUInt32: return RS_UINT32;
    case at::kLong: return RS_INT64;
    case at::kUInt64: return RS_UINT64;
    case at::kHalf: return RS_HALF;
    case at::kBFloat16: return RS_BFLOAT16;
    case at::kFloat: return RS_FLOAT;
    case at::kDouble: return RS_DOUBLE;
    case at::kComplexFloat: return RS_COMPLEX_FLOAT;
    case at::kComplexDouble: return RS_COMPLEX_DOUBLE;
    default: TORCH_CHECK_TYPE(false, "tensors of ", type, " can be moved, but not reduced");
  }
}

inline rs_operator library_operator(ReduceOp::RedOpType op, at::ScalarType type) {
  const bool is_bool = type == at::kBool, is_integer = at::isIntegralType(type, true);
  TORCH_CHECK_TYPE(op < ReduceOp::BAND || op > ReduceOp::BXOR || is_integer, "bitwise operators do not take ", type);
  TORCH_CHECK_TYPE(!at::isComplexType(type) || op == ReduceOp::PRODUCT, "complex numbers have no order");
  TORCH_CHECK_TYPE(op != ReduceOp::AVG || !is_bool, "truth values have no average");
  switch (op) {
    case ReduceOp::PREMUL_SUM:
    case ReduceOp::SUM: return is_bool ? RS_OP_MAX : RS_OP_SUM;
    case ReduceOp::AVG: return is_integer ? RS_OP_SUM : RS_OP_AVG;
    case ReduceOp::PRODUCT: return RS_OP_PROD;
    case ReduceOp::MIN: return RS_OP_MIN;
    case ReduceOp::MAX: return RS_OP_MAX;
    case ReduceOp::BAND: return RS_OP_AND;
    case ReduceOp::BOR: return RS_OP_OR;
    case ReduceOp::BXOR: return RS_OP_XOR;
    default: TORCH_CHECK_VALUE(false, "there is no reduction number ", int(op));
  }
}

inline Tensor premultiplied(const Tensor &source, const ReduceOp &op) {
  const auto *factor = dynamic_cast<const c10d::PreMulSumSupplement *>(op.supplement_.get());
  TORCH_CHECK_VALUE(factor, "PREMUL_SUM has no factor");
  TORCH_CHECK_TYPE(source.is_floating_point(), "PREMUL_SUM does not take ", source.scalar_type());
  const Tensor scalar = factor->tensor_factor.defined() ? factor->tensor_factor.view(at::IntArrayRef())
                                                        : at::scalar_tensor(factor->double_factor, at::kDouble);
  // The product takes the factor's type if the source has no dimensions either.
  return source.mul(scalar).to(source.scalar_type());
}

// The tensors are dense, and `kind` is RS_REDUCE or RS_REDUCE_SCATTER.
inline void reduce_dense(Call &call, rs_collective_kind kind, const Tensor &dest, const Tensor &source,
                         const ReduceOp &op) {
  const at::ScalarType type = dest.scalar_type();
  if (at::isFloat8Type(type)) {
    const Tensor wide = blank_like(dest, at::kFloat);
    reduce_dense(call, kind, wide, copy_values(blank_like(source, at::kFloat), source), op);
    dest.copy_(wide);
    return;
  }
  if (dest.is_complex() && (op.op_ == ReduceOp::SUM || op.op_ == ReduceOp::AVG || op.op_ == ReduceOp::PREMUL_SUM))
    return reduce_dense(call, kind, at::view_as_real(dest), at::view_as_real(source), op);
  const rs_type element = library_type(type);
  const rs_operator code = library_operator(op.op_, type);
  const Tensor terms = op.op_ == ReduceOp::PREMUL_SUM ? dense(premultiplied(source, op)) : source;
  call.collective({.kind = kind,
                   .type = element,
                   .dest = dest.data_ptr(),
                   .source = terms.data_ptr(),
                   .count = size_t(dest.numel()),
                   .size = size_t(dest.element_size()),
                   .detail = code});
  if (op.op_ == ReduceOp::AVG && code == RS_OP_SUM) dest.div_(call.job.size, "trunc");
}

inline void reduce_into(Call &call, rs_collective_kind kind, const Tensor &output, const Tensor &input,
                        const ReduceOp &op) {
  call.check(output), call.check(input);
  check_same_type(output, input);
  const int64_t needed = output.numel() * (kind == RS_REDUCE_SCATTER ? call.job.size : 1);
  TORCH_CHECK_VALUE(input.numel() == needed, call.name, ": the input has ", input.numel(), " elements; it must have ",
                    needed);
  const Output result(output);
  reduce_dense(call, kind, result.memory, dense(input), op);
  result.commit();
}

// Stores the ranks' sum plus `residual` in `sum`, and the RMSNorm of its rows in `normed`. Both outputs are dense.
inline void reduce_and_normalize(Call &call, const Tensor &normed, const Tensor &sum, const Tensor &input,
                                 const Tensor &residual, const Tensor &weight, double epsilon) {
  for (const Tensor &each : {input, residual, weight}) call.check(each), check_same_type(input, each);
  const rs_type type = library_type(input.scalar_type());
  TORCH_CHECK_TYPE(type == RS_FLOAT || type == RS_HALF || type == RS_BFLOAT16, "the input is of ", input.scalar_type(),
                   "; it must be float32, float16 or bfloat16");
  TORCH_CHECK_VALUE(weight.dim() == 1 && weight.numel() && input.dim() && input.size(-1) == weight.numel() &&
                        residual.sizes() == input.sizes(),
                    "the input ", input.sizes(), ", the residual ", residual.sizes(), " and the weight ",
                    weight.sizes(), " do not fit each other");
  if (!call.stream) {
    reduce_into(call, RS_REDUCE, sum, input, ReduceOp::SUM);
    const Tensor exact = sum.to(at::kFloat) + residual.to(at::kFloat);
    sum.copy_(exact);
    normed.copy_(exact * (exact.square().mean(-1, true) + epsilon).rsqrt() * weight.to(at::kFloat));
    return;
  }
  const Tensor source = dense(input), added = dense(residual), scale = dense(weight);
  const rs_norm norm = {type,
                        call.job.team,
                        normed.data_ptr(),
                        sum.data_ptr(),
                        source.data_ptr(),
                        added.data_ptr(),
                        scale.data_ptr(),
                        size_t(input.numel() / weight.numel()),
                        size_t(weight.numel()),
                        float(epsilon)};
  call.library([&] { roc_shmem_host_stream_norm(call.name, &norm, *call.stream); });
}

}  // namespace roc_shmem_torch
