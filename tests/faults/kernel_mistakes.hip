// Mistakes of a kernel on two PEs, built with and without ROC_SHMEM_CHECK. CMakeLists.txt has the message for each.
#include <hip/hip_runtime.h>
#include <roc_shmem/roc_shmem.hpp>

#include "support/check.h"

using namespace rocshmem;

namespace {

enum Mistake { hangs, names_no_pe, names_private_memory, leaves_the_heap, misaligns_an_atomic, uses_no_context, count };
const char *const names[] = {"hangs",           "names_no_pe",         "names_private_memory",
                             "leaves_the_heap", "misaligns_an_atomic", "uses_no_context"};

// Only the last workgroup errs.
__global__ void err(Mistake mistake, long *block, long *private_memory) {
  if (blockIdx.x != 2) return;
  const int me = roc_shmem_my_pe(), other = 1 - me;
  switch (mistake) {
    case hangs:
      block[2] = 4;
      if (me == 0) roc_shmem_long_wait_until(block + 2, ROC_SHMEM_CMP_GE, 5);
      roc_shmem_barrier_all();
      break;
    case names_no_pe: roc_shmem_long_p(block, 1, 2); break;
    case names_private_memory: roc_shmem_long_p(private_memory, 1, other); break;
    case leaves_the_heap: roc_shmem_putmem(block, block, (size_t)1 << 40, other); break;
    case misaligns_an_atomic: roc_shmem_long_atomic_add((long *)((char *)block + 4), 1, other); break;
    default: roc_shmem_ctx_long_p(ROC_SHMEM_CTX_INVALID, block, 1, other);
  }
  roc_shmem_quiet();
}

}  // namespace

int main(int argc, char **argv) {
  CHECK_EQUAL(argc, 2);
  int mistake = 0;
  while (mistake < count && strcmp(argv[1], names[mistake]) != 0) mistake++;
  CHECK(mistake < count);
  roc_shmem_init();
  long *block = (long *)roc_shmem_calloc(8, sizeof(long)), *private_memory;
  CHECK_EQUAL(hipMalloc(&private_memory, sizeof(long)), hipSuccess);
  err<<<3, 1>>>((Mistake)mistake, block, private_memory);
  CHECK_EQUAL(hipDeviceSynchronize(), hipSuccess);
  roc_shmem_barrier_all();
  fprintf(stderr, "the mistake went unnoticed\n");
  return 2;
}
