/* How large reductions on the host read what other members have left in their scratch. */
#ifndef RS_STAGES_H
#define RS_STAGES_H

#include "host/collectives/collective.h"
#include "transport/local/access.h"

static inline rs_address rs_stage_of(struct rs_job *job, const struct rs_member *member, size_t offset) {
  return rs_host_scratch_address(job, member->index, offsetof(struct rs_host_scratch, stage) + offset);
}

/* These read at `offset` of the scratch of this member's counterpart on a node: the member there whose local rank is
 * this one's, modulo that node's size. */
void rs_get_from_node(const struct rs_team *team, int node, char *dest, size_t offset, size_t bytes,
                      rs_counter *counter);
/* Folds what all the nodes hold. */
void rs_fold_from_nodes(const struct rs_team *team, const struct rs_fold *fold, char *dest, size_t offset,
                        size_t bytes);

#endif
