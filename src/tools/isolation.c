/* A launcher knows only its own processes, so the children find each other through their parents, which relay their
 * gathers. */
#include "tools/isolation.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/failure.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/launch.h"
#include "host/bootstrap/sockets.h"
#include "host/runtime/lifetime.h"

static struct rs_job *const job = &rs_default_job;

enum { CHILD_SOCKET = 3, POLL_MILLISECONDS = 20 };
/* For a child that hangs where ROC_SHMEM_TIMEOUT cannot see it, as in a driver. */
#define PATIENCE (300 * RS_SECOND)

/* What a child sends. The bytes follow. */
struct request {
  bool is_result;
  size_t bytes;
};

struct child {
  enum { WORKING, GATHERING, FINISHED, FAILED } state;
  int status;   /* as from waitpid */
  size_t bytes; /* of its gather */
};

void isolation_begin(void) {
  rs_failure_reset(job);
  rs_job_prepare(job, &(struct rs_init_options){0});
  rs_init_watch_start(job, false);
  rs_bootstrap_from_launch(job, NULL, false, &(bool){false});
  rs_init_watch_stop(job);
}

void isolation_end(void) {
  if (job->bootstrap->end_of_init) job->bootstrap->end_of_init(job);
  if (job->bootstrap->leave) job->bootstrap->leave(job);
}

static pid_t spawn(const char *work, const char *setting, int socket) {
  size_t count = 0;
  while (environ[count]) count++;
  /* The first of two equal names is the one that counts. */
  char **environment = rs_allocate(count + 2, sizeof *environment);
  environment[0] = (char *)setting;
  memcpy(environment + (setting != NULL), environ, count * sizeof *environ);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, CHILD_SOCKET);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child;
  char *const arguments[] = {"roc_shmem-info", ISOLATED_OPTION, (char *)work, NULL};
  const int error = posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environment);
  if (error) rs_fatal("cannot start a process for the check %s: %s", work, strerror(error));
  posix_spawn_file_actions_destroy(&actions);
  free(environment);
  return child;
}

static void listen_to(int socket, pid_t process, struct child *child, void *result, size_t result_bytes) {
  struct request request;
  if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, POLL_MILLISECONDS) <= 0) return;
  if (!rs_socket_receive(socket, &request, sizeof request)) {
    TEMP_FAILURE_RETRY(waitpid(process, &child->status, 0));
    child->state = child->status ? FAILED : FINISHED;
  } else if (request.is_result) {
    rs_socket_receive(socket, result, result_bytes);
  } else {
    *child = (struct child){.state = GATHERING, .bytes = request.bytes};
  }
}

static void relay_gather(int socket, struct child *child) {
  char *mine = rs_allocate(1, child->bytes);
  rs_socket_receive(socket, mine, child->bytes);
  char *all = rs_bootstrap_group(job)->gather(rs_bootstrap_group(job), mine, child->bytes);
  rs_socket_send(socket, all, child->bytes * (size_t)job->n_pes);
  child->state = WORKING;
  free(all);
  free(mine);
}

/* Collective. Returns the state that all children are in, FAILED if any is, and otherwise WORKING. */
static int compare_children(const struct child *own, struct rs_text *failure) {
  struct child *all = rs_bootstrap_group(job)->gather(rs_bootstrap_group(job), own, sizeof *own);
  int state = all[0].state;
  for (int pe = 0; pe < job->n_pes && !failure->length; pe++) {
    if ((int)all[pe].state != state) state = WORKING;
    if (all[pe].state != FAILED) continue;
    state = FAILED;
    if (WIFSIGNALED(all[pe].status))
      rs_text_add(failure, "PE %d ended by a signal: %s", pe, strsignal(WTERMSIG(all[pe].status)));
    else
      rs_text_add(failure, "PE %d ended with status %d, and has said why", pe, WEXITSTATUS(all[pe].status));
  }
  free(all);
  return state;
}

const char *run_isolated(const char *work, const char *setting, void *result, size_t bytes) {
  static struct rs_text failure;
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) rs_fatal("socketpair failed: %s", strerror(errno));
  const pid_t process = spawn(work, setting, ends[1]);
  close(ends[1]);
  rs_socket_send(ends[0], (int[]){job->pe, job->n_pes}, 2 * sizeof(int));

  failure = (struct rs_text){0};
  struct child child = {.state = WORKING};
  const uint64_t began = rs_now();
  for (int state = WORKING; state < FINISHED;) {
    if (child.state == WORKING && rs_now() - began > PATIENCE) kill(process, SIGALRM);
    if (child.state == WORKING) listen_to(ends[0], process, &child, result, bytes);
    state = compare_children(&child, &failure);
    if (state == GATHERING) relay_gather(ends[0], &child);
  }
  if (child.state < FINISHED) {
    kill(process, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process, NULL, 0));
  }
  close(ends[0]);
  return failure.length ? failure.chars : NULL;
}

static void ask_parent(struct request request, const void *data, void *answer, size_t answer_bytes) {
  if (!rs_socket_send(CHILD_SOCKET, &request, sizeof request) || !rs_socket_send(CHILD_SOCKET, data, request.bytes) ||
      !rs_socket_receive(CHILD_SOCKET, answer, answer_bytes))
    rs_fatal("the process that started this check has gone");
}

static enum rs_status allgather(struct rs_job *joining, const void *mine, void *all, size_t bytes) {
  ask_parent((struct request){false, bytes}, mine, all, bytes * (size_t)joining->n_pes);
  return RS_OK;
}

static enum rs_status bootstrap_through_parent(struct rs_job *joining) {
  int place[2];
  if (!rs_socket_receive(CHILD_SOCKET, place, sizeof place))
    return RS_FAILURE(ISOLATED_OPTION " is for this program's own use");
  rs_bootstrap_use(joining, place[0], place[1], (struct rs_bootstrap){.allgather = allgather});
  return RS_OK;
}

void join_isolated_job(void) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  rs_other_bootstrap = bootstrap_through_parent;
}

void hand_back(const void *result, size_t bytes) { ask_parent((struct request){true, bytes}, result, NULL, 0); }
