/* namespaces KINDS shared|split: PEs in containers of their own, where /proc does not lead to each other's memory.
 * KINDS is user, or user+pid. */
#include <sched.h>
#include <shmemx.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

enum { PES = 3, SKIPPED = 77 };

static int status_of(pid_t child) {
  int status;
  CHECK(child > 0 && waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

static void run_pe(int rank, const shmemx_uniqueid_t *id, bool is_shared) {
  static int inbox, global;
  shmemx_init_attr_t attributes;
  shmemx_attachment_t own, *all;
  CHECK(!shmemx_set_attr_uniqueid_args(rank, PES, id, &attributes));
  CHECK(!shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes));
  CHECK_EQUAL(shmem_team_n_pes(SHMEM_TEAM_SHARED), is_shared ? PES : 1);
  const int next = (rank + 1) % PES;
  int *word = shmem_calloc(1, sizeof *word);
  CHECK(!shmem_ptr(word, next) == !is_shared && !shmem_ptr(&global, next) == !is_shared);
  CHECK(!shmemx_attach(&inbox, sizeof inbox, &own) && (all = shmem_malloc(PES * sizeof own)));
  CHECK(!shmem_fcollectmem(SHMEM_TEAM_WORLD, all, &own, sizeof own));
  shmem_int_p(word, rank + 1, next);
  shmem_int_p(&global, rank + 1, next);
  CHECK(!shmemx_attached_put(&all[next], 0, &(int){rank + 1}, sizeof inbox));
  shmem_barrier_all();
  const int expected = (rank + PES - 1) % PES + 1;
  CHECK(*word == expected && global == expected && inbox == expected);
  shmem_finalize();
}

static void enter_container(const char *kinds) {
  if (unshare(CLONE_NEWUSER | (strstr(kinds, "pid") ? CLONE_NEWPID : 0)) != 0) {
    perror("skipped: cannot make a user namespace");
    exit(SKIPPED);
  }
  const pid_t child = fork();
  if (child) _exit(status_of(child));
}

int main(int argc, char **argv) {
  CHECK_EQUAL(argc, 3);
  int ids[2], status = 0;
  pid_t children[PES];
  shmemx_uniqueid_t id;
  CHECK(pipe(ids) == 0);
  for (int rank = 0; rank < PES; rank++) {
    if ((children[rank] = fork())) continue;
    enter_container(argv[1]);
    CHECK(read(ids[0], &id, sizeof id) == sizeof id);
    run_pe(rank, &id, !strcmp(argv[2], "shared"));
    return 0;
  }
  CHECK(!shmemx_get_uniqueid(&id));
  for (int rank = 0; rank < PES; rank++) CHECK(write(ids[1], &id, sizeof id) == sizeof id);
  for (int rank = 0; rank < PES; rank++) status |= status_of(children[rank]);
  return status;
}
