// docs/api.md: the largest grid whose workgroups may wait for each other.
#include <roc_shmem/roc_shmem.hpp>
using namespace rocshmem;

// It would never end if a workgroup had to wait for another's place.
__global__ void kernel(int *arrived) {
  if (threadIdx.x) return;
  roc_shmem_int_atomic_inc(arrived, roc_shmem_my_pe());
  roc_shmem_int_wait_until(arrived, ROC_SHMEM_CMP_EQ, gridDim.x);
}

int main() {
  roc_shmem_init();
  int *arrived = (int *)roc_shmem_calloc(1, sizeof(int));
  void *args[] = {&arrived};
  const dim3 block(64);
  const size_t shared_bytes = 0;
  const hipStream_t stream = nullptr;

  int groups;
  roc_shmem_collective_launch_query_gridsize(kernel, block, args, shared_bytes, &groups);
  int status = roc_shmem_collective_launch(kernel, groups, block, args, shared_bytes, stream);

  if (status != ROC_SHMEM_SUCCESS || hipStreamSynchronize(stream) != hipSuccess) return 1;
  printf("%d workgroups met\n", roc_shmem_int_g(arrived, roc_shmem_my_pe()));
  roc_shmem_finalize();
}
