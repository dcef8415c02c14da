/* Atomics and locks under contention. */
#include "suites.h"

/* Every PE of the team draws tickets from its first PE, in three ways. No ticket may be drawn twice. */
static void check_tickets(shmem_team_t team, shmem_ctx_t ctx, long *counter) {
  enum { DRAWS = 90 };
  const long total = (long)DRAWS * shmem_team_n_pes(team);
  int *drawn = allocate((size_t)DRAWS * n_pes() * sizeof(int), 0);
  for (int i = 0; i < DRAWS; i++) {
    long ticket = 0;
    if (i % 3 == 0) ticket = shmem_ctx_long_atomic_fetch_inc(ctx, counter, 0);
    if (i % 3 == 1) {
      shmem_ctx_long_atomic_fetch_add_nbi(ctx, &ticket, counter, 1, 0);
      shmem_ctx_quiet(ctx);
    }
    if (i % 3 == 2) {
      long seen;
      while ((seen = shmem_ctx_long_atomic_compare_swap(ctx, counter, ticket, ticket + 1, 0)) != ticket) ticket = seen;
    }
    CHECK(ticket >= 0 && ticket < total);
    drawn[ticket]++;
  }
  shmem_sync_all();
  CHECK(!shmem_int_sum_reduce(team, drawn, drawn, total));
  for (long ticket = 0; ticket < total; ticket++) CHECK_EQUAL(drawn[ticket], 1);
  CHECK_EQUAL(shmem_ctx_long_atomic_fetch(ctx, counter, 0), total);
  shmem_free(drawn);
}

static void atomicity_spans_paths(void) {
  static long global_counter;
  long *counters = allocate(2 * sizeof(long), 0);
  shmem_ctx_t shared;
  CHECK(!shmem_team_create_ctx(SHMEM_TEAM_SHARED, 0, &shared));
  check_tickets(SHMEM_TEAM_WORLD, SHMEM_CTX_DEFAULT, &global_counter);
  check_tickets(SHMEM_TEAM_WORLD, SHMEM_CTX_DEFAULT, &counters[0]);
  check_tickets(SHMEM_TEAM_SHARED, shared, &counters[1]);
  shmem_ctx_destroy(shared);
  shmem_free(counters);
}

static void neighbouring_words_take_floods_of_updates(void) {
  enum { ROUNDS = 501 };
  uint32_t *words = allocate(4 * sizeof(uint32_t), 0), bits = 0;
  for (int i = 0; i < ROUNDS; i++) {
    shmem_uint32_atomic_add(&words[0], UINT32_MAX, 0);
    shmem_uint32_atomic_xor(&words[1], 1u << my_pe() % 32, 0);
    shmem_uint32_atomic_inc(&words[2], 0);
  }
  shmem_barrier_all();
  for (int pe = 0; pe < n_pes(); pe++) bits ^= 1u << pe % 32;
  CHECK_EQUAL(shmem_uint32_g(&words[0], 0), (uint32_t)(-ROUNDS * n_pes()));
  CHECK_EQUAL(shmem_uint32_g(&words[1], 0), bits);
  CHECK_EQUAL(shmem_uint32_g(&words[2], 0), ROUNDS * n_pes());
  CHECK_EQUAL(shmem_uint32_g(&words[3], 0), 0);
  shmem_free(words);
}

static void clearing_a_lock_completes_puts(void) {
  enum { ROUNDS = 20 };
  static long global_lock, totals[2];
  long *locks[] = {&global_lock, allocate(sizeof(long), 0)};
  for (int round = 0; round < 2 * ROUNDS; round++) {
    long *total = &totals[round % 2];
    if (round % 8 < 6 || shmem_test_lock(locks[round % 2])) shmem_set_lock(locks[round % 2]);
    shmem_long_p(total, shmem_long_g(total, last_pe()) + 1, last_pe());
    shmem_clear_lock(locks[round % 2]);
  }
  shmem_sync_all();
  for (int i = 0; i < 2; i++) CHECK_EQUAL(shmem_long_g(&totals[i], last_pe()), ROUNDS * n_pes());
  shmem_free(locks[1]);
}

static void test_lock_succeeds_only_when_free(void) {
  static long lock;
  for (int holder = 0; holder < n_pes(); holder++) {
    if (my_pe() == holder) CHECK_EQUAL(shmem_test_lock(&lock), 0);
    shmem_barrier_all();
    if (my_pe() != holder) CHECK_EQUAL(shmem_test_lock(&lock), 1);
    shmem_barrier_all();
    if (my_pe() == holder) shmem_clear_lock(&lock);
    shmem_barrier_all();
  }
}

/* PE 0 holds the lock while the others ask for it one by one. Returns whether they got it in that order. */
static bool served_in_order(bool backwards, long gap_ms) {
  static long lock;
  static int turn, served, in_order;
  const int pes = n_pes(), place = backwards ? (pes - my_pe()) % pes : my_pe();
  const int follower = backwards ? previous_pe() : next_pe();
  turn = served = 0;
  if (place == 0) shmem_set_lock(&lock);
  shmem_barrier_all();
  if (place == 0) shmem_int_atomic_set(&turn, 1, follower);
  shmem_int_wait_until(&turn, SHMEM_CMP_EQ, 1);
  sleep_ms(gap_ms);
  if (place != 0) {
    shmem_int_atomic_set(&turn, 1, follower);
    shmem_quiet();
    shmem_set_lock(&lock);
  }
  in_order = shmem_int_atomic_fetch_inc(&served, 0) == place;
  shmem_clear_lock(&lock);
  shmem_barrier_all();
  CHECK(!shmem_int_min_reduce(SHMEM_TEAM_WORLD, &in_order, &in_order, 1));
  return in_order;
}

/* Nothing shows that a PE has joined the queue, so the next one waits a while: longer, if the machine is busy. */
static void locks_are_first_come_first_served(void) {
  long gap_ms = 4;
  while (!served_in_order(false, gap_ms) || !served_in_order(true, gap_ms) || !served_in_order(false, gap_ms)) {
    gap_ms *= 5;
    CHECK_THAT(gap_ms <= 500, "%s", "the lock is not handed on in the order of arrival");
  }
}

DEFINE_SUITE(atomics, TEST_CASE(atomicity_spans_paths), TEST_CASE(neighbouring_words_take_floods_of_updates),
             TEST_CASE(clearing_a_lock_completes_puts), TEST_CASE(test_lock_succeeds_only_when_free),
             TEST_CASE(locks_are_first_come_first_served))
