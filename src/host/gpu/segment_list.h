/* The list of symmetric segments that kernels read, in the team table; see abi/segments.h. */
#ifndef RS_SEGMENT_LIST_H
#define RS_SEGMENT_LIST_H

#include "common/job.h"

/* Each follows a change to the host's list, under the memory's `listing` lock. The GPU must be open. */
enum rs_status rs_segment_list_add(struct rs_job *job, unsigned number);
void rs_segment_list_remove(struct rs_job *job, unsigned number);
void rs_segment_list_write_keys(struct rs_job *job);

/* The column that a PE has in each row: its place in this node, or else this PE's. */
void rs_segment_list_columns(const struct rs_job *job, uint32_t *columns);

#endif
