// How device code reaches AMD GPUs. Each platform has a file like this one; nothing else tests the platform.
#ifndef ROC_SHMEM_ARCH_HPP
#define ROC_SHMEM_ARCH_HPP

#include <hip/hip_runtime.h>
#include <stdint.h>

struct __half;
struct hip_bfloat16;
struct __hip_bfloat16;
#define RS_ARCH_BFLOAT16_TYPES(X, ...) \
  X(bfloat16, ::hip_bfloat16, __VA_ARGS__) X(bfloat16, ::__hip_bfloat16, __VA_ARGS__)
#define RS_ARCH_COMPLEX_TYPES RS_COMPLEX_TYPES
#define RS_HANDLE static const

// A plain C++ compiler gets the host's half of the API.
#ifdef __HIP__
#define RS_HAS_KERNELS 1
#define RS_DEVICE __device__ inline __attribute__((always_inline))
#define RS_BOTH __host__ __device__ inline __attribute__((always_inline))
// For a small function that calls HIP's: it takes those in first, and is then inlined itself. Forced into a large
// kernel at once, it would leave them there as real calls, which cost a stack, unless hipcc's flags inline everything.
#define RS_LEAF __device__ inline
// For a long function that most calls skip. A real call would cost a kernel a stack, so only a CPU makes one.
#define RS_RARE RS_DEVICE
#else
#define RS_HAS_KERNELS 0
#define RS_BOTH inline
#endif
#define RS_UNROLL(count) _Pragma(RS_SPELL(unroll count))

// Whether a kernel can call the host library, and whether the platform sees checked code's loads and stores.
#define RS_ARCH_CALLS_HOST 0
#define RS_ARCH_WATCHES_MEMORY 0

#ifdef __HIP_DEVICE_COMPILE__
#define RS_EITHER(in_kernel, on_host) in_kernel
#else
#define RS_EITHER(in_kernel, on_host) on_host
#endif

namespace rocshmem::detail::arch {

// `end`, unless it is null, happens when the kernel ends. That takes no command of its own, as a record would.
template <class Kernel>
inline hipError_t launch(Kernel *kernel, dim3 grid, dim3 block, void **arguments, size_t shared, hipStream_t stream,
                         hipEvent_t end = nullptr) {
  return end ? hipExtLaunchKernel((const void *)kernel, grid, block, arguments, shared, stream, nullptr, end, 0)
             : hipLaunchKernel((const void *)kernel, grid, block, arguments, shared, stream);
}

// The ticks of `clock` in a second. Old headers cannot ask, and know only GPUs of the one rate.
inline uint64_t clock_rate([[maybe_unused]] int device) {
  int kilohertz = 25000;
#if HIP_VERSION_MAJOR >= 6
  (void)hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeWallClockRate, device);
#endif
  return 1000 * (uint64_t)kilohertz;
}

#if RS_HAS_KERNELS

// Atomics are relaxed, and on unsigned integers only: hardware float atomics may be dropped on fine-grained memory.
enum Scope { device = __HIP_MEMORY_SCOPE_AGENT, system = __HIP_MEMORY_SCOPE_SYSTEM };

template <Scope scope = system, class T>
RS_DEVICE T load(const T *word) {
  return __hip_atomic_load(word, __ATOMIC_RELAXED, scope);
}
template <Scope scope = system, class T>
RS_DEVICE void store(T *word, T value) {
  __hip_atomic_store(word, value, __ATOMIC_RELAXED, scope);
}
template <Scope scope = system, class T>
RS_DEVICE T compare_swap(T *word, T expected, T value) {
  __hip_atomic_compare_exchange_strong(word, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope);
  return expected;
}
#define RS_ARCH_UPDATE(name)                                          \
  template <Scope scope = system, class T>                            \
  RS_DEVICE T name(T *word, T value) {                                \
    return __hip_atomic_##name(word, value, __ATOMIC_RELAXED, scope); \
  }
RS_ARCH_UPDATE(exchange)
RS_ARCH_UPDATE(fetch_add)
RS_ARCH_UPDATE(fetch_and)
RS_ARCH_UPDATE(fetch_or)
RS_ARCH_UPDATE(fetch_xor)

#if defined(__gfx900__) || defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || \
    defined(__gfx950__)
#define RS_ARCH_IS_GFX9 1
#endif

// Waits until this wavefront's stores have reached the L2 cache, where another wavefront's release finds them.
RS_DEVICE void drain() {
#ifdef RS_ARCH_IS_GFX9
  __asm__ volatile("s_waitcnt vmcnt(0)" ::: "memory");
#else
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
#endif
}

// What a wavefront does before a workgroup's barrier, for one wavefront's fence to cover all of them. A release after
// the barrier then finds everybody's stores, and an acquire before it has finished invalidating the caches.
RS_DEVICE void drain_for_barrier() { drain(); }

// Both are at system scope, and cover the calling wavefront's accesses only.
RS_DEVICE void release() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
#ifdef RS_ARCH_IS_GFX9
  // Clang drops the wait for the write-back when this wavefront has no store under way. Others' may be in it.
  drain();
#endif
}
RS_DEVICE void acquire() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, ""); }

// Memory that no running kernel writes. At a uniform address this is a scalar load.
template <class T>
RS_DEVICE T constant(const T *value) {
  return *(const __attribute__((address_space(4))) T *)value;
}

// The same load of a word that the host may write. It may give any value that the word has had since the kernel began.
template <class T>
RS_DEVICE T cached(const T *word) {
  return constant(word);
}

// As `constant`, for a pointer to global memory. Knowing that, the compiler uses no flat instruction on it.
RS_DEVICE char *constant_pointer(char *const *pointer) {
  using Global = __attribute__((address_space(1))) char *;
  return (char *)*(const __attribute__((address_space(4))) Global *)(uintptr_t)pointer;
}

// The same pointer, which is known not to be to LDS or the stack. Through any other, clang before 20 reads and writes
// byte by byte whatever may be misaligned.
template <class T>
RS_DEVICE T *global(T *pointer) {
  return (T *)(__attribute__((address_space(1))) T *)(uintptr_t)pointer;
}

// Has these arguments of the kernel loaded together, in place of each where it is first used, with a wait of its own.
template <class First, class... Rest>
RS_DEVICE void preload(First first, Rest... rest) {
  __asm__ volatile("" ::"s"(first));
  if constexpr (sizeof...(rest) > 0) preload(rest...);
}

// The running kernel's last argument, from any function. The kernel must first have given it to `keep_last_argument`.
template <class T>
RS_DEVICE const T *last_argument() {
  static_assert(sizeof(T) % 8 == 0 && alignof(T) == 8, "the hidden arguments follow it with no gap");
  return (const T *)((const __attribute__((address_space(4))) T *)__builtin_amdgcn_implicitarg_ptr() - 1);
}
template <class T>
RS_DEVICE void keep_last_argument(const T &) {}

// The hardware takes any alignment at full width.
typedef uint32_t Vector __attribute__((ext_vector_type(4)));
typedef uint64_t FourWords __attribute__((ext_vector_type(4)));
template <class T>
RS_DEVICE T read(const void *address) {
  T value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}
template <class T>
RS_DEVICE void write(void *address, T value) {
  __builtin_memcpy(address, &value, sizeof value);
}

// __half's own conversions are absent under the flags that PyTorch gives its extensions.
RS_DEVICE float from_half(uint16_t bits) { return (float)__builtin_bit_cast(_Float16, bits); }
RS_DEVICE uint16_t to_half(float value) { return __builtin_bit_cast(uint16_t, (_Float16)value); }

// The same value, which the compiler now takes for a new one. It then computes what depends on it where that is used,
// in place of keeping every such result in a register across loops. Those registers would be the user's kernel's.
RS_DEVICE uint32_t fresh(uint32_t value) {
  __asm__ volatile("" : "+v"(value));
  return value;
}

// Has all four loaded before anything that follows. The mark is for tests/device/device_code.
RS_DEVICE void hold(Vector &a, Vector &b, Vector &c, Vector &d) {
  __asm__ volatile("; mark held" : "+v"(a), "+v"(b), "+v"(c), "+v"(d));
}

// As `fresh`, for a value that may be a constant, which the compiler would load into a vector register ahead of a loop.
RS_DEVICE uint64_t fresh_if_constant(uint64_t value) {
  if (__builtin_constant_p(value)) __asm__ volatile("" : "+s"(value));
  return value;
}

// A value that all lanes are known to share, now in a scalar register. Any subset of the lanes may call this.
RS_DEVICE uint32_t uniform(uint32_t value) { return __builtin_amdgcn_readfirstlane(value); }

// Each is one instruction, and is nonzero if the comparison holds in any lane that is executing it. Other platforms ask
// only of the calling lane. The numbers are LLVM's for its predicates.
RS_DEVICE uint64_t lanes_equal(uint64_t a, uint64_t b) { return __builtin_amdgcn_uicmpl(a, b, 32); }
RS_DEVICE uint64_t lanes_at_least(uint64_t a, uint64_t b) { return __builtin_amdgcn_uicmpl(a, b, 35); }
RS_DEVICE uint64_t lanes_below(uint64_t a, uint64_t b) { return __builtin_amdgcn_uicmpl(a, b, 36); }

RS_DEVICE unsigned wave_size() { return warpSize; }
RS_DEVICE unsigned lane() { return __lane_id(); }

// The lanes that are executing this call together.
struct Lanes {
  uint64_t mask;
  RS_DEVICE Lanes() : mask(__ballot(true)) {}
  RS_DEVICE uint64_t ballot(bool predicate) const { return __ballot(predicate); }
  RS_DEVICE uint32_t first(uint32_t value) const { return __builtin_amdgcn_readfirstlane(value); }
  RS_DEVICE uint32_t from(unsigned uniform_lane, uint32_t value) const {
    return __builtin_amdgcn_readlane(value, uniform_lane);
  }
  // How many lanes of a set come before this one.
  RS_DEVICE unsigned rank_in(uint64_t set) const {
    return __builtin_amdgcn_mbcnt_hi((uint32_t)(set >> 32), __builtin_amdgcn_mbcnt_lo((uint32_t)set, 0));
  }
};

// The lanes of one wait loop.
struct Waiters {
  RS_DEVICE bool any(bool predicate) const { return __any(predicate); }
};

// These three need every lane of the wavefront.
RS_DEVICE void wave_sync() {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
  __builtin_amdgcn_wave_barrier();
}
RS_DEVICE uint32_t wave_share(uint32_t value) { return __builtin_amdgcn_readfirstlane(value); }
RS_DEVICE bool wave_any(bool predicate) { return __any(predicate); }

// The value of the lane whose number differs in that bit. Each eight lanes make the call together, or not at all.
RS_LEAF float swap_among_eight(float value, unsigned bit) { return __shfl_xor(value, (int)bit, 8); }

// The lanes that have come to a call which needs them all.
RS_DEVICE uint64_t roll_call() { return __ballot(true); }
// Whether threads may have different addresses for what is the same variable of each.
RS_DEVICE bool may_be_private(uintptr_t) { return false; }

// For a platform that can see a lane wait for its own wavefront: a wait of one thread, and a write to this PE.
RS_DEVICE void note_wait(const char *, const void *, size_t) {}
RS_DEVICE void note_end_of_wait() {}
RS_DEVICE void note_write(const void *, size_t) {}

// Between two looks at a word; after a wait; and in a call that does not wait, but on which users spin.
RS_DEVICE void pause() { __builtin_amdgcn_s_sleep(1); }
RS_DEVICE void resume() {}
// For a platform that counts a kernel's work: from here to the end of the wait, there is no hurry.
RS_DEVICE void note_long_wait() {}
RS_DEVICE void give_way(bool) {}

// Some tens of megahertz, whatever the core's clock does. Old headers lack wall_clock64, and new parts the builtin.
RS_DEVICE uint64_t clock() {
#if HIP_VERSION_MAJOR >= 6
  return (uint64_t)wall_clock64();
#else
  return __builtin_amdgcn_s_memrealtime();
#endif
}

// What __builtin_trap emits. That one also ends its block, which clang 15 cannot structure inside divergent loops.
RS_DEVICE void trap() { __asm__ volatile("s_trap 2"); }

#endif
}  // namespace rocshmem::detail::arch

#endif
