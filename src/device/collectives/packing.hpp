// How a call in packets divides into pieces. The host works this out for a stream call, and a kernel for its own.
#ifndef ROC_SHMEM_DEVICE_PACKING_HPP
#define ROC_SHMEM_DEVICE_PACKING_HPP

#include <roc_shmem/device/abi/team.h>

#include <roc_shmem/device/collectives/terms.hpp>

namespace rocshmem::detail::device {

constexpr int word_bytes = sizeof(uint64_t);

// NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a plan that has members has pieces.
RS_BOTH uint32_t divide_up(uint32_t total, uint32_t each) { return (total + each - 1) / each; }

// Every member has the same pieces, whatever groups it brings.
struct Packing {
  const char *source;
  char *dest;
  uint32_t bytes;   // of a block for one member, or of the whole if the call has no blocks
  uint32_t pieces;  // zero if the call does not go in packets
  uint32_t span;    // how much of `bytes` a piece covers
  uint32_t piece;   // how much of that one member sends another: all, unless the call is divided
  uint32_t stride;  // in the source, from one member's data to the next's
  uint32_t is_divided;
  uint32_t reads, writes;  // a broadcast may leave a member's source or dest alone

  RS_DEVICE uint32_t left_of(uint32_t number) const { return lesser(span, bytes - number * span); }
  // What one member sends another in that piece.
  RS_DEVICE uint32_t bytes_in(uint32_t number) const { return lesser(piece, left_of(number) ? left_of(number) : 1); }
};

RS_BOTH Packing pack(const rs_packet_plan &plan, rs_collective_kind kind, const rs_collective &call) {
  const size_t total = call.count * call.size;
  const bool is_divided = (kind == RS_REDUCE || is_broadcast(kind)) && total > plan.one_hop_bytes;
  const uint32_t parts = is_divided ? (uint32_t)plan.size : 1, bytes = (uint32_t)total;
  if (!plan.size || total > plan.most_bytes * parts || is_strided(kind, call) ||
      (kind >= RS_REDUCE && call.size > word_bytes))
    return {(const char *)call.source, (char *)call.dest, 0, 0, 0, 0, 0, 0, 0, 0};
  // A call of no bytes sends one word all the same, since every member must hear from every other.
  const uint32_t part = is_divided ? divide_up(bytes, parts) : bytes ? bytes : 1;
  const uint32_t pieces = part > plan.piece_bytes ? divide_up(part, plan.piece_bytes) : 1;
  const uint32_t piece = pieces > 1 ? divide_up(part, pieces * 128) * 128 : divide_up(part, word_bytes) * word_bytes;
  const bool is_root = is_broadcast(kind) && plan.rank == call.detail;
  return {(const char *)call.source,
          (char *)call.dest,
          bytes,
          pieces,
          piece * parts,
          piece,
          is_divided                                         ? piece
          : kind == RS_ALLTOALL || kind == RS_REDUCE_SCATTER ? bytes
                                                             : 0,
          is_divided,
          is_root,
          kind == RS_BROADCAST || !is_root};
}

}  // namespace rocshmem::detail::device

#endif
