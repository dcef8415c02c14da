/* Everything that device code and the host library share: the device state, the rings and the reports. C11 and C++.
 * Users' kernels are compiled against these layouts; RS_LAYOUT_VERSION changes when an existing field does. */
#ifndef ROC_SHMEM_DEVICE_STATE_H
#define ROC_SHMEM_DEVICE_STATE_H

#include <assert.h>
#include <roc_shmem/device/abi/segments.h>
#include <roc_shmem/device/abi/team.h>
#include <roc_shmem/operations.h>
#include <roc_shmem/version.h>

#define RS_LAYOUT_VERSION 5
/* The symbol of the state in a module that is linked against the bitcode. */
#define RS_MODULE_STATE "roc_shmem_state_layout_" RS_SPELL(RS_LAYOUT_VERSION)
#define RS_ALIGNED(bytes) __attribute__((aligned(bytes)))

/* In a table of offsets from this PE's heap to the others': no direct route. Real offsets are even. */
#define RS_UNMAPPED 1

/* Contexts by index. The library's own is not reordered for testing, and is not completed by the user's quiet. */
enum { RS_DEFAULT_CONTEXT, RS_LIBRARY_CONTEXT, RS_FIRST_USER_CONTEXT, RS_MAX_CONTEXT_INDEX = 65534 };

/* A context always uses one ring, and a ring is served in order: that is what makes a fence free between nodes. */
enum {
  RS_USER_RINGS = 16,
  RS_RINGS = RS_FIRST_USER_CONTEXT + RS_USER_RINGS,
  RS_BOUNCE_BYTES = 4096,
  RS_INLINE_BYTES = 24
};
#define RS_RING_OF(context) \
  ((context) < RS_FIRST_USER_CONTEXT ? (context) : RS_FIRST_USER_CONTEXT + (context) % RS_USER_RINGS)

/* A slot's sequence word is its ticket and how far the request has come. Both wrap. */
enum rs_progress { RS_POSTED = 1, RS_ANSWERED, RS_COLLECTED };
#define RS_SEQUENCE(ticket, progress) ((uint32_t)(ticket) << 2 | (progress))
/* Counters of 32 bits start just short of wrapping, so that every busy job exercises the wrap. */
#define RS_FIRST_COUNT 0xffffff00u
#define RS_FIRST_TICKET RS_FIRST_COUNT

enum rs_request_kind {
  RS_REQUEST_PUT,
  RS_REQUEST_GET,
  RS_REQUEST_ATOMIC,
  RS_REQUEST_SIGNAL, /* `remote` and `bytes` are of the data that it belongs to */
  RS_REQUEST_FENCE,
  RS_REQUEST_QUIET,
  RS_REQUEST_EVENT /* see check_event.h */
};

/* A request's code: its kind, these flags, and for an atomic or signal the operator. */
enum {
  RS_REQUEST_KIND_MASK = 0xff,
  RS_REQUEST_ANSWER = 1 << 8,     /* the kernel waits for the answer, and holds the slot until it has collected it */
  RS_REQUEST_BOUNCED = 1 << 9,    /* the local side is `payload` if it fits, else the slot's bounce buffer */
  RS_REQUEST_STRIDED = 1 << 10,   /* `strided` applies, and `bytes` is one block */
  RS_REQUEST_SIGNALLED = 1 << 11, /* `signal` follows the put */
  RS_REQUEST_LISTED = 1 << 12,    /* the bounce buffer holds packed data, and ends with `strided.count` listed runs */
  RS_REQUEST_ATTACHED = 1 << 13,  /* the remote data is in a region, and its owner checks the addresses */
  RS_REQUEST_LARGE = 1 << 14,     /* it is a part of a call that reaches `rdma_threshold` */
  RS_REQUEST_FROM_SCRATCH = 1 << 15,
  RS_REQUEST_OP_SHIFT = 16
};

struct RS_ALIGNED(64) rs_request {
  uint32_t sequence;
  int32_t pe;
  uint32_t code, context;
  uint64_t remote; /* the network's address of symmetric memory or, for the library's context, of a team's scratch */
  uint64_t bytes;
  uint64_t local; /* a pointer; under RS_REQUEST_FROM_SCRATCH, the network's address in a team's scratch */
  union {
    uint64_t payload[RS_INLINE_BYTES / 8];
    struct {
      uint64_t operand, expected, fetched;
    } atomic;
    struct {
      uint64_t remote, value;
    } signal;
    struct {
      uint64_t count;
      int64_t remote, local;
    } strided;
  };
};
static_assert(sizeof(struct rs_request) == 64, "a request is one cache line");

/* The first run of a list is the last in memory. */
struct rs_listed_run {
  uint64_t remote;
  int64_t stride;
  uint32_t block, count;
};

enum rs_report_kind {
  RS_REPORT_WAIT,         /* `address` does not yet compare with `operand` as `detail` asks; it holds `value` */
  RS_REPORT_TEAM_WAIT,    /* team number `operand` has not finished exchange number `value` */
  RS_REPORT_LOCK_WAIT,    /* ticket `operand` of the lock at `address` is not served; `value` is */
  RS_REPORT_GRID_WAIT,    /* `value` of a grid's `operand` workgroups have come to its barrier */
  RS_REPORT_MESSAGE_WAIT, /* member `detail` has not sent `operand` bytes, or received them if `type` is set */
  RS_REPORT_EXPERT_WAIT,  /* member `operand`, or for -1 some neighbour, has not sent its part of a dispatch or combine
                           */
  RS_REPORT_EXPERT_FAULT, /* `detail` is an rs_expert_fault; see kernels/experts.h */
  RS_REPORT_EXIT,         /* global_exit(`operand`) */
  RS_REPORT_BAD_PE,       /* `operand` is not below `value` */
  RS_REPORT_BAD_RANGE,    /* `operand` bytes at `address` */
  RS_REPORT_BAD_WORD,     /* `operand` bytes at `address` are misaligned, or take no signal, wait or atomic */
  RS_REPORT_BAD_BLOCK, /* entry `detail` of dest's table, or source's if `type` is set, is `operand`; `value` exist */
  RS_REPORT_BAD_OPERATOR, /* `operand` is no comparison or signal operator */
  RS_REPORT_BAD_CONTEXT,
  RS_REPORT_LOCK_SHARED,     /* two lanes of a wavefront asked for the lock at `address` */
  RS_REPORT_OVERFLOW,        /* a member sends `operand` elements where `value` are expected */
  RS_REPORT_UNEQUAL_LENGTHS, /* member `detail` sends `operand` bytes to a receive of `value` */
  RS_REPORT_OVERLAP,         /* dest and source share `address` */
  /* A call returned an error: `detail`, `operand` and `value` are its rs_verdict. It owes PE `type` the signal
     `address`. */
  RS_REPORT_REFUSAL,
  RS_REPORT_BAD_TEAM,    /* the handle `address` */
  RS_REPORT_CROWD,       /* another group of this PE is in the same collective */
  RS_REPORT_RIVAL_GROUP, /* another group of this PE is in a different collective of team number `operand` */
  RS_REPORT_RIVAL_LANES, /* two lanes of a wavefront each call a collective of one team */
  RS_REPORT_TOO_LONG,    /* `operand` elements of `value` bytes are more than RS_MOST_GPU_BYTES */
  /* Of `detail` threads, or lanes if `type` is set, `value` are not in the call. `operand` has the last and the first.
   */
  RS_REPORT_ABSENT_THREADS,
  /* As the rs_argument `detail`, thread `type` passes `operand` and another `value`. */
  RS_REPORT_UNEQUAL_ARGUMENTS
};

/* More than any GPU has. Kernels count a buffer's cache lines in 32 bits, so they refuse a longer one. */
#define RS_MOST_GPU_BYTES ((uint64_t)384 << 30)

/* A kernel cannot read a string of the host's, so it hands this kind of name back as it is. */
#define RS_HOST_NAME_TAG ((uint64_t)1 << 63)

/* A kernel's word to the host: a fault, or every RS_REPORT_TICKS that it is still waiting. */
enum { RS_WAIT_REPORTS = 64, RS_REPORT_TICKS = 1 << 24 };
/* Each cause of a refusal has a place of its own among the waits', so that one does not hide another. */
#define RS_REFUSAL_REPORT(cause) (RS_WAIT_REPORTS - (unsigned)(cause))
#define RS_CROWD_REPORT (RS_WAIT_REPORTS / 2)
struct RS_ALIGNED(64) rs_report {
  uint32_t version; /* odd while the rest is being written */
  uint32_t kind, type, detail;
  uint64_t address, operand, value;
  uint64_t since, now; /* of the GPU's clock */
  uint64_t name;
  uint32_t workgroup;
  char spelled_name[RS_CALL_BYTES];
  char padding[64];
};
static_assert(sizeof(struct rs_report) == 256, "any other stride costs a waiting kernel two registers");

/* What the host tells kernels of a job that has failed; see diagnostics/quarantine.h. */
enum rs_job_news { RS_JOB_HAS_FAILED = 1, RS_WAITS_ARE_VOID };

/* More than a GPU holds at once. */
enum { RS_COUNTED_WAITERS = 16384 };

/* The host has the GPU work for it through a helper kernel, for which a GPU full of waiting workgroups has no room. So
 * those workgroups offer to do a compare-and-swap in its place. The counters' `errand_claim` decides who does the work:
 * each errand has a number, and whoever first adds its own value to that number has claimed it. */
enum rs_claimant { RS_HELPER_KERNEL = 1, RS_WAITING_KERNEL };
struct rs_errand {
  uint64_t *word;
  uint64_t expected, desired;
  uint32_t offered; /* the errand's number, once waiting kernels may claim it */
  uint32_t claim;   /* a copy of `errand_claim`; `found` is there once the helper kernel has ended, or a waiting one has
                       stored this */
  uint64_t found;
};

/* In coherent host memory, where the CPU polls it. The rings' slots and bounce buffers are too. */
struct rs_mailbox {
  struct RS_ALIGNED(64) {
    uint32_t ticket; /* the slots of all earlier tickets are free */
  } tail[RS_RINGS];
  struct rs_report reports[RS_WAIT_REPORTS + 1]; /* the last is for faults */
  struct rs_errand errand;
  uint32_t news;
  uint32_t has_pointers;          /* a kernel has taken one to a peer; set only under RS_AWAITS_FENCES */
  char other_call[RS_CALL_BYTES]; /* where the threads of RS_REPORT_ABSENT_THREADS are, if that is known */
  /* By workgroup: the clock at its last report of a wait, with the size of its grid in place of the ticks below
   * RS_REPORT_TICKS. */
  uint32_t waiters[RS_COUNTED_WAITERS];
};

/* The live allocations, as a search tree of the network's addresses, for kernels that check their arguments. Nodes are
 * numbered from 1, and zero is none. Those past RS_INDEXED_BLOCKS exist, but are not here. */
enum { RS_INDEXED_BLOCKS = 16384, RS_INDEX_HEIGHT = 48 };
struct rs_block_index_node {
  uint64_t start, end;
  uint32_t child[2]; /* lower, then higher */
};
struct rs_block_index {
  uint32_t version; /* odd while the rest is being written */
  uint32_t root;
  struct rs_block_index_node nodes[RS_INDEXED_BLOCKS];
};

struct rs_device_context {
  uint64_t quiet_head;  /* its ring's head after its last quiet: while they are equal, it has nothing to complete */
  uint32_t handle;      /* zero unless a kernel has taken it */
  uint32_t uses_owners; /* it has sent an atomic to a mapped peer through the proxy, so a fence spans two routes */
};

/* Counts the workgroups of one launch that have finished, so that the last can signal. The launch's tag selects it. */
enum { RS_FINISH_COUNTS = 256 };
struct rs_finish_count {
  uint32_t tag, count; /* zeros while it is free */
};

/* In device memory, since atomics on host memory may not exist. */
struct rs_counters {
  struct RS_ALIGNED(128) {
    uint32_t tail; /* a copy of the mailbox's, which may lag */
    uint64_t head; /* its low half is the next ticket; the whole never comes round to a context's quiet_head */
  } ring[RS_RINGS];
  uint32_t report_locks[RS_WAIT_REPORTS + 1];
  uint32_t next_context;
  uint32_t errand_claim;
  uint64_t spare_word;   /* for an errand that is to change nothing */
  uint64_t unread_word;  /* see put_symmetric_word */
  uint32_t extra_groups; /* workgroups in stream collectives, beyond the first of each call */
  struct rs_finish_count finish_counts[RS_FINISH_COUNTS];
};

/* A lock is a symmetric long, of which only the copy on its home PE is used. */
struct rs_lock {
  uint32_t serving, next;
};
#define RS_LOCK_HOME(offset, n_pes) ((int)((uint32_t)((offset) / sizeof(long)) % (uint32_t)(n_pes)))

/* A line is so many packets, which carry a step's flag and a small value. Between nodes each is a request to the proxy.
 */
enum { RS_LINE_PACKETS = 8, RS_WORK_BYTES = 8192 };

/* Kernels write it, and other members' hosts read it to explain a long wait. */
struct rs_last_call {
  uint32_t epoch;    /* counts the team's calls */
  uint32_t digest;   /* of what the members must agree on; the two are stored and read as one word */
  uint64_t identity; /* a hash of the members and their indices, which no other live team has */
};

/* The start of a team's entry in the team table. Arrays sized by the job follow; see the state. */
struct rs_device_team {
  struct rs_team_shape shape;
  struct rs_team_plan plan;
  uint64_t handle; /* zero once the team is destroyed */
  char *scratch;   /* a team of one has none */
  /* Kernels write what follows, and read what precedes through a cache that ignores writes. */
  RS_ALIGNED(128) struct rs_last_call last;
  struct rs_signature call;
};

/* The start of a team's scratch, which has the same layout on every member. */
struct rs_team_scratch {
  char work[RS_WORK_BYTES];
  char unpacked[RS_RADIX - 1][RS_LINE_PACKETS * sizeof(uint32_t)];
  uint32_t steps[RS_MESHES][RS_MAX_CHANNELS];
};
/* From here to the end of the packets' inboxes, a new team finds zeros. */
#define RS_FIRST_ZERO offsetof(struct rs_team_scratch, steps)

/* How the groups of one PE take turns with a team. In device memory, like the counters. */
struct rs_turn {
  /* Each call adds RS_MAX_CHANNELS, in shares: a workgroup adds its own after it has read this. So all of a call's
   * workgroups find the same number of whole calls, however late they start. */
  uint64_t calls;
  uint32_t holder;              /* zero, RS_HELD_BY_STREAM, or the odd digest of the collective that a group is in */
  uint32_t finished;            /* how many of that call's workgroups have left it */
  uint32_t arrived, generation; /* a barrier of a grid */
  /* The rest is zero between calls. */
  uint32_t dealt_channels;                   /* how many a stream call's workgroups have drawn */
  uint32_t finished_channels, dealt_rows;    /* see kernels/norm.hip */
  uint32_t message_channels, message_groups; /* that have been claimed, and have left; see kernels/messages.hip */
  uint64_t order;                            /* from one workgroup to the others; see parts.hpp and direct.hpp */
};
enum { RS_HELD_BY_STREAM = 2 };

/* As `posts_fences`: the proxy may also hold back requests to mapped peers, which a plain store would overtake. */
enum { RS_AWAITS_FENCES = 2 };

/* Each translation unit of the program has a copy of the default job's. An empty one has no PEs, so its first call
 * leaves the fast path. The library's own kernels get their job's as an argument. */
struct rs_device_state {
  int32_t n_pes, my_pe;
  /* By PE, what to add to an address in the heap's first segment, or RS_UNMAPPED. */
  const int64_t *transfer_offsets;
  char *heap; /* that segment */
  uintptr_t heap_end;
  const int64_t *atomic_offsets[2]; /* for the program's contexts, and for those of the shared team */
  const int64_t *mapped_offsets;    /* every peer that is mapped at all */

  const struct rs_segment_list *segments;
  const uint32_t *columns; /* by PE */
  uint32_t column_count, own_column;

  struct rs_request *slots;
  char *bounce;
  struct rs_mailbox *mailbox;
  struct rs_counters *counters;
  struct rs_device_context *contexts;
  struct rs_turn *turns; /* by team */
  const struct rs_block_index *block_index;
  uint32_t ring_slots, max_contexts;

  uint32_t uses_proxy;     /* some table holds RS_UNMAPPED */
  uint32_t posts_fences;   /* the proxy may reorder a ring's requests */
  uint32_t checks;         /* ROC_SHMEM_CHECK, for the library's own kernels */
  uint32_t native_bitwise; /* every link carries and, or and xor */

  char *teams; /* the team table */
  uint32_t team_count;
  uint32_t team_bytes; /* of one entry, and then offsets within it */
  uint32_t team_members, team_by_node;
  uint32_t scratch_lines, scratch_inboxes, scratch_counts; /* offsets in a team's scratch */

  uint32_t first_context; /* the index of the first that kernels make */
  const int64_t *lock_offsets;
  uint64_t rdma_threshold;
  uint32_t may_fail; /* and go on; otherwise no kernel reads the mailbox's news */
  uint32_t job;      /* the low half of its key */
};

/* It is aligned to RS_HANDLE_GENERATION. get_device_ctx returns the address of its second byte, which as a handle then
 * has the default context's index. The 16 bytes there are the default context. */
struct rs_module_link {
  char context[60];
  uint32_t layout_version;
  struct rs_device_state state;
};

#endif
