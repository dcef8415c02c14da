/* Collectives on the host. Buffers may be any memory, and of a different kind on each member. */
#ifndef RS_COLLECTIVE_H
#define RS_COLLECTIVE_H

#include "common/group.h"
#include "host/collectives/reductions/fold.h"
#include "host/collectives/teams/team.h"

/* Follows the subteam's schedule. Each member brings a value of at most an inbox's size; they are combined by `fold`,
 * or joined end to end in no set order if that is null. Intermediate values go to `room`, where a value that is to be
 * joined must already be. The result is there or in the team's scratch, and lasts until the next exchange. */
struct rs_span rs_exchange(struct rs_team *team, enum rs_subteam subteam, struct rs_span value,
                           const struct rs_fold *fold, char *room);

/* Returns once all members have called it, with their earlier stores visible. */
void rs_team_sync(struct rs_team *team);
void rs_subteam_sync(struct rs_team *team, enum rs_subteam subteam);
/* Replaces a few values by the largest among the members. */
void rs_team_maximum(struct rs_team *team, uint64_t *values, size_t count);
/* Returns every member's `bytes`, by rank, in a new array. */
void *rs_team_allgather(struct rs_team *team, const void *mine, size_t bytes);
/* The team as a group. `pes` must have room for its members. */
struct rs_group rs_team_group(struct rs_team *team, int32_t *pes);

void rs_reduce(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source, size_t bytes);
void rs_reduce_scatter(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source, size_t block);
void rs_scan(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source, size_t bytes,
             bool is_inclusive);
/* Joins the members' sources in rank order. `sizes` gives their bytes; a null `dest` receives nothing. */
void rs_gather(struct rs_team *team, char *dest, const char *source, const size_t *sizes);
void rs_alltoall(struct rs_team *team, const struct rs_collective *collective);

/* Calls that all members make, besides the kinds of rs_collective. */
enum rs_joint_call { RS_JOINT_SPLIT = 100, RS_JOINT_LAUNCH, RS_JOINT_EXPERTS, RS_JOINT_FINALIZE };
/* What the members must share of a collective, without its name. The two APIs' broadcasts may meet, and so may a
 * barrier and a sync. */
static inline struct rs_signature rs_signature_of(const struct rs_collective *call) {
  if (call->kind <= RS_BARRIER) return (struct rs_signature){.kind = RS_SYNC, .type = RS_BYTES};
  const enum rs_collective_kind kind = call->kind == RS_BROADCAST_TO_OTHERS ? RS_BROADCAST : call->kind;
  return (struct rs_signature){.count = kind == RS_COLLECT || kind == RS_ALLTOALLV ? 0 : call->count,
                               .size = call->size,
                               .kind = kind,
                               .type = call->type,
                               .detail = kind == RS_BROADCAST || kind >= RS_REDUCE ? call->detail : 0};
}
/* Empty if this PE's call and that of `pe` agree. */
struct rs_text rs_describe_disagreement(struct rs_job *job, const struct rs_signature *ours,
                                        const struct rs_signature *theirs, int pe);
/* In check mode, collective: fails the job unless all members are in the same kind of call with the same arguments. */
void rs_check_agreement(struct rs_team *team, int kind, size_t count, size_t size, enum rs_type type, int detail);
/* For a kernel that has found that member's kernel in a different call. */
void rs_end_for_disagreement(const struct rs_team *team, int rank);

/* The bytes of its two buffers that a collective touches on this PE; for a collect, just this PE's part of dest. It
 * sets the error if the arguments make no sense. */
struct rs_footprint {
  size_t dest, source;
};
struct rs_footprint rs_footprint_of(const struct rs_team *team, const struct rs_collective *collective);
/* Whether dest and source share bytes, other than as that collective does in place. It is false for a collect and an
 * alltoallv, whose extents depend on the other members or on tables that the CPU may be unable to read. */
bool rs_overlaps_out_of_place(const struct rs_team *team, const struct rs_collective *collective);

/* Adds which members have not begun exchange number `epoch`, on the host or in kernels. */
void rs_describe_absentees(const struct rs_team *team, bool in_kernels, uint32_t epoch, struct rs_text *text);

/* Up to this many bytes, copying through inboxes beats the two extra exchanges of reading the sources where they are.
 */
#define RS_SMALL_GATHER (16 * RS_KIB)

#endif
