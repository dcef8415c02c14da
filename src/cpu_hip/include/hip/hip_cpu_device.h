/* The kernel language: qualifiers, coordinates, barriers, votes, shuffles and intrinsics. */
#ifndef HIP_CPU_DEVICE_H
#define HIP_CPU_DEVICE_H

#include <cmath>
#include <type_traits>

#include "hip_runtime_api.h"

/* A workgroup is one thread. Inside a function thread_local implies static, and still lets the user write it. The empty
   attribute is the mark by which roc_shmem-hip-rewrite knows `extern __shared__`. */
#define __shared__ __attribute__(()) thread_local
#define HIP_DYNAMIC_SHARED(type, name) static thread_local type(&name)[] = ::hip_cpu::dynamic_shared{};
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

/* Not macros, because programs use these names for their own variables and members. */
#pragma GCC visibility push(default)
extern HIP_CPU_THREAD_LOCAL hip_cpu_index threadIdx __asm__("hip_cpu_thread_idx");
extern HIP_CPU_THREAD_LOCAL hip_cpu_index blockIdx __asm__("hip_cpu_block_idx");
extern HIP_CPU_THREAD_LOCAL hip_cpu_index blockDim __asm__("hip_cpu_block_dim");
extern HIP_CPU_THREAD_LOCAL hip_cpu_index gridDim __asm__("hip_cpu_grid_dim");
extern int warpSize __asm__("hip_cpu_wave_size");
#pragma GCC visibility pop

#define hipThreadIdx_x (::threadIdx.x)
#define hipThreadIdx_y (::threadIdx.y)
#define hipThreadIdx_z (::threadIdx.z)
#define hipBlockIdx_x (::blockIdx.x)
#define hipBlockIdx_y (::blockIdx.y)
#define hipBlockIdx_z (::blockIdx.z)
#define hipBlockDim_x (::blockDim.x)
#define hipBlockDim_y (::blockDim.y)
#define hipBlockDim_z (::blockDim.z)
#define hipGridDim_x (::gridDim.x)
#define hipGridDim_y (::gridDim.y)
#define hipGridDim_z (::gridDim.z)

namespace hip_cpu {

/* Binds an `extern __shared__` array of any type. A thread's buffer never moves, so once per thread is enough. */
struct dynamic_shared {
  template <class Array>
  operator Array &() const {
    return *static_cast<Array *>(hip_cpu_dynamic_shared());
  }
};

template <class T>
T shuffle(T value, unsigned source_lane, hip_cpu_site site) {
  static_assert(sizeof(T) <= sizeof(uint64_t) && std::is_trivially_copyable_v<T>, "a shuffle moves at most 8 bytes");
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = hip_cpu_shuffle(bits, source_lane, site);
  __builtin_memcpy(static_cast<void *>(&value), &bits, sizeof value);
  return value;
}

template <class A, class B>
using common_number =
    std::enable_if_t<std::is_convertible_v<A, double> && std::is_convertible_v<B, double>, std::common_type_t<A, B>>;

}  // namespace hip_cpu

inline void __syncthreads() { hip_cpu_barrier(false); }
inline int __syncthreads_count(int predicate) { return static_cast<int>(hip_cpu_barrier(predicate)); }
inline int __syncthreads_and(int predicate) { return hip_cpu_barrier(!predicate) == 0; }
inline int __syncthreads_or(int predicate) { return hip_cpu_barrier(predicate) != 0; }

inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __sync_synchronize(); }
inline void __threadfence_system() { __sync_synchronize(); }

inline unsigned __lane_id() { return hip_cpu_lane(); }

inline unsigned long long __ballot(int predicate, hip_cpu_site site = hip_cpu_site::here()) {
  return hip_cpu_ballot(predicate, site);
}
inline unsigned long long __activemask(hip_cpu_site site = hip_cpu_site::here()) { return hip_cpu_ballot(true, site); }
inline int __any(int predicate, hip_cpu_site site = hip_cpu_site::here()) { return __ballot(predicate, site) != 0; }
inline int __all(int predicate, hip_cpu_site site = hip_cpu_site::here()) { return __ballot(!predicate, site) == 0; }

/* `width`, a power of two, divides the wavefront into sections that shuffle separately. */
template <class T>
T __shfl(T value, int source, int width = warpSize, hip_cpu_site site = hip_cpu_site::here()) {
  const unsigned within = static_cast<unsigned>(width - 1);
  return hip_cpu::shuffle(value, (__lane_id() & ~within) | (static_cast<unsigned>(source) & within), site);
}

template <class T>
T __shfl_up(T value, unsigned delta, int width = warpSize, hip_cpu_site site = hip_cpu_site::here()) {
  const unsigned lane = __lane_id(), within = static_cast<unsigned>(width - 1);
  return hip_cpu::shuffle(value, delta <= (lane & within) ? lane - delta : lane, site);
}

template <class T>
T __shfl_down(T value, unsigned delta, int width = warpSize, hip_cpu_site site = hip_cpu_site::here()) {
  const unsigned lane = __lane_id(), within = static_cast<unsigned>(width - 1);
  return hip_cpu::shuffle(value, delta <= (~lane & within) ? lane + delta : lane, site);
}

template <class T>
T __shfl_xor(T value, int mask, int width = warpSize, hip_cpu_site site = hip_cpu_site::here()) {
  const unsigned lane = __lane_id(), source = lane ^ static_cast<unsigned>(mask);
  return hip_cpu::shuffle(value, source <= (lane | static_cast<unsigned>(width - 1)) ? source : lane, site);
}

inline unsigned __popc(unsigned bits) { return static_cast<unsigned>(__builtin_popcount(bits)); }
inline unsigned __popcll(unsigned long long bits) { return static_cast<unsigned>(__builtin_popcountll(bits)); }
inline unsigned __ffs(unsigned bits) { return bits ? static_cast<unsigned>(__builtin_ctz(bits)) + 1 : 0; }
inline unsigned __ffsll(unsigned long long bits) { return bits ? static_cast<unsigned>(__builtin_ctzll(bits)) + 1 : 0; }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __clzll(unsigned long long bits) { return bits ? __builtin_clzll(bits) : 64; }

inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

/* Two type parameters make these lose to std::min and to a program's own, where otherwise they would be ambiguous. */
template <class A, class B, class T = hip_cpu::common_number<A, B>>
constexpr T min(A a, B b) {
  if constexpr (std::is_floating_point_v<T>) return std::fmin(static_cast<T>(a), static_cast<T>(b));
  return static_cast<T>(b) < static_cast<T>(a) ? static_cast<T>(b) : static_cast<T>(a);
}

template <class A, class B, class T = hip_cpu::common_number<A, B>>
constexpr T max(A a, B b) {
  if constexpr (std::is_floating_point_v<T>) return std::fmax(static_cast<T>(a), static_cast<T>(b));
  return static_cast<T>(a) < static_cast<T>(b) ? static_cast<T>(b) : static_cast<T>(a);
}

/* The device reports a clock of 1 GHz and a wall clock of 100 MHz. */
inline long long clock64() { return static_cast<long long>(hip_cpu_nanoseconds()); }
inline long long wall_clock64() { return clock64() / 10; }

inline void __builtin_amdgcn_s_sleep(int) { hip_cpu_yield(); }

#endif
