/* What all stream calls share: checking a stream and its buffers, and launching on it. */
#ifndef RS_LAUNCHES_H
#define RS_LAUNCHES_H

#include "host/gpu/device.h"

/* Readies the job's GPU, if that has not been done. */
enum rs_status rs_require_gpu(struct rs_job *job);
/* The same, and checks that the stream is on that GPU. */
enum rs_status rs_require_stream(struct rs_job *job, hipStream_t stream, struct rs_launch *on);
/* Checks that kernels can reach a buffer, which need not be symmetric. */
enum rs_status rs_check_for_gpu(struct rs_job *job, const void *buffer, size_t bytes);

/* Takes a launch's result. A capture that the program has spoiled takes no launches, and tells the program so when it
 * ends, so then this only returns false. */
bool rs_was_launched(hipError_t error);

/* The checker must hear of a call when the stream gets to it, so a kernel of its own tells it. */
void rs_tell_checker_on(struct rs_job *job, struct rs_launch on, struct rs_check_event event);
#define RS_QUIET_EVENT ((struct rs_check_event){.kind = RS_CHECK_QUIET, .context = RS_DEFAULT_CONTEXT, .pe = -1})

#endif
