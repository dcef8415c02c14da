// A process group's jobs: one for CPU tensors, and those for GPU tensors, which start at their first use.
#pragma once

#include <c10/util/env.h>

#include <map>
#include <numeric>

#include "host_messages.hpp"
#include "stream_calls.hpp"

namespace roc_shmem_torch {

class Group {
 public:
  // Above any tag of a program's.
  enum Purpose : int64_t { for_gpus = 1LL << 32, for_pair, for_split };
  static constexpr int everyone = -1;

  static std::shared_ptr<Group> make(const UniqueId &id, int rank, int size, Timeout timeout) {
    std::shared_ptr<Group> group(new Group(std::make_shared<Job>(id, rank, size, timeout, RS_NO_GPU, 0)));
    const std::lock_guard held(all().lock);
    std::erase_if(all().groups, [](const auto &each) { return each.expired(); });
    all().groups.push_back(group);
    return group;
  }

  static void close_all(bool is_impatient) {
    std::unique_lock held(all().lock);
    const auto groups = all().groups;
    held.unlock();
    for (auto each = groups.rbegin(); each != groups.rend(); ++each)
      if (const auto group = each->lock()) group->close(is_impatient);
  }

  ~Group() {
    try {
      close(false);
    } catch (const std::exception &error) {
      TORCH_WARN("roc_shmem could not end a process group: ", error.what());
    }
  }

  // The first of those ranks makes an id, and sends it to the others.
  UniqueId share_id(const std::vector<int> &ranks, Purpose purpose) const {
    UniqueId id = ranks[0] == job->rank ? new_unique_id() : UniqueId{};
    const Tensor bytes = at::empty({std::ssize(id)}, at::kByte);
    std::ranges::copy(id, static_cast<char *>(bytes.data_ptr()));
    std::vector<Message> passed;
    for (const int rank : ranks)
      if (rank != job->rank && (rank == ranks[0] || job->rank == ranks[0]))
        passed.push_back({bytes, rank, purpose, job->rank == ranks[0]});
    messages->post({c10d::OpType::COALESCED, "roc_shmem:connect"}, passed)->wait();
    std::copy_n(static_cast<const char *>(bytes.data_ptr()), id.size(), id.begin());
    return id;
  }

  // The calls of all ranks, or of this one and a peer.
  std::shared_ptr<StreamCalls> on_gpu(c10::Device device, int peer = everyone) {
    std::shared_ptr<StreamCalls> calls = find(peer);
    if (!calls) {
      const std::lock_guard only_one(connecting_);
      if (!(calls = find(peer))) calls = connect(device, peer);
    }
    TORCH_CHECK_VALUE(calls->device == device, "a tensor is on ", device, ", but its process group runs on ",
                      calls->device);
    return calls;
  }

  WorkPointer run(c10::Device device, Request request) {
    return device.is_cpu() ? calls->run(std::move(request)) : on_gpu(device)->run(request);
  }

  // A pair's message may be waiting for what its peer does after the barrier.
  void await_gpus() {
    for (const auto &each : gpu_calls()) each->synchronize(each == find(everyone));
  }

  void set_timeout(Timeout timeout) {
    for (const auto &each : jobs()) each->set_timeout(timeout);
  }

  bool has_failed() {
    return std::ranges::any_of(jobs(), [](const auto &each) { return each->failure().has_value(); });
  }

  void fail(const std::string &cause) {
    for (const auto &each : jobs()) each->fail(cause);
  }

  // An impatient rank is on its way out after an error, so the calls that it has started may never be met.
  void close(bool is_impatient) {
    if (getpid() != process_) return;
    // The call that a signal handler has interrupted holds its job. That call raises, and a later close ends the job.
    if (Attempt::handlers_running) return fail("a signal handler ended its process group");
    const WithoutInterpreter unlocked;
    if (is_closed_.exchange(true)) return;
    std::optional<Impatience> impatience;
    if (is_impatient) impatience.emplace([this] { fail("it has raised an exception, and ended its process group"); });
    const auto end_host_job = c10::make_scope_exit([&] {
      messages->close();
      job->close();
      calls->await_worker(), messages->await_watcher();
    });
    calls->close();
    for (const auto &each : gpu_calls()) each->close(is_impatient);
  }

  const std::shared_ptr<Job> job;
  const std::shared_ptr<HostCalls> calls;
  const std::shared_ptr<HostMessages> messages;

 private:
  struct Registry {
    std::mutex lock;
    std::vector<std::weak_ptr<Group>> groups;
  };
  static Registry &all() {
    static Registry &registry = *new Registry;
    return registry;
  }

  explicit Group(const std::shared_ptr<Job> &job)
      : job(job), calls(std::make_shared<HostCalls>(job)), messages(std::make_shared<HostMessages>(job)) {}

  std::shared_ptr<StreamCalls> find(int peer) {
    const std::lock_guard held(lock_);
    const auto found = on_gpus_.find(peer);
    return found == on_gpus_.end() ? nullptr : found->second;
  }

  std::vector<std::shared_ptr<StreamCalls>> gpu_calls() {
    const std::lock_guard held(lock_);
    std::vector<std::shared_ptr<StreamCalls>> found;
    for (const auto &[peer, each] : on_gpus_) found.push_back(each);
    return found;
  }

  std::vector<std::shared_ptr<Job>> jobs() {
    std::vector found = {job};
    for (const auto &each : gpu_calls()) found.push_back(each->job);
    return found;
  }

  std::shared_ptr<StreamCalls> connect(c10::Device device, int peer) {
    const bool is_pair = peer != everyone;
    std::vector<int> ranks(job->size);
    std::iota(ranks.begin(), ranks.end(), 0);
    if (is_pair) ranks = {std::min(peer, job->rank), std::max(peer, job->rank)};
    // The settings with which RCCL's backend raises a failure where it would otherwise end the process.
    const bool blocks = c10::utils::check_env("TORCH_NCCL_BLOCKING_WAIT").value_or(false);
    const std::string handling = c10::utils::get_env("TORCH_NCCL_ASYNC_ERROR_HANDLING").value_or("");
    const bool guards = !blocks && handling != "0" && handling != "2";
    const auto made = std::make_shared<StreamCalls>(
        std::make_shared<Job>(share_id(ranks, is_pair ? for_pair : for_gpus), is_pair ? job->rank > peer : job->rank,
                              int(ranks.size()), job->timeout(), device.index(),
                              RS_INIT_USES_HIP | (guards ? RS_INIT_GUARDS_STREAMS : 0)),
        device, blocks);
    const std::lock_guard held(lock_);
    if (is_closed_) made->job->fail("its process group has ended");
    return on_gpus_[peer] = made;
  }

  const pid_t process_ = getpid();
  std::mutex lock_, connecting_;
  std::map<int, std::shared_ptr<StreamCalls>> on_gpus_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace roc_shmem_torch
