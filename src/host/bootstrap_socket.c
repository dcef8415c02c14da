/* A rank's side of a job that starts from a unique id. See hub.h. */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "common/settings.h"
#include "common/thread.h"
#include "host/bootstrap.h"
#include "host/hub.h"

static struct {
  int socket;
  pthread_t watcher;
  atomic_bool is_leaving;
} hub;

/* Returns the size of a gather's result, which follows. Any other frame, or none, ends this PE unless it is leaving. */
static size_t await_frame(void) {
  struct rs_frame frame;
  struct rs_text reason = {0};
  const bool has_come = rs_socket_receive(hub.socket, &frame, sizeof frame);
  if (!has_come && hub.is_leaving) return 0;
  if (!has_come) rs_fatal("ending the job: the process that made its id has gone");
  if (frame.kind == RS_FRAME_GATHER) return frame.bytes;
  if (frame.kind == RS_FRAME_EXIT) rs_exit_now(frame.status);
  rs_socket_receive(hub.socket, reason.chars, rs_min(frame.bytes, sizeof reason.chars - 1));
  rs_fatal("%s", reason.chars);
}

static void allgather(const void *mine, void *all, size_t bytes) {
  const size_t total = bytes * (size_t)rs_bootstrap.size;
  /* If this fails, what the hub said before it hung up is the better explanation. */
  rs_frame_send(hub.socket, RS_FRAME_GATHER, 0, mine, bytes);
  if (await_frame() != total || !rs_socket_receive(hub.socket, all, total))
    rs_fatal("the connection to the process that made the id broke");
}

/* There is no launcher to end the survivors of a failure, so each listens for the hub's word. */
static void watch(void) { await_frame(); }
static void end_of_init(void) { hub.watcher = rs_thread_start("roc_shmem-peers", -1, watch); }

static void leave(void) {
  hub.is_leaving = true;
  rs_frame_send(hub.socket, RS_FRAME_GOODBYE, 0, NULL, 0);
  shutdown(hub.socket, SHUT_RD);
  pthread_join(hub.watcher, NULL);
  rs_socket_close(hub.socket);
}

static void abort_job(int status) {
  /* The hub may be in this process, and must live to tell the others. Its word ends this PE too. */
  if (!hub.is_leaving && rs_frame_send(hub.socket, RS_FRAME_EXIT, status, NULL, 0)) rs_sleep(2 * RS_SECOND);
  rs_exit_now(status);
}

void rs_bootstrap_with_id(const void *unique_id, int rank, int size) {
  struct rs_job_id id;
  memcpy(&id, unique_id, sizeof id);
  rs_job.pe = rank;
  rs_job.n_pes = size;
  const uint64_t timeout = (uint64_t)rs_settings.bootstrap_timeout;
  const struct rs_text place = rs_text_of_socket_address(&id.hub);
  hub.is_leaving = false;
  if ((hub.socket = rs_socket_connect(&id.hub, timeout)) < 0)
    rs_fatal(
        "cannot reach the process that made the id, at %s: %s; it must be running, an id starts only one job, and "
        "ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME there must name a network that all ranks share",
        place.chars, strerror(errno));
  const struct rs_hello hello = {{id.password[0], id.password[1]}, timeout, rank, size, getpid()};
  uint64_t countersign[2];
  if (!rs_socket_send(hub.socket, &hello, sizeof hello) ||
      !rs_socket_receive(hub.socket, countersign, sizeof countersign) ||
      memcmp(countersign, id.countersign, sizeof countersign) != 0)
    rs_fatal("the job at %s refused this id; all ranks need the bytes that one call of get_uniqueid gave", place.chars);
  rs_socket_set_timeout(hub.socket, 0);
  rs_bootstrap = (struct rs_bootstrap){.rank = rank,
                                       .size = size,
                                       .allgather = allgather,
                                       .end_of_init = end_of_init,
                                       .leave = leave,
                                       .abort = abort_job};
}
