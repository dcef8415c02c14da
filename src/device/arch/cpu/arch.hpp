// How device code runs on the cpu platform. arch/amd says what each name means.
#ifndef ROC_SHMEM_ARCH_HPP
#define ROC_SHMEM_ARCH_HPP

#include <hip/hip_cpu_float16.h>
#include <hip/hip_runtime.h>
#include <stdint.h>

struct __half;
struct hip_bfloat16;
struct __hip_bfloat16;
#define RS_ARCH_BFLOAT16_TYPES(X, ...) \
  X(bfloat16, ::hip_bfloat16, __VA_ARGS__) X(bfloat16, ::__hip_bfloat16, __VA_ARGS__)
#define RS_ARCH_COMPLEX_TYPES RS_COMPLEX_TYPES
#define RS_HANDLE static const

#define RS_HAS_KERNELS 1
#define RS_DEVICE inline
#define RS_BOTH inline
#define RS_LEAF inline
#define RS_RARE __attribute__((noinline))
#define RS_UNROLL(count)
#define RS_EITHER(in_kernel, on_host) (hip_cpu_in_kernel() ? in_kernel : on_host)

// Defined as 0, it has checked kernels post their events as they do on a GPU.
#ifndef RS_ARCH_CALLS_HOST
#define RS_ARCH_CALLS_HOST 1
#endif
#if defined(ROC_SHMEM_CHECK) && RS_ARCH_CALLS_HOST && !HIP_CPU_IS_SANITIZED
#define RS_ARCH_WATCHES_MEMORY 1
#include <hip/hip_cpu_watch.h>
#else
#define RS_ARCH_WATCHES_MEMORY 0
#endif

namespace rocshmem::detail::arch {

template <class Kernel>
inline hipError_t launch(Kernel *kernel, dim3 grid, dim3 block, void **arguments, size_t shared, hipStream_t stream,
                         hipEvent_t end = nullptr) {
  return hipExtLaunchKernel(kernel, grid, block, arguments, shared, stream, nullptr, end, 0);
}

enum Scope { device, system };

// Users' kernels may name memory that the platform cannot tell from the host's, so only the library's own are held to a
// strict bus. The namespace keeps the linker from mixing the two kinds of function up.
namespace {

HIP_CPU_UNWATCHED inline void count(hip_cpu_work_kind kind, const void *address = nullptr, size_t bytes = 0) {
  if (__builtin_expect(hip_cpu_counts_work, false)) hip_cpu_note_work(kind, address, bytes);
}

template <class T>
inline T *reached(hip_cpu_work_kind kind, T *address, size_t bytes = sizeof(T)) {
  count(kind, address, bytes);
#ifdef RS_IS_LIBRARY_UNIT
  if (__builtin_expect(hip_cpu_bus_is_strict, false)) hip_cpu_bus_kernel_access(address, bytes);
#endif
  return address;
}

// These are stronger than on a GPU, because race detectors understand orderings on accesses but not fences.
template <Scope = system, class T>
HIP_CPU_UNWATCHED inline T load(const T *word) {
  return __atomic_load_n(reached(HIP_CPU_LOADS_WORD, word), __ATOMIC_ACQUIRE);
}
template <Scope = system, class T>
inline void store(T *word, T value) {
  __atomic_store_n(reached(HIP_CPU_STORES_WORD, word), value, __ATOMIC_RELEASE);
}
template <Scope = system, class T>
inline T compare_swap(T *word, T expected, T value) {
  __atomic_compare_exchange_n(reached(HIP_CPU_UPDATES_WORD, word), &expected, value, false, __ATOMIC_ACQ_REL,
                              __ATOMIC_ACQUIRE);
  return expected;
}
#define RS_ARCH_UPDATE(name, builtin)                                             \
  template <Scope = system, class T>                                              \
  inline T name(T *word, T value) {                                               \
    return builtin(reached(HIP_CPU_UPDATES_WORD, word), value, __ATOMIC_ACQ_REL); \
  }
RS_ARCH_UPDATE(exchange, __atomic_exchange_n)
RS_ARCH_UPDATE(fetch_add, __atomic_fetch_add)
RS_ARCH_UPDATE(fetch_and, __atomic_fetch_and)
RS_ARCH_UPDATE(fetch_or, __atomic_fetch_or)
RS_ARCH_UPDATE(fetch_xor, __atomic_fetch_xor)

// A GPU's release waits for its stores, so it orders them before later loads too.
inline void release() { count(HIP_CPU_FENCES), __threadfence_system(); }
inline void acquire() { count(HIP_CPU_FENCES), __atomic_signal_fence(__ATOMIC_ACQUIRE); }
inline void drain() {}
inline void drain_for_barrier() {}

template <class T>
inline T constant(const T *value) {
  return *reached(HIP_CPU_LOADS_WORD, value);
}

template <class T>
HIP_CPU_UNWATCHED inline T cached(const T *word) {
  return load(word);
}

inline char *constant_pointer(char *const *pointer) { return constant(pointer); }

template <class T>
inline T *global(T *pointer) {
  return pointer;
}
template <class... T>
inline void preload(T...) {}

struct Vector {
  uint32_t x, y, z, w;
};
typedef uint64_t FourWords[4];
// GCC cannot tell that a copy of a few bytes never takes its wider steps.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif
template <class T>
inline T read(const void *address) {
  T value;
  __builtin_memcpy(&value, reached(HIP_CPU_READS_DATA, (const char *)address, sizeof value), sizeof value);
  return value;
}
template <class T>
inline void write(void *address, T value) {
  __builtin_memcpy(reached(HIP_CPU_WRITES_DATA, (char *)address, sizeof value), &value, sizeof value);
}
#pragma GCC diagnostic pop

}  // namespace

// All files share one copy, since a library that is loaded late has little room for thread-local data.
template <class T>
inline T *last_argument() {
  __shared__ T copy;
  return &copy;
}
template <class T>
inline void keep_last_argument(const T &argument) {
  if (threadIdx.x == 0) *last_argument<T>() = argument;
  __syncthreads();
}

inline float from_half(uint16_t bits) { return hip_cpu::float16_format<10>::decode(bits); }
inline uint16_t to_half(float value) { return hip_cpu::float16_format<10>::encode(value); }

inline uint32_t fresh(uint32_t value) { return value; }
inline void hold(Vector &, Vector &, Vector &, Vector &) {}
inline uint64_t fresh_if_constant(uint64_t value) { return value; }
inline uint32_t uniform(uint32_t value) { return value; }

inline uint64_t lanes_equal(uint64_t a, uint64_t b) { return a == b; }
inline uint64_t lanes_at_least(uint64_t a, uint64_t b) { return a >= b; }
inline uint64_t lanes_below(uint64_t a, uint64_t b) { return a < b; }

inline unsigned wave_size() { return (unsigned)warpSize; }
inline unsigned lane() { return __lane_id(); }

// Lanes that came from different callers may meet at these votes, so each answer is cut down to the first's lanes.
struct Lanes {
  uint64_t mask = __ballot(true);
  uint64_t ballot(bool predicate) const { return __ballot(predicate) & mask; }
  uint32_t first(uint32_t value) const { return from((unsigned)__builtin_ctzll(mask), value); }
  uint32_t from(unsigned source, uint32_t value) const { return __shfl(value, (int)source); }
  unsigned rank_in(uint64_t set) const { return (unsigned)__builtin_popcountll(set & ((uint64_t{1} << lane()) - 1)); }
};

// Fibers advance on their own, so one that is done need not stay in the loop.
struct Waiters {
  bool any(bool predicate) const { return predicate; }
};

inline void wave_sync() { hip_cpu_wave_barrier(); }
inline uint32_t wave_share(uint32_t value) { return (uint32_t)hip_cpu_wave_broadcast(value); }
inline bool wave_any(bool predicate) { return wave_sync(), __any(predicate); }

inline float swap_among_eight(float value, unsigned bit) { return __shfl_xor(value, (int)bit, 8); }

inline uint64_t roll_call() { return hip_cpu_roll_call(); }
// A sanitizer may move a variable off the stack.
static inline bool may_be_private(uintptr_t address) { return HIP_CPU_IS_SANITIZED || hip_cpu_is_private(address); }

inline void note_wait(const char *call, const void *address, size_t bytes) {
  hip_cpu_note_wait(call, (uintptr_t)address, bytes);
}
inline void note_end_of_wait() { hip_cpu_note_end_of_wait(); }
inline void note_write(const void *address, size_t bytes) { hip_cpu_note_write((uintptr_t)address, bytes); }

inline void pause() { hip_cpu_yield(); }
inline void resume() { hip_cpu_progress(); }
inline void note_long_wait() { hip_cpu_note_work(HIP_CPU_WAITS_LONG, nullptr, 0); }
inline void give_way(bool has_progressed) {
  // Still, a loop of such calls may be a spin, so now and then it lets other processes have the core.
  static thread_local unsigned calls;
  if (has_progressed && ++calls % 4096 < 2048) hip_cpu_progress();
  hip_cpu_yield();
}

inline uint64_t clock() { return (uint64_t)wall_clock64(); }
inline uint64_t clock_rate(int device) {
  int kilohertz = 0;
  (void)hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeWallClockRate, device);
  return 1000 * (uint64_t)kilohertz;
}
inline void trap() { hip_cpu_trap(); }

}  // namespace rocshmem::detail::arch

#endif
