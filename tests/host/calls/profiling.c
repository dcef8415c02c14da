/* A tool that replaces some functions, linked with a program that calls those and others. */
#include <pshmem.h>

#include "common.h"

static struct { int inits, puts, putmems, quiets, barriers, mallocs, level; } seen;

void shmem_init(void) {
  seen.inits++;
  pshmem_init();
}

void shmem_long_put(long *dest, const long *source, size_t count, int pe) {
  seen.puts++;
  pshmem_long_put(dest, source, count, pe);
}

void shmem_putmem(void *dest, const void *source, size_t bytes, int pe) {
  seen.putmems++;
  pshmem_putmem(dest, source, bytes, pe);
}

void shmem_quiet(void) {
  seen.quiets++;
  pshmem_quiet();
}

void shmem_barrier_all(void) {
  seen.barriers++;
  pshmem_barrier_all();
}

void *shmem_malloc(size_t bytes) {
  seen.mallocs++;
  return pshmem_malloc(bytes);
}

void shmem_pcontrol(int level, ...) {
  seen.level = level;
  pshmem_pcontrol(level);
}

int main(void) {
  shmem_init();
  long *words = shmem_malloc(4 * sizeof(long)), value = my_pe();
  shmem_long_put(&words[0], &value, 1, next_pe());
  shmem_put(&words[1], &value, 1, next_pe());
  pshmem_long_put(&words[2], &value, 1, next_pe());
  shmem_put64(&words[3], &value, 1, next_pe());
  shmem_barrier_all();
  for (int i = 0; i < 4; i++) CHECK_EQUAL(words[i], previous_pe());
  shmem_pcontrol(2, "ignored");
  shmem_free(shmem_calloc(1, 8));
  shfree(shmalloc(8));
  shmem_free(words);
  shmem_finalize();

  /* The library's own puts, quiets, barriers and allocations are not the program's. */
  CHECK(seen.inits == 1 && seen.puts == 2 && seen.barriers == 1 && seen.mallocs == 1 && seen.level == 2);
  CHECK(seen.putmems == 0 && seen.quiets == 0);
  return 0;
}
