/* Checks a host collective's arguments, and hands it to its algorithm. */
#include "host/collectives/collective.h"

#include <stdlib.h>

#include "common/settings.h"
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/memory/checks.h"
#include "host/rma/context.h"
#include "host/rma/debts.h"
#include "host/rma/transfer.h"
#include "host/topology/gpu_open.h"
#include "transport/copy.h"

static void check_buffer(const void *pointer, size_t bytes) {
  rs_address address;
  rs_check_buffer(pointer, bytes);
  /* A program that never told us of its GPU may still pass device memory. */
  if (bytes && !rs_gpu.is_open && !rs_find_address(pointer, bytes, &address)) rs_gpu_open_current();
}

static void gather(struct rs_team *team, const struct rs_collective *call, struct rs_footprint bytes) {
  const bool is_broadcast = call->kind != RS_COLLECT && call->kind != RS_FCOLLECT;
  size_t *sizes = call->kind == RS_COLLECT ? rs_team_allgather(team, &bytes.source, sizeof(size_t))
                                           : rs_allocate((size_t)team->shape.size, sizeof(size_t));
  if (is_broadcast) sizes[call->detail] = call->count * call->size;
  for (int rank = 0; rank < team->shape.size && call->kind == RS_FCOLLECT; rank++) sizes[rank] = bytes.source;
  if (!rs_has_failed()) rs_gather(team, is_broadcast && !bytes.dest ? NULL : call->dest, call->source, sizes);
  free(sizes);
}

static struct rs_footprint check_buffers(const struct rs_team *team, const struct rs_collective *call) {
  const struct rs_footprint bytes = rs_footprint_of(team, call);
  check_buffer(call->dest, bytes.dest);
  check_buffer(call->source, bytes.source);
  return bytes;
}

/* Calls that differ only in counts below 2^32 never have the same digest. */
static uint32_t digest_of(const struct rs_collective *call) {
  const struct rs_signature terms = rs_signature_of(call);
  const bool is_strided = call->kind == RS_ALLTOALL;
  const uint64_t words[] = {(uint64_t)terms.kind << 40 | (uint64_t)terms.type << 32 | (uint32_t)terms.detail,
                            terms.size << 32 | terms.count >> 32, is_strided ? (uint64_t)call->dest_stride : 0,
                            is_strided ? (uint64_t)call->source_stride : 0};
  uint64_t hash = 0;
  for (size_t i = 0; i < RS_LENGTH(words); i++) hash = (hash ^ hash >> 32 ^ words[i]) * 0x9e3779b97f4a7c15u;
  return (uint32_t)(hash >> 32) + (uint32_t)terms.count * 0x9e3779b1u;
}

static void move_data(struct rs_team *team, const struct rs_collective *call, struct rs_footprint bytes) {
  const struct rs_fold fold = {call->type, (enum rs_operator)call->detail, call->size, team->shape.size};
  /* Other members have begun by now, so a misuse that shows late cannot be handed back. */
  const enum rs_catch catches = rs_attempt ? rs_attempt->catches : RS_CATCH_NOTHING;
  if (catches) rs_attempt->catches = RS_CATCH_NOTHING;
  rs_observe_bytes(-1, bytes.source);
  team->call = call;
  team->digest = digest_of(call);
  /* Reductions write a part of dest before they have read all of source. The others look after themselves. */
  char *copy =
      call->kind >= RS_REDUCE && rs_overlaps_out_of_place(team, call) ? rs_copy_of(call->source, bytes.source) : NULL;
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
  rs_flush_writes();
  if (catches) rs_attempt->catches = catches;
}

int roc_shmem_host_collective(const char *call, const struct rs_collective *collective) {
  RS_ENTER(call);
  struct rs_team *team = rs_team_of(collective->team);
  if (!team) return -1;
  rs_may_owe_collective(team, RS_ON_HOST);
  const bool is_barrier = collective->kind <= RS_BARRIER;
  const struct rs_footprint bytes = is_barrier ? (struct rs_footprint){0} : check_buffers(team, collective);
  if (atomic_exchange_explicit(&team->is_busy, true, memory_order_acquire))
    rs_fatal(
        "another thread of this PE is in a collective of the same team or active set; give each thread a team, or "
        "ask shmem_init_thread for SHMEM_THREAD_MULTIPLE and give each a pSync");
  if (RS_UNLIKELY(rs_settings.check)) {
    const struct rs_signature ours = rs_signature_of(collective);
    rs_check_agreement(team, ours.kind, ours.count, ours.size, (enum rs_type)ours.type, ours.detail);
  }
  if (collective->kind == RS_BARRIER) rs_quiet_default_context();
  RS_CHECK(.kind = RS_CHECK_COLLECTIVE, .flags = team == rs_world() ? RS_CHECK_WHOLE_JOB : 0, .pe = RS_ALL_PES);
  if (is_barrier || rs_has_failed())
    rs_team_sync(team);
  else
    move_data(team, collective, bytes);
  RS_CHECK(.kind = RS_CHECK_WAIT);
  atomic_store_explicit(&team->is_busy, false, memory_order_release);
  if (team->is_passing) rs_team_destroy(team);
  return rs_job_status();
}
