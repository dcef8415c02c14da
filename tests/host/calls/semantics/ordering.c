/* What fence, quiet, barriers and signals order and complete. */
#include <sched.h>

#include "suites.h"

enum { ROOM = 600 * KIB };
static const size_t sizes[] = {8, 1000, 70 * KIB, ROOM};

static void fence_orders_every_path(void) {
  uint8_t *data = allocate(ROOM, 0), *source = allocate(ROOM, 0);
  uint64_t *flag = allocate(sizeof(uint64_t), 0);
  shmem_ctx_t contexts[] = {SHMEM_CTX_DEFAULT, SHMEM_CTX_INVALID};
  CHECK(!shmem_ctx_create(0, &contexts[1]));
  for (uint64_t round = 1; round <= 6 * LENGTH(sizes); round++) {
    const size_t bytes = sizes[round / 6 % LENGTH(sizes)];
    const shmem_ctx_t ctx = contexts[round % 2];
    fill(source, bytes, my_pe(), round);
    shmem_ctx_putmem_nbi(ctx, data, source, bytes, next_pe());
    shmem_ctx_fence(ctx);
    if (round % 3 == 0) shmem_ctx_uint64_atomic_inc(ctx, flag, next_pe());
    if (round % 3 == 1) shmem_ctx_uint64_atomic_set(ctx, flag, round, next_pe());
    if (round % 3 == 2) shmem_ctx_signal_set(ctx, flag, round, next_pe());
    shmem_uint64_wait_until(flag, SHMEM_CMP_EQ, round);
    CHECK_FILLED(data, bytes, previous_pe(), round);
    shmem_ctx_quiet(ctx);
    shmem_sync_all();
  }
  shmem_ctx_destroy(contexts[1]);
  shmem_free(flag);
  shmem_free(source);
  shmem_free(data);
}

/* Small and large writes take different routes, and each must be able to follow the other. */
static void fenced_writes_to_one_place_land_in_order(void) {
  uint64_t *data = allocate(ROOM, 0), *source = allocate(ROOM, 1);
  const size_t last = ROOM / sizeof(uint64_t) - 1;
  for (uint64_t round = 1; round <= 5; round++) {
    shmem_uint64_p(&data[0], round, next_pe());
    shmem_uint64_atomic_set(&data[1], round, next_pe());
    shmem_fence();
    shmem_putmem_nbi(data, source, ROOM, next_pe());
    shmem_fence();
    shmem_uint64_p(&data[last], round, next_pe());
    shmem_uint64_atomic_add(&data[last - 1], round, next_pe());
    shmem_barrier_all();
    CHECK_BYTES(data, ROOM - 2 * sizeof(uint64_t), 1);
    CHECK_EQUAL(data[last], round);
    CHECK_EQUAL(data[last - 1], source[0] + round);
    shmem_sync_all();
  }
  shmem_free(source);
  shmem_free(data);
}

static void quiet_completes_gets_and_fetches(void) {
  static long counter;
  uint8_t *data = allocate(ROOM, 0), *local = malloc(ROOM);
  fill(data, ROOM, my_pe(), 0);
  shmem_sync_all();
  const int pe = next_pe();
  for (size_t round = 0; round < 2 * LENGTH(sizes); round++) {
    long fetched = -1;
    memset(local, 0, ROOM);
    shmem_getmem_nbi(local, data, sizes[round / 2], pe);
    shmem_long_atomic_fetch_inc_nbi(&fetched, &counter, pe);
    if (round % 2) {
      shmem_pe_quiet(&pe, 1);
    } else {
      shmem_quiet();
    }
    CHECK_EQUAL(fetched, round);
    CHECK_FILLED(local, sizes[round / 2], pe, 0);
  }
  free(local);
  shmem_free(data);
}

/* PE 0 writes to one PE and tells another, which reads from the first. A fence would not be enough. */
static void quiet_completes_puts_for_third_parties(void) {
  static uint64_t flag;
  uint8_t *data = allocate(ROOM, 0), *local = malloc(ROOM);
  const int holder = last_pe(), reader = 1 % n_pes();
  for (uint64_t round = 1; round <= LENGTH(sizes); round++) {
    const size_t bytes = sizes[round - 1];
    if (my_pe() == 0) {
      fill(local, bytes, 0, round);
      shmem_putmem_nbi(data, local, bytes, holder);
      shmem_quiet();
      memset(local, 0, bytes);
      shmem_signal_set(&flag, round, reader);
    }
    if (my_pe() == reader) {
      shmem_signal_wait_until(&flag, SHMEM_CMP_EQ, round);
      shmem_getmem(local, data, bytes, holder);
      CHECK_FILLED(local, bytes, 0, round);
    }
    shmem_sync_all();
  }
  free(local);
  shmem_free(data);
}

static void barrier_completes_and_sync_publishes(void) {
  static int stored;
  uint8_t *data = allocate(ROOM, 0), *source = allocate(ROOM, 0);
  for (int round = 0; round < 12; round++) {
    const size_t bytes = sizes[round % LENGTH(sizes)];
    fill(source, bytes, my_pe(), round);
    shmem_putmem_nbi(data, source, bytes, next_pe());
    shmem_barrier_all();
    CHECK_FILLED(data, bytes, previous_pe(), round);
    if (my_pe() == round % n_pes()) sleep_ms(1);
    stored = round + 1;
    if (round % 2) {
      shmem_sync_all();
    } else {
      CHECK(!shmem_team_sync(SHMEM_TEAM_WORLD));
    }
    CHECK_EQUAL(shmem_int_g(&stored, round % n_pes()), round + 1);
  }
  shmem_free(source);
  shmem_free(data);
}

static void signal_covers_its_payload(void) {
  const int pes = n_pes();
  uint8_t *data = allocate((size_t)pes * ROOM, 0), *source = allocate(ROOM, 0);
  uint64_t *signal = allocate(sizeof(uint64_t), 0);
  for (uint64_t round = 1; round <= 2 * LENGTH(sizes); round++) {
    const size_t bytes = sizes[round / 2 % LENGTH(sizes)];
    fill(source, bytes, my_pe(), round);
    for (int pe = 0; pe < pes; pe++) {
      (round % 2 ? shmem_putmem_signal : shmem_putmem_signal_nbi)(data + my_pe() * bytes, source, bytes, signal, 1,
                                                                  SHMEM_SIGNAL_ADD, pe);
    }
    CHECK_EQUAL(shmem_signal_wait_until(signal, SHMEM_CMP_GE, round * pes), round * pes);
    for (int pe = 0; pe < pes; pe++) CHECK_FILLED(data + pe * bytes, bytes, pe, round);
    shmem_barrier_all();
  }
  shmem_free(signal);
  shmem_free(source);
  shmem_free(data);
}

static void signal_wait_returns_the_value_that_held(void) {
  static uint64_t signal;
  enum { LAST = 1001 };
  if (my_pe() == last_pe()) {
    for (uint64_t i = 1; i <= LAST; i++) {
      shmem_signal_set(&signal, i % 2 ? i : 0, 0);
      shmem_fence();
    }
  }
  for (uint64_t seen = 0; my_pe() == 0 && seen != LAST; sched_yield()) {
    seen = shmem_signal_wait_until(&signal, SHMEM_CMP_NE, 0);
    CHECK_EQUAL(seen % 2, 1);
  }
  shmem_barrier_all();
}

static void destroying_a_context_completes_it(void) {
  uint8_t *data = allocate(ROOM, 0), *local = malloc(ROOM);
  for (int with_team = 0; with_team < 2; with_team++) {
    const shmem_team_t team = reversed_team();
    shmem_ctx_t ctx;
    CHECK(!shmem_team_create_ctx(team, 0, &ctx));
    fill(local, ROOM, my_pe(), with_team);
    shmem_ctx_putmem_nbi(ctx, data, local, ROOM, my_pe());
    if (!with_team) shmem_ctx_destroy(ctx);
    if (with_team) shmem_team_destroy(team);
    memset(local, 0, ROOM);
    shmem_sync_all();
    CHECK_FILLED(data, ROOM, last_pe() - my_pe(), with_team);
    if (!with_team) shmem_team_destroy(team);
    shmem_sync_all();
  }
  free(local);
  shmem_free(data);
}

DEFINE_SUITE(ordering, TEST_CASE(fence_orders_every_path), TEST_CASE(fenced_writes_to_one_place_land_in_order),
             TEST_CASE(quiet_completes_gets_and_fetches), TEST_CASE(quiet_completes_puts_for_third_parties),
             TEST_CASE(barrier_completes_and_sync_publishes), TEST_CASE(signal_covers_its_payload),
             TEST_CASE(signal_wait_returns_the_value_that_held), TEST_CASE(destroying_a_context_completes_it))
