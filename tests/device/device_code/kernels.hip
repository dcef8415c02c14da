// One call to a kernel, so that the compiled code shows what each costs.
#include <hip/hip_bfloat16.h>

#include <roc_shmem/roc_shmem.hpp>

using namespace rocshmem;

extern "C" {

__global__ void p(int *words, int pe) { roc_shmem_int_p(&words[threadIdx.x], (int)threadIdx.x, pe); }

__global__ void fetch_add(long *counter, long *tickets, int pe) {
  tickets[threadIdx.x] = roc_shmem_long_atomic_fetch_add(counter, 1, pe);
}

__global__ void put_wg(void *to, const void *from, size_t length, int pe) {
  roc_shmem_putmem_nbi_wg(to, from, length, pe);
  roc_shmem_quiet();
}

__global__ void put_signal_wg(void *to, const void *from, size_t length, uint64_t *signal, int pe) {
  roc_shmem_putmem_signal_wg(to, from, length, signal, 1, ROC_SHMEM_SIGNAL_SET, pe);
}

__global__ void reduce_wg(roc_shmem_team_t team, float *sums, const float *terms, int length) {
  roc_shmem_ctx_float_sum_wg_reduce(ROC_SHMEM_CTX_DEFAULT, team, sums, terms, length);
}

// The largest reductions.
__global__ void min_of_bytes(roc_shmem_team_t team, int8_t *least, const int8_t *values, size_t length) {
  roc_shmem_min_reduce_wg(team, least, values, length);
}

__global__ void sum_of_bfloats(roc_shmem_team_t team, hip_bfloat16 *sums, const hip_bfloat16 *terms, size_t length) {
  roc_shmem_sum_reduce_wg(team, sums, terms, length);
}

__global__ void max_of_bfloats(roc_shmem_team_t team, hip_bfloat16 *most, const hip_bfloat16 *values, size_t length) {
  roc_shmem_max_reduce_wg(team, most, values, length);
}

__global__ void min_of_doubles(roc_shmem_team_t team, double *least, const double *values, size_t length) {
  roc_shmem_min_reduce_wg(team, least, values, length);
}
}
