/* What the host tests share: the ring of PEs, data that names its origin, and guard bytes. */
#ifndef TESTS_HOST_COMMON_H
#define TESTS_HOST_COMMON_H

#include <shmem.h>
#include <stdbool.h>
#include <time.h>

#include "support/check.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GUARD 0xa5

static inline int my_pe(void) { return shmem_my_pe(); }
static inline int n_pes(void) { return shmem_n_pes(); }
static inline int last_pe(void) { return n_pes() - 1; }
static inline int next_pe(void) { return (my_pe() + 1) % n_pes(); }
static inline int previous_pe(void) { return (my_pe() + last_pe()) % n_pes(); }

static inline void sleep_ms(long ms) { nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL); }

static inline uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t state = next_random(&a) + b;
  return next_random(&state);
}

static inline uint8_t pattern_byte(uint32_t key, size_t index) {
  return (uint8_t)(((uint32_t)index + key) * 2654435761u >> 24);
}

/* Writes the bytes that stand for one PE and one round. */
static inline void fill(void *buffer, size_t bytes, int pe, uint64_t round) {
  const uint32_t key = (uint32_t)mix(pe, round);
  for (size_t i = 0; i < bytes; i++) ((uint8_t *)buffer)[i] = pattern_byte(key, i);
}

/* Each of these two returns the offset of the first wrong byte, or `bytes`. */
static inline size_t filled_length(const void *buffer, size_t bytes, int pe, uint64_t round) {
  const uint32_t key = (uint32_t)mix(pe, round);
  size_t i = 0;
  while (i < bytes && ((const uint8_t *)buffer)[i] == pattern_byte(key, i)) i++;
  return i;
}
static inline size_t run_length(const void *buffer, size_t bytes, int value) {
  size_t i = 0;
  while (i < bytes && ((const uint8_t *)buffer)[i] == value) i++;
  return i;
}
#define CHECK_FILLED(buffer, bytes, pe, round) CHECK_EQUAL(filled_length(buffer, bytes, pe, round), bytes)
#define CHECK_BYTES(buffer, bytes, value) CHECK_EQUAL(run_length(buffer, bytes, value), bytes)

/* Collective. A symmetric block that holds `value` in every byte on every PE. */
static inline void *allocate(size_t bytes, int value) {
  void *block = shmem_malloc(bytes);
  CHECK_THAT(block != NULL, "%zu bytes", bytes);
  memset(block, value, bytes);
  shmem_sync_all();
  return block;
}

/* Collective. Every PE in reverse order, so that a PE number taken from the wrong team shows. */
static inline shmem_team_t reversed_team(void) {
  const shmem_team_config_t config = {.num_contexts = 2};
  shmem_team_t team;
  CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, last_pe(), -1, n_pes(), &config, SHMEM_TEAM_NUM_CONTEXTS, &team));
  return team;
}

/* Collective. Shows that allocation, puts and reductions work. */
static inline void check_library_works(void) {
  int *words = allocate(3 * sizeof(int), 0);
  shmem_int_p(&words[0], my_pe() + 1, next_pe());
  shmem_barrier_all();
  CHECK_EQUAL(words[0], previous_pe() + 1);
  CHECK(!shmem_int_sum_reduce(SHMEM_TEAM_WORLD, &words[1], &words[0], 1));
  CHECK_EQUAL(words[1], n_pes() * (n_pes() + 1) / 2);
  CHECK_EQUAL(words[2], 0);
  shmem_free(words);
}

#endif
