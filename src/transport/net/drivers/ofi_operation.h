/* Operations on a libfabric endpoint: each is posted, or waits in its own peer's queue until it can be. */
#ifndef RS_OFI_OPERATION_H
#define RS_OFI_OPERATION_H

#include "common/queue.h"
#include "transport/net/drivers/ofi_endpoint.h"

struct rs_ofi;

struct rs_ofi_peer {
  int pe;
  struct fid_ep *handle;
  fi_addr_t target;
  struct rs_queue waiting; /* of pointers to operations */
  size_t posted;
  /* RDMA is numbered, so that a flush knows what came before it. */
  uint64_t rdma_started;
  size_t rdma_unfinished;
  struct rs_ofi_operation *flushes;
  struct rs_ofi_peer *second; /* the same PE through the second handle, or null */
};

/* Host memory for one message, registered if the provider needs that. */
struct rs_ofi_buffer {
  char *base;
  struct fid_mr *region;
};

enum rs_ofi_kind { RS_OFI_RECEIVE, RS_OFI_SEND, RS_OFI_WRITE, RS_OFI_READ };

struct rs_ofi_operation {
  struct fi_context2 context; /* the provider's */
  enum rs_ofi_kind kind;
  struct rs_ofi_peer *peer; /* null for a receive */
  struct iovec pieces[2];   /* only a send may have the second */
  void *descriptor;
  struct rs_ofi_key remote; /* of the first byte that RDMA reaches */
  /* Called when it has completed or failed. It starts the operation again, or releases it. */
  void (*then)(struct rs_ofi *ofi, struct rs_ofi_operation *operation);

  /* The rest is for `then`. Releasing an operation gives back its buffer and its region. */
  struct rs_ofi_buffer buffer;
  struct fid_mr *region;
  struct rs_message *message;
  struct rs_callback *done;
  uint64_t number; /* of RDMA; for a flush, the first that it does not cover */
  size_t awaited;  /* by a flush */
  unsigned gpus;
  struct rs_ofi_operation *next; /* flush of the same peer */
};

struct rs_ofi {
  struct rs_ofi_endpoint endpoint;
  struct rs_ofi_peer **peers;
  size_t posted;              /* in all, but for receives */
  struct rs_queue held_up;    /* the peers that have operations waiting */
  struct rs_queue unposted;   /* receives */
  struct rs_queue all, spare; /* operations */
  struct rs_queue spare_buffers;
  struct rs_ofi_buffer spare_word; /* what a flush writes, and where it reads that back to */
};

/* `endpoint.base.options` must be set. Messages are received from then on. */
enum rs_status rs_ofi_open(struct rs_ofi *ofi);
/* Messages that are still on their way count as sent. */
void rs_ofi_close(struct rs_ofi *ofi);

struct rs_ofi_peer *rs_ofi_peer(struct rs_ofi *ofi, int pe);
/* The same PE over a second connection, which only sends. */
struct rs_ofi_peer *rs_ofi_second_peer(struct rs_ofi *ofi, int pe);
/* All zeros. */
struct rs_ofi_operation *rs_ofi_new(struct rs_ofi *ofi);
void rs_ofi_release(struct rs_ofi *ofi, struct rs_ofi_operation *operation);
/* Makes a buffer the operation's only piece. */
void rs_ofi_give_buffer(struct rs_ofi *ofi, struct rs_ofi_operation *operation, size_t bytes);

void rs_ofi_start(struct rs_ofi *ofi, struct rs_ofi_operation *operation);
bool rs_ofi_progress(struct rs_worker *worker);

#endif
