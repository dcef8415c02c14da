/* How much of its buffers a collective touches, and whether they overlap. */
#include "host/collectives/collective.h"
#include "host/memory/checks.h"

/* After an error, these return nothing to speak of. */
static size_t product(size_t count, size_t size) {
  size_t bytes;
  return rs_check_product(count, size, &bytes) ? 0 : bytes;
}

static size_t strided_bytes(size_t count, ptrdiff_t stride, size_t size) {
  if (stride < 1) rs_set_error(RS_ERROR_ARGUMENT, "a stride is %td; it must be at least 1", stride);
  return count ? product(product(count - 1, (size_t)stride) + 1, size) : 0;
}

static size_t displaced_bytes(struct rs_job *job, const size_t *counts, const size_t *starts, int members,
                              size_t size) {
  size_t end = 0;
  if (rs_check_buffer(job, counts, (size_t)members * sizeof *counts) ||
      rs_check_buffer(job, starts, (size_t)members * sizeof *starts))
    return 0;
  for (int i = 0; i < members; i++)
    if (counts[i]) end = rs_max(end, product(starts[i], size) + product(counts[i], size));
  return end;
}

struct rs_footprint rs_footprint_of(const struct rs_team *team, const struct rs_collective *call) {
  struct rs_job *job = team->job;
  const int members = team->shape.size;
  const size_t bytes = product(call->count, call->size);
  const struct rs_displacements *displacements = &call->displacements;
  switch (call->kind) {
    case RS_BROADCAST:
    case RS_BROADCAST_TO_OTHERS: {
      rs_check_pe(call->detail, members);
      const bool is_root = call->detail == team->shape.rank;
      return (struct rs_footprint){is_root && call->kind != RS_BROADCAST ? 0 : bytes, is_root ? bytes : 0};
    }
    case RS_FCOLLECT: return (struct rs_footprint){product(bytes, (size_t)members), bytes};
    case RS_REDUCE_SCATTER: return (struct rs_footprint){bytes, product(bytes, (size_t)members)};
    case RS_ALLTOALL: {
      const size_t count = product(call->count, (size_t)members);
      return (struct rs_footprint){strided_bytes(count, call->dest_stride, call->size),
                                   strided_bytes(count, call->source_stride, call->size)};
    }
    case RS_ALLTOALLV:
      return (struct rs_footprint){
          displaced_bytes(job, displacements->dest_counts, displacements->dest_starts, members, call->size),
          displaced_bytes(job, displacements->source_counts, displacements->source_starts, members, call->size)};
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
