// Finds the symmetric segment that an address lies in. The heap's first is in the state, and the others in a list that
// the host changes while kernels run.
#ifndef ROC_SHMEM_DEVICE_SEGMENTS_HPP
#define ROC_SHMEM_DEVICE_SEGMENTS_HPP

#include <roc_shmem/device/core/unit.hpp>

namespace rocshmem::detail::device {
namespace {

// Whether the address, and so many bytes from it, lie in the range. The scalar unit cannot order numbers of 64 bits, so
// this looks for a difference that is negative, and so longer than any address.
RS_DEVICE bool lies_within(uint64_t address, uint64_t bytes, uint64_t start, uint64_t end) {
  const auto high = [](uint64_t value) { return (uint32_t)(value >> 32); };
  const uint32_t longest = ~lesser(~high(address - start), ~high(end - (bytes ? bytes : 1) - address)) | high(bytes);
  return longest < 1u << (32 - RS_TAG_BITS);
}

RS_DEVICE bool is_in_first_segment(const volatile void *address, uint64_t bytes = 1) {
  return lies_within((uintptr_t)address, bytes, (uintptr_t)state.heap, state.heap_end);
}

struct Segment {
  uint64_t origin;  // what to take from an address here to have the network's
  int64_t offset;   // from this PE's copy to a peer's, or RS_UNMAPPED
  uint32_t tag;

  RS_DEVICE bool is_found() const { return origin != RS_STRAY; }
  RS_DEVICE bool is_registered() const { return tag & RS_ROW_IS_REGISTERED; }
  RS_DEVICE bool is_coarse() const { return tag & RS_ROW_IS_COARSE; }
};

RS_DEVICE uint32_t column_of(int pe) { return arch::constant(state.columns + (uint32_t)pe); }

// In bytes, from the first row.
RS_DEVICE uint32_t place_of(uint32_t number, uint32_t column) {
  return (number * state.column_count + column) * (uint32_t)sizeof(rs_segment_row);
}
RS_DEVICE const rs_segment_row *row_at(uint32_t place) {
  return (const rs_segment_row *)((const char *)(state.segments + 1) + place);
}

RS_DEVICE uint32_t guess_segment(uint64_t address) {
  const uint64_t *keys = state.segments->keys;
  uint32_t at = 0;
  RS_UNROLL(1)
  for (uint32_t step = arch::cached(&state.segments->first_step); step; step /= 2)
    if (arch::cached(keys + (at + step)) >> RS_TAG_BITS <= address) at += step;
  return (uint32_t)arch::cached(keys + at) % RS_SYMMETRIC_SEGMENTS;
}

// A row of this PE's own column, as words. It is the same for all lanes, and so lies in scalar registers.
struct OwnRow {
  uint64_t start, end;
  uint32_t number;

  RS_DEVICE bool holds(uint64_t address, uint64_t bytes = 1) const {
    return lies_within(address, bytes, start >> RS_TAG_BITS, end >> RS_TAG_BITS);
  }
  RS_DEVICE bool is_whole() const { return !((start ^ end) & RS_TAG_MASK); }
};

// The first look is through the caches. What it finds of the heap is true even if it is old, since HIP gives a freed
// segment's addresses to no other while this kernel runs. A registered buffer may have been registered anew, so its row
// is confirmed. If that look finds nothing and `must_find` is set, every row is read from memory.
template <bool must_find>
RS_DEVICE OwnRow find_row(uint64_t address) {
  uint32_t number = guess_segment(address);
  const rs_segment_row *row = row_at(place_of(number, state.own_column));
  OwnRow found = {arch::cached(&row->start), arch::cached(&row->end), number};
  if (found.start & RS_ROW_IS_REGISTERED) found.start = uniform_wide(arch::load(&row->start));
  if (found.is_whole() && found.holds(address)) return found;
  RS_UNROLL(1)
  for (number = must_find ? arch::uniform(arch::load(&state.segments->end)) : 0; number--;) {
    row = row_at(place_of(number, state.own_column));
    found = {uniform_wide(arch::load(&row->start)), uniform_wide(arch::load(&row->end)), number};
    if (found.is_whole() && found.holds(address)) return found;
  }
  return {};
}

// Another column's row may be older in the cache than this PE's own, and is then read from memory.
RS_DEVICE int64_t offset_to(uint64_t start, uint32_t place) {
  const bool is_current = arch::cached(&row_at(place)->start) == start;
  uint64_t mapped = arch::cached(&row_at(place)->mapped);
  // Row by row, so that the result stays in scalar registers where all lanes want the same.
  for (bool is_done = is_current && (uint16_t)mapped == (uint16_t)start; !is_done;) {
    const uint32_t first = arch::uniform(place);
    const uint64_t word = uniform_wide(arch::load(&row_at(first)->mapped));
    if ((is_done = place == first)) mapped = word;
  }
  return (uint16_t)mapped != (uint16_t)start ? RS_UNMAPPED
                                             : (int64_t)((mapped >> RS_TAG_BITS) - (start >> RS_TAG_BITS));
}

// Searches once for all the lanes whose addresses lie in one segment. Unless `pe` is negative, it is of this node, and
// the offset leads to its copy.
template <bool must_find>
RS_RARE Segment search_list(uint64_t address, uint64_t bytes, int pe = -1) {
  uint64_t start = 0;
  uint32_t number = 0;
  for (bool is_done = !RS_IS_LIBRARY_UNIT && !state.n_pes; !is_done;) {
    const uint64_t sought = uniform_wide(address);
    const OwnRow row = find_row<must_find>(sought);
    if (row.holds(address, bytes)) start = row.start, number = row.number;
    is_done = start || address == sought || (!must_find && !row.end);
  }
  if (!start) return {RS_STRAY, RS_UNMAPPED, 0};
  const int64_t offset = pe < 0 ? RS_UNMAPPED : offset_to(start, place_of(number, column_of(pe)));
  return {(start >> RS_TAG_BITS) - ((uint64_t)number << RS_OFFSET_BITS), offset, (uint32_t)start};
}

// The segment that holds all of those bytes. Without `must_find`, one that is newer than the kernel may be missed.
template <bool must_find = true>
RS_DEVICE Segment segment_of(const volatile void *address, uint64_t bytes) {
  if (is_in_first_segment(address, bytes)) return {(uintptr_t)state.heap, RS_UNMAPPED, 0};
  return search_list<must_find>((uintptr_t)address, bytes);
}

RS_DEVICE uint64_t network_address(const volatile void *address) {
  return (uintptr_t)address - segment_of(address, 1).origin;
}

// Where a PE of this node has that address of the network's; or null if the segment is gone.
RS_DEVICE char *mapped_at(int pe, uint64_t address) {
  const uint32_t number = (uint32_t)(address >> RS_OFFSET_BITS) % RS_SYMMETRIC_SEGMENTS;
  const uint64_t mapped = arch::load(&row_at(place_of(number, column_of(pe)))->mapped) >> RS_TAG_BITS;
  return mapped ? (char *)(mapped + address % (uint64_t{1} << RS_OFFSET_BITS)) : nullptr;
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
