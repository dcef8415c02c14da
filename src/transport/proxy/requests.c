#include "transport/proxy/requests.h"

#include "common/observer.h"

static _Noreturn void refuse(struct rs_job *job, const struct rs_request *request, const char *problem) {
  static const char *const kinds[] = {"put", "get", "atomic", "signal", "fence", "quiet"};
  const unsigned kind = request->code & RS_REQUEST_KIND_MASK;
  const bool is_signal = kind == RS_REQUEST_SIGNAL;
  rs_fatal("a kernel's %s of %llu bytes at %p on PE %d: %s; build it with -DROC_SHMEM_CHECK to learn the call",
           kind < RS_LENGTH(kinds) ? kinds[kind] : "request",
           (unsigned long long)(is_signal ? sizeof(uint64_t) : request->bytes),
           (void *)((uintptr_t)job->heap.base + (is_signal ? request->signal.remote : request->remote)), request->pe,
           problem);
}

/* Returns the scratch that the blocks lie in, if they are the library's own. Any others must be in the heap. */
static struct rs_segment *check_range(struct rs_job *job, const struct rs_request *request, int pe, rs_address address,
                                      size_t block, size_t count, int64_t stride) {
  const bool is_scratch = request->context == RS_LIBRARY_CONTEXT && rs_segment_of(address) >= RS_TEAM_TABLE;
  struct rs_segment *segment = rs_segment_at(job, pe, is_scratch ? address : RS_HEAP);
  const size_t limit = segment ? segment->bytes : 0;
  ptrdiff_t low = 0;
  size_t extent = block;
  if (count != 1 && !rs_extent_of(block, count, stride, &low, &extent)) refuse(job, request, "its extent overflows");
  const uint64_t lowest = (is_scratch ? rs_offset_of(address) : address) + (uint64_t)low;
  if (lowest > limit) refuse(job, request, "the address is not in the symmetric heap");
  if (extent > limit - lowest) refuse(job, request, "it runs past the end of the symmetric heap");
  return is_scratch ? segment : NULL;
}

static void check_remote(struct rs_job *job, const struct rs_request *request, uint64_t address, size_t block,
                         size_t count, int64_t stride) {
  if (!(request->code & RS_REQUEST_ATTACHED))
    check_range(job, request, request->pe, address, block, count, stride);
  else if (rs_segment_of(address) < RS_FIXED_SEGMENTS)
    refuse(job, request, "its handle did not come from an attach");
}

static void check_word(struct rs_job *job, const struct rs_request *request, uint64_t offset, size_t width) {
  check_remote(job, request, offset, width, 1, 0);
  if ((width != 4 && width != 8) || offset % width) refuse(job, request, "the address is misaligned");
}

static size_t call_bytes_of(const struct rs_request *request) {
  return request->code & RS_REQUEST_LARGE ? SIZE_MAX : 0;
}

static struct rs_transfer transfer_of(struct rs_job *job, struct rs_request *request, char *bounce) {
  struct rs_transfer transfer = {.pe = request->pe,
                                 .remote = request->remote,
                                 .block = request->bytes,
                                 .count = 1,
                                 .call_bytes = call_bytes_of(request)};
  if (request->code & RS_REQUEST_STRIDED) {
    transfer.count = request->strided.count;
    transfer.remote_stride = request->strided.remote;
    transfer.local_stride = request->strided.local;
  }
  check_range(job, request, request->pe, request->remote, transfer.block, transfer.count, transfer.remote_stride);
  if (!(request->code & RS_REQUEST_BOUNCED)) {
    transfer.scratch =
        check_range(job, request, job->pe, request->local, transfer.block, transfer.count, transfer.local_stride);
    transfer.local = rs_resolve_for_hip(job, job->pe, request->local);
  } else if (transfer.block > RS_BOUNCE_BYTES || transfer.count > RS_BOUNCE_BYTES / rs_max(transfer.block, 1)) {
    refuse(job, request, "it overfills its bounce buffer");
  } else {
    const bool is_inline = transfer.block <= RS_INLINE_BYTES && !(request->code & RS_REQUEST_STRIDED);
    transfer.local = is_inline ? (char *)request->payload : bounce;
    transfer.local_stride = (ptrdiff_t)transfer.block;
  }
  return transfer;
}

static void transfer_listed(const struct rs_request *request, char *bounce, struct rs_route *route,
                            rs_counter *counter) {
  struct rs_job *job = route->job;
  const bool is_put = (request->code & RS_REQUEST_KIND_MASK) == RS_REQUEST_PUT;
  const struct rs_listed_run *run = (const struct rs_listed_run *)(bounce + RS_BOUNCE_BYTES);
  if (request->strided.count > RS_BOUNCE_BYTES / sizeof *run) refuse(job, request, "it overfills its bounce buffer");
  for (const struct rs_listed_run *last = run - request->strided.count; run-- != last;) {
    const size_t bytes = (size_t)run->block * run->count;
    if (!bytes || bytes > (size_t)((const char *)last - bounce)) refuse(job, request, "it overfills its bounce buffer");
    check_remote(job, request, run->remote, run->block, run->count, run->stride);
    const struct rs_transfer transfer = {request->pe, run->remote, bounce,     run->block,
                                         run->count,  run->stride, run->block, call_bytes_of(request),
                                         NULL};
    (is_put ? rs_route_put : rs_route_get)(route, &transfer, counter);
    bounce += bytes;
  }
}

static void send_signal(const struct rs_request *request, struct rs_route *route) {
  struct rs_job *job = route->job;
  const unsigned op = request->code >> RS_REQUEST_OP_SHIFT;
  if (op > RS_SIGNAL_ADD) refuse(job, request, "its signal operator is unknown");
  check_word(job, request, request->signal.remote, sizeof(uint64_t));
  rs_route_signal(route, &(struct rs_signal){request->pe, request->signal.remote, request->signal.value,
                                             (enum rs_signal_op)op, request->remote, request->bytes});
}

/* The routers read a bounced put at once, so its slot can be reused. */
static void execute(struct rs_job *job, const struct rs_ring_memory *memory, struct rs_route *routes,
                    struct rs_request *request, char *bounce, rs_counter *counter) {
  const enum rs_request_kind kind = (enum rs_request_kind)(request->code & RS_REQUEST_KIND_MASK);
  if (request->context >= memory->contexts) refuse(job, request, "its context is invalid");
  if (kind < RS_REQUEST_FENCE && (unsigned)request->pe >= (unsigned)job->n_pes)
    refuse(job, request, "that PE is out of range");
  struct rs_route *route = &routes[request->context];
  if (request->code & RS_REQUEST_LISTED && kind <= RS_REQUEST_GET) {
    transfer_listed(request, bounce, route, counter);
    return;
  }
  struct rs_transfer transfer;
  switch (kind) {
    case RS_REQUEST_PUT:
      transfer = transfer_of(job, request, bounce);
      if (transfer.block) rs_route_put(route, &transfer, counter);
      if (request->code & RS_REQUEST_SIGNALLED) send_signal(request, route);
      return;
    case RS_REQUEST_GET:
      transfer = transfer_of(job, request, bounce);
      rs_route_get(route, &transfer, counter);
      return;
    case RS_REQUEST_ATOMIC:
      check_word(job, request, request->remote, request->bytes);
      rs_route_atomic(
          route,
          &(struct rs_atomic){request->pe, request->remote, (enum rs_atomic_op)(request->code >> RS_REQUEST_OP_SHIFT),
                              (unsigned)request->bytes, request->atomic.operand, request->atomic.expected,
                              counter ? &request->atomic.fetched : NULL, false},
          counter);
      return;
    case RS_REQUEST_SIGNAL: send_signal(request, route); return;
    case RS_REQUEST_FENCE:
      if (route->router->holds_back && __atomic_load_n(&memory->mailbox->has_pointers, __ATOMIC_RELAXED))
        route->router->expect_stores(job);
      rs_route_fence(route, counter);
      return;
    case RS_REQUEST_QUIET:
      if (!counter) refuse(job, request, "it asks for no answer");
      rs_route_quiet(route, request->pe, counter);
      return;
    case RS_REQUEST_EVENT: break;
  }
  refuse(job, request, "its kind is unknown");
}

/* Only for a request that has been carried out, and so is known to be sound. */
static void observe(struct rs_job *job, const struct rs_request *request, uint64_t began) {
  static const char *const names[] = {"proxy: put",    "proxy: get",   "proxy: atomic",
                                      "proxy: signal", "proxy: fence", "proxy: quiet"};
  const unsigned kind = request->code & RS_REQUEST_KIND_MASK;
  if (kind < RS_REQUEST_SIGNAL)
    rs_observe_bytes(job, request->pe,
                     request->bytes * (request->code & RS_REQUEST_STRIDED ? request->strided.count : 1));
  if (kind == RS_REQUEST_SIGNAL || request->code & RS_REQUEST_SIGNALLED)
    rs_observe_bytes(job, request->pe, sizeof request->signal.value);
  rs_observe_end(job, names[kind], began);
}

bool rs_request_has_room(struct rs_job *job, const struct rs_ring_memory *memory, const struct rs_route *routes,
                         const struct rs_request *request) {
  return request->context >= memory->contexts || (unsigned)request->pe >= (unsigned)job->n_pes ||
         rs_net_has_room(&routes[request->context].outstanding, request->pe);
}

void rs_request_execute(struct rs_job *job, const struct rs_ring_memory *memory, struct rs_route *routes,
                        struct rs_request *request, char *bounce, rs_counter *counter) {
  const uint64_t began = rs_is_observed(job) ? rs_observe_begin() : 0;
  execute(job, memory, routes, request, bounce, counter);
  if (began) observe(job, request, began);
}
