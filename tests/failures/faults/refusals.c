/* Calls that PE 0 is refused while it goes on, in a job of three PEs or more whose failures return. */
#include <shmemx.h>
#include <unistd.h>

#include "support/check.h"

#define LONG SHMEMX_LAYOUT_OF(long)

static int me;
static long word, sum;
static uint64_t arrived;
static shmem_team_t teams[2];

static void sum_into_null(void *team) { shmem_long_sum_reduce(team, NULL, &word, 1); }
static void free_the_stack(void *unused) { shmem_free(&unused); }
static void put_from_null(void *unused) { shmem_long_put_signal(&word, unused, 1, &arrived, 1, SHMEM_SIGNAL_ADD, 1); }
static void put_to_no_pe(void *unused) {
  (void)unused;
  shmem_long_put_signal(&word, &sum, 1, &arrived, 1, SHMEM_SIGNAL_ADD, -7);
}

static void be_refused(void (*body)(void *), void *argument) {
  const int status = shmemx_try(body, NULL, argument, NULL);
  CHECK(status && status != SHMEMX_ERROR_FAILED);
}

static void check_failure(const char *cause) {
  while (!shmemx_failure()) usleep(1000);
  CHECK_THAT(strstr(shmemx_failure(), cause), "the cause is \"%s\"", shmemx_failure());
}

static void a_collective_is_owed(void) {
  if (me == 0) be_refused(sum_into_null, SHMEM_TEAM_WORLD);
  if (me != 0) CHECK_EQUAL(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &word, 1), SHMEMX_ERROR_FAILED);
  check_failure("a call that PE 0 was refused, shmem_long_sum_reduce");
}

static void a_heap_call_is_owed(void) {
  void *block = shmem_malloc(8);
  if (me == 0) be_refused(free_the_stack, NULL);
  if (me != 0) shmem_free(block);
  check_failure("a call that PE 0 was refused, shmem_free");
}

static void a_signal_is_owed(void) {
  if (me == 0) be_refused(put_to_no_pe, NULL);
  if (me == 2) shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, 9);
  check_failure("PE 2 waits for a call that PE 0 was refused, shmem_long_put_signal");
}

static void a_layouts_signal_is_owed(void) {
  if (me == 0) CHECK(shmemx_put_layout_signal(&word, 1, LONG, &sum, 2, LONG, &arrived, 1, SHMEM_SIGNAL_ADD, 1));
  if (me == 1) shmem_uint64_wait_until(&arrived, SHMEM_CMP_EQ, 9);
  check_failure("PE 1 waits for a call that PE 0 was refused, shmemx_put_layout_signal");
}

/* PE 1 waits for long after a refusal that it had too, and PE 2 after two that PE 0 has made good. */
static void nothing_is_owed(void) {
  CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &teams[0]));
  CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &teams[1]));
  if (me < 2) be_refused(sum_into_null, teams[0]);
  if (me == 0) {
    be_refused(sum_into_null, teams[1]);
    CHECK(!shmem_long_sum_reduce(teams[1], &sum, &word, 1));
    be_refused(put_to_no_pe, NULL);
    shmem_signal_add(&arrived, 1, 2);
    be_refused(put_from_null, NULL);
    sleep(4);
    shmem_signal_add(&arrived, 1, 2);
  }
  if (me == 2) {
    CHECK(!shmem_long_sum_reduce(teams[1], &sum, &word, 1));
    shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, 2);
  }
  if (me < 2) CHECK(!shmem_long_sum_reduce(teams[0], &sum, &word, 1));
  CHECK(!shmem_team_sync(SHMEM_TEAM_WORLD));
}

static void members_disagree(void) {
  CHECK_EQUAL(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &word, me != 0), SHMEMX_ERROR_FAILED);
  check_failure("disagree on the count");
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(nothing_is_owed),          TEST_CASE(a_collective_is_owed),
                                           TEST_CASE(a_heap_call_is_owed),      TEST_CASE(a_signal_is_owed),
                                           TEST_CASE(a_layouts_signal_is_owed), TEST_CASE(members_disagree)};
  for (int i = 1; i < argc; i++) {
    shmem_init();
    me = shmem_my_pe();
    RUN_CASES(cases, 2, argv + i - 1);
    shmem_finalize();
  }
}
