// PyTorch's symmetric memory, as the backend ROC_SHMEM.
#pragma once

#include <torch/csrc/distributed/c10d/symm_mem/SymmetricMemory.hpp>

#include "blocks.hpp"
#include "operators.hpp"

namespace roc_shmem_torch {

namespace symm_mem = c10d::symmetric_memory;

// One block, as the ranks of one group share it. A rank on another node has null pointers.
class Shared : public symm_mem::SymmetricMemory {
 public:
  // Collective.
  Shared(std::shared_ptr<Group> group, std::shared_ptr<Block> block, int global_rank)
      : group_(std::move(group)),
        block_(std::move(block)),
        pad_bytes_((symm_mem::get_signal_pad_size() + 127) / 128 * 128) {
    run("roc_shmem:rendezvous", 0, [&](Call &call) { share(call, global_rank); });
    buffer_table_ = on_device(buffers_), pad_table_ = on_device(pads_), rank_table_ = on_device(global_ranks_);
  }

  bool belongs_to(const std::shared_ptr<Group> &group) const { return group == group_; }

  std::vector<void *> get_buffer_ptrs() override { return check_open(), buffers_; }
  std::vector<void *> get_signal_pad_ptrs() override { return check_open(), pads_; }
  void **get_buffer_ptrs_dev() override { return static_cast<void **>(buffer_table_.data_ptr()); }
  void **get_signal_pad_ptrs_dev() override { return static_cast<void **>(pad_table_.data_ptr()); }
  size_t get_buffer_size() override { return block_->bytes; }
  size_t get_offset() override { return 0; }
  bool has_multicast_support() override { return false; }
  void *get_multicast_ptr() override { return nullptr; }
  int get_rank() override { return group_->job->rank; }
  int get_world_size() override { return group_->job->size; }
  c10::Device get_device() override { return block_->device; }
  const std::vector<int> &get_rank_to_global_rank() override { return global_ranks_; }
  int *get_rank_to_global_rank_dev() override { return static_cast<int *>(rank_table_.data_ptr()); }
  bool world_within_direct_access() override { return std::ranges::count(buffers_, nullptr) == 0; }

  void barrier(int channel, size_t timeout_ms) override {
    run("roc_shmem:barrier", timeout_ms, [&](Call &call) {
      signal_of(channel, 0);
      call.collective({.kind = RS_BARRIER, .type = RS_BYTES, .size = 1});
    });
  }

  void put_signal(int rank, int channel, size_t timeout_ms) override {
    run("roc_shmem:put_signal", timeout_ms, [&](Call &call) {
      call.is_collective = false;
      call.check_rank(rank);
      uint64_t *signal = signal_of(channel, call.job.rank);
      call.library([&] {
        if (call.stream)
          return roc_shmem_host_stream_put(call.name, call.job.handle, nullptr, nullptr, 0, 1, signal, 1, RS_SIGNAL_ADD,
                                           rank, RS_BLOCKING, *call.stream);
        rs_context_handle context = roc_shmem_host_job_context(call.name, call.job.handle);
        roc_shmem_host_put_signal(call.name, context, nullptr, nullptr, 0, 1, signal, 1, RS_SIGNAL_ADD, rank,
                                  RS_BLOCKING);
        roc_shmem_host_quiet(call.name, context);
      });
    });
  }

  void wait_signal(int rank, int channel, size_t timeout_ms) override {
    run("roc_shmem:wait_signal", timeout_ms, [&](Call &call) {
      call.is_collective = false;
      call.check_rank(rank);
      uint64_t *signal = signal_of(channel, rank);
      call.library([&] {
        if (call.stream) return roc_shmem_host_stream_consume(call.name, call.job.handle, signal, 1, *call.stream);
        roc_shmem_host_signal_wait(call.name, signal, RS_CMP_GE, ++consumed_[signal]);
      });
    });
  }

 private:
  void run(const char *title, size_t timeout_ms, std::function<void(Call &)> action) {
    check_open();
    group_->run(block_->device,
                {{c10d::OpType::UNKNOWN, title}, {}, {}, std::move(action), false, Timeout(timeout_ms)});
  }

  void check_open() const {
    if (job_) job_->check();
  }

  // The pad belongs to kernels, which keep words of 32 bits there. The library's signals, of 64, follow it.
  uint64_t *signal_of(int channel, int sender) {
    const int channels = int(pad_bytes_ / sizeof(uint32_t)) / get_world_size();
    TORCH_CHECK_VALUE(channel >= 0 && channel < channels, "channel is ", channel, "; it must be from 0 to ",
                      channels - 1);
    return reinterpret_cast<uint64_t *>(static_cast<char *>(pads_[get_rank()]) + pad_bytes_) +
           channel * get_world_size() + sender;
  }

  // Calls on the host, whatever the device.
  static void release_freed(Call &call) {
    Job &job = call.job;
    std::vector<uint8_t> is_freed;
    for (const Lease &lease : job.leases) is_freed.push_back(lease.user.expired());
    call.collective({.kind = RS_REDUCE,
                     .type = RS_UINT8,
                     .dest = is_freed.data(),
                     .source = is_freed.data(),
                     .count = is_freed.size(),
                     .size = 1,
                     .detail = RS_OP_AND});
    // Kernels may still use a tensor that has been freed. Unregistering then waits for the other ranks.
    if (!call.device.is_cpu() && std::ranges::count(is_freed, 1))
      c10::impl::getDeviceGuardImpl(call.device.type())->synchronizeDevice(call.device.index());
    for (size_t i = is_freed.size(); i--;) {
      if (!is_freed[i]) continue;
      const Lease &lease = job.leases[i];
      call.library([&] {
        if (lease.registered) roc_shmem_host_unregister(call.name, job.handle, lease.registered);
        roc_shmem_host_free(call.name, job.handle, lease.signals);
      });
      job.leases.erase(job.leases.begin() + ptrdiff_t(i));
    }
  }

  void share(Call &on_device, int global_rank) {
    Job &job = on_device.job;
    Call call{job, on_device.name, on_device.device};
    on_device.is_collective = false;
    const std::lock_guard held(job.lease_lock);
    struct Offer {
      int64_t bytes, process, file, global_rank;
    };
    const Offer own = {int64_t(block_->bytes), getpid(), block_->file, global_rank};
    std::vector<Offer> offers(job.size);
    call.collective(
        {.kind = RS_FCOLLECT, .type = RS_BYTES, .dest = offers.data(), .source = &own, .count = 1, .size = sizeof own});
    for (const Offer &offer : offers)
      TORCH_CHECK_VALUE(offer.bytes == own.bytes, "rendezvous: this rank's tensor has ", own.bytes,
                        " bytes, but another's ", offer.bytes);
    release_freed(call);

    const bool is_on_host = block_->device.is_cpu();
    void *const memory = block_->memory.get(), *pad = nullptr;
    call.library([&] {
      if (!is_on_host) roc_shmem_host_register(call.name, job.handle, memory, block_->room);
      pad = roc_shmem_host_allocate(call.name, job.handle, 3, pad_bytes_, 128, true);
    });
    TORCH_CHECK_WITH(OutOfMemoryError, pad, "rendezvous: there is no memory for the signal pad");
    job.leases.push_back({block_, lifetime_, is_on_host ? nullptr : memory, pad});
    buffers_.resize(job.size), pads_.resize(job.size);
    call.library([&] {
      // Views of the pads may outlive the group.
      mappings_.emplace_back(roc_shmem_host_hold_segment(call.name, job.handle, pad), roc_shmem_host_release_segment);
      for (int rank = 0; rank < job.size; rank++) {
        pads_[rank] = roc_shmem_host_pointer(call.name, job.team, pad, rank);
        if (!is_on_host) buffers_[rank] = roc_shmem_host_pointer(call.name, job.team, memory, rank);
      }
    });
    // No rank may free its block, which closes its file, before all have opened that.
    call.perform([&](Call &) {
      for (int rank = 0; rank < job.size; rank++) {
        global_ranks_.push_back(int(offers[rank].global_rank));
        if (is_on_host && rank != job.rank && pads_[rank])
          buffers_[rank] =
              mappings_.emplace_back(map_peer(offers[rank].process, offers[rank].file, block_->room)).get();
      }
      call.collective({.kind = RS_SYNC, .type = RS_BYTES, .size = 1});
    });
    buffers_[job.rank] = memory, job_ = &job;
  }

  template <class Item>
  Tensor on_device(std::vector<Item> &items) const {
    const Tensor bytes = at::from_blob(items.data(), {int64_t(items.size() * sizeof(Item))}, at::kByte);
    return at::empty(bytes.sizes(), bytes.options().device(block_->device)).copy_(bytes);
  }

  const std::shared_ptr<Group> group_;
  const std::shared_ptr<Block> block_;
  const size_t pad_bytes_;
  const std::shared_ptr<void> lifetime_ = std::make_shared<char>();
  const Job *job_ = nullptr;  // the group's, for this device
  std::vector<void *> buffers_, pads_;
  std::vector<int> global_ranks_;
  std::vector<std::shared_ptr<void>> mappings_;
  Tensor buffer_table_, pad_table_, rank_table_;
  std::map<const uint64_t *, uint64_t> consumed_;
};

class Allocator : public symm_mem::SymmetricMemoryAllocator {
 public:
  explicit Allocator(c10::DeviceType type) : type_(type) {}

  std::string name() override { return "ROC_SHMEM"; }
  c10::DeviceType supported_device_type() override { return type_; }
  bool has_multicast_support(int) override { return false; }

  void *alloc(size_t bytes, int index, const std::optional<std::string> &) override {
    const c10::Device device = type_ == at::kCPU ? at::kCPU
                               : index < 0       ? c10::impl::getDeviceGuardImpl(type_)->getDevice()
                                                 : c10::Device(type_, c10::DeviceIndex(index));
    const auto block = std::make_shared<Block>(bytes, device);
    const std::lock_guard held(lock_);
    entries_[block->memory.get()].block = block;
    return block->memory.get();
  }

  void free(void *memory) override {
    std::unique_lock held(lock_);
    const auto entry = entries_.extract(memory);
    held.unlock();
  }

  bool has_allocation(void *memory) override {
    const std::lock_guard held(lock_);
    return entries_.contains(memory);
  }

  size_t get_alloc_size(void *memory) override { return entry_of(memory).block->bytes; }

  c10::intrusive_ptr<symm_mem::SymmetricMemory> rendezvous(void *memory,
                                                           const std::optional<std::string> &name) override {
    const WithoutInterpreter unlocked;
    TORCH_CHECK_VALUE(name, "rendezvous needs a process group");
    const Entry entry = entry_of(memory);
    const std::shared_ptr<Group> group = group_named(*name, entry.block->device);
    for (const auto &shared : entry.shares)
      if (shared->belongs_to(group)) return shared;
    auto shared = c10::make_intrusive<Shared>(group, entry.block, ask_python<int>("global_rank"));
    const std::lock_guard held(lock_);
    entries_.at(memory).shares.push_back(shared);
    return shared;
  }

 private:
  struct Entry {
    std::shared_ptr<Block> block;
    std::vector<c10::intrusive_ptr<Shared>> shares;
  };

  Entry entry_of(void *memory) {
    const std::lock_guard held(lock_);
    const auto found = entries_.find(memory);
    TORCH_CHECK_VALUE(found != entries_.end(), "the tensor was not made by the empty of PyTorch's symmetric memory");
    return found->second;
  }

  const c10::DeviceType type_;
  std::mutex lock_;
  std::map<void *, Entry> entries_;
};

}  // namespace roc_shmem_torch
