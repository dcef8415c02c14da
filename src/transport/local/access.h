/* Transfers and atomics as the transports describe them, and how the CPU carries them out on memory it can address. */
#ifndef RS_ACCESS_H
#define RS_ACCESS_H

#include <roc_shmem/operations.h>
#include <string.h>

#include "transport/local/monitor.h"
#include "transport/local/segments.h"

/* `count` blocks of `block` bytes. Strides are in bytes, may be negative, and do not matter for one block. */
struct rs_transfer {
  int pe;
  rs_address remote;
  char *local;
  size_t block, count;
  ptrdiff_t remote_stride, local_stride;
  size_t call_bytes;          /* if this is a part of a larger transfer, the size of that; else zero */
  struct rs_segment *segment; /* that `local` lies in; null if that is yet to be looked up */
};

struct rs_segment *rs_find_local_segment(const struct rs_job *job, const struct rs_transfer *transfer);
/* The segment that all of its local side lies in, or null. Of regions, only those count that adapters reach. */
static inline struct rs_segment *rs_local_segment(const struct rs_job *job, const struct rs_transfer *transfer) {
  return transfer->segment ? transfer->segment : rs_find_local_segment(job, transfer);
}

/* A pointer to a transfer of one block, which lasts until the end of the enclosing block. */
#define RS_CONTIGUOUS(pe_, remote_, local_, bytes) \
  (&(struct rs_transfer){.pe = (pe_), .remote = (remote_), .local = (char *)(local_), .block = (bytes), .count = 1})

struct rs_atomic {
  int pe;
  rs_address remote;
  enum rs_atomic_op op;
  unsigned width;
  uint64_t operand, expected;
  void *fetched;  /* may be null */
  bool is_signal; /* it announces the put before it */
};

/* Counts what somebody waits for. Whoever completes an item releases, and the waiter acquires. */
typedef atomic_int rs_counter;

static inline void rs_count_up(rs_counter *counter) {
  if (counter) atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}
static inline void rs_count_down(rs_counter *counter) {
  if (counter) atomic_fetch_sub_explicit(counter, 1, memory_order_release);
}

/* The bytes that blocks cover, relative to the first one's start. False if that overflows. */
static inline bool rs_extent_of(size_t block, size_t count, ptrdiff_t stride, ptrdiff_t *low, size_t *bytes) {
  ptrdiff_t last;
  if (count - 1 > PTRDIFF_MAX || __builtin_mul_overflow((ptrdiff_t)(count - 1), stride, &last) || last == PTRDIFF_MIN)
    return false;
  *low = last < 0 ? last : 0;
  return !__builtin_add_overflow((size_t)(last < 0 ? -last : last), block, bytes);
}

/* An aligned word moves in one piece, because somebody may be waiting on it. It is released and acquired so that
 * race detectors see what fences and waits promise; on x86 that costs nothing. */
#define RS_MOVE_WORD(T, dest, source)                                \
  do {                                                               \
    T word;                                                          \
    if ((uintptr_t)(source) % sizeof(T))                             \
      memcpy(&word, source, sizeof(T));                              \
    else                                                             \
      word = __atomic_load_n((const T *)(source), __ATOMIC_ACQUIRE); \
    if ((uintptr_t)(dest) % sizeof(T))                               \
      memcpy(dest, &word, sizeof(T));                                \
    else                                                             \
      __atomic_store_n((T *)(dest), word, __ATOMIC_RELEASE);         \
  } while (0)

/* For memory that is known not to be a discrete GPU's. */
static inline __attribute__((always_inline)) void rs_move_on_host(void *dest, const void *source, size_t bytes) {
  switch (bytes) {
    case 1: RS_MOVE_WORD(uint8_t, dest, source); break;
    case 2: RS_MOVE_WORD(uint16_t, dest, source); break;
    case 4: RS_MOVE_WORD(uint32_t, dest, source); break;
    case 8: RS_MOVE_WORD(uint64_t, dest, source); break;
    default: memmove(dest, source, bytes);
  }
}

static inline __attribute__((always_inline)) void rs_move(void *dest, const void *source, size_t bytes) {
  RS_MONITOR(READ, source, bytes);
  RS_MONITOR(WRITE, dest, bytes);
  rs_move_on_host(dest, source, bytes);
}

void rs_move_blocks(char *dest, ptrdiff_t dest_stride, const char *source, ptrdiff_t source_stride, size_t block,
                    size_t count);

uint64_t rs_add_real(void *word, size_t width, uint64_t operand);

#define RS_APPLY_ATOMIC(T, word, op, operand, expected)                                                          \
  do {                                                                                                           \
    T old = (T)(expected);                                                                                       \
    switch (op) {                                                                                                \
      case RS_ATOMIC_FETCH: return __atomic_load_n((T *)(word), __ATOMIC_ACQUIRE);                               \
      case RS_ATOMIC_SWAP: return __atomic_exchange_n((T *)(word), (T)(operand), __ATOMIC_ACQ_REL);              \
      case RS_ATOMIC_ADD: return __atomic_fetch_add((T *)(word), (T)(operand), __ATOMIC_ACQ_REL);                \
      case RS_ATOMIC_AND: return __atomic_fetch_and((T *)(word), (T)(operand), __ATOMIC_ACQ_REL);                \
      case RS_ATOMIC_OR: return __atomic_fetch_or((T *)(word), (T)(operand), __ATOMIC_ACQ_REL);                  \
      case RS_ATOMIC_XOR: return __atomic_fetch_xor((T *)(word), (T)(operand), __ATOMIC_ACQ_REL);                \
      case RS_ATOMIC_ADD_REAL: return rs_add_real(word, sizeof(T), operand);                                     \
      case RS_ATOMIC_COMPARE_SWAP:                                                                               \
        __atomic_compare_exchange_n((T *)(word), &old, (T)(operand), false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE); \
    }                                                                                                            \
    return old;                                                                                                  \
  } while (0)

/* Returns the old value. Values are little-endian, so a narrow one is the first bytes of its uint64_t. */
static inline __attribute__((always_inline)) uint64_t rs_apply_atomic(void *word, enum rs_atomic_op op, size_t width,
                                                                      uint64_t operand, uint64_t expected) {
  RS_MONITOR(READ, word, width);
  if (op != RS_ATOMIC_FETCH) RS_MONITOR(LOCK, word, width);
  if (width == 4) RS_APPLY_ATOMIC(uint32_t, word, op, operand, expected);
  RS_APPLY_ATOMIC(uint64_t, word, op, operand, expected);
}

#endif
