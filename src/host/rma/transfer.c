#include "host/rma/transfer.h"

#include <stdlib.h>

#include "host/memory/checks.h"
#include "host/rma/context.h"
#include "transport/copy.h"

#define BOUNCE_BYTES (4 * RS_MIB)

static void hand_on(bool is_put, struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter) {
  (is_put ? rs_route_put : rs_route_get)(route, transfer, counter);
}

typedef void mover(bool is_put, struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter);

/* Has `move` transfer the blocks to or from a buffer on the host, and waits for that. */
static void bounce_blocks(bool is_put, struct rs_route *route, const struct rs_transfer *transfer, mover *move) {
  struct rs_job *job = route->job;
  struct rs_transfer packed = *transfer;
  packed.local = rs_allocate(transfer->count, transfer->block);
  packed.local_stride = (ptrdiff_t)transfer->block;
  const bool reads_gpu = is_put && rs_needs_hip(job, transfer->local, SIZE_MAX);
  for (ptrdiff_t i = 0; is_put && i < (ptrdiff_t)transfer->count; i++)
    (reads_gpu ? rs_copy_with_hip : rs_copy)(job, packed.local + i * packed.local_stride,
                                             transfer->local + i * transfer->local_stride, packed.block);
  rs_counter counter = 0;
  move(is_put, route, &packed, &counter);
  rs_await(job, &counter, transfer->pe);
  for (ptrdiff_t i = 0; !is_put && i < (ptrdiff_t)transfer->count; i++)
    rs_copy(job, transfer->local + i * transfer->local_stride, packed.local + i * packed.local_stride, packed.block);
  free(packed.local);
}

/* Between the network and device memory that the CPU should not touch. */
static void bounce(bool is_put, struct rs_route *route, const struct rs_transfer *transfer) {
  const size_t blocks = rs_max(BOUNCE_BYTES / transfer->block, 1);
  struct rs_transfer part = *transfer;
  part.call_bytes = rs_max(transfer->call_bytes, transfer->block * transfer->count);
  for (size_t first = 0; first < transfer->count; first += blocks) {
    for (size_t done = 0; done < transfer->block; done += BOUNCE_BYTES) {
      part.remote = transfer->remote + first * (uint64_t)transfer->remote_stride + done;
      part.local = transfer->local + (ptrdiff_t)first * transfer->local_stride + done;
      part.block = rs_min(transfer->block - done, BOUNCE_BYTES);
      part.count = rs_min(transfer->count - first, blocks);
      bounce_blocks(is_put, route, &part, hand_on);
    }
  }
}

/* Small accesses to a heap that this CPU cannot reach go to its owner's proxy, which is quicker than a HIP copy and
 * does not wait for room on the GPU. A job with no heap has opened no network for that. */
static bool remote_needs_hip(struct rs_job *job, bool is_put, const struct rs_transfer *transfer) {
  if (!rs_is_on_gpu(job, transfer->pe, transfer->remote)) return false;
  const bool is_reached = job->peers[transfer->pe].is_gpu_reached;
  if (job->gpu->hides_heap ||
      (!is_reached && rs_segment_of(transfer->remote) != RS_HEAP && !job->gpu->has_unreached_heaps))
    return true;
  return (!job->gpu->is_coherent || !is_reached) && transfer->block >= (is_put ? RS_CPU_COPY_LIMIT : RS_CPU_READ_LIMIT);
}

static bool local_needs_hip(struct rs_job *job, bool is_put, const struct rs_transfer *transfer) {
  const bool is_by_network = !rs_resolve_peer(job, transfer->pe, transfer->remote);
  const struct rs_segment *local = is_by_network ? rs_local_segment(job, transfer) : NULL;
  /* Of device memory, an adapter reaches only segments. */
  if (is_by_network && rs_net_uses_rdma(rs_host_net(job), is_put, transfer))
    return !local && rs_needs_hip(job, transfer->local, SIZE_MAX);
  /* Replies are written through the BAR, which is quick, and an adapter reads a long message's data itself. */
  if (local &&
      (is_put ? transfer->block >= RS_CPU_COPY_LIMIT && rs_net_has_rdma(rs_host_net(job), job->pe, local->address)
              : job->gpu->is_visible))
    return false;
  return rs_needs_hip(job, transfer->local,
                      is_put && transfer->block >= RS_CPU_READ_LIMIT ? SIZE_MAX : transfer->block);
}

static bool needs_hip(struct rs_job *job, bool is_put, const struct rs_transfer *transfer, const char *mapped) {
  return job->gpu->is_open &&
         ((mapped && remote_needs_hip(job, is_put, transfer)) || local_needs_hip(job, is_put, transfer));
}

static inline void transfer_any(bool is_put, struct rs_route *route, const struct rs_transfer *transfer,
                                rs_counter *counter) {
  struct rs_job *job = route->job;
  const bool may_map = job->gpu->is_open && !route->router->holds_back;
  char *mapped = may_map ? rs_resolve_for_hip(job, transfer->pe, transfer->remote) : NULL;
  if (!needs_hip(job, is_put, transfer, mapped)) {
    hand_on(is_put, route, transfer, counter);
    return;
  }
  if (!mapped) bounce(is_put, route, transfer);
  for (ptrdiff_t i = 0; mapped && i < (ptrdiff_t)transfer->count; i++) {
    char *local = transfer->local + i * transfer->local_stride, *remote = mapped + i * transfer->remote_stride;
    rs_copy_with_hip(job, is_put ? remote : local, is_put ? local : remote, transfer->block);
  }
}

/* The local side may lie in this PE's own symmetric memory, or in a peer's that is mapped here. */
static bool may_overlap(struct rs_job *job, const struct rs_transfer *transfer) {
  const char *mapped = rs_resolve_for_hip(job, transfer->pe, transfer->remote);
  if (!mapped) return false;
  if (transfer->count == 1) return rs_ranges_overlap(mapped, transfer->block, transfer->local, transfer->block);
  const size_t last = transfer->count - 1;
  return rs_ranges_overlap(mapped, last * (size_t)transfer->remote_stride + transfer->block, transfer->local,
                           last * (size_t)transfer->local_stride + transfer->block);
}

void rs_transfer_safely(bool is_put, struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter) {
  if (RS_UNLIKELY(may_overlap(route->job, transfer)))
    bounce_blocks(is_put, route, transfer, transfer_any);
  else
    transfer_any(is_put, route, transfer, counter);
}

void rs_transfer_put(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter) {
  transfer_any(true, route, transfer, counter);
}

void rs_transfer_get(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter) {
  transfer_any(false, route, transfer, counter);
}

void rs_fetch(struct rs_job *job, void *dest, int pe, rs_address source, size_t bytes) {
  rs_counter counter = 0;
  rs_transfer_get(job->library_route, RS_CONTIGUOUS(pe, source, dest, bytes), &counter);
  rs_await(job, &counter, pe);
}

char *rs_copy_of(struct rs_job *job, const void *source, size_t bytes) {
  char *copy = rs_allocate(1, bytes);
  rs_copy(job, copy, source, bytes);
  return copy;
}
