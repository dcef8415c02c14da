/* Checks a host collective's arguments, and hands it to its algorithm. */
#include "host/collectives/collective.h"

#include <stdlib.h>

#include "common/hash.h"
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/memory/checks.h"
#include "host/rma/context.h"
#include "host/rma/debts.h"
#include "host/rma/transfer.h"
#include "host/topology/gpu_open.h"
#include "transport/copy.h"

static enum rs_status check_buffer(struct rs_job *job, const void *pointer, size_t bytes) {
  rs_address address;
  RS_TRY(rs_check_buffer(job, pointer, bytes));
  /* A program that never told us of its GPU may still pass device memory. */
  if (bytes && !job->gpu->is_open && !rs_find_address(job, pointer, bytes, &address)) rs_gpu_open_current(job);
  return rs_status();
}

static void gather(struct rs_team *team, const struct rs_collective *call, struct rs_footprint bytes) {
  struct rs_job *job = team->job;
  const bool is_broadcast = call->kind != RS_COLLECT && call->kind != RS_FCOLLECT;
  size_t *sizes = call->kind == RS_COLLECT ? rs_team_allgather(team, &bytes.source, sizeof(size_t))
                                           : rs_allocate((size_t)team->shape.size, sizeof(size_t));
  if (is_broadcast) sizes[call->detail] = call->count * call->size;
  for (int rank = 0; rank < team->shape.size && call->kind == RS_FCOLLECT; rank++) sizes[rank] = bytes.source;
  if (!rs_has_failed(job)) rs_gather(team, is_broadcast && !bytes.dest ? NULL : call->dest, call->source, sizes);
  free(sizes);
}

static enum rs_status check_buffers(const struct rs_team *team, const struct rs_collective *call,
                                    struct rs_footprint *bytes) {
  struct rs_job *job = team->job;
  *bytes = rs_footprint_of(team, call);
  RS_TRY(rs_status());
  RS_TRY(check_buffer(job, call->dest, bytes->dest));
  return check_buffer(job, call->source, bytes->source);
}

/* Calls that differ only in counts below 2^32 never have the same digest. Hashing the usual terms would add a tenth to
 * the time of a small reduction, so they are packed, and spread by an odd factor. */
static uint32_t digest_of(const struct rs_collective *call) {
  const struct rs_signature terms = rs_signature_of(call);
  uint32_t packed =
      (uint32_t)terms.kind ^ (uint32_t)terms.type << 4 ^ (uint32_t)terms.size << 8 ^ (uint32_t)terms.detail << 14;
  if (call->kind == RS_ALLTOALL)
    packed ^= (uint32_t)rs_hash(0, (ptrdiff_t[]){call->dest_stride, call->source_stride}, 2 * sizeof(ptrdiff_t));
  return (packed + (uint32_t)(terms.count >> 32)) * 0x9e3779b1u + (uint32_t)terms.count;
}

static void move_data(struct rs_team *team, const struct rs_collective *call, struct rs_footprint bytes) {
  struct rs_job *job = team->job;
  const struct rs_fold fold = {call->type, (enum rs_operator)call->detail, call->size, team->shape.size};
  /* Other members have begun by now, so an error that shows late fails the job. */
  RS_CATCH(late);
  rs_observe_bytes(job, -1, bytes.source);
  team->call = call;
  team->digest = digest_of(call);
  /* Reductions write a part of dest before they have read all of source. The others look after themselves. */
  const bool may_overlap =
      call->kind >= RS_REDUCE && rs_ranges_overlap(call->dest, bytes.dest, call->source, bytes.source);
  char *copy = may_overlap && rs_overlaps_out_of_place(team, call) ? rs_copy_of(job, call->source, bytes.source) : NULL;
  const char *source = copy ? copy : call->source;
  /* A reduction of nothing still has to find a member that disagrees. */
  switch (call->kind >= RS_REDUCE && !call->count ? RS_SYNC : call->kind) {
    case RS_SYNC: rs_team_sync(team); break;
    case RS_REDUCE: rs_reduce(team, &fold, call->dest, source, bytes.dest); break;
    case RS_REDUCE_SCATTER: rs_reduce_scatter(team, &fold, call->dest, source, bytes.dest); break;
    case RS_INSCAN:
    case RS_EXSCAN: rs_scan(team, &fold, call->dest, source, bytes.dest, call->kind == RS_INSCAN); break;
    case RS_ALLTOALL:
    case RS_ALLTOALLV: rs_alltoall(team, call); break;
    default: gather(team, call, bytes);
  }
  team->call = NULL;
  team->digest = 0;
  free(copy);
  rs_flush_writes(job);
  if (late.status) rs_fail(job, RS_NO_PE, "%s", late.text);
}

int roc_shmem_host_collective(const char *call, const struct rs_collective *collective) {
  if (!collective->team) return -1;
  RS_ENTER(call, collective->team, rs_status());
  struct rs_team *team = rs_team_of(job, collective->team);
  if (!team) return rs_status();
  const bool is_barrier = collective->kind <= RS_BARRIER;
  struct rs_footprint bytes = {0};
  if (!is_barrier && check_buffers(team, collective, &bytes)) {
    rs_owe_collective(team, RS_ON_HOST);
    return rs_status();
  }
  if (atomic_exchange_explicit(&team->is_busy, true, memory_order_acquire))
    return rs_set_error(
        RS_ERROR_STATE,
        "another thread of this PE is in a collective of the same team or active set; give each thread a team, or "
        "ask shmem_init_thread for SHMEM_THREAD_MULTIPLE and give each a pSync");
  if (RS_UNLIKELY(job->settings.check)) {
    const struct rs_signature ours = rs_signature_of(collective);
    rs_check_agreement(team, ours.kind, ours.count, ours.size, (enum rs_type)ours.type, ours.detail);
  }
  if (collective->kind == RS_BARRIER) rs_quiet_default_context(job);
  RS_CHECK(.kind = RS_CHECK_COLLECTIVE, .flags = team == rs_world(job) ? RS_CHECK_WHOLE_JOB : 0, .pe = RS_ALL_PES);
  if (is_barrier || rs_has_failed(job))
    rs_team_sync(team);
  else
    move_data(team, collective, bytes);
  RS_CHECK(.kind = RS_CHECK_WAIT);
  atomic_store_explicit(&team->is_busy, false, memory_order_release);
  if (team->is_passing) rs_team_destroy(team);
  return rs_job_status(job);
}
