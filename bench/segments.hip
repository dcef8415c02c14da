// Transfers from PE 0 to the last PE, by the kind of segment that they go to. The rows of each kind are timed with the
// fewest segments and with a hundred more, and the first segment's are what they compare with.
#include <roc_shmem/roc_shmem.hpp>
#include <string>
#include <vector>

#include "measure.h"

using namespace rocshmem;

namespace {

constexpr size_t most_bytes = 1 << 20, page = 4096, others = 100;

struct Job {
  int me, partner;
  char *source, *dest;
} job;
double *shared_value;

double share(double value) {
  roc_shmem_double_p(shared_value, value, job.me);
  roc_shmem_barrier_all();
  value = roc_shmem_double_g(shared_value, 0);
  roc_shmem_barrier_all();
  return value;
}

__global__ void p_kernel(Job j, size_t, long operations) {
  for (long i = threadIdx.x; i < operations; i += blockDim.x) roc_shmem_char_p(j.dest, 1, j.partner);
  roc_shmem_quiet_wg();
}

__global__ void put_kernel(Job j, size_t bytes, long operations) {
  for (long i = 0; i < operations; i++) {
    roc_shmem_putmem_nbi_wg(j.dest, j.source, bytes, j.partner);
    roc_shmem_quiet_wg();
  }
}

void finish() {
  roc_shmem_quiet_on_stream(nullptr);
  require(hipDeviceSynchronize() == hipSuccess, "the GPU's work");
}

template <void (*kernel)(Job, size_t, long)>
void in_kernel(size_t bytes, long operations) {
  if (job.me == 0) kernel<<<1, 256>>>(job, bytes, operations);
  finish();
}

void on_stream(size_t bytes, long operations) {
  for (long i = 0; i < operations && job.me == 0; i++)
    roc_shmem_putmem_on_stream(job.dest, job.source, bytes, job.partner, nullptr);
  finish();
}

void by_blocks(size_t bytes, long operations) {
  for (long i = 0; i < operations && job.me == 0; i++)
    roc_shmem_put_blocks_on_stream(job.dest, nullptr, job.source, nullptr, bytes / page, page, job.partner, nullptr);
  finish();
}

void on_host(size_t bytes, long operations) {
  const Job j = job;
  for (long i = 0; i < operations && j.me == 0; i++)
    bytes == 1 ? roc_shmem_char_p(j.dest, 1, j.partner) : roc_shmem_putmem_nbi(j.dest, j.source, bytes, j.partner);
  roc_shmem_quiet();
}

struct Benchmark {
  const char *name;
  void (*run)(size_t, long);
  std::vector<size_t> sizes;
};

struct Target {
  const char *name;
  char *base;
};

void time_each(const std::vector<Target> &targets, const std::string &suffix) {
  const Benchmark benchmarks[] = {{"host_put", on_host, {1, page, most_bytes}},
                                  {"stream_put", on_stream, {page, most_bytes}},
                                  {"stream_blocks", by_blocks, {most_bytes}},
                                  {"kernel_p", in_kernel<p_kernel>, {1}},
                                  {"kernel_put", in_kernel<put_kernel>, {page, most_bytes}}};
  for (const Benchmark &benchmark : benchmarks)
    for (const size_t bytes : benchmark.sizes)
      for (const Target &target : targets) {
        job.dest = target.base;
        std::vector<char> contents(bytes);
        roc_shmem_putmem(job.dest, contents.data(), bytes, job.me);
        const double time = measure({benchmark.run, share}, bytes);
        roc_shmem_getmem(contents.data(), job.dest, bytes, job.partner);
        require(contents == std::vector<char>(bytes, 1), benchmark.name);
        if (job.me == 0) print_result((benchmark.name + suffix).c_str(), bytes, target.name, time);
        roc_shmem_barrier_all();
      }
}

}  // namespace

int main() {
  roc_shmem_init();
  job.me = roc_shmem_my_pe();
  job.partner = roc_shmem_n_pes() - 1;
  shared_value = (double *)roc_shmem_malloc(sizeof(double));
  job.source = (char *)roc_shmem_align(page, most_bytes);
  char *first = (char *)roc_shmem_align(page, most_bytes), *later = (char *)roc_shmem_malloc(64 << 20), *own = nullptr;
  require(later && hipMalloc((void **)&own, most_bytes + others * page) == hipSuccess &&
              hipMemset(job.source, 1, most_bytes) == hipSuccess,
          "allocating; unset ROC_SHMEM_HEAP_SIZE");
  char *const registered = own + others / 2 * page;
  require(roc_shmem_buffer_register_symmetric(registered, most_bytes), "registering");
  finish();

  const std::vector<Target> targets = {{"roc_shmem", first}, {"later_segment", later}, {"registered", registered}};
  time_each(targets, "_among_few");
  for (size_t i = 0; i < others; i++)
    require(roc_shmem_buffer_register_symmetric(own + i * page + (i < others / 2 ? 0 : most_bytes), page),
            "registering");
  time_each(targets, "_among_100");
  roc_shmem_finalize();
  return hipFree(own) != hipSuccess;
}
