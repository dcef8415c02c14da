// One job of the library, whose errors become PyTorch's exceptions.
#pragma once

#include <c10/util/Exception.h>
#include <c10/util/ScopeExit.h>
#include <roc_shmem/embedding.h>
#include <roc_shmem/errors.h>
#include <roc_shmem/messages.h>

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "interpreter.hpp"

namespace roc_shmem_torch {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Timeout = std::chrono::milliseconds;
using UniqueId = std::array<char, ROC_SHMEM_UNIQUE_ID_BYTES>;

struct JobFailed : c10::DistBackendError {
  using c10::DistBackendError::DistBackendError;
};

// Library calls that have been made, and how they ended.
class Attempt {
 public:
  // A signal handler runs inside the call that it interrupts, which then holds its job.
  static inline thread_local int handlers_running = 0;

  template <class Body>
  explicit Attempt(const Body &body) : body_(&body) {
    const auto run = [](void *self) { (*static_cast<const Body *>(static_cast<Attempt *>(self)->body_))(); };
    status_ = roc_shmem_host_try(run, is_interrupted, this, &error_);
  }

  void check_interruption() const {
    if (interruption_) std::rethrow_exception(interruption_);
  }

  void check() const {
    check_interruption();
    switch (status_) {
      case RS_OK: return;
      case RS_ERROR_ARGUMENT:
      case RS_ERROR_UNEQUAL:
      case RS_ERROR_OVERLAP:
      case RS_ERROR_OVERFLOW:
      case RS_ERROR_RANGE: C10_THROW_ERROR(ValueError, error_.message);
      case RS_ERROR_PE: C10_THROW_ERROR(IndexError, error_.message);
      case RS_ERROR_MEMORY: C10_THROW_ERROR(OutOfMemoryError, error_.message);
      default:
        throw JobFailed({__func__, __FILE__, __LINE__},
                        *error_.message ? error_.message : "another rank refused the call, and has said why");
    }
  }

  static void run_handlers() {
    handlers_running++;
    const auto leave = c10::make_scope_exit([] { handlers_running--; });
    heed_signals();
  }

 private:
  static int is_interrupted(void *argument) {
    std::exception_ptr &interruption = static_cast<Attempt *>(argument)->interruption_;
    try {
      if (!interruption) run_handlers();
    } catch (...) {
      interruption = std::current_exception();
    }
    return interruption != nullptr;
  }

  const void *body_;
  int status_;
  std::exception_ptr interruption_;
  rs_error error_;
};

// For a call that can only be refused because its job has failed or ended, which the next call reports.
template <class Body>
void ignoring_errors(const Body &body) {
  const Attempt attempt(body);
}

inline UniqueId new_unique_id() {
  UniqueId id;
  int status = 0;
  const Attempt attempt([&] { status = roc_shmem_host_get_unique_id("new_group", id.data()); });
  if (status) attempt.check();
  return id;
}

// How long a group that ends waits for its other members.
constexpr Timeout patience = 3s;

// Gives up, in a thread of its own, unless it has been destroyed by then. PyTorch ends groups one after the other, and
// they do not each wait that long for the same late rank.
class Impatience {
 public:
  explicit Impatience(const std::function<void()> &give_up)
      : timer_([give_up, ended = ended_.get_future()] {
          static std::atomic<Clock::time_point> last_time;
          const Timeout moment = patience / 20;
          if (ended.wait_for(Clock::now() - last_time.load() < moment ? moment : patience) == std::future_status::ready)
            return;
          give_up();
          last_time = Clock::now();
        }) {}
  ~Impatience() { ended_.set_value(), timer_.join(); }

 private:
  std::promise<void> ended_;
  std::thread timer_;
};

// Memory that the members have shared. It is released once no member has a handle of it, or with the job.
struct Lease {
  std::shared_ptr<void> memory;
  std::weak_ptr<void> user;  // this member's handle, which its tensor keeps too
  void *registered, *signals;
};

// The library refuses a call on a job that has ended, so any thread may make one at any time.
class Job {
 public:
  // A timeout of zero is left to the settings.
  Job(const UniqueId &id, int rank, int size, Timeout timeout, int gpu, unsigned flags)
      : rank(rank), size(size), timeout_(timeout) {
    const rs_job_options chosen = {seconds(timeout), gpu, gpu == RS_NO_GPU ? RS_HEAP_HOST : RS_HEAP_DEVICE, 0};
    flags |= RS_INIT_FOR_BINDING | RS_INIT_HAS_STATUS | RS_INIT_IS_QUIET;
    const rs_init_options options = {flags, nullptr, id.data(), rank, size, &chosen};
    const Attempt attempt([&] { roc_shmem_host_job_create("new_group", &options, &handle); });
    // A job that has failed this early is still this rank's to end.
    if (!handle) attempt.check();
    ignoring_errors([&] { team = roc_shmem_host_job_team("new_group", handle); });
  }
  Job(const Job &) = delete;
  ~Job() { close(); }

  std::optional<std::string> failure() const {
    const std::lock_guard held(lock_);
    const char *cause = is_closed_ ? cause_.c_str() : roc_shmem_host_failure(handle);
    return cause ? std::optional<std::string>(cause) : std::nullopt;
  }

  JobFailed error() const {
    return {{__func__, __FILE__, __LINE__}, "the process group has failed: " + failure().value_or("it is ending")};
  }
  void check() const {
    if (failure()) throw error();
  }

  void fail(const std::string &cause) const {
    ignoring_errors([&] { roc_shmem_host_fail("abort", handle, cause.c_str()); });
  }

  static double seconds(Timeout timeout) { return std::min(std::chrono::duration<double>(timeout).count(), 9e8); }
  Timeout timeout() const { return timeout_; }
  void set_timeout(Timeout timeout) {
    timeout_ = timeout;
    ignoring_errors([&] { roc_shmem_host_set_timeout("set_timeout", handle, seconds(std::max(timeout, 1ms))); });
  }

  // It waits for the other members, and for other threads' calls.
  void close(bool waits_until_timeout = false) {
    {
      const std::lock_guard held(lock_);
      if (is_closed_) return;
      const char *cause = roc_shmem_host_failure(handle);
      cause_ = cause ? cause : "it has been destroyed";
      is_closed_ = true;
    }
    std::optional<Impatience> impatience;
    if (!waits_until_timeout) impatience.emplace([this] { fail("it has ended its process group"); });
    ignoring_errors([&] { roc_shmem_host_job_destroy("destroy_process_group", handle); });
    const std::lock_guard held(lease_lock);
    leases.clear();
  }

  const int rank, size;
  rs_job_handle handle = nullptr;
  rs_team_handle team = nullptr;
  std::mutex lease_lock;
  std::vector<Lease> leases;

 private:
  std::atomic<Timeout> timeout_;
  mutable std::mutex lock_;
  bool is_closed_ = false;
  std::string cause_;
};

}  // namespace roc_shmem_torch
