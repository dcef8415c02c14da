/* Two jobs in turn, each of which sums the PEs' numbers. With an argument, the last PE then ends the second: "kill"
 * by a signal, and a number by global_exit. */
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  static long sum;
  const int me = shmem_my_pe();
  for (int job = 1; job <= 2; job++) {
    shmem_init();
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &(long){me + 1}, 1);
    printf("job %d: PE %d of %d has %ld, among %d on its node\n", job, shmem_my_pe(), shmem_n_pes(), sum,
           shmem_team_n_pes(SHMEM_TEAM_SHARED));
    fflush(stdout);
    shmem_barrier_all();
    if (job == 2 && argc > 1 && me == shmem_n_pes() - 1) {
      if (!strcmp(argv[1], "kill")) raise(SIGKILL);
      shmem_global_exit((int)strtol(argv[1], NULL, 10));
    }
    shmem_finalize();
  }
}
