/* Jobs beside the default one: jobs SUITE [CASE...]. The program is its own launcher, since mpirun would not let a
 * process be killed. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "members.h"

int self;
_Thread_local int thread_number;

/* By thread, sender and receiver. */
static int pipes[THREADS][PROCESSES][PROCESSES][2];

void tell(int process, const void *data, size_t bytes) {
  CHECK_EQUAL(write(pipes[thread_number][self][process][1], data, bytes), bytes);
}

void hear(int process, void *data, size_t bytes) {
  CHECK_EQUAL(read(pipes[thread_number][process][self][0], data, bytes), bytes);
}

void meet(void) {
  for (int process = 0; process < PROCESSES; process++) tell(process, "", 1);
  for (int process = 0; process < PROCESSES; process++) hear(process, &(char){0}, 1);
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(int argc, char **argv);
  } suites[] = {
      {"calls", run_calls}, {"lifetimes", run_lifetimes}, {"recovery", run_recovery}, {"refusals", run_refusals}};
  size_t suite = 0;
  while (argc < 2 || strcmp(suites[suite].name, argv[1]) != 0)
    CHECK_THAT(++suite < sizeof suites / sizeof *suites, "%s", "the command line names no suite");
  setvbuf(stdout, NULL, _IONBF, 0);
  for (int i = 0; i < THREADS * PROCESSES * PROCESSES; i++)
    CHECK(!pipe(pipes[i / PROCESSES / PROCESSES][i / PROCESSES % PROCESSES][i % PROCESSES]));
  for (self = 0; self < PROCESSES; self++) {
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    suites[suite].run(argc - 1, argv + 1);
    return 0;
  }
  for (int status; wait(&status) > 0;) CHECK_THAT(!status, "a process ended with the wait status %#x", status);
}
