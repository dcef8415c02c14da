/* The job's list of symmetric segments: those of its heap, and the buffers that its PEs have registered together. */
#ifndef RS_SYMMETRIC_H
#define RS_SYMMETRIC_H

#include "common/group.h"
#include "transport/local/segments.h"

/* The number that the next segment takes on every PE; or -1, with a warning, if there is none. */
int rs_symmetric_next_number(struct rs_job *job);

/* Lets this PE's host calls find a segment whose copies are all open. */
void rs_symmetric_list(struct rs_job *job, unsigned number);
/* Collective. The same, and shows the segment to kernels. If a PE cannot do that, it says why and all return false. */
bool rs_symmetric_publish(const struct rs_group *group, unsigned number);
/* Undoes either. No operation may be using the segment. */
void rs_symmetric_withdraw(struct rs_job *job, unsigned number);

/* Readies the default job's fast path, once its fixed segments are listed. */
void rs_fast_path_prepare(struct rs_job *job);
/* Has the fast path look for that pointer in the segment of that address from now on. */
static inline void rs_fast_path_learn(struct rs_job *job, const void *pointer, rs_address address) {
  if (!atomic_load_explicit(&job->fast_path.n_pes, memory_order_relaxed)) return;
  struct rs_fast_segment *segment = job->fast_path.segments[rs_segment_of(address)];
  if (atomic_load_explicit(rs_fast_guess(job, pointer), memory_order_relaxed) != segment)
    atomic_store_explicit(rs_fast_guess(job, pointer), segment, memory_order_release);
}

#endif
