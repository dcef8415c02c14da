/* MPI's barrier and all-reduce, under the names that host.c gives ours. */
#include <mpi.h>

#include "measure.h"

enum { MOST_BYTES = 4 << 20 };
static int *source, *dest;

static double share(double value) {
  MPI_Bcast(&value, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  return value;
}

static void barrier(size_t bytes, long operations) {
  (void)bytes;
  for (long i = 0; i < operations; i++) MPI_Barrier(MPI_COMM_WORLD);
}

static void sum(size_t bytes, long operations) {
  for (long i = 0; i < operations; i++)
    MPI_Allreduce(source, dest, (int)(bytes / sizeof(int)), MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  static const size_t sizes[] = {4, 256, 8192, 262144, MOST_BYTES};
  int me, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  source = aligned_alloc(4096, MOST_BYTES);
  dest = aligned_alloc(4096, MOST_BYTES);
  require(source && dest, "allocation");
  for (int i = 0; i < MOST_BYTES / (int)sizeof(int); i++) source[i] = i;

  const double barrier_time = measure((struct subject){barrier, share}, 0);
  if (me == 0) print_result("barrier", 0, "mpi", barrier_time);
  for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
    const double time = measure((struct subject){sum, share}, sizes[i]);
    for (size_t j = 0; j < sizes[i] / sizeof(int); j++) require(dest[j] == ranks * source[j], "sum");
    if (me == 0) print_result("sum", sizes[i], "mpi", time);
  }
  free(source);
  free(dest);
  MPI_Finalize();
  return 0;
}
