/* The host's all-to-all. */
#include <stdlib.h>

#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/memory/checks.h"
#include "host/messages/calls.h"
#include "host/rma/context.h"
#include "host/rma/transfer.h"
#include "transport/copy.h"
#include "transport/network.h"

/* In place of a source's address: its member sends the parts. */
#define IS_SENT UINT64_MAX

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

static struct part *exchange_parts(struct rs_team *team, const struct rs_collective *call) {
  const struct rs_displacements *displacements = &call->displacements;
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
  for (size_t rank = 0; rank < size && !rs_has_failed(job); rank++) {
    const size_t count = parts[rank].count, room = displacements->dest_counts[rank];
    if (count > room || (count < room && call->detail == RS_EXACT_COUNTS))
      rs_fail(job, RS_NO_PE, "PE %d sends %zu elements, but dest has room for %zu from it", team->members[rank].pe,
              count, room);
  }
  return parts;
}

/* This member's read of a member's source, which lies at that address. */
static struct rs_transfer read_from(const struct rs_team *team, const struct rs_collective *call, int rank,
                                    rs_address source, const struct part *parts) {
  const size_t dest_step = (size_t)call->dest_stride * call->size,
               source_step = (size_t)call->source_stride * call->size;
  const struct part part = parts ? parts[rank] : (struct part){(size_t)team->shape.rank * call->count, call->count};
  const size_t start = parts ? call->displacements.dest_starts[rank] : (size_t)rank * call->count;
  const bool is_contiguous = call->dest_stride == 1 && call->source_stride == 1;
  return (struct rs_transfer){team->members[rank].pe,
                              source + part.start * source_step,
                              (char *)call->dest + start * dest_step,
                              is_contiguous ? part.count * call->size : call->size,
                              is_contiguous ? !!part.count : part.count,
                              (ptrdiff_t)source_step,
                              (ptrdiff_t)dest_step,
                              0,
                              NULL};
}

static struct rs_team_message send_to(const struct rs_collective *call, int rank, const char *source) {
  const bool is_even = call->kind == RS_ALLTOALL;
  const size_t start = is_even ? (size_t)rank * call->count : call->displacements.source_starts[rank];
  const size_t count = is_even ? call->count : call->displacements.source_counts[rank];
  return (struct rs_team_message){(char *)source + start * call->size, count * call->size, rank, true};
}

static void move_parts(struct rs_team *team, const struct rs_collective *call, const char *source,
                       const rs_address *addresses, const struct part *parts) {
  struct rs_job *job = team->job;
  const int size = team->shape.size, own = team->shape.rank;
  RS_AUTO_FREE struct rs_posting *postings = rs_allocate(2 * (size_t)size, sizeof *postings);
  size_t posted = 0;
  rs_counter counter = 0;
  for (int i = 0; i < size && !rs_has_failed(job); i++) {
    const int rank = (own + i) % size;
    const struct rs_transfer read = read_from(team, call, rank, addresses[rank], parts);
    const struct rs_team_message send = send_to(call, rank, source);
    if (addresses[own] == IS_SENT && rank != own && send.bytes)
      postings[posted++] = (struct rs_posting){.message = send, .tag = INT64_MIN};
    if (!read.count) continue;
    if (addresses[rank] != IS_SENT)
      rs_transfer_get(job->library_route, &read, &counter);
    else if (rank == own)
      rs_copy(job, read.local, send.buffer, send.bytes);
    else
      postings[posted++] = (struct rs_posting){.message = {read.local, read.block, rank, false}, .tag = INT64_MIN};
  }
  if (posted) rs_send_recv(team, postings, posted);
  rs_await(job, &counter, RS_ALL_PES);
}

void rs_alltoall(struct rs_team *team, const struct rs_collective *call) {
  struct rs_job *job = team->job;
  const struct rs_footprint bytes = rs_footprint_of(team, call);
  const bool is_contiguous = call->dest_stride == 1 && call->source_stride == 1;
  if (call->kind == RS_ALLTOALL && is_contiguous && bytes.source <= RS_SMALL_GATHER / (size_t)team->shape.size) {
    alltoall_small(team, call->dest, call->source, call->count * call->size);
    return;
  }
  RS_AUTO_FREE struct part *parts = call->kind == RS_ALLTOALLV ? exchange_parts(team, call) : NULL;

  /* A source that the others cannot name is sent to them within a node. Otherwise it is opened to them as a region,
   * which the proxy serves with the CPU. */
  rs_address address = 0;
  const bool is_overwritten = rs_ranges_overlap(call->dest, bytes.dest, call->source, bytes.source);
  const bool is_private =
      bytes.source && (is_overwritten || !rs_find_address(job, call->source, bytes.source, &address));
  const bool is_sent = is_private && is_contiguous && team->shape.nodes == 1, is_region = is_private && !is_sent;
  RS_AUTO_FREE char *copy =
      is_private && (is_overwritten || (is_region && rs_needs_hip(job, call->source, bytes.source)))
          ? rs_copy_of(job, call->source, bytes.source)
          : NULL;
  char *source = copy ? copy : (char *)call->source;
  struct rs_segment *region = is_region ? rs_region_open(job, (struct rs_span){source, bytes.source}, false) : NULL;
  if (is_sent) address = IS_SENT;
  if (region) address = region->address, rs_network_open_or_fail(job);
  if (is_region && !region) rs_fail(job, RS_NO_PE, "too many buffers are attached to open one more for this call");

  RS_AUTO_FREE rs_address *addresses = rs_team_allgather(team, &address, sizeof address);
  move_parts(team, call, source, addresses, parts);
  rs_team_sync(team);
  if (region) rs_segment_close(job, region);
}
