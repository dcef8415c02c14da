// HIP's kernel language is CUDA's, but for these.
#ifndef CUDA_HIP_RUNTIME_H
#define CUDA_HIP_RUNTIME_H

#include <cuda_runtime.h>

#include "hip_runtime_api.h"

#ifdef __CUDA_ARCH__
#define __HIP_DEVICE_COMPILE__ 1
#endif

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...) \
  kernel<<<grid, block, shared, stream>>>(__VA_ARGS__)

// Of HIP's atomic builtins there are only relaxed loads and stores at system scope, which volatile accesses are.
#ifdef __CUDACC__
#define __HIP_MEMORY_SCOPE_SYSTEM 5
#define __hip_atomic_load(address, order, scope) (*cuda_hip_atomic<order, scope>(address))
#define __hip_atomic_store(address, value, order, scope) (void)(*cuda_hip_atomic<order, scope>(address) = (value))
template <int order, int scope, class T>
__device__ __forceinline__ volatile T *cuda_hip_atomic(T *address) {
  static_assert(order == __ATOMIC_RELAXED && scope == __HIP_MEMORY_SCOPE_SYSTEM,
                "the nvidia platform has only relaxed atomic loads and stores at system scope");
  return address;
}
#endif

#endif
