/* Memory that the members of a group make together: a segment on each, which the others of its node map. */
#ifndef RS_SHARING_H
#define RS_SHARING_H

#include "common/group.h"
#include "transport/ipc.h"

/* It may outlive its job. */
struct rs_sharing {
  atomic_int holders;
  pid_t process;
  int device; /* negative unless HIP has any of it */
  int size, rank;
  bool is_borrowed;             /* this PE's own memory is not to be freed */
  struct rs_text problem;       /* empty unless a neighbour's memory could not be mapped */
  struct rs_segment **segments; /* by rank; null until they are open */
  struct rs_share {
    struct rs_ipc_handle handle;
    rs_address address;
    uint64_t owners_base;
    char *base; /* in this process */
    bool is_pinned;
  } * shares;
};

/* Memory of the heap's kind. `advice` is for when there is no room. */
enum rs_status rs_make_like_heap(struct rs_job *job, const char *name, size_t bytes, const char *advice,
                                 struct rs_shared *shared);

/* Collective, after init. Takes over `own`, and gives it that address, or any for RS_CLOSED. A member that could not
 * make its memory passes none, and then all get null, as they do if any cannot map. Only a failed job sets the error.
 */
struct rs_sharing *rs_share(const struct rs_group *group, struct rs_shared own, rs_address address);

/* Init takes the same steps one by one, all but the last collectively. Between the first two, a PE that could not map
 * all of its node says why, and becomes a node of its own. */
enum rs_status rs_sharing_map(const struct rs_group *group, struct rs_shared own, rs_address address, bool is_borrowed,
                              struct rs_sharing **sharing);
enum rs_status rs_settle_nodes(const struct rs_group *group, const struct rs_text *problem);
void rs_sharing_open(const struct rs_group *group, struct rs_sharing *sharing);

/* Lets this PE's kernels reach the segments that it has mapped. */
enum rs_status rs_sharing_pin(struct rs_job *job, struct rs_sharing *sharing);
/* The same for memory that kernels must find at the host's own addresses. */
enum rs_status rs_sharing_pin_in_place(struct rs_job *job, struct rs_sharing *sharing);

/* Closes the segments, and lets go of the memory. It takes null too. */
void rs_sharing_close(struct rs_job *job, struct rs_sharing *sharing);
/* For any other holder. The memory is unmapped when the last has let go, and no kernel is running. */
void rs_sharing_let_go(struct rs_sharing *sharing);

#endif
