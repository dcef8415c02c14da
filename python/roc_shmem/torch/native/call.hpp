// One call of a group, on the host or on a stream.
#pragma once

#include <functional>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "job.hpp"
#include "tensors.hpp"

namespace roc_shmem_torch {

using WorkPointer = c10::intrusive_ptr<c10d::Work>;

struct Kind {
  c10d::OpType type;
  const char *title;  // for the profiler
  const char *name() const { return title + sizeof "roc_shmem"; }
};

struct Call {
  template <class Body>
  void library(const Body &body) {
    // The library tells the peers of its own refusals.
    peers_know = true;
    Attempt(body).check();
    peers_know = false;
  }

  void collective(rs_collective described) {
    described.team = job.team;
    described.dest_stride = described.source_stride = 1;
    library([&] {
      stream ? roc_shmem_host_stream_collective(name, &described, *stream)
             : roc_shmem_host_collective(name, &described);
    });
  }

  void check(const Tensor &tensor) const { check_tensor(tensor, device); }
  void check_rank(int64_t rank) const {
    TORCH_CHECK_INDEX(rank >= 0 && rank < job.size, "rank ", rank, " is out of range for a group of ", job.size);
  }

  // A rank that refuses a call may go on, so its peers must not be left to wait for that call.
  void perform(const std::function<void(Call &)> &action) {
    const PlainOperators plain;
    try {
      action(*this);
    } catch (const c10::Error &error) {
      // The peers' messages would be taken for those of this rank's next call.
      if (stream && may_use_messages)
        job.fail(c10::str("it refused ", name, ": ", error.what_without_backtrace()));
      else if (!peers_know && is_collective)
        ignoring_errors([&] { roc_shmem_host_owe_collective(name, job.team, stream.has_value()); });
      throw;
    }
  }

  Job &job;
  const char *name;
  c10::Device device;
  std::optional<void *> stream = std::nullopt;
  bool peers_know = false, is_collective = true, may_use_messages = false;
};

struct Request {
  Kind kind;
  Tensors outputs, inputs;
  std::function<void(Call &)> action;
  bool is_async;
  Timeout timeout = c10d::kUnsetTimeout;
};

// What every Work has: its outputs, and a record in the profiler that lasts until `finish`.
class Work : public c10d::Work {
 public:
  Work(int rank, Kind kind, Tensors outputs, const Tensors &inputs)
      : c10d::Work(rank, kind.type, at::hasCallbacks() ? kind.title : nullptr,
                   at::hasCallbacks() ? std::optional(inputs) : std::nullopt),
        outputs_(std::move(outputs)) {}
  Tensors result() override { return outputs_; }
  using c10d::Work::finish;

 protected:
  const Tensors outputs_;
};

// The record of a call that has no Work.
class Profiled {
 public:
  Profiled(int rank, const Request &request) {
    if (at::hasCallbacks()) work_.emplace(rank, request.kind, Tensors(), request.inputs);
  }
  ~Profiled() {
    if (work_) work_->finish();
  }

 private:
  std::optional<Work> work_;
};

}  // namespace roc_shmem_torch
