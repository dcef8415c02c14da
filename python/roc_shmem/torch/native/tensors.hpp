// Tensors as the library takes them: contiguous, and with the values that they show.
#pragma once

#include <ATen/ATen.h>
#include <roc_shmem/messages.h>

#include <vector>

namespace roc_shmem_torch {

using at::Tensor;
using Tensors = std::vector<Tensor>;

// A call's copies are no steps of autograd, may write tensors of inference mode, and are never cast.
struct PlainOperators {
  c10::impl::ExcludeDispatchKeyGuard excluded{c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                              c10::autocast_dispatch_keyset};
};

inline void check_tensor(const Tensor &tensor, c10::Device device) {
  TORCH_CHECK_TYPE(tensor.layout() == at::kStrided && !tensor.is_nested() && !tensor.is_quantized(),
                   "the backend roc_shmem takes no sparse, nested or quantized tensor");
  TORCH_CHECK_VALUE(tensor.device() == device, "a tensor is on ", tensor.device(), ", but its call runs on ", device);
}

inline void check_same_type(const Tensor &first, const Tensor &second) {
  TORCH_CHECK_TYPE(first.scalar_type() == second.scalar_type(), "the tensors of a call must be of one type, not of ",
                   first.scalar_type(), " and ", second.scalar_type());
}

inline bool is_dense(const Tensor &tensor) { return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg(); }

inline Tensor blank_like(const Tensor &tensor, std::optional<at::ScalarType> type = std::nullopt) {
  return at::empty(tensor.sizes(), tensor.options().dtype(type.value_or(tensor.scalar_type())));
}

// PyTorch cannot copy every type of one byte as that type.
inline const Tensor &copy_values(const Tensor &to, const Tensor &from) {
  if (to.element_size() == 1 && to.scalar_type() == from.scalar_type() && !to.is_neg() && !from.is_neg())
    to.view(at::kByte).copy_(from.view(at::kByte));
  else
    to.copy_(from);
  return to;
}

inline Tensor dense(const Tensor &tensor) {
  return is_dense(tensor) ? tensor : copy_values(blank_like(tensor), tensor);
}

// Where the library writes a tensor's values: the tensor itself, or a temporary that `commit` copies to it.
struct Output {
  explicit Output(const Tensor &tensor) : shown(tensor), memory(is_dense(tensor) ? tensor : blank_like(tensor)) {}
  void commit() const {
    if (!memory.is_same(shown)) copy_values(shown, memory);
  }

  Tensor shown, memory;
};

// The tensors of a list, one after the other. Those that already lie so in one storage are not copied.
class Joined {
 public:
  Joined(const Tensors &parts, const Tensor &like) : parts_(parts) {
    int64_t count = 0;
    const Tensor *first = nullptr;
    for (const Tensor &part : parts) {
      if (!part.defined()) continue;
      check_tensor(part, like.device());
      check_same_type(like, part);
      if (!part.numel()) continue;
      if (!first) first = &part;
      is_view_ &=
          is_dense(part) && part.is_alias_of(*first) && part.storage_offset() == first->storage_offset() + count;
      count += part.numel();
    }
    memory = first && is_view_ ? first->as_strided({count}, {1}) : at::empty({count}, like.options());
  }

  const Tensor &read() const { return copy(false), memory; }
  void commit() const { copy(true); }

  Tensor memory;

 private:
  void copy(bool is_outward) const {
    int64_t start = 0;
    for (const Tensor &part : parts_) {
      if (is_view_ || !part.defined()) continue;
      const Tensor place = memory.narrow(0, start, part.numel()).view(part.sizes());
      is_outward ? copy_values(part, place) : copy_values(place, part);
      start += part.numel();
    }
  }

  const Tensors &parts_;
  bool is_view_ = true;
};

struct Message {
  Tensor tensor;
  int peer;
  int64_t tag;
  bool is_send;
};

// The contiguous memory of a group of messages.
class Buffers {
 public:
  Buffers(const std::vector<Message> &messages, c10::Device device) {
    described.reserve(messages.size());
    for (const Message &message : messages) {
      check_tensor(message.tensor, device);
      const Tensor &memory =
          message.is_send ? sent_.emplace_back(dense(message.tensor)) : received_.emplace_back(message.tensor).memory;
      described.push_back({memory.data_ptr(), memory.nbytes(), message.peer, message.is_send});
    }
  }
  void commit() const {
    for (const Output &output : received_) output.commit();
  }

  std::vector<rs_team_message> described;

 private:
  Tensors sent_;
  std::vector<Output> received_;
};

}  // namespace roc_shmem_torch
