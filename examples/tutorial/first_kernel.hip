#include <roc_shmem/roc_shmem.hpp>
using namespace rocshmem;

__global__ void pass_right(float *inbox, uint64_t *arrived) {
  __shared__ float message[256];
  const int me = roc_shmem_my_pe(), right = (me + 1) % roc_shmem_n_pes();
  message[threadIdx.x] = (float)me;
  roc_shmem_float_put_signal_wg(inbox, message, 256, arrived, 1, ROC_SHMEM_SIGNAL_SET, right);
  roc_shmem_signal_wait_until_wg(arrived, ROC_SHMEM_CMP_EQ, 1);
}

int main() {
  roc_shmem_init();
  auto *inbox = (float *)roc_shmem_malloc(256 * sizeof(float));
  auto *arrived = (uint64_t *)roc_shmem_calloc(1, sizeof(uint64_t));
  pass_right<<<1, 256>>>(inbox, arrived);
  if (hipDeviceSynchronize() != hipSuccess) return 1;
  printf("PE %d received %g\n", roc_shmem_my_pe(), inbox[255]);
  roc_shmem_finalize();
}
