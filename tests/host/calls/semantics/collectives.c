/* What collectives promise about their buffers, and the active-set forms. */
#include <float.h>
#include <math.h>
#include <shmemx.h>

#include "suites.h"

static long shared_sync[SHMEM_SYNC_SIZE];
_Static_assert(SHMEM_SYNC_VALUE == 0, "static pSync arrays start out valid");

static long triangle(long n) { return n * (n + 1) / 2; }

static void broadcast_and_the_roots_dest(void) {
  static int64_t source, by_team, by_set;
  source = 100 + my_pe();
  for (int root = 0; root < n_pes(); root++) {
    by_team = by_set = -1;
    shmem_sync_all();
    CHECK(!shmem_int64_broadcast(SHMEM_TEAM_WORLD, &by_team, &source, 1, root));
    shmem_broadcast64(&by_set, &source, 1, root, 0, 0, n_pes(), shared_sync);
    CHECK_EQUAL(by_team, 100 + root);
    CHECK_EQUAL(by_set, my_pe() == root ? -1 : 100 + root);
  }
}

/* One PE writes its source late, and every PE spoils its source as soon as the call returns. */
static void sources_are_read_only_during_the_call(void) {
  const int pes = n_pes();
  for (size_t count = 1; count < 100000; count *= 300) {
    long *source = allocate(count * pes * sizeof(long), 0), *dest = allocate(count * pes * sizeof(long), 0);
    for (int kind = 0; kind < 5; kind++) {
      shmem_sync_all();
      if (my_pe() == kind % pes) sleep_ms(2);
      for (size_t i = 0; i < count * pes; i++) source[i] = my_pe() + 1;
      if (kind == 0) CHECK(!shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, count, 0));
      if (kind == 1) CHECK(!shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, count));
      if (kind == 2) CHECK(!shmem_long_sum_inscan(SHMEM_TEAM_WORLD, dest, source, count));
      if (kind == 3) CHECK(!shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, count));
      if (kind == 4) CHECK(!shmem_long_alltoall(SHMEM_TEAM_WORLD, dest, source, count));
      memset(source, GUARD, count * pes * sizeof(long));
      const long expected[] = {1, triangle(pes), triangle(my_pe() + 1)};
      for (size_t i = 0; kind < 3 && i < count; i++) CHECK_EQUAL(dest[i], expected[kind]);
      for (size_t i = 0; kind >= 3 && i < count * pes; i++) CHECK_EQUAL(dest[i], i / count + 1);
    }
    shmem_free(dest);
    shmem_free(source);
  }
}

/* Runs of broadcasts from one root let it race ahead of a PE that sleeps. */
static void back_to_back_collectives(void) {
  enum { ROUNDS = 240 };
  static long source;
  const int pes = n_pes();
  long(*dests)[pes] = allocate(ROUNDS * sizeof(*dests), 0);
  for (int round = 0; round < ROUNDS; round++) {
    const int phase = round / 20, root = phase % pes;
    if (round % 20 == 0 && my_pe() == (root + 1) % pes) sleep_ms(2);
    source = 1000L * round + my_pe() + 1;
    switch (phase % 2 ? round % 4 : phase % 4) {
      case 0:
        CHECK(!shmem_long_broadcast(SHMEM_TEAM_WORLD, dests[round], &source, 1, root));
        CHECK_EQUAL(dests[round][0], 1000L * round + root + 1);
        break;
      case 1:
        CHECK(!shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dests[round], &source, 1));
        CHECK_EQUAL(dests[round][0], 1000L * round * pes + triangle(pes));
        break;
      case 2:
        CHECK(!shmem_long_sum_exscan(SHMEM_TEAM_WORLD, dests[round], &source, 1));
        CHECK_EQUAL(dests[round][0], 1000L * round * my_pe() + triangle(my_pe()));
        break;
      default:
        CHECK(!shmem_long_collect(SHMEM_TEAM_WORLD, dests[round], &source, 1));
        for (int pe = 0; pe < pes; pe++) CHECK_EQUAL(dests[round][pe], 1000L * round + pe + 1);
    }
  }
  shmem_free(dests);
}

static void check_sync_is_clean(void) {
  for (int i = 0; i < SHMEM_SYNC_SIZE; i++) CHECK_EQUAL(shared_sync[i], SHMEM_SYNC_VALUE);
}

static void psync_is_restored_and_reusable(void) {
  static int inbox[2];
  for (int round = 1; round <= 50; round++) {
    shmem_int_p(&inbox[round % 2], round, next_pe());
    if (round % 3) {
      shmem_barrier(0, 0, n_pes(), shared_sync);
    } else {
      shmem_quiet();
      shmem_sync(0, 0, n_pes(), shared_sync);
    }
    CHECK_EQUAL(inbox[round % 2], round);
  }
  check_sync_is_clean();
  shmem_barrier_all();
}

/* The standard asks for two pSync arrays here, but real programs use one. */
static void active_sets_reuse_one_psync_at_once(void) {
  enum { ROUNDS = 400 };
  static long sums[ROUNDS], roots[ROUNDS], source, work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
  const int pes = n_pes(), me = my_pe();
  uint64_t random = 2;
  for (int round = 0; round < ROUNDS; round++) {
    const int start = (int)(next_random(&random) % pes), log_stride = (int)(next_random(&random) % 5 / 2);
    const int stride = 1 << log_stride, size = 1 + (int)(next_random(&random) % ((pes - 1 - start) / stride + 1));
    if (me < start || (me - start) % stride || (me - start) / stride >= size) continue;
    const int root = round % size, root_pe = start + root * stride;
    source = 1000L * round + me;
    shmem_long_sum_to_all(&sums[round], &source, 1, start, log_stride, size, work, shared_sync);
    CHECK_EQUAL(sums[round], (1000L * round + start) * size + stride * triangle(size - 1));
    if (round % 2) shmem_barrier(start, log_stride, size, shared_sync);
    shmem_broadcast64(&roots[round], &source, 1, root, start, log_stride, size, shared_sync);
    CHECK_EQUAL(roots[round], me == root_pe ? 0 : 1000L * round + root_pe);
  }
  check_sync_is_clean();
  shmem_barrier_all();
}

/* There are over 300 of them on 19 PEs. */
static void every_active_set_in_turn(void) {
  static long source, sum, work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
  const int pes = n_pes(), me = my_pe();
  source = me;
  for (int log_stride = 0, stride = 1; stride < 2 * pes; log_stride++, stride *= 2) {
    for (int start = me % stride; start <= me; start += stride) {
      for (int size = (me - start) / stride + 1; start + (size - 1) * stride < pes; size++) {
        shmem_sync(start, log_stride, size, shared_sync);
        shmem_long_sum_to_all(&sum, &source, 1, start, log_stride, size, work, shared_sync);
        CHECK_EQUAL(sum, start * size + stride * triangle(size - 1));
      }
    }
  }
  shmem_barrier_all();
}

static void reductions_and_scans_in_place(void) {
  const int me = my_pe();
  for (size_t count = 1; count < 400000; count *= 70) {
    long *data = allocate((count + 1) * sizeof(long), GUARD);
    for (int kind = 0; kind < 3; kind++) {
      for (size_t i = 0; i < count; i++) data[i] = (long)i + me + 1;
      shmem_sync_all();
      CHECK(!(kind == 0   ? shmem_long_sum_reduce
              : kind == 1 ? shmem_long_sum_inscan
                          : shmem_long_sum_exscan)(SHMEM_TEAM_WORLD, data, data, count));
      const long terms = kind == 0 ? n_pes() : kind == 1 ? me + 1 : me;
      for (size_t i = 0; i < count; i++) CHECK_EQUAL(data[i], terms * (long)i + triangle(terms));
      CHECK_BYTES(data + count, sizeof(long), GUARD);
    }
    shmem_free(data);
  }
}

/* A choice of algorithm made from the caller's own count would differ between the PEs. */
static void collect_takes_each_pes_count(void) {
  static const size_t counts[] = {0, 1, 300 * KIB, 13, 5000};
  const size_t room = n_pes() * counts[2] + 1;
  uint8_t *source = allocate(counts[2], 0), *dest = allocate(room, 0);
  for (size_t shift = 0; shift < LENGTH(counts); shift++) {
    memset(dest, GUARD, room);
    fill(source, counts[2], my_pe(), shift);
    shmem_sync_all();
    CHECK(!shmem_collectmem(SHMEM_TEAM_WORLD, dest, source, counts[(my_pe() + shift) % LENGTH(counts)]));
    size_t at = 0;
    for (int pe = 0; pe < n_pes(); pe++) {
      const size_t count = counts[(pe + shift) % LENGTH(counts)];
      CHECK_FILLED(dest + at, count, pe, shift);
      at += count;
    }
    CHECK_BYTES(dest + at, room - at, GUARD);
  }
  shmem_free(dest);
  shmem_free(source);
}

/* The terms differ so much in size that another order of addition rounds differently. */
static float uneven_term(int pe, size_t index) {
  const uint64_t random = mix(pe, index);
  return (float)(1 + random % 1000003) / (float)(1 << (random >> 32) % 20) / 3;
}

static void floats_are_identical_on_every_pe(void) {
  for (size_t count = 3; count < 200000; count *= 40) {
    float *source = allocate(count * sizeof(float), 0), *sum = allocate(count * sizeof(float), 0);
    for (size_t i = 0; i < count; i++) source[i] = uneven_term(my_pe(), i);
    CHECK(!shmem_float_sum_reduce(SHMEM_TEAM_WORLD, sum, source, count));
    for (size_t i = 0; i < count; i += 1 + count / 500) {
      double exact = 0;
      for (int pe = 0; pe < n_pes(); pe++) exact += uneven_term(pe, i);
      CHECK(sum[i] > exact * 0.99999 && sum[i] < exact * 1.00001);
    }
    shmem_sync_all();
    shmem_float_get(source, sum, count, next_pe());
    CHECK(memcmp(source, sum, count * sizeof(float)) == 0);
    shmem_free(sum);
    shmem_free(source);
  }

  /* The two zeros compare equal, so the larger of them depends on the order of the operands. */
  static double zero, largest;
  zero = my_pe() % 2 ? 0.0 : -0.0;
  CHECK(!shmem_double_max_reduce(SHMEM_TEAM_WORLD, &largest, &zero, 1));
  shmem_sync_all();
  const double theirs = shmem_double_g(&largest, next_pe());
  /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are the point. */
  CHECK(memcmp(&theirs, &largest, sizeof(double)) == 0);
}

/* By turns an element is the largest number, the smallest, a large one whose sign depends on the PE, and infinite on
 * one PE. Sums of the third are exact, so its mean does not depend on the order. */
#define CHECK_AVERAGES(name, T, largest, smallest, large)                                                       \
  for (int scatters = 0; scatters < 2; scatters++) {                                                            \
    const size_t total = count * (scatters ? pes : 1);                                                          \
    T *source = malloc(total * sizeof(T)), *mean = malloc(count * sizeof(T));                                   \
    const T terms[] = {largest, smallest, my_pe() < 2 ? large : -large, my_pe() ? 1 : INFINITY};                \
    for (size_t i = 0; i < total; i++) source[i] = terms[i % 4];                                                \
    CHECK(!(scatters ? shmemx_##name##_avg_reduce_scatter : shmemx_##name##_avg_reduce)(SHMEM_TEAM_WORLD, mean, \
                                                                                        source, count));        \
    for (size_t i = 0; i < count; i += 4)                                                                       \
      CHECK_THAT(mean[i] <= largest && mean[i] > largest * 0.99999 && mean[i + 1] == smallest &&                \
                     mean[i + 2] == (T)(pes < 2 ? 1 : 4 - pes) / pes * large && mean[i + 3] == INFINITY,        \
                 "%zu of %s: %g %g %g %g", count, #T, mean[i], mean[i + 1], mean[i + 2], mean[i + 3]);          \
    free(mean);                                                                                                 \
    free(source);                                                                                               \
  }

static void averages_never_overflow(void) {
  const int pes = n_pes();
  for (size_t count = 4; count < 50000; count *= 100) {
    CHECK_AVERAGES(float, float, FLT_MAX, 4 * FLT_TRUE_MIN, 0x1p127f)
    CHECK_AVERAGES(double, double, DBL_MAX, 4 * DBL_TRUE_MIN, 0x1p1023)
    /* These bits are 2^127 as a bfloat16, which is summed as a float. */
    uint16_t *narrow = malloc(count * sizeof *narrow);
    for (size_t i = 0; i < count; i++) narrow[i] = 0x7f00;
    CHECK(!shmemx_bfloat16_avg_reduce(SHMEM_TEAM_WORLD, narrow, narrow, count));
    for (size_t i = 0; i < count; i++) CHECK_EQUAL(narrow[i], 0x7f00);
    free(narrow);
  }
}

DEFINE_SUITE(collectives, TEST_CASE(broadcast_and_the_roots_dest), TEST_CASE(sources_are_read_only_during_the_call),
             TEST_CASE(back_to_back_collectives), TEST_CASE(psync_is_restored_and_reusable),
             TEST_CASE(active_sets_reuse_one_psync_at_once), TEST_CASE(every_active_set_in_turn),
             TEST_CASE(reductions_and_scans_in_place), TEST_CASE(collect_takes_each_pes_count),
             TEST_CASE(floats_are_identical_on_every_pe), TEST_CASE(averages_never_overflow))
