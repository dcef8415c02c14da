/* The library's own threads. */
#ifndef RS_THREAD_H
#define RS_THREAD_H

#include "common/job.h"

/* Starts a thread that works for `job`, which may be null, and takes no signals of the user's. It may run on any core
 * of the cpuset, since mpirun binds small jobs' PEs to one core each, but keeps to `numa_node` if that is not negative
 * and has some of those cores. With a null `thread` it is detached. */
enum rs_status rs_thread_start(const struct rs_job *job, const char *name, int numa_node, void (*body)(void *),
                               void *argument, pthread_t *thread);

/* The system's number for the calling thread. */
pid_t rs_thread_id(void);

/* The cores in this process's cpuset, whatever it is bound to. */
int rs_usable_cores(void);

/* A thread that sleeps between its duties, and stops at once when it is told to. */
struct rs_sleeper {
  pthread_t thread;
  pthread_mutex_t lock;
  pthread_cond_t stop;
  atomic_bool is_running;
};
/* `body` is given the job. A sleeper that has stopped may be started again. */
enum rs_status rs_sleeper_start(struct rs_sleeper *sleeper, struct rs_job *job, const char *name, void (*body)(void *));
/* For its body, which holds the lock; that is free meanwhile. Returns false once the body should return. */
bool rs_sleeper_pause(struct rs_sleeper *sleeper, uint64_t time);
/* Waits for the thread to end, if it is running. */
void rs_sleeper_stop(struct rs_sleeper *sleeper);

#endif
