/* The library's own threads. */
#ifndef RS_THREAD_H
#define RS_THREAD_H

#include "common/job.h"

/* Starts a thread that works for `job`, which may be null, and takes no signals of the user's. It may run on any core
 * of the cpuset, since mpirun binds small jobs' PEs to one core each, but keeps to `numa_node` if that is not negative
 * and has some of those cores. With a null `thread` it is detached. */
enum rs_status rs_thread_start(const struct rs_job *job, const char *name, int numa_node, void (*body)(void *),
                               void *argument, pthread_t *thread);

/* The cores in this process's cpuset, whatever it is bound to. */
int rs_usable_cores(void);

/* Its deadlines are in rs_now's time. */
void rs_condition_init(pthread_cond_t *condition);

#endif
