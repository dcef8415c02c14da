/* delay MILLISECONDS: two PEs, on nodes that are so far apart. */
#include <shmem.h>
#include <time.h>

#include "support/check.h"

static double milliseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
  enum { WORDS = 600000 };
  CHECK_EQUAL(argc, 2);
  const double delay = strtod(argv[1], NULL);
  shmem_init();
  const int me = shmem_my_pe(), other = 1 - me;
  long *source = shmem_malloc(WORDS * sizeof *source), *dest = shmem_malloc(WORDS * sizeof *dest);
  for (long i = 0; i < WORDS; i++) source[i] = 2 * i + me;
  shmem_barrier_all();

  for (long i = 0; i < 3; i++) {
    const double start = milliseconds();
    CHECK_EQUAL(shmem_long_g(&source[i], other), 2 * i + other);
    const double taken = milliseconds() - start;
    CHECK_THAT(taken >= 2 * delay, "a round trip took only %.1f ms", taken);
  }

  shmem_long_put(dest, source, WORDS, other);
  shmem_barrier_all();
  for (long i = 0; i < WORDS; i++) CHECK_EQUAL(dest[i], 2 * i + other);
  shmem_finalize();
  return 0;
}
