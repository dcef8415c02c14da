// Copies by a group of threads, 16 bytes to a lane with neighbouring lanes on neighbouring addresses.
#ifndef ROC_SHMEM_DEVICE_COPY_HPP
#define ROC_SHMEM_DEVICE_COPY_HPP

#include <roc_shmem/device/core/unit.hpp>

namespace rocshmem::detail::device {
namespace {

using arch::Vector;

template <class T>
RS_DEVICE void copy_one(char *dest, const char *source) {
  arch::write(dest, arch::read<T>(source));
}

// Fewer than 16 bytes, in pieces that grow up to an aligned address or shrink from one. So an aligned word is never
// split, which matters to whoever waits on it.
template <bool grows>
RS_DEVICE void copy_edge(char *dest, const char *source, unsigned bytes) {
  const auto at = [&](unsigned width) { return bytes & (grows ? width - 1 : ~(2 * width - 1)); };
  if (bytes & 1) copy_one<uint8_t>(dest + at(1), source + at(1));
  if (bytes & 2) copy_one<uint16_t>(dest + at(2), source + at(2));
  if (bytes & 4) copy_one<uint32_t>(dest + at(4), source + at(4));
  if (bytes & 8) copy_one<uint64_t>(dest + at(8), source + at(8));
}

// Each lane has `depth` loads in flight, to cover a peer's latency. It does not synchronize.
template <class Group, unsigned depth = 4>
RS_DEVICE void copy(char *dest, const char *source, size_t bytes) {
  const unsigned to_boundary = (unsigned)-(uintptr_t)dest % sizeof(Vector);
  if (to_boundary && to_boundary <= bytes) {
    if (Group::rank() == 0) copy_edge<true>(dest, source, to_boundary);
    dest += to_boundary, source += to_boundary, bytes -= to_boundary;
  }
  // The group's pointers advance, and a lane adds only a 32-bit offset to them.
  const unsigned row = Group::size() * (unsigned)sizeof(Vector);
  const auto place = [&](unsigned i) { return Group::rank() * (unsigned)sizeof(Vector) + i * row; };
  RS_UNROLL(1)
  for (; bytes >= depth * row; dest += depth * row, source += depth * row, bytes -= depth * row) {
    Vector vectors[depth];
    RS_UNROLL(4)
    for (unsigned i = 0; i < depth; i++) vectors[i] = arch::read<Vector>(source + place(i));
    RS_UNROLL(4)
    for (unsigned i = 0; i < depth; i++) arch::write(dest + place(i), vectors[i]);
  }
  const unsigned whole = (unsigned)bytes / sizeof(Vector) * sizeof(Vector);
  RS_UNROLL(1)
  for (unsigned offset = place(0); offset < whole; offset = arch::fresh(offset + row))
    copy_one<Vector>(dest + offset, source + offset);
  if (Group::rank() == 0) copy_edge<false>(dest + whole, source + whole, (unsigned)bytes - whole);
}

RS_DEVICE bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
  return a_bytes && b_bytes && ((uintptr_t)a - (uintptr_t)b < b_bytes || (uintptr_t)b - (uintptr_t)a < a_bytes);
}

struct Row {
  const void *first;
  size_t stride, block, count;
};

// Whether two rows of blocks share a byte, other than by being the same row. They may interleave.
RS_DEVICE bool rows_overlap(Row a, Row b) {
  const bool are_alike = a.stride == b.stride && a.block == b.block;
  if ((a.first == b.first && are_alike) ||
      !overlap(a.first, (a.count - 1) * a.stride + a.block, b.first, (b.count - 1) * b.stride + b.block))
    return false;
  ptrdiff_t ahead = (ptrdiff_t)((uintptr_t)a.first - (uintptr_t)b.first);
  RS_UNROLL(1)
  while (a.count && b.count) {
    const size_t gap = (size_t)(ahead < 0 ? -ahead : ahead);
    if (gap < (ahead < 0 ? a.block : b.block)) return true;
    if (are_alike && gap + a.block <= a.stride) break;
    if (ahead < 0)
      ahead += (ptrdiff_t)a.stride, a.count--;
    else
      ahead -= (ptrdiff_t)b.stride, b.count--;
  }
  return false;
}

// A copy between buffers that overlap. It is rare, so it is short rather than fast.
template <class Group>
RS_DEVICE void shift(char *dest, const char *source, size_t bytes) {
  RS_UNROLL(1)
  for (size_t left = dest == source ? 0 : bytes; left;) {
    const unsigned row = (unsigned)lesser<size_t>(left, Group::size());
    const size_t start = dest < source ? bytes - left : left - row;
    const char byte = Group::rank() < row ? (source + start)[Group::rank()] : char{0};
    Group::sync();
    if (Group::rank() < row) (dest + start)[Group::rank()] = byte;
    left -= row;
  }
}

// A group's part of some work: `index` of `count` equal ones, each of whole cache lines.
struct Share {
  unsigned index = 0, count = 1;

  template <class Size>
  RS_DEVICE Size step(Size bytes) const {
    return count == 1 ? bytes
                      : (Size)arch::uniform(((uint32_t)((bytes + 127) >> 7) + count - 1) / arch::fresh(count)) << 7;
  }
  template <class Size>
  RS_DEVICE Size start(Size bytes) const {
    return lesser<Size>(index * step(bytes), bytes);
  }
  template <class Size>
  RS_DEVICE Size length(Size bytes) const {
    return lesser<Size>(step(bytes), bytes - start(bytes));
  }
};

template <class Group>
RS_DEVICE void clear(char *dest, size_t bytes) {
  for (size_t i = Group::rank(); i < bytes; i += Group::size()) dest[i] = 0;
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
