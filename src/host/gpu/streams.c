#include "host/gpu/streams.h"

#include "host/call.h"
#include "host/checker/checker.h"
#include "host/gpu/launches.h"
#include "host/gpu/teams.h"
#include "host/gpu/ways.h"
#include "host/memory/attach.h"
#include "host/rma/debts.h"
#include "host/rma/rma.h"
#include "transport/net/wait.h"

static unsigned groups_for(struct rs_job *job, size_t bytes) {
  const size_t wanted = bytes / (64 * RS_KIB);
  return wanted < 2 ? 1 : (unsigned)rs_min(wanted, (size_t)job->gpu->compute_units);
}

static enum rs_status follow(struct rs_job *job, hipError_t launch, struct rs_launch on) {
  if (!rs_was_launched(launch)) return RS_ERROR_STATE;
  if (!rs_is_default(job)) rs_trail_extend(&job->device->transfers, on.stream);
  return RS_OK;
}

void rs_await_stream_calls(struct rs_job *job) {
  if (!job->device) return;
  for (struct rs_wait wait = {.job = job, .subject = "this job's stream calls to finish"};
       !rs_trail_has_ended(&job->device->transfers);)
    rs_wait_pause(&wait);
  for (int index = 0; index < job->control->first_set; index++)
    if (rs_team_at(job, index)) rs_device_is_done_with_team(rs_team_at(job, index), true);
}

static rs_address address_of(struct rs_job *job, const void *pointer) {
  rs_address address = 0;
  rs_find_address(job, pointer, 1, &address);
  return address;
}

static enum rs_status check_word(struct rs_job *job, const void *word, size_t width) {
  RS_TRY(rs_check_in_segment(job, word, width));
  return rs_check_word(job, word, width, &(rs_address){0});
}

struct other_job {
  const struct rs_job *job;
  const void *address;
};

static bool shares_address(struct rs_job *job, const void *subject) {
  const struct other_job *search = subject;
  return job != search->job && rs_is_symmetric_in(job, search->address);
}

/* For the address by which a call has found its job. */
static enum rs_status check_one_job(struct rs_job *job, const void *address) {
  const struct rs_segment *segment = rs_symmetric_holding(job, address);
  if (!segment || !segment->is_registered ||
      rs_jobs_find(shares_address, &(struct other_job){job, address}) == RS_JOB_DEFAULT)
    return RS_OK;
  return rs_set_error(RS_ERROR_ARGUMENT, "%p is registered with several jobs; use a put whose signal is in one of them",
                      address);
}

/* All that precedes the launch of a transfer that has been checked. `data` is what the checker is told of. */
static enum rs_status announce(struct rs_job *job, const struct rs_ways *ways, struct rs_ending *ending,
                               struct rs_check_event data, size_t bytes, struct rs_launch on) {
  const bool uses_proxy = (ways->data.offset | ways->word.offset) & RS_UNMAPPED;
  if (uses_proxy) RS_TRY(rs_device_open_rings(job));
  /* Only the default job has a quiet on a stream, and that skips the proxy when every heap is mapped. */
  if (!rs_is_default(job) || (uses_proxy && !on.job_state->uses_proxy)) ending->completion = RS_BLOCKING;
  if (ending->signal) {
    ending->tag = atomic_fetch_add_explicit(&job->device->launches, 2, memory_order_relaxed) | 1;
    rs_settle_signal(job, ending->signal, ways->pe);
  }
  /* The proxy counts what passes through it. */
  if (!(ways->data.offset & RS_UNMAPPED)) rs_observe_bytes(job, ways->pe, bytes);
  if (!rs_checker_is_on(job) || (!data.bytes && !ending->signal)) return RS_OK;
  data.pe = ways->pe;
  if (ending->completion == RS_NONBLOCKING && data.local) data.flags |= RS_CHECK_NONBLOCKING;
  if (ending->signal) data.flags |= ending->op == RS_SIGNAL_ADD ? RS_CHECK_ADDS_SIGNAL : RS_CHECK_SETS_SIGNAL;
  data.signal = address_of(job, ending->signal);
  rs_tell_checker_on(job, on, data);
  return RS_OK;
}

static enum rs_status launch_blocks(struct rs_job *job, struct rs_stream_transfer *transfer, struct rs_check_event data,
                                    struct rs_launch on) {
  const struct rs_ways *ways = &transfer->ways;
  const size_t bytes = transfer->count * transfer->block_bytes;
  RS_TRY(announce(job, ways, &transfer->ending, data, bytes, on));
  /* One workgroup can post every request, and only one can order its reads before its writes. */
  const bool is_alone =
      ways->data.offset & RS_UNMAPPED
          ? ways->proxy_reaches_local
          : transfer->count == 1 &&
                rs_ranges_overlap((char *)((uintptr_t)transfer->remote.base + (uint64_t)ways->data.offset), bytes,
                                  transfer->local.base, bytes);
  return follow(job, rs_enqueue_transfer(rs_thread.call, transfer, is_alone ? 1 : groups_for(job, bytes), on), on);
}

static enum rs_status enqueue_contiguous(struct rs_job *job, bool is_put, const void *remote, const void *local,
                                         size_t count, size_t size, struct rs_ending ending, int pe,
                                         hipStream_t stream) {
  struct rs_stream_transfer transfer = {
      is_put, {(char *)remote, NULL, 1}, {(char *)local, NULL, 1}, 1, .ending = ending};
  struct rs_launch on;
  RS_TRY(rs_check_product(count, size, &transfer.block_bytes));
  const size_t bytes = transfer.block_bytes;
  RS_TRY(rs_check_signal_op(ending.op));
  if (ending.signal) RS_TRY(check_word(job, ending.signal, sizeof *ending.signal));
  RS_TRY(rs_require_stream(job, stream, &on));
  RS_TRY(rs_check_pe(pe, job->n_pes));
  RS_TRY(rs_check_in_segment(job, remote, bytes));
  RS_TRY(rs_check_for_gpu(job, local, bytes));
  const struct rs_transfer data = {
      .pe = pe, .remote = address_of(job, remote), .local = (char *)local, .block = bytes, .count = 1};
  transfer.ways = rs_ways_for(job, is_put, &data, &ending);
  launch_blocks(job, &transfer,
                (struct rs_check_event){.kind = is_put ? RS_CHECK_PUT : RS_CHECK_GET,
                                        .remote = data.remote,
                                        .bytes = bytes,
                                        .local = rs_symmetric_holding(job, local) ? (uintptr_t)local : 0},
                on);
  return rs_status();
}

void roc_shmem_host_stream_put(const char *call, rs_job_handle handle, void *dest, const void *source, size_t count,
                               size_t size, uint64_t *signal, uint64_t value, int op, int pe,
                               enum rs_completion completion, void *stream) {
  const void *named = signal ? signal : dest;
  RS_ENTER(call, handle ? handle : rs_jobs_find_heap(named));
  if (!handle && check_one_job(job, named)) return;
  if (enqueue_contiguous(job, true, dest, source, count, size, (struct rs_ending){completion, op, signal, value, 0}, pe,
                         stream) &&
      signal)
    rs_owe_signal(job, rs_handle_of(job), signal, pe);
}

void roc_shmem_host_stream_get(const char *call, rs_job_handle handle, void *dest, const void *source, size_t count,
                               size_t size, int pe, enum rs_completion completion, void *stream) {
  RS_ENTER(call, handle ? handle : rs_jobs_find_heap(source));
  if (handle || !check_one_job(job, source))
    enqueue_contiguous(job, false, source, dest, count, size, (struct rs_ending){.completion = completion}, pe, stream);
}

static enum rs_status check_row(struct rs_job *job, const struct rs_transfer *data, const char *remote) {
  size_t far, near;
  RS_TRY(rs_check_product(data->count - 1, (size_t)data->remote_stride, &far));
  RS_TRY(rs_check_product(data->count - 1, (size_t)data->local_stride, &near));
  RS_TRY(rs_check_in_segment(job, remote, rs_max(far, far + data->block)));
  return rs_check_for_gpu(job, data->local, rs_max(near, near + data->block));
}

void roc_shmem_host_stream_strided(const char *call, bool is_put, void *dest, const void *source,
                                   const struct rs_strides *strides, int pe, void *stream) {
  char *remote = is_put ? dest : (char *)source;
  RS_ENTER(call, rs_jobs_find_heap(remote));
  struct rs_transfer data = {.pe = pe, .remote = address_of(job, remote), .local = is_put ? (char *)source : dest};
  struct rs_launch on;
  if (check_one_job(job, remote) || rs_describe_strided(is_put, strides, &data) ||
      rs_require_stream(job, stream, &on) || rs_check_pe(pe, job->n_pes) || !data.block || !data.count ||
      check_row(job, &data, remote))
    return;
  struct rs_stream_transfer transfer = {is_put,     {remote, NULL, 0}, {data.local, NULL, 0},
                                        data.count, data.block,        .ending = {.completion = RS_BLOCKING}};
  transfer.ways = rs_ways_for(job, is_put, &data, &transfer.ending);
  const size_t bytes = data.block * data.count;
  const struct rs_check_event event = {
      .kind = is_put ? RS_CHECK_PUT : RS_CHECK_GET, .flags = RS_CHECK_SCATTERED, .remote = data.remote, .bytes = bytes};
  /* Each element takes a line of the cache. */
  const unsigned groups = transfer.ways.proxy_reaches_local ? 1 : groups_for(job, 64 * data.count);
  if (!announce(job, &transfer.ways, &transfer.ending, event, bytes, on))
    follow(job, rs_enqueue_strided(call, &transfer, data.remote_stride, data.local_stride, groups, on), on);
}

void roc_shmem_host_stream_put_value(const char *call, void *dest, const void *value, size_t size, int pe,
                                     void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(dest));
  struct rs_launch on;
  if (check_one_job(job, dest) || check_word(job, dest, size) || rs_require_stream(job, stream, &on) ||
      rs_check_pe(pe, job->n_pes))
    return;
  const struct rs_transfer data = {.pe = pe, .remote = address_of(job, dest), .block = size, .count = 1};
  struct rs_ending ending = {.completion = RS_BLOCKING};
  memcpy(&ending.value, value, size);
  const struct rs_ways ways = {.pe = pe, .data = rs_device_way(job, pe, data.remote, false)};
  const struct rs_check_event event = {.kind = RS_CHECK_PUT, .remote = data.remote, .bytes = size};
  if (!announce(job, &ways, &ending, event, size, on))
    follow(job, rs_enqueue_value(dest, size, &ways, &ending, on), on);
}

void roc_shmem_host_stream_get_value(const char *call, void *value, const void *source, size_t size, int pe,
                                     void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(source));
  struct rs_launch on;
  hipStreamCaptureStatus capture;
  if (check_one_job(job, source) || rs_require_stream(job, stream, &on) ||
      RS_HIP_STATUS(hipStreamIsCapturing(stream, &capture)))
    return;
  if (capture != hipStreamCaptureStatusNone)
    rs_set_error(RS_ERROR_STATE, "a call that returns a value cannot be captured; use get_on_stream");
  else if (!RS_HIP_STATUS(hipStreamSynchronize(stream)))
    roc_shmem_host_get(call, rs_default_context(job)->handle, value, source, 1, size, pe, RS_BLOCKING);
}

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
                                       groups_for(job, rs_node_size(&plan->remote.top))};
  return rs_errand_try(job, launch_layout_helper, &helper);
}

/* Checks what the plan leaves open for a stream. */
static enum rs_status prepare_layout(struct rs_job *job, const struct rs_layout_transfer *transfer, hipStream_t stream,
                                     struct rs_layout_plan *plan, struct rs_launch *on) {
  RS_TRY(rs_require_stream(job, stream, on));
  RS_TRY((enum rs_status)rs_refuse(rs_layout_plan(rs_default_context(job), transfer, plan)));
  if (transfer->signals) RS_TRY(check_word(job, transfer->signal, sizeof(uint64_t)));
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
    return launch_blocks(job, &block, scattered(transfer, &plan, bytes), on);
  }
  if (rs_layout_sides_overlap(transfer, &plan))
    return (enum rs_status)rs_refuse(rs_verdict_of(RS_CAUSE_BOTH_SIDES, 0, 0));
  RS_TRY(announce(job, &layout.ways, &layout.ending, scattered(transfer, &plan, bytes), bytes, on));
  RS_TRY(follow(job, rs_enqueue_layout_transfer(rs_thread.call, NULL, &layout, groups_for(job, bytes), on), on));
  rs_layout_note_use(transfer->remote_items.layout, on.stream);
  rs_layout_note_use(transfer->local_items.layout, on.stream);
  return RS_OK;
}

/* The bytes from a local buffer to the end of its memory, as far as that is known. */
static size_t room_after(struct rs_job *job, const char *buffer) {
  const struct rs_segment *segment = rs_symmetric_holding(job, buffer);
  if (segment && !segment->is_registered) return (size_t)(segment->base + segment->bytes - buffer);
  RS_ON_GPU(job);
  hipDeviceptr_t base;
  size_t size;
  if (rs_memory_kind_of(buffer) != RS_DEVICE_MEMORY ||
      rs_hip_tried(hipMemGetAddressRange(&base, &size, (hipDeviceptr_t)buffer)) != hipSuccess)
    return SIZE_MAX;
  return (size_t)((char *)base + size - buffer);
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
  return launch_blocks(job, &transfer, scattered(first, &plan, bytes), on);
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
  if (!handle && !transfer->is_attached) RS_TRY(check_one_job(job, named));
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

static enum rs_status prepare_wait(struct rs_job *job, const void *variable, size_t size, hipStream_t stream,
                                   struct rs_launch *on) {
  RS_TRY(rs_require_stream(job, stream, on));
  RS_TRY(check_word(job, variable, size));
  return rs_check_for_gpu(job, variable, size);
}

static void tell_of_wait(struct rs_job *job, const void *variable, size_t size, struct rs_launch on) {
  rs_tell_checker_on(
      job, on, (struct rs_check_event){.kind = RS_CHECK_WAIT, .remote = address_of(job, variable), .bytes = size});
}

void roc_shmem_host_stream_wait_all(const char *call, const struct rs_wait_set *set, size_t size, void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(set->ivars));
  struct rs_launch on;
  size_t bytes;
  if (rs_check_comparison(set->comparison) || rs_check_product(set->count, size, &bytes) || !bytes ||
      prepare_wait(job, set->ivars, size, stream, &on) || rs_check_in_segment(job, set->ivars, bytes) ||
      (set->status && rs_check_for_gpu(job, set->status, set->count * sizeof *set->status)) ||
      (set->is_vector && rs_check_for_gpu(job, set->values, bytes)))
    return;
  uint64_t bits = 0;
  if (!set->is_vector) memcpy(&bits, set->values, size);
  follow(job, rs_enqueue_wait(call, set, bits, on), on);
  tell_of_wait(job, set->ivars, bytes, on);
}

void roc_shmem_host_stream_wait(const char *call, const void *variable, enum rs_type type, size_t size, int comparison,
                                const void *value, void *stream) {
  const struct rs_wait_set set = {variable, 1, .values = value, .comparison = comparison, .type = type};
  roc_shmem_host_stream_wait_all(call, &set, size, stream);
}

void roc_shmem_host_stream_consume(const char *call, uint64_t *signal, uint64_t count, void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(signal));
  struct rs_launch on;
  if (prepare_wait(job, signal, sizeof *signal, stream, &on)) return;
  const struct rs_ways ways = rs_ways_for(job, true, &(struct rs_transfer){.pe = job->pe},
                                          &(struct rs_ending){.op = RS_SIGNAL_ADD, .signal = signal});
  if (ways.word.offset & RS_UNMAPPED && rs_device_open_rings(job)) return;
  follow(job, rs_enqueue_consume(call, signal, count, &ways, on), on);
  tell_of_wait(job, signal, sizeof *signal, on);
}

void roc_shmem_host_stream_quiet(const char *call, void *stream) {
  /* Other jobs' transfers are complete when their stream goes on. */
  if (rs_default_job.phase != RS_RUNNING && rs_jobs_find(NULL, NULL) != RS_JOB_DEFAULT) return;
  RS_ENTER(call, RS_JOB_DEFAULT);
  struct rs_launch on;
  if (rs_require_stream(job, stream, &on)) return;
  rs_tell_checker_on(job, on, RS_QUIET_EVENT);
  rs_was_launched(rs_enqueue_quiet(on));
}
