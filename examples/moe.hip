// The decode loop of a mixture-of-experts layer, under a graph: moe [most tokens on a PE]
//
// Each PE holds four experts and a different number of tokens. The router runs on the GPU and chooses anew in each
// step, so the host never learns how many tokens go where.
#include <hip/hip_bfloat16.h>
#include <roc_shmem/experts.h>

#include "common.hpp"

using namespace rocshmem;

constexpr int hidden = 256, top_k = 2, local_experts = 4, steps = 5;

// Stand-ins for a trained model. The gates add up to one, and each expert adds a number to its input.
__host__ __device__ inline int choose(int pe, int token, int choice, int step, int experts) {
  return (pe * 5 + token * token + step * 3 + choice) % experts;
}
__host__ __device__ inline float gate(int choice) { return choice == 0 ? 0.75f : 0.25f; }
__host__ __device__ inline float increment(int expert) { return 4.0f * (float)(expert % 3); }

__global__ void route(int64_t *choices, float *weights, int tokens, int experts, int *step) {
  for (int i = threadIdx.x; i < tokens * top_k; i += blockDim.x) {
    choices[i] = choose(roc_shmem_my_pe(), i / top_k, i % top_k, *step, experts);
    weights[i] = gate(i % top_k);
  }
  __syncthreads();
  if (threadIdx.x == 0) ++*step;
}

// A workgroup for each expert, which answers in place.
__global__ void run_experts(hip_bfloat16 *rows, const int32_t *counts, size_t rows_per_expert) {
  rows += blockIdx.x * rows_per_expert * hidden;
  for (int i = threadIdx.x; i < counts[blockIdx.x] * hidden; i += blockDim.x)
    rows[i] = hip_bfloat16((float)rows[i] + increment(roc_shmem_my_pe() * local_experts + blockIdx.x));
}

int main(int argc, char **argv) {
  roc_shmem_init();
  const int most = argument(argc, argv, 1, 128, "usage: moe [most tokens on a PE]");
  const int me = roc_shmem_my_pe(), pes = roc_shmem_n_pes(), tokens = most / (me % 4 + 1);
  const size_t rows_per_expert = (size_t)pes * most;

  const roc_shmem_experts_shape_t shape = {ROC_SHMEM_EXPERTS_LOW_LATENCY, pes * local_experts, hidden, top_k, most};
  roc_shmem_experts_t buffer;
  roc_shmem_experts_create(ROC_SHMEM_JOB_DEFAULT, roc_shmem_experts_room(&shape, pes), 0, &buffer);

  const DeviceArray<hip_bfloat16> state((size_t)most * hidden), rows(local_experts * rows_per_expert * hidden);
  const DeviceArray<int64_t> choices((size_t)most * top_k);
  const DeviceArray<float> weights((size_t)most * top_k);
  const DeviceArray<int32_t> counts(local_experts), step(1);
  const DeviceArray<char> routes(roc_shmem_experts_routes_size(buffer, &shape));

  roc_shmem_dispatch_t dispatch = {};
  dispatch.shape = shape, dispatch.tokens = tokens, dispatch.routes = routes;
  dispatch.input = state, dispatch.choices = choices, dispatch.weights = weights;
  dispatch.output = rows, dispatch.expert_counts = counts;
  roc_shmem_combine_t combine = {};
  combine.shape = shape, combine.tokens = tokens, combine.routes = routes;
  combine.input = rows, combine.output = state;

  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t one_step;
  check(hipStreamCreate(&stream));
  check(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  route<<<1, 64, 0, stream>>>(choices, weights, tokens, shape.experts, step);
  roc_shmem_experts_dispatch(buffer, &dispatch, ROC_SHMEM_EXPERTS_SEND, stream);
  // Work that needs no other PE, such as a shared expert, would go here.
  roc_shmem_experts_dispatch(buffer, &dispatch, ROC_SHMEM_EXPERTS_RECEIVE, stream);
  run_experts<<<local_experts, 128, 0, stream>>>(rows, counts, rows_per_expert);
  roc_shmem_experts_combine(buffer, &combine, ROC_SHMEM_EXPERTS_WHOLE, stream);
  check(hipStreamEndCapture(stream, &graph));
  check(hipGraphInstantiate(&one_step, graph, nullptr, nullptr, 0));
  for (int i = 0; i < steps; i++) check(hipGraphLaunch(one_step, stream));
  finish_kernels();

  // Every value is a small multiple of a quarter, so nothing has been rounded.
  const std::vector<hip_bfloat16> got = download<hip_bfloat16>(state, (size_t)tokens * hidden);
  long wrong = 0;
  for (int i = 0; i < tokens * hidden; i++) {
    float expected = 0;
    for (int j = 0; j < steps * top_k; j++)
      expected += gate(j % top_k) * increment(choose(me, i / hidden, j % top_k, j / top_k, shape.experts));
    wrong += (float)got[i] != expected;
  }
  wrong = total(wrong);
  const long all_tokens = total(tokens);
  if (me == 0) printf("moe: %ld tokens, %d experts: %s\n", all_tokens, shape.experts, wrong ? "WRONG" : "correct");

  check(hipGraphExecDestroy(one_step));
  check(hipGraphDestroy(graph));
  check(hipStreamDestroy(stream));
  roc_shmem_experts_destroy(buffer);
  roc_shmem_finalize();
  return wrong != 0;
}
