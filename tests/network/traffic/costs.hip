// What traffic costs: bytes that CPUs read from GPUs, round trips, and the proxies' attention.
#include <chrono>
#include <filesystem>
#include <functional>
#include <vector>

#include "job.hpp"

namespace {

// What this PE's CPU does over the bus while PE 0 acts.
hip_cpu_bus_counts cost_of(const Job &job, const std::function<void()> &action) {
  const hip_cpu_bus_counts before = hip_cpu_bus_count();
  roc_shmem_barrier_all();
  if (job.me == 0) action();
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_barrier_all();
  const hip_cpu_bus_counts after = hip_cpu_bus_count();
  roc_shmem_barrier_all();
  return {after.bytes_read - before.bytes_read, after.flushes - before.flushes};
}

constexpr size_t block = 64, blocks = token / block;
enum Form { contiguous, with_signal, strided, by_layout, forms };

struct Transfer {
  Arena *arena;
  Form form;
  bool is_put;
  char *local;
  size_t bytes;
  roc_shmem_layout_t scattered;
};

// The remote side is every other block, if it is not contiguous.
#define MOVE(t, suffix, ...)                                                                                   \
  do {                                                                                                         \
    const roc_shmem_layout_t byte = roc_shmem_layout_of<char>();                                               \
    char *const dest = (t).arena->dest, *const source = (t).arena->source;                                     \
    if ((t).form == by_layout && (t).is_put)                                                                   \
      roc_shmem_put_layout##suffix(dest, 1, (t).scattered, (t).local, token, byte, __VA_ARGS__);               \
    else if ((t).form == by_layout)                                                                            \
      roc_shmem_get_layout##suffix((t).local, token, byte, source, 1, (t).scattered, __VA_ARGS__);             \
    else if (!(t).is_put)                                                                                      \
      roc_shmem_getmem##suffix((t).local, source, (t).bytes, __VA_ARGS__);                                     \
    else if ((t).form == with_signal)                                                                          \
      roc_shmem_putmem_signal##suffix(dest, (t).local, (t).bytes, &(t).arena->signal, 1, ROC_SHMEM_SIGNAL_SET, \
                                      __VA_ARGS__);                                                            \
    else                                                                                                       \
      roc_shmem_putmem##suffix(dest, (t).local, (t).bytes, __VA_ARGS__);                                       \
  } while (0)

__host__ __device__ void move_alone(const Transfer &t) {
  if (t.form != strided)
    MOVE(t, , 1);
  else if (t.is_put)
    roc_shmem_char_ibput(t.arena->dest, t.local, 2 * block, block, block, blocks, 1);
  else
    roc_shmem_char_ibget(t.local, t.arena->source, block, 2 * block, block, blocks, 1);
}

__global__ void move_by_thread(Transfer t) { move_alone(t); }
__global__ void move_by_workgroup(Transfer t) { MOVE(t, _wg, 1); }

size_t count_in(const char *memory, size_t bytes, char value) {
  std::vector<char> copy(bytes);
  copy_now(copy.data(), memory, bytes);
  return (size_t)std::count(copy.begin(), copy.end(), value);
}

// Returns the bytes that this PE's CPU read.
uint64_t read_for(const Job &job, const Transfer &t, int caller) {
  CHECK_HIP(hipMemset(job.arena->dest, 0, 2 * token));
  CHECK_HIP(hipMemset(t.local, t.is_put, token));
  const uint64_t read = cost_of(job, [&] {
                          if (caller == 0) move_alone(t);
                          if (caller == 1) move_by_thread<<<1, 1>>>(t);
                          if (caller == 2) move_by_workgroup<<<1, 128>>>(t);
                          if (caller == 3) MOVE(t, _on_stream, 1, nullptr);
                        }).bytes_read;
  if (job.me == 1 && t.is_put) CHECK_EQUAL(count_in(job.arena->dest, 2 * token, 1), t.bytes);
  if (job.me == 0 && !t.is_put) CHECK_EQUAL(count_in(t.local, token, 2), t.bytes);
  return read;
}

void no_cpu_reads_a_token() {
  const Job job;
  roc_shmem_layout_t scattered;
  CHECK(roc_shmem_layout_vector(blocks, block, 2 * block, roc_shmem_layout_of<char>(), &scattered) == 0);
  char *own;
  CHECK_HIP(hipMalloc((void **)&own, token));
  for (char *local : {job.arena->dest + large, own})
    for (int form = 0; form < forms; form++)
      for (const bool is_put : {true, false})
        for (int caller = 0; caller < (form == strided ? 2 : 4); caller++)
          for (const size_t bytes : {token, size_t{1024}, size_t{4100}}) {
            if (bytes != token && form != contiguous) continue;
            const uint64_t read = read_for(job, {job.arena, Form(form), is_put, local, bytes, scattered}, caller);
            // Below 4 KiB the CPU reads a buffer that is not on the heap sooner than HIP would copy it.
            const bool is_exempt = local == own && is_put && caller == 0 && (bytes < 4096 || form >= strided);
            CHECK_THAT(!read || is_exempt, "%llu bytes: heap %d, form %d, put %d, caller %d, size %zu",
                       (unsigned long long)read, local != own, form, is_put, caller, bytes);
          }
  CHECK_HIP(hipFree(own));
  roc_shmem_layout_destroy(scattered);
}

template <size_t bytes>
void cpus_read_below_the_threshold() {
  const Job job;
  for (const bool is_put : {true, false})
    CHECK_EQUAL(read_for(job, {job.arena, contiguous, is_put, job.arena->dest + large, bytes, nullptr}, 1),
                job.me == !is_put ? bytes : 0);
}

__host__ __device__ void put_with_signals(Arena *arena, int pe) {
  for (size_t i = 0; i < 64; i++)
    roc_shmem_putmem_signal_nbi(arena->dest + i * bulk, arena->source, bulk, &arena->counter, 1, ROC_SHMEM_SIGNAL_ADD,
                                pe);
  roc_shmem_quiet();
}
__global__ void put_with_signals_kernel(Arena *arena, int pe) { put_with_signals(arena, pe); }

// The link's delay is so long that time is a count of round trips. The least of a few tries leaves out the connection.
void puts_with_signals_share_round_trips() {
  const Job job;
  const char *delay = getenv("TEST_DELAY_MS");
  CHECK(delay);
  const double round_trip = 2e-3 * strtod(delay, nullptr);
  for (int by_kernel = 0; by_kernel < 2 && job.me == 0; by_kernel++) {
    double fewest = 1e9;
    for (int i = 0; i < 3; i++) {
      const auto start = std::chrono::steady_clock::now();
      if (by_kernel)
        put_with_signals_kernel<<<1, 1>>>(job.arena, 1);
      else
        put_with_signals(job.arena, 1);
      CHECK_HIP(hipDeviceSynchronize());
      fewest = std::min(fewest,
                        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / round_trip);
    }
    printf("%s: %.1f round trips\n", by_kernel ? "kernel" : "host", fewest);
    CHECK(fewest >= 1 && fewest < 16);
  }
  roc_shmem_barrier_all();
  if (job.me == 1) CHECK(job.arena->counter == 6 * 64 && count_in(job.arena->dest, 64 * bulk, 1) == 64 * bulk);
}

// PE 1 shares PE 0's node, and PE 2 does not.
template <bool is_direct>
void atomics_in_a_node() {
  const Job job;
  const auto cost = [&](int pe) {
    const uint64_t read = cost_of(job, [&] {
                            put_with_signals_kernel<<<1, 1>>>(job.arena, pe);
                            roc_shmem_uint64_atomic_add(&job.arena->signal, 5, pe);
                          }).bytes_read;
    if (job.me == pe) CHECK(job.arena->counter == 64 && job.arena->signal == 5);
    return job.me == pe ? read : 0;
  };
  CHECK_EQUAL(cost(1), job.me == 1 && !is_direct ? 65 * 8 : 0);
  CHECK_EQUAL(cost(2), job.me == 2 ? 65 * 8 : 0);
}

// How often each proxy thread has gone to sleep.
std::vector<long> sleeps_of_proxies() {
  std::vector<long> sleeps;
  for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(task.path() / "status");
    std::string word, name;
    status >> word >> name;
    while (status >> word && word != "voluntary_ctxt_switches:") continue;
    if (name == "roc_shmem-proxy" && status >> word) sleeps.push_back(std::stol(word));
  }
  return sleeps;
}

template <bool spins>
void idle_proxy() {
  const Job job;
  const long before = sleeps_of_proxies().at(0);
  usleep(300000);
  const long sleeps = sleeps_of_proxies().at(0) - before;
  // One that spins may still meet a lock.
  CHECK_THAT(spins ? sleeps < 10 : sleeps >= 10, "it slept %ld times", sleeps);
}

__global__ void put_on_own_context(Arena *arena, int pe) {
  __shared__ roc_shmem_ctx_t context;
  if (roc_shmem_wg_ctx_create(0, &context)) return;
  for (size_t i = blockIdx.x; i < 64; i += gridDim.x)
    roc_shmem_ctx_putmem_signal_nbi_wg(context, arena->dest + i * bulk, arena->source, bulk, &arena->counter, 1,
                                       ROC_SHMEM_SIGNAL_ADD, pe);
  roc_shmem_wg_ctx_destroy(&context);
}

void three_threads_serve_contexts() {
  const Job job;
  CHECK_EQUAL(sleeps_of_proxies().size(), 3);
  put_on_own_context<<<8, 1>>>(job.arena, 1 - job.me);
  roc_shmem_signal_wait_until(&job.arena->counter, ROC_SHMEM_CMP_EQ, 64);
  CHECK_EQUAL(count_in(job.arena->dest, 64 * bulk, char(2 - job.me)), 64 * bulk);
  CHECK_HIP(hipDeviceSynchronize());
}

CASES(TEST_CASE(no_cpu_reads_a_token), {"cpus_read_1023_bytes", cpus_read_below_the_threshold<1023>},
      {"cpus_read_a_token", cpus_read_below_the_threshold<token>}, TEST_CASE(puts_with_signals_share_round_trips),
      {"atomics_go_to_the_owner", atomics_in_a_node<false>}, {"atomics_stay_on_gpus", atomics_in_a_node<true>},
      {"proxy_spins", idle_proxy<true>}, {"proxy_sleeps", idle_proxy<false>}, TEST_CASE(three_threads_serve_contexts));

}  // namespace
