/* Waits and tests, and the names that are both a function and a generic. */
#include <sched.h>

#include "suites.h"

static void waits_see_whole_values(void) {
  static uint64_t word = UINT32_MAX;
  static int payload, done;
  shmem_sync_all();
  if (my_pe() == last_pe()) {
    for (int i = 0; i < 500; i++) shmem_uint64_atomic_set(&word, (uint64_t)UINT32_MAX << (i % 2 * 32), 0);
    shmem_int_p(&payload, 42, 0);
    shmem_fence();
    shmem_int_atomic_set(&done, 1, 0);
  }
  if (my_pe() == 0) {
    do {
      /* Half of one value with half of the other is all zeros or all ones. */
      CHECK(!shmem_uint64_test(&word, SHMEM_CMP_EQ, 0) && !shmem_uint64_test(&word, SHMEM_CMP_EQ, UINT64_MAX));
      sched_yield();
    } while (!shmem_int_test(&done, SHMEM_CMP_EQ, 1));
    CHECK_EQUAL(payload, 42);
  }
  shmem_barrier_all();
}

static void check_empty_set(int *variables, size_t count, const int *status) {
  const int values[] = {1, 1, 1};
  size_t indices[] = {9, 9, 9};
  shmem_int_wait_until_all(variables, count, status, SHMEM_CMP_EQ, 1);
  shmem_int_wait_until_all_vector(variables, count, status, SHMEM_CMP_EQ, values);
  CHECK_EQUAL(shmem_int_test_all(variables, count, status, SHMEM_CMP_EQ, 1), 1);
  CHECK_EQUAL(shmem_int_test_all_vector(variables, count, status, SHMEM_CMP_EQ, values), 1);
  CHECK(shmem_int_wait_until_any(variables, count, status, SHMEM_CMP_EQ, 1) == SIZE_MAX);
  CHECK(shmem_int_wait_until_any_vector(variables, count, status, SHMEM_CMP_EQ, values) == SIZE_MAX);
  CHECK(shmem_int_test_any(variables, count, status, SHMEM_CMP_EQ, 1) == SIZE_MAX);
  CHECK(shmem_int_test_any_vector(variables, count, status, SHMEM_CMP_EQ, values) == SIZE_MAX);
  CHECK_EQUAL(shmem_int_wait_until_some(variables, count, indices, status, SHMEM_CMP_EQ, 1), 0);
  CHECK_EQUAL(shmem_int_wait_until_some_vector(variables, count, indices, status, SHMEM_CMP_EQ, values), 0);
  CHECK_EQUAL(shmem_int_test_some(variables, count, indices, status, SHMEM_CMP_EQ, 1), 0);
  CHECK_EQUAL(shmem_int_test_some_vector(variables, count, indices, status, SHMEM_CMP_EQ, values), 0);
}

static void empty_wait_sets(void) {
  static int variables[] = {0, 1, 0};
  check_empty_set(NULL, 0, NULL);
  check_empty_set(variables, 0, NULL);
  check_empty_set(variables, 3, (const int[]){1, -1, 256});

  int status[] = {7, 0, 0};
  size_t indices[3];
  CHECK_EQUAL(shmem_int_wait_until_any(variables, 3, status, SHMEM_CMP_EQ, 0), 2);
  CHECK_EQUAL(shmem_int_wait_until_some(variables, 3, indices, status, SHMEM_CMP_EQ, 0), 1);
  CHECK(indices[0] == 2 && status[0] == 7 && status[1] == 0 && status[2] == 0);
  CHECK_EQUAL(shmem_int_test_some(variables, 3, indices, NULL, SHMEM_CMP_EQ, 0), 2);
}

/* Two sets are polled in turn, which defeats a single cursor that advances by one for each call. */
static void any_is_fair(void) {
  static long variables[] = {1, 1, 0, 1, 1, 1, 0, 1}, others[] = {1, 1};
  unsigned waited = 0, tested = 0, others_seen = 0;
  for (int i = 0; i < 1000; i++) waited |= 1u << shmem_long_wait_until_any(variables, 8, NULL, SHMEM_CMP_EQ, 1);
  for (int i = 0; i < 1000; i++) {
    tested |= 1u << shmem_long_test_any(variables, 8, NULL, SHMEM_CMP_EQ, 1);
    others_seen |= 1u << shmem_long_test_any(others, 2, NULL, SHMEM_CMP_EQ, 1);
  }
  CHECK_EQUAL(waited, 0xbb);
  CHECK_EQUAL(tested, 0xbb);
  CHECK_EQUAL(others_seen, 3);
}

static void waits_collect_every_sender(void) {
  const int pes = n_pes();
  int *flags = allocate(pes * sizeof(int), 0), *status = calloc(pes, sizeof(int));
  sleep_ms(my_pe());
  for (int pe = 0; pe < pes; pe++) shmem_int_atomic_set(&flags[my_pe()], my_pe() + 1, pe);
  for (int i = 0; i < pes; i++) {
    const size_t sender = shmem_int_wait_until_any(flags, pes, status, SHMEM_CMP_NE, 0);
    CHECK(sender < (size_t)pes && !status[sender]);
    CHECK_EQUAL(flags[sender], sender + 1);
    status[sender] = 1;
  }
  free(status);
  shmem_free(flags);
}

static void names_that_are_function_and_generic(void) {
  static long sync[SHMEM_BARRIER_SYNC_SIZE], plain;
  static int64_t fixed;
  static uint64_t signal;
  void (*const active_set_sync)(int, int, int, long *) = shmem_sync;
  void (*const wait_until)(long *, int, long) = shmem_wait_until;
  void (*const signal_add)(uint64_t *, uint64_t, int) = shmem_signal_add;
  void (*const signal_set)(uint64_t *, uint64_t, int) = shmem_signal_set;

  shmem_atomic_set(&fixed, INT64_MIN, next_pe());
  shmem_atomic_set(SHMEM_CTX_DEFAULT, &plain, -3, next_pe());
  shmem_wait_until(&fixed, SHMEM_CMP_LT, 0);
  wait_until(&plain, SHMEM_CMP_LT, 0);
  CHECK(fixed == INT64_MIN && plain == -3);

  signal_set(&signal, 10, next_pe());
  shmem_fence();
  signal_add(&signal, 1, next_pe());
  shmem_signal_add(&signal, 2, next_pe());
  shmem_signal_add(SHMEM_CTX_DEFAULT, &signal, 4, next_pe());
  shmem_quiet();
  CHECK(!shmem_sync(SHMEM_TEAM_WORLD));
  CHECK_EQUAL(shmem_signal_fetch(&signal), 17);
  shmem_sync(0, 0, n_pes(), sync);
  shmem_signal_set(SHMEM_CTX_DEFAULT, &signal, 5, next_pe());
  shmem_quiet();
  active_set_sync(0, 0, n_pes(), sync);
  CHECK_EQUAL(shmem_signal_fetch(&signal), 5);
}

DEFINE_SUITE(waits, TEST_CASE(waits_see_whole_values), TEST_CASE(empty_wait_sets), TEST_CASE(any_is_fair),
             TEST_CASE(waits_collect_every_sender), TEST_CASE(names_that_are_function_and_generic))
