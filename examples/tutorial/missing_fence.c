#include <shmem.h>
#include <stdio.h>

static long data, flag;

int main(void) {
  shmem_init();
  int stale = 0;
  for (long round = 1; round <= 100; round++) {
    if (shmem_my_pe() == 0) {
      shmem_long_p(&data, round, 1);
      shmem_long_p(&flag, round, 1);
    } else {
      shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
      stale += data != round;
    }
    shmem_barrier_all();
  }
  if (shmem_my_pe() == 1) printf("%d of 100 rounds read stale data\n", stale);
  shmem_finalize();
}
