// The calls on GPU tensors. Streams and events are PyTorch's generic ones, so nothing here names HIP.
#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

#include <deque>
#include <thread>

#include "call.hpp"

namespace roc_shmem_torch {

inline c10::Stream current_stream(c10::Device device) {
  return c10::impl::getDeviceGuardImpl(device.type())->getStream(device);
}

// A call on the group's own stream. It keeps its tensors from the caching allocator, which knows only the caller's.
class StreamWork : public Work {
 public:
  StreamWork(std::shared_ptr<Job> job, const Request &request, c10::Stream caller, c10::Stream own, bool blocks)
      : Work(job->rank, request.kind, request.outputs, request.inputs),
        job_(std::move(job)),
        inputs_(request.inputs),
        action_(request.action),
        caller_(caller),
        own_(own),
        end_(own.device_type()),
        is_captured_(caller.is_capturing()),
        blocks_(blocks) {}

  void enqueued() { end_.record(own_), finish(); }

  // An event of a capture cannot be asked.
  bool isCompleted() override { return !is_captured_ && end_.query(); }
  bool isSuccess() const override { return !job_->failure(); }
  std::exception_ptr exception() const override {
    return isSuccess() ? nullptr : std::make_exception_ptr(job_->error());
  }

  void synchronize() override {
    const c10::Stream current = current_stream(own_.device());
    // In a capture, a stream that waits for its own event crashes HIP.
    if (current != own_) end_.block(current);
    if (current == caller_) is_joined_ = true;
  }
  void blockCurrentStream() override { synchronize(); }

  bool wait(Timeout timeout) override {
    synchronize();
    const bool is_timed = timeout > kNoTimeout;
    for (const auto began = Clock::now(); (blocks_ || is_timed) && !is_captured_ && !end_.query();) {
      TORCH_CHECK_WITH(DistBackendError, !is_timed || Clock::now() - began < timeout,
                       "the call did not complete within ", timeout.count(), " ms");
      Attempt::run_handlers();
      std::this_thread::sleep_for(50us);
    }
    job_->check();
    return true;
  }

  // It is complete at once, and whoever uses it has a stream wait for the group's.
  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    const std::lock_guard held(mutex_);
    if (future_) return future_;
    const c10::StreamGuard on(own_);
    future_ = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(), std::vector{own_.device()});
    isSuccess() ? future_->markCompleted(outputs_) : future_->setError(exception());
    return future_;
  }

  // Whether the caller's stream may reuse the tensors' memory. Events cannot be asked during a capture.
  bool is_safe_to_drop(bool is_capturing) { return is_joined_ || (!is_capturing && (is_captured_ || end_.query())); }

 private:
  const std::shared_ptr<Job> job_;
  const Tensors inputs_;
  const std::function<void(Call &)> action_;  // only for the tensors that it holds, such as PREMUL_SUM's factor
  const c10::Stream caller_, own_;
  c10::Event end_;
  const bool is_captured_, blocks_;
  std::atomic<bool> is_joined_ = false;
  c10::intrusive_ptr<c10::ivalue::Future> future_;
};

class StreamCalls : public std::enable_shared_from_this<StreamCalls> {
 public:
  // With `blocks`, waiting for a call holds up the host until its result is known.
  StreamCalls(std::shared_ptr<Job> job, c10::Device device, bool blocks)
      : job(std::move(job)),
        device(device),
        own_(c10::impl::getDeviceGuardImpl(device.type())->getStreamFromGlobalPool(device, true)),
        blocks_(blocks) {}

  // A call that is not asynchronous runs on the caller's stream, with no event and no Work. The library orders a team's
  // calls among streams.
  WorkPointer run(const Request &request) {
    // HIP takes a default stream for that of the current device.
    const c10::DeviceGuard on_device(device);
    const c10::Stream caller = current_stream(device);
    if (!request.is_async && !blocks_) {
      const Profiled profiled(job->rank, request);
      perform(request, caller);
      if (holds_any_) drop_works(caller.is_capturing());
      return nullptr;
    }
    const auto work = c10::make_intrusive<Held>(shared_from_this(), request, caller);
    if (caller != own_) {
      c10::Event start(device.type());
      start.record(caller);
      start.block(own_);
    }
    {
      // A call that throws may have enqueued a part of its work.
      const auto hold = c10::make_scope_exit([&] {
        work->enqueued();
        const std::lock_guard held(lock_);
        works_.push_back(work), holds_any_ = true;
      });
      const c10::StreamGuard on(own_);
      perform(request, own_);
    }
    drop_works(caller.is_capturing());
    if (request.is_async) return work;
    work->wait(kNoTimeout);
    return nullptr;
  }

  void synchronize(bool awaits_own_stream) {
    current_stream(device).synchronize();
    if (awaits_own_stream) own_.synchronize();
    drop_works(false);
    job->check();
  }

  void close(bool is_impatient) {
    // Any stream may hold a call. The job's timeout limits this wait.
    if (!is_impatient && !job->failure())
      c10::impl::getDeviceGuardImpl(device.type())->synchronizeDevice(device.index());
    // A receiver that came after this rank's end would find the job failed.
    job->close(has_just_sent_);
    std::deque<c10::intrusive_ptr<Held>> works;
    own_.synchronize();
    const std::lock_guard held(lock_);
    works.swap(works_);
  }

  const std::shared_ptr<Job> job;
  const c10::Device device;

 private:
  struct Held : StreamWork {
    Held(const std::shared_ptr<StreamCalls> &owner, const Request &request, c10::Stream caller)
        : StreamWork(owner->job, request, caller, owner->own_, owner->blocks_), owner(owner) {}
    // Memory such as FSDP's buffers must return to the allocator now, and not with the group's next call.
    void synchronize() override {
      StreamWork::synchronize();
      if (const auto calls = owner.lock()) calls->drop_works(true);
    }
    const std::weak_ptr<StreamCalls> owner;
  };

  void perform(const Request &request, c10::Stream stream) {
    Call call{*job, request.kind.name(), device, stream.native_handle()};
    call.perform(request.action);
    has_just_sent_ = call.may_use_messages || !call.is_collective;
  }

  // Tensors are freed outside the lock, since that may take the interpreter's.
  void drop_works(bool is_capturing) {
    std::vector<c10::intrusive_ptr<Held>> dropped;
    const std::lock_guard held(lock_);
    for (; !works_.empty() && works_.front()->is_safe_to_drop(is_capturing); works_.pop_front())
      dropped.push_back(std::move(works_.front()));
    holds_any_ = !works_.empty();
  }

  const c10::Stream own_;
  const bool blocks_;
  std::mutex lock_;
  std::deque<c10::intrusive_ptr<Held>> works_;
  std::atomic<bool> holds_any_ = false, has_just_sent_ = false;
};

}  // namespace roc_shmem_torch
