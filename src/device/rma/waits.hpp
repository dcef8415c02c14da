// Waits and tests in kernels. They poll with relaxed loads and acquire once, which pairs with the release in the
// sender's fence, quiet or signal.
#ifndef ROC_SHMEM_DEVICE_WAITS_HPP
#define ROC_SHMEM_DEVICE_WAITS_HPP

#include <roc_shmem/device/checker/events.hpp>
#include <roc_shmem/device/checker/groups.hpp>

namespace rocshmem::detail::device {
namespace {

template <class T>
RS_DEVICE T look_at(const T *variable) {
  return bit_cast<T>(arch::load((const Word<sizeof(T)> *)variable));
}

template <class T>
RS_DEVICE bool compare(T value, int comparison, T operand) {
  switch (comparison) {
    case RS_CMP_EQ: return value == operand;
    case RS_CMP_NE: return value != operand;
    case RS_CMP_GT: return value > operand;
    case RS_CMP_GE: return value >= operand;
    case RS_CMP_LT: return value < operand;
    default: return value <= operand;
  }
}

template <class T>
RS_DEVICE Subject condition(const char *call, const T *variable, int comparison, T operand) {
  return {call, RS_REPORT_WAIT, variable, bits_of(operand), type_of<T>, (uint32_t)comparison};
}

template <class Group>
RS_DEVICE void check_condition(const char *call, const void *variable, size_t bytes, int comparison, uint64_t operand) {
  if constexpr (is_checked) {
    check_group<Group>(call, RS_CHECK_WAIT,
                       {{RS_ARGUMENT_VARIABLE, (uint64_t)variable},
                        {RS_ARGUMENT_COMPARISON, (uint64_t)comparison},
                        {RS_ARGUMENT_VALUE, operand}});
    check_operator(call, comparison, RS_CMP_LE);
    if (Group::rank() == 0) check_local(call, variable, bytes), check_grain(call, variable, bytes);
  }
}

// The group's first thread polls. It alone gets the value that met the condition. The caller acquires.
template <class Group, class T>
RS_DEVICE T poll(const char *call, const T *variable, int comparison, T operand) {
  constexpr bool is_alone = std::is_same<Group, Thread>::value;
  check_condition<Group>(call, variable, sizeof(T), comparison, bits_of(operand));
  T value = operand;
  if (is_alone) arch::note_wait(call, variable, sizeof(T));
  if (Group::rank() == 0)
    await(condition(call, variable, comparison, operand), [&](uint64_t &seen) {
      value = look_at(variable);
      seen = bits_of(value);
      return compare(value, comparison, operand);
    });
  if (is_alone) arch::note_end_of_wait();
  tell_wait<Group>(call, variable, sizeof(T));
  return value;
}

template <class Group, class T>
RS_DEVICE T wait(const char *call, const T *variable, int comparison, T operand) {
  const T value = poll<Group>(call, variable, comparison, operand);
  acquire_for<Group>();
  return value;
}

// A test that fails is probably part of a spin, which must not keep this thread's own puts in a cache.
RS_DEVICE void conclude_test(bool holds) {
  if (holds)
    arch::acquire();
  else
    arch::release();
  arch::give_way(holds);
}

template <class Group, class T>
RS_DEVICE int test(const char *call, const T *variable, int comparison, T operand) {
  check_condition<Group>(call, variable, sizeof(T), comparison, bits_of(operand));
  const bool is_met = Group::rank() == 0 && compare(look_at(variable), comparison, operand);
  if (is_met) tell_wait<Group>(call, variable, sizeof(T));
  if (Group::rank() == 0) conclude_test(is_met);
  return Group::share(is_met);
}

template <class Group>
RS_DEVICE uint64_t signal_fetch(const char *call, const uint64_t *signal) {
  check_word(call, signal, sizeof *signal);
  check_condition<Group>(call, signal, sizeof *signal, RS_CMP_NE, 0);
  const uint64_t seen = Group::rank() == 0 ? arch::load(signal) : 0;
  if (seen) tell_wait<Group>(call, signal, sizeof *signal);
  if (Group::rank() == 0) arch::acquire();
  const uint64_t value = share_wide<Group>(seen);
  arch::give_way(true);
  return value;
}

template <class T>
struct WaitSet {
  const T *variables;
  size_t count;
  size_t *indices;
  const int *status;
  int comparison;
  const T *operands;  // or null, and then all compare with:
  T operand;

  RS_DEVICE bool includes(size_t i) const { return !status || !status[i]; }
  RS_DEVICE T operand_of(size_t i) const { return operands ? operands[i] : operand; }
  RS_DEVICE bool holds(size_t i) const { return compare(look_at(variables + i), comparison, operand_of(i)); }
};

// One pass. Returns the number found, or for RS_WAIT_ANY the first's index plus one.
template <rs_wait_mode mode, class T>
RS_DEVICE size_t look_for_some(const WaitSet<T> &set) {
  size_t found = 0;
  // Starting anywhere keeps a variable that stays satisfied from hiding the others.
  size_t i = mode == RS_WAIT_ANY ? ((uint32_t)arch::clock() * 0x9e3779b1u >> 8) % set.count : 0;
  for (size_t seen = 0; seen < set.count; seen++, i = i + 1 < set.count ? i + 1 : 0) {
    if (!set.includes(i) || !set.holds(i)) continue;
    if (mode == RS_WAIT_ANY) return i + 1;
    set.indices[found++] = i;
  }
  return found;
}

template <rs_wait_mode mode, bool blocks, class T>
RS_DEVICE size_t wait_set(const char *call, const WaitSet<T> &set) {
  check_operator(call, set.comparison, RS_CMP_LE);
  check_local(call, set.variables, set.count * sizeof(T));
  if (set.count) check_grain(call, set.variables, sizeof(T));
  const size_t bytes = set.count * sizeof(T);
  size_t first = 0, found = 0;
  while (first < set.count && !set.includes(first)) first++;
  if constexpr (mode == RS_WAIT_ALL) {
    for (size_t i = first; i < set.count; i++) {
      if (!set.includes(i)) continue;
      if (blocks)
        poll<Thread>(call, set.variables + i, set.comparison, set.operand_of(i));
      else if (!set.holds(i))
        return conclude_test(false), 0;
    }
    if (!blocks && bytes) tell_wait<Thread>(call, set.variables, bytes);
    if (blocks)
      arch::acquire();
    else
      conclude_test(true);
    return 1;
  } else if (first < set.count && blocks) {
    arch::note_wait(call, set.variables, bytes);
    await(condition(call, set.variables + first, set.comparison, set.operand_of(first)), [&](uint64_t &seen) {
      seen = bits_of(look_at(set.variables + first));
      return (found = look_for_some<mode>(set)) != 0;
    });
    arch::note_end_of_wait();
    arch::acquire();
  } else if (first < set.count) {
    found = look_for_some<mode>(set);
    conclude_test(found);
  }
  if (found) tell_wait<Thread>(call, set.variables, bytes);
  return mode == RS_WAIT_ANY ? found - 1 : found;
}

// The threads of a group share the variables of a wait for all. Otherwise its first thread looks, and tells the rest.
template <class Group, rs_wait_mode mode, bool blocks, class T>
RS_DEVICE size_t group_wait_set(const char *call, const WaitSet<T> &set) {
  if constexpr (std::is_same<Group, Thread>::value) return wait_set<mode, blocks>(call, set);
  check_group<Group>(call, waiting_for_set,
                     {{RS_ARGUMENT_VARIABLE, (uint64_t)set.variables},
                      {RS_ARGUMENT_COUNT, set.count},
                      {RS_ARGUMENT_COMPARISON, (uint64_t)set.comparison},
                      {RS_ARGUMENT_VALUE, bits_of(set.operand)}});
  size_t result = 1;
  Group::sync();
  if constexpr (mode == RS_WAIT_ALL && blocks) {
    RS_UNROLL(1)
    for (size_t i = Group::rank(); i < set.count; i += Group::size())
      if (set.includes(i)) poll<Thread>(call, set.variables + i, set.comparison, set.operand_of(i));
    Group::sync();
    acquire_for<Group>();
  } else {
    result = share_wide<Group>(Group::rank() == 0 ? wait_set<mode, blocks>(call, set) : 0);
  }
  return result;
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
