/* A rank's side of a job that starts from a unique id. See hub.h. */
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/failure.h"
#include "common/limits.h"
#include "common/thread.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/hub.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/relay.h"

enum { TICK_MILLISECONDS = 100 };

struct link {
  struct rs_job *job;
  int socket;   /* to the hub */
  int listener; /* for this rank's parent; negative if it has none */
  int rank, size;
  uint64_t password[2];
  int maker_rank, lost_rank; /* either may be RS_NO_PE */
  pthread_mutex_t sending;   /* after init, when any thread may have something to say */
  pthread_t watcher;
  bool is_watching, is_maker;
  atomic_bool is_leaving;
};

/* Fails if the job is over. The hub's word to exit is obeyed. */
static enum rs_status receive_frame(struct link *link, struct rs_frame *frame) {
  if (!rs_socket_receive(link->socket, frame, sizeof *frame)) {
    if (link->maker_rank < 0) return RS_FAILURE("the process that made its id has gone");
    return RS_FAILURE("PE %d died, or is cut off; it is the process that made its id",
                      link->lost_rank = link->maker_rank);
  }
  if (frame->kind == RS_FRAME_MAKER) link->maker_rank = frame->status;
  if (frame->kind == RS_FRAME_EXIT) rs_exit_now(rs_failing_status ? rs_failing_status : frame->status);
  if (frame->kind != RS_FRAME_FAILURE) return RS_OK;
  struct rs_text reason = {0};
  link->lost_rank = frame->status;
  rs_socket_receive(link->socket, reason.chars, rs_min(frame->bytes, sizeof reason.chars - 1));
  return RS_FAILURE("%s", reason.chars);
}

static bool receive_roll_call(const struct link *link, size_t bytes) {
  RS_AUTO_FREE bool *is_present = rs_allocate((size_t)link->size, sizeof *is_present);
  const bool has_come =
      bytes == (size_t)link->size * sizeof *is_present && rs_socket_receive(link->socket, is_present, bytes);
  if (has_come) rs_init_watch_note_roll_call(link->job, is_present, link->size);
  return has_come;
}

static const char broken[] = "the connection to the process that made the id broke";

static enum rs_status receive_result(int socket, const struct rs_frame *frame, void *all, size_t total) {
  return frame->kind == RS_FRAME_GATHER && frame->bytes == total && rs_socket_receive(socket, all, total)
             ? RS_OK
             : RS_FAILURE(broken);
}

static enum rs_status follow_plan(struct link *link, void *all, size_t total) {
  struct rs_relay_plan plan;
  if (!rs_socket_receive(link->socket, &plan, sizeof plan) || plan.child_count > RS_RELAY_CHILDREN)
    return RS_FAILURE(broken);
  const struct rs_relay_header header = {{link->password[0], link->password[1]}, plan.gather, total};
  if (plan.is_from_hub || !rs_relay_receive(link->listener, link->socket, link->rank, &header, all)) {
    if (!plan.is_from_hub) rs_frame_send(link->socket, RS_FRAME_RESEND, 0, NULL, 0);
    struct rs_frame frame;
    RS_TRY(receive_frame(link, &frame));
    RS_TRY(receive_result(link->socket, &frame, all, total));
  }
  for (uint32_t i = 0; i < plan.child_count; i++) rs_relay_send(&plan.children[i], &header, all);
  return RS_OK;
}

static enum rs_status gather(struct link *link, const void *mine, void *all, size_t bytes) {
  const int socket = link->socket;
  const size_t total = bytes * (size_t)link->size;
  /* If this fails, what the hub said before it hung up is the better explanation. */
  rs_frame_send(socket, RS_FRAME_GATHER, 0, mine, bytes);
  struct rs_frame frame;
  do {
    while (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, TICK_MILLISECONDS) <= 0) {
      if (rs_init_watch_wants_roll_call(link->job)) rs_frame_send(socket, RS_FRAME_ROLL_CALL, 0, NULL, 0);
      RS_TRY(rs_init_watch_check(link->job));
    }
    RS_TRY(receive_frame(link, &frame));
  } while (frame.kind == RS_FRAME_MAKER || (frame.kind == RS_FRAME_ROLL_CALL && receive_roll_call(link, frame.bytes)));
  return frame.kind == RS_FRAME_RELAY ? follow_plan(link, all, total) : receive_result(socket, &frame, all, total);
}

static enum rs_status allgather(struct rs_job *job, const void *mine, void *all, size_t bytes) {
  struct link *link = job->bootstrap->state;
  const enum rs_status status = gather(link, mine, all, bytes);
  if (link->lost_rank != RS_NO_PE) rs_failure_record(job, link->lost_rank, rs_thread.outcome->text);
  return status;
}

/* There may be no launcher to end the survivors of a failure, so each listens for the hub's word. */
static void watch(void *argument) {
  struct link *link = argument;
  RS_CATCH(outcome);
  if (!receive_frame(link, &(struct rs_frame){0}) || link->is_leaving) return;
  if (!rs_failures_return(link->job)) rs_fatal("ending the job: %s", outcome.text);
  rs_failure_record(link->job, link->lost_rank, outcome.text);
}

static void stop_listening(struct link *link) {
  if (link->listener >= 0) rs_socket_close(link->listener);
  link->listener = -1;
}

static bool tell_hub(struct link *link, enum rs_frame_kind kind, int status, const char *text) {
  pthread_mutex_lock(&link->sending);
  const bool is_sent = !link->is_leaving && rs_frame_send(link->socket, kind, status, text, strlen(text));
  pthread_mutex_unlock(&link->sending);
  return is_sent;
}

static void announce(struct rs_job *job, int lost_pe, const char *cause) {
  tell_hub(job->bootstrap->state, RS_FRAME_FAILURE, lost_pe, cause);
}

static enum rs_status end_of_init(struct rs_job *job) {
  struct link *link = job->bootstrap->state;
  stop_listening(link);
  RS_TRY(rs_thread_start(job, "roc_shmem-peers", -1, watch, link, &link->watcher));
  link->is_watching = true;
  return RS_OK;
}

/* The hub hangs up once all have left, or the job has failed. It does not hear of an abort that follows the goodbye. */
static void await_last_to_leave(const struct link *link) {
  const uint64_t start = rs_now(), timeout = (uint64_t)link->job->settings.timeout;
  const bool had_failed = rs_has_failed(link->job);
  while (poll(&(struct pollfd){.fd = link->socket, .events = POLLRDHUP}, 1, TICK_MILLISECONDS) <= 0)
    if ((timeout && rs_now() - start > timeout) || rs_is_interrupted() || rs_has_failed(link->job) != had_failed)
      return;
}

static void hang_up(struct link *link) {
  stop_listening(link);
  rs_socket_close(link->socket);
  link->socket = -1;
}

/* PEs leave after their last barrier. The maker stays until all have, or it would look lost. */
static void leave(struct rs_job *job) {
  struct link *link = job->bootstrap->state;
  job->failure.announce = NULL;
  pthread_mutex_lock(&link->sending);
  link->is_leaving = true;
  rs_frame_send(link->socket, RS_FRAME_GOODBYE, link->is_maker, NULL, 0);
  pthread_mutex_unlock(&link->sending);
  if (link->is_maker) await_last_to_leave(link);
  shutdown(link->socket, SHUT_RD);
  if (link->is_watching) pthread_join(link->watcher, NULL);
  hang_up(link);
}

static void abort_job(struct rs_job *job, int status) {
  /* The hub may be in this process, and must live to tell the others. Its word ends this PE too. */
  if (tell_hub(job->bootstrap->state, RS_FRAME_EXIT, status, "")) rs_sleep(2 * RS_SECOND);
}

static enum rs_status connect_to_hub(struct rs_job *job, const struct rs_job_id *id, int rank, int size,
                                     struct link *link) {
  *link = (struct link){.job = job,
                        .socket = rs_socket_connect(&id->hub, (uint64_t)job->settings.bootstrap_timeout),
                        .listener = -1,
                        .rank = rank,
                        .size = size,
                        .password = {id->password[0], id->password[1]},
                        .maker_rank = RS_NO_PE,
                        .lost_rank = RS_NO_PE};
  if (link->socket >= 0) return RS_OK;
  const char *reason = strerror(errno);
  const char *advice = rs_advice(
      "it must be running, an id starts only one job, and ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME there must name a network "
      "that all ranks share");
  return RS_FAILURE("cannot reach the process that made the id, at %s: %s; %s",
                    rs_text_of_socket_address(&id->hub).chars, reason, advice);
}

static enum rs_status greet(const struct rs_job_id *id, struct link *link) {
  const int socket = link->socket;
  const struct rs_text place = rs_text_of_socket_address(&id->hub);
  struct rs_hello hello;
  memset(&hello, 0, sizeof hello);
  memcpy(hello.password, id->password, sizeof hello.password);
  hello.timeout = (uint64_t)link->job->settings.bootstrap_timeout;
  hello.link_timeout = (uint64_t)link->job->settings.link_timeout;
  hello.rank = link->rank;
  hello.size = link->size;
  hello.restarts = id->restarts;
  hello.process = rs_process_token();
  rs_socket_keep_alive(socket, hello.link_timeout);
  if (link->rank >= RS_RELAY_CHILDREN) link->listener = rs_relay_listen(socket, &hello.listener);
  uint64_t banner, countersign[2];
  const bool is_sent = (!id->banner || rs_socket_receive(socket, &banner, sizeof banner)) &&
                       rs_socket_send(socket, &hello, sizeof hello);
  const uint64_t start = rs_now();
  while (is_sent && poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, TICK_MILLISECONDS) <= 0) {
    RS_TRY(rs_init_watch_check(link->job));
    if (hello.timeout && rs_now() - start >= hello.timeout)
      return RS_FAILURE("the process that made the id, at %s, is stopped or slower than ROC_SHMEM_BOOTSTRAP_TIMEOUT",
                        place.chars);
  }
  rs_socket_set_timeout(socket, 0);
  if (is_sent && rs_socket_receive(socket, countersign, sizeof countersign) &&
      !memcmp(countersign, id->countersign, sizeof countersign))
    return RS_OK;
  return RS_FAILURE(
      "the job at %s has just ended, or refused this id; all ranks need the bytes that one call of get_uniqueid gave",
      place.chars);
}

void *rs_gather_at_id(struct rs_job *job, const void *unique_id, int rank, int size, const void *mine, size_t bytes) {
  struct rs_job_id id;
  memcpy(&id, unique_id, sizeof id);
  struct link link;
  if (connect_to_hub(job, &id, rank, size, &link)) return NULL;
  void *all = rs_allocate((size_t)size, bytes);
  const bool has_gathered = !greet(&id, &link) && !gather(&link, mine, all, bytes);
  rs_frame_send(link.socket, RS_FRAME_GOODBYE, 0, NULL, 0);
  hang_up(&link);
  if (has_gathered) return all;
  free(all);
  return NULL;
}

enum rs_status rs_bootstrap_with_id(struct rs_job *job, const void *unique_id, int rank, int size) {
  struct rs_job_id id;
  memcpy(&id, unique_id, sizeof id);
  struct link *link = rs_job_allocate(job, 1, sizeof *link);
  job->pe = rank, job->n_pes = size;
  rs_init_watch_step(job, "reaching the process that made the id");
  RS_TRY(connect_to_hub(job, &id, rank, size, link));
  link->is_maker = id.maker == rs_process_token();
  rs_bootstrap_use(
      job, rank, size,
      (struct rs_bootstrap){
          .allgather = allgather, .end_of_init = end_of_init, .leave = leave, .abort = abort_job, .state = link});
  job->failure.announce = announce;
  return greet(&id, link);
}
