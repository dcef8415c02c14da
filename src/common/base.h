/* Small things that every file may use: sizes, times and ranges of memory. */
#ifndef RS_BASE_H
#define RS_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define RS_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define RS_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define RS_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define RS_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define RS_KIB ((size_t)1 << 10)
#define RS_MIB ((size_t)1 << 20)
#define RS_MICROSECOND ((uint64_t)1000)
#define RS_MILLISECOND ((uint64_t)1000000)
#define RS_SECOND ((uint64_t)1000000000)

/* Marks a pointer variable whose memory is freed at the end of its block. */
#define RS_AUTO_FREE __attribute__((cleanup(rs_free_pointer)))
static inline void rs_free_pointer(void *variable) { free(*(void **)variable); }

struct rs_span {
  char *base;
  size_t bytes;
};

static inline bool rs_span_holds(struct rs_span span, const void *pointer, size_t bytes) {
  const uintptr_t offset = (uintptr_t)pointer - (uintptr_t)span.base;
  return offset <= span.bytes && bytes <= span.bytes - offset;
}

static inline bool rs_ranges_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
  return a_bytes && b_bytes && ((uintptr_t)a - (uintptr_t)b < b_bytes || (uintptr_t)b - (uintptr_t)a < a_bytes);
}

static inline size_t rs_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t rs_max(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t rs_round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

/* Nanoseconds since some fixed moment. */
static inline uint64_t rs_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * RS_SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec rs_timespec(uint64_t nanoseconds) {
  return (struct timespec){(time_t)(nanoseconds / RS_SECOND), (long)(nanoseconds % RS_SECOND)};
}

static inline void rs_sleep(uint64_t nanoseconds) {
  const struct timespec span = rs_timespec(nanoseconds);
  nanosleep(&span, NULL);
}

#endif
