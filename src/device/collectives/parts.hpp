// How a large collective's buffers divide into a part for each member, and each part into pieces.
#ifndef ROC_SHMEM_DEVICE_PARTS_HPP
#define ROC_SHMEM_DEVICE_PARTS_HPP

#include <roc_shmem/device/collectives/exchange.hpp>

namespace rocshmem::detail::device {
namespace {

// A round reads a piece of every part before it writes the same piece of any. So a part of dest may start just where
// one of source does, and may overlap it in no other way.
RS_DEVICE bool clash(const void *dest, size_t dest_bytes, const void *source, size_t source_bytes) {
  return dest != source && overlap(dest, dest_bytes, source, source_bytes);
}

// What the members of an uneven call tell each other first. A member that has finished may announce its next call while
// others still read, so there are two tables of counts.
class Counts {
 public:
  RS_DEVICE Counts(Team team, uint32_t parity) : team_(team), parity_(parity) {}

  RS_DEVICE size_t from(int rank) const { return arch::load(table(parity_) + rank); }
  RS_DEVICE size_t before(int rank) const { return arch::load(table(2) + rank); }

  // Leaves the longest part of this member's in the work buffer, for the exchange that must follow.
  template <class Group>
  RS_DEVICE void announce(const rs_collective &call) const {
    const auto count_for = [&](int rank) -> uint64_t {
      return call.kind == RS_COLLECT ? call.count : arch::read<size_t>(call.displacements.source_counts + rank);
    };
    RS_UNROLL(1)
    for (int rank = (int)Group::rank(); rank < team_.size(); rank += (int)Group::size())
      put_word(team_.way_to(rank), table(parity_) + team_.rank(), count_for(rank));
    if (Group::rank() == 0) {
      uint64_t longest = 0;
      for (int rank = 0; rank < team_.size(); rank++) longest = count_for(rank) > longest ? count_for(rank) : longest;
      arch::write(team_.scratch()->work, lesser(longest, RS_MOST_GPU_BYTES + 1) * call.size);
    }
    complete<Group>(RS_LIBRARY_CONTEXT);
  }

  // For one thread, after the exchange. Only now is it known how much of dest is written.
  RS_DEVICE void settle(const char *name, const rs_collective &call) const {
    const bool is_collect = call.kind == RS_COLLECT;
    const rs_displacements &tables = call.displacements;
    const auto entry = [](const size_t *table, int rank) { return arch::read<size_t>(table + rank); };
    const auto source_for = [&](int rank) {
      return (const char *)call.source + (is_collect ? 0 : entry(tables.source_starts, rank) * call.size);
    };
    const auto bytes_for = [&](int rank) {
      return (is_collect ? call.count : entry(tables.source_counts, rank)) * call.size;
    };
    const int sources = is_collect ? 1 : team_.size();
    const char *source_end = (const char *)call.source;
    RS_UNROLL(1)
    for (int rank = 0; rank < sources; rank++) {
      check_local(name, source_for(rank), bytes_for(rank), checks_calls());
      if (source_for(rank) + bytes_for(rank) > source_end) source_end = source_for(rank) + bytes_for(rank);
    }
    uint64_t sum = 0;
    RS_UNROLL(1)
    for (int rank = 0; rank < team_.size(); sum += from(rank++)) {
      if (is_collect) {
        arch::store(table(2) + rank, sum);
      } else if (const size_t room = entry(tables.dest_counts, rank); from(rank) > room) {
        fault({name, RS_REPORT_OVERFLOW, nullptr, from(rank)}, room);
      }
      const char *dest = (const char *)call.dest + (is_collect ? sum : entry(tables.dest_starts, rank)) * call.size;
      const size_t bytes = from(rank) * call.size;
      const char *start = is_collect ? (const char *)call.dest : dest;
      check_local(name, start, (size_t)(dest - start) + bytes, checks_calls());
      if (!overlap(dest, bytes, call.source, (size_t)(source_end - (const char *)call.source))) continue;
      RS_UNROLL(1)
      for (int other = 0; other < sources; other++)
        if (clash(dest, bytes, source_for(other), bytes_for(other))) fault({name, RS_REPORT_OVERLAP, dest, 0});
    }
  }

 private:
  RS_DEVICE uint64_t *table(uint32_t number) const {
    return (uint64_t *)team_.scratch_at(state.scratch_counts) + number * (uint32_t)team_.size();
  }

  Team team_;
  uint32_t parity_;
};

// What the first group learns in an uneven call, and passes on to the others. They wait for nothing else of it, and
// workgroups start in order, so they need not all be resident.
struct Order {
  size_t longest;
  uint32_t parity;

  // For the first thread of the first group.
  RS_DEVICE void give(Team team, Share share) const {
    if (share.count == 1) return;
    // Pairs with the acquire in `take`.
    arch::release();
    arch::store<arch::device>(&turn_of(team)->order, (uint64_t)longest << 2 | parity << 1 | 1);
  }

  template <class Group>
  static RS_DEVICE Order take(const char *name, Team team) {
    uint64_t word = 0;
    if (Group::rank() == 0) {
      await({name, RS_REPORT_TEAM_WAIT, nullptr, team.index()}, [&](uint64_t &seen) {
        seen = arch::load(&team.entry()->last.epoch);
        return (word = arch::load<arch::device>(&turn_of(team)->order)) != 0;
      });
      arch::acquire();
    }
    word = uniform_wide(share_wide<Group>(word));
    return {word >> 2, (uint32_t)word >> 1 & 1};
  }
};

// Bytes of a buffer, counted as if it had no stride.
struct Piece {
  size_t start;
  unsigned bytes;
};

template <rs_collective_kind kind>
struct Division {
  const rs_collective &call;
  Counts counts;
  size_t part;        // the longest
  bool is_one_shot;   // every member's part is the whole
  size_t offset = 0;  // of the current pieces within their parts
  unsigned piece = 0;

  RS_DEVICE Piece cut(size_t start, size_t length) const {
    return {start + offset, length > offset ? (unsigned)lesser<size_t>(length - offset, piece) : 0};
  }
  RS_DEVICE Piece slice(int number) const {
    const size_t bytes = call.count * call.size, start = is_one_shot ? 0 : lesser((size_t)number * part, bytes);
    return cut(start, lesser(part, bytes - start));
  }

  // What this member's source holds for that one.
  RS_DEVICE Piece of_source(int rank) const {
    const rs_displacements &tables = call.displacements;
    if constexpr (kind == RS_ALLTOALLV)
      return cut(arch::read<size_t>(tables.source_starts + rank) * call.size,
                 arch::read<size_t>(tables.source_counts + rank) * call.size);
    if constexpr (kind == RS_COLLECT || kind == RS_FCOLLECT) return cut(0, call.count * call.size);
    if constexpr (kind == RS_ALLTOALL || kind == RS_REDUCE_SCATTER) return cut((size_t)rank * part, part);
    return slice(rank);
  }

  // What this member's dest takes from that one.
  RS_DEVICE Piece of_dest(int rank) const {
    if constexpr (kind == RS_ALLTOALLV)
      return cut(arch::read<size_t>(call.displacements.dest_starts + rank) * call.size, counts.from(rank) * call.size);
    if constexpr (kind == RS_COLLECT) return cut(counts.before(rank) * call.size, counts.from(rank) * call.size);
    if constexpr (kind == RS_ALLTOALL || kind == RS_FCOLLECT) return cut((size_t)rank * part, part);
    if constexpr (kind == RS_REDUCE_SCATTER) return cut(0, part);
    return slice(rank);
  }
};

// Moves a subgroup's share of a piece from a buffer to a box, or back. The stride is in elements of `size` bytes.
template <class Subgroup, Direction direction>
RS_DEVICE void move_piece(char *box, const void *buffer, Piece piece, Share share, size_t size = 1,
                          ptrdiff_t stride = 1) {
  piece.bytes = arch::uniform(piece.bytes);
  const unsigned skipped = share.start(piece.bytes), bytes = share.length(piece.bytes);
  const size_t start = uniform_wide(piece.start) + skipped;
  if (!bytes) return;
  box += skipped;
  if (stride == 1) {
    char *user = (char *)buffer + start;
    return copy<Subgroup>(direction == outward ? box : user, direction == outward ? user : box, bytes);
  }
  const unsigned word = size % 8 ? (unsigned)(size & -size) : 8;
  RS_UNROLL(1)
  for (unsigned i = Subgroup::rank() * word; i < bytes; i += Subgroup::size() * word) {
    char *user = (char *)buffer + (ptrdiff_t)((start + i) / size * size) * stride + (start + i) % size;
    copy_edge<false>(direction == outward ? box + i : user, direction == outward ? user : box + i, word);
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
