// A program in NVSHMEM's style, with a case for each group of calls.
#include <nvshmem.h>
#include <nvshmemx.h>
#include <unistd.h>

#include <vector>

#include "support/check_hip.hpp"

namespace {

constexpr int length = 300, threads = 128;
struct Job {
  int me, n, next, previous;
  int *source, *dest;
  uint64_t *signals;
} job;
hipStream_t stream;

__host__ __device__ int element(int pe, int i) { return 1000 * pe + i + 1; }

void finish() {
  nvshmemx_barrier_all_on_stream(stream);
  CHECK_HIP(hipStreamSynchronize(stream));
}

void reset() {
  std::vector<int> values(length * job.n);
  for (size_t i = 0; i < values.size(); i++) values[i] = element(job.me, (int)i);
  copy_now(job.source, values.data(), values.size() * sizeof(int));
  CHECK_HIP(hipMemset(job.dest, 0, values.size() * sizeof(int)));
  CHECK_HIP(hipMemset(job.signals, 0, 8 * sizeof(uint64_t)));
  CHECK_HIP(hipDeviceSynchronize());
  nvshmem_barrier_all();
}

// `calls` must leave `expected(i)` in the first `count` elements of dest, and nothing after them.
template <class Calls, class Expected>
void check(int count, Calls calls, Expected expected) {
  reset();
  calls();
  finish();
  std::vector<int> found(length * job.n);
  copy_now(found.data(), job.dest, found.size() * sizeof(int));
  for (int i = 0; i < (int)found.size(); i++) CHECK_EQUAL(found[i], i < count ? expected(i) : 0);
}

int from_previous(int i) { return element(job.previous, i); }
int every_third_from_previous(int i) { return i % 3 ? 0 : element(job.previous, i / 3 * 2); }
int sum_of(int i) { return 1000 * job.n * (job.n - 1) / 2 + job.n * (i + 1); }

#define ON(kernel, ...) [&] { kernel<<<1, threads, 0, stream>>>(job, __VA_ARGS__); }

__global__ void transfer(Job j, int form) {
  const bool is_first_warp = threadIdx.x < (unsigned)warpSize;
  if (form == 0) nvshmemx_int_put_block(j.dest, j.source, length, j.next);
  if (form == 1) nvshmemx_getmem_nbi_block(j.dest, j.source, length * sizeof(int), j.previous);
  if (form == 2 && is_first_warp) nvshmemx_put32_nbi_warp(j.dest, j.source, length, j.next);
  if (form == 3 && is_first_warp) nvshmemx_int_get_warp(j.dest, j.source, length, j.previous);
  for (int i = (int)threadIdx.x; i < length; i += threads) {
    if (form == 4) nvshmem_int_p(j.dest + i, j.source[i], j.next);
    if (form == 5) j.dest[i] = nvshmem_int_g(j.source + i, j.previous);
  }
  if (form == 6) nvshmemx_int_iput_block(j.dest, j.source, 3, 2, length / 3, j.next);
  if (form == 7 && is_first_warp) nvshmemx_iget32_warp(j.dest, j.source, 3, 2, length / 3, j.previous);
  nvshmem_quiet();
}

void transfers() {
  for (int form = 0; form < 8; form++)
    check(length, ON(transfer, form), form < 6 ? from_previous : every_third_from_previous);
  check(
      length, [] { nvshmem_int_put(job.dest, job.source, length, job.next), nvshmem_fence(), nvshmem_quiet(); },
      from_previous);
  CHECK(nvshmem_ptr(job.dest, job.me) == job.dest);
  CHECK(!nvshmemx_mc_ptr(NVSHMEMX_TEAM_NODE, job.dest));
}

__global__ void update(Job j, int pe) {
  nvshmem_int_atomic_inc(j.dest, pe);
  nvshmem_int_atomic_fetch_add(j.dest + 1, 2, pe);
  nvshmem_uint_atomic_or((unsigned *)j.dest + 2, 1u << threadIdx.x % 8, pe);
  if (nvshmem_int_atomic_compare_swap(j.dest + 3, 0, 7, pe) == 0) nvshmem_int_atomic_add(j.dest + 4, 1, pe);
}

void atomics() {
  const int expected[] = {threads, 2 * threads, 255, 7, 1};
  check(5, ON(update, job.next), [&](int i) { return expected[i]; });
}

// What has come is copied on, so that dest is right only if the wait has waited.
__global__ void pass_on(Job j, int form) {
  int *staged = j.source + length;
  if (form == 0) nvshmemx_int_put_signal_nbi_block(staged, j.source, length, j.signals, 3, NVSHMEM_SIGNAL_SET, j.next);
  if (form == 1) nvshmemx_int_put_block(staged, j.source, length, j.next);
  if (threadIdx.x) return;
  if (form == 1) nvshmem_fence(), nvshmemx_signal_op(j.signals, 3, NVSHMEM_SIGNAL_ADD, j.next);
  const bool has_come = form == 0 ? nvshmem_signal_wait_until(j.signals, NVSHMEM_CMP_GE, 1) == 3
                                  : nvshmem_uint64_wait_until_any(j.signals, 4, nullptr, NVSHMEM_CMP_EQ, 3) == 0;
  if (has_come && nvshmem_uint64_test(j.signals, NVSHMEM_CMP_GT, 2) && nvshmem_signal_fetch(j.signals) == 3)
    for (int i = 0; i < length; i++) j.dest[i] = staged[i];
}

void waits_and_signals() {
  for (int form = 0; form < 2; form++) check(length, ON(pass_on, form), from_previous);
}

// Only the first `lanes` threads call a `_warp` form.
__global__ void collect(Job j, int form, unsigned lanes) {
  if (form == 0) nvshmemx_int_broadcast_block(NVSHMEM_TEAM_WORLD, j.dest, j.source, length, 1);
  if (form == 1) nvshmemx_int_sum_reducescatter_block(NVSHMEM_TEAM_WORLD, j.dest, j.source, length);
  if (form == 2 && threadIdx.x < lanes) nvshmemx_int_sum_reduce_warp(NVSHMEM_TEAM_WORLD, j.dest, j.source, length);
  if (form == 3 && threadIdx.x < lanes) nvshmemx_int_fcollect_warp(NVSHMEM_TEAM_WORLD, j.dest, j.source, length);
  if (threadIdx.x < lanes) nvshmemx_barrier_all_warp();
  __syncthreads();
  if (nvshmemx_team_sync_block(NVSHMEMX_TEAM_NODE)) j.dest[0] = -1;
}

int from_root(int i) { return element(1, i); }
int own_sum(int i) { return sum_of(job.me * length + i); }
int gathered(int i) { return element(i / length, i % length); }

void collectives() {
  int device, wavefront;
  CHECK_HIP(hipGetDevice(&device));
  CHECK_HIP(hipDeviceGetAttribute(&wavefront, hipDeviceAttributeWarpSize, device));
  check(length, ON(collect, 0, wavefront), from_root);
  check(length, ON(collect, 1, wavefront), own_sum);
  for (const unsigned lanes : {32, wavefront}) {
    check(length, ON(collect, 2, lanes), sum_of);
    check(length * job.n, ON(collect, 3, lanes), gathered);
  }
  check(
      length, [] { CHECK(!nvshmem_int_broadcast(NVSHMEM_TEAM_WORLD, job.dest, job.source, length, 1)); }, from_root);
  check(
      length, [] { CHECK(!nvshmem_int_sum_reducescatter(NVSHMEM_TEAM_WORLD, job.dest, job.source, length)); }, own_sum);
}

void teams() {
  nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
  nvshmem_team_t evens;
  CHECK(!nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 2, (job.n + 1) / 2, &config, 0, &evens));
  CHECK((evens == NVSHMEM_TEAM_INVALID) == (job.me % 2 == 1));
  CHECK_EQUAL(nvshmem_barrier(evens), -(job.me % 2));
  if (job.me % 2) return;
  CHECK_EQUAL(nvshmem_team_translate_pe(evens, nvshmem_team_my_pe(evens), NVSHMEM_TEAM_WORLD), job.me);
  nvshmem_team_destroy(evens);
}

// Each 32 threads have a part, except that the last `idle` such warps do nothing.
__global__ void by_warps(Job j, int form, int idle) {
  constexpr int part = length / (threads / 32);
  const int warp = (int)threadIdx.x / 32, first = warp * part;
  if (warp >= threads / 32 - idle) return;
  if (form == 0) nvshmemx_int_put_nbi_warp(j.dest + first, j.source + first, part, j.next);
  if (form == 1) nvshmemx_int_get_warp(j.dest + first, j.source + first, part, j.previous);
  if (form == 2) nvshmemx_int_iput_warp(j.dest + first, j.source + first, 1, 1, part, j.next);
  if (form == 3)
    nvshmemx_int_put_signal_warp(j.dest + first, j.source + first, part, j.signals, 1, NVSHMEM_SIGNAL_ADD, j.next);
}

void warps_of_32() {
  for (int idle = 0; idle < 2; idle++) {
    for (int form = 0; form < 4; form++) check(length / 4 * (4 - idle), ON(by_warps, form, idle), from_previous);
    CHECK_EQUAL(nvshmem_signal_fetch(job.signals), 4 - idle);
  }
}

__global__ void disagree(Job j, int pe) { nvshmemx_int_put_warp(j.dest + threadIdx.x, j.source, 1, pe); }

void lanes_of_a_warp_disagree() { check(0, ON(disagree, job.next), from_previous); }

void streams() {
  int *const dest = job.dest, *const source = job.source, *const staged = source + length;
  check(
      length, [&] { nvshmemx_put32_on_stream(dest, source, length, job.next, stream); }, from_previous);
  check(
      length, [&] { nvshmemx_get128_nbi_on_stream(dest, source, length / 4, job.previous, stream); }, from_previous);
  check(
      length, [&] { nvshmemx_int_iput_on_stream(dest, source, 3, 2, length / 3, job.next, stream); },
      every_third_from_previous);
  check(
      length, [&] { nvshmemx_iget32_on_stream(dest, source, 3, 2, length / 3, job.previous, stream); },
      every_third_from_previous);
  check(
      length, [&] { CHECK(!nvshmemx_int_broadcast_on_stream(NVSHMEM_TEAM_WORLD, dest, source, length, 1, stream)); },
      from_root);
  check(
      length,
      [&] { CHECK(!nvshmemx_int_sum_reducescatter_on_stream(NVSHMEM_TEAM_WORLD, dest, source, length, stream)); },
      own_sum);
  check(
      2,
      [&] {
        for (int i = 0; i < 2; i++) nvshmemx_int_p_on_stream(dest + i, element(job.me, i), job.next, stream);
        CHECK_EQUAL(nvshmemx_int_g_on_stream(dest + 1, job.next, stream), element(job.me, 1));
      },
      from_previous);

  // The first signal is left out, and the last follows the data.
  int *status;
  uint64_t *values;
  CHECK_HIP(hipHostMalloc(&status, 3 * sizeof *status));
  CHECK_HIP(hipHostMalloc(&values, 3 * sizeof *values));
  for (int i = 0; i < 3; i++) status[i] = !i, values[i] = 5 + i;
  for (const bool is_vector : {false, true})
    check(
        length,
        [&] {
          nvshmemx_signal_op_on_stream(job.signals + 1, 6, NVSHMEM_SIGNAL_SET, job.next, stream);
          if (job.me == 0) usleep(20000);
          nvshmemx_int_put_signal_on_stream(staged, source, length, job.signals + 2, 7, NVSHMEM_SIGNAL_ADD, job.next,
                                            stream);
          if (is_vector)
            nvshmemx_uint64_wait_until_all_vector_on_stream(job.signals, 3, status, NVSHMEM_CMP_EQ, values, stream);
          else
            nvshmemx_uint64_wait_until_all_on_stream(job.signals + 1, 2, nullptr, NVSHMEM_CMP_GT, 5, stream);
          nvshmemx_int_get_on_stream(dest, staged, length, job.me, stream);
        },
        from_previous);
  CHECK_HIP(hipHostFree(status));
  CHECK_HIP(hipHostFree(values));
}

__global__ void count_blocks(Job j) {
  if (threadIdx.x == 0) nvshmem_int_atomic_inc(j.dest, j.me);
}

void launches() {
  void *arguments[] = {&job};
  int most = 0;
  CHECK(!nvshmemx_collective_launch_query_gridsize((const void *)count_blocks, threads, arguments, 0, &most));
  for (const int grid : {1, 0})
    check(
        1, [&] { CHECK(!nvshmemx_collective_launch((const void *)count_blocks, grid, threads, arguments, 0, stream)); },
        [&](int) { return grid ? grid : most; });
  CHECK(nvshmemx_collective_launch(count_blocks, most + 1, threads, arguments, 0, stream));
}

void registration() {
  const size_t bytes = 2 << 20;
  int *buffer;
  CHECK_HIP(hipMalloc(&buffer, bytes));
  CHECK(!nvshmemx_buffer_register(buffer, bytes));
  for (const int pe : {job.previous, job.me})
    check(
        length,
        [&] {
          CHECK_HIP(hipMemsetAsync(buffer, 0, bytes, stream));
          nvshmemx_int_iget_on_stream(buffer, job.source, 3, 2, length / 3, pe, stream);
          nvshmemx_int_iput_on_stream(job.dest, buffer, 1, 1, length, pe == job.me ? job.next : job.me, stream);
        },
        every_third_from_previous);
  CHECK(!nvshmemx_buffer_unregister(buffer));
  int *symmetric = (int *)nvshmemx_buffer_register_symmetric(buffer, bytes, 0);
  CHECK(symmetric);
  check(
      length,
      [&] {
        nvshmemx_int_put_on_stream(symmetric, job.source, length, job.next, stream);
        CHECK(!nvshmemx_barrier_on_stream(NVSHMEM_TEAM_WORLD, stream));
        CHECK_HIP(hipMemcpyAsync(job.dest, buffer, length * sizeof(int), hipMemcpyDefault, stream));
      },
      from_previous);
  CHECK(!nvshmemx_buffer_unregister_symmetric(symmetric, bytes));
  CHECK_HIP(hipFree(buffer));
}

}  // namespace

int main(int argc, char **argv) {
  CHECK_EQUAL(nvshmemx_init_status(), NVSHMEM_STATUS_NOT_INITIALIZED);
  nvshmem_init();
  CHECK_EQUAL(nvshmemx_init_status(), NVSHMEM_STATUS_IS_INITIALIZED);
  int gpus;
  CHECK_HIP(hipGetDeviceCount(&gpus));
  CHECK_HIP(hipSetDevice(nvshmem_team_my_pe(NVSHMEMX_TEAM_NODE) % gpus));
  CHECK_HIP(hipStreamCreate(&stream));
  const int me = nvshmem_my_pe(), n = nvshmem_n_pes();
  job = {me,
         n,
         (me + 1) % n,
         (me + n - 1) % n,
         (int *)nvshmem_malloc(sizeof(int) * length * n),
         (int *)nvshmem_align(64, sizeof(int) * length * n),
         (uint64_t *)nvshmem_calloc(8, sizeof(uint64_t))};
  const test_case cases[] = {
      TEST_CASE(transfers), TEST_CASE(atomics),     TEST_CASE(waits_and_signals),        TEST_CASE(collectives),
      TEST_CASE(teams),     TEST_CASE(warps_of_32), TEST_CASE(lanes_of_a_warp_disagree), TEST_CASE(streams),
      TEST_CASE(launches),  TEST_CASE(registration)};
  RUN_CASES(cases, argc, argv);
  CHECK_HIP(hipStreamDestroy(stream));
  nvshmem_finalize();
}
