// Ticket locks in kernels; see rs_lock.
#ifndef ROC_SHMEM_DEVICE_LOCKS_HPP
#define ROC_SHMEM_DEVICE_LOCKS_HPP

#include <roc_shmem/device/rma/atomics.hpp>
#include <roc_shmem/device/rma/ordering.hpp>

namespace rocshmem::detail::device {
namespace {

class Lock {
 public:
  RS_DEVICE Lock(const char *call, long *lock) : call_(call), words_((rs_lock *)lock) {
    require_state();
    check_word(call, lock, sizeof *lock);
    home_ = RS_LOCK_HOME(network_address(lock), state.n_pes);
  }

  // Queues, and calls `on_turn` inside the wait loop when it is this thread's turn.
  template <class Action>
  RS_DEVICE void queue(Action on_turn) const {
    const uint32_t ticket = atomic_on<true>(home(), RS_ATOMIC_ADD, &words_->next, 1u, 0u);
    await({call_, RS_REPORT_LOCK_WAIT, words_, ticket}, [&](uint64_t &seen) {
      if ((seen = serving()) != ticket) return false;
      // Pairs with the release in the last holder's quiet.
      arch::acquire();
      tell_wait<Thread>(call_);
      on_turn();
      return true;
    });
  }

  RS_DEVICE bool try_to_take() const {
    const uint32_t ticket = serving();
    const bool is_taken = atomic_on<true>(home(), RS_ATOMIC_COMPARE_SWAP, &words_->next, ticket + 1, ticket) == ticket;
    arch::acquire();
    return is_taken && !has_failed();
  }

  // It waits for the answer, so that a later test_lock of this thread's finds the lock free.
  RS_DEVICE void pass_on() const {
    quiet_context(RS_DEFAULT_CONTEXT);
    atomic_on<true>(home(), RS_ATOMIC_ADD, &words_->serving, 1u, 0u);
  }

  RS_DEVICE void refuse_rival_lanes() const {
    if (has_rival_lane((uint32_t)((uintptr_t)words_ / sizeof(long)))) fault({call_, RS_REPORT_LOCK_SHARED, words_, 0});
  }

 private:
  RS_DEVICE Route home() const { return {home_, RS_DEFAULT_CONTEXT, false, true}; }
  RS_DEVICE uint32_t serving() const { return atomic_on<true>(home(), RS_ATOMIC_FETCH, &words_->serving, 0u, 0u); }

  const char *call_;
  rs_lock *words_;
  int home_;
};

template <class Group>
RS_DEVICE void set_lock(const char *call, long *address) {
  check_group<Group>(call, locking, {{RS_ARGUMENT_VARIABLE, (uint64_t)address}});
  const Lock lock(call, address);
  if (std::is_same<Group, Thread>::value) lock.refuse_rival_lanes();
  if (Group::rank() == 0) lock.queue([] {});
  Group::meet();
}

template <class Group>
RS_DEVICE int test_lock(const char *call, long *address) {
  check_group<Group>(call, locking, {{RS_ARGUMENT_VARIABLE, (uint64_t)address}});
  return !Group::share(Group::rank() == 0 && Lock(call, address).try_to_take());
}

template <class Group>
RS_DEVICE void clear_lock(const char *call, long *address) {
  check_group<Group>(call, locking, {{RS_ARGUMENT_VARIABLE, (uint64_t)address}});
  as_group<Group>([&] { Lock(call, address).pass_on(); });
}

template <class Section>
RS_DEVICE void with_lock(const char *call, long *address, Section &section) {
  const Lock lock(call, address);
  lock.queue([&] {
    section();
    lock.pass_on();
  });
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
