/* Making and destroying the buffers of dispatch and combine. */
#include "host/experts/buffer.h"

#include "host/collectives/collective.h"
#include "host/gpu/launches.h"
#include "host/gpu/streams.h"
#include "host/memory/checks.h"
#include "host/rma/context.h"
#include "host/rma/debts.h"
#include "transport/copy.h"

static struct rs_expert_buffer *find(struct rs_job *job, const void *block) {
  struct rs_expert_buffer *buffer = job->expert_buffers;
  while (buffer && buffer->block != block) buffer = buffer->next;
  return buffer;
}

struct rs_expert_buffer *rs_expert_buffer_of(struct rs_job *job, const void *handle) {
  struct rs_expert_buffer *buffer = handle ? find(job, handle) : NULL;
  if (!buffer) rs_set_error(RS_ERROR_STALE, "%p is not a buffer for experts, or has been destroyed", handle);
  return buffer;
}

static bool share_node(const struct rs_job *job, int first, int second) {
  return job->peers[first].node == job->peers[second].node;
}

/* The member of that one's node which stands for the node towards the source. A node's members share its sources out.
 */
static int relay_for(const struct rs_job *job, int source, int member) {
  int place = 0, size = 0;
  for (int pe = 0; pe < job->n_pes; pe++) size += share_node(job, pe, member);
  for (int pe = 0; pe < source; pe++) place += !share_node(job, pe, member);
  place %= (int)rs_max((size_t)size, 1);
  int relay = 0;
  while (!share_node(job, relay, member) || place--) relay++;
  return relay;
}

/* Fills what does not depend on where the buffer lies. */
static void choose_relays(const struct rs_job *job, struct rs_expert_plan *plan, struct rs_expert_peer *peers) {
  for (int pe = 0; pe < job->n_pes; pe++) {
    struct rs_expert_peer *peer = &peers[pe];
    peer->is_near = share_node(job, pe, job->pe);
    peer->destination = peer->is_near ? pe : relay_for(job, job->pe, pe);
    peer->list = !peer->is_near && relay_for(job, pe, job->pe) == job->pe ? plan->relayed++ : -1;
    if (peer->is_near) peers[plan->neighbours++].neighbour = pe;
    if (peer->list >= 0) peers[peer->list].relayed = pe;
  }
}

static void find_ways(struct rs_job *job, struct rs_expert_plan *plan, struct rs_expert_peer *peers) {
  rs_address address = 0;
  rs_find_address(job, plan->control, 1, &address);
  const char *own = rs_segment_at(job, job->pe, address)->base;
  for (int pe = 0; pe < job->n_pes; pe++) {
    const struct rs_way way = rs_device_way(job, pe, address, false);
    plan->origin = way.origin;
    if (pe == job->pe) continue;
    peers[pe].offset = way.offset;
    if (peers[pe].is_near) peers[pe].mapped_offset = rs_segment_at(job, pe, address)->for_gpu - own;
  }
  for (int pe = 0; pe < job->n_pes; pe++)
    if (!peers[pe].is_near) peers[pe].holder_offset = peers[relay_for(job, pe, job->pe)].mapped_offset;
}

struct wish {
  uint64_t room, has_timeout, needs_outboxes, relayed;
};

/* Collective. Raises the needs to the greatest of any member. */
static enum rs_status agree(struct rs_job *job, struct wish *own) {
  const struct wish made = *own;
  rs_check_agreement(rs_world(job), RS_JOINT_EXPERTS, 0, 0, RS_BYTES, 0);
  RS_AUTO_FREE struct wish *all = rs_team_allgather(rs_world(job), &made, sizeof made);
  RS_TRY(rs_job_status(job));
  for (int pe = 0; pe < job->n_pes; pe++) {
    if (all[pe].room != made.room)
      return rs_set_error(RS_ERROR_UNEQUAL,
                          "PE %d asks for a room of %llu bytes, and this PE for %llu; their shapes must be equal", pe,
                          (unsigned long long)all[pe].room, (unsigned long long)made.room);
    if (all[pe].has_timeout != made.has_timeout)
      return rs_set_error(RS_ERROR_UNEQUAL, "of PE %d and this PE, only one gives a timeout", pe);
    own->needs_outboxes |= all[pe].needs_outboxes;
    own->relayed = rs_max(own->relayed, all[pe].relayed);
  }
  return RS_OK;
}

static enum rs_status check_wish(struct rs_job *job, size_t room, double timeout, const void *handle) {
  if (!handle) return rs_set_error(RS_ERROR_ARGUMENT, "the place for the buffer is null");
  if (!room || room > RS_MOST_GPU_BYTES)
    return rs_set_error(RS_ERROR_ARGUMENT, "the room is %zu bytes, which no shape has", room);
  if (!(timeout >= 0 && timeout < 1e6))
    return rs_set_error(RS_ERROR_ARGUMENT, "the timeout is %g s; it must be from 0 to under 10^6", timeout);
  if (job->n_pes > RS_MOST_EXPERT_MEMBERS)
    return rs_set_error(RS_ERROR_ARGUMENT, "the job has %d members, and a buffer serves up to %d", job->n_pes,
                        RS_MOST_EXPERT_MEMBERS);
  return rs_require_gpu(job);
}

/* Collective. Only the flags of the boxes are cleared, since the rest may be gigabytes. */
static enum rs_status allocate(struct rs_job *job, const struct wish *wish, struct rs_expert_plan *plan) {
  const size_t set = 2 * (size_t)job->n_pes, boxes = set * (1 + wish->needs_outboxes) + 2 * wish->relayed;
  const size_t table =
      rs_round_up(sizeof *plan->control + (size_t)job->n_pes * sizeof(struct rs_expert_peer), RS_BOX_LINE);
  const size_t bytes = table + boxes * plan->box_bytes;
  char *block = roc_shmem_host_allocate(rs_thread.call, rs_handle_of(job), 1, bytes, RS_BOX_LINE, false);
  RS_TRY(rs_job_status(job));
  if (!block)
    return rs_set_error(RS_ERROR_MEMORY, "the heap has no room for the buffer's %s", rs_text_of_size(bytes).chars);
  plan->control = (struct rs_expert_control *)block;
  plan->inboxes = block + table;
  plan->outboxes = plan->inboxes + set * plan->box_bytes;
  plan->sums = plan->outboxes + set * plan->box_bytes;
  rs_zero(job, block, sizeof *plan->control);
  for (size_t i = 0; i < boxes; i++) rs_zero(job, plan->inboxes + i * plan->box_bytes, RS_BOX_LINE);
  return RS_OK;
}

int roc_shmem_host_experts_create(const char *call, rs_job_handle job_handle, size_t room, double timeout, bool guards,
                                  roc_shmem_experts_t *handle) {
  RS_ENTER_JOB(call, job_handle, rs_status());
  if (check_wish(job, room, timeout, handle)) return rs_owe_collective(rs_world(job), RS_ON_HOST), rs_status();
  *handle = NULL;
  struct rs_expert_plan plan = {.box_bytes = rs_round_up(room, RS_BOX_LINE), .members = job->n_pes, .rank = job->pe};
  if (timeout > 0) plan.timeout = (uint64_t)(timeout * (double)rs_clock_rate(job->gpu->device)) + 2;
  RS_AUTO_FREE struct rs_expert_peer *peers = rs_allocate((size_t)job->n_pes, sizeof *peers);
  choose_relays(job, &plan, peers);
  /* A relay that was lost would take its whole node with it. */
  const bool may_relay = !plan.timeout && plan.neighbours < plan.members;
  struct wish wish = {room, plan.timeout > 0, false, may_relay ? (uint64_t)plan.relayed : 0};
  for (int pe = 0; pe < job->n_pes; pe++) wish.needs_outboxes |= pe != job->pe && !rs_device_moves_directly(job, pe);
  RS_TRY(agree(job, &wish));
  RS_TRY(allocate(job, &wish, &plan));
  find_ways(job, &plan, peers);
  rs_copy(job, plan.control + 1, peers, (size_t)job->n_pes * sizeof *peers);
  rs_flush_writes(job);
  rs_team_sync(rs_world(job));
  RS_TRY(rs_job_status(job));

  struct rs_expert_buffer *buffer = find(job, NULL);
  if (!buffer) RS_JOB_NEW(job, buffer)->next = job->expert_buffers, job->expert_buffers = buffer;
  buffer->room = room, buffer->plan = plan, buffer->may_relay = may_relay, buffer->sent = (struct rs_expert_terms){0};
  buffer->block = plan.control;
  job->guards_streams |= guards;
  job->failure.outlives_members |= plan.timeout && !rs_is_default(job);
  *handle = (roc_shmem_experts_t)plan.control;
  return RS_OK;
}

int roc_shmem_host_experts_destroy(const char *call, roc_shmem_experts_t handle) {
  if (!handle) return RS_OK;
  RS_ENTER_BUFFER(call, handle, rs_status());
  buffer->block = NULL;
  rs_await_stream_calls(job);
  /* The proxy may still be reading an outbox. */
  roc_shmem_host_quiet(call, (rs_context_handle)rs_handle_of(job));
  roc_shmem_host_free(call, rs_handle_of(job), handle);
  return rs_job_status(job);
}
