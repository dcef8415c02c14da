/* What the cpu platform offers beyond HIP. C11 and C++. */
#ifndef HIP_CPU_H
#define HIP_CPU_H

#include "hip_cpu_types.h"

#define HIP_CPU_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define HIP_CPU_ARGUMENT_ALIGNMENT 128

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HIP_CPU_IS_SANITIZED 1
#elif defined(__has_feature)
#define HIP_CPU_IS_SANITIZED \
  (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer))
#else
#define HIP_CPU_IS_SANITIZED 0
#endif
/* For a function whose accesses hip_cpu_watch.h is not to report. */
#if HIP_CPU_IS_SANITIZED
#define HIP_CPU_UNWATCHED
#else
#define HIP_CPU_UNWATCHED __attribute__((no_sanitize("kernel-address")))
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A work-item's or workgroup's coordinates. Unlike dim3 it has no constructor, so that it can be thread-local. */
typedef struct hip_cpu_index {
  uint32_t x, y, z;
#ifdef __cplusplus
  constexpr operator dim3() const { return dim3(x, y, z); }
#endif
} hip_cpu_index;

/* Where a vote or shuffle stands in the source. Code addresses will not do: compilers duplicate and merge calls. */
typedef struct hip_cpu_site {
  const char *file;
  int line;
#ifdef __cplusplus
  /* As a default argument this names the caller. A function that wraps a vote should take one and pass it on. */
  static constexpr hip_cpu_site here(const char *name = __builtin_FILE(), int number = __builtin_LINE()) {
    return {name, number};
  }
#endif
} hip_cpu_site;

extern HIP_CPU_THREAD_LOCAL bool hip_cpu_kernel_running;
extern HIP_CPU_THREAD_LOCAL hip_cpu_index hip_cpu_thread_idx, hip_cpu_block_idx, hip_cpu_block_dim, hip_cpu_grid_dim;
extern int hip_cpu_wave_size;

static inline bool hip_cpu_in_kernel(void) { return hip_cpu_kernel_running; }

/* Lets the other work-items run. Every spin wait must call it. On the host it yields the core. */
void hip_cpu_yield(void);

/* Reports that a wait has ended, so that the workgroup is not taken for idle and put to sleep. */
void hip_cpu_progress(void);

/* Blocks until every unfinished lane of the wavefront has called it. */
void hip_cpu_wave_barrier(void);

/* The same barrier, returning the value of the lowest unfinished lane. */
uint64_t hip_cpu_wave_broadcast(uint64_t value);

/* The same barrier, which also gives up on lanes that are in __syncthreads. Returns the lanes that came. */
uint64_t hip_cpu_roll_call(void);

/* Whether the address is on the calling work-item's stack. */
bool hip_cpu_is_private(uintptr_t address);

/* These let the platform see a lane wait for its own wavefront. The first two bracket a wait; the third precedes a
 * write. */
void hip_cpu_note_wait(const char *call, uintptr_t address, size_t bytes);
void hip_cpu_note_end_of_wait(void);
void hip_cpu_note_write(uintptr_t address, size_t bytes);

/* Adds 1 or -1 to the watches on some bytes' loads or stores. One thread at a time may. The watcher hears of all such
   accesses by HIP copies and by files that include hip_cpu_watch.h, and of some others. */
typedef struct hip_cpu_access {
  const void *address;
  size_t bytes;
  bool is_store, is_in_kernel;
  unsigned workgroup, thread;
  const void *code; /* a return address just before the access; null for a copy */
} hip_cpu_access;
void hip_cpu_set_watcher(void (*watcher)(const hip_cpu_access *access));
void hip_cpu_watch(const void *address, size_t bytes, bool for_stores, int change);

/* Says which work-item trapped, and aborts. */
__attribute__((noreturn)) void hip_cpu_trap(void);

/* Launches a kernel in which each work-item calls `body` on one shared copy of the `size` bytes at `argument`. `end`
 * may be null. */
hipError_t hip_cpu_launch(void (*body)(void *), const void *argument, size_t size, dim3 grid, dim3 block, size_t shared,
                          hipStream_t stream, hipEvent_t end);

/* What would take time on a GPU, by this process's kernels, inside the library's calls. A wait that has become long
 * counts as that, and nothing else in it does. */
typedef struct hip_cpu_work {
  uint64_t launches, event_calls; /* by the host; the second are records and waits */
  uint64_t fences;                /* releases and acquires at system scope, each by one wavefront */
  uint64_t atomics;               /* that change a word, each by one thread */
  uint64_t host_reads;            /* of pinned memory */
  uint64_t bytes;                 /* of data that is read or written, flags and packets apart */
  uint64_t long_waits;
} hip_cpu_work;
/* These bracket the kernels to be counted, which run more slowly meanwhile. No kernel may be running at either. */
void hip_cpu_start_counting(void);
hip_cpu_work hip_cpu_stop_counting(void);

/* Under ROC_SHMEM_CPU_GPU=mi300x, what this process has done over the bus so far. */
typedef struct hip_cpu_bus_counts {
  uint64_t bytes_read; /* from device memory, by the library's CPU code */
  uint64_t flushes;    /* of the CPU's writes */
} hip_cpu_bus_counts;
hip_cpu_bus_counts hip_cpu_bus_count(void);

/* Under the same setting, has `watcher` told of each access that the library's kernels make. Null stops that. */
void hip_cpu_bus_watch(void (*watcher)(const void *address, size_t bytes));

/* While this is set, the library reports its accesses to the functions below, which abort if one breaks a rule. */
extern bool hip_cpu_bus_is_strict;
typedef enum hip_cpu_event { HIP_CPU_READ, HIP_CPU_WRITE, HIP_CPU_LOCK, HIP_CPU_FENCE, HIP_CPU_SIGNAL } hip_cpu_event;
/* For a signal, `address` is a text that names it. */
void hip_cpu_bus_event(hip_cpu_event event, const void *address, size_t bytes);
void hip_cpu_bus_kernel_access(const void *address, size_t bytes);
/* Whether the CPU must not touch the address although, for want of protection keys, at times it can. */
bool hip_cpu_bus_pretends_to_forbid(const void *address);

/* The rest serves the inline code of hip_runtime.h. */

extern bool hip_cpu_counts_work;
typedef enum hip_cpu_work_kind {
  HIP_CPU_READS_DATA,
  HIP_CPU_WRITES_DATA,
  HIP_CPU_LOADS_WORD,
  HIP_CPU_STORES_WORD,
  HIP_CPU_UPDATES_WORD,
  HIP_CPU_FENCES,
  HIP_CPU_WAITS_LONG
} hip_cpu_work_kind;
void hip_cpu_note_work(hip_cpu_work_kind kind, const void *address, size_t bytes);

/* Counts of the watches on each grain of memory, and on those that share its place. A watch starts early enough to
   cover an access of up to HIP_CPU_WATCH_REACH bytes that runs into it. */
enum { HIP_CPU_WATCH_GRAIN = 256, HIP_CPU_WATCH_PLACES = 1 << 16, HIP_CPU_WATCH_REACH = 64 };
#define HIP_CPU_WATCH_PLACE(address) ((uintptr_t)(address) / HIP_CPU_WATCH_GRAIN % HIP_CPU_WATCH_PLACES)
extern uint16_t hip_cpu_watches[2][HIP_CPU_WATCH_PLACES];
extern HIP_CPU_THREAD_LOCAL unsigned hip_cpu_waiting_lanes; /* of this workgroup */
void hip_cpu_note_access(const void *address, size_t bytes, bool is_store, const void *code);

/* Returns how many of the workgroup's work-items passed true. */
unsigned hip_cpu_barrier(bool predicate);
uint64_t hip_cpu_ballot(bool predicate, hip_cpu_site site);
uint64_t hip_cpu_shuffle(uint64_t value, unsigned source_lane, hip_cpu_site site);
unsigned hip_cpu_lane(void);
void *hip_cpu_dynamic_shared(void);
uint64_t hip_cpu_nanoseconds(void);
hipError_t hip_cpu_check_cooperative(dim3 grid);
/* Records `error` for hipGetLastError, and returns it. */
hipError_t hip_cpu_fail(hipError_t error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
