/* The layout of the library's own shared memory. Each team that a PE belongs to has an index there. That gives its
 * scratch for host collectives, in the control segment, and its entry in the team table, which kernels read. */
#ifndef RS_CONTROL_H
#define RS_CONTROL_H

#include <roc_shmem/device/abi/state.h>

#include "transport/local/segments.h"

/* A pair of cache lines, since processors fetch them in pairs. A small message travels beside its flag. */
struct rs_line {
  _Alignas(128) uint64_t epoch;
  uint64_t bytes;
  char data[48];
};

/* A member's part of a small team's flag array; see `fits_flags`. Each array is used by turns. */
struct rs_member_flag {
  uint32_t epoch[2], bytes[2];
  uint64_t data[2];
};

/* The key of the last election in each part of a team of which this member is the arbiter; see election.c. */
enum { RS_BALLOT_LEVELS = 8 };
struct rs_ballot {
  uint64_t keys[RS_BALLOT_LEVELS];
};

/* Who is missing from a collective; see absentees.c. */
enum { RS_MOST_NAMED = 16 };
struct rs_pe_list {
  int32_t count, first[RS_MOST_NAMED];
};
struct rs_absentees {
  struct rs_pe_list late, silent;
  uint64_t checksum;
};
struct rs_roll_call {
  struct rs_ballot ballot;
  struct rs_absentees absentees;
};

enum { RS_STAGE_BYTES = 512 * 1024 };

struct rs_host_scratch {
  uint64_t epoch[RS_SUBTEAMS];
  _Alignas(128) struct rs_member_flag flags[RS_RADIX];
  struct rs_line lines[RS_SUBTEAMS][RS_MAX_INBOXES][2];
  struct rs_roll_call roll_calls[2][2][2]; /* by host or kernels, and by the parities of the epoch and the period */
  struct rs_ballot notice_ballots[2][2];   /* in the world's scratch: by the kind of notice, and by round */
  char stage[RS_STAGE_BYTES];              /* stands in for buffers that the other members cannot address */
  char relays[2][RS_STAGE_BYTES];          /* what the counterparts read in a large reduction, by turns */
  char inboxes[];
};

/* See directory.h. */
enum { RS_DIRECTORY_BYTES = 1152 * 1024 };

/* What a peer needs for RDMA with one of this PE's regions. */
struct rs_region_keys {
  rs_address region; /* zero unless it is enrolled; written last */
  uint64_t base;
  char packed[]; /* see rs_network_enroll_alone */
};

/* What other PEs' checkers write here; see checker/records.h. */
enum { RS_RECORDS_BYTES = 84 * 1024, RS_RECORDS_BYTES_PER_PE = 11 * 1024 };

/* A peer's word that it has been refused a call for which this PE may wait; see rma/debts.h. */
enum rs_debt_kind { RS_OWES_COLLECTIVE, RS_OWES_SIGNAL, RS_DEBT_KINDS };
struct rs_debt_notice {
  char call[64];
  uint64_t noticed_at; /* when a long wait of this PE first saw it */
  uint64_t stamp, key;
};

struct rs_peer_box {
  uint64_t offer; /* see teams/offers.c */
  struct rs_debt_notice notices[RS_DEBT_KINDS];
  uint64_t sent_keys[RS_DEBT_KINDS]; /* of the notices that this PE has left with that peer */
};

/* What one peer writes for the host's sends and receives; see messages/pipes.h. */
struct rs_pipe {
  _Alignas(128) uint64_t written; /* to this ring */
  _Alignas(128) uint64_t read;    /* of the ring in which that peer gets this PE's messages */
  _Alignas(128) char ring[];
};

/* The start of the control segment. The directory follows, then the regions' keys, the checker's records, the pipes and
 * the teams' scratch. */
struct rs_control_header {
  uint64_t notice;            /* see diagnostics/ending.h */
  _Atomic uint32_t health;    /* see common/failure.h */
  struct rs_peer_box boxes[]; /* by PE */
};

/* Active sets stay teams until this many have; later ones last for one call. */
enum { RS_CACHED_SETS = 96, RS_PASSING_SETS = 32 };

/* Indices of the library's own teams. Users' come next, and active sets', which are not in the team table, last. */
enum { RS_WORLD_INDEX, RS_SHARED_INDEX, RS_CLOSING_INDEX, RS_FIRST_USER_INDEX };

struct rs_control {
  struct rs_control_header *header;
  int first_set, count; /* of the indices */
  size_t control_bytes, directory, keys, key_bytes, records, pipes, pipe_bytes, first_host_scratch, host_scratch_bytes,
      inbox_bytes, inboxes;
  /* In a team's scratch for kernels. Each mesh has room for `flag_room`
   * pairs of flags. The stage, which holds the meshes' boxes, comes after these, and the slots of messages last. */
  size_t device_inbox_bytes, flags, flag_room, links, message_lines, stage, least_stage_bytes;
  /* A job that starts without GPUs may still load kernels. It has a scratch for each index at `spare_scratch` in the
   * team table, which costs nothing until it is used. In any other job this is zero. */
  size_t table_bytes, spare_scratch;
  size_t segment_list;           /* in the team table too */
  struct rs_device_state device; /* with column_count and the team_ and scratch_ fields set */
};

/* `inboxes` is the most that a team may need. */
void rs_control_plan(struct rs_job *job, int inboxes);

/* Each line of messages has up to three slots, of a cache line at least. */
static inline size_t rs_message_room(const struct rs_job *job, size_t stage_bytes) {
  return rs_max(stage_bytes / 4, rs_max((size_t)job->n_pes, RS_LEAST_MESSAGE_LINES) * 3 * 128);
}
static inline size_t rs_scratch_bytes(const struct rs_job *job, size_t stage_bytes) {
  return job->control->stage + stage_bytes + rs_round_up(rs_message_room(job, stage_bytes), 128);
}

static inline rs_address rs_host_scratch_address(const struct rs_job *job, int index, size_t offset) {
  return rs_address_in(RS_CONTROL,
                       job->control->first_host_scratch + (size_t)index * job->control->host_scratch_bytes + offset);
}
static inline rs_address rs_keys_address(const struct rs_job *job, rs_address region) {
  return rs_address_in(RS_CONTROL,
                       job->control->keys + (rs_segment_of(region) - RS_SYMMETRIC_SEGMENTS) * job->control->key_bytes);
}
static inline rs_address rs_team_entry_address(const struct rs_job *job, int index, size_t offset) {
  return rs_address_in(RS_TEAM_TABLE, (size_t)index * job->control->device.team_bytes + offset);
}
static inline rs_address rs_spare_scratch_address(const struct rs_job *job, int index) {
  return rs_address_in(RS_TEAM_TABLE, job->control->spare_scratch +
                                          (size_t)index * rs_scratch_bytes(job, job->control->least_stage_bytes));
}

#endif
