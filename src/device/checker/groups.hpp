// In code that is built with ROC_SHMEM_CHECK, checks that every thread of a group makes a call, with equal arguments.
#ifndef ROC_SHMEM_DEVICE_GROUPS_HPP
#define ROC_SHMEM_DEVICE_GROUPS_HPP

#include <roc_shmem/device/abi/check_event.h>

#include <roc_shmem/device/core/checks.hpp>

namespace rocshmem::detail::device {
namespace {

// Kinds of call, beside those of rs_check_kind.
enum : uint32_t { making_context = RS_CHECK_WAIT + 1, waiting_for_set, locking, moving_by_layout, in_active_set };

struct Argument {
  rs_argument name;
  uint64_t value;
};

// Each thread may pass its own copy of a variable.
RS_DEVICE Argument buffer_argument(rs_argument name, const void *buffer) {
  return {name, is_checked && !segment_of<false>(buffer, 0).is_found() && arch::may_be_private((uintptr_t)buffer)
                    ? 0
                    : (uint64_t)buffer};
}

// `mask(i)` has a bit for each of the threads from 32 i on that is in the call.
template <class Mask>
RS_DEVICE void require_all(const char *call, unsigned threads, bool is_wave, const char *other_call, Mask mask) {
  unsigned absent = 0, first = 0, last = 0;
  RS_UNROLL(1)
  for (unsigned start = 0; start < threads; start += 32) {
    const uint32_t missing = ~mask(start / 32) & ~0u >> (32 - lesser(threads - start, 32u));
    if (!missing) continue;
    if (!absent) first = start + (unsigned)__ffs((int)missing) - 1;
    last = start + 31 - (unsigned)__clz((int)missing);
    absent += (unsigned)__popc(missing);
  }
  if (!absent) return;
  require_state();
  spell(state.mailbox->other_call, other_call ? other_call : "");
  fault({call, RS_REPORT_ABSENT_THREADS, nullptr, (uint64_t)last << 32 | first, is_wave, threads}, absent);
}

RS_DEVICE void require_equal(const char *call, const Argument &own, uint64_t others) {
  if (own.value != others)
    fault({call, RS_REPORT_UNEQUAL_ARGUMENTS, nullptr, own.value, Workgroup::rank(), (unsigned)own.name}, others);
}

struct Attendance {
  uint32_t kind, present[1024 / 32];
  const char *other_call;
  uint64_t values[7];
};
RS_DEVICE Attendance &attendance() {
  __shared__ Attendance shared;
  return shared;
}

// The barriers are passed without a thread that has ended, or together with one that is at another barrier. All who are
// here write the same words, so any one's values stand, and the others compare.
template <size_t count>
RS_DEVICE void check_workgroup(const char *call, uint32_t kind, const Argument (&arguments)[count]) {
  Attendance &all = attendance();
  static_assert(count * sizeof *all.values <= sizeof all.values);
  const unsigned rank = Workgroup::rank(), threads = Workgroup::size();
  all.kind = kind;
  all.other_call = nullptr;
  for (unsigned start = 0; start < threads; start += 32) all.present[start / 32] = 0;
  for (size_t i = 0; i < count; i++) all.values[i] = arguments[i].value;
  Workgroup::sync();
  const bool is_in_call = all.kind == kind;
  if (is_in_call)
    arch::fetch_or<arch::device>(&all.present[rank / 32], 1u << rank % 32);
  else
    all.other_call = call;
  Workgroup::sync();
  if (is_in_call) {
    require_all(call, threads, false, all.other_call, [&](unsigned i) { return all.present[i]; });
    for (size_t i = 0; i < count; i++) require_equal(call, arguments[i], all.values[i]);
  }
  Workgroup::sync();
}

template <size_t count>
RS_DEVICE void check_wave(const char *call, uint32_t kind, const Argument (&arguments)[count]) {
  uint64_t digest = kind;
  for (size_t i = 0; i < count; i++) digest = (digest ^ digest >> 32 ^ arguments[i].value) * 0x9e3779b97f4a7c15u;
  const auto require_lanes = [&](uint64_t lanes) {
    require_all(call, Wave::size(), true, nullptr, [&](unsigned i) { return (uint32_t)(lanes >> 32 * i); });
  };
  require_lanes(arch::roll_call());
  const arch::Lanes lanes;
  if (!lanes.ballot(lanes.first((uint32_t)(digest >> 32)) != digest >> 32)) return;
  require_lanes(lanes.ballot(lanes.first(kind) == kind));
  uint64_t firsts[count];
  for (size_t i = 0; i < count; i++) firsts[i] = share_wide<Wave>(arguments[i].value);
  for (size_t i = 0; i < count; i++) require_equal(call, arguments[i], firsts[i]);
}

// Calls of one kind have one list of arguments. In checked code this synchronizes the group.
template <class Group, size_t count>
RS_DEVICE void check_group(const char *call, uint32_t kind, const Argument (&arguments)[count]) {
  if constexpr (is_checked && !std::is_same<Group, Thread>::value) {
    // The host may be about to read what the group has written.
    arch::release();
    if constexpr (std::is_same<Group, Wave>::value)
      check_wave(call, kind, arguments);
    else
      check_workgroup(call, kind, arguments);
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
