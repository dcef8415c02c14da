// How device code waits, and how it tells the host of a long wait or a fault.
#ifndef ROC_SHMEM_DEVICE_SPIN_HPP
#define ROC_SHMEM_DEVICE_SPIN_HPP

#include <roc_shmem/errors.h>

#include <roc_shmem/device/core/unit.hpp>

namespace rocshmem::detail::device {
namespace {

// Every device wait is this loop. Lanes run in lock step, so one that left early would stand still until the rest
// followed, and they may be waiting for it. Here all stay until a vote says that all are done, and whatever a lane
// owes the others it does inside `step`. With `repeats`, lanes that are done take the step again, which saves the
// registers that would keep their results.
template <bool repeats = false, class Step>
RS_DEVICE void until_all(Step step) {
  const arch::Waiters waiters;
  for (bool is_done = false;; arch::pause()) {
    if (repeats || !is_done) is_done = step();
    if (!waiters.any(!is_done)) break;
  }
  arch::resume();
}

struct Subject {
  const char *call;
  rs_report_kind kind;
  const volatile void *address;
  uint64_t operand;
  uint32_t type = 0, detail = 0;
};

// Copies a call's name, unless only the host can read it.
template <size_t room>
RS_DEVICE void spell(char (&text)[room], const char *name) {
  text[0] = 0;
  if ((uint64_t)name & RS_HOST_NAME_TAG) return;
  RS_UNROLL(1)
  for (unsigned i = 0; i < room && (text[i] = name[i]);) i++;
}

// Does nothing if another lane is reporting in that place.
RS_DEVICE void report(unsigned place, const Subject &subject, uint64_t value, uint64_t since, uint64_t now) {
  uint32_t *lock = &state.counters->report_locks[place];
  if (arch::exchange<arch::device>(lock, 1u)) return;
  rs_report *out = &state.mailbox->reports[place];
  const uint32_t version = arch::load(&out->version);
  arch::store(&out->version, version + 1);
  arch::release();
  arch::store(&out->kind, (uint32_t)subject.kind);
  arch::store(&out->type, subject.type);
  arch::store(&out->detail, subject.detail);
  arch::store(&out->address, (uint64_t)subject.address);
  arch::store(&out->operand, subject.operand);
  arch::store(&out->value, value);
  arch::store(&out->since, since);
  arch::store(&out->now, now);
  arch::store(&out->name, (uint64_t)subject.call);
  arch::store(&out->workgroup, (uint32_t)Workgroup::number());
  spell(out->spelled_name, subject.call);
  // The host takes a report whose version is even and the same after reading it.
  arch::release();
  arch::store(&out->version, version + 2);
  arch::release();
  if (place < RS_WAIT_REPORTS) arch::store<arch::device>(lock, 0u);
}

RS_DEVICE uint32_t news() { return state.may_fail ? arch::load(&state.mailbox->news) : 0; }
RS_DEVICE bool has_failed() { return news(); }
// One thread asks the host for the whole group.
template <class Group = Thread>
RS_DEVICE int job_status() {
  return state.may_fail && Group::share(Group::rank() == 0 && has_failed()) ? RS_ERROR_FAILED : RS_OK;
}

// Stays until the host, which looks every so often, ends the process. For one of the library's kernels the host may
// only fail the job, and then this returns.
RS_DEVICE void fault(const Subject &subject, uint64_t value = 0) {
  require_state();
  until_all([&] {
    report(RS_WAIT_REPORTS, subject, value, 0, 0);
    return RS_IS_LIBRARY_UNIT && news() == RS_WAITS_ARE_VOID;
  });
}

// Whether another lane that is executing this call has the same key.
RS_DEVICE bool has_rival_lane(uint32_t key) {
  const arch::Lanes lanes;
  unsigned equals = 0;
  for (uint64_t rest = lanes.mask; rest; rest &= rest - 1)
    equals += lanes.from((unsigned)__ffsll((unsigned long long)rest) - 1, key) == key;
  return equals > 1;
}

// Does the host's compare-and-swap, if the host has offered one that nobody has claimed; see rs_errand.
RS_DEVICE void run_errand() {
  rs_errand *errand = &state.mailbox->errand;
  uint32_t *claim = &state.counters->errand_claim;
  const uint32_t number = arch::load(&errand->offered);
  if (arch::load<arch::device>(claim) != number ||
      arch::compare_swap<arch::device>(claim, number, number + RS_WAITING_KERNEL) != number)
    return;
  // Pairs with the host's release of `offered`.
  arch::acquire();
  uint64_t *word = (uint64_t *)arch::load((uint64_t *)&errand->word);
  arch::store(&errand->found, arch::compare_swap(word, arch::load(&errand->expected), arch::load(&errand->desired)));
  // Pairs with the host's acquire of `claim`.
  arch::release();
  arch::store(&errand->claim, number + RS_WAITING_KERNEL);
}

// What a wait does now and then once it has become long. Until then it does nothing but probe.
class LongWait {
 public:
  // Returns whether the job has failed, so that the wait is to end.
  RS_DEVICE bool attend(const Subject &subject, uint64_t value, bool offers_help) {
    arch::note_long_wait();
    const uint64_t now = arch::clock();
    if (!since_) {
      require_state();
      // A put of ours that still sits in a cache may be what the other side is waiting for.
      arch::release();
      since_ = now | 1;
      reported_ = (uint32_t)now;
    } else if (news() == RS_WAITS_ARE_VOID) {
      return true;
    } else if ((uint32_t)now - reported_ >= RS_REPORT_TICKS) {
      reported_ = (uint32_t)now;
      arch::store(&state.mailbox->waiters[arch::fresh(Workgroup::number()) % RS_COUNTED_WAITERS],
                  reported_ / RS_REPORT_TICKS * RS_REPORT_TICKS |
                      lesser(arch::fresh(Workgroup::count()), RS_REPORT_TICKS - 1u));
      report(Workgroup::number() % RS_WAIT_REPORTS, subject, value, since_, now);
    } else if (offers_help) {
      run_errand();
    }
    return false;
  }

 private:
  uint64_t since_ = 0;
  uint32_t reported_ = 0;
};

// Waits until `probe(value)` holds, or returns false if the job has failed. The probe leaves what it saw in `value`,
// for a report. The caller acquires.
template <bool repeats = false, class Probe>
RS_DEVICE bool await(const Subject &subject, Probe probe) {
  uint32_t spins = 0;
  uint64_t value = 0;
  bool is_void = false;
  LongWait long_wait;
  until_all<repeats>([&]() RS_INLINED {
    is_void = __builtin_expect(++spins % 128 == 0, false) && long_wait.attend(subject, value, spins % 1024 == 0);
    return probe(value) || is_void;
  });
  return !is_void;
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
