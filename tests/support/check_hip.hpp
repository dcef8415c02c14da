// HIP calls that end the job if they fail.
#ifndef TESTS_CHECK_HIP_HPP
#define TESTS_CHECK_HIP_HPP

#include <hip/hip_runtime.h>

#include "check.h"

#define CHECK_HIP(...)                                                 \
  do {                                                                 \
    const hipError_t error_ = __VA_ARGS__;                             \
    CHECK_THAT(error_ == hipSuccess, "%s", hipGetErrorString(error_)); \
  } while (0)

// Between any two kinds of memory, and complete on return.
inline void copy_now(void *dest, const void *source, size_t bytes) {
  CHECK_HIP(hipMemcpy(dest, source, bytes, hipMemcpyDefault));
  CHECK_HIP(hipDeviceSynchronize());
}

#endif
