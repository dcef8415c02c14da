/* Buffers that overlap. Every call gives what it would if its source had been copied first. */
#include <shmemx.h>

#include "suites.h"

#define LONG SHMEMX_LAYOUT_OF(long)

/* The heap may be out of the CPU's reach, so it is filled and read by the library. */
struct arena {
  size_t bytes;
  long *heap, *before, *found, *expected;
};

static struct arena make_arena(size_t count) {
  const size_t bytes = count * sizeof(long);
  const struct arena arena = {bytes, shmem_malloc(bytes), malloc(bytes), malloc(bytes), malloc(bytes)};
  fill(arena.before, bytes, my_pe(), count);
  return arena;
}

static void reset(const struct arena *arena) {
  memcpy(arena->expected, arena->before, arena->bytes);
  shmem_putmem(arena->heap, arena->before, arena->bytes, my_pe());
  shmem_barrier_all();
}

static bool is_as_expected(const struct arena *arena) {
  shmem_barrier_all();
  shmem_getmem(arena->found, arena->heap, arena->bytes, my_pe());
  return memcmp(arena->found, arena->expected, arena->bytes) == 0;
}

static void free_arena(const struct arena *arena) {
  shmem_free(arena->heap);
  free(arena->before);
  free(arena->found);
  free(arena->expected);
}

enum { COLLECTIVES = 9 };

static int collective(int kind, long *dest, const long *source, size_t count) {
  const shmem_team_t team = SHMEM_TEAM_WORLD;
  const size_t share = count / n_pes() + 1;
  switch (kind) {
    case 0: return shmem_long_sum_reduce(team, dest, source, count);
    case 1: return shmem_long_sum_inscan(team, dest, source, count);
    case 2: return shmem_long_sum_exscan(team, dest, source, count);
    case 3: return shmemx_long_sum_reduce_scatter(team, dest, source, share);
    case 4: return shmem_long_broadcast(team, dest, source, count, last_pe());
    case 5: return shmem_long_fcollect(team, dest, source, share);
    case 6: return shmem_long_collect(team, dest, source, share - my_pe() % 2);
    case 7: return shmem_long_alltoall(team, dest, source, share);
    default: return shmem_long_alltoalls(team, dest, source, 2, 1, share / 2);
  }
}

/* The same call with separate buffers gives the expected result. */
static void shifted_collectives(void) {
  for (size_t count = 9; count < 100000; count *= 95) {
    const size_t share = count / n_pes() + 1, middle = share + 1;
    const struct arena arena = make_arena(3 * (count + n_pes() + 2));
    const ptrdiff_t shifts[] = {1, -1, (ptrdiff_t)share, -(ptrdiff_t)share};
    for (size_t i = 0; i < COLLECTIVES * LENGTH(shifts); i++) {
      const int kind = (int)(i % COLLECTIVES);
      const ptrdiff_t shift = shifts[i / COLLECTIVES];
      reset(&arena);
      CHECK(!collective(kind, arena.expected + middle + shift, arena.before + middle, count));
      CHECK(!collective(kind, arena.heap + middle + shift, arena.heap + middle, count));
      CHECK_THAT(is_as_expected(&arena), "kind %d of %zu elements, shifted by %td", kind, count, shift);
    }
    free_arena(&arena);
  }
}

enum { PUT, GET, SIGNALLED, ATTACHED_PUT, ATTACHED_GET, STRIDED_PUT, STRIDED_GET, TRANSFERS };

static void shifted_transfers(void) {
  static uint64_t signal;
  for (size_t count = 5; count < 10000; count *= 600) {
    const struct arena arena = make_arena(2 * count + 4);
    shmemx_attachment_t handle;
    CHECK(!shmemx_attach(arena.heap, arena.bytes, &handle));
    for (int i = 0; i < 2 * TRANSFERS; i++) {
      const int kind = i / 2, me = my_pe(), to = i % 2 ? 0 : 2, from = 2 - to, stride = kind >= STRIDED_PUT ? 2 : 1;
      long *dest = arena.heap + to, *source = arena.heap + from;
      reset(&arena);
      for (size_t k = 0; k < count; k++) arena.expected[to + k * stride] = arena.before[from + k * stride];
      if (kind == PUT) shmem_long_put_nbi(dest, source, count, me);
      if (kind == GET) shmem_long_get_nbi(dest, source, count, me);
      if (kind == SIGNALLED) shmem_long_put_signal(dest, source, count, &signal, 1, SHMEM_SIGNAL_SET, me);
      if (kind == ATTACHED_PUT) CHECK(!shmemx_attached_put(&handle, to * sizeof(long), source, count * sizeof(long)));
      if (kind == ATTACHED_GET) CHECK(!shmemx_attached_get(dest, &handle, from * sizeof(long), count * sizeof(long)));
      if (kind == STRIDED_PUT) shmem_long_iput(dest, source, 2, 2, count, me);
      if (kind == STRIDED_GET) shmem_long_iget(dest, source, 2, 2, count, me);
      CHECK_THAT(is_as_expected(&arena), "kind %d of %zu elements, from %d to %d", kind, count, from, to);
    }
    CHECK(!shmemx_detach(&handle));
    free_arena(&arena);
  }
}

/* Strides of either sign make sides that are reversed, shifted or interleaved. */
static void layouts_in_one_array(void) {
  enum { COUNT = 7, MIDDLE = 4 * COUNT };
  const struct arena arena = make_arena(2 * MIDDLE);
  uint64_t random = 1;
  for (int round = 0; round < 60; round++) {
    ptrdiff_t strides[2], starts[2];
    shmemx_layout_t layouts[2];
    for (int side = 0; side < 2; side++) {
      strides[side] = (ptrdiff_t[]){1, 2, 2, 3, -1, -2}[next_random(&random) % 6];
      starts[side] = MIDDLE + (ptrdiff_t)(next_random(&random) % COUNT) - COUNT / 2 * strides[side];
      CHECK(!shmemx_layout_vector(COUNT, 1, strides[side], LONG, &layouts[side]));
    }
    reset(&arena);
    for (int i = 0; i < COUNT; i++)
      arena.expected[starts[0] + i * strides[0]] = arena.before[starts[1] + i * strides[1]];
    CHECK(!(round % 2 ? shmemx_put_layout : shmemx_get_layout_nbi)(arena.heap + starts[0], 1, layouts[0],
                                                                   arena.heap + starts[1], 1, layouts[1], my_pe()));
    CHECK_THAT(is_as_expected(&arena), "round %d", round);
    for (int side = 0; side < 2; side++) shmemx_layout_destroy(layouts[side]);
  }
  free_arena(&arena);
}

DEFINE_SUITE(overlaps, TEST_CASE(shifted_collectives), TEST_CASE(shifted_transfers), TEST_CASE(layouts_in_one_array))
