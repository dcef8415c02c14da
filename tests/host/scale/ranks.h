/* Runs a function in many forked processes at once. */
#ifndef TESTS_RANKS_H
#define TESTS_RANKS_H

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

static inline void *shared_zeros(size_t bytes) {
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

static int finish_line[2];

/* The process stays, with its connections, until all have finished. */
static inline _Noreturn void finish_rank(void) {
  CHECK_EQUAL(write(finish_line[1], "", 1), 1);
  for (;;) pause();
}

static inline void run_ranks(int count, void (*run)(int rank)) {
  int start_line[2];
  char byte;
  pid_t *processes = calloc((size_t)count, sizeof *processes);
  CHECK(processes && pipe(start_line) == 0 && pipe(finish_line) == 0);
  fflush(NULL);
  for (int rank = 0; rank < count; rank++) {
    CHECK((processes[rank] = fork()) >= 0);
    if (processes[rank]) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(start_line[1]);
    CHECK_EQUAL(read(start_line[0], &byte, 1), 0);
    run(rank);
    finish_rank();
  }
  close(start_line[1]);
  for (int finished = 0; finished < count;)
    if (poll(&(struct pollfd){.fd = finish_line[0], .events = POLLIN}, 1, 100) > 0)
      finished += read(finish_line[0], &byte, 1) == 1;
    else
      CHECK_THAT(waitpid(-1, NULL, WNOHANG) == 0, "%s", "a rank has failed");
  for (int rank = 0; rank < count; rank++) kill(processes[rank], SIGKILL);
  for (int rank = 0; rank < count; rank++) waitpid(processes[rank], NULL, 0);
  close(start_line[0]);
  close(finish_line[0]);
  close(finish_line[1]);
  free(processes);
}

#endif
