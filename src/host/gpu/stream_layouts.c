/* Puts and gets on streams by layouts, by tables of blocks, and to attached memory. */
#include "host/call.h"
#include "host/gpu/streams.h"
#include "host/memory/attach.h"
#include "host/memory/checks.h"
#include "host/rma/debts.h"

static struct rs_stream_layout describe_layout(struct rs_job *job, const struct rs_layout_transfer *transfer,
                                               const struct rs_layout_plan *plan) {
  struct rs_stream_layout described = {
      .is_put = transfer->is_put,
      .remote = transfer->remote,
      .local = (uintptr_t)transfer->local,
      .remote_items = transfer->remote_items,
      .local_items = transfer->local_items,
      .ending = {RS_BLOCKING, transfer->op, transfer->signals ? transfer->signal : NULL, transfer->value, 0}};
  const int64_t remote_low = rs_node_low(&plan->remote.top), local_low = rs_node_low(&plan->local.top);
  const struct rs_transfer data = {.pe = plan->pe,
                                   .remote = plan->address + (uint64_t)remote_low,
                                   .local = (char *)(described.local + (uint64_t)local_low),
                                   .block = (size_t)(rs_node_high(&plan->local.top) - local_low),
                                   .count = 1};
  if (!transfer->is_attached) {
    described.ways = rs_ways_for(job, transfer->is_put, &data, &described.ending);
    return described;
  }
  described.ways =
      rs_ways_to_attached(job, transfer->is_put, transfer->attachment, plan->mapped, &data, &described.ending);
  described.remote =
      described.ways.data.offset & RS_UNMAPPED ? plan->address : (uintptr_t)plan->mapped - (uint64_t)remote_low;
  return described;
}

struct layout_helper {
  struct rs_stream_layout transfer;
  unsigned groups;
};

static hipError_t launch_layout_helper(uint32_t errand, const void *argument, struct rs_launch on) {
  const struct layout_helper *helper = argument;
  return rs_enqueue_layout_transfer(rs_thread.call, &errand, &helper->transfer, helper->groups, on);
}

bool rs_layout_move_by_gpu(struct rs_job *job, const struct rs_layout_transfer *transfer,
                           const struct rs_layout_plan *plan) {
  if (!job->device) return false;
  struct rs_layout_transfer data = *transfer;
  data.signals = false;
  const struct layout_helper helper = {describe_layout(job, &data, plan),
                                       rs_groups_for(job, rs_node_size(&plan->remote.top))};
  return rs_errand_try(job, launch_layout_helper, &helper);
}

/* Checks what the plan leaves open for a stream. */
static enum rs_status prepare_layout(struct rs_job *job, const struct rs_layout_transfer *transfer, hipStream_t stream,
                                     struct rs_layout_plan *plan, struct rs_launch *on) {
  RS_TRY(rs_require_stream(job, stream, on));
  RS_TRY((enum rs_status)rs_refuse(rs_layout_plan(rs_default_context(job), transfer, plan)));
  if (transfer->signals) RS_TRY(rs_check_stream_word(job, transfer->signal, sizeof(uint64_t)));
  if (!rs_node_size(&plan->remote.top)) return RS_OK;
  if (!transfer->is_attached)
    RS_TRY(rs_check_in_segment(job, (void *)(transfer->remote + (uint64_t)rs_node_low(&plan->remote.top)), 1));
  RS_TRY(rs_check_for_gpu(job, (void *)((uintptr_t)transfer->local + (uint64_t)rs_node_low(&plan->local.top)), 1));
  return rs_check_for_gpu(job, (void *)((uintptr_t)transfer->local + (uint64_t)rs_node_high(&plan->local.top) - 1), 1);
}

static struct rs_check_event scattered(const struct rs_layout_transfer *transfer, const struct rs_layout_plan *plan,
                                       size_t bytes) {
  return (struct rs_check_event){.kind = transfer->is_put ? RS_CHECK_PUT : RS_CHECK_GET,
                                 .flags = RS_CHECK_SCATTERED,
                                 .remote = transfer->is_attached ? 0 : plan->address,
                                 .bytes = transfer->is_attached ? 0 : bytes};
}

static struct rs_stream_transfer as_blocks(const struct rs_stream_layout *layout, size_t count, size_t block_bytes) {
  return (struct rs_stream_transfer){layout->is_put,
                                     {(char *)layout->remote, NULL, count},
                                     {(char *)layout->local, NULL, count},
                                     count,
                                     block_bytes,
                                     layout->ways,
                                     layout->ending};
}

static enum rs_status enqueue_layout(struct rs_job *job, const struct rs_layout_transfer *transfer,
                                     hipStream_t stream) {
  struct rs_launch on;
  struct rs_layout_plan plan;
  RS_TRY(prepare_layout(job, transfer, stream, &plan, &on));
  const size_t bytes = rs_node_size(&plan.remote.top);
  if (!bytes && !transfer->signals) return RS_OK;
  struct rs_stream_layout layout = describe_layout(job, transfer, &plan);
  if (!bytes ||
      (rs_layout_is_element(transfer->remote_items.layout) && rs_layout_is_element(transfer->local_items.layout))) {
    struct rs_stream_transfer block = as_blocks(&layout, 1, bytes);
    return rs_launch_blocks(job, &block, scattered(transfer, &plan, bytes), on);
  }
  if (rs_layout_sides_overlap(transfer, &plan))
    return (enum rs_status)rs_refuse(rs_verdict_of(RS_CAUSE_BOTH_SIDES, 0, 0));
  RS_TRY(rs_announce_transfer(job, &layout.ways, &layout.ending, scattered(transfer, &plan, bytes), bytes, on));
  RS_TRY(rs_follow_launch(job, rs_enqueue_layout_transfer(rs_thread.call, NULL, &layout, rs_groups_for(job, bytes), on),
                          on));
  rs_layout_note_use(transfer->remote_items.layout, on.stream);
  rs_layout_note_use(transfer->local_items.layout, on.stream);
  return RS_OK;
}

/* The bytes from a local buffer to the end of its memory, as far as that is known. */
static size_t room_after(struct rs_job *job, const char *buffer) {
  const struct rs_segment *segment = rs_symmetric_holding(job, buffer);
  const size_t in_segment = segment ? (size_t)(segment->base + segment->bytes - buffer) : SIZE_MAX;
  if (segment && !segment->is_registered) return in_segment;
  RS_ON_GPU(job);
  hipDeviceptr_t base;
  size_t size;
  if (rs_memory_kind_of(buffer) == RS_PAGEABLE_MEMORY ||
      rs_hip_tried(hipMemGetAddressRange(&base, &size, (hipDeviceptr_t)buffer)) != hipSuccess)
    return in_segment;
  /* HIP answers with the GPU's addresses, which for memory from hipHostRegister may not be the CPU's. */
  const struct rs_span allocation = {(char *)base, size};
  return rs_span_holds(allocation, buffer, 1) ? (size_t)(allocation.base + size - buffer) : in_segment;
}

static enum rs_status check_side(struct rs_job *job, const struct rs_block_side *side, size_t count, const char *role) {
  if (side->table)
    return (uintptr_t)side->table % sizeof *side->table
               ? rs_set_error(RS_ERROR_ARGUMENT, "the table of %s, %p, is misaligned", role, (const void *)side->table)
               : rs_check_for_gpu(job, side->table, count * sizeof *side->table);
  return count <= side->blocks
             ? RS_OK
             : rs_set_error(RS_ERROR_RANGE, "%s has no table, and its memory ends after %zu of the %zu blocks", role,
                            side->blocks, count);
}

static enum rs_status enqueue_blocks(struct rs_job *job, const struct rs_block_transfer *blocks, hipStream_t stream) {
  const struct rs_layout_transfer *first = &blocks->first;
  const size_t block_bytes = first->remote_items.count;
  struct rs_launch on;
  struct rs_layout_plan plan;
  size_t bytes;
  if (blocks->count > INT32_MAX)
    return rs_set_error(RS_ERROR_OVERFLOW, "the size overflows: %zu blocks, where a table has at most 2^31 - 1",
                        blocks->count);
  RS_TRY(rs_check_product(blocks->count, block_bytes, &bytes));
  if (!bytes) return enqueue_layout(job, first, stream);
  RS_TRY(prepare_layout(job, first, stream, &plan, &on));
  const struct rs_stream_layout layout = describe_layout(job, first, &plan);
  struct rs_stream_transfer transfer = as_blocks(&layout, blocks->count, block_bytes);
  struct rs_block_side *dest = first->is_put ? &transfer.remote : &transfer.local,
                       *source = first->is_put ? &transfer.local : &transfer.remote;
  transfer.local.blocks = room_after(job, first->local) / block_bytes;
  transfer.remote.blocks =
      (first->is_attached ? first->attachment->bytes - first->remote
                          : rs_segment_at(job, plan.pe, plan.address)->bytes - rs_offset_of(plan.address)) /
      block_bytes;
  dest->table = blocks->dest_table, dest->blocks = rs_min(dest->blocks, blocks->dest_blocks);
  source->table = blocks->source_table, source->blocks = rs_min(source->blocks, blocks->source_blocks);
  RS_TRY(check_side(job, dest, blocks->count, "dest"));
  RS_TRY(check_side(job, source, blocks->count, "source"));
  /* A block may be too small for RDMA where the whole call is not. */
  const struct rs_transfer data = {.pe = plan.pe,
                                   .remote = plan.address,
                                   .local = first->local,
                                   .block = block_bytes,
                                   .count = 1,
                                   .call_bytes = bytes};
  transfer.ways.proxy_reaches_local = rs_proxy_is_to_move(job, first->is_put, &data);
  return rs_launch_blocks(job, &transfer, scattered(first, &plan, bytes), on);
}

/* `blocks` is null unless the transfer is its first block. */
static int enter_and_enqueue(const char *call, rs_job_handle handle, const struct rs_layout_transfer *transfer,
                             const struct rs_block_transfer *blocks, hipStream_t stream) {
  const void *named = transfer->signals ? transfer->signal : (void *)transfer->remote;
  const void *owner = handle                  ? handle
                      : transfer->is_attached ? rs_attachment_job(transfer->attachment)
                                              : rs_jobs_find_heap(named);
  if (!owner) return rs_refuse_ended_attachment(call);
  RS_ENTER(call, owner, rs_status());
  if (!handle && !transfer->is_attached) RS_TRY(rs_check_one_job(job, named));
  const enum rs_status status = blocks ? enqueue_blocks(job, blocks, stream) : enqueue_layout(job, transfer, stream);
  if (status && transfer->signals)
    rs_owe_signal(job, rs_handle_of(job), transfer->signal, transfer->is_attached ? RS_ALL_PES : transfer->pe);
  return status ? status : rs_job_status(job);
}

int roc_shmem_host_stream_layout_transfer(const char *call, rs_job_handle job,
                                          const struct rs_layout_transfer *transfer, void *stream) {
  return enter_and_enqueue(call, job, transfer, NULL, stream);
}

int roc_shmem_host_stream_blocks(const char *call, rs_job_handle job, const struct rs_block_transfer *transfer,
                                 void *stream) {
  return enter_and_enqueue(call, job, &transfer->first, transfer, stream);
}
