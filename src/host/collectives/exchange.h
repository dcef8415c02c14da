/* What an exchange says of the call that it serves, so that members in different calls find out. */
#ifndef RS_EXCHANGE_H
#define RS_EXCHANGE_H

#include "host/collectives/teams/team.h"

/* Members' exchanges match if they have one digest, one tag and, unless they join, one size. Heap calls come last. */
enum rs_exchange_tag {
  RS_TAG_FOLD,
  RS_TAG_JOIN,
  RS_TAG_ALLOCATE,
  RS_TAG_ALLOCATE_ZEROED,
  RS_TAG_RESIZE,
  RS_TAG_REGISTER,
  RS_TAG_UNREGISTER
};

/* As rs_team_maximum on the world, for a heap call. */
void rs_exchange_for_heap(struct rs_job *job, enum rs_exchange_tag tag, uint64_t *values, size_t count);

#endif
