/* The host's broadcasts and all-gathers. */
#include <stdlib.h>

#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/memory/checks.h"
#include "host/rma/context.h"
#include "host/rma/transfer.h"
#include "transport/copy.h"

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
  if (mine.total <= RS_SMALL_GATHER || team->shape.nodes > 1 || !gather_directly(team, dest, &mine, sizes))
    gather_by_exchange(team, dest, &mine);
  free(copy);
}
