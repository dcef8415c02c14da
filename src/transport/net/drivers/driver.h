/* The table of operations that a network library must fill. Everything above it is written once.
 *
 * A worker is one instance of a driver, and shares no lock with another. Its callers take turns. No operation waits
 * for a peer: what cannot start is queued, which is bounded by the credits above. */
#ifndef RS_DRIVER_H
#define RS_DRIVER_H

#include "transport/local/access.h"

/* Called once, from the operation that it was given to or from a later progress; after `lose`, if the operation
 * failed. Like the worker's events, it does not call the driver. */
struct rs_callback {
  void (*done)(struct rs_callback *callback);
  struct rs_callback *next, **link; /* the caller's list of those that are owed */
};

/* A head that has a tail may travel as the network's header, which every transport must fit in one fragment. */
enum { RS_BATCH_BYTES = 32000, RS_HEAD_BYTES_BEFORE_TAIL = 256 };

/* At most RS_WIRE_MAX_BYTES in all. Messages may arrive in any order. */
struct rs_message {
  struct rs_callback sent; /* its memory is done with */
  int pe;
  size_t bytes;     /* used of `head` */
  const void *tail; /* sent after the head from where it lies, or null */
  size_t tail_bytes;
  const struct rs_segment *tail_segment; /* that it lies in, or null */
  bool is_tail_on_gpu;                   /* only if the worker `reads_gpu` */
  _Alignas(8) char head[RS_BATCH_BYTES];
};

struct rs_worker_options {
  const char *devices; /* as in ROC_SHMEM_NIC, or null to leave the choice to the driver */
  void *owner;
  /* The driver may join the two parts of a message, and pass an empty tail. */
  void (*receive)(void *owner, struct rs_span head, struct rs_span tail);
  void (*lose)(void *owner, int pe, const char *reason);
  int number; /* among this PE's workers; each talks to those of its own number */
};

/* The start of each driver's own state. `open` fills all but the last two. */
struct rs_worker {
  struct rs_job *job;
  const struct rs_driver *driver;
  struct rs_worker_options options;
  bool reads_gpu;              /* it can be given device memory */
  bool has_adapter;            /* one that does RDMA */
  bool has_rdma;               /* it will try to enroll segments */
  bool must_connect_early;     /* it would not survive a peer that dies while they connect */
  struct rs_text transports;   /* such as "tcp/lo" */
  struct rs_text heap_problem; /* why an adapter does not reach the heap, and what to do */
  bool is_running;
  size_t address_stride;
};

static inline const void *rs_address_of(const struct rs_worker *worker, int pe) {
  return worker->job->peers[pe].addresses + (size_t)worker->options.number * worker->address_stride;
}

static inline struct rs_key *rs_key_of(const struct rs_worker *worker, const struct rs_segment *segment) {
  return &segment->keys[worker->options.number];
}

/* An operation on `offset` of a peer's segment. `local` is in the segment `own`, or in host memory if that is null. */
struct rs_rdma {
  bool is_put;
  int pe;
  const struct rs_segment *remote;
  uint64_t offset;
  struct rs_span local;
  const struct rs_segment *own;
};

/* An operation on the word of a PE's team table that this worker's flushes write. Each has its own, as they run at
 * once. */
struct rs_rdma rs_flush_word_of(const struct rs_worker *worker, int pe, bool is_put, void *local);

/* The discrete GPUs that a flush has to reach. An adapter reports a write as complete once it has sent it over PCIe,
 * where it may be overtaken. The write and read of a spare word push it through. */
enum { RS_FLUSH_PEER_GPU = 1, RS_FLUSH_OWN_GPU = 2 };

struct rs_driver {
  const char *name; /* as in ROC_SHMEM_NETWORK */
  /* Null if it fails. The error says what was tried and what exists. */
  struct rs_worker *(*open)(struct rs_job *job, const struct rs_worker_options *options);
  /* Writes what the others need to reach this worker into the room given, and sets its length. */
  enum rs_status (*address)(struct rs_worker *worker, struct rs_span *room);
  /* Registers a segment of this PE's, and writes its key in the same way. If it cannot, it sets `heap_problem`. */
  bool (*enroll)(struct rs_worker *worker, struct rs_segment *own, struct rs_span *room);
  /* Gives back what it has made for a key, which may be nothing. */
  void (*forget)(struct rs_worker *worker, struct rs_key *key);
  void (*send)(struct rs_worker *worker, struct rs_message *message);
  /* The same for a message with no tail, over a connection that no other traffic has used, or not at all. It may block.
   */
  void (*send_afresh)(struct rs_worker *worker, struct rs_message *message);
  /* The callback says that the local side is done with. */
  void (*rdma)(struct rs_worker *worker, const struct rs_rdma *rdma, struct rs_callback *done);
  /* Calls back when all earlier RDMA with the peer is complete, and kernels on those GPUs can see its data. Later
   * operations must neither wait for it nor delay it. */
  void (*flush)(struct rs_worker *worker, int pe, unsigned gpus, struct rs_callback *done);
  /* Returns whether anything happened. */
  bool (*progress)(struct rs_worker *worker);
  /* A descriptor that becomes readable at the next event, or -1 if progress is needed first. */
  int (*arm)(struct rs_worker *worker);
  /* Needs no peer. It need not make the callbacks that it owes. */
  void (*close)(struct rs_worker *worker);
};

/* Stands in for a driver that has been closed: every operation is done at once, and nothing is sent. */
extern const struct rs_driver rs_void_driver;
extern const struct rs_driver rs_ucx_driver;
extern const struct rs_driver rs_ofi_driver; /* only with RS_HAS_OFI */

/* For advice: UCX and libfabric use dma-buf only if that file says that the kernel has it. */
#define RS_KERNEL_CONFIGURATION "the kernel's /boot/config-* file, which a container must be given"

/* An error of the network library's: the opening's, or once the worker is running the whole job's failure. */
RS_PRINTF(2) enum rs_status rs_worker_error(const struct rs_worker *worker, const char *format, ...);
/* Copies an address or a key into its room, and sets the room's length. */
enum rs_status rs_worker_fill(const struct rs_worker *worker, struct rs_span *room, const void *data, size_t bytes);
/* For a worker that is closing. */
void rs_worker_forget_keys(struct rs_worker *worker);

/* By ROC_SHMEM_RDMA, for a worker that has an RDMA adapter or not. */
bool rs_wants_rdma(struct rs_job *job, bool has_adapter);
bool rs_is_heap_on_discrete_gpu(struct rs_job *job);
/* The same for one of this PE's segments, which may be null. */
bool rs_is_on_discrete_gpu(struct rs_job *job, const struct rs_segment *own);

#endif
