// Fits a model by data-parallel gradient descent, with the all-reduce inside the kernel: allreduce [weights] [steps]
//
// Each PE holds a copy of the weights and its own samples. A step computes a gradient, sums it over all PEs and applies
// it, and the host is not involved until the last step is done.
#include <cmath>

#include "common.hpp"

using namespace rocshmem;

constexpr float rate = 0.25f;

__host__ __device__ inline float sample(int pe, int weight) { return float((pe * 7 + weight * 3) % 19); }

// Minimizes the squared distance from each weight to every PE's sample of it.
__global__ void descend(float *weights, float *gradient, int count, int steps) {
  const int me = roc_shmem_my_pe(), pes = roc_shmem_n_pes();
  for (int step = 0; step < steps; step++) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) gradient[i] = weights[i] - sample(me, i);
    // One workgroup of each PE makes this call, with all its threads. It works in place, and needs no barrier on
    // either side, even between one step and the next.
    roc_shmem_float_sum_reduce_wg(ROC_SHMEM_TEAM_WORLD, gradient, gradient, count);
    for (int i = threadIdx.x; i < count; i += blockDim.x) weights[i] -= rate * gradient[i] / pes;
  }
}

int main(int argc, char **argv) {
  roc_shmem_init();
  const char *usage = "usage: allreduce [weights] [steps]";
  const int count = argument(argc, argv, 1, 4096, usage), steps = argument(argc, argv, 2, 20, usage);
  const int pes = roc_shmem_n_pes();
  float *weights = symmetric<float>(count), *gradient = symmetric<float>(count);

  descend<<<1, 256>>>(weights, gradient, count, steps);
  finish_kernels();
  roc_shmem_barrier_all();

  // Each step closes `rate` of the gap to the samples' mean. A reduction gives every PE the same bits, so the copies
  // of the weights never drift apart.
  const std::vector<float> mine = download(weights, count);
  std::vector<float> first(count);
  roc_shmem_float_get(first.data(), weights, count, 0);
  long wrong = 0;
  for (int i = 0; i < count; i++) {
    double mean = 0;
    for (int pe = 0; pe < pes; pe++) mean += double(sample(pe, i)) / pes;
    const double expected = mean * (1 - std::pow(1 - double(rate), steps));
    wrong += !(std::fabs(mine[i] - expected) < 1e-4) || mine[i] != first[i];
  }
  wrong = total(wrong);
  if (roc_shmem_my_pe() == 0) {
    printf("allreduce: %d weights, %d steps on %d PEs: %s\n", count, steps, pes, wrong ? "WRONG" : "correct");
  }

  roc_shmem_free(gradient);
  roc_shmem_free(weights);
  roc_shmem_finalize();
  return wrong != 0;
}
