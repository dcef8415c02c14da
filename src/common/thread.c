#include "common/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/message.h"

struct start {
  const struct rs_job *job;
  const char *name;
  int numa_node;
  void (*body)(void *);
  void *argument;
};

/* The kernel narrows a request for every core to the cpuset. */
static void use_all_cores(void) {
  cpu_set_t cores;
  memset(&cores, 0xff, sizeof cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

/* The kernel refuses a set that lies outside the cpuset, which leaves the wider one in force. */
static void keep_to_node(int numa_node) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  const long configured = sysconf(_SC_NPROCESSORS_CONF);
  for (int core = 0; core < configured && core < CPU_SETSIZE; core++) {
    char path[96];
    snprintf(path, sizeof path, "/sys/devices/system/node/node%d/cpu%d", numa_node, core);
    if (access(path, F_OK) == 0) CPU_SET(core, &cores);
  }
  sched_setaffinity(0, sizeof cores, &cores);
}

static void *run(void *argument) {
  const struct start start = *(struct start *)argument;
  free(argument);
  rs_thread.job = start.job;
  pthread_setname_np(pthread_self(), start.name);
  /* The default slack of 50 us would double the proxy's short sleeps. */
  prctl(PR_SET_TIMERSLACK, 5 * RS_MICROSECOND);
  use_all_cores();
  if (start.numa_node >= 0) keep_to_node(start.numa_node);
  start.body(start.argument);
  return NULL;
}

enum rs_status rs_thread_start(const struct rs_job *job, const char *name, int numa_node, void (*body)(void *),
                               void *argument, pthread_t *thread) {
  struct start *start = rs_allocate(1, sizeof *start);
  *start = (struct start){job, name, numa_node, body, argument};
  sigset_t blocked, before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t started;
  const int error = pthread_create(&started, NULL, run, start);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error) {
    free(start);
    return RS_FAILURE("cannot start the thread %s: %s; %s", name, strerror(error), rs_advice("check ulimit -u"));
  }
  if (thread)
    *thread = started;
  else
    pthread_detach(started);
  return RS_OK;
}

pid_t rs_thread_id(void) {
  static RS_THREAD_LOCAL pid_t id;
  if (!id) id = (pid_t)syscall(SYS_gettid);
  return id;
}

int rs_usable_cores(void) {
  cpu_set_t bound, usable;
  if (sched_getaffinity(0, sizeof bound, &bound) != 0) return (int)sysconf(_SC_NPROCESSORS_ONLN);
  use_all_cores();
  sched_getaffinity(0, sizeof usable, &usable);
  sched_setaffinity(0, sizeof bound, &bound);
  return CPU_COUNT(&usable);
}

enum rs_status rs_sleeper_start(struct rs_sleeper *sleeper, struct rs_job *job, const char *name,
                                void (*body)(void *)) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&sleeper->stop, &attributes);
  pthread_condattr_destroy(&attributes);
  sleeper->is_running = true;
  const enum rs_status status = rs_thread_start(job, name, -1, body, job, &sleeper->thread);
  if (status) sleeper->is_running = false;
  return status;
}

bool rs_sleeper_pause(struct rs_sleeper *sleeper, uint64_t time) {
  const struct timespec deadline = rs_timespec(rs_now() + time);
  while (sleeper->is_running && !pthread_cond_timedwait(&sleeper->stop, &sleeper->lock, &deadline)) continue;
  return sleeper->is_running;
}

void rs_sleeper_stop(struct rs_sleeper *sleeper) {
  /* A logger of the program's may call exit on the sleeper's own thread. */
  if (!atomic_exchange(&sleeper->is_running, false) || pthread_equal(sleeper->thread, pthread_self())) return;
  pthread_mutex_lock(&sleeper->lock);
  pthread_cond_signal(&sleeper->stop);
  pthread_mutex_unlock(&sleeper->lock);
  pthread_join(sleeper->thread, NULL);
  pthread_cond_destroy(&sleeper->stop);
}
