/* Puts, gets, signals and atomics on the host. */
#include "host/rma/rma.h"

#include "host/call.h"
#include "host/checker/checker.h"
#include "host/hooks.h"
#include "host/memory/attach.h"
#include "host/memory/checks.h"
#include "host/memory/globals.h"
#include "host/memory/memory.h"
#include "host/memory/refusal.h"
#include "host/rma/context.h"
#include "host/rma/debts.h"
#include "host/rma/transfer.h"
#include "transport/chaos.h"
#include "transport/copy.h"
#include "transport/proxy/proxy.h"

static void finish(struct rs_job *job, const rs_counter *counter, int pe) {
  rs_await(job, counter, pe);
  rs_proxy_mind_batches(job);
}

static rs_counter *counter_for(enum rs_completion completion, rs_counter *counter) {
  return completion == RS_BLOCKING ? counter : NULL;
}

static enum rs_domain domain_of(const struct rs_context *context) {
  return (uintptr_t)context->team->handle & RS_HANDLE_SHARED_DOMAIN ? RS_DOMAIN_NODE : RS_DOMAIN_PROGRAM;
}

static uint32_t check_flags(const struct rs_context *context, bool is_nonblocking) {
  return (domain_of(context) == RS_DOMAIN_NODE ? RS_CHECK_SHARED_DOMAIN : 0) |
         (is_nonblocking ? RS_CHECK_NONBLOCKING : 0);
}

/* Checks a transfer whose `pe` is still the context's and whose `remote` is unset. If nothing is left to move, it
 * leaves the transfer with no blocks. */
static inline enum rs_status prepare(bool is_put, const struct rs_context *context, const void *symmetric,
                                     struct rs_transfer *transfer) {
  struct rs_job *job = context->route.job;
  RS_TRY(rs_find_world_pe(context, &transfer->pe));
  if (!transfer->block) transfer->count = 0;
  if (!transfer->count) return RS_OK;
  struct rs_span local = {0}, remote = {0};
  RS_TRY(rs_find_span(transfer->local, transfer->block, transfer->count, transfer->local_stride, &local));
  RS_TRY(rs_find_span(symmetric, transfer->block, transfer->count, transfer->remote_stride, &remote));
  RS_TRY(rs_check_buffer(job, local.base, local.bytes));
  if (!is_put && job->globals.bytes && rs_globals_are_constant(remote.base, remote.bytes)) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)transfer->count; i++)
      rs_copy(job, transfer->local + i * transfer->local_stride, (const char *)symmetric + i * transfer->remote_stride,
              transfer->block);
    transfer->count = 0;
    return RS_OK;
  }
  RS_TRY(rs_check_address(job, remote.base, remote.bytes, &transfer->remote));
  transfer->remote += (uint64_t)((const char *)symmetric - remote.base);
  rs_observe_bytes(job, transfer->pe, transfer->block * transfer->count);
  return RS_OK;
}

static inline void transfer_blocks(struct rs_job *job, bool is_put, rs_context_handle handle, const void *symmetric,
                                   struct rs_transfer *transfer, enum rs_completion completion) {
  struct rs_context *context = rs_context_of(job, handle);
  if (!context || prepare(is_put, context, symmetric, transfer) || !transfer->count) return;
  rs_counter counter = 0;
  RS_CHECK(.kind = is_put ? RS_CHECK_PUT : RS_CHECK_GET,
           .flags = check_flags(context, completion == RS_NONBLOCKING) | (transfer->count > 1 ? RS_CHECK_SCATTERED : 0),
           .context = RS_HANDLE_INDEX(context->handle), .pe = transfer->pe, .remote = transfer->remote,
           .bytes = transfer->block * transfer->count, .local = (uintptr_t)transfer->local);
  rs_transfer_safely(is_put, &context->route, transfer, counter_for(completion, &counter));
  finish(job, &counter, transfer->pe);
}

static __attribute__((noinline)) void contiguous(const char *call, bool is_put, rs_context_handle context,
                                                 const void *symmetric, const void *local, size_t count, size_t size,
                                                 int pe, enum rs_completion completion) {
  RS_ENTER(call, context);
  struct rs_transfer transfer = {.pe = pe, .local = (char *)local, .count = 1};
  if (!rs_check_product(count, size, &transfer.block))
    transfer_blocks(job, is_put, context, symmetric, &transfer, completion);
}

void roc_shmem_host_put(const char *call, rs_context_handle context, void *dest, const void *source, size_t count,
                        size_t size, int pe, enum rs_completion completion) {
  if (!rs_try_put(context, dest, source, count, size, pe))
    contiguous(call, true, context, dest, source, count, size, pe, completion);
}

void roc_shmem_host_get(const char *call, rs_context_handle context, void *dest, const void *source, size_t count,
                        size_t size, int pe, enum rs_completion completion) {
  if (rs_try_get(context, dest, source, count, size, pe))
    rs_note_local_write(&rs_default_job, dest);
  else
    contiguous(call, false, context, source, dest, count, size, pe, completion);
}

static enum rs_status find_stride(ptrdiff_t stride, const struct rs_strides *strides, ptrdiff_t *bytes) {
  if (strides->count < 2 || !strides->block) return RS_OK;
  if (stride < 1 || (size_t)stride < strides->block)
    return rs_set_error(RS_ERROR_ARGUMENT, "a stride is %td; it must be at least the block size, %zu", stride,
                        strides->block);
  return rs_check_product((size_t)stride, strides->size, (size_t *)bytes);
}

enum rs_status rs_describe_strided(bool is_put, const struct rs_strides *strides, struct rs_transfer *transfer) {
  transfer->count = strides->count;
  RS_TRY(find_stride(strides->dest, strides, is_put ? &transfer->remote_stride : &transfer->local_stride));
  RS_TRY(find_stride(strides->source, strides, is_put ? &transfer->local_stride : &transfer->remote_stride));
  return rs_check_product(strides->block, strides->size, &transfer->block);
}

static void strided(const char *call, bool is_put, rs_context_handle context, void *dest, const void *source,
                    const struct rs_strides *strides, int pe) {
  RS_ENTER(call, context);
  struct rs_transfer transfer = {.pe = pe, .local = is_put ? (char *)source : dest};
  if (!rs_describe_strided(is_put, strides, &transfer))
    transfer_blocks(job, is_put, context, is_put ? dest : source, &transfer, RS_BLOCKING);
}

void roc_shmem_host_put_strided(const char *call, rs_context_handle context, void *dest, const void *source,
                                const struct rs_strides *strides, int pe) {
  strided(call, true, context, dest, source, strides, pe);
}

void roc_shmem_host_get_strided(const char *call, rs_context_handle context, void *dest, const void *source,
                                const struct rs_strides *strides, int pe) {
  strided(call, false, context, dest, source, strides, pe);
}

static bool is_for_gpus(struct rs_job *job, enum rs_domain domain, int pe, rs_address address) {
  return rs_agent_for(job, domain) == RS_AGENT_GPU && rs_is_like_heap(job, address) && rs_is_mapped(job, pe);
}

void rs_perform_atomic(struct rs_context *context, enum rs_domain domain, const struct rs_atomic *atomic,
                       rs_counter *counter) {
  struct rs_job *job = context->route.job;
  const bool fetches_to_gpu = atomic->fetched && rs_needs_hip(job, atomic->fetched, atomic->width);
  uint64_t old = 0;
  /* A load is atomic whoever performs the updates. */
  if (is_for_gpus(job, domain, atomic->pe, atomic->remote) && (atomic->op != RS_ATOMIC_FETCH || job->gpu->hides_heap)) {
    old = job->hooks->atomic_by_gpu(job, atomic);
  } else if (fetches_to_gpu) {
    struct rs_atomic on_host = *atomic;
    rs_counter answered = 0;
    on_host.fetched = &old;
    rs_route_atomic(&context->route, &on_host, &answered);
    rs_await(job, &answered, atomic->pe);
  } else {
    rs_route_atomic(&context->route, atomic, counter);
    return;
  }
  if (atomic->fetched) rs_copy(job, atomic->fetched, &old, atomic->width);
}

void roc_shmem_host_atomic(const char *call, rs_context_handle handle, enum rs_atomic_op op, const void *dest,
                           size_t width, uint64_t operand, uint64_t expected, void *fetched, int pe,
                           enum rs_completion completion) {
  const bool lacks_result = !fetched && completion == RS_NONBLOCKING;
  if (!lacks_result && rs_try_atomic(handle, op, dest, width, operand, expected, fetched, pe)) {
    if (fetched) rs_note_local_write(&rs_default_job, fetched);
    return;
  }
  RS_ENTER(call, handle);
  struct rs_context *context = rs_context_of(job, handle);
  struct rs_atomic atomic = {pe, 0, op, (unsigned)width, operand, expected, fetched, false};
  if (!context || (completion == RS_NONBLOCKING && rs_check_buffer(job, fetched, width)) ||
      rs_find_world_pe(context, &atomic.pe) || rs_check_word(job, dest, width, &atomic.remote))
    return;
  rs_counter counter = 0;
  rs_observe_bytes(job, atomic.pe, width);
  RS_CHECK(.kind = op == RS_ATOMIC_FETCH ? RS_CHECK_GET : RS_CHECK_ATOMIC,
           .flags = check_flags(context, completion == RS_NONBLOCKING), .context = RS_HANDLE_INDEX(context->handle),
           .pe = atomic.pe, .remote = atomic.remote, .bytes = width, .local = (uintptr_t)fetched);
  rs_perform_atomic(context, domain_of(context), &atomic, counter_for(completion, &counter));
  finish(job, &counter, atomic.pe);
}

int roc_shmem_host_attached_atomic(const char *call, rs_context_handle handle, const struct rs_attachment *attachment,
                                   size_t offset, enum rs_atomic_op op, size_t width, uint64_t operand,
                                   uint64_t expected, void *old) {
  RS_ENTER(call, handle, rs_status());
  struct rs_verdict verdict = rs_attachment_check(job, attachment);
  if (!verdict.cause) verdict = rs_judge_atomic(attachment, offset, (unsigned)width);
  if (verdict.cause) return rs_refuse(verdict);
  struct rs_context *context = rs_context_of(job, handle);
  if (!context) return rs_status();
  /* A word of the heap has one agent, by whatever name it is reached. */
  const bool is_gpus_word = attachment->flags & RS_ATTACHED_IN_HEAP &&
                            is_for_gpus(job, domain_of(context), attachment->pe, attachment->heap_address);
  const rs_address word = (is_gpus_word ? attachment->heap_address : attachment->address) + offset;
  const struct rs_atomic atomic = {attachment->pe, word, op, (unsigned)width, operand, expected, old, false};
  rs_counter counter = 0;
  rs_observe_bytes(job, atomic.pe, width);
  rs_perform_atomic(context, domain_of(context), &atomic, &counter);
  finish(job, &counter, atomic.pe);
  return rs_job_status(job);
}

/* The helper kernel must not overtake data that the target's proxy has yet to write. */
static void signal_by_gpu(struct rs_context *context, int pe, rs_address signal, uint64_t value, int op) {
  struct rs_job *job = context->route.job;
  rs_counter counter = 0;
  rs_route_quiet(&context->route, pe, &counter);
  rs_await(job, &counter, pe);
  job->hooks->atomic_by_gpu(job, &(struct rs_atomic){pe, signal, op == RS_SIGNAL_ADD ? RS_ATOMIC_ADD : RS_ATOMIC_SWAP,
                                                     sizeof value, value, 0, NULL, true});
}

static void put_and_signal(struct rs_context *context, const struct rs_transfer *transfer, const uint64_t *signal,
                           rs_address address, uint64_t value, int op, enum rs_completion completion) {
  struct rs_job *job = context->route.job;
  const int pe = transfer->pe;
  rs_settle_signal(job, signal, pe);
  rs_counter counter = 0;
  RS_CHECK(.kind = RS_CHECK_PUT,
           .flags = check_flags(context, completion == RS_NONBLOCKING) |
                    (op == RS_SIGNAL_ADD ? RS_CHECK_ADDS_SIGNAL : RS_CHECK_SETS_SIGNAL),
           .context = RS_HANDLE_INDEX(context->handle), .pe = pe, .remote = transfer->remote, .bytes = transfer->block,
           .local = (uintptr_t)transfer->local, .signal = address);
  if (transfer->count) rs_transfer_safely(true, &context->route, transfer, counter_for(completion, &counter));
  rs_observe_bytes(job, pe, sizeof value);
  if (is_for_gpus(job, domain_of(context), pe, address) && (op == RS_SIGNAL_ADD || job->gpu->hides_heap))
    signal_by_gpu(context, pe, address, value, op);
  else
    rs_route_signal(&context->route,
                    &(struct rs_signal){pe, address, value, (enum rs_signal_op)op, transfer->remote, transfer->block});
  finish(job, &counter, pe);
}

void rs_signal_alone(struct rs_context *context, const uint64_t *signal, uint64_t value, int op, int pe) {
  rs_address address;
  if (!rs_check_word(context->route.job, signal, sizeof *signal, &address))
    put_and_signal(context, &(struct rs_transfer){.pe = pe}, signal, address, value, op, RS_NONBLOCKING);
}

static enum rs_status put_signal(struct rs_context *context, void *dest, const void *source, size_t count, size_t size,
                                 uint64_t *signal, uint64_t value, int op, int pe, enum rs_completion completion) {
  struct rs_transfer transfer = {.pe = pe, .local = (char *)source, .count = 1};
  rs_address address;
  RS_TRY(rs_check_signal_op(op));
  RS_TRY(rs_check_word(context->route.job, signal, sizeof *signal, &address));
  RS_TRY(rs_check_product(count, size, &transfer.block));
  RS_TRY(prepare(true, context, dest, &transfer));
  put_and_signal(context, &transfer, signal, address, value, op, completion);
  return RS_OK;
}

void roc_shmem_host_put_signal(const char *call, rs_context_handle handle, void *dest, const void *source, size_t count,
                               size_t size, uint64_t *signal, uint64_t value, int op, int pe,
                               enum rs_completion completion) {
  RS_ENTER(call, handle);
  struct rs_context *context = rs_context_of(job, handle);
  if (!context || put_signal(context, dest, source, count, size, signal, value, op, pe, completion))
    rs_owe_signal(job, handle, signal, pe);
}

static void *peer_pointer(const char *call, rs_team_handle handle, const void *pointer, int rank, bool is_for_cpu) {
  /* The calls that name no team pass the world, and work in any job. */
  const void *owner = handle == RS_TEAM_WORLD ? rs_jobs_find_heap(pointer) : handle;
  RS_ENTER(call, owner, NULL);
  const struct rs_team *team = rs_team_of(job, (rs_team_handle)owner);
  rs_address address;
  /* With no team, memory that the default job has is taken for that job's. */
  if (owner != handle && rs_check_one_job(job, pointer)) return NULL;
  if (!team || rank < 0 || rank >= team->shape.size || !rs_find_address(job, pointer, 1, &address)) return NULL;
  if (rs_program_router(job)->holds_back) rs_program_router(job)->expect_stores(job);
  const int pe = team->members[rank].pe;
  if (pe != job->pe && rs_is_mapped(job, pe)) rs_memory_note_pointer(job, pointer);
  char *for_cpu = rs_resolve_peer(job, pe, address);
  if (for_cpu && rs_is_behind_bar(job, pe, address)) rs_bar_expose(job, job->peers[pe].bar);
  return is_for_cpu ? for_cpu : rs_resolve_for_hip(job, pe, address);
}

void *roc_shmem_host_pointer(const char *call, rs_team_handle team, const void *pointer, int pe) {
  return peer_pointer(call, team, pointer, pe, false);
}

void *rs_pointer_for_cpu(const char *call, rs_team_handle team, const void *pointer, int pe) {
  return peer_pointer(call, team, pointer, pe, true);
}

bool roc_shmem_host_pe_accessible(const char *call, int pe) {
  RS_ENTER(call, RS_JOB_DEFAULT, false);
  return pe >= 0 && pe < job->n_pes;
}

bool roc_shmem_host_address_accessible(const char *call, const void *pointer, int pe) {
  RS_ENTER(call, rs_jobs_find_heap(pointer), false);
  return pe >= 0 && pe < job->n_pes && rs_find_address(job, pointer, 1, &(rs_address){0});
}
