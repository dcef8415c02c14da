#include "host/gpu/teams.h"

#include "common/failure.h"
#include "common/hash.h"
#include "device/kernels/kernels.h"
#include "host/gpu/device.h"
#include "host/gpu/plan.h"
#include "host/memory/memory.h"
#include "transport/copy.h"
#include "transport/local/releases.h"
#include "transport/net/wait.h"
#include "transport/proxy/proxy.h"

static char *entry_of(const struct rs_team *team) {
  struct rs_job *job = team->job;
  return rs_resolve_peer(job, job->pe, rs_team_entry_address(job, team->index, 0));
}

/* Where kernels reach a member's scratch, or null. */
static char *scratch_for_gpu(const struct rs_team *team, int rank) {
  struct rs_job *job = team->job;
  const struct rs_member *member = &team->members[rank];
  const struct rs_segment *segment =
      team->device_scratch ? team->device_scratch->segments[rank] : rs_segment_at(job, member->pe, member->scratch);
  return team->shape.size > 1 && segment->for_gpu ? segment->for_gpu + rs_offset_of(member->scratch) : NULL;
}

static void place_packets(const struct rs_team *team, struct rs_packet_plan *plan) {
  const size_t start = team->job->control->stage;
  if (plan->size) plan->inboxes = scratch_for_gpu(team, plan->rank) + start;
  for (int rank = 0; rank < plan->size; rank++)
    plan->cells[rank] = scratch_for_gpu(team, rank) + start + (size_t)plan->rank * RS_CELL_BYTES;
}

enum rs_status rs_device_publish_team(struct rs_team *team) {
  struct rs_job *job = team->job;
  if (!job->device) return RS_OK;
  if (team->device_scratch) RS_TRY(rs_sharing_pin(job, team->device_scratch));
  const struct rs_device_state *state = &job->control->device;
  const size_t size = (size_t)team->shape.size;
  struct rs_stream_team *kept = &job->device->teams[team->index];
  *kept = (struct rs_stream_team){.plan = rs_plan_for(team)};
  place_packets(team, &kept->plan.packets);
  RS_ON_GPU(job);
  RS_HIP(rs_packet_occupancy(&kept->packet_occupancy));
  const struct rs_device_team head = {
      .shape = team->shape,
      .plan = kept->plan,
      .handle = (uintptr_t)team->handle,
      .scratch = scratch_for_gpu(team, team->shape.rank),
      .last = {.epoch = RS_FIRST_COUNT, .identity = rs_hash(0, team->members, size * sizeof *team->members)}};
  RS_AUTO_FREE char *entry = memcpy(rs_allocate(1, state->team_bytes), &head, sizeof head);
  struct rs_member *members = (struct rs_member *)(entry + state->team_members);
  for (int rank = 0; rank < team->shape.size; rank++) {
    const char *scratch = scratch_for_gpu(team, rank);
    members[rank] = team->members[rank];
    members[rank].offset = scratch ? scratch - head.scratch : RS_UNMAPPED;
  }
  memcpy(entry + state->team_by_node, team->by_node, size * sizeof *team->by_node);
  rs_copy(job, entry_of(team), entry, state->team_bytes);
  if (size > 1) {
    const struct rs_turn turn = {.calls = (uint64_t)RS_FIRST_COUNT * RS_MAX_CHANNELS};
    rs_copy_with_hip(job, &job->device->state->turns[team->index], &turn, sizeof turn);
    size_t count;
    RS_AUTO_FREE struct rs_link *links = rs_plan_links(team, &kept->plan, members, &count);
    rs_copy(job, rs_resolve_peer(job, job->pe, members[team->shape.rank].scratch) + job->control->links, links,
            count * sizeof *links);
  }
  rs_flush_writes(job);
  return RS_OK;
}

bool rs_device_is_done_with_team(const struct rs_team *team, bool waits) {
  struct rs_job *job = team->job;
  for (struct rs_wait wait = {.job = job, .subject = "a team's stream calls to finish"};
       job->device && !rs_order_is_idle(&job->device->teams[team->index].order); rs_wait_pause(&wait))
    if (!waits) return false;
  return true;
}

/* A send may end before its receive has begun, and the receiver then still writes to this PE. */
static bool awaits_receivers(const struct rs_team *team) {
  struct rs_job *job = team->job;
  if (!job->device || !job->device->teams[team->index].has_sent || rs_has_failed(job)) return false;
  const size_t count = rs_max((size_t)team->shape.size, RS_LEAST_MESSAGE_LINES);
  RS_AUTO_FREE struct rs_message_line *lines = rs_allocate(count, sizeof *lines);
  rs_copy(job, lines,
          rs_resolve_peer(job, job->pe, team->members[team->shape.rank].scratch) + job->control->message_lines,
          count * sizeof *lines);
  for (size_t i = 0; i < count; i++)
    if (lines[i].sent != (uint32_t)lines[i].freed) return true;
  return false;
}

bool rs_device_may_free_team(const struct rs_team *team, bool waits) {
  if (!rs_device_is_done_with_team(team, waits)) return false;
  for (struct rs_wait wait = {.job = team->job, .subject = "a team's sends to be received"}; awaits_receivers(team);
       rs_wait_pause(&wait))
    if (!waits) return false;
  return true;
}

void rs_device_withdraw_team(const struct rs_team *team) {
  struct rs_job *job = team->job;
  if (!job->device) return;
  struct rs_stream_team *own = &job->device->teams[team->index];
  rs_order_clear(&own->order);
  for (size_t i = 0; i < RS_LENGTH(own->message_lists); i++)
    rs_release_memory(job->gpu->device, own->message_lists[i]), own->message_lists[i] = NULL;
  if (job->phase != RS_RUNNING) return;
  rs_zero(job, entry_of(team) + offsetof(struct rs_device_team, handle), sizeof(uint64_t));
  /* A kernel ends with its last flags still in the ring, and the proxy needs the team's scratch to send them. */
  if (team->shape.nodes > 1) rs_rings_quiet(rs_proxy_rings(job), RS_LIBRARY_CONTEXT, RS_ALL_PES);
}
