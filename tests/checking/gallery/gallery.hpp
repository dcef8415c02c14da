// Mistakes that kernel writers make, each beside its correction. CMakeLists.txt has what the library says of each.
// A link names a public report of such a mistake, with NVSHMEM or rocSHMEM. Every case runs on two PEs.
#ifndef TESTS_GALLERY_HPP
#define TESTS_GALLERY_HPP

#include <roc_shmem/roc_shmem.hpp>

#include "support/check_hip.hpp"

using namespace rocshmem;

// A token of a mixture-of-experts layer is some 10 KB.
constexpr int words = 2560, threads = 128, rounds = 3, sender = 0, receiver = 1;

struct Heap {
  int outgoing[words], incoming[words], extra[words];
  uint64_t signal, acknowledgement;
  long flag, counter;
  int wrong;
};

// What each case is given. The heap starts as zeros.
struct Scene {
  Heap *heap;
  bool is_corrected;
  int me, round;

  __device__ int word(int i) const { return round * words + i; }
  __device__ void fill(int *token) const {
    for (int i = (int)threadIdx.x; i < words; i += (int)blockDim.x) token[i] = word(i);
    __syncthreads();
  }
  __device__ void expect(const int *token) const {
    for (int i = (int)threadIdx.x; i < words; i += (int)blockDim.x)
      if (token[i] != word(i)) atomicAdd(&heap->wrong, 1);
  }
};

bool add_case(const char *name, void (*run)(Scene));
#define CASE(name)                                                         \
  static void name(Scene);                                                 \
  [[maybe_unused]] static const bool name##_known = add_case(#name, name); \
  static void name([[maybe_unused]] Scene scene)

// A case that is one kernel, which runs for some rounds.
#define KERNEL_CASE(name, groups)                                                              \
  __global__ void name##_kernel(Scene, Heap *);                                                \
  CASE(name) {                                                                                 \
    for (scene.round = 1; scene.round <= rounds; scene.round++) {                              \
      hipLaunchKernelGGL(name##_kernel, dim3(groups), dim3(threads), 0, 0, scene, scene.heap); \
      CHECK_HIP(hipDeviceSynchronize());                                                       \
      roc_shmem_barrier_all();                                                                 \
    }                                                                                          \
  }                                                                                            \
  __global__ void name##_kernel([[maybe_unused]] Scene scene, [[maybe_unused]] Heap *heap)

#endif
