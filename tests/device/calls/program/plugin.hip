// Device code that a program loads after init, as a framework loads an extension. It uses only the current spelling.
#include <rocshmem/rocshmem.hpp>

using namespace rocshmem;

static __global__ void greet(int *word) {
  rocshmem_int_p(word, rocshmem_my_pe() + 1, (rocshmem_my_pe() + 1) % rocshmem_n_pes());
  rocshmem_quiet();
}

extern "C" hipError_t greet_next_pe(int *word) {
  greet<<<1, 1>>>(word);
  return hipDeviceSynchronize();
}
