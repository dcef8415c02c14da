#include <rocshmem/rocshmem.hpp>

__global__ void put(int *dest, int value, int pe) { rocshmem::rocshmem_int_p(dest, value, pe); }

extern "C" int put_from_kernel(int *dest, int value, int pe) {
  int gpus = 0;
  if (hipGetDeviceCount(&gpus) != hipSuccess || !gpus) return 0;
  put<<<1, 1>>>(dest, value, pe);
  return hipDeviceSynchronize() == hipSuccess;
}
