/* Puts and gets with layouts on the host, to symmetric or attached memory. */
#include <stdlib.h>

#include "host/call.h"
#include "host/hooks.h"
#include "host/layout/layout.h"
#include "host/memory/attach.h"
#include "host/memory/checks.h"
#include "host/rma/debts.h"
#include "host/rma/rma.h"
#include "host/rma/transfer.h"
#include "transport/copy.h"
#include "transport/proxy/proxy.h"

/* A block this long may travel apart from the messages around it. */
#define LONG_BLOCK (8 * RS_KIB)

struct rs_verdict rs_layout_plan(const struct rs_context *context, const struct rs_layout_transfer *transfer,
                                 struct rs_layout_plan *plan) {
  struct rs_job *job = context->route.job;
  struct rs_verdict verdict = rs_judge_transfer(transfer, &plan->remote, &plan->local);
  if (verdict.cause) return verdict;
  const int64_t low = rs_node_low(&plan->remote.top);
  const uint64_t lowest = transfer->remote + (uint64_t)low, span = (uint64_t)(rs_node_high(&plan->remote.top) - low);
  rs_address address = 0;
  if (transfer->signals && (!rs_find_address(job, transfer->signal, sizeof(uint64_t), &address) ||
                            rs_segment_at(job, job->pe, address)->word_problem))
    return rs_verdict_of(RS_CAUSE_SIGNAL, (uintptr_t)transfer->signal, (uint64_t)transfer->op);
  if (transfer->is_attached) {
    verdict = rs_attachment_locate(job, transfer->attachment, &plan->mapped);
    plan->pe = transfer->attachment->pe;
    plan->address = transfer->attachment->address + transfer->remote;
    if (plan->mapped) plan->mapped += lowest;
    return verdict;
  }
  if (transfer->pe < 0 || transfer->pe >= context->team->shape.size)
    return rs_verdict_of(RS_CAUSE_PE, (uint64_t)transfer->pe, 0);
  if (span && !rs_find_address(job, (void *)lowest, span, &address))
    return rs_verdict_of(RS_CAUSE_NOT_SYMMETRIC, lowest, span);
  plan->pe = context->team->members[transfer->pe].pe;
  plan->address = address - (uint64_t)low;
  plan->mapped = rs_resolve_for_hip(job, plan->pe, address);
  return verdict;
}

static void copy_blocks(struct rs_job *job, char *dest, ptrdiff_t dest_stride, const char *source,
                        ptrdiff_t source_stride, size_t block, size_t count, bool by_hip) {
  if (!by_hip) {
    rs_move_blocks(dest, dest_stride, source, source_stride, block, count);
    rs_note_local_write(job, dest);
  }
  for (ptrdiff_t i = 0; by_hip && i < (ptrdiff_t)count; i++)
    rs_copy_with_hip(job, dest + i * dest_stride, source + i * source_stride, block);
}

static void copy_packed(struct rs_job *job, bool packs, const char *origin, const struct rs_view *view, char *packed) {
  for (uint64_t position = 0, size = rs_node_size(&view->top); position < size;) {
    const struct rs_run run = rs_view_seek(view, position, size - position);
    char *data = (char *)((uintptr_t)origin + (uint64_t)run.offset);
    const bool by_hip = rs_needs_hip(job, data, run.block);
    if (packs)
      copy_blocks(job, packed + position, (ptrdiff_t)run.block, data, run.stride, run.block, run.count, by_hip);
    else
      copy_blocks(job, data, run.stride, packed + position, (ptrdiff_t)run.block, run.block, run.count, by_hip);
    position += run.block * run.count;
  }
}

/* Copies a run of attached memory that is mapped here, unless its owner's proxy does that better. The CPU keeps out of
 * a peer's device memory, which HIP may have mapped for the GPU alone. */
static bool try_mapping(struct rs_job *job, const struct rs_layout_transfer *transfer, const struct rs_transfer *run,
                        char *mapped) {
  const unsigned flags = transfer->attachment->flags;
  const bool is_imported = flags & RS_ATTACHED_DEVICE && run->pe != job->pe;
  const bool by_hip = is_imported ? flags & RS_ATTACHED_HIDDEN || run->block >= RS_CPU_COPY_LIMIT ||
                                        rs_needs_hip(job, run->local, run->block)
                                  : rs_needs_hip(job, mapped, run->block) || rs_needs_hip(job, run->local, run->block);
  if (is_imported && !by_hip) return false;
  if (transfer->is_put)
    copy_blocks(job, mapped, run->remote_stride, run->local, run->local_stride, run->block, run->count, by_hip);
  else
    copy_blocks(job, run->local, run->local_stride, mapped, run->remote_stride, run->block, run->count, by_hip);
  return true;
}

static void move(struct rs_route *route, const struct rs_layout_transfer *transfer, const struct rs_layout_plan *plan,
                 rs_counter *counter) {
  struct rs_job *job = route->job;
  const int64_t low = rs_node_low(&plan->remote.top);
  for (uint64_t position = 0, size = rs_node_size(&plan->remote.top); position < size;) {
    struct rs_run far = rs_view_seek(&plan->remote, position, size - position);
    struct rs_run near = rs_view_seek(&plan->local, position, size - position);
    position += rs_runs_match(&far, &near);
    char *local = (char *)((uintptr_t)transfer->local + (uint64_t)near.offset);
    const struct rs_transfer run = {
        plan->pe, plan->address + (uint64_t)far.offset, local, far.block, far.count, far.stride, near.stride, size,
        NULL};
    if (transfer->is_attached && plan->mapped && try_mapping(job, transfer, &run, plan->mapped + (far.offset - low)))
      continue;
    if (transfer->is_put)
      rs_transfer_put(route, &run, counter);
    else
      rs_transfer_get(route, &run, far.block >= LONG_BLOCK || route->router->holds_back ? counter : NULL);
  }
  /* A get with a counter sends its batch at once, so short runs are awaited together. */
  if (!transfer->is_put && counter && !rs_outstanding_is_empty(&route->outstanding))
    rs_net_quiet(&route->outstanding, plan->pe, counter);
}

/* Reads all of the source into a buffer before it writes any of dest. The remote side is mapped here. */
static void move_by_way_of_copy(struct rs_route *route, const struct rs_layout_transfer *transfer,
                                const struct rs_layout_plan *plan) {
  struct rs_job *job = route->job;
  const size_t bytes = rs_node_size(&plan->remote.top);
  struct rs_layout_transfer packed = *transfer;
  struct rs_layout_plan packed_plan = *plan;
  packed.local = rs_allocate(1, bytes);
  packed_plan.local = rs_view_of((struct rs_items){bytes, RS_LAYOUT_OF(char)});
  if (transfer->is_put) copy_packed(job, true, transfer->local, &plan->local, packed.local);
  rs_counter counter = 0;
  move(route, &packed, &packed_plan, &counter);
  rs_await(job, &counter, plan->pe);
  if (!transfer->is_put) copy_packed(job, false, transfer->local, &plan->local, packed.local);
  free(packed.local);
}

/* Between the memories of discrete GPUs one kernel beats the CPU's slow reads, and a HIP copy for each block. */
static bool try_kernel(struct rs_job *job, const struct rs_layout_transfer *transfer,
                       const struct rs_layout_plan *plan) {
  const size_t bytes = rs_node_size(&plan->remote.top);
  const rs_address lowest = plan->address + (uint64_t)rs_node_low(&plan->remote.top);
  const void *local = (void *)((uintptr_t)transfer->local + (uint64_t)rs_node_low(&plan->local.top));
  return plan->mapped && !transfer->is_attached && rs_is_on_gpu(job, plan->pe, lowest) &&
         rs_needs_hip(job, rs_resolve_for_hip(job, job->pe, lowest), bytes) && rs_needs_hip(job, local, bytes) &&
         job->hooks->layout_by_gpu(job, transfer, plan);
}

int roc_shmem_host_layout_transfer(const char *call, rs_context_handle handle,
                                   const struct rs_layout_transfer *transfer) {
  RS_ENTER(call, handle, rs_status());
  struct rs_context *context = rs_context_of(job, handle);
  struct rs_layout_plan plan;
  const int refusal = context ? rs_refuse(rs_layout_plan(context, transfer, &plan)) : (int)rs_status();
  if (refusal && transfer->signals)
    rs_owe_signal(job, handle, transfer->signal, transfer->is_attached ? RS_ALL_PES : transfer->pe);
  if (refusal || !context) return refusal;
  rs_counter counter = 0;
  rs_observe_bytes(job, plan.pe, rs_node_size(&plan.remote.top));
  const bool sides_overlap = rs_layout_sides_overlap(transfer, &plan);
  /* A direct copy must not overtake what is being held back, and a signal by itself waits for none of it. */
  const bool is_held = context->route.router->holds_back;
  if (is_held && !transfer->is_attached) plan.mapped = NULL;
  if (is_held && plan.mapped) {
    rs_route_quiet(&context->route, plan.pe, &counter);
    rs_await(job, &counter, plan.pe);
  }
  if (sides_overlap)
    move_by_way_of_copy(&context->route, transfer, &plan);
  else if (!try_kernel(job, transfer, &plan))
    move(&context->route, transfer, &plan, transfer->completion == RS_BLOCKING ? &counter : NULL);
  if (is_held && transfer->signals) {
    rs_route_fence(&context->route, &counter);
    rs_await(job, &counter, plan.pe);
  }
  if (transfer->signals) rs_signal_alone(context, transfer->signal, transfer->value, transfer->op, plan.pe);
  rs_await(job, &counter, plan.pe);
  rs_proxy_mind_batches(job);
  return rs_status() ? rs_status() : rs_job_status(job);
}
