#include "transport/local/access.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values and the wire are little-endian, as GPUs are");

static inline __attribute__((always_inline)) void move_each(char *dest, ptrdiff_t dest_stride, const char *source,
                                                            ptrdiff_t source_stride, size_t block, size_t count) {
  for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) rs_move(dest + i * dest_stride, source + i * source_stride, block);
}

void rs_move_blocks(char *dest, ptrdiff_t dest_stride, const char *source, ptrdiff_t source_stride, size_t block,
                    size_t count) {
  if (count == 1) {
    rs_move(dest, source, block);
    return;
  }
  /* A constant size turns each copy into a load and a store. */
  switch (block) {
    case 1: move_each(dest, dest_stride, source, source_stride, 1, count); break;
    case 2: move_each(dest, dest_stride, source, source_stride, 2, count); break;
    case 4: move_each(dest, dest_stride, source, source_stride, 4, count); break;
    case 8: move_each(dest, dest_stride, source, source_stride, 8, count); break;
    case 16: move_each(dest, dest_stride, source, source_stride, 16, count); break;
    default: move_each(dest, dest_stride, source, source_stride, block, count);
  }
}

struct rs_segment *rs_find_local_segment(const struct rs_job *job, const struct rs_transfer *transfer) {
  struct rs_segment *segment = rs_symmetric_holding(job, transfer->local);
  if (!segment) segment = rs_ranges_find(&job->segments->enrolled, transfer->local, 1);
  ptrdiff_t low;
  size_t bytes;
  return segment && rs_extent_of(transfer->block, transfer->count, transfer->local_stride, &low, &bytes) &&
                 rs_span_holds(rs_span_of(segment), transfer->local + low, bytes)
             ? segment
             : NULL;
}

#define ADD_REAL(Bits, Real)                                                                                           \
  do {                                                                                                                 \
    union {                                                                                                            \
      Bits bits;                                                                                                       \
      Real value;                                                                                                      \
    } term = {(Bits)operand}, old = {__atomic_load_n((Bits *)word, __ATOMIC_RELAXED)}, sum;                            \
    do sum.value = old.value + term.value;                                                                             \
    while (!__atomic_compare_exchange_n((Bits *)word, &old.bits, sum.bits, true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)); \
    return old.bits;                                                                                                   \
  } while (0)

uint64_t rs_add_real(void *word, size_t width, uint64_t operand) {
  if (width == sizeof(float)) ADD_REAL(uint32_t, float);
  ADD_REAL(uint64_t, double);
}
