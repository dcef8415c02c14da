// The wrong memory, or the right memory too soon.
#include "gallery.hpp"

// A fence orders two puts, and does not wait for the first to be read.
KERNEL_CASE(source_reused_after_fence, 1) {
  if (scene.me != sender) return;
  scene.fill(heap->outgoing);
  roc_shmem_int_put_nbi_wg(heap->incoming, heap->outgoing, words, receiver);
  if (scene.is_corrected)
    roc_shmem_quiet_wg();
  else
    roc_shmem_fence_wg();
  heap->outgoing[threadIdx.x] = 0;
  roc_shmem_quiet_wg();
}

KERNEL_CASE(shared_source_reused, 1) {
  __shared__ int tile[threads];
  for (int start = 0; start < words && scene.me == sender; start += threads) {
    tile[threadIdx.x] = scene.word(start + (int)threadIdx.x);
    if (scene.is_corrected)
      roc_shmem_int_put_wg(heap->incoming + start, tile, threads, receiver);
    else
      roc_shmem_int_put_nbi_wg(heap->incoming + start, tile, threads, receiver);
  }
  roc_shmem_barrier_all_wg();
  if (scene.me == receiver) scene.expect(heap->incoming);
}

KERNEL_CASE(dest_read_early, 1) {
  scene.fill(heap->outgoing);
  roc_shmem_barrier_all_wg();
  roc_shmem_int_get_nbi_wg(heap->incoming, heap->outgoing, words, 1 - scene.me);
  if (scene.is_corrected) roc_shmem_quiet_wg();
  scene.expect(heap->incoming);
}

KERNEL_CASE(dest_sent_on_early, 1) {
  roc_shmem_int_get_nbi_wg(heap->incoming, heap->outgoing, words, 1 - scene.me);
  if (scene.is_corrected) roc_shmem_quiet_wg();
  roc_shmem_int_put_nbi_wg(heap->extra, heap->incoming, words, 1 - scene.me);
  roc_shmem_quiet_wg();
}

CASE(host_clears_a_source) {
  if (scene.me != sender) return;
  roc_shmem_int_put_nbi(scene.heap->incoming, scene.heap->outgoing, words, receiver);
  if (scene.is_corrected) roc_shmem_quiet();
  CHECK_HIP(hipMemset(scene.heap->outgoing, 1, sizeof scene.heap->outgoing));
}

__global__ void put_to(int *dest, const int *source, size_t count, int pe) {
  if (threadIdx.x == 0) roc_shmem_int_put(dest, source, count, pe);
}

// https://github.com/NVIDIA/cuDecomp/pull/55
CASE(dest_from_hip_malloc) {
  int *own;
  CHECK_HIP(hipMalloc((void **)&own, sizeof scene.heap->incoming));
  put_to<<<1, 1>>>(scene.is_corrected ? scene.heap->incoming : own, scene.heap->outgoing, words, 1 - scene.me);
  CHECK_HIP(hipDeviceSynchronize());
  CHECK_HIP(hipFree(own));
}

CASE(stream_dest_from_hip_malloc) {
  int *own;
  CHECK_HIP(hipMalloc((void **)&own, sizeof scene.heap->incoming));
  roc_shmem_putmem_on_stream(scene.is_corrected ? scene.heap->incoming : own, own, 64, 1 - scene.me, nullptr);
  CHECK_HIP(hipDeviceSynchronize());
  CHECK_HIP(hipFree(own));
}

// https://github.com/pytorch/pytorch/pull/163194
KERNEL_CASE(dest_from_ptr, 1) {
  int *dest = scene.is_corrected ? heap->incoming : (int *)roc_shmem_ptr(heap->incoming, 1 - scene.me);
  roc_shmem_int_put_wg(dest, heap->outgoing, words, 1 - scene.me);
}

CASE(bytes_for_elements) {
  int *token = (int *)roc_shmem_malloc(words * sizeof(int));
  put_to<<<1, 1>>>(token, scene.heap->outgoing, scene.is_corrected ? words : words * sizeof(int), 1 - scene.me);
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_free(token);
}

// https://github.com/pytorch/pytorch/pull/160603
CASE(failed_allocation_used) {
  int *token = (int *)roc_shmem_malloc(scene.is_corrected ? words * sizeof(int) : size_t{1} << 41);
  put_to<<<1, 1>>>(token, scene.heap->outgoing, words, 1 - scene.me);
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_free(token);
}

// https://github.com/pytorch/pytorch/issues/195500: a garbage collector freed on some PEs only.
CASE(freed_on_one_pe) {
  void *token = roc_shmem_malloc(64);
  if (scene.is_corrected || scene.me == sender) roc_shmem_free(token);
  roc_shmem_barrier_all();
}

__global__ void put_in_team(Heap *heap, roc_shmem_team_t team, int pe) {
  __shared__ roc_shmem_ctx_t context;
  roc_shmem_wg_team_create_ctx(team, 0, &context);
  roc_shmem_ctx_int_put_wg(context, heap->incoming, heap->outgoing, words, pe);
  roc_shmem_wg_ctx_destroy(&context);
}

// https://github.com/pytorch/pytorch/pull/162394 mixed up the same two numberings.
CASE(world_pe_in_a_team) {
  roc_shmem_team_t team;
  CHECK(!roc_shmem_team_split_strided(ROC_SHMEM_TEAM_WORLD, receiver, 1, 1, nullptr, 0, &team));
  if (scene.me == receiver) put_in_team<<<1, threads>>>(scene.heap, team, scene.is_corrected ? 0 : receiver);
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_team_destroy(team);
}

// https://github.com/pytorch/pytorch/pull/178658: the number was another library's for an add.
KERNEL_CASE(foreign_signal_operator, 1) {
  roc_shmem_int_put_signal_wg(heap->incoming, heap->outgoing, words, &heap->signal, 1,
                              scene.is_corrected ? ROC_SHMEM_SIGNAL_ADD : 10, 1 - scene.me);
}
