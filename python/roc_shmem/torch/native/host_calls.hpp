// The collectives of CPU tensors. A team takes one at a time, so they wait in a queue.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "call.hpp"

namespace roc_shmem_torch {

// A wait in the main thread wakes this often, for Python's signal handlers.
constexpr Timeout signal_period = 50ms;

inline void heed_signals_outside(std::unique_lock<std::mutex> &held) {
  held.unlock();
  Attempt::run_handlers();
  held.lock();
}

// A call that ends on the host.
class HostWork : public Work {
 public:
  // Whether this thread is in a callback of a future.
  static inline thread_local bool is_in_callback = false;

  using Work::Work;

  void end(const std::exception_ptr &error) {
    finish(error);
    std::unique_lock held(future_lock_);
    has_ended_ = true;
    if (!future_) return;
    held.unlock();
    const bool was_in_callback = std::exchange(is_in_callback, true);
    complete_future();
    is_in_callback = was_in_callback;
  }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    const std::lock_guard held(future_lock_);
    if (future_) return future_;
    future_ = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    if (has_ended_) complete_future();
    return future_;
  }

  bool wait(Timeout timeout) override {
    const bool is_timed = timeout > kNoTimeout;
    if (!is_timed && !has_finished()) help();
    const auto began = Clock::now();
    std::unique_lock held(mutex_);
    while (
        !cv_.wait_for(held, is_timed ? std::min(timeout, signal_period) : signal_period, [&] { return completed_; })) {
      TORCH_CHECK_WITH(DistBackendError, !is_timed || Clock::now() - began < timeout,
                       "the call did not complete within ", timeout.count(), " ms");
      heed_signals_outside(held);
    }
    if (exception_) std::rethrow_exception(exception_);
    return true;
  }

  bool has_finished() { return c10d::Work::isCompleted(); }
  bool has_future() {
    const std::lock_guard held(future_lock_);
    return bool(future_);
  }

 private:
  // Does the call's work in the thread that waits for it, which saves waking two threads.
  virtual void help() {}

  void complete_future() { exception() ? future_->setError(exception()) : future_->markCompleted(outputs_); }

  std::mutex future_lock_;
  c10::intrusive_ptr<c10::ivalue::Future> future_;
  bool has_ended_ = false;
};

class HostCalls : public std::enable_shared_from_this<HostCalls> {
 public:
  explicit HostCalls(std::shared_ptr<Job> job) : job_(std::move(job)) {}

  // A call that is not asynchronous has no Work.
  WorkPointer run(Request request) {
    std::unique_lock held(lock_);
    TORCH_CHECK_WITH(DistBackendError, runner_ != std::this_thread::get_id(),
                     "this signal handler has interrupted a call of the same process group");
    if (is_closed_) throw job_->error();
    if (!request.is_async) {
      await_turn(held, [&] { return is_idle(); });
      const Profiled profiled(job_->rank, request);
      perform(held, request);
      return nullptr;
    }
    const auto work = c10::make_intrusive<Queued>(shared_from_this(), request);
    queue_.push_back({std::move(request), work});
    // A callback may wait for the future of its own call, and is running in the thread that would serve that call.
    if (HostWork::is_in_callback) {
      await_turn(held, [&] { return work->has_finished(); });
      return work;
    }
    if (!std::exchange(has_worker_, true)) std::thread([self = shared_from_this()] { self->serve(); }).detach();
    changed_.notify_all();
    return work;
  }

  // Ends the asynchronous calls, and takes no more. Any other call that is under way is left to the job's end.
  void close() {
    std::unique_lock held(lock_);
    is_closed_ = true;
    changed_.notify_all();
    while (!is_idle() && !is_caller_waiting_) help_or_wait(held);
  }

  // A thread that outlived the interpreter could free no tensor.
  void await_worker() {
    std::unique_lock held(lock_);
    changed_.wait(held, [&] { return !has_worker_ || HostWork::is_in_callback; });
  }

 private:
  struct Queued : HostWork {
    Queued(std::shared_ptr<HostCalls> owner, const Request &request)
        : HostWork(owner->job_->rank, request.kind, request.outputs, request.inputs), owner(std::move(owner)) {}
    void help() override {
      std::unique_lock held(owner->lock_);
      while (!has_finished() && owner->can_start()) owner->run_first(held);
    }
    const std::shared_ptr<HostCalls> owner;
  };
  struct Entry {
    Request request;
    c10::intrusive_ptr<Queued> work;
  };

  bool is_running() const { return runner_ != std::thread::id(); }
  bool is_idle() const { return !is_running() && queue_.empty(); }
  bool can_start() const { return !is_running() && !queue_.empty(); }

  // Returns with the lock released, also when it throws.
  void perform(std::unique_lock<std::mutex> &held, const Request &request) {
    runner_ = std::this_thread::get_id(), is_caller_waiting_ = !request.is_async;
    held.unlock();
    const bool has_own_timeout = request.timeout > kNoTimeout && job_->timeout() > kNoTimeout;
    if (has_own_timeout) roc_shmem_host_set_thread_timeout(Job::seconds(request.timeout));
    const auto leave = c10::make_scope_exit([&] {
      if (has_own_timeout) roc_shmem_host_set_thread_timeout(0);
      const std::lock_guard again(lock_);
      runner_ = {}, is_caller_waiting_ = false;
      if (!queue_.empty() || waiters_) changed_.notify_all();
    });
    Call{*job_, request.kind.name(), at::kCPU}.perform(request.action);
  }

  void run_first(std::unique_lock<std::mutex> &held) {
    {
      const Entry entry = std::move(queue_.front());
      queue_.pop_front();
      std::exception_ptr error;
      try {
        perform(held, entry.request);
      } catch (const py::error_already_set &) {
        // A signal handler's exception belongs to this thread, whoever made the call.
        entry.work->end(std::make_exception_ptr(job_->error()));
        throw;
      } catch (...) {
        error = std::current_exception();
      }
      entry.work->end(error);
    }
    held.lock();
  }

  void help_or_wait(std::unique_lock<std::mutex> &held) {
    if (can_start()) return run_first(held);
    waiters_++;
    const bool is_late = changed_.wait_for(held, signal_period) == std::cv_status::timeout;
    waiters_--;
    if (is_late) heed_signals_outside(held);
  }

  template <class Condition>
  void await_turn(std::unique_lock<std::mutex> &held, Condition is_reached) {
    while (!is_reached()) help_or_wait(held);
  }

  void serve() {
    std::unique_lock held(lock_);
    while (!is_closed_ || !queue_.empty()) can_start() ? run_first(held) : changed_.wait(held);
    has_worker_ = false;
    changed_.notify_all();
  }

  const std::shared_ptr<Job> job_;
  std::mutex lock_;
  std::condition_variable changed_;
  std::deque<Entry> queue_;
  std::thread::id runner_;
  int waiters_ = 0;
  bool is_caller_waiting_ = false, has_worker_ = false, is_closed_ = false;
};

}  // namespace roc_shmem_torch
