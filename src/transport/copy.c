#include "transport/copy.h"

bool rs_gpu_owns_slowly(struct rs_job *job, const void *pointer, size_t bytes) {
  if (rs_ranges_find(&job->segments->unreached, pointer, 1)) return true;
  if (job->gpu->is_coherent || (job->gpu->is_visible && bytes < RS_CPU_COPY_LIMIT)) return false;
  const struct rs_segment *segment = rs_symmetric_holding(job, pointer);
  if (segment) return segment->is_on_gpu;
  return !rs_is_surely_on_host(job, pointer) && rs_memory_kind_of(pointer) == RS_DEVICE_MEMORY;
}

void rs_copy_with_hip(struct rs_job *job, void *dest, const void *source, size_t bytes) {
  rs_flush_writes(job);
  RS_ON_GPU(job);
  RS_HIP(hipMemcpyAsync(dest, source, bytes, hipMemcpyDefault, job->gpu->stream));
  RS_HIP(hipStreamSynchronize(job->gpu->stream));
}

void rs_copy(struct rs_job *job, void *dest, const void *source, size_t bytes) {
  if (!bytes || dest == source) return;
  if (rs_needs_hip(job, dest, bytes) || rs_needs_hip(job, source, bytes)) {
    rs_copy_with_hip(job, dest, source, bytes);
    return;
  }
  rs_move(dest, source, bytes);
  rs_note_local_write(job, dest);
}

void rs_zero(struct rs_job *job, void *dest, size_t bytes) {
  /* The CPU writes through a BAR far faster than it reads. */
  if (rs_needs_hip(job, dest, bytes / 64)) {
    rs_flush_writes(job);
    RS_ON_GPU(job);
    RS_HIP(hipMemsetAsync(dest, 0, bytes, job->gpu->stream));
    RS_HIP(hipStreamSynchronize(job->gpu->stream));
  } else {
    RS_MONITOR(WRITE, dest, bytes);
    memset(dest, 0, bytes);
    rs_note_local_write(job, dest);
    rs_flush_noted_writes(job);
  }
}
