// How device code reaches NVIDIA GPUs, from Volta on. arch/amd says what each name means.
#ifndef ROC_SHMEM_ARCH_HPP
#define ROC_SHMEM_ARCH_HPP

#include <hip/hip_runtime.h>
#include <stdint.h>

#include <type_traits>

struct __half;
struct __nv_bfloat16;
#define RS_ARCH_BFLOAT16_TYPES(X, ...) X(bfloat16, ::__nv_bfloat16, __VA_ARGS__)
#define RS_ARCH_COMPLEX_TYPES(X, ...)

#ifdef __CUDACC__
#define RS_HAS_KERNELS 1
#define RS_DEVICE __device__ __forceinline__
#define RS_BOTH __host__ __device__ __forceinline__
#define RS_LEAF RS_DEVICE
#define RS_RARE RS_DEVICE
#else
#define RS_HAS_KERNELS 0
#define RS_BOTH inline
#endif

#define RS_ARCH_CALLS_HOST 0
#define RS_ARCH_WATCHES_MEMORY 0

#ifdef __CUDA_ARCH__
#define RS_HANDLE [[maybe_unused]] static __device__ const
#define RS_UNROLL(count) _Pragma(RS_SPELL(unroll count))
#define RS_EITHER(in_kernel, on_host) in_kernel
#else
#define RS_HANDLE [[maybe_unused]] static const
#define RS_UNROLL(count)
#define RS_EITHER(in_kernel, on_host) on_host
#endif

namespace rocshmem::detail::arch {

template <class Kernel>
inline hipError_t launch(Kernel *kernel, dim3 grid, dim3 block, void **arguments, size_t shared, hipStream_t stream,
                         hipEvent_t end = nullptr) {
  const hipError_t error = cudaLaunchKernel((const void *)kernel, grid, block, arguments, shared, stream);
  return end && error == cudaSuccess ? cudaEventRecord(end, stream) : error;
}

#if RS_HAS_KERNELS

enum Scope { device, system };

// A volatile access is a relaxed one at system scope.
template <Scope = system, class T>
RS_DEVICE T load(const T *word) {
  return *(const volatile T *)word;
}
template <Scope = system, class T>
RS_DEVICE void store(T *word, T value) {
  *(volatile T *)word = value;
}

RS_DEVICE unsigned *native(uint32_t *word) { return word; }
RS_DEVICE unsigned long long *native(uint64_t *word) { return (unsigned long long *)word; }

template <Scope scope = system, class T>
RS_DEVICE T compare_swap(T *word, T expected, T value) {
  return scope == system ? atomicCAS_system(native(word), expected, value) : atomicCAS(native(word), expected, value);
}
#define RS_ARCH_UPDATE(name, builtin)                                                              \
  template <Scope scope = system, class T>                                                         \
  RS_DEVICE T name(T *word, T value) {                                                             \
    return scope == system ? builtin##_system(native(word), value) : builtin(native(word), value); \
  }
RS_ARCH_UPDATE(exchange, atomicExch)
RS_ARCH_UPDATE(fetch_add, atomicAdd)
RS_ARCH_UPDATE(fetch_and, atomicAnd)
RS_ARCH_UPDATE(fetch_or, atomicOr)
RS_ARCH_UPDATE(fetch_xor, atomicXor)

// A release need not invalidate L1, nor an acquire wait for stores, but PTX can say so only from Hopper and CUDA 12.8
// on.
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12080
RS_DEVICE void release() { asm volatile("fence.release.sys;" ::: "memory"); }
RS_DEVICE void acquire() { asm volatile("fence.acquire.sys;" ::: "memory"); }
#else
RS_DEVICE void release() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
RS_DEVICE void acquire() { release(); }
#endif
RS_DEVICE void drain() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
// A fence here is cumulative over a barrier.
RS_DEVICE void drain_for_barrier() {}

template <class T>
RS_DEVICE T constant(const T *value) {
  return __ldg(value);
}

template <class T>
RS_DEVICE T cached(const T *word) {
  return constant(word);
}

RS_DEVICE char *constant_pointer(char *const *pointer) { return (char *)constant((const uint64_t *)pointer); }

template <class T>
RS_DEVICE T *global(T *pointer) {
  return pointer;
}
template <class... T>
RS_DEVICE void preload(T...) {}

template <class T>
RS_DEVICE T *last_argument() {
  __shared__ T copy;
  return &copy;
}
template <class T>
RS_DEVICE void keep_last_argument(const T &argument) {
  if (threadIdx.x == 0) *last_argument<T>() = argument;
  __syncthreads();
}

using Vector = uint4;

// Left to itself, nvcc merges an aligned access with its misaligned alternative, and then splits both into bytes. It
// moves no access across this marker, and cannot merge two markers of different widths.
template <int width>
RS_DEVICE void keep_apart() {
  asm volatile("// accesses of %0 bytes" ::"n"(width) : "memory");
}

// A misaligned access faults. So a vector is cut out of the two aligned ones that hold it, and less goes byte by byte.
RS_DEVICE Vector read_across(const char *address, unsigned skew) {
  Vector low = *(const Vector *)(address - skew), high = *(const Vector *)(address - skew + sizeof low);
  if (skew & 8) low = {low.z, low.w, high.x, high.y}, high = {high.z, high.w, 0, 0};
  if (skew & 4) low = {low.y, low.z, low.w, high.x}, high.x = high.y;
  const unsigned bits = skew % 4 * 8;
  return {__funnelshift_r(low.x, low.y, bits), __funnelshift_r(low.y, low.z, bits), __funnelshift_r(low.z, low.w, bits),
          __funnelshift_r(low.w, high.x, bits)};
}
template <class T>
RS_DEVICE T read(const void *address) {
  const unsigned skew = (uintptr_t)address % sizeof(T);
  if (!skew) return *(const T *)address;
  if constexpr (std::is_same<T, Vector>::value) return read_across((const char *)address, skew);
  T value;
  keep_apart<1>();
  memcpy(&value, (const char *)address, sizeof value);
  keep_apart<1>();
  return value;
}

template <class Piece, class T>
RS_DEVICE void write_pieces(Piece *address, T value) {
  Piece pieces[sizeof value / sizeof(Piece)];
  memcpy(pieces, &value, sizeof value);
  keep_apart<sizeof(Piece)>();
  for (const Piece piece : pieces) *address++ = piece;
  keep_apart<sizeof(Piece)>();
}
template <class T>
RS_DEVICE void write(void *address, T value) {
  if ((uintptr_t)address % sizeof(T) == 0) return void(*(T *)address = value);
  if constexpr (sizeof(T) > 4)
    if ((uintptr_t)address % 4 == 0) return write_pieces((uint32_t *)address, value);
  write_pieces((uint8_t *)address, value);
}

RS_DEVICE float from_half(uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
RS_DEVICE uint16_t to_half(float value) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

RS_DEVICE uint32_t fresh(uint32_t value) { return value; }
RS_DEVICE void hold(Vector &, Vector &, Vector &, Vector &) {}
RS_DEVICE uint64_t fresh_if_constant(uint64_t value) { return value; }
RS_DEVICE uint32_t uniform(uint32_t value) { return value; }

typedef uint64_t FourWords[4];
RS_DEVICE uint64_t lanes_equal(uint64_t a, uint64_t b) { return a == b; }
RS_DEVICE uint64_t lanes_at_least(uint64_t a, uint64_t b) { return a >= b; }
RS_DEVICE uint64_t lanes_below(uint64_t a, uint64_t b) { return a < b; }

RS_DEVICE unsigned wave_size() { return 32; }
RS_DEVICE unsigned lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

struct Lanes {
  uint64_t mask;
  RS_DEVICE Lanes() : mask(__activemask()) {}
  RS_DEVICE uint64_t ballot(bool predicate) const { return __ballot_sync((unsigned)mask, predicate); }
  RS_DEVICE uint32_t first(uint32_t value) const { return from((unsigned)__ffs((int)mask) - 1, value); }
  RS_DEVICE uint32_t from(unsigned source, uint32_t value) const {
    return __shfl_sync((unsigned)mask, value, (int)source);
  }
  RS_DEVICE unsigned rank_in(uint64_t set) const { return (unsigned)__popc((unsigned)set & ((1u << lane()) - 1)); }
};

// Lanes are scheduled on their own, so one that is done need not stay in the loop.
struct Waiters {
  RS_DEVICE bool any(bool predicate) const { return predicate; }
};

// Lanes that a partial warp lacks count as having exited.
RS_DEVICE void wave_sync() { __syncwarp(); }
RS_DEVICE uint32_t wave_share(uint32_t value) { return __shfl_sync(~0u, value, 0); }
RS_DEVICE bool wave_any(bool predicate) { return __any_sync(~0u, predicate); }

RS_DEVICE uint64_t roll_call() { return __ballot_sync(~0u, true); }
RS_DEVICE bool may_be_private(uintptr_t) { return false; }

RS_DEVICE void note_wait(const char *, const void *, size_t) {}
RS_DEVICE void note_end_of_wait() {}
RS_DEVICE void note_write(const void *, size_t) {}

RS_DEVICE void pause() { __nanosleep(20); }
RS_DEVICE void resume() {}
RS_DEVICE void note_long_wait() {}
RS_DEVICE void give_way(bool) {}

RS_DEVICE float swap_among_eight(float value, unsigned bit) {
  return __shfl_xor_sync(0xffu << lane() / 8 * 8, value, (int)bit, 8);
}

inline uint64_t clock_rate(int) { return 1000000000 / 8; }
RS_DEVICE uint64_t clock() {
  uint64_t nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds / 8;
}

RS_DEVICE void trap() { __trap(); }

#endif
}  // namespace rocshmem::detail::arch

#endif
