/* What transfers and waits on streams share. */
#ifndef RS_STREAMS_H
#define RS_STREAMS_H

#include "host/gpu/launches.h"
#include "host/gpu/ways.h"
#include "host/layout/layout.h"

/* How many workgroups a transfer of that size gets. */
unsigned rs_groups_for(struct rs_job *job, size_t bytes);
/* The network's address of a pointer, if it is symmetric. */
rs_address rs_address_or_zero(struct rs_job *job, const void *pointer);

/* Checks a word that a kernel is to use as a signal, or wait on. */
enum rs_status rs_check_stream_word(struct rs_job *job, const void *word, size_t width);

/* Does all that precedes the launch of a transfer that has been checked. `data` is what the checker is told of. */
enum rs_status rs_announce_transfer(struct rs_job *job, const struct rs_ways *ways, struct rs_ending *ending,
                                    struct rs_check_event data, size_t bytes, struct rs_launch on);
/* Takes a launch's result, and records the launch for rs_await_stream_calls. */
enum rs_status rs_follow_launch(struct rs_job *job, hipError_t launch, struct rs_launch on);
/* Announces, launches and follows a transfer of one or more blocks. */
enum rs_status rs_launch_blocks(struct rs_job *job, struct rs_stream_transfer *transfer, struct rs_check_event data,
                                struct rs_launch on);

/* Has a kernel move a transfer's data to or from a mapped heap, and waits. False if the GPU is not in use, or is full.
 */
bool rs_layout_move_by_gpu(struct rs_job *job, const struct rs_layout_transfer *transfer,
                           const struct rs_layout_plan *plan);

/* Waits until all of a job's stream calls have finished, but for the default job's transfers. */
void rs_await_stream_calls(struct rs_job *job);

#endif
