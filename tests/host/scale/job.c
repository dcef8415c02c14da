/* A real job of 16 nodes, which is enough for relayed gathers and for elections. It starts from a unique id, hangs with
 * one PE stopped and one absent, recovers, and ends with global_exit on every PE. */
#include <shmemx.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

enum { PES = 16, STOPPED = 0, ABSENT = 5, STATUS = 3 };

static int errors[2], first_gate[2], second_gate[2];

static _Noreturn void take_part(const shmemx_uniqueid_t *id, int pe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(errors[1], STDERR_FILENO);
  close(first_gate[1]);
  close(second_gate[1]);
  shmemx_init_attr_t attributes;
  CHECK_EQUAL(shmemx_set_attr_uniqueid_args(pe, PES, id, &attributes), 0);
  CHECK_EQUAL(shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes), 0);
  fprintf(stderr, "ready\n");
  CHECK_EQUAL(read(pe == ABSENT ? second_gate[0] : first_gate[0], &(char){0}, 1), 0);
  shmem_sync_all();
  shmem_global_exit(STATUS);
  _Exit(1);
}

static const char *next_line_with(FILE *file, const char *words) {
  static char line[2048];
  do {
    CHECK_THAT(fgets(line, sizeof line, file), "the job ended before it said \"%s\"", words);
    fputs(line, stdout);
    fflush(stdout);
  } while (!strstr(line, words));
  return line;
}

int main(void) {
  setenv("ROC_SHMEM_PES_PER_NODE", "1", 1);
  setenv("ROC_SHMEM_HANG_REPORT", "1s", 1);
  setenv("ROC_SHMEM_HEAP_SIZE", "8m", 1);
  setenv("UCX_TLS", "tcp", 1);
  setenv("UCX_NET_DEVICES", "lo", 1);
  shmemx_uniqueid_t id;
  CHECK_EQUAL(shmemx_get_uniqueid(&id), 0);
#ifdef __SANITIZE_ADDRESS__
  /* Its allocator stays locked in the child if the id's thread is in it, so that thread gets time to go idle. */
  usleep(300000);
#endif
  int start_gate[2], status;
  CHECK(pipe(errors) == 0 && pipe(start_gate) == 0 && pipe(first_gate) == 0 && pipe(second_gate) == 0);
  pid_t processes[PES];
  for (int pe = 0; pe < PES; pe++) {
    CHECK((processes[pe] = fork()) >= 0);
    if (processes[pe]) continue;
    close(start_gate[1]);
    CHECK_EQUAL(read(start_gate[0], &(char){0}, 1), 0);
    take_part(&id, pe);
  }
  close(start_gate[1]);
  close(errors[1]);
  FILE *output = fdopen(errors[0], "r");
  for (int pe = 0; pe < PES; pe++) next_line_with(output, "ready\n");

  kill(processes[STOPPED], SIGSTOP);
  CHECK_EQUAL(waitpid(processes[STOPPED], &status, WUNTRACED), processes[STOPPED]);
  close(first_gate[1]);
  /* On a busy machine others may be slow to answer too. */
  for (int reports = 0; reports < PES - 2; reports++) {
    const char *lists = strchr(next_line_with(output, "for a team of 16 PEs"), ';');
    CHECK(lists && strstr(lists, "not answering: PE 0") && strstr(lists, "PE 5"));
  }

  kill(processes[STOPPED], SIGCONT);
  close(second_gate[1]);
  for (int pe = 0; pe < PES; pe++) {
    CHECK_EQUAL(waitpid(processes[pe], &status, 0), processes[pe]);
    CHECK_THAT(WIFEXITED(status) && WEXITSTATUS(status) == STATUS, "PE %d ended with %#x", pe, (unsigned)status);
  }
  return 0;
}
