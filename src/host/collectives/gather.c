/* The host collectives that only move data. */
#include <stdlib.h>

#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/memory/checks.h"
#include "host/rma/context.h"
#include "host/rma/transfer.h"
#include "transport/copy.h"
#include "transport/network.h"

/* Below this, copying through inboxes beats the two extra exchanges of reading the sources where they are. */
#define SMALL_BYTES (16 * RS_KIB)
#define NOT_SYMMETRIC UINT64_MAX

/* What a member brings to an exchange: this, and then the data, padded to eight bytes. */
struct piece {
  uint64_t offset, bytes;
};

struct contribution {
  const char *source;
  size_t offset, bytes;  /* where in dest it goes */
  size_t largest, total; /* over all members */
  size_t contributors;
};

/* Each round moves a share of every contribution, so that every link is busy. */
static void gather_by_exchange(struct rs_team *team, char *dest, const struct contribution *mine) {
  struct rs_job *job = team->job;
  const size_t share = (job->control->inbox_bytes / rs_max(mine->contributors, 1) - sizeof(struct piece)) / 8 * 8;
  size_t done = 0;
  do {
    struct rs_span value = {team->work, 0};
    if (done < mine->bytes) {
      const struct piece piece = {mine->offset + done, rs_min(mine->bytes - done, share)};
      memcpy(value.base, &piece, sizeof piece);
      rs_copy(job, value.base + sizeof piece, mine->source + done, piece.bytes);
      value.bytes = sizeof piece + rs_round_up(piece.bytes, 8);
    }
    value = rs_exchange(team, RS_WHOLE_TEAM, value, NULL, team->work);
    for (size_t at = 0; dest && at < value.bytes;) {
      const struct piece *piece = (const struct piece *)(value.base + at);
      if (piece->offset > mine->total || piece->bytes > mine->total - piece->offset)
        rs_fail(job, RS_NO_PE, "a member sends data beyond the %zu bytes of this collective", mine->total);
      else
        rs_copy(job, dest + piece->offset, piece + 1, piece->bytes);
      at += sizeof *piece + rs_round_up(piece->bytes, 8);
    }
    done += share;
  } while (done < mine->largest && !rs_waits_are_void(job));
}

void *rs_team_allgather(struct rs_team *team, const void *mine, size_t bytes) {
  const size_t size = (size_t)team->shape.size;
  char *all = rs_allocate(size, bytes);
  gather_by_exchange(team, all,
                     &(struct contribution){mine, (size_t)team->shape.rank * bytes, bytes, bytes, size * bytes, size});
  return all;
}

static void *gather_in_team(const struct rs_group *group, const void *mine, size_t bytes) {
  void *all = rs_team_allgather(group->team, mine, bytes);
  if (!rs_has_failed(group->job)) return all;
  free(all);
  RS_FAILURE("the job has failed: %s", rs_failure_cause(group->job));
  return NULL;
}

struct rs_group rs_team_group(struct rs_team *team, int32_t *pes) {
  for (int rank = 0; rank < team->shape.size; rank++) pes[rank] = team->members[rank].pe;
  return (struct rs_group){team->job, team->shape.size, team->shape.rank, pes, gather_in_team, team};
}

/* Collective. Reads each member's source where it lies, unless one of them is not symmetric. */
static bool gather_directly(struct rs_team *team, char *dest, const struct contribution *mine, const size_t *sizes) {
  struct rs_job *job = team->job;
  rs_address address = 0;
  if (mine->bytes && !rs_find_address(job, mine->source, mine->bytes, &address)) address = NOT_SYMMETRIC;
  rs_address *addresses = rs_team_allgather(team, &address, sizeof address);
  bool is_possible = !rs_has_failed(job);
  for (int rank = 0; rank < team->shape.size; rank++) is_possible &= addresses[rank] != NOT_SYMMETRIC;
  rs_counter counter = 0;
  for (int rank = 0; rank < team->shape.size && is_possible && dest; dest += sizes[rank++]) {
    if (rank == team->shape.rank)
      rs_copy(job, dest, mine->source, sizes[rank]);
    else if (sizes[rank])
      rs_transfer_get(job->library_route, RS_CONTIGUOUS(team->members[rank].pe, addresses[rank], dest, sizes[rank]),
                      &counter);
  }
  rs_await(job, &counter, RS_ALL_PES);
  free(addresses);
  if (is_possible) rs_team_sync(team);
  return is_possible;
}

void rs_gather(struct rs_team *team, char *dest, const char *source, const size_t *sizes) {
  struct rs_job *job = team->job;
  struct contribution mine = {.source = source, .bytes = sizes[team->shape.rank]};
  for (int rank = 0; rank < team->shape.size; rank++) {
    if (rank == team->shape.rank) mine.offset = mine.total;
    mine.total += sizes[rank];
    mine.largest = rs_max(mine.largest, sizes[rank]);
    mine.contributors += sizes[rank] > 0;
  }
  if (dest && rs_check_buffer(job, dest, mine.total)) return;
  char *copy = NULL;
  if (dest && rs_ranges_overlap(dest, mine.total, source, mine.bytes) && source != dest + mine.offset)
    mine.source = copy = rs_copy_of(job, source, mine.bytes);
  if (mine.total <= SMALL_BYTES || team->shape.nodes > 1 || !gather_directly(team, dest, &mine, sizes))
    gather_by_exchange(team, dest, &mine);
  free(copy);
}

/* Everybody gets everything, in logarithmic time, and keeps its own column. */
static void alltoall_small(struct rs_team *team, char *dest, const char *source, size_t block) {
  struct rs_job *job = team->job;
  const size_t size = (size_t)team->shape.size;
  char *all = rs_team_allgather(team, source, size * block);
  for (size_t rank = 0; rank < size; rank++)
    rs_copy(job, dest + rank * block, all + (rank * size + (size_t)team->shape.rank) * block, block);
  free(all);
}

/* Where a member's part for this one starts in its source, and how long it is, in elements. */
struct part {
  size_t start, count;
};

static struct part *exchange_parts(struct rs_team *team, const struct rs_displacements *displacements) {
  struct rs_job *job = team->job;
  const size_t size = (size_t)team->shape.size;
  struct part *parts = rs_allocate(size, sizeof *parts);
  for (size_t rank = 0; rank < size; rank++)
    parts[rank] = (struct part){displacements->source_starts[rank], displacements->source_counts[rank]};
  rs_alltoall(team, &(struct rs_collective){.kind = RS_ALLTOALL,
                                            .dest = parts,
                                            .source = parts,
                                            .count = 1,
                                            .size = sizeof *parts,
                                            .dest_stride = 1,
                                            .source_stride = 1});
  for (size_t rank = 0; rank < size; rank++)
    if (parts[rank].count > displacements->dest_counts[rank] && !rs_has_failed(job))
      rs_fail(job, RS_NO_PE, "PE %d sends %zu elements, but dest has room for %zu from it", team->members[rank].pe,
              parts[rank].count, displacements->dest_counts[rank]);
  return parts;
}

static void pull_part(const struct rs_team *team, const struct rs_collective *call, int rank, rs_address source,
                      const struct part *parts, rs_counter *counter) {
  const size_t dest_step = (size_t)call->dest_stride * call->size,
               source_step = (size_t)call->source_stride * call->size;
  const struct part part = parts ? parts[rank] : (struct part){(size_t)team->shape.rank * call->count, call->count};
  const size_t start = parts ? call->displacements.dest_starts[rank] : (size_t)rank * call->count;
  const bool is_contiguous = call->dest_stride == 1 && call->source_stride == 1;
  if (!part.count) return;
  rs_transfer_get(team->job->library_route,
                  &(struct rs_transfer){
                      team->members[rank].pe, source + part.start * source_step, (char *)call->dest + start * dest_step,
                      is_contiguous ? part.count * call->size : call->size, is_contiguous ? 1 : part.count,
                      (ptrdiff_t)source_step, (ptrdiff_t)dest_step, 0, NULL},
                  counter);
}

void rs_alltoall(struct rs_team *team, const struct rs_collective *call) {
  struct rs_job *job = team->job;
  const struct rs_footprint bytes = rs_footprint_of(team, call);
  const int size = team->shape.size;
  if (call->kind == RS_ALLTOALL && call->dest_stride == 1 && call->source_stride == 1 &&
      bytes.source <= SMALL_BYTES / (size_t)size) {
    alltoall_small(team, call->dest, call->source, call->count * call->size);
    return;
  }
  struct part *parts = call->kind == RS_ALLTOALLV ? exchange_parts(team, &call->displacements) : NULL;

  /* A source that the others cannot name is opened to them as a region, which the proxy serves with the CPU. */
  rs_address address = 0;
  const bool is_overwritten = rs_ranges_overlap(call->dest, bytes.dest, call->source, bytes.source);
  const bool is_region =
      bytes.source && (is_overwritten || !rs_find_address(job, call->source, bytes.source, &address));
  char *copy = is_region && (is_overwritten || rs_needs_hip(job, call->source, bytes.source))
                   ? rs_copy_of(job, call->source, bytes.source)
                   : NULL;
  struct rs_segment *region =
      is_region ? rs_region_open(job, (struct rs_span){copy ? copy : (char *)call->source, bytes.source}, false) : NULL;
  if (region) address = region->address, rs_network_open_or_fail(job);
  if (is_region && !region) rs_fail(job, RS_NO_PE, "too many buffers are attached to open one more for this call");

  rs_address *addresses = rs_team_allgather(team, &address, sizeof address);
  rs_counter counter = 0;
  for (int i = 0; i < size && !rs_has_failed(job); i++) {
    const int rank = (team->shape.rank + i) % size;
    pull_part(team, call, rank, addresses[rank], parts, &counter);
  }
  rs_await(job, &counter, RS_ALL_PES);
  rs_team_sync(team);
  if (region) rs_segment_close(job, region);
  free(addresses);
  free(copy);
  free(parts);
}
