/* Copies between any two kinds of memory, by the CPU or by HIP. Not for the proxy, which may not call HIP. */
#ifndef RS_COPY_H
#define RS_COPY_H

#include "transport/local/bar.h"

/* From about here a HIP copy beats the CPU; and from the second, where the CPU would read through a BAR, at some
 * 0.4 GB/s. */
#define RS_CPU_COPY_LIMIT (16 * RS_KIB)
#define RS_CPU_READ_LIMIT (4 * RS_KIB)

bool rs_gpu_owns_slowly(struct rs_job *job, const void *pointer, size_t bytes);
/* Whether so many bytes there must be, or are better, moved by HIP than by the CPU. */
static inline bool rs_needs_hip(struct rs_job *job, const void *pointer, size_t bytes) {
  return job->gpu->is_open && rs_gpu_owns_slowly(job, pointer, bytes);
}

/* These return when done. */
void rs_copy(struct rs_job *job, void *dest, const void *source, size_t bytes);
void rs_copy_with_hip(struct rs_job *job, void *dest, const void *source, size_t bytes);
void rs_zero(struct rs_job *job, void *dest, size_t bytes);

#endif
