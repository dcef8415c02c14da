/* Sends and receives on streams. */
#include "host/call.h"
#include "host/gpu/launches.h"
#include "host/gpu/teams.h"
#include "host/messages/calls.h"

/* A call that takes several launches goes through its messages in one order on every member: the first to and from
 * each peer, by rising distance, then the second, and so on. So the earliest that is unfinished has both its ends. */
struct ranked {
  size_t round;
  int distance; /* from the sender up to the receiver */
  const struct rs_team_message *message;
};

static int compare_ranked(const void *a, const void *b) {
  const struct ranked *first = a, *second = b;
  if (first->round != second->round) return first->round < second->round ? -1 : 1;
  return first->distance != second->distance ? first->distance - second->distance
                                             : !first->message->is_send - !second->message->is_send;
}

static struct ranked *rank_messages(const struct rs_team *team, const struct rs_team_message *messages, size_t count) {
  const int size = team->shape.size;
  RS_AUTO_FREE size_t *rounds = rs_allocate(2 * (size_t)size, sizeof *rounds);
  struct ranked *ranked = rs_allocate(count, sizeof *ranked);
  for (size_t i = 0; i < count; i++) {
    const bool is_send = messages[i].is_send;
    const int distance = ((messages[i].pe - team->shape.rank) * (is_send ? 1 : -1) + size) % size;
    ranked[i] = (struct ranked){rounds[2 * distance + is_send]++, distance, &messages[i]};
  }
  qsort(ranked, count, sizeof *ranked, compare_ranked);
  return ranked;
}

/* Whether the one after it is the receive that goes with its send. */
static bool starts_pair(const struct ranked *entry, const struct ranked *end) {
  return entry + 1 < end && entry[1].round == entry->round && entry[1].distance == entry->distance;
}

static enum rs_status check_own_messages(const struct ranked *entry, const struct ranked *end) {
  for (; entry < end; entry++) {
    if (entry->distance) continue;
    if (!starts_pair(entry, end))
      return rs_set_error(RS_ERROR_ARGUMENT, "on a stream, a PE's send to itself and its receive must be in one call");
    if (entry[0].message->bytes != entry[1].message->bytes)
      return rs_set_error(RS_ERROR_UNEQUAL,
                          "this PE sends itself %zu bytes, but receives %zu; the lengths must be equal",
                          entry[0].message->bytes, entry[1].message->bytes);
    entry++;
  }
  return RS_OK;
}

static struct rs_message_launch empty_launch(const struct rs_team *team) {
  const size_t size = (size_t)team->shape.size, slots = team->shape.nodes > 1 ? 3 : 2;
  const size_t channels = rs_max(rs_min(RS_LEAST_MESSAGE_LINES / size, RS_MESSAGE_CHANNELS), 1);
  const size_t room = rs_message_room(team->job, team->stage_bytes);
  return (struct rs_message_launch){.team = team->handle,
                                    .channels = (uint32_t)channels,
                                    .slots = (uint32_t)slots,
                                    .slot_bytes = (uint32_t)rs_min(room / size / channels / slots / 128 * 128, RS_MIB),
                                    .lines = team->job->control->message_lines,
                                    .boxes = team->job->control->stage + team->stage_bytes};
}

static void add_message(struct rs_message_launch *launch, const struct rs_team_message *message) {
  int earlier = (int)launch->count - 1;
  while (earlier >= 0 &&
         (launch->messages[earlier].rank != message->pe || launch->messages[earlier].is_send != !!message->is_send))
    earlier--;
  const size_t pieces = rs_max((message->bytes + launch->slot_bytes - 1) / launch->slot_bytes, 1);
  launch->messages[launch->count++] = (struct rs_stream_message){message->buffer, message->bytes, (uint32_t)pieces,
                                                                 message->pe,     earlier,        message->is_send};
  launch->used_channels = (uint32_t)rs_max(launch->used_channels, rs_min(pieces, launch->channels));
}

static enum rs_status launch_and_empty(struct rs_team *team, struct rs_message_launch *launch, struct rs_launch on) {
  struct rs_job *job = team->job;
  struct rs_call_order *order = &job->device->teams[team->index].order;
  on.end = rs_order_enter(job, order, on.stream);
  job->device->teams[team->index].has_sent = true;
  const size_t groups = rs_min(launch->used_channels, rs_max((size_t)job->device->own_compute_units / 8, 1));
  const bool is_launched = rs_was_launched(rs_enqueue_messages(rs_thread.call, launch, (unsigned)groups, on));
  rs_order_leave(order, on.stream, is_launched);
  launch->count = launch->used_channels = 0;
  return is_launched ? RS_OK : RS_ERROR_STATE;
}

static enum rs_status launch_all(struct rs_team *team, const struct ranked *entry, const struct ranked *end,
                                 struct rs_launch on) {
  struct rs_message_launch launch = empty_launch(team);
  while (entry < end) {
    const unsigned count = 1 + starts_pair(entry, end);
    if (entry->distance && launch.count + count > RS_MESSAGES_IN_LAUNCH) RS_TRY(launch_and_empty(team, &launch, on));
    for (unsigned i = 0; entry->distance && i < count; i++) add_message(&launch, entry[i].message);
    if (!entry->distance && entry->message->bytes &&
        !rs_was_launched(hipMemcpyAsync(entry[1].message->buffer, entry->message->buffer, entry->message->bytes,
                                        hipMemcpyDefault, on.stream)))
      return RS_ERROR_STATE;
    entry += count;
  }
  return launch.count ? launch_and_empty(team, &launch, on) : RS_OK;
}

int roc_shmem_host_stream_send_recv(const char *call, rs_team_handle handle, const struct rs_team_message *messages,
                                    size_t count, void *stream) {
  if (!handle) return -1;
  RS_ENTER(call, handle, rs_status());
  struct rs_team *team = rs_team_of(job, handle);
  struct rs_launch on;
  if (!team || rs_require_stream(job, stream, &on) || rs_check_messages(team, messages, count)) return rs_status();
  for (size_t i = 0; i < count; i++) RS_TRY(rs_check_for_gpu(job, messages[i].buffer, messages[i].bytes));
  RS_AUTO_FREE struct ranked *ranked = rank_messages(team, messages, count);
  RS_TRY(check_own_messages(ranked, ranked + count));
  RS_TRY(rs_job_status(job));
  RS_TRY(launch_all(team, ranked, ranked + count, on));
  rs_tell_checker_on(job, on, (struct rs_check_event){.kind = RS_CHECK_WAIT});
  return RS_OK;
}
