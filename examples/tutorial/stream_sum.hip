#include <roc_shmem/roc_shmem.hpp>
using namespace rocshmem;

__global__ void compute(float *values) { values[threadIdx.x] = (float)roc_shmem_my_pe() + 1; }

int main() {
  roc_shmem_init();
  auto *values = (float *)roc_shmem_malloc(256 * sizeof(float));
  hipStream_t stream;
  if (hipStreamCreate(&stream) != hipSuccess) return 1;

  compute<<<1, 256, 0, stream>>>(values);
  roc_shmem_float_sum_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, values, values, 256, stream);
  if (hipStreamSynchronize(stream) != hipSuccess) return 1;

  printf("PE %d has the sum %g\n", roc_shmem_my_pe(), values[255]);
  roc_shmem_finalize();
}
