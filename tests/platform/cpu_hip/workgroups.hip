// Coordinates, shared memory and barriers.
#include "harness.hpp"

namespace {

unsigned flat_thread() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

__global__ void count_visits(int *visits) {
  const unsigned group = (blockIdx.z * gridDim.y + hipBlockIdx_y) * hipGridDim_x + blockIdx.x;
  const dim3 block = blockDim;
  const unsigned thread = flat_thread();
  CHECK(__lane_id() == thread % warpSize);
  __syncthreads();
  CHECK(thread == flat_thread());
  visits[group * block.x * block.y * block.z + thread]++;
}

CASE(coordinates) {
  for (const dim3 block : {dim3(1), dim3(5, 7, 3), dim3(1024), dim3(2, 8, 64)}) {
    const dim3 grid = block.x * block.y * block.z < 1024 ? dim3(4, 3, 5) : dim3(1, 2);
    const size_t count = grid.x * grid.y * grid.z * block.x * block.y * block.z;
    Pinned<> visits(count);
    count_visits<<<grid, block>>>(visits.data);
    OK(hipDeviceSynchronize());
    for (size_t i = 0; i < count; i++) CHECK(visits.data[i] == 1);
  }
}

extern __shared__ char shared_bytes[];

template <class T>
__global__ void reverse_through_shared() {
  extern __shared__ __align__(16) T dynamic[];
  __shared__ extern volatile T rows[][2];
  HIP_DYNAMIC_SHARED(T, by_macro)
  __shared__ unsigned plain[100];
  static __shared__ unsigned group;
  const unsigned self = threadIdx.x, other = blockDim.x - 1 - self;
  if (self == 0) group = blockIdx.x;
  dynamic[self] = static_cast<T>(self + blockIdx.x);
  plain[self] = self * blockIdx.x;
  __syncthreads();
  const T expected = static_cast<T>(other + blockIdx.x);
  CHECK(by_macro[other] == expected && rows[other / 2][other % 2] == expected);
  CHECK(plain[other] == other * blockIdx.x && group == blockIdx.x);
  CHECK(static_cast<void *>(shared_bytes) == dynamic);
}

__global__ void use_barriers() {
  if (threadIdx.x % 3 == 0 || threadIdx.x >= 90) return;
  for (int round = 0; round < 100; round++) {
    if (threadIdx.x == 50) hip_cpu_yield();
    CHECK(__syncthreads_count(threadIdx.x < 30) == 20);
    CHECK(__syncthreads_and(1) && !__syncthreads_and(threadIdx.x != 89));
    CHECK(!__syncthreads_or(0) && __syncthreads_or(threadIdx.x == 1));
  }
  // The last to finish leaves the others waiting at a barrier.
  if (threadIdx.x == 89) return hip_cpu_yield();
  CHECK(__syncthreads_count(1) == 59);
}

CASE(workgroups) {
  reverse_through_shared<int><<<40, 100, 100 * sizeof(int)>>>();
  reverse_through_shared<double><<<40, 100, 100 * sizeof(double)>>>();
  use_barriers<<<3, 200>>>();
}

}  // namespace
