/* Either of two modules that link the library apart. */
#include <shmem.h>
#include <stdio.h>

#ifdef STARTS
void start(void) { shmem_init(); }
void finish(void) { shmem_finalize(); }
#else
void pass_right(void) {
  long *word = shmem_calloc(1, sizeof *word);
  const int me = shmem_my_pe();
  shmem_long_p(word, 100 + me, (me + 1) % shmem_n_pes());
  shmem_barrier_all();
  printf("PE %d got %ld\n", me, shmem_long_g(word, me));
}
#endif
