/* Stream-ordered collectives, and collective launch. */
#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/gpu/launches.h"
#include "host/gpu/teams.h"
#include "host/memory/checks.h"
#include "host/rma/debts.h"
#include "host/topology/topology.h"

/* By default HIP has four for each of its three priorities. */
enum { HARDWARE_QUEUES = 12 };

/* Only the GPU knows the extents of an all-to-all with tables. */
static enum rs_status check_tables(const struct rs_team *team, const struct rs_collective *call) {
  struct rs_job *job = team->job;
  const struct rs_displacements *tables = &call->displacements;
  const size_t *all[] = {tables->dest_counts, tables->dest_starts, tables->source_counts, tables->source_starts};
  for (size_t i = 0; i < RS_LENGTH(all); i++)
    RS_TRY(rs_check_for_gpu(job, all[i], (size_t)team->shape.size * sizeof(size_t)));
  RS_TRY(rs_check_for_gpu(job, call->dest, call->dest != NULL));
  return rs_check_for_gpu(job, call->source, call->source != NULL);
}

static enum rs_status check(const struct rs_team *team, const struct rs_collective *call) {
  struct rs_job *job = team->job;
  if (call->kind == RS_ALLTOALLV) return check_tables(team, call);
  if (call->kind >= RS_REDUCE && call->type == RS_LONG_DOUBLE)
    return rs_set_error(RS_ERROR_ARGUMENT, "GPUs have no long double arithmetic");
  const struct rs_footprint bytes = rs_footprint_of(team, call);
  RS_TRY(rs_status());
  RS_TRY(rs_check_for_gpu(job, call->dest, bytes.dest));
  RS_TRY(rs_check_for_gpu(job, call->source, bytes.source));
  /* A reduction of one piece has read everything before it writes. */
  const bool is_one_piece = call->kind >= RS_REDUCE && bytes.dest <= job->device->teams[team->index].plan.single_piece;
  if (is_one_piece || !rs_overlaps_out_of_place(team, call)) return RS_OK;
  return rs_set_error(RS_ERROR_OVERLAP, "dest and source overlap at %p, but not as this call does in place",
                      call->dest);
}

static enum rs_status check_norm(struct rs_job *job, const struct rs_norm *norm, const struct rs_collective *sum) {
  if (!norm->row_length || norm->row_length > 1 << 24 || norm->row_length * sum->size % 16)
    return rs_set_error(RS_ERROR_ARGUMENT,
                        "a row has %zu elements; it must be a multiple of 16 bytes, and from 1 to 2^24 elements",
                        norm->row_length);
  if (!(norm->epsilon >= 0))
    return rs_set_error(RS_ERROR_ARGUMENT, "epsilon is %g; it must be at least zero", (double)norm->epsilon);
  size_t bytes;
  RS_TRY(rs_check_product(norm->rows, norm->row_length * sum->size, &bytes));
  enum { DEST, RESIDUAL_DEST, SOURCE, RESIDUAL, WEIGHT, BUFFERS };
  static const char *const names[] = {"dest", "residual_dest", "source", "residual", "weight"};
  const void *buffers[] = {norm->dest, norm->residual_dest, norm->source, norm->residual, norm->weight};
  for (int i = 0; i < BUFFERS; i++) {
    const size_t length = i == WEIGHT && bytes ? bytes / norm->rows : bytes;
    RS_TRY(rs_check_for_gpu(job, buffers[i], length));
    for (int written = DEST; written < i && written <= RESIDUAL_DEST; written++) {
      const bool is_in_place =
          buffers[written] == buffers[i] && (i == SOURCE || (i == RESIDUAL && written == RESIDUAL_DEST));
      if (!is_in_place && rs_ranges_overlap(buffers[written], bytes, buffers[i], length))
        return rs_set_error(RS_ERROR_OVERLAP, "%s and %s overlap at %p, but not as this call does in place",
                            names[written], names[i], buffers[i]);
    }
  }
  return RS_OK;
}

/* Members need not agree on this: it divides the channels or pieces, and changes no step. Calls of other teams, which
 * other PEs may run first, must find room, and HIP runs one kernel for each of its hardware queues. */
static struct rs_groups groups_for(struct rs_job *job, const struct rs_stream_team *team,
                                   const struct rs_collective *call) {
  const struct rs_team_plan *plan = &team->plan;
  const bool is_flat = !plan->has_levels || call->kind == RS_ALLTOALL || call->kind == RS_ALLTOALLV;
  const struct rs_mesh *mesh = &plan->mesh[is_flat ? RS_TEAM_MESH : RS_COUNTERPART_MESH];
  size_t part = call->count * call->size;
  if (call->kind == RS_COLLECT || call->kind == RS_ALLTOALLV)
    part = INT64_MAX;
  else if ((call->kind == RS_REDUCE || call->kind == RS_NORM || call->kind == RS_BROADCAST ||
            call->kind == RS_BROADCAST_TO_OTHERS) &&
           part > plan->one_shot_bytes)
    part /= (size_t)plan->mesh[RS_TEAM_MESH].size;
  const size_t channels = rs_min((part + mesh->least_piece - 1) / mesh->least_piece, mesh->channels);
  const size_t units = (size_t)job->device->own_compute_units;
  const size_t most_extra = rs_min(units / 2, units - rs_min(units, HARDWARE_QUEUES));
  const size_t for_packets = (units - most_extra) * (size_t)team->packet_occupancy / HARDWARE_QUEUES;
  return (struct rs_groups){
      &plan->packets, (unsigned)rs_max(rs_min(for_packets, RS_MAX_CHANNELS), 1), !job->settings.stream_order,
      (unsigned)rs_max(rs_min(channels, rs_min(most_extra + 1, (size_t)job->gpu->compute_units / 4)), 1),
      (unsigned)most_extra};
}

static int enqueue(const char *call, const struct rs_collective *collective, const struct rs_norm *norm,
                   hipStream_t stream) {
  if (!collective->team) return -1;
  RS_ENTER(call, collective->team, rs_status());
  struct rs_team *team = rs_team_of(job, collective->team);
  if (!team) return rs_status();
  struct rs_launch on;
  enum rs_status status = rs_require_stream(job, stream, &on);
  if (!status) status = norm ? check_norm(job, norm, collective) : check(team, collective);
  if (!status) status = rs_job_status(job);
  if (status) return rs_owe_collective(team, RS_ON_STREAM), status;
  struct rs_stream_team *kept = &job->device->teams[team->index];
  const struct rs_launch ordered = {on.job_state, stream, rs_order_enter(job, &kept->order, stream)};
  rs_settle_collective(team, RS_ON_STREAM);
  if (collective->kind == RS_BARRIER) rs_tell_checker_on(job, on, RS_QUIET_EVENT);
  rs_tell_checker_on(
      job, on,
      (struct rs_check_event){
          .kind = RS_CHECK_COLLECTIVE, .flags = team == rs_world(job) ? RS_CHECK_WHOLE_JOB : 0, .pe = -1});
  const bool is_launched =
      rs_was_launched(rs_enqueue_collective(call, collective, norm, groups_for(job, kept, collective), ordered));
  rs_tell_checker_on(job, on, (struct rs_check_event){.kind = RS_CHECK_WAIT});
  rs_order_leave(&kept->order, stream, is_launched);
  return is_launched ? RS_OK : RS_ERROR_STATE;
}

int roc_shmem_host_stream_collective(const char *call, const struct rs_collective *collective, void *stream) {
  return enqueue(call, collective, NULL, stream);
}

int roc_shmem_host_stream_norm(const char *call, const struct rs_norm *norm, void *stream) {
  const struct rs_collective sum = {RS_NORM,
                                    norm->type,
                                    norm->team,
                                    norm->dest,
                                    norm->source,
                                    norm->rows * norm->row_length,
                                    norm->type == RS_FLOAT ? 4 : 2,
                                    (int)norm->row_length,
                                    1,
                                    1,
                                    {0}};
  return enqueue(call, &sum, norm, stream);
}

int roc_shmem_host_resident_groups(const char *call, const void *kernel, size_t threads, size_t shared_bytes) {
  RS_ENTER(call, RS_JOB_DEFAULT, 0);
  if (rs_require_gpu(job)) return 0;
  int per_unit = 0;
  if (!threads || threads > 1024 ||
      rs_hip_tried(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, kernel, (int)threads, shared_bytes)) !=
          hipSuccess)
    return 0;
  /* HIP's figure has been seen an eighth too high. One more workgroup's room is left for the library's kernels. */
  const int groups = (per_unit - per_unit / 8) * job->gpu->compute_units / rs_gpu_sharers(job) - 1;
  return groups > 0 ? groups : 0;
}

bool roc_shmem_host_grids_fit(const char *call, size_t groups, int limit) {
  RS_ENTER(call, RS_JOB_DEFAULT, false);
  uint64_t is_refused = !groups || groups > (size_t)limit;
  if (is_refused)
    rs_warn(
        "a grid of %zu workgroups cannot be resident; this kernel allows from 1 to %d, as "
        "roc_shmem_collective_launch_query_gridsize reports",
        groups, limit);
  rs_check_agreement(rs_world(job), RS_JOINT_LAUNCH, 0, 0, RS_BYTES, 0);
  rs_team_maximum(rs_world(job), &is_refused, 1);
  return !is_refused && !rs_has_failed(job);
}

void roc_shmem_host_check_launch(const char *call, int error) {
  RS_ENTER(call, RS_JOB_DEFAULT);
  if (error) rs_fail(job, RS_NO_PE, "the launch failed: %s", hipGetErrorString((hipError_t)error));
}
