/* Puts, gets, signals and atomics on the host. */
#include "host/rma/rma.h"

#include "host/call.h"
#include "host/checker/checker.h"
#include "host/hooks.h"
#include "host/memory/attach.h"
#include "host/memory/checks.h"
#include "host/memory/globals.h"
#include "host/memory/refusal.h"
#include "host/rma/context.h"
#include "host/rma/debts.h"
#include "host/rma/transfer.h"
#include "transport/chaos.h"
#include "transport/copy.h"
#include "transport/proxy/proxy.h"
#include "transport/route.h"

static void finish(const rs_counter *counter, int pe) {
  rs_await(counter, pe);
  rs_proxy_mind_batches();
}

static rs_counter *counter_for(enum rs_completion completion, rs_counter *counter) {
  return completion == RS_BLOCKING ? counter : NULL;
}

/* Where the lowest of the blocks starts, and how far they reach. */
static struct rs_span span_of(const void *first, size_t block, size_t count, ptrdiff_t stride) {
  ptrdiff_t low = 0;
  size_t extent = block;
  if (count > 1 && !rs_extent_of(block, count, stride, &low, &extent))
    rs_misuse(RS_REFUSED_OVERFLOW, "the size overflows: %zu blocks of %zu bytes, %td bytes apart", count, block,
              stride);
  return (struct rs_span){(char *)((uintptr_t)first + (uintptr_t)low), extent};
}

static enum rs_domain domain_of(const struct rs_context *context) {
  return (uintptr_t)context->team->handle & RS_HANDLE_SHARED_DOMAIN ? RS_DOMAIN_NODE : RS_DOMAIN_PROGRAM;
}

static uint32_t check_flags(const struct rs_context *context, bool is_nonblocking) {
  return (domain_of(context) == RS_DOMAIN_NODE ? RS_CHECK_SHARED_DOMAIN : 0) |
         (is_nonblocking ? RS_CHECK_NONBLOCKING : 0);
}

/* Checks a transfer whose `pe` is still the context's and whose `remote` is unset. Returns whether anything is left to
 * move. */
static inline bool prepare(bool is_put, const struct rs_context *context, const void *symmetric,
                           struct rs_transfer *transfer) {
  transfer->pe = rs_world_pe(context, transfer->pe);
  if (!transfer->block || !transfer->count) return false;
  const struct rs_span local = span_of(transfer->local, transfer->block, transfer->count, transfer->local_stride);
  const struct rs_span remote = span_of(symmetric, transfer->block, transfer->count, transfer->remote_stride);
  rs_check_buffer(local.base, local.bytes);
  if (!is_put && rs_globals_are_constant(remote.base, remote.bytes)) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)transfer->count; i++)
      rs_copy(transfer->local + i * transfer->local_stride, (const char *)symmetric + i * transfer->remote_stride,
              transfer->block);
    return false;
  }
  transfer->remote = rs_checked_address(remote.base, remote.bytes) + (uint64_t)((const char *)symmetric - remote.base);
  rs_observe_bytes(transfer->pe, transfer->block * transfer->count);
  return true;
}

static inline void start(bool is_put, struct rs_context *context, const void *symmetric, struct rs_transfer *transfer,
                         rs_counter *counter) {
  if (!prepare(is_put, context, symmetric, transfer)) return;
  RS_CHECK(.kind = is_put ? RS_CHECK_PUT : RS_CHECK_GET,
           .flags = check_flags(context, !counter) | (transfer->count > 1 ? RS_CHECK_SCATTERED : 0),
           .context = RS_HANDLE_INDEX(context->handle), .pe = transfer->pe, .remote = transfer->remote,
           .bytes = transfer->block * transfer->count, .local = (uintptr_t)transfer->local);
  rs_transfer_safely(is_put, &context->route, transfer, counter);
}

static __attribute__((noinline)) void contiguous(const char *call, bool is_put, rs_context_handle context,
                                                 const void *symmetric, const void *local, size_t count, size_t size,
                                                 int pe, enum rs_completion completion) {
  RS_ENTER(call);
  struct rs_transfer transfer = {
      .pe = pe, .local = (char *)local, .block = rs_checked_product(count, size), .count = 1};
  rs_counter counter = 0;
  start(is_put, rs_context_of(context), symmetric, &transfer, counter_for(completion, &counter));
  finish(&counter, transfer.pe);
}

void roc_shmem_host_put(const char *call, rs_context_handle context, void *dest, const void *source, size_t count,
                        size_t size, int pe, enum rs_completion completion) {
  if (!rs_try_put(context, dest, source, count, size, pe))
    contiguous(call, true, context, dest, source, count, size, pe, completion);
}

void roc_shmem_host_get(const char *call, rs_context_handle context, void *dest, const void *source, size_t count,
                        size_t size, int pe, enum rs_completion completion) {
  if (rs_try_get(context, dest, source, count, size, pe))
    rs_note_local_write(dest);
  else
    contiguous(call, false, context, source, dest, count, size, pe, completion);
}

static ptrdiff_t stride_in_bytes(ptrdiff_t stride, const struct rs_strides *strides) {
  if (strides->count < 2 || !strides->block) return 0;
  if (stride < 1 || (size_t)stride < strides->block)
    rs_misuse(RS_REFUSED_ARGUMENT, "a stride is %td; it must be at least the block size, %zu", stride, strides->block);
  return (ptrdiff_t)rs_checked_product((size_t)stride, strides->size);
}

static void strided(const char *call, bool is_put, rs_context_handle context, void *dest, const void *source,
                    const struct rs_strides *strides, int pe) {
  RS_ENTER(call);
  const ptrdiff_t dest_stride = stride_in_bytes(strides->dest, strides),
                  source_stride = stride_in_bytes(strides->source, strides);
  struct rs_transfer transfer = {.pe = pe,
                                 .local = is_put ? (char *)source : dest,
                                 .block = rs_checked_product(strides->block, strides->size),
                                 .count = strides->count,
                                 .remote_stride = is_put ? dest_stride : source_stride,
                                 .local_stride = is_put ? source_stride : dest_stride};
  rs_counter counter = 0;
  start(is_put, rs_context_of(context), is_put ? dest : source, &transfer, &counter);
  finish(&counter, transfer.pe);
}

void roc_shmem_host_put_strided(const char *call, rs_context_handle context, void *dest, const void *source,
                                const struct rs_strides *strides, int pe) {
  strided(call, true, context, dest, source, strides, pe);
}

void roc_shmem_host_get_strided(const char *call, rs_context_handle context, void *dest, const void *source,
                                const struct rs_strides *strides, int pe) {
  strided(call, false, context, dest, source, strides, pe);
}

static bool is_for_gpus(enum rs_domain domain, int pe, rs_address address) {
  return rs_agent_for(domain) == RS_AGENT_GPU && rs_segment_of(address) == RS_HEAP && rs_is_mapped(pe);
}

void rs_perform_atomic(struct rs_context *context, enum rs_domain domain, const struct rs_atomic *atomic,
                       rs_counter *counter) {
  const bool fetches_to_gpu = atomic->fetched && rs_needs_hip(atomic->fetched, atomic->width);
  uint64_t old = 0;
  /* A load is atomic whoever performs the updates. */
  if (is_for_gpus(domain, atomic->pe, atomic->remote) && (atomic->op != RS_ATOMIC_FETCH || rs_gpu.hides_heap)) {
    old = rs_hooks.atomic_by_gpu(atomic);
  } else if (fetches_to_gpu) {
    struct rs_atomic staged = *atomic;
    rs_counter answered = 0;
    staged.fetched = &old;
    rs_route_atomic(&context->route, &staged, &answered);
    rs_await(&answered, atomic->pe);
  } else {
    rs_route_atomic(&context->route, atomic, counter);
    return;
  }
  if (atomic->fetched) rs_copy(atomic->fetched, &old, atomic->width);
}

void roc_shmem_host_atomic(const char *call, rs_context_handle handle, enum rs_atomic_op op, const void *dest,
                           size_t width, uint64_t operand, uint64_t expected, void *fetched, int pe,
                           enum rs_completion completion) {
  const bool lacks_result = !fetched && completion == RS_NONBLOCKING;
  if (!lacks_result && rs_try_atomic(handle, op, dest, width, operand, expected, fetched, pe)) {
    if (fetched) rs_note_local_write(fetched);
    return;
  }
  RS_ENTER(call);
  struct rs_context *context = rs_context_of(handle);
  if (completion == RS_NONBLOCKING) rs_check_buffer(fetched, width);
  const struct rs_atomic atomic = {
      rs_world_pe(context, pe), rs_checked_word(dest, width), op, (unsigned)width, operand, expected, fetched, false};
  rs_counter counter = 0;
  rs_observe_bytes(atomic.pe, width);
  RS_CHECK(.kind = op == RS_ATOMIC_FETCH ? RS_CHECK_GET : RS_CHECK_ATOMIC,
           .flags = check_flags(context, completion == RS_NONBLOCKING), .context = RS_HANDLE_INDEX(context->handle),
           .pe = atomic.pe, .remote = atomic.remote, .bytes = width, .local = (uintptr_t)fetched);
  rs_perform_atomic(context, domain_of(context), &atomic, counter_for(completion, &counter));
  finish(&counter, atomic.pe);
}

int roc_shmem_host_attached_atomic(const char *call, rs_context_handle handle, const struct rs_attachment *attachment,
                                   size_t offset, enum rs_atomic_op op, size_t width, uint64_t operand,
                                   uint64_t expected, void *old) {
  RS_ENTER(call);
  struct rs_verdict verdict = rs_attachment_check(attachment);
  if (!verdict.cause) verdict = rs_judge_atomic(attachment, offset, (unsigned)width);
  if (verdict.cause) return rs_refuse(verdict);
  struct rs_context *context = rs_context_of(handle);
  /* A word of the heap has one agent, by whatever name it is reached. */
  const bool is_gpus_word = attachment->flags & RS_ATTACHED_IN_HEAP &&
                            is_for_gpus(domain_of(context), attachment->pe, attachment->heap_offset);
  const rs_address word = (is_gpus_word ? attachment->heap_offset : attachment->address) + offset;
  const struct rs_atomic atomic = {attachment->pe, word, op, (unsigned)width, operand, expected, old, false};
  rs_counter counter = 0;
  rs_observe_bytes(atomic.pe, width);
  rs_perform_atomic(context, domain_of(context), &atomic, &counter);
  finish(&counter, atomic.pe);
  return rs_job_status();
}

/* The helper kernel must not overtake data that the target's proxy has yet to write. */
static void signal_by_gpu(struct rs_context *context, int pe, rs_address signal, uint64_t value, int op) {
  rs_counter counter = 0;
  rs_route_quiet(&context->route, pe, &counter);
  rs_await(&counter, pe);
  rs_hooks.atomic_by_gpu(&(struct rs_atomic){pe, signal, op == RS_SIGNAL_ADD ? RS_ATOMIC_ADD : RS_ATOMIC_SWAP,
                                             sizeof value, value, 0, NULL, true});
}

void roc_shmem_host_put_signal(const char *call, rs_context_handle handle, void *dest, const void *source, size_t count,
                               size_t size, uint64_t *signal, uint64_t value, int op, int pe,
                               enum rs_completion completion) {
  RS_ENTER(call);
  rs_may_owe_signal(handle, signal, pe);
  struct rs_context *context = rs_context_of(handle);
  rs_check_signal_op(op);
  const rs_address address = rs_checked_word(signal, sizeof *signal);
  struct rs_transfer transfer = {
      .pe = pe, .local = (char *)source, .block = rs_checked_product(count, size), .count = 1};
  rs_counter counter = 0;
  const bool has_data = prepare(true, context, dest, &transfer);
  rs_settle_signal(signal, transfer.pe);
  RS_CHECK(.kind = RS_CHECK_PUT,
           .flags = check_flags(context, completion == RS_NONBLOCKING) |
                    (op == RS_SIGNAL_ADD ? RS_CHECK_ADDS_SIGNAL : RS_CHECK_SETS_SIGNAL),
           .context = RS_HANDLE_INDEX(context->handle), .pe = transfer.pe, .remote = transfer.remote,
           .bytes = transfer.block, .local = (uintptr_t)source, .signal = address);
  if (has_data) rs_transfer_safely(true, &context->route, &transfer, counter_for(completion, &counter));
  rs_observe_bytes(transfer.pe, sizeof value);
  if (is_for_gpus(domain_of(context), transfer.pe, address) && (op == RS_SIGNAL_ADD || rs_gpu.hides_heap))
    signal_by_gpu(context, transfer.pe, address, value, op);
  else
    rs_route_signal(&context->route, &(struct rs_signal){transfer.pe, address, value, (enum rs_signal_op)op,
                                                         transfer.remote, transfer.block});
  finish(&counter, transfer.pe);
}

static void *peer_pointer(const char *call, rs_team_handle handle, const void *pointer, int rank, bool is_for_cpu) {
  RS_ENTER(call);
  const struct rs_team *team = rs_team_of(handle);
  rs_address address;
  if (!team || rank < 0 || rank >= team->shape.size || !rs_find_address(pointer, 1, &address)) return NULL;
  if (rs_program_router()->holds_back) rs_program_router()->expect_stores();
  const int pe = team->members[rank].pe;
  char *for_cpu = rs_resolve_peer(pe, address);
  if (for_cpu && rs_is_behind_bar(address)) rs_bar_expose(rs_peers[pe].bar);
  return is_for_cpu ? for_cpu : rs_resolve_for_hip(pe, address);
}

void *roc_shmem_host_pointer(const char *call, rs_team_handle team, const void *pointer, int pe) {
  return peer_pointer(call, team, pointer, pe, false);
}

void *rs_pointer_for_cpu(const char *call, rs_team_handle team, const void *pointer, int pe) {
  return peer_pointer(call, team, pointer, pe, true);
}

bool roc_shmem_host_pe_accessible(const char *call, int pe) {
  RS_ENTER(call);
  return pe >= 0 && pe < rs_job.n_pes;
}

bool roc_shmem_host_address_accessible(const char *call, const void *pointer, int pe) {
  rs_address address;
  return roc_shmem_host_pe_accessible(call, pe) && rs_find_address(pointer, 1, &address);
}
