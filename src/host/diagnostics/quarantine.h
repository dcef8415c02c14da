/* How a PE leaves a failed job. Calls whose waits are void go on with wrong data, and may send it to others. So first
 * the node's other PEs are marked as failed, and every PE of the node is cut off from the network. A PE that finds its
 * job healthy has therefore received no such data. */
#ifndef RS_QUARANTINE_H
#define RS_QUARANTINE_H

#include "common/job.h"

/* Init and finalize call these, while the control segments are mapped. */
void rs_quarantine_prepare(struct rs_job *job);
void rs_quarantine_forget(struct rs_job *job);

/* For the watchdog, once the job has failed. It makes the waits of the host and of kernels void. */
void rs_quarantine(struct rs_job *job);

/* For a failed job with a stream call under way. Ends the process under RS_INIT_GUARDS_STREAMS. */
void rs_guard_streams(struct rs_job *job);

#endif
