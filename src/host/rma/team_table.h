/* This PE's teams by index, and the handles that name them. collectives/teams/ makes the teams. */
#ifndef RS_TEAM_TABLE_H
#define RS_TEAM_TABLE_H

#include <roc_shmem/host.h>

#include "host/memory/control.h"

/* A team's host collectives never meet those in kernels and on streams. */
enum rs_side { RS_ON_HOST, RS_ON_STREAM, RS_SIDES };
/* The exchanges or stream calls that a member has made, and its latest refusal; see debts.c. */
struct rs_call_tally {
  _Atomic uint64_t made, stamp;
};

struct rs_team {
  struct rs_job *job;
  struct rs_team_shape shape;
  rs_team_handle handle;
  int index, contexts;
  bool is_passing;           /* an active set's, to be destroyed after one collective */
  atomic_bool is_destroyed;  /* by the program, but its stream calls have yet to finish */
  atomic_bool is_busy;       /* some thread is in one of its collectives */
  struct rs_member *members; /* by rank */
  int32_t *by_node;          /* ranks, node by node */
  int32_t *node_starts;      /* where each node begins in that, and then its length */
  struct rs_host_scratch *scratch;
  struct rs_member_flag *flags; /* in the first member's scratch; null if the team has none */
  char *work;                   /* private; as large as an inbox */
  /* The host collective on data that is under way, and the digest that its exchanges carry; otherwise null and zero. */
  const struct rs_collective *call;
  uint32_t digest;
  struct rs_call_tally tallies[RS_SIDES];
  /* Its scratch for kernels, unless it has none or that lies in the team table; and the bytes of the stage there. */
  struct rs_sharing *device_scratch;
  size_t stage_bytes;
};

void rs_team_table_open(struct rs_job *job);

/* Null for an index that holds no team. */
struct rs_team *rs_team_at(struct rs_job *job, int index);
static inline struct rs_team *rs_world(struct rs_job *job) { return rs_team_at(job, RS_WORLD_INDEX); }
/* Null for the invalid team; and, with the error set, for a stale handle or another job's. */
struct rs_team *rs_team_of(struct rs_job *job, rs_team_handle handle);

/* A free index from `first` up to `end`, or -1. */
int rs_team_table_reserve(struct rs_job *job, int first, int end);
void rs_team_index_release(struct rs_job *job, int index);
/* Gives the team its handle. */
void rs_team_table_add(struct rs_team *team, bool is_shared_domain);
void rs_team_table_remove(const struct rs_team *team);
/* Excludes other threads that free destroyed teams. */
pthread_mutex_t *rs_team_table_freeing(struct rs_job *job);

#endif
