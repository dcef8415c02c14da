#include <roc_shmem/roc_shmem.hpp>
using namespace rocshmem;

__global__ void gather(long *arrived) {
  roc_shmem_long_atomic_inc(arrived, 0);
  if (roc_shmem_my_pe() == 0) roc_shmem_long_wait_until(arrived, ROC_SHMEM_CMP_GT, roc_shmem_n_pes());
}

int main() {
  roc_shmem_init();
  long *arrived = (long *)roc_shmem_calloc(1, sizeof(long));
  gather<<<1, 1>>>(arrived);
  (void)hipDeviceSynchronize();
  roc_shmem_barrier_all();
  roc_shmem_finalize();
}
