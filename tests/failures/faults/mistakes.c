/* Mistakes of a host program on two PEs or more. None of the cases may return; CMakeLists.txt has the message for each.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <shmem.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/check.h"

static int me;
static long *block; /* allocation 1, of eight longs */

static void waits_for_ever(void) {
  block[2] = 4;
  if (me == 0) shmem_long_wait_until(&block[2], SHMEM_CMP_GE, 5);
  shmem_barrier_all();
}

static void skips_a_reduction(void) {
  if (me == 0) shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block + 1, 1);
  pause();
}

static void keeps_a_lock(void) {
  if (me == 1) shmem_set_lock(block);
  shmem_barrier_all();
  if (me == 0) shmem_set_lock(block);
  shmem_finalize();
}

static void differs_in_kind(void) {
  if (me == 0)
    shmem_barrier_all();
  else
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block + 4, 4);
}

static void differs_in_count(void) { shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block + 4, 3 + (size_t)me); }

static void differs_in_type(void) {
  if (me == 0)
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block + 4, 4);
  else
    shmem_double_sum_reduce(SHMEM_TEAM_WORLD, (double *)block, (double *)block + 4, 4);
}

static void differs_in_root(void) { shmem_long_broadcast(SHMEM_TEAM_WORLD, block, block + 4, 4, me); }

static void differs_in_operator(void) {
  (me ? shmem_long_max_reduce : shmem_long_sum_reduce)(SHMEM_TEAM_WORLD, block, block, 4);
}

static void differs_in_stride(void) { shmem_long_alltoalls(SHMEM_TEAM_WORLD, block, block + 4, 1, 1 + me, 1); }

static void scans_nothing(void) { shmem_long_sum_inscan(SHMEM_TEAM_WORLD, block, block, (size_t)me); }

/* The last PE passes fewer elements, which makes it choose the same algorithm or another. */
static void sum_fewer(size_t count) {
  enum { COUNT = 400000 };
  int *data = shmem_calloc(COUNT, sizeof *data);
  shmem_int_sum_reduce(SHMEM_TEAM_WORLD, data, data, me == shmem_n_pes() - 1 ? count : COUNT);
}
static void sums_a_few_less(void) { sum_fewer(399998); }
static void sums_far_less(void) { sum_fewer(2); }

static void changes_a_source(void) {
  static long source[8];
  shmem_long_put_nbi(block, source, 8, 1 - me);
  source[7]++;
  shmem_quiet();
}

static void frees_a_source(void) {
  enum { BYTES = 1 << 20 };
  char *dest = shmem_malloc(BYTES), *source = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  shmem_putmem_nbi(dest, source, BYTES, me);
  munmap(source, BYTES);
  shmem_quiet();
}

/* Only a warning is due: the wait may have shown that the put has arrived, and here it has. */
static void changes_a_source_after_an_answer(void) {
  static uint64_t source[4], arrived, answered;
  shmem_putmem_signal_nbi(block, source, sizeof source, &arrived, 1, SHMEM_SIGNAL_SET, 1 - me);
  shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, 1);
  shmem_signal_set(&answered, 1, 1 - me);
  shmem_signal_wait_until(&answered, SHMEM_CMP_EQ, 1);
  source[0]++;
  exit(0);
}

static void signals_without_a_fence(void) {
  static uint64_t arrived;
  for (int round = 0; round < 5 && me == 0; round++) {
    shmem_long_put(block, block + 4, 4, 1);
    shmem_signal_add(&arrived, 1, 1);
  }
  exit(0);
}

static void fills_a_block_that_is_being_sent_to(void) {
  long *fresh = shmem_malloc(8 * sizeof *fresh);
  memset(fresh, 0, 8 * sizeof *fresh);
  /* The checker looks a little after the put has begun, and a busy machine may hold the owner up for longer. */
  while (me == 0 && shmem_long_g(fresh + 7, 1)) usleep(1000);
  if (me == 0) shmem_long_put(fresh, block, 8, 1);
  exit(0);
}

static void adds_from_both_sides(void) {
  shmem_long_atomic_inc(block, 0);
  exit(0);
}

/* As a framework that loads an extension after init. */
static void loads_kernels_late(void) {
  CHECK_THAT(dlopen(getenv("TEST_PLUGIN"), RTLD_NOW), "%s", dlerror());
  shmem_barrier_all();
  exit(0);
}

/* The last PE makes the first call, and the others the second. */
#define MISMATCH(name, last, others) \
  static void name(void) {           \
    if (me == shmem_n_pes() - 1)     \
      (void)(last);                  \
    else                             \
      (void)(others);                \
  }
MISMATCH(free_meets_malloc, shmem_free(block), shmem_malloc(64))
MISMATCH(free_meets_realloc, shmem_free(block), shmem_realloc(block, 32))
MISMATCH(calloc_meets_malloc, shmem_calloc(8, 8), shmem_malloc(64))
MISMATCH(barrier_meets_malloc, shmem_barrier_all(), shmem_malloc(64))
/* As many bytes as a heap call exchanges. */
MISMATCH(reduction_meets_free, shmem_long_max_reduce(SHMEM_TEAM_WORLD, block, block, 6), shmem_free(block))
MISMATCH(broadcast_meets_barrier, shmem_long_broadcast(SHMEM_TEAM_WORLD, block, block + 4, 4, 0), shmem_barrier_all())
MISMATCH(finalize_meets_free, shmem_finalize(), shmem_free(block))
MISMATCH(free_meets_finalize, shmem_free(block), shmem_finalize())

static void allocates_nothing_on_one_pe(void) {
  shmem_malloc(64 * (size_t)me);
  shmem_barrier_all();
}

/* PE 0's second allocation meets the others' first, and its free then meets their second. */
static void falls_one_allocation_behind(void) {
  shmem_calloc((size_t)me, 8);
  shmem_free(shmem_calloc(1, 8));
}

static void frees_another_block(void) {
  long *second = shmem_malloc(64);
  shmem_free(me ? second : block);
}

static void overruns(void) {
  const long source[8] = {0};
  shmem_long_put(block + 1, source, 8, 1 - me);
}

static void uses_after_free(void) {
  shmem_free(block);
  shmem_long_g(block, 1 - me);
}

static void frees_twice(void) {
  shmem_free(block);
  shmem_free(block);
}

static void misaligns_an_atomic(void) { shmem_long_atomic_add((long *)((char *)block + 4), 1, 1 - me); }

static void uses_a_stale_context(void) {
  shmem_ctx_t stale, successor;
  CHECK_EQUAL(shmem_ctx_create(0, &stale), 0);
  shmem_ctx_destroy(stale);
  CHECK_EQUAL(shmem_ctx_create(0, &successor), 0);
  shmem_ctx_long_p(stale, block, 1, 1 - me);
}

static void uses_a_stale_team(void) {
  shmem_team_t stale, successor;
  CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &stale), 0);
  shmem_team_destroy(stale);
  CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &successor), 0);
  shmem_team_sync(stale);
}

static void names_no_pe(void) { shmem_long_p(block, 1, 2); }

static void names_the_stack(void) {
  long local = 0;
  shmem_long_p(&local, 1, 1 - me);
}

static void *meet(void *unused) {
  shmem_barrier_all();
  return unused;
}

/* PE 1 never comes, so the first thread is still waiting when the second begins. */
static void meets_on_two_threads(void) {
  pthread_t thread;
  if (me == 1) shmem_long_wait_until(block, SHMEM_CMP_NE, 0);
  CHECK_EQUAL(pthread_create(&thread, NULL, meet, NULL), 0);
  meet(NULL);
}

/* These two are no mistakes, and end well. */
static void is_only_slow(void) {
  if (me == 0) shmem_long_wait_until(block, SHMEM_CMP_NE, 0);
  if (me == 1) {
    sleep(2);
    shmem_long_p(block, 1, 0);
  }
  shmem_finalize();
  exit(0);
}

static void does_nothing(void) {
  shmem_finalize();
  exit(0);
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(waits_for_ever),
                                           TEST_CASE(skips_a_reduction),
                                           TEST_CASE(keeps_a_lock),
                                           TEST_CASE(differs_in_kind),
                                           TEST_CASE(differs_in_count),
                                           TEST_CASE(differs_in_type),
                                           TEST_CASE(differs_in_root),
                                           TEST_CASE(differs_in_operator),
                                           TEST_CASE(differs_in_stride),
                                           TEST_CASE(scans_nothing),
                                           TEST_CASE(sums_a_few_less),
                                           TEST_CASE(sums_far_less),
                                           TEST_CASE(changes_a_source),
                                           TEST_CASE(frees_a_source),
                                           TEST_CASE(changes_a_source_after_an_answer),
                                           TEST_CASE(signals_without_a_fence),
                                           TEST_CASE(fills_a_block_that_is_being_sent_to),
                                           TEST_CASE(adds_from_both_sides),
                                           TEST_CASE(loads_kernels_late),
                                           TEST_CASE(overruns),
                                           TEST_CASE(uses_after_free),
                                           TEST_CASE(frees_twice),
                                           TEST_CASE(misaligns_an_atomic),
                                           TEST_CASE(uses_a_stale_context),
                                           TEST_CASE(uses_a_stale_team),
                                           TEST_CASE(names_no_pe),
                                           TEST_CASE(names_the_stack),
                                           TEST_CASE(is_only_slow),
                                           TEST_CASE(does_nothing),
                                           TEST_CASE(meets_on_two_threads),
                                           TEST_CASE(free_meets_malloc),
                                           TEST_CASE(free_meets_realloc),
                                           TEST_CASE(calloc_meets_malloc),
                                           TEST_CASE(barrier_meets_malloc),
                                           TEST_CASE(reduction_meets_free),
                                           TEST_CASE(broadcast_meets_barrier),
                                           TEST_CASE(finalize_meets_free),
                                           TEST_CASE(free_meets_finalize),
                                           TEST_CASE(allocates_nothing_on_one_pe),
                                           TEST_CASE(falls_one_allocation_behind),
                                           TEST_CASE(frees_another_block)};
  CHECK_EQUAL(argc, 2);
  shmem_init();
  me = shmem_my_pe();
  block = shmem_calloc(8, sizeof *block);
  RUN_CASES(cases, argc, argv);
  fprintf(stderr, "the mistake went unnoticed\n");
  return 2;
}
