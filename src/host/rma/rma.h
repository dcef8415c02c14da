/* The fast paths of puts, gets and atomics, inline so that a typed call knows its size. Each falls back on the core
 * function of the same arguments. */
#ifndef RS_RMA_H
#define RS_RMA_H

#include "host/call.h"
#include "transport/atomics.h"
#include "transport/local/access.h"

#define RS_INLINE static inline __attribute__((always_inline))

/* Where the CPU may simply access a peer's copy of symmetric bytes, or null if the call needs the slow path. */
RS_INLINE char *rs_fast_target(rs_context_handle context, const void *pointer, size_t bytes, int pe, bool is_atomic) {
  struct rs_job *job = &rs_default_job;
  /* A scalar is within any limit, which saves a comparison. */
  const bool is_scalar = __builtin_constant_p(bytes) && bytes <= 16;
  if (context != RS_CONTEXT_DEFAULT ||
      (unsigned)pe >= atomic_load_explicit(&job->fast_path.n_pes, memory_order_acquire) ||
      (!is_scalar && bytes > job->fast_path.byte_limit))
    return NULL;
  const struct rs_fast_segment *segment = *rs_fast_guess(job, pointer);
  const uintptr_t base = segment->base;
  const struct rs_span span = {(char *)base, segment->bytes};
  char *copy = segment->peers[pe];
  /* Another thread may be giving the entry to a new segment, whose length would not go with the old base. */
  if (RS_UNLIKELY(!rs_span_holds(span, pointer, bytes) || !copy || (is_atomic && !segment->has_atomics) ||
                  segment->base != base))
    return NULL;
  return copy + ((uintptr_t)pointer - base);
}

RS_INLINE bool rs_try_put(rs_context_handle context, void *dest, const void *source, size_t count, size_t size,
                          int pe) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || !source) return false;
  char *target = rs_fast_target(context, dest, bytes, pe, false);
  if (RS_LIKELY(target)) rs_move(target, source, bytes);
  return target;
}

RS_INLINE bool rs_try_get(rs_context_handle context, void *dest, const void *source, size_t count, size_t size,
                          int pe) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || !dest) return false;
  const char *target = rs_fast_target(context, source, bytes, pe, false);
  if (RS_LIKELY(target)) rs_move(dest, target, bytes);
  return target;
}

RS_INLINE bool rs_try_atomic(rs_context_handle context, enum rs_atomic_op op, const void *dest, size_t width,
                             uint64_t operand, uint64_t expected, void *fetched, int pe) {
  char *target = rs_fast_target(context, dest, width, pe, true);
  if (RS_UNLIKELY(!target || (uintptr_t)dest % width)) return false;
  const uint64_t old = rs_apply_atomic(target, op, width, operand, expected);
  if (fetched) memcpy(fetched, &old, width);
  return true;
}

/* Where the lowest of the blocks starts, and how far they reach. */
static inline enum rs_status rs_find_span(const void *first, size_t block, size_t count, ptrdiff_t stride,
                                          struct rs_span *span) {
  ptrdiff_t low = 0;
  span->bytes = block;
  if (count > 1 && !rs_extent_of(block, count, stride, &low, &span->bytes))
    return rs_set_error(RS_ERROR_OVERFLOW, "the size overflows: %zu blocks of %zu bytes, %td bytes apart", count, block,
                        stride);
  span->base = (char *)((uintptr_t)first + (uintptr_t)low);
  return RS_OK;
}

/* As roc_shmem_host_pointer, but null unless this CPU can load and store there. */
void *rs_pointer_for_cpu(const char *call, rs_team_handle team, const void *pointer, int pe);

struct rs_transfer;
/* Checks the strides, and sets the transfer's blocks from them. */
enum rs_status rs_describe_strided(bool is_put, const struct rs_strides *strides, struct rs_transfer *transfer);

struct rs_context;
/* The signal alone, which has been checked. It comes after the context's earlier puts to that PE of the world. */
void rs_signal_alone(struct rs_context *context, const uint64_t *signal, uint64_t value, int op, int pe);
/* Performs an atomic by the job's rule. The counter is as in net.h. */
void rs_perform_atomic(struct rs_context *context, enum rs_domain domain, const struct rs_atomic *atomic,
                       rs_counter *counter);

#endif
