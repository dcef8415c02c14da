/* Layouts on the host: where they are kept, whether they overlap, and where a transfer goes. */
#ifndef RS_LAYOUT_H
#define RS_LAYOUT_H

#include <roc_shmem/device/abi/layout.h>

#include "host/memory/refusal.h"
#include "host/rma/context.h"

/* A copy of the head and its nodes, in memory that kernels can read if this machine has a GPU. */
rs_layout_handle rs_layout_store(const struct rs_layout *head, const struct rs_node *nodes);
void rs_layout_release(rs_layout_handle layout);
/* Keeps it for the kernel that has just been launched on that stream, even if it is destroyed first. */
void rs_layout_note_use(rs_layout_handle layout, void *stream);

/* The value of `most_disjoint`, for a head that has the rest. */
uint64_t rs_layout_most_disjoint(const struct rs_layout *head, const struct rs_node *nodes);

/* A transfer that has passed its checks. */
struct rs_layout_plan {
  struct rs_view remote, local;
  int pe;             /* in the world */
  rs_address address; /* of the remote layout's origin */
  char *mapped;       /* where HIP reaches its lowest byte, or null */
};
struct rs_verdict rs_layout_plan(const struct rs_context *context, const struct rs_layout_transfer *transfer,
                                 struct rs_layout_plan *plan);
/* Whether the two sides of that transfer share a byte. Sides that interleave in more blocks than can be listed count as
 * doing so, unless their strides keep them apart. */
bool rs_layout_sides_overlap(const struct rs_layout_transfer *transfer, const struct rs_layout_plan *plan);

#endif
