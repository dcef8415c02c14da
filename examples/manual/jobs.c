/* docs/jobs.md: two jobs of the same processes. One is aborted, and the other goes on. */
#include <mpi.h>
#include <shmemx.h>
#include <stdio.h>

/* MPI stands in for a framework's own means. */
static void broadcast(void *data, int bytes) { MPI_Bcast(data, bytes, MPI_BYTE, 0, MPI_COMM_WORLD); }

static shmemx_job_t join(int rank, int size) {
  shmemx_uniqueid_t id;
  if (rank == 0) shmemx_get_uniqueid(&id);
  broadcast(&id, sizeof id); /* yours: a store, a file, a pipe */

  shmemx_job_options_t options = SHMEMX_JOB_OPTIONS_INITIALIZER;
  options.timeout = 60;
  options.heap_size = 1 << 20;
  shmemx_job_t job;
  const int status = shmemx_job_create(&id, rank, size, &options, &job);

  if (status != 0) MPI_Abort(MPI_COMM_WORLD, 1);
  return job;
}

static void use_and_destroy(shmemx_job_t job, const char *name, int rank, int size) {
  long sum = 0, *inbox = shmemx_job_calloc(job, 1, sizeof *inbox);
  if (inbox) {
    shmem_ctx_long_p(shmemx_job_ctx(job), inbox, rank + 1, (rank + 1) % size); /* the context names the job, */
    shmem_long_wait_until(inbox, SHMEM_CMP_NE, 0);                             /* or the address does, */
    shmem_long_sum_reduce(shmemx_job_team(job), &sum, inbox, 1);               /* or the team */
  }
  if (shmemx_job_failure(job))
    printf("%s has failed: %s\n", name, shmemx_job_failure(job));
  else
    printf("%s has the sum %ld\n", name, sum);
  shmemx_job_destroy(job);
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  shmemx_job_t first = join(rank, size), second = join(rank, size);
  if (rank == 0) shmemx_job_abort(first);
  use_and_destroy(first, "the first job", rank, size);
  use_and_destroy(second, "the second job", rank, size);

  MPI_Finalize();
}
