/* A team as its collectives see it: who the members are, and the steps by which they exchange data.
 * The host builds this; host and device collectives both follow it. C11 and C++. */
#ifndef ROC_SHMEM_DEVICE_TEAM_H
#define ROC_SHMEM_DEVICE_TEAM_H

#include <stdint.h>

enum { RS_MAX_STEPS = 24, RS_MAX_INBOXES = 64, RS_RADIX = 16 };

/* Each member gives the team an index of its own choosing, so creating a team needs no common free index. */
struct rs_member {
  int32_t pe, index;
  int32_t node;       /* counted within the team */
  int32_t local_rank; /* its place among the node's members */
  uint64_t scratch;   /* the address, on the network, of its scratch for kernels */
  int64_t offset;     /* only in the team table: from this PE's scratch to that one, or RS_UNMAPPED */
};

struct rs_target {
  int32_t pe, index, rank, inbox;
};

/* Send the value held to each target, wait for `inputs` consecutive inboxes, then fold them in order into the new
 * value. The value held takes part at position `own`, or is dropped if that is negative. */
struct rs_step {
  int32_t first_target, targets;
  int32_t first_inbox, inputs;
  int32_t own;
};

/* One member's part in an exchange, after which all hold the same fold of all their values, bit for bit. Nobody
 * finishes before everybody has started, so two sets of inboxes, used in turn, need no further handshake. */
struct rs_schedule {
  int32_t steps;
  int32_t inboxes; /* the same for all members */
  struct rs_step step[RS_MAX_STEPS];
  struct rs_target target[RS_MAX_INBOXES];
};

/* The whole team, or the members that have one local rank on their nodes. A large reduction gives each rank a slice. */
enum rs_subteam { RS_WHOLE_TEAM, RS_COUNTERPARTS, RS_SUBTEAMS };

/* Room for a call's name, which in checked code goes on with its place: "roc_shmem_long_p at ring.hip:12". */
enum { RS_CALL_BYTES = 124 };

/* What the members must agree on in a collective call. */
struct rs_signature {
  uint64_t count, size;
  int32_t kind, type, detail;
  char name[RS_CALL_BYTES]; /* empty unless it is a host's call or a checked kernel's */
};

struct rs_team_shape {
  int32_t size, rank;
  int32_t nodes, node;
  int32_t locals, local_rank;         /* the members on this node, and this one's place among them */
  int32_t fewest_locals, most_locals; /* the fewest and the most members on any node */
  struct rs_schedule schedule[RS_SUBTEAMS];
};

/* The large collectives of kernels work in steps. In a step, each member of a mesh sends a piece and a flag to each
 * other. The mesh is the whole team; or, where the team has levels, the node and the counterparts by turns. */
enum rs_mesh_kind { RS_TEAM_MESH, RS_NODE_MESH, RS_COUNTERPART_MESH, RS_MESHES };

/* A channel is a copy of the meshes' boxes and flags, so that a workgroup depends on none but its counterparts. */
enum { RS_MAX_CHANNELS = 64 };

/* A channel holds two sets of inboxes, used in turn, and then an outbox for each member or, in a node, one spare box.
 */
struct rs_mesh {
  int32_t size, position;
  uint32_t channels, channel_bytes;
  uint32_t box_bytes, least_piece; /* a call takes no more channels than it can give pieces of this size */
  uint32_t links, flags, boxes;    /* offsets in the team's scratch */
};

/* One member of a mesh. */
struct rs_link {
  /* Where a piece for it is written in channel 0, by the step's parity, from this PE's scratch. That is its own inbox
   * if it is mapped, and otherwise an outbox here. */
  int64_t out[2];
  struct rs_member member;
  int32_t rank;
};

/* A clique is a team of up to this many members on one node, where each GPU has a link to every other. */
enum { RS_MOST_IN_CLIQUE = 8 };

/* A packet is 8 bytes that arrive whole: 4 of data and 4 of flag. So each 8-byte word of a buffer travels as two
 * packets. A member has four inboxes for them: one for each of two hops, in two sets that calls use in turn. An inbox
 * is a list of cells, which belong to the senders in turn. A cell has the first packets of some words, and then their
 * second ones. */
enum { RS_WORDS_IN_CELL = 32, RS_CELL_BYTES = RS_WORDS_IN_CELL * 16 };

struct rs_packet_plan {
  int32_t size, rank; /* the size is zero unless the team is a clique */
  uint32_t inbox_bytes;
  uint32_t most_bytes, piece_bytes; /* of the data that a member sends another in one hop */
  uint32_t one_hop_bytes;           /* a longer reduction or broadcast takes two */
  char *cells[RS_MOST_IN_CLIQUE];   /* by rank: this member's first cell there */
  char *inboxes;
};

/* The sends and receives between two members on one channel; see kernels/messages.hip. The peer writes the flags. */
enum { RS_MESSAGE_CHANNELS = 16, RS_LEAST_MESSAGE_LINES = 128 };
struct rs_message_line {
  uint64_t full[2], freed;
  uint32_t sent, received; /* pieces */
};

/* How a team's collectives run in kernels. All but positions, offsets and addresses are the same on every member. */
struct rs_team_plan {
  struct rs_packet_plan packets;
  uint32_t exchange_bytes; /* the most that goes by the team's schedule */
  uint32_t inbox_bytes;
  uint32_t has_levels;   /* there are several nodes, each with the same several members */
  uint32_t is_by_node;   /* and each node's ranks are consecutive */
  uint32_t single_piece; /* a part of up to so many bytes is never cut */
  uint64_t one_shot_bytes;
  struct rs_mesh mesh[RS_MESHES];
};

#endif
