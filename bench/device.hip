// Calls in kernels, from PE 0 to the last PE. A kernel performs a whole batch, so its launch is spread over it.
#include <roc_shmem/roc_shmem.hpp>
#include <vector>

#include "measure.h"

using namespace rocshmem;

namespace {

constexpr size_t most_bytes = 4 << 20;
constexpr unsigned threads = 256;

struct Job {
  int me, partner;
  int *source, *dest;
  uint64_t *flag;
  uint64_t rounds;  // of ping-pong, so far
  size_t bytes;
  long operations;
} job;
double *shared_value;
unsigned grid;

double share(double value) {
  roc_shmem_double_p(shared_value, value, job.me);
  roc_shmem_barrier_all();
  value = roc_shmem_double_g(shared_value, 0);
  roc_shmem_barrier_all();
  return value;
}

// The threads divide the operations between them, so the time for one is the inverse of the message rate.
__global__ void stream_p(Job j) {
  for (long i = threadIdx.x; i < j.operations && j.me == 0; i += blockDim.x)
    roc_shmem_int_p(j.dest + threadIdx.x, (int)threadIdx.x, j.partner);
  roc_shmem_quiet_wg();
}

__global__ void fetch_add(Job j) {
  for (long i = 0; i < j.operations && j.me == 0; i++) roc_shmem_uint64_atomic_fetch_add(j.flag + 1, 1, j.partner);
}

__global__ void ping_pong(Job j) {
  for (uint64_t round = j.rounds + 1; round <= j.rounds + (uint64_t)j.operations; round++) {
    if (j.me == 0) roc_shmem_uint64_p(j.flag, round, j.partner);
    if (j.me == 0 || j.me == j.partner) roc_shmem_uint64_wait_until(j.flag, ROC_SHMEM_CMP_EQ, round);
    if (j.me == j.partner) roc_shmem_uint64_p(j.flag, round, 0);
  }
}

#define PUT_KERNEL(name, scope)                                                                       \
  __global__ void name(Job j) {                                                                       \
    const size_t part = j.bytes / gridDim.x, start = blockIdx.x * part;                               \
    for (long i = 0; i < j.operations && j.me == 0; i++) {                                            \
      roc_shmem_putmem_nbi##scope((char *)j.dest + start, (char *)j.source + start, part, j.partner); \
      roc_shmem_quiet##scope();                                                                       \
    }                                                                                                 \
  }
PUT_KERNEL(put_thread, )
PUT_KERNEL(put_wave, _wave)
PUT_KERNEL(put_wg, _wg)

__global__ void barrier_wg(Job j) {
  for (long i = 0; i < j.operations; i++) roc_shmem_barrier_all_wg();
}

__global__ void sum_wg(Job j) {
  for (long i = 0; i < j.operations; i++)
    roc_shmem_int_sum_reduce_wg(ROC_SHMEM_TEAM_WORLD, j.dest, j.source, j.bytes / sizeof(int));
}

struct Benchmark {
  const char *name;
  void (*kernel)(Job);
  unsigned groups, threads;
  std::vector<size_t> sizes;
  int factor;  // of the source that the partner's dest then holds; zero if it is not written
};
const Benchmark *current;

void run(size_t bytes, long operations) {
  job.bytes = bytes;
  job.operations = operations;
  current->kernel<<<current->groups, current->threads>>>(job);
  require(hipDeviceSynchronize() == hipSuccess, current->name);
  if (current->kernel == ping_pong) job.rounds += (uint64_t)operations;
}

void copy(size_t bytes, long operations) {
  for (long i = 0; i < operations && job.me == 0; i++)
    require(hipMemcpyAsync(job.dest, job.source, bytes, hipMemcpyDefault, nullptr) == hipSuccess, "copy");
  require(hipDeviceSynchronize() == hipSuccess, "copy");
}

void check(const Benchmark &benchmark, size_t bytes) {
  std::vector<int> found(bytes / sizeof(int));
  roc_shmem_getmem(found.data(), job.dest, bytes, job.partner);
  for (size_t i = 0; i < found.size(); i++) require(found[i] == benchmark.factor * (int)i, benchmark.name);
}

}  // namespace

int main(int argc, char **argv) {
  roc_shmem_init();
  job.me = roc_shmem_my_pe();
  job.partner = roc_shmem_n_pes() - 1;
  job.source = (int *)roc_shmem_malloc(most_bytes);
  job.dest = (int *)roc_shmem_malloc(most_bytes);
  job.flag = (uint64_t *)roc_shmem_calloc(2, sizeof(uint64_t));
  shared_value = (double *)roc_shmem_malloc(sizeof(double));
  std::vector<int> values(most_bytes / sizeof(int));
  for (size_t i = 0; i < values.size(); i++) values[i] = (int)i;
  roc_shmem_putmem(job.source, values.data(), most_bytes, job.me);
  values.assign(values.size(), -1);

  int units, wave;
  require(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0) == hipSuccess &&
              hipDeviceGetAttribute(&wave, hipDeviceAttributeWarpSize, 0) == hipSuccess,
          "the GPU's attributes");
  for (grid = 1; grid * 2 <= (unsigned)units;) grid *= 2;
  const Benchmark benchmarks[] = {
      {"kernel_p", stream_p, 1, threads, {4}, 1},
      {"kernel_fetch_add", fetch_add, 1, 1, {8}, 0},
      {"kernel_ping_pong", ping_pong, 1, 1, {8}, 0},
      {"kernel_put_quiet", put_thread, 1, 1, {8, 1024}, 1},
      {"kernel_put_quiet_wave", put_wave, 1, (unsigned)wave, {8, 1024, 65536}, 1},
      {"kernel_put_quiet_wg", put_wg, 1, threads, {8, 1024, 65536, most_bytes}, 1},
      {"kernel_put_quiet_grid", put_wg, grid, threads, {most_bytes}, 1},
      {"kernel_barrier_wg", barrier_wg, 1, threads, {0}, 0},
      {"kernel_sum_wg", sum_wg, 1, threads, {4, 8192, most_bytes}, roc_shmem_n_pes()},
  };
  for (const Benchmark &benchmark : benchmarks) {
    if (!is_wanted(benchmark.name, argc, argv)) continue;
    current = &benchmark;
    for (const size_t bytes : benchmark.sizes) {
      roc_shmem_putmem(job.dest, values.data(), bytes, job.me);
      const double time = measure({run, share}, bytes);
      if (benchmark.factor) check(benchmark, bytes);
      if (job.me == 0) print_result(benchmark.name, bytes, "roc_shmem", time);
      roc_shmem_barrier_all();
    }
  }
  if (is_wanted("hipMemcpy", argc, argv)) {
    const double time = measure({copy, share}, most_bytes);
    if (job.me == 0) print_result("kernel_put_quiet_grid", most_bytes, "hipMemcpy", time);
  }
  roc_shmem_finalize();
  return 0;
}
