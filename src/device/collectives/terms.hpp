// What the members of a team must agree on in a collective.
#ifndef ROC_SHMEM_DEVICE_TERMS_HPP
#define ROC_SHMEM_DEVICE_TERMS_HPP

#include <roc_shmem/device/core/types.hpp>

namespace rocshmem::detail::device {

RS_BOTH constexpr bool is_broadcast(rs_collective_kind kind) {
  return kind == RS_BROADCAST || kind == RS_BROADCAST_TO_OTHERS;
}
RS_BOTH constexpr bool is_scan(rs_collective_kind kind) { return kind == RS_INSCAN || kind == RS_EXSCAN; }
RS_BOTH constexpr bool is_alltoall(rs_collective_kind kind) { return kind == RS_ALLTOALL || kind == RS_ALLTOALLV; }
// Only its sender knows how long a part is.
RS_BOTH constexpr bool is_uneven(rs_collective_kind kind) { return kind == RS_COLLECT || kind == RS_ALLTOALLV; }
// Packets and the direct protocol serve these.
RS_BOTH constexpr bool is_regular(rs_collective_kind kind) { return !is_uneven(kind) && !is_scan(kind); }

// A step of the Fowler-Noll-Vo hash.
RS_BOTH uint32_t mix(uint32_t digest, uint64_t value) { return (digest ^ (uint32_t)value) * 0x01000193u; }

// By default these are a sync's, which a barrier matches.
struct Terms {
  rs_collective_kind kind = RS_SYNC;
  rs_type type = RS_BYTES;
  size_t count = 0, size = 0;
  int detail = 0;

  // Data that is only moved may have any type, so long as it has the same bytes.
  RS_BOTH uint32_t digest() const {
    const size_t bytes = is_uneven(kind) ? size : count * size;
    const uint32_t call =
        (uint32_t)(is_broadcast(kind) ? RS_BROADCAST : kind) << 4 | (kind >= RS_REDUCE ? type : RS_BYTES);
    return mix(mix(mix(mix(0x811c9dc5u, call), bytes), bytes >> 32), (uint64_t)detail);
  }
};

RS_BOTH bool is_strided(rs_collective_kind kind, const rs_collective &call) {
  return kind == RS_ALLTOALL && (call.dest_stride != 1 || call.source_stride != 1);
}

// Strides choose the protocol, so they are an all-to-all's detail.
RS_BOTH Terms terms_of(rs_collective_kind kind, const rs_collective &call) {
  return {call.kind, call.type, is_uneven(kind) ? 0 : call.count, call.size, is_strided(kind, call) ? 1 : call.detail};
}

// The bytes of its buffers that a member uses in a call that is neither uneven nor strided.
struct Footprint {
  size_t dest, source;
};
RS_BOTH Footprint footprint_of(rs_collective_kind kind, const rs_collective &call, int members, int rank) {
  const size_t bytes = call.count * call.size;
  if (is_broadcast(kind))
    return {kind == RS_BROADCAST || rank != call.detail ? bytes : 0, rank == call.detail ? bytes : 0};
  return {bytes * (kind == RS_ALLTOALL || kind == RS_FCOLLECT ? members : 1),
          bytes * (kind == RS_ALLTOALL || kind == RS_REDUCE_SCATTER ? members : 1)};
}

}  // namespace rocshmem::detail::device

#endif
