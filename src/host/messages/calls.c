#include "host/messages/calls.h"

#include "host/call.h"
#include "host/checker/checker.h"
#include "host/memory/checks.h"
#include "host/messages/matching.h"
#include "host/topology/gpu_open.h"
#include "transport/local/gpu.h"
#include "transport/net/wait.h"

static int compare_buffers(const void *a, const void *b) {
  const uintptr_t first = (uintptr_t)((const struct rs_team_message *)a)->buffer,
                  second = (uintptr_t)((const struct rs_team_message *)b)->buffer;
  return (first > second) - (first < second);
}

static enum rs_status check_overlap(const struct rs_team_message *messages, size_t count) {
  RS_AUTO_FREE struct rs_team_message *sorted =
      memcpy(rs_allocate(count, sizeof *sorted), messages, count * sizeof *sorted);
  qsort(sorted, count, sizeof *sorted, compare_buffers);
  uintptr_t end_of_any = 0, end_of_receives = 0;
  for (const struct rs_team_message *message = sorted; message < sorted + count; message++) {
    const uintptr_t start = (uintptr_t)message->buffer;
    if (message->bytes && start < (message->is_send ? end_of_receives : end_of_any))
      return rs_set_error(RS_ERROR_OVERLAP, "a receive overlaps another message of the call, at %p", message->buffer);
    end_of_any = rs_max(end_of_any, start + message->bytes);
    if (!message->is_send) end_of_receives = rs_max(end_of_receives, start + message->bytes);
  }
  return RS_OK;
}

static enum rs_status check_message(const struct rs_team *team, const struct rs_team_message *message,
                                    bool may_be_any) {
  if (!may_be_any || message->is_send || message->pe != RS_ANY_SENDER)
    RS_TRY(rs_check_pe(message->pe, team->shape.size));
  return rs_check_buffer(team->job, message->buffer, message->bytes);
}

enum rs_status rs_check_messages(const struct rs_team *team, const struct rs_team_message *messages, size_t count) {
  size_t bytes;
  RS_TRY(rs_check_product(count, sizeof *messages, &bytes));
  RS_TRY(rs_check_buffer(team->job, messages, bytes));
  for (size_t i = 0; i < count; i++) RS_TRY(check_message(team, &messages[i], false));
  return count > 1 ? check_overlap(messages, count) : RS_OK;
}

static void describe(const void *subject, struct rs_text *text) {
  const struct rs_team_message *message = &(*(const struct rs_posting *const *)subject)->message;
  if (message->pe == RS_ANY_SENDER)
    rs_text_add(text, "any member to send %zu bytes", message->bytes);
  else
    rs_text_add(text, "member %d to %s %zu bytes", message->pe, message->is_send ? "receive" : "send", message->bytes);
}

static enum rs_status await(struct rs_job *job, const struct rs_posting *postings, size_t count, bool may_be_left) {
  const struct rs_posting *posting = postings;
  const struct rs_wait fresh = {.job = job, .describe = describe, .subject = &posting, .may_be_left = may_be_left};
  struct rs_wait wait = fresh;
  bool is_whole = true;
  while (posting < postings + count) {
    const int state = __atomic_load_n(&posting->state, __ATOMIC_ACQUIRE);
    if (state != RS_UNDER_WAY)
      is_whole &= state == RS_DELIVERED, posting++;
    else if (rs_matching_move(job))
      wait = fresh;
    else if (!rs_wait_pause(&wait) && may_be_left && rs_status())
      return rs_status();
  }
  return is_whole ? RS_OK : RS_ERROR_FAILED;
}

static void post(const struct rs_team *team, struct rs_posting *postings, size_t count) {
  /* A program that never told us of its GPU may still pass device memory. */
  if (!team->job->gpu->is_open) rs_gpu_open_current(team->job);
  rs_matching_post(team, postings, count);
  rs_matching_move(team->job);
}

enum rs_status rs_send_recv(const struct rs_team *team, struct rs_posting *postings, size_t count) {
  post(team, postings, count);
  return await(team->job, postings, count, false);
}

int roc_shmem_host_send_recv(const char *call, rs_team_handle handle, const struct rs_team_message *messages,
                             size_t count) {
  if (!handle) return -1;
  RS_ENTER(call, handle, rs_status());
  const struct rs_team *team = rs_team_of(job, handle);
  if (!team || rs_check_messages(team, messages, count)) return rs_status();
  RS_AUTO_FREE struct rs_posting *postings = rs_allocate(count, sizeof *postings);
  for (size_t i = 0; i < count; i++) postings[i].message = messages[i];
  const enum rs_status status = rs_send_recv(team, postings, count);
  RS_CHECK(.kind = RS_CHECK_WAIT);
  return status;
}

int roc_shmem_host_post(const char *call, rs_team_handle handle, struct rs_posting *postings, size_t count) {
  RS_ENTER(call, handle, rs_status());
  const struct rs_team *team = rs_team_of(job, handle);
  if (!team) return rs_status();
  for (size_t i = 0; i < count; i++) RS_TRY(check_message(team, &postings[i].message, true));
  post(team, postings, count);
  return RS_OK;
}

int roc_shmem_host_await_postings(const char *call, rs_job_handle handle, const struct rs_posting *postings,
                                  size_t count) {
  RS_ENTER_JOB(call, handle, rs_status());
  return await(job, postings, count, true);
}

bool roc_shmem_host_move_postings(const char *call, rs_job_handle handle) {
  RS_ENTER_JOB(call, handle, false);
  return rs_matching_move(job);
}
