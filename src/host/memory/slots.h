/* The layout of the library's own shared memory. Each team that a PE belongs to has a slot in the control segment for
 * host collectives, and one after the heap for kernels'. */
#ifndef RS_SLOTS_H
#define RS_SLOTS_H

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

struct rs_host_slot {
  uint64_t epoch[RS_SUBTEAMS];
  _Alignas(128) struct rs_member_flag flags[RS_RADIX];
  struct rs_line lines[RS_SUBTEAMS][RS_MAX_INBOXES][2];
  struct rs_roll_call roll_calls[2][2][2]; /* by host or kernels, and by the parities of the epoch and the period */
  struct rs_ballot notice_ballots[2][2];   /* in the world's slot: by the kind of notice, and by round */
  char stage[RS_STAGE_BYTES];              /* stands in for buffers that the other members cannot address */
  char relays[2][RS_STAGE_BYTES];          /* what the counterparts read in a large reduction, by turns */
  char inboxes[];
};

/* The list of its attachments that a PE keeps for its node; see attach.c. */
enum { RS_DIRECTORY_BYTES = 576 * 1024 };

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

/* The start of the control segment. The directory follows, then the checker's records, and then the slots. */
struct rs_control_header {
  uint64_t notice;               /* see diagnostics/ending.h */
  uint64_t allocations_followed; /* by another call; see grace.h */
  _Atomic uint32_t health;       /* see common/failure.h */
  struct rs_peer_box boxes[];    /* by PE */
};

/* Active sets stay teams until this many have; later ones last for one call. */
enum { RS_CACHED_SETS = 96, RS_PASSING_SETS = 32 };

/* Slots of the library's own teams. Users' come next, and active sets', which have no device slot, last. */
enum { RS_WORLD_SLOT, RS_SHARED_SLOT, RS_CLOSING_SLOT, RS_FIRST_USER_SLOT };

struct rs_slots {
  int first_set, count;
  size_t control_bytes, directory, records, first_host_slot, host_slot_bytes, inbox_bytes, inboxes;
  /* In a device slot. A new team finds zeros up to `end_of_zeros`. Each mesh has room for `flag_room` pairs of flags.
   */
  size_t device_inbox_bytes, flags, flag_room, end_of_zeros, links;
  /* A team's meshes have their boxes in a stage: one of the large ones that follow the slots, or its slot's own. */
  size_t small_stage, small_stage_bytes, large_stages, large_stage_bytes;
  struct rs_device_state device; /* with the team_ fields set */
};
extern struct rs_slots rs_slots;

/* Fills rs_slots, and returns how many bytes the device slots and stages take. `inboxes` is the most that a team may
 * need. */
size_t rs_slots_plan(int inboxes);

static inline rs_address rs_host_slot_address(int slot, size_t offset) {
  return rs_address_in(RS_CONTROL, rs_slots.first_host_slot + (size_t)slot * rs_slots.host_slot_bytes + offset);
}
rs_address rs_device_slot_address(int slot, size_t offset);
bool rs_has_large_stage(int slot);
rs_address rs_stage_address(int slot, bool is_large);

#endif
