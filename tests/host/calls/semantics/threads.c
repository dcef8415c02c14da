/* SHMEM_THREAD_MULTIPLE. */
#include <pthread.h>

#include "suites.h"

enum { THREADS = 3, ROUNDS = 30 };

static void run_on_threads(void *(*body)(void *)) {
  pthread_t threads[THREADS];
  for (intptr_t i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, body, (void *)i));
  for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));
  shmem_barrier_all();
}

static long counter;
static uint8_t mailboxes[THREADS][80 * KIB];

static void *communicate(void *argument) {
  const intptr_t thread = (intptr_t)argument;
  uint8_t *local = malloc(sizeof(mailboxes[0]));
  for (int round = 0; round < ROUNDS; round++) {
    const size_t bytes = round % 5 ? 100 : sizeof(mailboxes[0]);
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
    if (round % 2) CHECK(!shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx));
    fill(local, bytes, my_pe(), round * THREADS + thread);
    shmem_ctx_putmem_nbi(ctx, mailboxes[thread], local, bytes, next_pe());
    shmem_ctx_long_atomic_inc(ctx, &counter, 0);
    shmem_ctx_quiet(ctx);
    memset(local, 0, bytes);
    shmem_ctx_getmem_nbi(ctx, local, mailboxes[thread], bytes, next_pe());
    shmem_ctx_quiet(ctx);
    CHECK_FILLED(local, bytes, my_pe(), round * THREADS + thread);
    if (round % 2) shmem_ctx_destroy(ctx);
  }
  free(local);
  return NULL;
}

static void threads_share_and_own_contexts(void) {
  int level = -1;
  shmem_query_thread(&level);
  CHECK_EQUAL(level, SHMEM_THREAD_MULTIPLE);
  run_on_threads(communicate);
  CHECK_EQUAL(shmem_long_atomic_fetch(&counter, 0), THREADS * ROUNDS * n_pes());
}

static shmem_team_t teams[THREADS];

static void *use_own_team(void *argument) {
  static long data[THREADS][4000];
  const intptr_t thread = (intptr_t)argument;
  for (int round = 0; round < ROUNDS; round++) {
    const size_t count = round % 6 ? 2 : LENGTH(data[0]);
    shmem_team_t team = teams[thread];
    if (round % 3 == 0) CHECK(!shmem_team_split_strided(teams[thread], 0, 1, n_pes(), NULL, 0, &team));
    for (size_t i = 0; i < count; i++) data[thread][i] = 1000 * thread + round;
    CHECK(!shmem_team_sync(team));
    CHECK(!shmem_long_sum_reduce(team, data[thread], data[thread], count));
    for (size_t i = 0; i < count; i++) CHECK_EQUAL(data[thread][i], (1000 * thread + round) * n_pes());
    if (round % 3 == 0) shmem_team_destroy(team);
  }
  return NULL;
}

static void teams_run_collectives_at_once(void) {
  for (int i = 0; i < THREADS; i++) teams[i] = reversed_team();
  run_on_threads(use_own_team);
  for (int i = 0; i < THREADS; i++) shmem_team_destroy(teams[i]);
}

/* Only its pSync tells one thread's set from another's. Each PE's threads arrive in an order of its own. */
static void *use_own_active_set(void *argument) {
  static long syncs[THREADS][SHMEM_SYNC_SIZE], work[THREADS][SHMEM_REDUCE_MIN_WRKDATA_SIZE], sums[THREADS];
  const intptr_t thread = (intptr_t)argument;
  sleep_ms(3 * ((thread + my_pe()) % THREADS));
  for (int round = 0; round < ROUNDS; round++) {
    sums[thread] = 1000 * thread + round;
    shmem_sync(0, 0, n_pes(), syncs[thread]);
    shmem_long_sum_to_all(&sums[thread], &sums[thread], 1, 0, 0, n_pes(), work[thread], syncs[thread]);
    CHECK_EQUAL(sums[thread], (1000 * thread + round) * n_pes());
  }
  return NULL;
}

static void active_sets_run_collectives_at_once(void) { run_on_threads(use_own_active_set); }

/* Thread 0 blocks in a wait and thread 1 in a collective, until thread 2 has finished its work on every PE. */
static void *block_or_release(void *argument) {
  static int released, payload;
  const intptr_t thread = (intptr_t)argument;
  if (thread == 2) {
    sleep_ms(5);
    shmem_int_p(&payload, 9, next_pe());
    shmem_barrier_all();
    CHECK_EQUAL(shmem_int_g(&payload, previous_pe()), 9);
    shmem_int_atomic_set(&released, 1, next_pe());
    shmem_quiet();
    return NULL;
  }
  if (thread == 0 || my_pe() == 0) shmem_int_wait_until(&released, SHMEM_CMP_EQ, 1);
  if (thread == 1) CHECK(!shmem_team_sync(teams[0]));
  CHECK_EQUAL(shmem_int_g(&payload, my_pe()), 9);
  return NULL;
}

static void blocked_threads_stall_no_others(void) {
  teams[0] = reversed_team();
  run_on_threads(block_or_release);
  shmem_team_destroy(teams[0]);
}

DEFINE_SUITE(threads, TEST_CASE(threads_share_and_own_contexts), TEST_CASE(teams_run_collectives_at_once),
             TEST_CASE(active_sets_run_collectives_at_once), TEST_CASE(blocked_threads_stall_no_others))
