// A kernel as a code generator would emit it: it has no header of ours, and is linked only against the bitcode.
#include <hip/hip_runtime.h>
#include <stdint.h>

extern "C" {
__device__ int rocshmem_my_pe();
__device__ int rocshmem_n_pes();
__device__ void rocshmem_putmem_wg(void *dest, const void *source, size_t bytes, int pe);
__device__ void rocshmem_getmem_wg(void *dest, const void *source, size_t bytes, int pe);
__device__ void rocshmem_getmem_nbi_wg(void *dest, const void *source, size_t bytes, int pe);
__device__ void rocshmem_putmem_signal_wg(void *dest, const void *source, size_t bytes, uint64_t *signal,
                                          uint64_t value, int op, int pe);
__device__ void rocshmem_int_p(int *dest, int value, int pe);
__device__ void rocshmem_int_atomic_add(int *dest, int value, int pe);
__device__ void rocshmem_int_wait_until(int *ivar, int cmp, int value);
__device__ void rocshmem_uint64_wait_until(uint64_t *ivar, int cmp, uint64_t value);
__device__ void rocshmem_fence();
__device__ void rocshmem_quiet();
__device__ void rocshmem_barrier_all();
__device__ void rocshmem_sync_all();
__device__ int rocshmem_int_sum_reduce_wg(int team, int *dest, const int *source, int count);
__device__ int rocshmem_ctx_broadcastmem_wg(void *context, void *its_team, void *team, void *dest, const void *source,
                                            int bytes, int root);
extern __device__ void *ROCSHMEM_CTX_DEFAULT[2];
extern __constant__ void *ROCSHMEM_TEAM_WORLD;
}

#include "arena.h"

extern "C" __global__ void exchange(Arena *arena) {
  const int equal = 0, set = 0;
  const int me = rocshmem_my_pe(), next = (me + 1) % rocshmem_n_pes();
  arena->source[threadIdx.x] = value_of(me, threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) rocshmem_barrier_all();
  __syncthreads();

  rocshmem_putmem_signal_wg(arena->signalled, arena->source, sizeof arena->source, &arena->signal, 1, set, next);
  rocshmem_uint64_wait_until(&arena->signal, equal, 1);
  rocshmem_putmem_wg(arena->fenced, arena->source, sizeof arena->source, next);
  rocshmem_fence();
  __syncthreads();
  if (threadIdx.x == 0) rocshmem_int_p(&arena->flag, 1, next);
  rocshmem_int_wait_until(&arena->flag, equal, 1);
  arena->seen[threadIdx.x] = arena->signalled[threadIdx.x] + arena->fenced[threadIdx.x];

  rocshmem_getmem_wg(arena->got, arena->source, sizeof arena->source, next);
  rocshmem_getmem_nbi_wg(arena->got_later, arena->source, sizeof arena->source, next);
  rocshmem_int_atomic_add(&arena->count, 1, 0);
  rocshmem_quiet();
  __syncthreads();
  if (threadIdx.x == 0) rocshmem_sync_all();
  __syncthreads();

  rocshmem_int_sum_reduce_wg(0, arena->sums, arena->source, threads);
  rocshmem_ctx_broadcastmem_wg(ROCSHMEM_CTX_DEFAULT[0], ROCSHMEM_CTX_DEFAULT[1], ROCSHMEM_TEAM_WORLD, arena->broadcast,
                               arena->source, sizeof arena->source, 0);
}
