/* Mistakes that must end the job with a message. The case's name picks one; reaching the end of main is the failure. */
#include "common.h"

static long word;

static void put_to_pe_out_of_range(void) { shmem_long_p(&word, 1, 77); }
static void atomic_on_negative_pe(void) { shmem_long_atomic_fetch_inc(&word, -5); }
static void root_out_of_range(void) { shmem_long_broadcast(SHMEM_TEAM_WORLD, &word, &word, 1, 77); }
static void unknown_comparison(void) { shmem_long_wait_until(&word, 77, 0); }

static void pe_outside_the_contexts_team(void) {
  shmem_team_t alone, column;
  shmem_ctx_t ctx;
  CHECK(!shmem_team_split_2d(SHMEM_TEAM_WORLD, 1, NULL, 0, &alone, NULL, 0, &column));
  CHECK(!shmem_team_create_ctx(alone, 0, &ctx));
  shmem_ctx_long_g(ctx, &word, 1);
}

static void put_to_the_stack(void) {
  long stack = 0;
  shmem_long_put(&stack, &word, 1, next_pe());
}

static void get_past_the_heap(void) { shmem_getmem(malloc(64 * MIB), shmem_malloc(8), 64 * MIB, next_pe()); }
static void stride_past_the_globals(void) { shmem_long_iput(&word, (long[]){1, 2}, 1 << 28, 1, 2, next_pe()); }
static void count_that_overflows(void) { shmem_long_put(&word, &word, SIZE_MAX / sizeof(long) + 2, next_pe()); }
static void free_inside_a_block(void) { shmem_free((char *)shmem_malloc(4096) + 1024); }
static void put_before_init(void) { shmem_long_p(&word, 1, 0); }

static void barrier_after_finalize(void) {
  shmem_finalize();
  shmem_barrier_all();
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(put_to_pe_out_of_range),
                                           TEST_CASE(atomic_on_negative_pe),
                                           TEST_CASE(root_out_of_range),
                                           TEST_CASE(unknown_comparison),
                                           TEST_CASE(pe_outside_the_contexts_team),
                                           TEST_CASE(put_to_the_stack),
                                           TEST_CASE(get_past_the_heap),
                                           TEST_CASE(stride_past_the_globals),
                                           TEST_CASE(count_that_overflows),
                                           TEST_CASE(free_inside_a_block),
                                           TEST_CASE(put_before_init),
                                           TEST_CASE(barrier_after_finalize)};
  CHECK_THAT(argc == 2, "%s", "name one case");
  if (!strstr(argv[1], "before_init")) shmem_init();
  RUN_CASES(cases, argc, argv);
  shmem_finalize();
  return 0;
}
