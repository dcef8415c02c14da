// This translation unit's copy of the device state, and the groups of threads that make a call together.
// Whatever reads the state is in an unnamed namespace, so that no linker lends it another unit's.
#ifndef ROC_SHMEM_DEVICE_UNIT_HPP
#define ROC_SHMEM_DEVICE_UNIT_HPP

#include <roc_shmem/device/abi/state.h>

#include <roc_shmem/device/core/types.hpp>

#ifndef RS_IS_LIBRARY_UNIT
#define RS_IS_LIBRARY_UNIT false
#endif

namespace rocshmem::detail {

// A group numbers its threads, synchronizes them, and shares its first thread's value with the rest. Its subgroups are
// its largest parts whose threads run in step. `meet` is a `sync` over which a fence of one thread covers the whole
// group: an acquire before it, or a release after it. `share` includes one.
struct Thread {
  using Subgroup = Thread;
  static RS_DEVICE unsigned rank() { return 0; }
  static RS_DEVICE unsigned size() { return 1; }
  static RS_DEVICE void sync() {}
  static RS_DEVICE void meet() {}
  static RS_DEVICE bool any(bool predicate) { return predicate; }
  // Whether this subgroup has one of the group's first `count` threads.
  static RS_DEVICE bool is_among_first(unsigned) { return true; }
  static RS_DEVICE uint32_t share(uint32_t value) { return value; }
  static RS_DEVICE unsigned subgroup() { return 0; }
  static RS_DEVICE unsigned subgroups() { return 1; }
};

struct Wave;

struct Workgroup {
  using Subgroup = Wave;
  static RS_LEAF unsigned rank() {
    return arch::fresh(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
  }
  static RS_LEAF unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static RS_DEVICE void sync() { __syncthreads(); }
  static RS_DEVICE void meet() { arch::drain_for_barrier(), sync(); }
  static RS_DEVICE bool is_among_first(unsigned count) { return subgroup() * arch::wave_size() < count; }
  static RS_DEVICE uint32_t share(uint32_t value) {
    __shared__ uint32_t shared;
    if (rank() == 0) shared = value;
    meet();
    value = shared;
    sync();
    return value;
  }
  static RS_DEVICE unsigned subgroup() { return arch::uniform(rank() / arch::wave_size()); }
  static RS_DEVICE unsigned subgroups() { return (size() + arch::wave_size() - 1) / arch::wave_size(); }
  static RS_LEAF unsigned count() { return gridDim.x * gridDim.y * gridDim.z; }
  static RS_LEAF unsigned number() { return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }
};

struct Wave : Thread {
  using Subgroup = Wave;
  static RS_DEVICE unsigned rank() { return arch::fresh(arch::lane()); }
  // A workgroup's last wavefront may be partial.
  static RS_DEVICE unsigned size() {
    const unsigned left = Workgroup::size() - Workgroup::subgroup() * arch::wave_size();
    return left < arch::wave_size() ? left : arch::wave_size();
  }
  static RS_DEVICE void sync() { arch::wave_sync(); }
  static RS_DEVICE void meet() { sync(); }
  static RS_DEVICE bool any(bool predicate) { return arch::wave_any(predicate); }
  static RS_DEVICE uint32_t share(uint32_t value) { return arch::wave_share(value); }
};

// Every thread of a launch whose workgroups are all resident. Only collectives take it.
struct Grid;

namespace device {

#if defined(RS_IS_LINKED_MODULE_UNIT)
// A module that is given only the result of get_device_ctx.
static RS_DEVICE const rs_module_link &module_link() {
  using Constant = const __attribute__((address_space(4))) rs_module_link;
  return *(const rs_module_link *)(Constant *)((uintptr_t)::ROCSHMEM_CTX_DEFAULT[0] & -(uintptr_t)RS_HANDLE_GENERATION);
}
static RS_DEVICE void require_link() {
  if (!((uintptr_t)::ROCSHMEM_CTX_DEFAULT[0] / RS_HANDLE_GENERATION) ||
      module_link().layout_version != RS_LAYOUT_VERSION)
    arch::trap();
}
#define state module_link().state
#elif RS_IS_LIBRARY_UNIT
// Every kernel of the library takes its job's state as its last argument.
#define state (*::rocshmem::detail::arch::last_argument<rs_device_state>())
#elif defined(RS_IS_MODULE_UNIT)
// A module has no host code to register its copy, so hipmodule_init finds it by name.
__constant__ __attribute__((used)) rs_device_state state __asm__(RS_MODULE_STATE);
#else
static __constant__ __attribute__((used)) rs_device_state state;
#endif

namespace {

#if !defined(RS_IS_LINKED_MODULE_UNIT) && !RS_IS_LIBRARY_UNIT
struct Registration {
#ifdef ROC_SHMEM_CHECK
  static constexpr rs_unit_kind kind = RS_ARCH_WATCHES_MEMORY ? RS_WATCHED_UNIT : RS_CHECKED_UNIT;
#else
  static constexpr rs_unit_kind kind = RS_UNCHECKED_UNIT;
#endif
  Registration() { roc_shmem_host_register_unit(&state, RS_LAYOUT_VERSION, kind); }
  ~Registration() { roc_shmem_host_unregister_unit(&state); }
} registration;
#endif

// The host explains the trap; see explain_abort.
RS_DEVICE void require_state() {
  if (!RS_IS_LIBRARY_UNIT && __builtin_expect(!state.n_pes, false)) arch::trap();
}

// What follows in the first thread comes after every store of the group.
template <class Group>
RS_DEVICE void release_for() {
  Group::meet();
  if (Group::rank() == 0) arch::release();
}

// What follows in the group comes after what the first thread has seen.
template <class Group>
RS_DEVICE void acquire_for() {
  if (Group::rank() == 0) arch::acquire();
  Group::meet();
}

template <class Group>
RS_DEVICE uint64_t share_wide(uint64_t value) {
  const uint64_t low = Group::share((uint32_t)value);
  return (uint64_t)Group::share((uint32_t)(value >> 32)) << 32 | low;
}

RS_DEVICE uint64_t uniform_wide(uint64_t value) {
  return (uint64_t)arch::uniform((uint32_t)(value >> 32)) << 32 | arch::uniform((uint32_t)value);
}

RS_DEVICE rs_device_team *team_entry(uint32_t index) {
  return (rs_device_team *)(state.teams + (size_t)index * state.team_bytes);
}

template <class T>
RS_DEVICE T *displaced(T *address, int64_t offset) {
  return (T *)((char *)address + offset);
}

}  // namespace
}  // namespace device
}  // namespace rocshmem::detail

#endif
