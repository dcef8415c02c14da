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

#endif
