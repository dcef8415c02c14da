/* How much of its buffers a collective touches, and whether they overlap. */
#include "host/collectives/collective.h"
#include "host/memory/checks.h"

static size_t strided_bytes(size_t count, ptrdiff_t stride, size_t size) {
  if (stride < 1) rs_misuse(RS_REFUSED_ARGUMENT, "a stride is %td; it must be at least 1", stride);
  return count ? rs_checked_product(rs_checked_product(count - 1, (size_t)stride) + 1, size) : 0;
}

static size_t displaced_bytes(const size_t *counts, const size_t *starts, int members, size_t size) {
  size_t end = 0;
  rs_check_buffer(counts, (size_t)members * sizeof *counts);
  rs_check_buffer(starts, (size_t)members * sizeof *starts);
  for (int i = 0; i < members; i++)
    if (counts[i]) end = rs_max(end, rs_checked_product(starts[i], size) + rs_checked_product(counts[i], size));
  return end;
}

struct rs_footprint rs_footprint_of(const struct rs_team *team, const struct rs_collective *call) {
  const int members = team->shape.size;
  const size_t bytes = rs_checked_product(call->count, call->size);
  const struct rs_displacements *displacements = &call->displacements;
  switch (call->kind) {
    case RS_BROADCAST:
    case RS_BROADCAST_TO_OTHERS: {
      rs_check_pe(call->detail, members);
      const bool is_root = call->detail == team->shape.rank;
      return (struct rs_footprint){is_root && call->kind != RS_BROADCAST ? 0 : bytes, is_root ? bytes : 0};
    }
    case RS_FCOLLECT: return (struct rs_footprint){rs_checked_product(bytes, (size_t)members), bytes};
    case RS_REDUCE_SCATTER: return (struct rs_footprint){bytes, rs_checked_product(bytes, (size_t)members)};
    case RS_ALLTOALL: {
      const size_t count = rs_checked_product(call->count, (size_t)members);
      return (struct rs_footprint){strided_bytes(count, call->dest_stride, call->size),
                                   strided_bytes(count, call->source_stride, call->size)};
    }
    case RS_ALLTOALLV:
      return (struct rs_footprint){
          displaced_bytes(displacements->dest_counts, displacements->dest_starts, members, call->size),
          displaced_bytes(displacements->source_counts, displacements->source_starts, members, call->size)};
    default: return (struct rs_footprint){bytes, bytes};
  }
}

bool rs_overlaps_out_of_place(const struct rs_team *team, const struct rs_collective *call) {
  if (call->kind == RS_COLLECT || call->kind == RS_ALLTOALLV) return false;
  const struct rs_footprint bytes = rs_footprint_of(team, call);
  if (!rs_ranges_overlap(call->dest, bytes.dest, call->source, bytes.source)) return false;
  const ptrdiff_t shift = (ptrdiff_t)((uintptr_t)call->dest - (uintptr_t)call->source);
  const size_t distance = (size_t)(shift < 0 ? -shift : shift);
  switch (call->kind) {
    case RS_FCOLLECT: return -shift != team->shape.rank * (ptrdiff_t)bytes.source;
    case RS_REDUCE_SCATTER: return shift < 0 || distance % bytes.dest;
    case RS_ALLTOALL: {
      if (call->dest_stride != call->source_stride) return true;
      /* Each buffer's elements may lie in the gaps between the other's. */
      const size_t step = (size_t)call->dest_stride * call->size;
      return shift && (distance % step < call->size || distance % step > step - call->size);
    }
    default: return shift;
  }
}
