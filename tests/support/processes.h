/* For a test that is its own launcher: child processes, and what they say and end with. */
#ifndef TESTS_PROCESSES_H
#define TESTS_PROCESSES_H

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

enum { KILLED = 128 + SIGKILL };

struct process {
  pid_t pid;
  FILE *errors;
};

/* Returns a pid of zero in the child. */
static inline struct process start_process(void) {
  struct process process = {.errors = tmpfile()};
#ifdef __SANITIZE_ADDRESS__
  /* Its allocator stays locked in the child if the id's thread is in it, so that thread gets time to go idle. */
  usleep(300000);
#endif
  CHECK(process.errors && (process.pid = fork()) >= 0);
  if (process.pid == 0) {
    dup2(fileno(process.errors), STDERR_FILENO);
    alarm(60);
  }
  return process;
}

struct ending {
  int status; /* as a shell gives it */
  char errors[4096];
};

static inline struct ending await_end(struct process process) {
  struct ending ending = {0};
  int status;
  CHECK_EQUAL(waitpid(process.pid, &status, 0), process.pid);
  CHECK(pread(fileno(process.errors), ending.errors, sizeof ending.errors - 1, 0) >= 0);
  fclose(process.errors);
  ending.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return ending;
}

static inline void expect_end(struct process process, int expected, const char *message) {
  const struct ending ending = await_end(process);
  CHECK_THAT(ending.status == expected && strstr(ending.errors, message),
             "it ended with %d, not %d and \"%s\", after: %s", ending.status, expected, message, ending.errors);
}

static inline void set_number(const char *variable, int value) {
  char text[16];
  snprintf(text, sizeof text, "%d", value);
  setenv(variable, text, 1);
}

#endif
