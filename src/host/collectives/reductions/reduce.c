/* Reductions on the host. */
#include <stdlib.h>

#include "host/call.h"
#include "host/collectives/collective.h"
#include "host/collectives/reductions/stages.h"
#include "host/memory/checks.h"
#include "host/rma/context.h"
#include "transport/copy.h"

/* In one shot a member reads its whole node's data. Past this much, the two extra syncs of slicing cost less. */
#define ONE_SHOT_BYTES (64 * RS_KIB)
/* Within a node, slicing pays sooner if it works on the members' own buffers: each cache line then moves only once. */
#define DIRECT_BYTES (2 * RS_KIB)
/* An exchange sends everything log N times between N nodes, and slicing less than twice, for two syncs and two gets. */
#define SLICED_BYTES (32 * RS_KIB)

/* A fold reads and writes in small pieces, and many times, which a BAR is no place for. */
static bool suits_cpu(struct rs_job *job, const void *buffer, size_t bytes) {
  return !rs_needs_hip(job, buffer, bytes) && !rs_may_be_behind_bar(job, buffer);
}

static void exchange_and_finish(struct rs_team *team, enum rs_subteam subteam, const struct rs_fold *fold, char *dest,
                                const char *source, size_t bytes) {
  struct rs_job *job = team->job;
  const struct rs_fold wide = rs_fold_widened(fold);
  const size_t half = job->control->inbox_bytes / 2;
  char *plain = team->work + half, *result = plain + half / 2;
  for (size_t done = 0, count; done < bytes; done += count * fold->size) {
    count = rs_min(bytes - done, half / 2) / fold->size;
    rs_copy(job, plain, source + done, count * fold->size);
    /* All members have the same sums, so they agree on whether to take a second pass. */
    bool is_scaled = false;
    do {
      rs_widen(fold, team->work, plain, count, is_scaled);
      const struct rs_span value = {team->work, count * wide.size};
      is_scaled = rs_finish(fold, result, rs_exchange(team, subteam, value, &wide, team->work).base, count, is_scaled);
    } while (is_scaled);
    rs_copy(job, dest + done, result, count * fold->size);
  }
}

static void exchange_in_chunks(struct rs_team *team, enum rs_subteam subteam, const struct rs_fold *fold, char *dest,
                               const char *source, size_t bytes) {
  struct rs_job *job = team->job;
  if (rs_fold_has_finish(fold)) {
    exchange_and_finish(team, subteam, fold, dest, source, bytes);
    return;
  }
  const bool is_staged = !suits_cpu(job, dest, bytes) || !suits_cpu(job, source, bytes);
  size_t done = 0;
  do {
    struct rs_span value = {(char *)source + done, rs_min(bytes - done, job->control->inbox_bytes)};
    if (is_staged) {
      rs_copy(job, team->work, value.base, value.bytes);
      value.base = team->work;
    }
    value = rs_exchange(team, subteam, value, fold, is_staged ? team->work : dest + done);
    rs_copy(job, dest + done, value.base, value.bytes);
    done += value.bytes;
  } while (done < bytes);
}

static bool is_sliced_between_nodes(const struct rs_team *team, const struct rs_fold *fold, size_t bytes) {
  return bytes >= SLICED_BYTES && team->shape.nodes > (rs_fold_has_finish(fold) ? 1 : 2);
}

/* Reduce-scatter, then all-gather, among the counterparts. A sync must follow, since they read each other's relays. */
static void slice_between_nodes(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source,
                                size_t bytes) {
  struct rs_job *job = team->job;
  const size_t nodes = (size_t)team->shape.nodes;
  /* With one member on each node this is the call's first exchange, which must meet that of any other call. */
  const enum rs_subteam counterparts = team->shape.most_locals > 1 ? RS_COUNTERPARTS : RS_WHOLE_TEAM;
  for (size_t done = 0, turn = 0; done < bytes; done += RS_STAGE_BYTES, turn ^= 1) {
    const size_t length = rs_min(bytes - done, RS_STAGE_BYTES), slice = rs_round_up((length + nodes - 1) / nodes, 128);
    const size_t own = rs_min(slice * (size_t)team->shape.node, length);
    const size_t offset = offsetof(struct rs_host_scratch, relays) + turn * RS_STAGE_BYTES;
    char *relay = team->scratch->relays[turn];
    rs_copy(job, relay, source + done, length);
    rs_subteam_sync(team, counterparts);
    rs_fold_from_nodes(team, fold, relay + own, offset + own, rs_min(slice, length - own));
    rs_subteam_sync(team, counterparts);
    rs_counter counter = 0;
    for (size_t i = 1; i <= nodes; i++) {
      const size_t node = ((size_t)team->shape.node + i) % nodes, start = rs_min(slice * node, length);
      rs_get_from_node(team, (int)node, dest + done + start, offset + start, rs_min(slice, length - start), &counter);
    }
    rs_await(job, &counter, RS_ALL_PES);
    rs_flush_writes(job);
  }
}

/* Reduce-scatter, then all-gather. Each member folds its slice of the node's sources, exchanges it with its
 * counterparts on the other nodes, and writes it to the node's dests. All must have arrived; a sync must follow. */
static void reduce_slices(struct rs_team *team, const struct rs_fold *fold, char **dests, char **sources,
                          size_t bytes) {
  const struct rs_team_shape *shape = &team->shape;
  const size_t slice = rs_round_up((bytes + (size_t)shape->fewest_locals - 1) / (size_t)shape->fewest_locals, 128);
  const size_t start = slice * (size_t)shape->local_rank;
  if (shape->local_rank >= shape->fewest_locals || start >= bytes) return;
  const size_t length = rs_min(slice, bytes - start);
  for (int i = 0; i < shape->locals; i++) dests[i] += start, sources[i] += start;
  if (shape->nodes == 1) {
    rs_fold(fold, dests, shape->locals, (const char *const *)sources, shape->locals, length);
    return;
  }
  char *own = dests[shape->local_rank];
  const struct rs_fold in_node = rs_fold_in_node(fold, shape), between = rs_fold_between_nodes(fold, shape);
  rs_fold(&in_node, &own, 1, (const char *const *)sources, shape->locals, length);
  if (is_sliced_between_nodes(team, fold, length))
    slice_between_nodes(team, &between, own, own, length);
  else
    exchange_in_chunks(team, RS_COUNTERPARTS, &between, own, own, length);
  for (int i = 0; i < shape->locals; i++) rs_copy(team->job, dests[i], own, length);
}

static bool is_in_reach_on_node(const struct rs_team *team, const char *buffer, size_t bytes, rs_address *address) {
  struct rs_job *job = team->job;
  bool is_in_reach = rs_find_address(job, buffer, bytes, address) && suits_cpu(job, buffer, bytes);
  for (int i = 0; i < team->shape.locals && is_in_reach; i++)
    is_in_reach = rs_resolve_peer(job, team->members[rs_rank_on_node(team, i)].pe, *address);
  return is_in_reach;
}

/* Collective. Whether all members pass the same symmetric buffers, and the CPU can work on them where they are. */
static bool agree_on_buffers(struct rs_team *team, const char *dest, const char *source, size_t bytes,
                             rs_address *addresses) {
  struct rs_job *job = team->job;
  if (!is_in_reach_on_node(team, dest, bytes, &addresses[0]) ||
      !is_in_reach_on_node(team, source, bytes, &addresses[1]))
    addresses[0] = addresses[1] = UINT64_MAX;
  uint64_t largest[] = {addresses[0], addresses[1], ~addresses[0], ~addresses[1]};
  rs_team_maximum(team, largest, RS_LENGTH(largest));
  return !rs_has_failed(job) && largest[0] != UINT64_MAX && largest[0] == ~largest[2] && largest[1] == ~largest[3];
}

/* Given no `addresses`, it goes through the members' stages. */
static void reduce_large(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source, size_t bytes,
                         const rs_address *addresses) {
  struct rs_job *job = team->job;
  const int locals = team->shape.locals;
  char **dests = rs_allocate(2 * (size_t)locals, sizeof(char *)), **sources = dests + locals;
  const bool is_direct = addresses;
  const size_t chunk = is_direct ? bytes : RS_STAGE_BYTES;
  for (size_t done = 0; done < bytes; done += chunk) {
    const size_t length = rs_min(bytes - done, chunk);
    for (int i = 0; i < locals; i++) {
      const struct rs_member *member = &team->members[rs_rank_on_node(team, i)];
      dests[i] = rs_resolve_peer(job, member->pe, is_direct ? addresses[0] : rs_stage_of(job, member, 0));
      sources[i] = is_direct ? rs_resolve_peer(job, member->pe, addresses[1]) : dests[i];
    }
    if (!is_direct) {
      rs_copy(job, team->scratch->stage, source + done, length);
      rs_team_sync(team);
    }
    reduce_slices(team, fold, dests, sources, length);
    rs_team_sync(team);
    if (!is_direct) rs_copy(job, dest + done, team->scratch->stage, length);
  }
  free(dests);
}

void rs_reduce(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source, size_t bytes) {
  const size_t locals = rs_min((size_t)team->shape.most_locals, RS_RADIX);
  const bool is_large = locals > 1 && bytes > ONE_SHOT_BYTES / locals;
  const bool may_be_direct = is_large || (locals > 1 && team->shape.nodes == 1 && bytes > DIRECT_BYTES);
  rs_address addresses[2];
  if (locals == 1 && is_sliced_between_nodes(team, fold, bytes)) {
    slice_between_nodes(team, fold, dest, source, bytes);
    rs_team_sync(team);
  } else if (may_be_direct && agree_on_buffers(team, dest, source, bytes, addresses)) {
    reduce_large(team, fold, dest, source, bytes, addresses);
  } else if (is_large) {
    reduce_large(team, fold, dest, source, bytes, NULL);
  } else {
    exchange_in_chunks(team, RS_WHOLE_TEAM, fold, dest, source, bytes);
  }
}
