/* Sends and receives on streams. */
#include "host/call.h"
#include "host/gpu/launches.h"
#include "host/gpu/teams.h"
#include "host/messages/calls.h"

/* The index of the first message from that one on which this PE sends to itself, or receives from itself. */
static size_t find_own(const struct rs_team *team, const struct rs_team_message *messages, size_t count, size_t from,
                       bool is_send) {
  while (from < count && (messages[from].pe != team->shape.rank || !!messages[from].is_send != is_send)) from++;
  return from;
}

/* Pairs this PE's sends to itself with its receives. It only checks them unless it is given a place to copy on. */
static enum rs_status pass_own(const struct rs_team *team, const struct rs_team_message *messages, size_t count,
                               const struct rs_launch *on) {
  for (size_t send = 0, receive = 0;; send++, receive++) {
    send = find_own(team, messages, count, send, true), receive = find_own(team, messages, count, receive, false);
    if (send == count && receive == count) return RS_OK;
    if (send == count || receive == count)
      return rs_set_error(RS_ERROR_ARGUMENT, "on a stream, a PE's send to itself and its receive must be in one call");
    const size_t bytes = messages[send].bytes;
    if (bytes != messages[receive].bytes)
      return rs_set_error(RS_ERROR_UNEQUAL,
                          "this PE sends itself %zu bytes, but receives %zu; the lengths must be equal", bytes,
                          messages[receive].bytes);
    if (on && bytes &&
        !rs_was_launched(
            hipMemcpyAsync(messages[receive].buffer, messages[send].buffer, bytes, hipMemcpyDefault, on->stream)))
      return RS_ERROR_STATE;
  }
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

/* Links the messages of other members into queues, and counts both in `launch`. */
static struct rs_stream_message *form_queues(const struct rs_team *team, const struct rs_team_message *messages,
                                             size_t count, struct rs_message_launch *launch) {
  struct rs_stream_message *queued = rs_allocate(count, sizeof *queued);
  RS_AUTO_FREE struct queue {
    bool is_counted;
    struct rs_stream_message *last;
  } *queues = rs_allocate(2 * (size_t)team->shape.size, sizeof *queues);
  for (const struct rs_team_message *message = messages; message < messages + count; message++) {
    struct queue *queue = &queues[2 * message->pe + !!message->is_send];
    launch->count += !queue->is_counted && message->pe != team->shape.rank;
    queue->is_counted = true;
  }
  for (const struct rs_team_message *message = messages; message < messages + count; message++) {
    if (message->pe == team->shape.rank) continue;
    struct queue *queue = &queues[2 * message->pe + !!message->is_send];
    const uint32_t index = queue->last ? launch->count++ : launch->queues++;
    const size_t pieces = rs_max((message->bytes + launch->slot_bytes - 1) / launch->slot_bytes, 1);
    queued[index] = (struct rs_stream_message){message->buffer, message->bytes, (uint32_t)pieces, message->pe, -1,
                                               message->is_send};
    if (queue->last) queue->last->next = (int32_t)index;
    queue->last = &queued[index];
    launch->used_channels = (uint32_t)rs_max(launch->used_channels, rs_min(pieces, launch->channels));
  }
  return queued;
}

/* A graph may hold a list, so a longer one does not replace it. The team's calls take turns, and so can share them. */
static enum rs_status find_list(struct rs_team *team, struct rs_message_launch *launch) {
  if (launch->count <= RS_MESSAGES_IN_LAUNCH) return RS_OK;
  const int power = 32 - __builtin_clz(launch->count - 1);
  struct rs_stream_team *own = &team->job->device->teams[team->index];
  RS_ON_GPU(team->job);
  pthread_mutex_lock(&own->order.lock);
  const hipError_t error =
      own->message_lists[power] ? hipSuccess : hipMalloc(&own->message_lists[power], sizeof *launch->list << power);
  launch->list = own->message_lists[power];
  pthread_mutex_unlock(&own->order.lock);
  return RS_HIP_STATUS(error);
}

/* One kernel has all of a call's messages, since any of them may have to move before any other. It also marks the
 * call's end, so a call that has only copies launches it too. */
static enum rs_status launch_all(struct rs_team *team, const struct rs_team_message *messages, size_t count,
                                 struct rs_message_launch *launch, const struct rs_stream_message *queued,
                                 struct rs_launch on) {
  struct rs_job *job = team->job;
  struct rs_call_order *order = &job->device->teams[team->index].order;
  on.end = rs_order_enter(job, order, on.stream);
  if (launch->count) job->device->teams[team->index].has_sent = true;
  const size_t groups = rs_max(rs_min(launch->used_channels, (size_t)job->device->own_compute_units / 8), 1);
  const bool is_launched = !pass_own(team, messages, count, &on) &&
                           rs_was_launched(rs_enqueue_messages(rs_thread.call, launch, queued, (unsigned)groups, on));
  rs_order_leave(order, on.stream, is_launched);
  return is_launched ? RS_OK : RS_ERROR_STATE;
}

int roc_shmem_host_stream_send_recv(const char *call, rs_team_handle handle, const struct rs_team_message *messages,
                                    size_t count, void *stream) {
  if (!handle) return -1;
  RS_ENTER(call, handle, rs_status());
  struct rs_team *team = rs_team_of(job, handle);
  struct rs_launch on;
  if (!team || rs_require_stream(job, stream, &on) || rs_check_messages(team, messages, count)) return rs_status();
  for (size_t i = 0; i < count; i++) RS_TRY(rs_check_for_gpu(job, messages[i].buffer, messages[i].bytes));
  RS_TRY(pass_own(team, messages, count, NULL));
  struct rs_message_launch launch = empty_launch(team);
  RS_AUTO_FREE struct rs_stream_message *queued = form_queues(team, messages, count, &launch);
  if (count > INT32_MAX || launch.queues > RS_MOST_MESSAGE_QUEUES)
    return rs_set_error(RS_ERROR_OVERFLOW,
                        "the call has %zu messages, and %u peers if senders and receivers count apart; on a stream the "
                        "most are 2^31 - 1 and %d",
                        count, launch.queues, RS_MOST_MESSAGE_QUEUES);
  RS_TRY(rs_job_status(job));
  RS_TRY(find_list(team, &launch));
  if (count) RS_TRY(launch_all(team, messages, count, &launch, queued, on));
  rs_tell_checker_on(job, on, (struct rs_check_event){.kind = RS_CHECK_WAIT});
  return RS_OK;
}
