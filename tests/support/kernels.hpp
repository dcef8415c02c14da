// Runs one test body on the host, or in a kernel at any scope.
#ifndef TESTS_KERNELS_HPP
#define TESTS_KERNELS_HPP

#include "check_hip.hpp"

#define ANYWHERE __host__ __device__
// A compiler may make a device version even of a function that only the host calls.
#ifdef __HIP_DEVICE_COMPILE__
#define ON_HOST(...) (void)0
#else
#define ON_HOST(...) __VA_ARGS__
#endif

enum Scope { on_host, per_thread, per_wave, per_workgroup };

inline const char *name_of(Scope scope) {
  const char *const names[] = {"host", "thread", "wave", "workgroup"};
  return names[scope];
}

// An expectation that failed in a kernel. It lives in pinned memory, and the host judges it afterwards.
struct Verdict {
  const char *file;  // set by the host
  int line, caller;
  long long actual, expected;
};

// One of those who make a call of scope S: the host, a thread, a wavefront or a workgroup.
template <Scope S>
struct Caller {
  int index, count;  // among the PE's callers
  int lane, lanes;   // this thread, among the caller's
  Verdict *verdict;

  ANYWHERE void expect(long long actual, long long expected, [[maybe_unused]] int line) const {
    if (actual == expected) return;
    if constexpr (S == on_host) {
      ON_HOST(CHECK_THAT(actual == expected, "%s:%d: got %lld, not %lld", verdict->file, line, actual, expected));
    } else {
      if (verdict->line) return;
      verdict->line = line;
      verdict->caller = index;
      verdict->actual = actual;
      verdict->expected = expected;
    }
  }

  // An ordinary load and store, which the host may not be able to make itself on a GPU's memory.
  template <class T>
  ANYWHERE T load([[maybe_unused]] const T *address) const {
    if constexpr (S == on_host) {
      T value{};
      ON_HOST(CHECK_HIP(hipMemcpy(&value, address, sizeof value, hipMemcpyDefault)));
      return value;
    } else {
      return *address;
    }
  }
  template <class T>
  ANYWHERE void store([[maybe_unused]] T *address, [[maybe_unused]] T value) const {
    if constexpr (S == on_host) {
      ON_HOST(CHECK_HIP(hipMemcpy(address, &value, sizeof value, hipMemcpyDefault)));
      ON_HOST(CHECK_HIP(hipStreamSynchronize(nullptr)));
    } else {
      *address = value;
    }
  }
};

// These two need a Caller<S> named `self` in sight.
#define EXPECT(actual, expected) self.expect((long long)(actual), (long long)(expected), __LINE__)
#define SCOPED(function, ...)                  \
  [&] {                                        \
    if constexpr (S == per_wave) {             \
      return function##_wave(__VA_ARGS__);     \
    } else if constexpr (S == per_workgroup) { \
      return function##_wg(__VA_ARGS__);       \
    } else {                                   \
      return function(__VA_ARGS__);            \
    }                                          \
  }()

struct Shape {
  dim3 grid, block;
};

inline int volume(dim3 extent) { return int(extent.x * extent.y * extent.z); }

inline int callers(Scope scope, Shape shape) {
  int wave_size, device;
  CHECK_HIP(hipGetDevice(&device));
  CHECK_HIP(hipDeviceGetAttribute(&wave_size, hipDeviceAttributeWarpSize, device));
  const int threads = volume(shape.block), waves = (threads + wave_size - 1) / wave_size;
  return scope == on_host ? 1 : volume(shape.grid) * (scope == per_thread ? threads : scope == per_wave ? waves : 1);
}

__device__ inline int thread_in_group() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

// The bound leaves the compiler enough registers for the largest bodies.
template <Scope S, class Body>
__global__ void __launch_bounds__(256) body_kernel(Body body, Verdict *verdict) {
  const int thread = thread_in_group(), threads = blockDim.x * blockDim.y * blockDim.z;
  const int group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int width = S == per_thread ? 1 : S == per_wave ? int(warpSize) : threads;
  const int per_group = (threads + width - 1) / width, first = thread / width * width;
  body(Caller<S>{group * per_group + thread / width, int(gridDim.x * gridDim.y * gridDim.z) * per_group, thread - first,
                 threads - first < width ? threads - first : width, verdict});
}

// Calls `body(Caller<S>)` for each caller. A kernel is only started.
template <Scope S, class Body>
void start_body(const Body &body, Shape shape, Verdict *verdict, [[maybe_unused]] hipStream_t stream) {
  if constexpr (S == on_host) {
    body(Caller<S>{0, 1, 0, 1, verdict});
  } else {
    body_kernel<S, Body><<<shape.grid, shape.block, 0, stream>>>(body, verdict);
    CHECK_HIP(hipGetLastError());
  }
}

#endif
