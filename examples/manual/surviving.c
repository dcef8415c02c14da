/* docs/failures.md: a job that loses its last PE, and goes on without it. Run it with ROC_SHMEM_ON_FAILURE=return, and
 * a file's name. */
#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static long sum[1], part[1] = {1};
static int rank, size, steps;
static const char *path;

static void take_step(void) {
  if (++steps == 100 && rank == size - 1) raise(SIGKILL);
}

/* The id passes through a file, which is whole once it has its name. */
static void start_from_new_id(int new_rank, int new_size) {
  shmemx_uniqueid_t id;
  FILE *file;
  if (new_rank == 0) {
    char draft[4096];
    snprintf(draft, sizeof draft, "%s.draft", path);
    if (shmemx_get_uniqueid(&id) || !(file = fopen(draft, "w"))) _exit(1);
    if (fwrite(&id, sizeof id, 1, file) != 1 || fclose(file) || rename(draft, path)) _exit(1);
  }
  while (!(file = fopen(path, "r"))) usleep(1000);
  if (fread(&id, sizeof id, 1, file) != 1 || fclose(file)) _exit(1);
  shmemx_init_attr_t attributes;
  shmemx_set_attr_uniqueid_args(new_rank, new_size, &id, &attributes);
  if (shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes)) _exit(1);
  if (new_rank == 0) unlink(path);
}

int main(int argc, char **argv) {
  path = argc > 1 ? argv[1] : "roc_shmem-id";
  shmem_init();
  rank = shmem_my_pe(), size = shmem_n_pes();

  while (shmem_long_sum_reduce(SHMEM_TEAM_WORLD, sum, part, 1) == 0) take_step();
  const int lost = shmemx_failed_pe(); /* -1 if the cause names none */
  printf("%s\n", shmemx_failure());
  shmem_finalize(); /* needs no peer */
  if (lost >= 0) start_from_new_id(rank - (rank > lost), size - 1);

  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, sum, part, 1);
  printf("%ld PEs go on\n", *sum);
  shmem_finalize();
}
