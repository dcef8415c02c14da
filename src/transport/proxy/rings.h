/* The host's end of the rings through which kernels reach PEs that they cannot address. Only the proxy serves them. */
#ifndef RS_RINGS_H
#define RS_RINGS_H

#include <roc_shmem/device/abi/check_event.h>
#include <roc_shmem/device/abi/state.h>

#include "transport/proxy/router.h"

/* Host addresses of the memory that the device state describes. The mailbox starts as zeros. The bounce
 * buffers follow the slots, and exist only for the rings that some context has. */
struct rs_ring_memory {
  struct rs_mailbox *mailbox;
  struct rs_request *slots;
  char *bounce;
  uint32_t ring_slots, contexts;
};

/* Ring number r is served by thread r % threads, through the rs_net of the same number. */
struct rs_ring_servers {
  int threads;
  const struct rs_router *router, *library_router; /* of the program's contexts, and of the library's own */
  void (*wake)(struct rs_job *job, int thread);
  void (*check)(const struct rs_posted_event *event);
};

struct rs_rings *rs_rings_open(struct rs_job *job, const struct rs_ring_memory *memory,
                               const struct rs_ring_servers *servers);
void rs_rings_close(struct rs_rings *rings);

struct rs_ring_activity {
  bool took_requests, gave_answers, owes_answers;
};
struct rs_ring_activity rs_rings_serve(struct rs_rings *rings, int thread);

#define RS_ALL_CONTEXTS UINT32_MAX
/* Waits until what kernels have posted so far on a context is complete at `targets`, as in net.h. Not for the proxy. */
void rs_rings_quiet(struct rs_rings *rings, uint32_t context, int targets);

#endif
