/* Some PEs of a job that can gather from each other: all of them through the bootstrap, or a team's members. */
#ifndef RS_GROUP_H
#define RS_GROUP_H

#include "common/job.h"

struct rs_group {
  struct rs_job *job;
  int size, rank;
  const int32_t *pes; /* by rank; null for the whole job */
  /* Returns every member's `bytes` in a new array; or null, with the error set. It is a barrier too. */
  void *(*gather)(const struct rs_group *group, const void *mine, size_t bytes);
  void *team;
};

static inline int rs_pe_in(const struct rs_group *group, int rank) { return group->pes ? group->pes[rank] : rank; }

/* Declares an array of what the members have brought, until the end of the enclosing block; or returns the error. */
#define RS_GATHER(group, type, all, ...)                                      \
  RS_AUTO_FREE type *all = (group)->gather(group, __VA_ARGS__, sizeof(type)); \
  if (!(all)) return rs_status()

static inline enum rs_status rs_group_meet(const struct rs_group *group) {
  RS_GATHER(group, char, all, &(char){0});
  return RS_OK;
}

#endif
