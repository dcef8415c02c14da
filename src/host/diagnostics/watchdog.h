/* The thread that ends the job when it must: for a timeout, a lost link, a kernel's fault or a peer's global_exit. */
#ifndef RS_WATCHDOG_H
#define RS_WATCHDOG_H

#include "common/job.h"

enum rs_status rs_watchdog_start(struct rs_job *job);
void rs_watchdog_stop(struct rs_job *job);

#endif
