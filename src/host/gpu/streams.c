#include "host/gpu/streams.h"

#include "host/call.h"
#include "host/gpu/launches.h"
#include "host/gpu/teams.h"
#include "host/rma/debts.h"
#include "transport/net/wait.h"

static unsigned groups_for(struct rs_job *job, size_t bytes) {
  const size_t wanted = bytes / (64 * RS_KIB);
  return wanted < 2 ? 1 : (unsigned)rs_min(wanted, (size_t)job->gpu->compute_units);
}

static bool follow(struct rs_job *job, hipError_t launch, struct rs_launch on) {
  const bool is_launched = rs_was_launched(launch);
  if (is_launched && !rs_is_default(job)) rs_trail_extend(&job->device->transfers, on.stream);
  return is_launched;
}

void rs_await_stream_calls(struct rs_job *job) {
  if (!job->device) return;
  for (struct rs_wait wait = {.job = job, .subject = "this job's stream calls to finish"};
       !rs_trail_has_ended(&job->device->transfers);)
    rs_wait_pause(&wait);
  for (int index = 0; index < job->control->first_set; index++)
    if (rs_team_at(job, index)) rs_device_is_done_with_team(rs_team_at(job, index), true);
}

static uint64_t heap_offset(struct rs_job *job, const void *pointer) {
  return (uintptr_t)pointer - (uintptr_t)job->heap.base;
}

static const char *local_side(const struct rs_stream_transfer *transfer) {
  return transfer->is_put ? transfer->source : transfer->dest;
}
static const char *remote_side(const struct rs_stream_transfer *transfer) {
  return transfer->is_put ? transfer->dest : transfer->source;
}

static struct rs_check_event event_of(struct rs_job *job, const struct rs_stream_transfer *transfer) {
  const uint32_t signal_flag = transfer->op == RS_SIGNAL_ADD ? RS_CHECK_ADDS_SIGNAL : RS_CHECK_SETS_SIGNAL;
  return (struct rs_check_event){
      .kind = transfer->is_put ? RS_CHECK_PUT : RS_CHECK_GET,
      .flags =
          (transfer->completion == RS_NONBLOCKING ? RS_CHECK_NONBLOCKING : 0) | (transfer->signal ? signal_flag : 0),
      .pe = transfer->pe,
      .remote = heap_offset(job, remote_side(transfer)),
      .bytes = transfer->bytes,
      .local = rs_heap_holding(job, local_side(transfer)) ? (uintptr_t)local_side(transfer) : 0,
      .signal = heap_offset(job, transfer->signal)};
}

static enum rs_status check_word(struct rs_job *job, const void *word, size_t width) {
  RS_TRY(rs_check_in_heap(job, word, width));
  return rs_check_word(job, word, width, &(rs_address){0});
}

/* Only a single workgroup can order its reads before its writes. */
static bool overlaps_itself(struct rs_job *job, const struct rs_stream_transfer *transfer) {
  const char *mapped =
      transfer->bytes ? rs_resolve_for_hip(job, transfer->pe, heap_offset(job, remote_side(transfer))) : NULL;
  return mapped && rs_ranges_overlap(mapped, transfer->bytes, local_side(transfer), transfer->bytes);
}

static enum rs_status enqueue_transfer(struct rs_job *job, struct rs_stream_transfer transfer, size_t count,
                                       size_t size, hipStream_t stream) {
  struct rs_launch on;
  RS_TRY(rs_check_product(count, size, &transfer.bytes));
  RS_TRY(rs_check_signal_op(transfer.op));
  if (transfer.signal) RS_TRY(check_word(job, transfer.signal, sizeof *transfer.signal));
  RS_TRY(rs_require_stream(job, stream, &on));
  RS_TRY(rs_check_pe(transfer.pe, job->n_pes));
  RS_TRY(rs_check_in_heap(job, remote_side(&transfer), transfer.bytes));
  RS_TRY(rs_check_for_gpu(job, local_side(&transfer), transfer.bytes));
  if (transfer.signal) rs_settle_signal(job, transfer.signal, transfer.pe);
  /* Only the default job has a quiet on a stream. */
  if (!rs_is_default(job)) transfer.completion = RS_BLOCKING;
  /* The proxy counts what passes through it. */
  if (rs_is_mapped(job, transfer.pe)) rs_observe_bytes(job, transfer.pe, transfer.bytes);
  /* It is one request to the proxy then. */
  const bool is_delegated = !rs_is_mapped(job, transfer.pe) && rs_heap_holding(job, local_side(&transfer));
  rs_tell_checker_on(job, on, event_of(job, &transfer));
  follow(job,
         rs_enqueue_transfer(&transfer,
                             is_delegated || overlaps_itself(job, &transfer) ? 1 : groups_for(job, transfer.bytes), on),
         on);
  return rs_status();
}

void roc_shmem_host_stream_put(const char *call, void *dest, const void *source, size_t count, size_t size,
                               uint64_t *signal, uint64_t value, int op, int pe, enum rs_completion completion,
                               void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(signal ? signal : dest));
  const struct rs_stream_transfer transfer = {true, completion, dest, source, 0, signal, value, op, pe};
  if (enqueue_transfer(job, transfer, count, size, stream) && signal) rs_owe_signal(job, rs_handle_of(job), signal, pe);
}

void roc_shmem_host_stream_get(const char *call, void *dest, const void *source, size_t count, size_t size, int pe,
                               enum rs_completion completion, void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(source));
  enqueue_transfer(job, (struct rs_stream_transfer){false, completion, dest, source, 0, NULL, 0, 0, pe}, count, size,
                   stream);
}

struct layout_launch {
  struct rs_layout_transfer transfer;
  unsigned groups;
};

static struct layout_launch layout_launch_for(struct rs_job *job, const struct rs_layout_transfer *transfer,
                                              const struct rs_layout_plan *plan) {
  struct layout_launch launch = {*transfer, groups_for(job, rs_node_size(&plan->remote.top))};
  launch.transfer.pe = plan->pe;
  return launch;
}

static hipError_t launch_layout_helper(uint32_t errand, const void *argument, struct rs_launch on) {
  const struct layout_launch *launch = argument;
  return rs_enqueue_layout_transfer(&errand, &launch->transfer, launch->groups, on);
}

bool rs_layout_move_by_gpu(struct rs_job *job, const struct rs_layout_transfer *transfer,
                           const struct rs_layout_plan *plan) {
  if (!job->device) return false;
  const struct layout_launch launch = layout_launch_for(job, transfer, plan);
  return rs_errand_try(job, launch_layout_helper, &launch);
}

static enum rs_status enqueue_layout_data(struct rs_job *job, const struct rs_layout_transfer *transfer,
                                          const struct rs_layout_plan *plan, struct rs_launch on) {
  RS_TRY(rs_check_in_heap(job, (void *)(transfer->remote + (uint64_t)rs_node_low(&plan->remote.top)), 1));
  RS_TRY(rs_check_for_gpu(job, (void *)((uintptr_t)transfer->local + (uint64_t)rs_node_low(&plan->local.top)), 1));
  RS_TRY(rs_check_for_gpu(job, (void *)((uintptr_t)transfer->local + (uint64_t)rs_node_high(&plan->local.top) - 1), 1));
  if (rs_layout_sides_overlap(transfer, plan))
    return (enum rs_status)rs_refuse(rs_verdict_of(RS_CAUSE_BOTH_SIDES, 0, 0));
  if (plan->mapped) rs_observe_bytes(job, plan->pe, rs_node_size(&plan->remote.top));
  const struct layout_launch launch = layout_launch_for(job, transfer, plan);
  if (!follow(job, rs_enqueue_layout_transfer(NULL, &launch.transfer, launch.groups, on), on)) return RS_ERROR_STATE;
  rs_layout_note_use(transfer->remote_items.layout, on.stream);
  rs_layout_note_use(transfer->local_items.layout, on.stream);
  return RS_OK;
}

static enum rs_status enqueue_layout_transfer(struct rs_job *job, const struct rs_layout_transfer *transfer,
                                              hipStream_t stream) {
  struct rs_launch on;
  struct rs_layout_plan plan;
  RS_TRY(rs_require_stream(job, stream, &on));
  RS_TRY((enum rs_status)rs_refuse(rs_layout_plan(rs_default_context(job), transfer, &plan)));
  if (transfer->signals) RS_TRY(check_word(job, transfer->signal, sizeof(uint64_t)));
  if (rs_node_size(&plan.remote.top)) RS_TRY(enqueue_layout_data(job, transfer, &plan, on));
  const struct rs_stream_transfer signal = {true,         RS_BLOCKING, NULL, NULL, 0, transfer->signal, transfer->value,
                                            transfer->op, transfer->pe};
  return transfer->signals ? enqueue_transfer(job, signal, 0, 1, stream) : RS_OK;
}

int roc_shmem_host_stream_layout_transfer(const char *call, const struct rs_layout_transfer *transfer, void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(transfer->signals ? transfer->signal : (void *)transfer->remote), rs_status());
  const enum rs_status status = enqueue_layout_transfer(job, transfer, stream);
  if (status && transfer->signals) rs_owe_signal(job, rs_handle_of(job), transfer->signal, transfer->pe);
  return status ? status : rs_job_status(job);
}

void roc_shmem_host_stream_wait(const char *call, const void *variable, enum rs_type type, size_t size, int comparison,
                                const void *value, void *stream) {
  RS_ENTER(call, rs_jobs_find_heap(variable));
  struct rs_launch on;
  if (rs_require_stream(job, stream, &on) || check_word(job, variable, size) || rs_check_comparison(comparison)) return;
  uint64_t bits = 0;
  memcpy(&bits, value, size);
  follow(job, rs_enqueue_wait(call, variable, type, comparison, bits, on), on);
  rs_tell_checker_on(
      job, on, (struct rs_check_event){.kind = RS_CHECK_WAIT, .remote = heap_offset(job, variable), .bytes = size});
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
