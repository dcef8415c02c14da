// Votes, shuffles and wavefront barriers, with lanes together and apart.
#include "harness.hpp"

namespace {

uint64_t first_lanes(unsigned count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }
unsigned wave_lanes() { return min(warpSize, blockDim.x - threadIdx.x / warpSize * warpSize); }

__global__ void vote_together() {
  const unsigned lane = __lane_id(), lanes = wave_lanes();
  CHECK(__activemask() == first_lanes(lanes));
  CHECK(__ballot(lane % 2) == (0xaaaaaaaaaaaaaaaa & first_lanes(lanes)));
  CHECK(__all(1) && !__all(lane != 3) && __any(lane == 3) && !__any(0));
  CHECK(__shfl(lane * 1.5, 3) == 4.5);
  CHECK(__shfl(lane, 9, 8) == lane / 8 * 8 + 1);
  CHECK(__shfl_up(lane, 2, 8) == (lane % 8 < 2 ? lane : lane - 2));
  CHECK(__shfl_down(lane, 3, 8) == (lane % 8 > 4 ? lane : lane + 3));
  CHECK(__shfl_xor(uint64_t{lane} << 40, 5) == uint64_t{lane ^ 5} << 40);
  if (lanes != static_cast<unsigned>(warpSize)) return;
  unsigned sum = lane;
  for (int distance = warpSize / 2; distance > 0; distance /= 2) sum += __shfl_xor(sum, distance);
  CHECK(sum == lanes * (lanes - 1) / 2);
}

__global__ void vote_apart() {
  const unsigned lane = __lane_id();
  const uint64_t all = first_lanes(wave_lanes());
  if (lane % 2) {
    CHECK(__activemask() == (0xaaaaaaaaaaaaaaaa & all));
  } else {
    CHECK(__activemask() == (0x5555555555555555 & all));
    CHECK(__shfl(lane, 2) == 2);
  }
  CHECK(__activemask() == all);
  for (unsigned round = 0; round < lane; round++) CHECK(__activemask() == (all & ~first_lanes(round + 1)));
  CHECK(__activemask() == all);

  int fetched = 0;
  if (lane == 1) {
    for (int i = 0; i < 5; i++) hip_cpu_yield();
    fetched = 42;
  }
  CHECK(__shfl(fetched, 1) == 42);

  if (lane == 0) return;
  if (lane >= 4) CHECK(__activemask() == (all & ~0xfull));
  __syncthreads();
}

// Each flag is set by a lane that runs only if the waiting lanes let it.
__global__ void wait_for_each_other(int *flags) {
  if (threadIdx.x == 0) {
    await(&flags[0], 1);
  } else if (threadIdx.x < 4) {
    while (!__any(load(&flags[1]))) continue;
    store(&flags[0], 1);
  } else if (threadIdx.x < 8) {
    CHECK(__activemask() == 0xf0);
    while (!load(&flags[2])) __builtin_amdgcn_s_sleep(1);
    store(&flags[1], 1);
  } else if (threadIdx.x == 127) {
    store(&flags[2], 1);
  }
}

__global__ void use_wave_barriers() {
  __shared__ unsigned arrived[32];
  const unsigned lane = __lane_id(), wave = threadIdx.x / warpSize;
  if (lane == 0) arrived[wave] = 0;
  for (unsigned round = 1; round <= 100; round++) {
    CHECK(hip_cpu_wave_broadcast(threadIdx.x + round) == wave * warpSize + round);
    for (unsigned i = 0; i < lane % 3; i++) hip_cpu_yield();
    arrived[wave]++;
    hip_cpu_wave_barrier();
    CHECK(arrived[wave] == round * wave_lanes());
  }
  if (lane >= 2) CHECK(hip_cpu_wave_broadcast(lane) == 2);
}

CASE(wavefronts) {
  Pinned<> flags(3);
  vote_together<<<2, 136>>>();
  vote_apart<<<2, 136>>>();
  wait_for_each_other<<<1, 128>>>(flags.data);
  use_wave_barriers<<<2, 136>>>();
  OK(hipDeviceSynchronize());
  CHECK(flags.data[0] == 1);
}

}  // namespace
