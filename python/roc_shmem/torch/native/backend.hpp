// PyTorch's interface for a backend.
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "group.hpp"
#include "movements.hpp"
#include "reductions.hpp"

namespace roc_shmem_torch {

template <class Item>
const Item &only(const std::vector<Item> &items) {
  TORCH_CHECK_VALUE(items.size() == 1, "a process has one device, so a call takes one tensor or list, not ",
                    items.size());
  return items[0];
}

inline Tensors flattened(const std::vector<Tensors> &lists) {
  Tensors all;
  for (const Tensors &list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

class Backend : public c10d::Backend {
  using Type = c10d::OpType;
  using Lists = std::vector<Tensors>;

 public:
  struct Options : c10d::Backend::Options {
    explicit Options(Timeout timeout) : c10d::Backend::Options("roc_shmem", timeout) {}
  };

  Backend(const UniqueId &id, int rank, int size, Timeout timeout, bool is_default)
      : c10d::Backend(rank, size), group(Group::make(id, rank, size, timeout)), has_default_job_(is_default) {}

  const std::string getBackendName() const override { return "roc_shmem"; }
  bool supportsCoalescing() const override { return true; }
  bool supportsSplitting() const override { return true; }
  c10::intrusive_ptr<c10d::Backend::Options> getBackendOptions() override {
    return c10::make_intrusive<Options>(group->job->timeout());
  }
  void setTimeout(Timeout timeout) override { group->set_timeout(timeout); }
  void setSequenceNumberForGroup() override {}
  uint64_t getSequenceNumberForGroup() override { return collectives_; }
  c10d::ErrorType getError() override {
    return group->has_failed() ? c10d::ErrorType::COMM_ERROR : c10d::ErrorType::SUCCESS;
  }
  void eagerConnectSingleDevice(c10::Device device) override { group->on_gpu(device); }

  // PyTorch asks once for each type of device that the backend serves.
  c10::intrusive_ptr<c10d::Backend> split(const c10::intrusive_ptr<c10d::Store> &, const std::vector<int> &ranks,
                                          const c10::intrusive_ptr<c10d::Backend::Options> &options) override {
    const auto own = std::ranges::find(ranks, rank_);
    if (own == ranks.end()) return nullptr;
    auto part = last_split_.lock();
    if (part && last_split_name_ == options->group_name && part->getError() == c10d::ErrorType::SUCCESS) return part;
    const Timeout timeout = group->job->timeout() > kNoTimeout ? options->timeout : kNoTimeout;
    part = c10::make_intrusive<Backend>(group->share_id(ranks, Group::for_split), int(own - ranks.begin()),
                                        int(ranks.size()), timeout, false);
    part->setBoundDeviceId(bound_device_id_);
    if (bound_device_id_) part->eagerConnectSingleDevice(*bound_device_id_);
    last_split_ = part, last_split_name_ = options->group_name;
    return part;
  }

  void shutdown() override { end(false); }
  void abort() override {
    group->fail("its process group was aborted");
    end(true);
  }

  WorkPointer broadcast(Tensors &tensors, const c10d::BroadcastOptions &options) override {
    return run({Type::BROADCAST, "roc_shmem:broadcast"}, tensors, tensors, options,
               [=](Call &call) { broadcast_from(call, options.rootRank, only(tensors)); });
  }

  WorkPointer allreduce(Tensors &tensors, const c10d::AllreduceOptions &options) override {
    return run({Type::ALLREDUCE, "roc_shmem:all_reduce"}, tensors, tensors, options,
               [=, op = options.reduceOp](Call &call) { reduce_into(call, RS_REDUCE, only(tensors), tensors[0], op); });
  }

  WorkPointer allreduce_coalesced(Tensors &tensors, const c10d::AllreduceCoalescedOptions &options) override {
    return run({Type::ALLREDUCE_COALESCED, "roc_shmem:all_reduce_coalesced"}, tensors, tensors, options,
               [=](Call &call) {
                 for (const Tensor &tensor : tensors) reduce_into(call, RS_REDUCE, tensor, tensor, options.reduceOp);
               });
  }

  WorkPointer reduce(Tensors &tensors, const c10d::ReduceOptions &options) override {
    return run({Type::REDUCE, "roc_shmem:reduce"}, tensors, tensors, options, [=](Call &call) {
      call.check_rank(options.rootRank), call.check(only(tensors));
      const bool is_root = options.rootRank == call.job.rank;
      reduce_into(call, RS_REDUCE, is_root ? tensors[0] : blank_like(tensors[0]), tensors[0], options.reduceOp);
    });
  }

  WorkPointer allgather(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &options) override {
    return run({Type::ALLGATHER, "roc_shmem:all_gather"}, flattened(outputs), inputs, options,
               [=](Call &call) { gather_list(call, only(outputs), only(inputs)); });
  }

  WorkPointer _allgather_base(Tensor &output, Tensor &input, const c10d::AllgatherOptions &options) override {
    return run({Type::_ALLGATHER_BASE, "roc_shmem:all_gather"}, {output}, {input}, options,
               [=](Call &call) { gather_equal(call, output, input); });
  }

  WorkPointer allgather_coalesced(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &options) override {
    return run({Type::ALLGATHER_COALESCED, "roc_shmem:all_gather_coalesced"}, flattened(outputs), inputs, options,
               [=](Call &call) {
                 for (const Tensors &list : outputs) check_paired(list, inputs);
                 for (size_t i = 0; i < inputs.size(); i++) {
                   Tensors parts;
                   for (const Tensors &list : outputs) parts.push_back(list[i]);
                   gather_list(call, parts, inputs[i]);
                 }
               });
  }

  WorkPointer allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                              const c10d::AllgatherOptions &options) override {
    return run({Type::COALESCED, "roc_shmem:all_gather_coalesced"}, outputs, inputs, options, [=](Call &call) {
      check_paired(outputs, inputs);
      for (size_t i = 0; i < inputs.size(); i++) gather_equal(call, outputs[i], inputs[i]);
    });
  }

  WorkPointer gather(Lists &outputs, Tensors &inputs, const c10d::GatherOptions &options) override {
    return run({Type::GATHER, "roc_shmem:gather"}, flattened(outputs), inputs, options,
               [=](Call &call) { exchange_with_root(call, options.rootRank, only(inputs), outputs, true); });
  }

  WorkPointer scatter(Tensors &outputs, Lists &inputs, const c10d::ScatterOptions &options) override {
    return run({Type::SCATTER, "roc_shmem:scatter"}, outputs, flattened(inputs), options,
               [=](Call &call) { exchange_with_root(call, options.rootRank, only(outputs), inputs, false); });
  }

  WorkPointer reduce_scatter(Tensors &outputs, Lists &inputs, const c10d::ReduceScatterOptions &options) override {
    return run({Type::REDUCE_SCATTER, "roc_shmem:reduce_scatter"}, outputs, flattened(inputs), options,
               [=](Call &call) {
                 const Tensor &output = only(outputs);
                 const Tensors &parts = only(inputs);
                 check_list(call, parts), call.check(output);
                 if (std::ranges::all_of(parts, [&](const Tensor &part) { return part.numel() == output.numel(); }))
                   return reduce_into(call, RS_REDUCE_SCATTER, output, Joined(parts, output).read(), options.reduceOp);
                 for (int rank = 0; rank < call.job.size; rank++)
                   reduce_into(call, RS_REDUCE, rank == call.job.rank ? output : blank_like(parts[rank]), parts[rank],
                               options.reduceOp);
               });
  }

  WorkPointer _reduce_scatter_base(Tensor &output, Tensor &input, const c10d::ReduceScatterOptions &options) override {
    return run({Type::_REDUCE_SCATTER_BASE, "roc_shmem:reduce_scatter"}, {output}, {input}, options,
               [=](Call &call) { reduce_into(call, RS_REDUCE_SCATTER, output, input, options.reduceOp); });
  }

  WorkPointer reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                              const c10d::ReduceScatterOptions &options) override {
    return run({Type::REDUCE_SCATTER_TENSOR_COALESCED, "roc_shmem:reduce_scatter_coalesced"}, outputs, inputs, options,
               [=](Call &call) {
                 check_paired(outputs, inputs);
                 for (size_t i = 0; i < inputs.size(); i++)
                   reduce_into(call, RS_REDUCE_SCATTER, outputs[i], inputs[i], options.reduceOp);
               });
  }

  WorkPointer alltoall_base(Tensor &output, Tensor &input, std::vector<int64_t> &output_splits,
                            std::vector<int64_t> &input_splits, const c10d::AllToAllOptions &options) override {
    return run({Type::ALLTOALL_BASE, "roc_shmem:all_to_all"}, {output}, {input}, options,
               [=](Call &call) { exchange_rows(call, output, input, output_splits, input_splits); });
  }

  WorkPointer alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &options) override {
    return run({Type::ALLTOALL, "roc_shmem:all_to_all"}, outputs, inputs, options, [=](Call &call) {
      call.may_use_messages = true;
      check_list(call, inputs);
      exchange_lists(call, outputs, inputs, inputs[0]);
    });
  }

  // As with RCCL, a rank arrives once its stream has got this far.
  WorkPointer barrier(const c10d::BarrierOptions &options) override {
    ask_python("before_barrier");
    group->await_gpus();
    collectives_++;
    const auto meet = [](Call &call) { call.collective({.kind = RS_SYNC, .type = RS_BYTES, .size = 1}); };
    return group->calls->run({{Type::BARRIER, "roc_shmem:barrier"}, {}, {}, meet, options.asyncOp, options.timeout});
  }

  WorkPointer send(Tensors &tensors, int rank, int tag) override {
    return pass({Type::SEND, "roc_shmem:send"}, {only(tensors), checked(rank), tag, true});
  }
  WorkPointer recv(Tensors &tensors, int rank, int tag) override {
    return pass({Type::RECV, "roc_shmem:recv"}, {only(tensors), checked(rank), tag, false});
  }
  WorkPointer recvAnysource(Tensors &tensors, int tag) override {
    TORCH_CHECK_VALUE(only(tensors).is_cpu(), "a receive of a GPU tensor must name its sender");
    return pass({Type::RECVANYSOURCE, "roc_shmem:recvAnySource"}, {tensors[0], RS_ANY_SENDER, tag, false});
  }

  void startCoalescing() override { batches().insert_or_assign(group.get(), Batch()); }

  WorkPointer endCoalescing() override {
    auto entry = batches().extract(group.get());
    TORCH_CHECK(entry, "no batch of calls has been started");
    Batch &batch = entry.mapped();
    const Kind kind = {Type::COALESCED, "roc_shmem:coalesced"};
    Tensors outputs, inputs;
    for (const Request &request : batch.requests) {
      outputs.insert(outputs.end(), request.outputs.begin(), request.outputs.end());
      inputs.insert(inputs.end(), request.inputs.begin(), request.inputs.end());
    }
    for (const Message &message : batch.messages) (message.is_send ? inputs : outputs).push_back(message.tensor);
    const c10::Device device = device_of(outputs, inputs);
    WorkPointer posted = device.is_cpu() ? group->messages->post(kind, batch.messages) : nullptr;
    if (posted && batch.requests.empty()) return posted;
    const auto action = [posted, batch = std::move(batch)](Call &call) {
      for (const Request &request : batch.requests) request.action(call);
      call.is_collective = false;
      posted ? void(posted->wait()) : send_on_stream(call, batch.messages);
    };
    return group->run(device, {kind, std::move(outputs), std::move(inputs), action, true});
  }

  const std::shared_ptr<Group> group;

 private:
  struct Batch {
    std::vector<Request> requests;
    std::vector<Message> messages;
  };
  // Those that this thread has started. Another thread's calls are no part of them.
  static std::map<const Group *, Batch> &batches() {
    static thread_local std::map<const Group *, Batch> started;
    return started;
  }
  Batch *open_batch() const {
    const auto found = batches().find(group.get());
    return found == batches().end() ? nullptr : &found->second;
  }

  static c10::Device device_of(const Tensors &outputs, const Tensors &inputs) {
    return !inputs.empty() ? inputs[0].device() : !outputs.empty() ? outputs[0].device() : c10::Device(at::kCPU);
  }

  static void check_paired(const Tensors &outputs, const Tensors &inputs) {
    TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "there are ", outputs.size(), " outputs for ", inputs.size(),
                      " inputs");
  }

  // PyTorch does not end a batch in which a call has raised.
  int checked(int rank) const {
    if (rank >= 0 && rank < size_) return rank;
    batches().erase(group.get());
    TORCH_CHECK_INDEX(false, "rank ", rank, " is out of range for a group of ", size_);
  }

  template <class CallOptions>
  WorkPointer run(Kind kind, Tensors outputs, Tensors inputs, const CallOptions &options,
                  std::function<void(Call &)> action) {
    collectives_++;
    const c10::Device device = device_of(outputs, inputs);
    Request request = {kind,           std::move(outputs), std::move(inputs), std::move(action), options.asyncOp,
                       options.timeout};
    Batch *batch = open_batch();
    if (!batch) return group->run(device, std::move(request));
    batch->requests.push_back(std::move(request));
    return nullptr;
  }

  WorkPointer pass(Kind kind, Message message) {
    if (Batch *batch = open_batch()) return batch->messages.push_back(std::move(message)), nullptr;
    if (message.tensor.is_cpu()) return group->messages->post(kind, {message});
    // Only these two ranks may be calling, so the job of all cannot be started here. With a device_id it has been.
    const bool is_pair = !bound_device_id_ && message.peer != rank_;
    const auto calls = group->on_gpu(message.tensor.device(), is_pair ? message.peer : Group::everyone);
    if (is_pair) message.peer = message.peer > rank_;
    const auto action = [&](Call &call) { call.is_collective = false, send_on_stream(call, {message}); };
    return calls->run({kind, {message.tensor}, {message.tensor}, action, true});
  }

  void end(bool is_aborted) {
    batches().erase(group.get());
    group->close(is_aborted || ask_python<bool>("is_unwinding"));
    if (has_default_job_.exchange(false)) ask_python("leave_default_job", is_aborted);
  }

  std::atomic<bool> has_default_job_;
  std::atomic<uint64_t> collectives_ = 0;
  c10::weak_intrusive_ptr<c10d::Backend> last_split_{c10::intrusive_ptr<c10d::Backend>()};
  std::string last_split_name_;
};

}  // namespace roc_shmem_torch
