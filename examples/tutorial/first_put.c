#include <shmem.h>
#include <stdio.h>

int main(void) {
  static int from_left = -1; /* a static is symmetric: every PE has one */
  shmem_init();
  const int me = shmem_my_pe(), pes = shmem_n_pes();

  shmem_int_p(&from_left, me, (me + 1) % pes);
  shmem_barrier_all(); /* completes the put, and waits for everybody's */
  printf("PE %d received %d\n", me, from_left);

  shmem_finalize();
  return from_left != (me + pes - 1) % pes;
}
