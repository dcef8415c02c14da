// The one answer to how a kernel reaches memory of another PE: it is mapped, or it is behind the proxy. Every put, get,
// atomic and signal is written once over this.
#ifndef ROC_SHMEM_DEVICE_WAY_HPP
#define ROC_SHMEM_DEVICE_WAY_HPP

#include <roc_shmem/device/core/unit.hpp>

namespace rocshmem::detail::device {
namespace {

// To one PE's copy of a segment. A place there is named by the address of this PE's own copy.
struct Way {
  int pe;
  uint32_t context;
  int64_t offset;      // from this PE's copy to the mapped one, or RS_UNMAPPED
  uint64_t origin;     // what to take from an address here to have the network's
  uint32_t flags = 0;  // for its requests

  RS_DEVICE bool is_mapped() const { return __builtin_expect(!(offset & RS_UNMAPPED), true); }
  template <class T>
  RS_DEVICE T *mapped(T *own) const {
    return displaced(own, offset);
  }
  RS_DEVICE uint64_t address(const volatile void *own) const { return (uintptr_t)own - origin; }

  // So that it can stand for a Route.
  RS_DEVICE Way for_data() const { return *this; }
  RS_DEVICE Way for_updates() const { return *this; }
};

// The ways to one PE's heap. A word that is mapped may still be for its owner to update. A PE out of range is unmapped,
// so it goes to the proxy, which reports it.
struct Route {
  int pe;
  uint32_t context;
  bool is_shared_domain;
  bool is_for_lock = false;

  RS_DEVICE Way for_data() const {
    if (context == RS_LIBRARY_CONTEXT) return look_up(state.mapped_offsets);
    // Read apart, the table's address would wait for the test of the PE.
    static_assert(offsetof(rs_device_state, n_pes) == 0 && offsetof(rs_device_state, transfer_offsets) == 8);
    arch::Vector head;
    __builtin_memcpy(&head, &state, sizeof head);
    return look_up((const int64_t *)((uint64_t)head.w << 32 | head.z), head.x);
  }
  RS_DEVICE Way for_updates() const {
    if (is_for_lock) return look_up(state.lock_offsets);
    return look_up(is_shared_domain ? state.atomic_offsets[1] : state.atomic_offsets[0]);
  }

  // A 32-bit offset fits the scalar load itself.
  RS_DEVICE Way look_up(const int64_t *table, uint32_t entries = (uint32_t)state.n_pes) const {
    int64_t offset = RS_UNMAPPED;
    if (__builtin_expect((uint32_t)pe < entries, true))
      offset = arch::constant((const int64_t *)((const char *)table + (uint32_t)pe * (uint32_t)sizeof *table));
    return {pe, context, offset, (uintptr_t)state.heap};
  }
};

RS_DEVICE Route library_route(int pe) { return {pe, RS_LIBRARY_CONTEXT, false}; }

struct Signal {
  uint64_t *address;  // may be null
  uint64_t value;
  int op;
};

}  // namespace
}  // namespace rocshmem::detail::device

#endif
