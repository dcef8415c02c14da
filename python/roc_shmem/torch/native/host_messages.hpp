// The sends and receives of CPU tensors. A thread that waits for one moves them all; otherwise a watcher does.
#pragma once

#include "host_calls.hpp"

namespace roc_shmem_torch {

class HostMessages : public std::enable_shared_from_this<HostMessages> {
 public:
  explicit HostMessages(std::shared_ptr<Job> job) : job_(std::move(job)) {}

  WorkPointer post(Kind kind, const std::vector<Message> &messages) {
    const PlainOperators plain;
    Tensors tensors;
    for (const Message &message : messages) tensors.push_back(message.tensor);
    const auto work = c10::make_intrusive<Posted>(shared_from_this(), kind, tensors, messages);
    // The lock keeps `close` from missing a posting that the library holds.
    std::unique_lock held(lock_);
    if (is_closed_) throw job_->error();
    int status = RS_OK;
    const Attempt attempt(
        [&] { status = roc_shmem_host_post(kind.name(), job_->team, work->postings.data(), work->postings.size()); });
    const bool is_under_way = !status && work->is_under_way();
    if (is_under_way) {
      pending_.push_back(work);
      if (!std::exchange(has_watcher_, true)) std::thread([self = shared_from_this()] { self->watch(); }).detach();
      if (is_watcher_asleep_) changed_.notify_all();
    }
    held.unlock();
    if (status) attempt.check();
    if (!is_under_way) work->settle();
    return work;
  }

  // Takes no more messages, and gives the sends some time to leave.
  void close() {
    std::unique_lock held(lock_);
    is_closed_ = true;
    const auto is_sending = [](const auto &work) { return work->has_sends && work->is_under_way(); };
    const auto deadline = Clock::now() + patience;
    while (std::ranges::any_of(pending_, is_sending) && Clock::now() < deadline) changed_.wait_for(held, tick);
  }

  // The job's end has dropped every posting.
  void await_watcher() {
    std::unique_lock held(lock_);
    changed_.notify_all();
    changed_.wait(held, [&] { return !has_watcher_ || HostWork::is_in_callback; });
  }

 private:
  // After a message the watcher ticks for a while, so that the next one need not wake it.
  static constexpr std::chrono::microseconds tick = 1ms;
  static constexpr int ticks_before_sleep = 100;

  class Posted : public HostWork {
   public:
    Posted(std::shared_ptr<HostMessages> owner, Kind kind, const Tensors &tensors, const std::vector<Message> &messages)
        : HostWork(owner->job_->rank, kind, tensors, tensors),
          postings(messages.size()),
          owner_(std::move(owner)),
          name_(kind.name()),
          buffers_(messages, at::kCPU) {
      for (size_t i = 0; i < messages.size(); i++) {
        postings[i].message = buffers_.described[i], postings[i].tag = messages[i].tag;
        has_sends |= messages[i].is_send;
      }
    }

    bool is_under_way() {
      size_t ended = ended_;
      while (ended < postings.size() && state_of(postings[ended]) != RS_UNDER_WAY) ended++;
      return (ended_ = ended) < postings.size();
    }

    void settle() {
      if (is_under_way() || is_settled_.exchange(true)) return;
      std::exception_ptr error;
      try {
        if (std::ranges::any_of(postings, [](const rs_posting &each) { return state_of(each) == RS_DROPPED; }))
          throw owner_->job_->error();
        const PlainOperators plain;
        buffers_.commit();
      } catch (...) {
        error = std::current_exception();
      }
      end(error);
    }

    bool isCompleted() override {
      if (!is_settled_) owner_->move(), settle();
      return has_finished();
    }

    int sourceRank() const override {
      TORCH_CHECK(postings.size() == 1 && !has_sends && is_settled_, "this is no receive that has completed");
      return postings[0].message.pe;
    }

    // The library times a wait, but does not see one for a future.
    bool is_overdue(Timeout timeout) {
      return timeout > kNoTimeout && Clock::now() - posted_at_ > timeout && has_future();
    }

    std::vector<rs_posting> postings;
    bool has_sends = false;

   private:
    static int state_of(const rs_posting &posting) { return __atomic_load_n(&posting.state, __ATOMIC_ACQUIRE); }

    void help() override {
      owner_->helpers_++;
      const Attempt attempt(
          [&] { roc_shmem_host_await_postings(name_, owner_->job_->handle, postings.data(), postings.size()); });
      owner_->helpers_--;
      settle();
      attempt.check_interruption();
    }

    const std::shared_ptr<HostMessages> owner_;
    const char *const name_;
    const Buffers buffers_;
    const Clock::time_point posted_at_ = Clock::now();
    std::atomic<size_t> ended_ = 0;  // the postings before this one are known to have ended
    std::atomic<bool> is_settled_ = false;
  };
  using Pending = std::vector<c10::intrusive_ptr<Posted>>;

  bool move() const {
    bool has_moved = false;
    ignoring_errors([&] { has_moved = roc_shmem_host_move_postings("recv", job_->handle); });
    return has_moved;
  }

  // Returns whether anything has moved. Callbacks run, and tensors are freed, outside the lock.
  bool step(std::unique_lock<std::mutex> &held) {
    const auto ended =
        std::stable_partition(pending_.begin(), pending_.end(), [](const auto &work) { return work->is_under_way(); });
    Pending done(std::make_move_iterator(ended), std::make_move_iterator(pending_.end()));
    pending_.erase(ended, pending_.end());
    const bool is_late =
        std::ranges::any_of(pending_, [&](const auto &work) { return work->is_overdue(job_->timeout()); });
    held.unlock();
    for (const auto &work : done) work->settle();
    done.clear();
    if (is_late) job_->fail("the future of a send or a receive timed out");
    bool has_moved = false;
    for (const auto until = Clock::now() + tick; !helpers_ && Clock::now() < until && move();) has_moved = true;
    held.lock();
    return has_moved;
  }

  void watch() {
    std::unique_lock held(lock_);
    std::chrono::microseconds pause = 0us;
    for (int idle_ticks = 0; !is_closed_ || !pending_.empty();) {
      idle_ticks = pending_.empty() ? idle_ticks + 1 : 0;
      if ((is_watcher_asleep_ = idle_ticks > ticks_before_sleep))
        changed_.wait(held);
      else if (!pending_.empty() && step(held))
        pause = 0us;
      else
        changed_.wait_for(held, pause = helpers_ || pending_.empty() ? tick : std::min(pause + 20us, tick));
    }
    has_watcher_ = false;
    changed_.notify_all();
  }

  const std::shared_ptr<Job> job_;
  std::mutex lock_;
  std::condition_variable changed_;
  Pending pending_;
  std::atomic<int> helpers_ = 0;
  bool has_watcher_ = false, is_watcher_asleep_ = false, is_closed_ = false;
};

}  // namespace roc_shmem_torch
