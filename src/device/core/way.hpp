// The one answer to how a kernel reaches memory of another PE: it is mapped, or it is behind the proxy. Every put, get,
// atomic and signal is written once over this.
//
// They take a path, which gives a Way for an address: a Route, a Way that is known already, or what the host has looked
// up for one of the library's kernels.
#ifndef ROC_SHMEM_DEVICE_WAY_HPP
#define ROC_SHMEM_DEVICE_WAY_HPP

#include <roc_shmem/device/core/segments.hpp>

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

  // As a path.
  RS_DEVICE Way for_data(const volatile void *, uint64_t) const { return *this; }
  RS_DEVICE Way for_word(const volatile void *, unsigned, bool) const { return *this; }
  RS_DEVICE bool moves_directly() const { return is_mapped(); }
  RS_DEVICE bool proxy_reaches(const void *, uint64_t) const { return false; }
};

// The same way, which all threads of the group have found, in scalar registers.
template <class Group>
RS_DEVICE Way shared_by(Way way) {
  if constexpr (!std::is_same<Group, Thread>::value)
    way.offset = (int64_t)uniform_wide((uint64_t)way.offset), way.origin = uniform_wide(way.origin);
  return way;
}

// The start of the state, in one load. Read apart, each field would wait for the test of the one before.
struct Head {
  uint32_t n_pes;
  const int64_t *transfer_offsets;
  uintptr_t heap, heap_end;
};
RS_DEVICE Head read_head() {
  static_assert(offsetof(rs_device_state, transfer_offsets) == 8 && offsetof(rs_device_state, heap_end) == 24);
  arch::FourWords words;
  __builtin_memcpy(&words, &state, sizeof words);
  return {(uint32_t)words[0], (const int64_t *)words[1], words[2], words[3]};
}

// The ways to one PE's symmetric memory. A word that is mapped may still be for its owner to update. A PE out of range,
// an address in no segment and a word in coarse-grained memory are unmapped, so the proxy gets them and reports them.
struct Route {
  int pe;
  uint32_t context;
  bool is_shared_domain;
  bool is_for_lock = false;

  RS_DEVICE Way for_data(const volatile void *address, uint64_t bytes) const {
    return way_by(data_offset(), is_in_first_segment(address, bytes), address, bytes, false);
  }
  // For data that is one aligned word, which cannot run past the end of the first segment.
  RS_DEVICE Way for_value(const volatile void *address, unsigned bytes) const {
    return way_by(data_offset(), is_in_first_segment(address), address, bytes, false);
  }
  // For a signal or an atomic. One that only loads or stores is atomic whoever performs the updates.
  RS_DEVICE Way for_word(const volatile void *address, unsigned bytes, bool updates) const {
    return way_by(updates ? update_offset() : data_offset(), is_in_first_segment(address), address, bytes, true);
  }

  RS_DEVICE bool moves_directly() const { return !(data_offset() & RS_UNMAPPED); }
  RS_DEVICE bool updates_directly() const { return !(update_offset() & RS_UNMAPPED); }

  // For a local buffer outside the first segment. LDS and stacks are out of the proxy's reach, and coarse-grained
  // memory would be stale.
  RS_DEVICE bool proxy_reaches(const void *local, uint64_t bytes) const {
    const Segment segment = search_list<false>((uintptr_t)local, bytes);
    return segment.is_found() && !segment.is_coarse();
  }

  // These are for the heap's first segment.
  RS_DEVICE int64_t data_offset() const {
    if (context == RS_LIBRARY_CONTEXT) return look_up(state.mapped_offsets);
    const Head head = read_head();
    return look_up(head.transfer_offsets, head.n_pes);
  }
  RS_DEVICE int64_t update_offset() const {
    if (is_for_lock) return look_up(state.lock_offsets);
    return look_up(is_shared_domain ? state.atomic_offsets[1] : state.atomic_offsets[0]);
  }

  // A 32-bit offset fits the scalar load itself.
  RS_DEVICE int64_t look_up(const int64_t *table, uint32_t entries = (uint32_t)state.n_pes) const {
    if (__builtin_expect((uint32_t)pe >= entries, false)) return RS_UNMAPPED;
    return arch::constant((const int64_t *)((const char *)table + (uint32_t)pe * (uint32_t)sizeof *table));
  }

  RS_DEVICE Way way_by(int64_t first_offset, bool is_in_first, const volatile void *address, uint64_t bytes,
                       bool is_word) const {
    if (__builtin_expect(is_in_first, true)) return {pe, context, first_offset, (uintptr_t)state.heap};
    const Segment segment = search_list<true>((uintptr_t)address, bytes, first_offset & RS_UNMAPPED ? -1 : pe);
    return {pe, context, is_word && segment.is_coarse() ? RS_UNMAPPED : segment.offset, segment.origin};
  }
};

// The commonest case of a put of one word, in the fewest instructions: every lane's lies in the first segment, which is
// mapped at that offset.
RS_DEVICE bool is_plain(const volatile void *address, int64_t offset) {
  const Head head = read_head();
  return __builtin_expect(
      !(arch::lanes_below((uintptr_t)address, head.heap) | arch::lanes_at_least((uintptr_t)address, head.heap_end) |
        arch::lanes_equal((uint64_t)offset, RS_UNMAPPED)),
      true);
}

RS_DEVICE Route library_route(int pe) { return {pe, RS_LIBRARY_CONTEXT, false}; }

struct Signal {
  uint64_t *address;  // may be null
  uint64_t value;
  int op;
};

}  // namespace
}  // namespace rocshmem::detail::device

#endif
