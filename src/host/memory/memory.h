/* Makes the segments that every PE of a job has. */
#ifndef RS_MEMORY_H
#define RS_MEMORY_H

#include "host/memory/sharing.h"

struct rs_memory {
  struct rs_sharing *fixed[RS_FIXED_SEGMENTS]; /* null for one that the job lacks */
  size_t heap_alignment;                       /* of every PE's heap */
  struct rs_text problem;                      /* why this PE became a node of its own, if it did */
};

/* Collective, at init. It settles the nodes and the agents of atomics. Only the default job gets its heap now. */
enum rs_status rs_memory_open(struct rs_job *job, bool is_for_binding);
/* Collective, after that. Opens the network if some of that memory is out of a PE's reach. */
enum rs_status rs_memory_open_network(struct rs_job *job);
/* Collective over the whole job. Gives it its heap; or returns false on every PE, of which one has said why. */
bool rs_memory_add_heap(const struct rs_group *group);
void rs_memory_close(struct rs_job *job);

#endif
