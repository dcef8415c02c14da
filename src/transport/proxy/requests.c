#include "transport/proxy/requests.h"

#include "common/observer.h"

/* What the kernel passed, as far as that can be told from the network's address. */
static void *pointer_of(struct rs_job *job, rs_address address) {
  const struct rs_segment *own = rs_segment_at(job, job->pe, address);
  return own ? own->base + rs_offset_of(address) : (void *)(address & ~RS_STRAY);
}

static _Noreturn void refuse_at(struct rs_job *job, const struct rs_request *request, bool is_signal,
                                const char *problem) {
  static const char *const kinds[] = {"put", "get", "atomic", "signal", "fence", "quiet"};
  const unsigned kind = is_signal ? RS_REQUEST_SIGNAL : request->code & RS_REQUEST_KIND_MASK;
  rs_fatal("a kernel's %s of %llu bytes at %p on PE %d: %s; build it with -DROC_SHMEM_CHECK to learn the call",
           kind < RS_LENGTH(kinds) ? kinds[kind] : "request",
           (unsigned long long)(is_signal ? sizeof(uint64_t) : request->bytes),
           pointer_of(job, is_signal ? request->signal.remote : request->remote), request->pe, problem);
}

static _Noreturn void refuse(struct rs_job *job, const struct rs_request *request, const char *problem) {
  refuse_at(job, request, (request->code & RS_REQUEST_KIND_MASK) == RS_REQUEST_SIGNAL, problem);
}

static const char *overrun_of(const struct rs_segment *segment) {
  return segment->is_registered ? "it runs past the end of the registered buffer"
                                : "it runs past the end of the symmetric heap";
}

static const char *describe_stray(struct rs_job *job, rs_address address) {
  if (!(address & RS_STRAY)) return "that memory has been freed or unregistered";
  const struct rs_segment *segment = rs_symmetric_holding(job, pointer_of(job, address));
  if (!segment) return "the address is not in the symmetric heap, nor in a registered buffer";
  return rs_is_like_heap(job, segment->address)
             ? overrun_of(segment)
             : "that is registered host memory, which only host calls and stream calls reach";
}

/* Null if the blocks lie in symmetric memory, or are the library's own and lie in a team's scratch. */
static const char *range_problem(struct rs_job *job, const struct rs_request *request, int pe, rs_address address,
                                 size_t block, size_t count, int64_t stride) {
  const unsigned number = rs_segment_of(address);
  const bool is_symmetric = number == RS_HEAP || (number >= RS_FIXED_SEGMENTS && number < RS_SYMMETRIC_SEGMENTS);
  const bool is_scratch = request->context == RS_LIBRARY_CONTEXT && number >= RS_TEAM_TABLE;
  const struct rs_segment *segment = is_symmetric || is_scratch ? rs_segment_at(job, pe, address) : NULL;
  if (!segment) return describe_stray(job, address);
  ptrdiff_t low = 0;
  size_t extent = block;
  if (count != 1 && !rs_extent_of(block, count, stride, &low, &extent)) return "its extent overflows";
  const uint64_t lowest = rs_offset_of(address) + (uint64_t)low;
  return lowest > segment->bytes || extent > segment->bytes - lowest ? overrun_of(segment) : NULL;
}

static void check_data(struct rs_job *job, const struct rs_request *request, rs_address address, size_t block,
                       size_t count, int64_t stride) {
  const char *problem = !(request->code & RS_REQUEST_ATTACHED)
                            ? range_problem(job, request, request->pe, address, block, count, stride)
                        : rs_segment_of(address) < RS_SYMMETRIC_SEGMENTS ? "its handle did not come from an attach"
                                                                         : NULL;
  if (problem) refuse(job, request, problem);
}

static void check_word(struct rs_job *job, const struct rs_request *request, bool is_signal) {
  const rs_address address = is_signal ? request->signal.remote : request->remote;
  const size_t width = is_signal ? sizeof(uint64_t) : request->bytes;
  if (!is_signal && request->code & RS_REQUEST_ATTACHED) {
    check_data(job, request, address, width, 1, 0);
  } else {
    const char *problem = range_problem(job, request, request->pe, address, width, 1, 0);
    if (problem) refuse_at(job, request, is_signal, problem);
    if ((problem = rs_segment_at(job, request->pe, address)->word_problem)) {
      struct rs_text text = {0};
      rs_text_add(&text, "that registered buffer %s; " RS_WORD_ADVICE, problem);
      refuse_at(job, request, is_signal, text.chars);
    }
  }
  if ((width != 4 && width != 8) || address % width) refuse_at(job, request, is_signal, "the address is misaligned");
}

/* A kernel hands over a local buffer only if it, or the host's call, found that in a segment. */
static void find_local_side(struct rs_job *job, const struct rs_request *request, struct rs_transfer *transfer) {
  if (request->code & RS_REQUEST_FROM_SCRATCH) {
    const char *problem = range_problem(job, request, job->pe, request->local, transfer->block, 1, 0);
    if (problem) refuse(job, request, problem);
    transfer->segment = rs_segment_at(job, job->pe, request->local);
    transfer->local = rs_resolve_for_hip(job, job->pe, request->local);
    return;
  }
  transfer->local = (char *)request->local;
  if ((transfer->segment = rs_local_segment(job, transfer))) return;
  const struct rs_segment *start = rs_symmetric_holding(job, transfer->local);
  if (start && !start->is_registered) refuse(job, request, "its local buffer runs past the end of the symmetric heap");
  transfer->segment = &job->segments->unlisted;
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
  check_data(job, request, request->remote, transfer.block, transfer.count, transfer.remote_stride);
  if (!(request->code & RS_REQUEST_BOUNCED)) {
    find_local_side(job, request, &transfer);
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
    check_data(job, request, run->remote, run->block, run->count, run->stride);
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
  check_word(job, request, true);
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
      check_word(job, request, false);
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
