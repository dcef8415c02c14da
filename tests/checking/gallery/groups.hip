// Threads, wavefronts and workgroups that do not make a call together, or wait for each other.
#include "gallery.hpp"

KERNEL_CASE(half_a_workgroup, 1) {
  if (scene.is_corrected || threadIdx.x < threads / 2)
    roc_shmem_int_put_wg(heap->incoming, heap->outgoing, words, 1 - scene.me);
  __syncthreads();
}

KERNEL_CASE(one_thread_for_a_workgroup, 1) {
  if (threadIdx.x == 0 || scene.is_corrected) roc_shmem_int_put_wg(heap->incoming, heap->outgoing, words, 1 - scene.me);
  roc_shmem_quiet_wg();
}

KERNEL_CASE(threads_past_the_data_return, 1) {
  if (threadIdx.x < 100)
    heap->outgoing[threadIdx.x] = scene.round;
  else if (!scene.is_corrected)
    return;
  roc_shmem_int_sum_reduce_wg(ROC_SHMEM_TEAM_WORLD, heap->incoming, heap->outgoing, 100);
}

KERNEL_CASE(one_lane_for_a_wavefront, 1) {
  if (threadIdx.x == 0 && !scene.is_corrected)
    roc_shmem_int_put_wave(heap->incoming, heap->outgoing, words, 1 - scene.me);
  if (threadIdx.x == 0 && scene.is_corrected) roc_shmem_int_put(heap->incoming, heap->outgoing, words, 1 - scene.me);
  __syncthreads();
}

KERNEL_CASE(wavefronts_choose_their_pes, 1) {
  const int pe = (int)threadIdx.x / warpSize % 2;
  int *dest = heap->incoming + scene.me * 64;
  if (scene.is_corrected)
    roc_shmem_int_put_wave(dest, heap->outgoing, 64, pe);
  else
    roc_shmem_int_put_wg(dest, heap->outgoing, 64, pe);
}

KERNEL_CASE(lanes_add_their_offsets, 1) {
  const unsigned offset = scene.is_corrected ? threadIdx.x / warpSize * warpSize : threadIdx.x;
  roc_shmem_int_put_wave(heap->incoming + offset, heap->outgoing + offset, warpSize, 1 - scene.me);
}

// No mistake: a collective's buffers need not be symmetric.
KERNEL_CASE(sources_at_different_offsets, 1) {
  int *source = scene.me == sender ? heap->outgoing : heap->extra - 3;
  scene.fill(source);
  roc_shmem_int_sum_reduce_wg(ROC_SHMEM_TEAM_WORLD, source, source, words);
  if (source[threadIdx.x] != 2 * scene.word((int)threadIdx.x)) atomicAdd(&heap->wrong, 1);
}

KERNEL_CASE(counts_differ, 1) {
  roc_shmem_int_sum_reduce_wg(ROC_SHMEM_TEAM_WORLD, heap->incoming, heap->outgoing,
                              scene.is_corrected ? 8 : 8 + scene.me);
}

// https://github.com/ROCm/rocSHMEM/issues/42
KERNEL_CASE(every_workgroup_in_a_collective, 4) {
  // One PE stays away until all of the other's workgroups have come, so that theirs must overlap.
  if (scene.me == sender && threadIdx.x == 0) roc_shmem_long_atomic_inc(&heap->counter, receiver);
  if (scene.me == receiver)
    roc_shmem_long_wait_until_wg(&heap->counter, ROC_SHMEM_CMP_GE, (long)scene.round * gridDim.x);
  if (blockIdx.x == 0 || !scene.is_corrected)
    roc_shmem_int_alltoall_wg(ROC_SHMEM_TEAM_WORLD, heap->incoming, heap->outgoing, 8);
}

// https://github.com/ROCm/rocm-systems/pull/4482 let more than one caller into a barrier.
KERNEL_CASE(every_lane_in_a_barrier, 1) {
  if (threadIdx.x == 0 || !scene.is_corrected) roc_shmem_barrier_all();
}

KERNEL_CASE(lane_waits_for_its_neighbour, 1) {
  if (threadIdx.x == 0) roc_shmem_long_wait_until(&heap->flag, ROC_SHMEM_CMP_EQ, scene.round);
  if (threadIdx.x == (scene.is_corrected ? threads - 1 : 1)) roc_shmem_long_p(&heap->flag, scene.round, scene.me);
}

// Each waits for the one before it, beginning with the last.
KERNEL_CASE(lanes_pass_a_token, 1) {
  const int step = scene.is_corrected ? warpSize : 1, place = (int)threadIdx.x / step;
  if (threadIdx.x % step || place > 1) return;
  if (place == 0) roc_shmem_int_wait_until(heap->incoming, ROC_SHMEM_CMP_EQ, scene.round);
  if (place == 1) *(volatile int *)heap->incoming = scene.round;
}

// No mistake: on a GPU every lane has made its update before any waits.
KERNEL_CASE(lanes_count_and_then_wait, 1) {
  roc_shmem_long_atomic_inc(&heap->counter, scene.me);
  atomicAdd(heap->extra, 1);
  if (threadIdx.x == 0) roc_shmem_long_wait_until(&heap->counter, ROC_SHMEM_CMP_GE, scene.round * threads);
  if (threadIdx.x == 1) roc_shmem_int_wait_until(heap->extra, ROC_SHMEM_CMP_GE, scene.round * threads);
}

__global__ void meet(Heap *heap) {
  if (threadIdx.x == 0) roc_shmem_long_atomic_inc(&heap->counter, roc_shmem_my_pe());
  roc_shmem_long_wait_until_wg(&heap->counter, ROC_SHMEM_CMP_EQ, gridDim.x);
}

// https://github.com/ROCm/rocm-systems/pull/7306
CASE(more_workgroups_than_are_resident) {
  int most = 0;
  CHECK(!roc_shmem_collective_launch_query_gridsize(meet, dim3(1), nullptr, 0, &most));
  meet<<<scene.is_corrected ? most : 10000, 1>>>(scene.heap);
}

// https://github.com/hao-ai-lab/DistCA/pull/75 and https://github.com/pytorch/pytorch/pull/196546
CASE(signal_cleared_too_late) {
  uint64_t *signal = &scene.heap->signal;
  if (scene.me == receiver && scene.is_corrected) CHECK_HIP(hipMemset(signal, 0, sizeof *signal));
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_barrier_all();
  if (scene.me == sender) roc_shmem_signal_set(signal, 1, receiver);
  roc_shmem_barrier_all();
  if (scene.me == receiver && !scene.is_corrected) CHECK_HIP(hipMemset(signal, 0, sizeof *signal));
  if (scene.me == receiver) roc_shmem_signal_wait_until_on_stream(signal, ROC_SHMEM_CMP_EQ, 1, nullptr);
}
