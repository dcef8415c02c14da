/* A C program makes a layout before it has used its GPU, and then gives it to a stream. */
#include <hip/hip_runtime_api.h>
#include <shmemx.h>

#include "support/check.h"

int main(void) {
  shmem_init();
  enum { COUNT = 100 };
  const int me = shmem_my_pe(), next = (me + 1) % shmem_n_pes();
  shmemx_layout_t backwards;
  CHECK_EQUAL(shmemx_layout_vector(COUNT, 1, -1, SHMEMX_LAYOUT_OF(int), &backwards), 0);
  /* The program's own kernels are handed the same address, and a discrete GPU cannot read pageable memory. */
  void *for_kernels = NULL;
  CHECK_EQUAL(hipHostGetDevicePointer(&for_kernels, (void *)backwards, 0), hipSuccess);
  CHECK(for_kernels == backwards);
  int *source = shmem_malloc(COUNT * sizeof(int)), *dest = shmem_calloc(COUNT, sizeof(int));
  for (int i = 0; i < COUNT; i++) source[i] = 1000 * me + i;
  shmem_barrier_all();
  CHECK_EQUAL(
      shmemx_get_layout_on_stream(dest + COUNT - 1, 1, backwards, source, COUNT, SHMEMX_LAYOUT_OF(int), next, NULL), 0);
  CHECK_EQUAL(hipDeviceSynchronize(), hipSuccess);
  for (int i = 0; i < COUNT; i++) CHECK_EQUAL(dest[i], 1000 * next + COUNT - 1 - i);
  shmemx_layout_destroy(backwards);
  shmem_finalize();
}
