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
  bool is_tail_on_gpu; /* only if the worker `reads_gpu` */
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

/* Where in a heap a worker's flushes write. Each has a spare word of its own, since they run at once. */
static inline uint64_t rs_flush_word_of(const struct rs_worker_options *options) {
  return rs_segments[RS_HEAP].bytes - (size_t)(options->number + 1) * sizeof(uint32_t);
}

/* What the others need to reach a worker. The driver's own part follows. */
struct rs_worker_address {
  uint64_t heap;
  bool has_rdma, is_heap_on_gpu, has_heap_problem;
};

/* The start of each driver's own state. `open` fills all but the last two. */
struct rs_worker {
  const struct rs_driver *driver;
  struct rs_worker_options options;
  bool reads_gpu;              /* it can be given device memory */
  bool has_adapter;            /* one that does RDMA */
  bool has_rdma;               /* it has registered the heap */
  bool must_connect_early;     /* it would not survive a peer that dies while they connect */
  struct rs_text transports;   /* such as "tcp/lo" */
  struct rs_text heap_problem; /* why an adapter does not reach the heap, and what to do */
  char *addresses;             /* every PE's */
  size_t address_stride;
};

static inline const struct rs_worker_address *rs_address_of(const struct rs_worker *worker, int pe) {
  return (const struct rs_worker_address *)(worker->addresses + (size_t)pe * worker->address_stride);
}

/* The discrete GPUs that a flush has to reach. An adapter reports a write as complete once it has sent it over PCIe,
 * where it may be overtaken. A device heap's last word is spare, for the write and read that push it through. */
enum { RS_FLUSH_PEER_GPU = 1, RS_FLUSH_OWN_GPU = 2 };

struct rs_driver {
  const char *name; /* as in ROC_SHMEM_NETWORK */
  /* Registers the heap too, if rs_wants_rdma. A failure ends the job, saying what was tried and what exists. */
  struct rs_worker *(*open)(const struct rs_worker_options *options);
  /* The driver's part of this worker's address. The caller frees it. */
  struct rs_span (*address)(struct rs_worker *worker);
  void (*send)(struct rs_worker *worker, struct rs_message *message);
  /* The same for a message with no tail, over a connection that no other traffic has used, or not at all. It may block.
   */
  void (*send_afresh)(struct rs_worker *worker, struct rs_message *message);
  /* RDMA with a peer's heap. `local` is in this PE's heap, or is host memory; the callback says it is done with. */
  void (*put)(struct rs_worker *worker, int pe, uint64_t offset, void *local, size_t bytes, struct rs_callback *done);
  void (*get)(struct rs_worker *worker, int pe, uint64_t offset, void *local, size_t bytes, struct rs_callback *done);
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

bool rs_has_several_nodes(void);
bool rs_spans_hosts(void);
/* By ROC_SHMEM_RDMA, for a worker that has an RDMA adapter or not. */
bool rs_wants_rdma(bool has_adapter);
bool rs_is_heap_on_discrete_gpu(void);

#endif
