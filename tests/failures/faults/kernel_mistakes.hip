// Mistakes of a kernel on two PEs, built with and without ROC_SHMEM_CHECK. CMakeLists.txt has the message for each.
#include <hip/hip_runtime.h>
#include <roc_shmem/roc_shmem.hpp>

#include "support/check.h"

using namespace rocshmem;

// clang-format off
#define MISTAKES(X) \
  X(hangs) X(names_no_pe) X(names_private_memory) X(leaves_the_heap) X(misaligns_an_atomic) X(uses_no_context) \
  X(overruns) X(overruns_its_source) X(uses_after_free) X(uses_a_stale_context) X(uses_a_stale_team) \
  X(differs_in_kind) X(differs_in_count) X(differs_in_type) X(differs_in_root) X(differs_on_a_stream) \
  X(meets_from_every_lane) X(meets_in_two_collectives) X(streams_differ_in_count) X(streams_differ_in_type) \
  X(streams_differ_in_operator) X(streams_overlap) X(stream_names_the_stack) X(stream_overfills_dest) X(stream_shifts_dest) \
  X(grid_lacks_a_workgroup)
// clang-format on
#define AS_VALUE(name) name,
#define AS_TEXT(name) #name,
enum Mistake { MISTAKES(AS_VALUE) count };

struct Things {
  long *block;  // allocation 1, of eight longs
  long *large, *freed, *private_memory;
  roc_shmem_team_t destroyed;
};

constexpr size_t large_count = 1 << 16;

__device__ void disagree(Mistake mistake, long *block, int me) {
  const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD;
  if (mistake == differs_in_root)
    roc_shmem_long_broadcast(world, block, block + 4, 4, me);
  else if (mistake == differs_in_kind && me == 0)
    roc_shmem_barrier_all();
  else if (mistake == differs_in_type && me == 1)
    roc_shmem_double_sum_reduce(world, (double *)block, (double *)block, 4);
  else
    roc_shmem_long_sum_reduce(world, block, block, mistake == differs_in_count ? 3 + me : 4);
}

__global__ void err(Mistake mistake, Things things) {
  const int me = roc_shmem_my_pe(), other = 1 - me;
  long *block = things.block;
  // PE 1 never comes, so the first of these is still waiting when the second begins.
  if (mistake == meets_in_two_collectives && me == 0 && blockIdx.x == 1) roc_shmem_barrier_all();
  if (mistake == grid_lacks_a_workgroup && blockIdx.x != 2) roc_shmem_barrier_all_grid();
  // Otherwise only the last workgroup errs.
  if (blockIdx.x != 2) return;
  switch (mistake) {
    case hangs:
      block[2] = 4;
      if (me == 0) roc_shmem_long_wait_until(block + 2, ROC_SHMEM_CMP_GE, 5);
      roc_shmem_barrier_all();
      break;
    case names_no_pe: roc_shmem_long_p(block, 1, 2); break;
    case names_private_memory: roc_shmem_long_p(things.private_memory, 1, other); break;
    case leaves_the_heap: roc_shmem_putmem(block, block, (size_t)1 << 40, other); break;
    case misaligns_an_atomic: roc_shmem_long_atomic_add((long *)((char *)block + 4), 1, other); break;
    case uses_no_context: roc_shmem_ctx_long_p(ROC_SHMEM_CTX_INVALID, block, 1, other); break;
    case overruns: roc_shmem_long_put(block + 1, things.large, 8, other); break;
    case overruns_its_source: roc_shmem_long_put(things.large, block + 1, 8, other); break;
    case uses_after_free: *block = roc_shmem_long_g(things.freed, other); break;
    case uses_a_stale_context: {
      roc_shmem_ctx_t stale, successor;
      roc_shmem_wg_ctx_create(0, &stale);
      roc_shmem_wg_ctx_destroy(stale);
      roc_shmem_wg_ctx_create(0, &successor);
      roc_shmem_ctx_long_p(stale, block, 1, other);
      break;
    }
    case uses_a_stale_team: roc_shmem_team_sync(things.destroyed); break;
    case grid_lacks_a_workgroup: break;
    case meets_from_every_lane: roc_shmem_barrier_all(); break;
    case meets_in_two_collectives:
      if (me == 0) disagree(mistake, block, me);
      break;
    default: disagree(mistake, block, me);
  }
  roc_shmem_quiet();
}

struct Blocks {
  static constexpr int most = 12;
  char *start[most];
  size_t bytes[most];
};

__global__ void read_both_ends(Blocks blocks) {
  for (int i = 0; i < Blocks::most; i++) {
    if (!blocks.bytes[i]) continue;
    roc_shmem_char_g(blocks.start[i], 0);
    roc_shmem_char_g(blocks.start[i] + blocks.bytes[i] - 1, 0);
  }
}

// Allocates, resizes and frees at random. Kernels must be allowed every live block throughout.
static void churn() {
  Blocks blocks = {};
  uint64_t seed = 1;
  for (int step = 0; step < 100; step++) {
    const uint64_t i = next_random(&seed) % Blocks::most;
    blocks.bytes[i] = next_random(&seed) % 4 * 300;
    blocks.start[i] = (char *)roc_shmem_realloc(blocks.start[i], blocks.bytes[i]);
    read_both_ends<<<1, 1>>>(blocks);
    CHECK_EQUAL(hipDeviceSynchronize(), hipSuccess);
  }
}

// The job ends some time after the mistake, so this has time to look.
static void watch_beyond(const long *end) {
  hipStream_t stream;
  CHECK_EQUAL(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), hipSuccess);
  for (long beyond = 0; !beyond;) {
    CHECK_EQUAL(hipMemcpyAsync(&beyond, end, sizeof beyond, hipMemcpyDefault, stream), hipSuccess);
    CHECK_EQUAL(hipStreamSynchronize(stream), hipSuccess);
  }
  fprintf(stderr, "a write landed beyond dest\n");
  _Exit(0);
}

static void err_on_a_stream(Mistake mistake, long *large) {
  const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD;
  const int me = roc_shmem_my_pe();
  const size_t count = large_count / 4;
  long *source = large + large_count / 2, local[2];
  hipStream_t streams[2];
  for (hipStream_t &stream : streams) CHECK_EQUAL(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), hipSuccess);
  CHECK_EQUAL(hipMemset(source, 1, 2 * count * sizeof(long)), hipSuccess);
  CHECK_EQUAL(hipDeviceSynchronize(), hipSuccess);
  if (mistake == stream_names_the_stack) {
    roc_shmem_long_sum_reduce_on_stream(world, local, local, 2, nullptr);
  } else if (mistake == stream_shifts_dest) {
    roc_shmem_long_sum_reduce_on_stream(world, source + 1, source, count, nullptr);
  } else if (mistake == stream_overfills_dest) {
    size_t *tables;
    CHECK_EQUAL(hipHostMalloc((void **)&tables, 6 * sizeof(size_t), 0), hipSuccess);
    const size_t values[] = {count / 2, count / 2, 0, count / 2, count, count};
    memcpy(tables, values, sizeof values);
    roc_shmem_long_alltoallv_on_stream(world, large, tables, tables + 2, source, tables + 4, tables + 2, streams[0]);
  } else if (mistake == streams_overlap) {
    // PE 1 never comes, so the first is still waiting when the second begins.
    for (int i = 0; i < 2 && me == 0; i++) roc_shmem_long_sum_reduce_on_stream(world, large + i, source, 1, streams[i]);
  } else if (mistake == streams_differ_in_type && me) {
    roc_shmem_double_sum_reduce_on_stream(world, (double *)large, (double *)source, count, streams[0]);
  } else if (mistake == streams_differ_in_operator && me) {
    roc_shmem_long_max_reduce_on_stream(world, large, source, count, streams[0]);
  } else {
    roc_shmem_long_sum_reduce_on_stream(world, large, source,
                                        mistake == streams_differ_in_count && me ? 2 * count : count, streams[0]);
  }
  if (me == 0) watch_beyond(large + count);
}

int main(int argc, char **argv) {
  CHECK_EQUAL(argc, 2);
  const char *const names[] = {MISTAKES(AS_TEXT)};
  int mistake = 0;
  while (mistake < count && strcmp(argv[1], names[mistake]) != 0) mistake++;
  CHECK(mistake < count);
  roc_shmem_init();
  Things things;
  things.block = (long *)roc_shmem_calloc(8, sizeof(long));
  things.large = (long *)roc_shmem_calloc(large_count, sizeof(long));
  things.freed = (long *)roc_shmem_calloc(8, sizeof(long));
  if (mistake == uses_after_free) churn();
  roc_shmem_free(things.freed);
  CHECK_EQUAL(hipMalloc(&things.private_memory, sizeof(long)), hipSuccess);
  CHECK_EQUAL(roc_shmem_team_split_strided(ROC_SHMEM_TEAM_WORLD, 0, 1, 2, nullptr, 0, &things.destroyed), 0);
  roc_shmem_team_destroy(things.destroyed);
  if (mistake >= streams_differ_in_count && mistake <= stream_shifts_dest)
    err_on_a_stream((Mistake)mistake, things.large);
  else if (mistake == differs_on_a_stream)  // one PE's call is a small one, and the other's a large one
    roc_shmem_long_sum_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, things.large, things.large,
                                        roc_shmem_my_pe() ? large_count : 4, nullptr);
  else
    err<<<3, mistake == meets_from_every_lane ? 2 : 1>>>((Mistake)mistake, things);
  CHECK_EQUAL(hipDeviceSynchronize(), hipSuccess);
  roc_shmem_barrier_all();
  fprintf(stderr, "the mistake went unnoticed\n");
  return 2;
}
