/* The hub of a job that starts from a unique id: a thread, in the process that made the id, to which every rank keeps a
 * connection. It admits holders of the id, carries the gathers of init, and tells all if a rank goes away. */
#ifndef RS_HUB_H
#define RS_HUB_H

#include <assert.h>
#include <roc_shmem/embedding.h>

#include "host/bootstrap/sockets.h"

/* It changes with the protocol. */
#define RS_JOB_ID_MARK "roc_shmem-6"

struct rs_job_id {
  char mark[sizeof RS_JOB_ID_MARK];
  union rs_socket_address hub;
  uint64_t password[2];    /* a rank shows this */
  uint64_t countersign[2]; /* and the hub answers with this */
  uint64_t banner;         /* unless it is zero, the hub says this first, so that a rank can tell it from a stranger */
  uint64_t maker;          /* the rs_process_token of the hub's process */
  int32_t restarts;        /* see rs_hello */
};
static_assert(sizeof(struct rs_job_id) <= ROC_SHMEM_UNIQUE_ID_BYTES, "users hold an id in so many bytes");

/* For an id that another job may have derived too. */
enum { RS_NAMELESS = -1 };

/* The first thing that a rank sends. After the countersign, frames follow in both directions. */
struct rs_hello {
  uint64_t password[2];
  uint64_t timeout;      /* for the others to come; zero for ever */
  uint64_t link_timeout; /* for a silent host; zero for ever */
  int32_t rank, size;
  /* Ranks that give the same number here are of one job. If they differ, or it is RS_NAMELESS, they may not be. */
  int32_t restarts;
  uint64_t process;                 /* its token */
  union rs_socket_address listener; /* for its parent in the tree of relay.h; all zeros if it has none */
};

/* The hub is the parent of the first so many ranks, rank 0 of the next, and so on. */
enum { RS_RELAY_CHILDREN = 4 };

struct rs_relay_plan {
  uint64_t gather; /* its number */
  uint32_t is_from_hub, child_count;
  union rs_socket_address children[RS_RELAY_CHILDREN];
};

/* What a parent sends before the result. */
struct rs_relay_header {
  uint64_t password[2];
  uint64_t gather, bytes;
};

enum rs_frame_kind {
  RS_FRAME_GATHER,    /* to the hub, one rank's bytes; from it, everyone's */
  RS_FRAME_GOODBYE,   /* to the hub: this rank may go away now; if `status` is set, hang up on it last */
  RS_FRAME_EXIT,      /* either way: all are to exit with `status` */
  RS_FRAME_ROLL_CALL, /* to the hub, a question; from it, a bool for each rank: whether it is in the current gather */
  RS_FRAME_FAILURE,   /* either way: the job is over, `status` is the lost rank or -1, and the bytes say why */
  RS_FRAME_RELAY,     /* from the hub: a plan for passing on the result, which follows if it says so */
  RS_FRAME_RESEND,    /* to the hub: this rank's parent has not passed it on */
  RS_FRAME_MAKER      /* from the hub, once all have come: its process is rank `status` */
};

struct rs_frame {
  int32_t kind, status;
  uint64_t bytes; /* that follow */
};

static inline bool rs_frame_send(int socket, enum rs_frame_kind kind, int status, const void *data, size_t bytes) {
  const struct rs_frame frame = {kind, status, bytes};
  return rs_socket_send(socket, &frame, sizeof frame) && rs_socket_send(socket, data, bytes);
}

/* Tells this process from all others, as a process id cannot across hosts. */
uint64_t rs_process_token(void);

/* Makes a new id, and starts its hub on the best interface whose name starts so. */
enum rs_status rs_hub_start(const char *interface, struct rs_job_id *id);
/* Starts the hub of this id, at its address. Sets errno if it fails. */
bool rs_hub_start_at(struct rs_job_id *id);
/* Whether what listens at the id's address shows its banner. Nothing is sent to it. */
bool rs_hub_is_there(const struct rs_job_id *id);

#endif
