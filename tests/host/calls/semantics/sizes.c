/* Every collective, back to back, at sizes that call for different algorithms and on teams of different shapes. */
#include "suites.h"

enum kind { BROADCAST, REDUCE, INSCAN, EXSCAN, FCOLLECT, COLLECT, ALLTOALL, ALLTOALLS, KINDS };

struct shape {
  shmem_team_t team;
  size_t rank, size;
  size_t count, share; /* elements in a whole buffer, and in one PE's part of it */
};

static uint64_t term(enum kind kind, size_t rank, size_t index) {
  return (rank + 1) * 0x9e3779b97f4a7c15u + index * 0x100000001b3u + kind;
}

static int run(enum kind kind, const struct shape *s, uint64_t *dest, const uint64_t *source) {
  switch (kind) {
    case BROADCAST: return shmem_uint64_broadcast(s->team, dest, source, s->count, (int)(s->count % s->size));
    case REDUCE: return shmem_uint64_sum_reduce(s->team, dest, source, s->count);
    case INSCAN: return shmem_uint64_sum_inscan(s->team, dest, source, s->count);
    case EXSCAN: return shmem_uint64_sum_exscan(s->team, dest, source, s->count);
    case FCOLLECT: return shmem_uint64_fcollect(s->team, dest, source, s->share);
    case COLLECT: return shmem_uint64_collect(s->team, dest, source, s->share + s->rank % 2);
    case ALLTOALL: return shmem_uint64_alltoall(s->team, dest, source, s->share);
    default: return shmem_uint64_alltoalls(s->team, dest, source, 2, 2, s->share);
  }
}

/* Writes the elements that the collective must, and no others. */
static void model(enum kind kind, const struct shape *s, uint64_t *dest) {
  if (kind == BROADCAST) {
    for (size_t i = 0; i < s->count; i++) dest[i] = term(kind, s->count % s->size, i);
  } else if (kind <= EXSCAN) {
    const size_t terms = kind == REDUCE ? s->size : s->rank + (kind == INSCAN);
    memset(dest, 0, s->count * sizeof(*dest));
    for (size_t from = 0; from < terms; from++) {
      for (size_t i = 0; i < s->count; i++) dest[i] += term(kind, from, i);
    }
  } else {
    const size_t stride = kind == ALLTOALLS ? 2 : 1, first = kind >= ALLTOALL ? s->rank * s->share : 0;
    for (size_t from = 0, at = 0; from < s->size; from++) {
      const size_t count = s->share + (kind == COLLECT ? from % 2 : 0);
      for (size_t i = 0; i < count; i++) dest[at++ * stride] = term(kind, from, (first + i) * stride);
    }
  }
}

static void check_team(shmem_team_t team, size_t count) {
  const size_t room = 2 * (count + 2 * n_pes()) + 2, bytes = room * sizeof(uint64_t);
  uint64_t *source = allocate(bytes, 0), *dests = allocate(KINDS * bytes, GUARD), *expected = malloc(bytes);
  if (team != SHMEM_TEAM_INVALID) {
    const size_t size = shmem_team_n_pes(team);
    const struct shape shape = {team, shmem_team_my_pe(team), size, count, (count + size - 1) / size};
    for (enum kind kind = 0; kind < KINDS; kind++) {
      uint64_t *dest = dests + kind * room;
      for (size_t i = 0; i < room; i++) source[i] = term(kind, shape.rank, i);
      memset(expected, GUARD, bytes);
      model(kind, &shape, expected + 1);
      CHECK(!run(kind, &shape, dest + 1, source));
      for (size_t i = 0; i < room; i++) {
        CHECK_THAT(dest[i] == expected[i], "kind %d of %zu elements, rank %zu of %zu: element %ld", kind, count,
                   shape.rank, size, (long)i - 1);
      }
    }
  }
  free(expected);
  shmem_free(dests);
  shmem_free(source);
}

static void check_teams(size_t count) {
  shmem_team_t reversed = reversed_team(), all_but_one, row, column;
  CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, n_pes() > 1, 1, n_pes() - (n_pes() > 1), NULL, 0, &all_but_one));
  CHECK(!shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column));
  check_team(SHMEM_TEAM_WORLD, count);
  check_team(SHMEM_TEAM_SHARED, count);
  const shmem_team_t teams[] = {reversed, all_but_one, row, column};
  for (size_t i = 0; i < LENGTH(teams); i++) {
    check_team(teams[i], count);
    shmem_team_destroy(teams[i]);
  }
}

static void small(void) {
  check_teams(1);
  check_teams(29);
}

static void medium(void) { check_teams(5003); }

static void around_powers_of_two(void) {
  for (size_t count = 2; count <= 16 * KIB; count *= 2) {
    check_team(SHMEM_TEAM_WORLD, count);
    check_team(SHMEM_TEAM_WORLD, count + 1);
  }
}

static void large(void) {
  shmem_team_t team;
  CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, last_pe(), -1, n_pes() - (n_pes() > 2), NULL, 0, &team));
  check_team(SHMEM_TEAM_WORLD, 280001);
  check_team(team, 140003);
  shmem_team_destroy(team);
}

DEFINE_SUITE(sizes, TEST_CASE(small), TEST_CASE(medium), TEST_CASE(around_powers_of_two), TEST_CASE(large))
