/* A rank's side of a job that starts from a unique id. See hub.h. */
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/limits.h"
#include "common/thread.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/hub.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/relay.h"

enum { TICK_MILLISECONDS = 100 };

struct link {
  int socket;   /* to the hub */
  int listener; /* for this rank's parent; negative if it has none */
  int rank, size;
  uint64_t password[2];
};

static struct {
  struct link link;
  pthread_mutex_t sending; /* after init, when any thread may have something to say */
  pthread_t watcher;
  bool is_watching, is_maker;
  atomic_bool is_leaving;
  int maker_rank, lost_rank; /* either may be RS_NO_PE */
} hub = {.sending = PTHREAD_MUTEX_INITIALIZER};

static bool fail(struct rs_text *problem, const char *reason) {
  rs_text_add(problem, "%s", reason);
  return false;
}

/* Returns false if the job is over. The hub's word to exit is obeyed. */
static bool receive_frame(int socket, struct rs_frame *frame, struct rs_text *problem) {
  const bool is_own_job = socket == hub.link.socket;
  if (!rs_socket_receive(socket, frame, sizeof *frame)) {
    if (!is_own_job || hub.maker_rank < 0) return fail(problem, "the process that made its id has gone");
    rs_text_add(problem, "PE %d died, or is cut off; it is the process that made its id",
                hub.lost_rank = hub.maker_rank);
    return false;
  }
  if (frame->kind == RS_FRAME_MAKER && is_own_job) hub.maker_rank = frame->status;
  if (frame->kind == RS_FRAME_MAKER) return true;
  if (frame->kind == RS_FRAME_EXIT) rs_exit_now(rs_failing_status ? rs_failing_status : frame->status);
  if (frame->kind == RS_FRAME_GATHER || frame->kind == RS_FRAME_RELAY || frame->kind == RS_FRAME_ROLL_CALL) return true;
  struct rs_text reason = {0};
  if (is_own_job) hub.lost_rank = frame->status;
  rs_socket_receive(socket, reason.chars, rs_min(frame->bytes, sizeof reason.chars - 1));
  return fail(problem, reason.chars);
}

static bool receive_roll_call(int socket, size_t bytes, int size) {
  bool *is_present = rs_allocate((size_t)size, sizeof *is_present);
  const bool has_come = bytes == (size_t)size * sizeof *is_present && rs_socket_receive(socket, is_present, bytes);
  if (has_come) rs_init_watch_note_roll_call(is_present, size);
  free(is_present);
  return has_come;
}

static const char broken[] = "the connection to the process that made the id broke";

static bool receive_result(int socket, const struct rs_frame *frame, void *all, size_t total, struct rs_text *problem) {
  return (frame->kind == RS_FRAME_GATHER && frame->bytes == total && rs_socket_receive(socket, all, total)) ||
         fail(problem, broken);
}

static bool follow_plan(const struct link *link, void *all, size_t total, struct rs_text *problem) {
  struct rs_relay_plan plan;
  if (!rs_socket_receive(link->socket, &plan, sizeof plan) || plan.child_count > RS_RELAY_CHILDREN)
    return fail(problem, broken);
  const struct rs_relay_header header = {{link->password[0], link->password[1]}, plan.gather, total};
  if (plan.is_from_hub || !rs_relay_receive(link->listener, link->socket, link->rank, &header, all)) {
    if (!plan.is_from_hub) rs_frame_send(link->socket, RS_FRAME_RESEND, 0, NULL, 0);
    struct rs_frame frame;
    if (!receive_frame(link->socket, &frame, problem) || !receive_result(link->socket, &frame, all, total, problem))
      return false;
  }
  for (uint32_t i = 0; i < plan.child_count; i++) rs_relay_send(&plan.children[i], &header, all);
  return true;
}

static bool gather(const struct link *link, const void *mine, void *all, size_t bytes, struct rs_text *problem) {
  const int socket = link->socket, size = link->size;
  const size_t total = bytes * (size_t)size;
  /* If this fails, what the hub said before it hung up is the better explanation. */
  rs_frame_send(socket, RS_FRAME_GATHER, 0, mine, bytes);
  struct rs_frame frame;
  do {
    while (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, TICK_MILLISECONDS) <= 0) {
      if (rs_init_watch_wants_roll_call()) rs_frame_send(socket, RS_FRAME_ROLL_CALL, 0, NULL, 0);
      rs_init_watch_check();
    }
    if (!receive_frame(socket, &frame, problem)) return false;
  } while (frame.kind == RS_FRAME_MAKER ||
           (frame.kind == RS_FRAME_ROLL_CALL && receive_roll_call(socket, frame.bytes, size)));
  return frame.kind == RS_FRAME_RELAY ? follow_plan(link, all, total, problem)
                                      : receive_result(socket, &frame, all, total, problem);
}

static void allgather(const void *mine, void *all, size_t bytes) {
  struct rs_text problem = {0};
  if (gather(&hub.link, mine, all, bytes, &problem)) return;
  if (rs_attempt_catches(RS_CATCH_ALL)) rs_failure_record(hub.lost_rank, problem.chars);
  rs_fatal("%s", problem.chars);
}

/* There may be no launcher to end the survivors of a failure, so each listens for the hub's word. */
static void watch(void *unused) {
  (void)unused;
  struct rs_frame frame;
  struct rs_text problem = {0};
  if (receive_frame(hub.link.socket, &frame, &problem) || hub.is_leaving) return;
  if (!rs_failures_return()) rs_fatal("ending the job: %s", problem.chars);
  rs_failure_record(hub.lost_rank, problem.chars);
}

static void stop_listening(struct link *link) {
  if (link->listener >= 0) rs_socket_close(link->listener);
  link->listener = -1;
}

static bool tell_hub(enum rs_frame_kind kind, int status, const char *text) {
  pthread_mutex_lock(&hub.sending);
  const bool is_sent = !hub.is_leaving && rs_frame_send(hub.link.socket, kind, status, text, strlen(text));
  pthread_mutex_unlock(&hub.sending);
  return is_sent;
}

static void announce(int lost_pe, const char *cause) { tell_hub(RS_FRAME_FAILURE, lost_pe, cause); }

static void end_of_init(void) {
  stop_listening(&hub.link);
  hub.watcher = rs_thread_start("roc_shmem-peers", -1, watch, NULL);
  hub.is_watching = true;
}

/* The hub hangs up once all have left, or the job has failed. */
static void await_last_to_leave(void) {
  const uint64_t start = rs_now(), timeout = (uint64_t)rs_settings.timeout;
  while (poll(&(struct pollfd){.fd = hub.link.socket, .events = POLLRDHUP}, 1, TICK_MILLISECONDS) <= 0)
    if ((timeout && rs_now() - start > timeout) || rs_attempt_is_interrupted()) return;
}

static void hang_up(struct link *link) {
  stop_listening(link);
  rs_socket_close(link->socket);
  link->socket = -1;
}

/* PEs leave after their last barrier. The maker stays until all have, or it would look lost. */
static void leave(void) {
  rs_failure.announce = NULL;
  pthread_mutex_lock(&hub.sending);
  hub.is_leaving = true;
  rs_frame_send(hub.link.socket, RS_FRAME_GOODBYE, hub.is_maker, NULL, 0);
  pthread_mutex_unlock(&hub.sending);
  if (hub.is_maker) await_last_to_leave();
  shutdown(hub.link.socket, SHUT_RD);
  if (hub.is_watching) pthread_join(hub.watcher, NULL);
  hub.is_watching = false;
  hang_up(&hub.link);
}

static void abort_job(int status) {
  /* The hub may be in this process, and must live to tell the others. Its word ends this PE too. */
  if (tell_hub(RS_FRAME_EXIT, status, "")) rs_sleep(2 * RS_SECOND);
  rs_exit_now(status);
}

static bool connect_to_hub(const struct rs_job_id *id, int rank, int size, struct rs_text *problem, struct link *link) {
  const int socket = rs_socket_connect(&id->hub, (uint64_t)rs_settings.bootstrap_timeout);
  if (socket >= 0) {
    *link = (struct link){socket, -1, rank, size, {id->password[0], id->password[1]}};
    return true;
  }
  const char *reason = strerror(errno);
  const char *advice = rs_advice(
      "it must be running, an id starts only one job, and ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME there must name a network "
      "that all ranks share");
  rs_text_add(problem, "cannot reach the process that made the id, at %s: %s; %s",
              rs_text_of_socket_address(&id->hub).chars, reason, advice);
  return false;
}

static bool greet(const struct rs_job_id *id, struct link *link, struct rs_text *problem) {
  const int socket = link->socket;
  const struct rs_text place = rs_text_of_socket_address(&id->hub);
  struct rs_hello hello;
  memset(&hello, 0, sizeof hello);
  memcpy(hello.password, id->password, sizeof hello.password);
  hello.timeout = (uint64_t)rs_settings.bootstrap_timeout;
  hello.link_timeout = (uint64_t)rs_settings.link_timeout;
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
    rs_init_watch_check();
    if (!hello.timeout || rs_now() - start < hello.timeout) continue;
    rs_text_add(problem, "the process that made the id, at %s, is stopped or slower than ROC_SHMEM_BOOTSTRAP_TIMEOUT",
                place.chars);
    return false;
  }
  rs_socket_set_timeout(socket, 0);
  if (is_sent && rs_socket_receive(socket, countersign, sizeof countersign) &&
      !memcmp(countersign, id->countersign, sizeof countersign))
    return true;
  rs_text_add(problem,
              "the job at %s has just ended, or refused this id; all ranks need the bytes that one call of "
              "get_uniqueid gave",
              place.chars);
  return false;
}

void *rs_gather_at_id(const void *unique_id, int rank, int size, const void *mine, size_t bytes,
                      struct rs_text *problem) {
  struct rs_job_id id;
  memcpy(&id, unique_id, sizeof id);
  struct link link;
  if (!connect_to_hub(&id, rank, size, problem, &link)) return NULL;
  void *all = rs_allocate((size_t)size, bytes);
  const bool has_gathered = greet(&id, &link, problem) && gather(&link, mine, all, bytes, problem);
  rs_frame_send(link.socket, RS_FRAME_GOODBYE, 0, NULL, 0);
  hang_up(&link);
  if (has_gathered) return all;
  free(all);
  return NULL;
}

void rs_bootstrap_with_id(const void *unique_id, int rank, int size) {
  struct rs_text problem = {0};
  rs_job.pe = rank;
  rs_job.n_pes = size;
  struct rs_job_id id;
  memcpy(&id, unique_id, sizeof id);
  hub.is_leaving = false;
  hub.is_maker = id.maker == rs_process_token();
  hub.maker_rank = hub.lost_rank = RS_NO_PE;
  rs_init_watch_step("reaching the process that made the id");
  if (!connect_to_hub(&id, rank, size, &problem, &hub.link)) rs_fatal("%s", problem.chars);
  rs_failure.announce = announce;
  rs_bootstrap = (struct rs_bootstrap){.rank = rank,
                                       .size = size,
                                       .allgather = allgather,
                                       .end_of_init = end_of_init,
                                       .leave = leave,
                                       .abort = abort_job};
  if (!greet(&id, &hub.link, &problem)) rs_fatal("%s", problem.chars);
}
