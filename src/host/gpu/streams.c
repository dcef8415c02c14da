#include "host/gpu/streams.h"

#include "common/settings.h"
#include "device/kernels/kernels.h"
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/collectives/collective.h"
#include "host/gpu/device.h"
#include "host/gpu/errands.h"
#include "host/gpu/order.h"
#include "host/gpu/plan.h"
#include "host/gpu/units.h"
#include "host/layout/layout.h"
#include "host/memory/checks.h"
#include "host/topology/topology.h"
#include "transport/local/bar.h"

/* By default HIP has four for each of its three priorities. */
enum { HARDWARE_QUEUES = 12 };

static void require_gpu(void) {
  if (!rs_device_is_started()) rs_units_attach(true);
  if (!rs_device_is_started()) rs_misuse(RS_REFUSED_STATE, "this call needs a GPU, and HIP finds none");
  /* The kernel must see what this thread has stored in the heap. */
  rs_flush_writes();
}

/* The library's kernels have their state on this PE's GPU alone. */
static void require_stream(hipStream_t stream) {
  require_gpu();
  const int device = hipGetStreamDeviceId(stream);
  if (device < 0) rs_misuse(RS_REFUSED_ARGUMENT, "%p is not a stream, or has been destroyed", (void *)stream);
  if (device != rs_gpu.device)
    rs_misuse(RS_REFUSED_ARGUMENT,
              "the stream is on GPU %d, but this PE uses GPU %d; call hipSetDevice before init, or set ROC_SHMEM_GPU",
              device, rs_gpu.device);
}

/* A capture that the program has spoiled takes no launches, and tells the program so when it ends. */
static bool launched(hipError_t error) {
  if (rs_hip_tried(error) != hipErrorStreamCaptureInvalidated) rs_hip_check(error, "the launch");
  return error == hipSuccess;
}

static unsigned groups_for(size_t bytes) {
  const size_t wanted = bytes / (64 * RS_KIB);
  return wanted < 2 ? 1 : (unsigned)rs_min(wanted, (size_t)rs_device_compute_units());
}

/* The checker must hear of a call when the stream gets to it, so a kernel of its own tells it. */
static void tell_checker(struct rs_check_event event, hipStream_t stream) {
  event.caller = (struct rs_check_caller){RS_CHECK_STREAM, (uint32_t)((uintptr_t)stream >> 4), 0, 1};
  if (rs_checker_is_on()) launched(rs_enqueue_event(rs_call, &event, stream));
}

static uint64_t heap_offset(const void *pointer) { return (uintptr_t)pointer - (uintptr_t)rs_memory.heap.base; }

static void tell_of_quiet(hipStream_t stream) {
  tell_checker((struct rs_check_event){.kind = RS_CHECK_QUIET, .context = RS_DEFAULT_CONTEXT, .pe = RS_ALL_PES},
               stream);
}

static void tell_of_transfer(const struct rs_stream_transfer *transfer, hipStream_t stream) {
  const char *local = transfer->is_put ? transfer->source : transfer->dest;
  const uint32_t signal_flag = transfer->op == RS_SIGNAL_ADD ? RS_CHECK_ADDS_SIGNAL : RS_CHECK_SETS_SIGNAL;
  tell_checker((struct rs_check_event){.kind = transfer->is_put ? RS_CHECK_PUT : RS_CHECK_GET,
                                       .flags = (transfer->completion == RS_NONBLOCKING ? RS_CHECK_NONBLOCKING : 0) |
                                                (transfer->signal ? signal_flag : 0),
                                       .pe = transfer->pe,
                                       .remote = heap_offset(transfer->is_put ? transfer->dest : transfer->source),
                                       .bytes = transfer->bytes,
                                       .local = rs_span_holds(rs_memory.heap, local, 1) ? (uintptr_t)local : 0,
                                       .signal = heap_offset(transfer->signal)},
               stream);
}

static void check_byte_for_gpu(const char *byte) {
  if (!rs_gpu.reads_pageable && !rs_span_holds(rs_memory.heap, byte, 1) &&
      rs_memory_kind_of(byte) == RS_PAGEABLE_MEMORY)
    rs_misuse(
        RS_REFUSED_ARGUMENT,
        "%p is pageable host memory, which the GPU cannot reach; use hipMalloc, hipHostMalloc or the symmetric heap",
        (const void *)byte);
}

static void check_gpu_can_reach(const char *pointer, size_t bytes) {
  if (bytes > RS_MOST_GPU_BYTES)
    rs_misuse(RS_REFUSED_OVERFLOW, "the size is %s, more than any GPU has", rs_text_of_size(bytes).chars);
  rs_check_buffer(pointer, bytes);
  if (!bytes) return;
  check_byte_for_gpu(pointer);
  check_byte_for_gpu(pointer + bytes - 1);
}

static void check_signal(const uint64_t *signal) {
  rs_check_in_heap(signal, sizeof *signal);
  rs_checked_word(signal, sizeof *signal);
}

/* Only a single workgroup can order its reads before its writes. */
static bool overlaps_itself(const struct rs_stream_transfer *transfer) {
  if (!rs_is_mapped(transfer->pe)) return false;
  const uintptr_t offset = (uintptr_t)rs_peers[transfer->pe].heap_for_hip - (uintptr_t)rs_memory.heap.base;
  const uintptr_t distance =
      (uintptr_t)transfer->dest - (uintptr_t)transfer->source + (transfer->is_put ? offset : -offset);
  return rs_min(distance, -distance) < transfer->bytes;
}

static void enqueue_transfer(const struct rs_stream_transfer *transfer, hipStream_t stream) {
  require_stream(stream);
  rs_check_pe(transfer->pe, rs_job.n_pes);
  rs_check_in_heap(transfer->is_put ? transfer->dest : transfer->source, transfer->bytes);
  check_gpu_can_reach(transfer->is_put ? transfer->source : transfer->dest, transfer->bytes);
  /* The proxy counts what passes through it. */
  if (rs_is_mapped(transfer->pe)) rs_observe_bytes(transfer->pe, transfer->bytes);
  const char *local = transfer->is_put ? transfer->source : transfer->dest;
  /* It is one request to the proxy then. */
  const bool is_delegated = !rs_is_mapped(transfer->pe) && rs_span_holds(rs_memory.heap, local, transfer->bytes);
  tell_of_transfer(transfer, stream);
  launched(rs_enqueue_transfer(transfer, is_delegated || overlaps_itself(transfer) ? 1 : groups_for(transfer->bytes),
                               stream));
}

static void put(void *dest, const void *source, size_t bytes, uint64_t *signal, uint64_t value, int op, int pe,
                enum rs_completion completion, hipStream_t stream) {
  rs_check_signal_op(op);
  if (signal) check_signal(signal);
  enqueue_transfer(&(struct rs_stream_transfer){true, completion, dest, source, bytes, signal, value, op, pe}, stream);
}

static void get(void *dest, const void *source, size_t bytes, int pe, enum rs_completion completion,
                hipStream_t stream) {
  enqueue_transfer(&(struct rs_stream_transfer){false, completion, dest, source, bytes, NULL, 0, 0, pe}, stream);
}

void roc_shmem_host_stream_put(const char *call, void *dest, const void *source, size_t count, size_t size,
                               uint64_t *signal, uint64_t value, int op, int pe, void *stream) {
  RS_ENTER(call);
  put(dest, source, rs_checked_product(count, size), signal, value, op, pe, RS_BLOCKING, stream);
}

void roc_shmem_host_stream_put_nbi(const char *call, void *dest, const void *source, size_t count, size_t size,
                                   uint64_t *signal, uint64_t value, int op, int pe, void *stream) {
  RS_ENTER(call);
  put(dest, source, rs_checked_product(count, size), signal, value, op, pe, RS_NONBLOCKING, stream);
}

void roc_shmem_host_stream_get(const char *call, void *dest, const void *source, size_t count, size_t size, int pe,
                               void *stream) {
  RS_ENTER(call);
  get(dest, source, rs_checked_product(count, size), pe, RS_BLOCKING, stream);
}

void roc_shmem_host_stream_get_nbi(const char *call, void *dest, const void *source, size_t count, size_t size, int pe,
                                   void *stream) {
  RS_ENTER(call);
  get(dest, source, rs_checked_product(count, size), pe, RS_NONBLOCKING, stream);
}

struct layout_launch {
  struct rs_layout_transfer transfer;
  unsigned groups;
};

static struct layout_launch layout_launch_for(const struct rs_layout_transfer *transfer,
                                              const struct rs_layout_plan *plan) {
  struct layout_launch launch = {*transfer, groups_for(rs_node_size(&plan->remote.top))};
  launch.transfer.pe = plan->pe;
  return launch;
}

static hipError_t launch_layout_helper(uint32_t errand, const void *argument, hipStream_t stream) {
  const struct layout_launch *launch = argument;
  return rs_enqueue_layout_transfer(&errand, &launch->transfer, launch->groups, stream);
}

bool rs_layout_move_by_gpu(const struct rs_layout_transfer *transfer, const struct rs_layout_plan *plan) {
  if (!rs_device_is_started()) return false;
  const struct layout_launch launch = layout_launch_for(transfer, plan);
  return rs_errand_try(launch_layout_helper, &launch);
}

int roc_shmem_host_stream_layout_transfer(const char *call, const struct rs_layout_transfer *transfer, void *stream) {
  RS_ENTER(call);
  require_stream(stream);
  struct rs_layout_plan plan;
  const struct rs_verdict verdict = rs_layout_plan(rs_context_of(RS_CONTEXT_DEFAULT), transfer, &plan);
  if (verdict.cause) return rs_refuse(verdict);
  if (transfer->signals) check_signal(transfer->signal);
  const size_t bytes = rs_node_size(&plan.remote.top);
  if (bytes) {
    rs_check_in_heap((void *)(transfer->remote + (uint64_t)rs_node_low(&plan.remote.top)), 1);
    check_gpu_can_reach((void *)((uintptr_t)transfer->local + (uint64_t)rs_node_low(&plan.local.top)), 1);
    check_gpu_can_reach((void *)((uintptr_t)transfer->local + (uint64_t)rs_node_high(&plan.local.top) - 1), 1);
    if (plan.mapped) rs_observe_bytes(plan.pe, bytes);
    const struct layout_launch launch = layout_launch_for(transfer, &plan);
    if (!launched(rs_enqueue_layout_transfer(NULL, &launch.transfer, launch.groups, stream))) return RS_REFUSED_STATE;
  }
  if (transfer->signals)
    roc_shmem_host_stream_put(call, NULL, NULL, 0, 1, transfer->signal, transfer->value, transfer->op, transfer->pe,
                              stream);
  return rs_job_status();
}

void roc_shmem_host_stream_wait_until(const char *call, const void *variable, enum rs_type type, size_t size,
                                      int comparison, const void *value, void *stream) {
  RS_ENTER(call);
  require_stream(stream);
  rs_check_in_heap(variable, size);
  rs_checked_word(variable, size);
  rs_check_comparison(comparison);
  uint64_t bits = 0;
  memcpy(&bits, value, size);
  launched(rs_enqueue_wait(call, variable, type, comparison, bits, stream));
  tell_checker((struct rs_check_event){.kind = RS_CHECK_WAIT, .remote = heap_offset(variable), .bytes = size}, stream);
}

void roc_shmem_host_stream_wait(const char *call, uint64_t *signal, int comparison, uint64_t value, void *stream) {
  roc_shmem_host_stream_wait_until(call, signal, RS_UINT64, sizeof value, comparison, &value, stream);
}

void roc_shmem_host_stream_quiet(const char *call, void *stream) {
  RS_ENTER(call);
  require_stream(stream);
  tell_of_quiet(stream);
  launched(rs_enqueue_quiet(stream));
}

/* Only the GPU knows the extents of an all-to-all with tables. */
static void check_buffers(const struct rs_team *team, const struct rs_collective *call) {
  if (call->kind == RS_ALLTOALLV) {
    const struct rs_displacements *tables = &call->displacements;
    const size_t *all[] = {tables->dest_counts, tables->dest_starts, tables->source_counts, tables->source_starts};
    for (size_t i = 0; i < RS_LENGTH(all); i++)
      check_gpu_can_reach((const char *)all[i], (size_t)team->shape.size * sizeof(size_t));
    if (call->dest) check_byte_for_gpu(call->dest);
    if (call->source) check_byte_for_gpu(call->source);
    return;
  }
  const struct rs_footprint bytes = rs_footprint_of(team, call);
  check_gpu_can_reach(call->dest, bytes.dest);
  check_gpu_can_reach(call->source, bytes.source);
}

/* Members need not agree on this: it divides the channels, and changes no step. Calls of other teams, which other PEs
 * may run first, need room for one workgroup each, and HIP runs one kernel for each of its hardware queues. */
static struct rs_groups groups_for_collective(const struct rs_team_plan *plan, const struct rs_collective *call) {
  const bool is_flat = !plan->has_levels || call->kind == RS_ALLTOALL || call->kind == RS_ALLTOALLV;
  const struct rs_mesh *mesh = &plan->mesh[is_flat ? RS_TEAM_MESH : RS_COUNTERPART_MESH];
  size_t part = call->count * call->size;
  if (call->kind == RS_COLLECT || call->kind == RS_ALLTOALLV)
    part = INT64_MAX;
  else if ((call->kind == RS_REDUCE || call->kind == RS_BROADCAST || call->kind == RS_BROADCAST_TO_OTHERS) &&
           part > plan->one_shot_bytes)
    part /= (size_t)plan->mesh[RS_TEAM_MESH].size;
  const size_t channels = rs_min((part + mesh->least_piece - 1) / mesh->least_piece, mesh->channels);
  const size_t units = (size_t)rs_device_own_compute_units();
  const size_t most_extra = rs_min(units / 2, units - rs_min(units, HARDWARE_QUEUES));
  return (struct rs_groups){
      (unsigned)rs_max(rs_min(channels, rs_min(most_extra + 1, (size_t)rs_device_compute_units() / 4)), 1),
      (unsigned)most_extra};
}

int roc_shmem_host_stream_collective(const char *call, const struct rs_collective *collective, void *stream) {
  RS_ENTER(call);
  const struct rs_team *team = rs_team_of(collective->team);
  if (!team) return -1;
  require_stream(stream);
  if (collective->kind >= RS_REDUCE && collective->type == RS_LONG_DOUBLE)
    rs_misuse(RS_REFUSED_ARGUMENT, "GPUs have no long double arithmetic");
  check_buffers(team, collective);
  if (rs_has_failed()) return RS_REFUSED_FAILED;
  struct rs_stream_team *kept = rs_device_team(team);
  if (collective->count * collective->size >= RS_MIB && rs_settings.staged_teams && !rs_team_is_staged(team) &&
      !atomic_exchange(&kept->has_warned, true) && team->shape.rank == 0)
    rs_warn(
        "a member has no stage left for this team, so one workgroup does all the work; raise ROC_SHMEM_STAGED_TEAMS");
  if (!rs_order_enter(kept->order, stream))
    rs_misuse(
        RS_REFUSED_STATE,
        "the team's last call has yet to run, on a stream that is now being captured, and HIP cannot order this one "
        "after it; synchronize a stream before capturing it");
  if (collective->kind == RS_BARRIER) tell_of_quiet(stream);
  tell_checker(
      (struct rs_check_event){
          .kind = RS_CHECK_COLLECTIVE, .flags = team == rs_world() ? RS_CHECK_WHOLE_JOB : 0, .pe = RS_ALL_PES},
      stream);
  const bool is_launched =
      launched(rs_enqueue_collective(call, collective, groups_for_collective(&kept->plan, collective), stream));
  tell_checker((struct rs_check_event){.kind = RS_CHECK_WAIT}, stream);
  rs_order_leave(kept->order, stream);
  return is_launched ? RS_ACCEPTED : RS_REFUSED_STATE;
}

int roc_shmem_host_resident_groups(const char *call, const void *kernel, size_t threads, size_t shared_bytes) {
  RS_ENTER(call);
  require_gpu();
  int per_unit = 0;
  if (!threads || threads > 1024 ||
      rs_hip_tried(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, kernel, (int)threads, shared_bytes)) !=
          hipSuccess)
    return 0;
  /* HIP's figure has been seen an eighth too high. One more workgroup's room is left for the library's kernels. */
  const int groups = (per_unit - per_unit / 8) * rs_device_compute_units() / rs_gpu_sharers() - 1;
  return groups > 0 ? groups : 0;
}

bool roc_shmem_host_grids_fit(const char *call, size_t groups, int limit) {
  RS_ENTER(call);
  uint64_t is_refused = !groups || groups > (size_t)limit;
  if (is_refused)
    rs_warn(
        "a grid of %zu workgroups cannot be resident; this kernel allows from 1 to %d, as "
        "roc_shmem_collective_launch_query_gridsize reports",
        groups, limit);
  rs_check_agreement(rs_world(), RS_JOINT_LAUNCH, 0, 0, RS_BYTES, 0);
  rs_team_maximum(rs_world(), &is_refused, 1);
  return !is_refused && !rs_has_failed();
}

void roc_shmem_host_check_launch(const char *call, int error) {
  RS_ENTER(call);
  rs_hip_check((hipError_t)error, "the launch");
}
