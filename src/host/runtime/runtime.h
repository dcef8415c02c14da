/* Init, for the library's own callers. */
#ifndef RS_RUNTIME_H
#define RS_RUNTIME_H

#include <roc_shmem/host.h>
#include <stdbool.h>

struct rs_init_request {
  struct rs_init_options options;
  bool names_job; /* by a communicator or an id; otherwise any live job will do */
  bool wants_thread_multiple;
};
/* Returns nonzero, having said why, if another job is live. Any other failure ends the process, unless failures
 * return. */
int rs_runtime_init(const char *call, const struct rs_init_request *request);

/* Before init: has it call `start` to fill rs_bootstrap, instead of asking the launcher. */
void rs_runtime_use_bootstrap(void (*start)(void));

#endif
