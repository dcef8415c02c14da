/* What every layer knows about the job. */
#ifndef RS_JOB_H
#define RS_JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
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

struct rs_job {
  int pe, n_pes; /* n_pes is zero until a bootstrap has run */
  uint64_t key;  /* random; every message carries it */
  int cores;     /* that this host's PEs may use between them */
  int host_pes;
};
extern struct rs_job rs_job;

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
