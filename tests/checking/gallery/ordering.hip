// A reader that is told of data which need not have arrived.
#include "gallery.hpp"

// https://github.com/pytorch/pytorch/pull/158167 adds this fence.
KERNEL_CASE(signal_without_fence, 1) {
  if (scene.me == sender) {
    scene.fill(heap->outgoing);
    roc_shmem_int_put_nbi_wg(heap->incoming, heap->outgoing, words, receiver);
    if (scene.is_corrected) roc_shmem_fence_wg();
    if (threadIdx.x == 0) roc_shmem_signal_set(&heap->signal, scene.round, receiver);
    roc_shmem_quiet_wg();
  } else {
    roc_shmem_signal_wait_until_wg(&heap->signal, ROC_SHMEM_CMP_EQ, scene.round);
    scene.expect(heap->incoming);
  }
}

// That a blocking put has returned says only that its source has been read.
KERNEL_CASE(counter_without_fence, 1) {
  if (scene.me == sender) {
    scene.fill(heap->outgoing);
    roc_shmem_int_put_wg(heap->incoming, heap->outgoing, words, receiver);
    if (scene.is_corrected) roc_shmem_fence_wg();
    if (threadIdx.x == 0) roc_shmem_long_atomic_inc(&heap->counter, receiver);
    roc_shmem_quiet_wg();
  } else {
    roc_shmem_long_wait_until_wg(&heap->counter, ROC_SHMEM_CMP_GE, scene.round);
    scene.expect(heap->incoming);
  }
}

KERNEL_CASE(flag_without_fence, 1) {
  if (threadIdx.x != 0) return;
  if (scene.me == sender) {
    roc_shmem_int_p(heap->incoming, scene.round, receiver);
    if (scene.is_corrected) roc_shmem_fence();
    roc_shmem_long_p(&heap->flag, scene.round, receiver);
  } else {
    roc_shmem_long_wait_until(&heap->flag, ROC_SHMEM_CMP_EQ, scene.round);
    heap->wrong += heap->incoming[0] != scene.round;
  }
}

KERNEL_CASE(signal_covers_only_its_own_put, 1) {
  if (scene.me == sender) {
    scene.fill(heap->outgoing);
    roc_shmem_int_put_wg(heap->extra, heap->outgoing, words, receiver);
    if (scene.is_corrected) roc_shmem_fence_wg();
    roc_shmem_int_put_signal_wg(heap->incoming, heap->outgoing, words, &heap->signal, 1, ROC_SHMEM_SIGNAL_ADD,
                                receiver);
  } else {
    roc_shmem_signal_wait_until_wg(&heap->signal, ROC_SHMEM_CMP_GE, scene.round);
    scene.expect(heap->incoming);
    scene.expect(heap->extra);
  }
}

// https://github.com/ROCm/rocSHMEM/pull/34
KERNEL_CASE(quiet_on_another_context, 1) {
  __shared__ roc_shmem_ctx_t own;
  roc_shmem_wg_ctx_create(0, &own);
  if (scene.me == sender) {
    scene.fill(heap->outgoing);
    roc_shmem_int_put_wg(heap->incoming, heap->outgoing, words, receiver);
    roc_shmem_ctx_quiet_wg(scene.is_corrected ? ROC_SHMEM_CTX_DEFAULT : own);
    roc_shmem_ctx_signal_set_wg(own, &heap->signal, scene.round, receiver);
  } else {
    roc_shmem_signal_wait_until_wg(&heap->signal, ROC_SHMEM_CMP_EQ, scene.round);
    scene.expect(heap->incoming);
  }
  roc_shmem_wg_ctx_destroy(&own);
}

// https://github.com/deepseek-ai/DeepEP/pull/310: a round ended with puts still under way.
KERNEL_CASE(sync_in_place_of_barrier, 1) {
  scene.fill(heap->outgoing);
  roc_shmem_int_put_wg(heap->incoming, heap->outgoing, words, 1 - scene.me);
  if (scene.is_corrected)
    roc_shmem_barrier_all_wg();
  else
    roc_shmem_sync_all_wg();
  scene.expect(heap->incoming);
}

// Each workgroup sends a half, and the last to finish signals for both.
KERNEL_CASE(last_workgroup_signals, 2) {
  __shared__ bool is_last;
  const int half = words / 2, start = (int)blockIdx.x * half;
  if (scene.me == receiver) {
    roc_shmem_signal_wait_until_wg(&heap->signal, ROC_SHMEM_CMP_EQ, scene.round);
    return scene.expect(heap->incoming);
  }
  for (int i = start + (int)threadIdx.x; i < start + half; i += threads) heap->outgoing[i] = scene.word(i);
  roc_shmem_int_put_wg(heap->incoming + start, heap->outgoing + start, half, receiver);
  if (scene.is_corrected) roc_shmem_quiet_wg();
  if (threadIdx.x == 0) is_last = atomicAdd(heap->extra, 1) % 2;
  __syncthreads();
  if (is_last) roc_shmem_signal_set_wg(&heap->signal, scene.round, receiver);
}

__global__ void send_token(Scene scene) {
  scene.fill(scene.heap->outgoing);
  roc_shmem_int_put_nbi_wg(scene.heap->incoming, scene.heap->outgoing, words, receiver);
}

__global__ void read_token(Scene scene) { scene.expect(scene.heap->incoming); }

// The end of a kernel completes nothing.
CASE(stream_signals_for_a_kernel) {
  if (scene.me == sender) {
    send_token<<<1, threads>>>(scene);
    if (scene.is_corrected) roc_shmem_quiet_on_stream(nullptr);
    roc_shmem_signal_set_on_stream(&scene.heap->signal, 1, receiver, nullptr);
  } else {
    roc_shmem_signal_wait_until_on_stream(&scene.heap->signal, ROC_SHMEM_CMP_EQ, 1, nullptr);
    read_token<<<1, threads>>>(scene);
  }
}

// No mistake, though the checker cannot know: the signal says only that the sender has started.
KERNEL_CASE(unrelated_signal, 1) {
  if (scene.me == sender) {
    scene.fill(heap->outgoing);
    if (scene.is_corrected) roc_shmem_signal_set_wg(&heap->signal, scene.round, receiver);
    roc_shmem_int_put_wg(heap->incoming, heap->outgoing, words, receiver);
    if (!scene.is_corrected) roc_shmem_signal_set_wg(&heap->signal, scene.round, receiver);
  } else {
    roc_shmem_signal_wait_until_wg(&heap->signal, ROC_SHMEM_CMP_EQ, scene.round);
  }
  roc_shmem_barrier_all_wg();
  if (scene.me == receiver) scene.expect(heap->incoming);
}

// Both PEs add to the receiver's counter.
KERNEL_CASE(two_domains_of_atomics, 1) {
  __shared__ roc_shmem_ctx_t near;
  roc_shmem_wg_team_create_ctx(ROC_SHMEM_TEAM_SHARED, 0, &near);
  if (threadIdx.x == 0 && scene.me == receiver && !scene.is_corrected)
    roc_shmem_ctx_long_atomic_inc(near, &heap->counter, roc_shmem_team_my_pe(ROC_SHMEM_TEAM_SHARED));
  else if (threadIdx.x == 0)
    roc_shmem_long_atomic_inc(&heap->counter, receiver);
  roc_shmem_wg_ctx_destroy(&near);
}
