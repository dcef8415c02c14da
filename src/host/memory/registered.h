/* Buffers of the program's that the PEs make symmetric together, each as a segment of its own. */
#ifndef RS_REGISTERED_H
#define RS_REGISTERED_H

#include "common/group.h"

/* Collective over the job, which has a heap. Every PE gets the same status, and only a failed job sets the error. */
enum rs_status rs_register(const struct rs_group *group, struct rs_span buffer);

/* The number of the buffer that was registered at that address; or zero, with a warning. */
unsigned rs_registered_number(struct rs_job *job, const void *address);
/* No PE may be using the segment any more. */
void rs_unregister(struct rs_job *job, unsigned number);

void rs_registered_close(struct rs_job *job);

#endif
