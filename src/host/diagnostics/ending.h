/* How one PE ends the whole job. */
#ifndef RS_ENDING_H
#define RS_ENDING_H

#include "common/job.h"

/* How often each PE looks for a notice. */
#define RS_WATCHDOG_PERIOD (50 * RS_MILLISECOND)

/* A notice is one of these, plus an exit status. Any PE may leave one in another's control header. */
enum { RS_NOTICE_EXIT = 1 << 8, RS_NOTICE_TIMEOUT = 2 << 8 };
/* Of the PEs that call it together, one sends the notice. The others return when they have it, or after a bounded time.
 */
void rs_notify_all(struct rs_job *job, uint64_t notice);

/* Has every PE flush its files, and gives the launcher the status. */
_Noreturn void rs_end_job(struct rs_job *job, int status);

#endif
