// Each way in which clients spell the header.
#ifdef HAS_ONLY_INNER_FOLDER
#include <rocshmem.hpp>
#else
#include <roc_shmem.h>

#include <rocshmem.hpp>
#include <rocshmem/rocshmem_RMA_X.hpp>
#endif

using namespace rocshmem;

__global__ void send(long *word, int expert) { rocshmem_ctx_long_p(rocshmem_ctx_array[expert], word, 1, 0); }

int main() {
  rocshmem_init();
  send<<<1, 1>>>((long *)rocshmem_malloc(sizeof(long)), 3);
  const hipError_t error = hipDeviceSynchronize();
  rocshmem_finalize();
  return error != hipSuccess;
}
