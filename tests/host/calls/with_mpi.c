/* A program that starts MPI itself. Usage: host_with_mpi single|funneled|serialized|multiple */
#include <mpi.h>

#include "common.h"

static int thread_level(const char *name) {
  if (strcmp(name, "single") == 0) return MPI_THREAD_SINGLE;
  if (strcmp(name, "funneled") == 0) return MPI_THREAD_FUNNELED;
  if (strcmp(name, "serialized") == 0) return MPI_THREAD_SERIALIZED;
  CHECK_THAT(strcmp(name, "multiple") == 0, "no thread level is called %s", name);
  return MPI_THREAD_MULTIPLE;
}

int main(int argc, char **argv) {
  static int inbox;
  int provided, rank, size, message = -1, sum = 0;
  CHECK(argc == 2);
  CHECK(!MPI_Init_thread(NULL, NULL, thread_level(argv[1]), &provided));
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  /* This would take any message that the library sent on the program's communicator. */
  MPI_Request pending;
  MPI_Irecv(&message, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &pending);
  for (int round = 1; round <= 2; round++) {
    shmem_init();
    CHECK(my_pe() == rank && n_pes() == size);
    check_library_works();
    /* The put must land although its target is inside MPI. */
    if (rank == 0) {
      shmem_int_p(&inbox, round, last_pe());
      shmem_quiet();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL(inbox, rank == size - 1 ? round : 0);
    shmem_finalize();
  }

  MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  CHECK_EQUAL(message, (rank + size - 1) % size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK_EQUAL(sum, size * (size - 1) / 2);
  return MPI_Finalize();
}
