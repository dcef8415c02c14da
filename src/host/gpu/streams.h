/* Stream-ordered transfers and waits. */
#ifndef RS_STREAMS_H
#define RS_STREAMS_H

#include "host/layout/layout.h"

/* Has a kernel move a transfer's data to or from a mapped heap, and waits. False if the GPU is not in use, or is full.
 */
bool rs_layout_move_by_gpu(struct rs_job *job, const struct rs_layout_transfer *transfer,
                           const struct rs_layout_plan *plan);

/* Waits until all of a job's stream calls have finished, but for the default job's transfers. */
void rs_await_stream_calls(struct rs_job *job);

#endif
