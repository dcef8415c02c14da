/* A module that needs the network until the process's last moment. */
#include <shmem.h>

#include "support/check.h"

__attribute__((destructor)) static void trade(void) {
  int *word = shmem_calloc(1, sizeof *word);
  shmem_int_p(word, 1, 1 - shmem_my_pe());
  shmem_barrier_all();
  CHECK_EQUAL(*word, 1);
  puts("traded at exit");
}
