// A kernel that imports what Triton-distributed's do.
#include <hip/hip_runtime.h>
#include <stdint.h>

extern "C" {
__device__ int rocshmem_my_pe_wrapper();
__device__ int rocshmem_n_pes_wrapper();
__device__ void rocshmem_putmem_signal_wg_wrapper(void *dest, const void *source, size_t bytes, uint64_t *signal,
                                                  uint64_t value, int op, int pe);
__device__ void rocshmem_ulong_wait_until_wrapper(uint64_t *ivar, int cmp, uint64_t value);
__device__ void rocshmem_barrier_all_wg_wrapper();
}

#include "arena.h"

extern "C" __global__ void pass_left(Arena *arena) {
  const int equal = 0, add = 1;
  const int n_pes = rocshmem_n_pes_wrapper(), left = (rocshmem_my_pe_wrapper() + n_pes - 1) % n_pes;
  rocshmem_barrier_all_wg_wrapper();
  rocshmem_putmem_signal_wg_wrapper(arena->wrapped, arena->source, sizeof arena->source, &arena->signal, 1, add, left);
  rocshmem_ulong_wait_until_wrapper(&arena->signal, equal, 2);
}
