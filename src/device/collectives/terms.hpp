// What the members of a team must agree on in a collective.
#ifndef ROC_SHMEM_DEVICE_TERMS_HPP
#define ROC_SHMEM_DEVICE_TERMS_HPP

#include <roc_shmem/device/core/teams.hpp>

namespace rocshmem::detail::device {
namespace {

constexpr bool is_broadcast(rs_collective_kind kind) { return kind == RS_BROADCAST || kind == RS_BROADCAST_TO_OTHERS; }
constexpr bool is_scan(rs_collective_kind kind) { return kind == RS_INSCAN || kind == RS_EXSCAN; }
constexpr bool is_alltoall(rs_collective_kind kind) { return kind == RS_ALLTOALL || kind == RS_ALLTOALLV; }
// Only its sender knows how long a part is.
constexpr bool is_uneven(rs_collective_kind kind) { return kind == RS_COLLECT || kind == RS_ALLTOALLV; }

// A step of the Fowler-Noll-Vo hash.
RS_DEVICE uint32_t mix(uint32_t digest, uint64_t value) { return (digest ^ (uint32_t)value) * 0x01000193u; }

// By default these are a sync's, which a barrier matches.
struct Terms {
  rs_collective_kind kind = RS_SYNC;
  rs_type type = RS_BYTES;
  size_t count = 0, size = 0;
  int detail = 0;

  // Data that is only moved may have any type, so long as it has the same bytes.
  RS_DEVICE uint32_t digest() const {
    const size_t bytes = is_uneven(kind) ? size : count * size;
    const uint32_t call =
        (uint32_t)(is_broadcast(kind) ? RS_BROADCAST : kind) << 4 | (kind >= RS_REDUCE ? type : RS_BYTES);
    return mix(mix(mix(mix(0x811c9dc5u, call), bytes), bytes >> 32), (uint64_t)detail);
  }

  // For one thread. Only the host reads this, after a long wait, which has released it.
  RS_DEVICE void announce(const char *name, Team team) const {
    rs_signature &call = team.entry()->call;
    call.count = count, call.size = size;
    call.kind = is_broadcast(kind) ? RS_BROADCAST : kind, call.type = type, call.detail = detail;
    spell(call.name, is_checked ? name : (const char *)RS_HOST_NAME_TAG);
  }
};

}  // namespace
}  // namespace rocshmem::detail::device

#endif
