#include "host/bootstrap/hub.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/thread.h"
#include "host/bootstrap/bootstrap.h"

/* How long a connection may take over its hello, or over the rest of a frame. */
#define PATIENCE (30 * RS_SECOND)
#define LARGEST_GATHER (16 * RS_MIB)
/* A result up to this size goes straight to every rank. */
#define LARGEST_UNRELAYED (4 * RS_KIB)
/* Where two jobs may hold one id, this is how long the hub waits for a second claim to a rank after the last first one.
 */
#define RIVALS_TIME RS_SECOND
/* Ranks that are still looking for the hub have this long to find it and hear that the job has failed. */
#define STRAGGLERS_TIME (2 * RS_SECOND)
enum { TICK_MILLISECONDS = 100 };

struct caller {
  int socket; /* negative once closed */
  uint64_t since;
  struct rs_hello hello;
  size_t heard; /* of the hello */
  bool is_admitted, has_left;
};

struct hub {
  struct rs_job_id id;
  int listener;       /* negative once the doors have closed; no gather ends before that */
  uint64_t closes_at; /* zero until all have come, or there is a cause */
  bool may_have_rivals;
  struct rs_text cause; /* of the job's failure */
  int lost_rank;
  struct caller *callers;
  size_t caller_count, caller_room;
  struct rs_hello first; /* it sets the job's size and timeout */
  uint64_t first_came;
  bool *has_come, *is_gathering;
  int admitted, departed;
  union rs_socket_address *listeners; /* by rank; all zeros for one that gets its results from the hub */
  struct {
    char *all;
    size_t bytes;
    uint64_t number;
  } relayed; /* the last gather, if ranks pass it on: any of them may yet ask for it */
  char *gathered;
  size_t gather_bytes;
  int gather_count;
  bool is_over;
};

static void hang_up(int *socket) {
  if (*socket >= 0) rs_socket_close(*socket);
  *socket = -1;
}

/* A rank in the hub's own process comes last: the frame may make it exit, and take the hub along. */
static void tell_all(struct hub *hub, enum rs_frame_kind kind, int status, const void *data, size_t bytes) {
  for (int is_own = 0; is_own < 2; is_own++)
    for (struct caller *caller = hub->callers; caller < hub->callers + hub->caller_count; caller++)
      if (caller->is_admitted && caller->socket >= 0 && (caller->hello.process == hub->id.maker) == is_own)
        rs_frame_send(caller->socket, kind, status, data, bytes);
  hub->is_over |= kind == RS_FRAME_FAILURE || kind == RS_FRAME_EXIT;
}

static void close_doors(struct hub *hub) {
  hang_up(&hub->listener);
  if (hub->cause.length) tell_all(hub, RS_FRAME_FAILURE, hub->lost_rank, hub->cause.chars, hub->cause.length);
  for (const struct caller *caller = hub->callers; caller < hub->callers + hub->caller_count; caller++)
    if (caller->is_admitted && caller->hello.process == hub->id.maker && !hub->is_over)
      tell_all(hub, RS_FRAME_MAKER, caller->hello.rank, NULL, 0);
}

enum urgency { AT_ONCE, AFTER_STRAGGLERS };

/* The first cause stands. A rank that has to look for its hub cannot tell one that has gone from one that is yet to
 * start, and would wait until its timeout. So such a hub keeps its doors open a little longer. */
RS_PRINTF(4) static void fail(struct hub *hub, enum urgency urgency, int lost_rank, const char *format, ...) {
  if (!hub->cause.length) {
    RS_FORMAT(hub->cause.chars, sizeof hub->cause.chars, format);
    hub->cause.length = strlen(hub->cause.chars);
    hub->lost_rank = lost_rank;
    hub->closes_at = rs_now() + STRAGGLERS_TIME;
  }
  if (urgency == AT_ONCE || hub->listener < 0 || !hub->id.banner) close_doors(hub);
}

static void admit(struct hub *hub, struct caller *caller) {
  const struct rs_hello *hello = &caller->hello;
  const bool holds_id = !((hello->password[0] ^ hub->id.password[0]) | (hello->password[1] ^ hub->id.password[1]));
  if (!holds_id || hello->rank < 0 || hello->rank >= hello->size) {
    hang_up(&caller->socket);
    return;
  }
  caller->is_admitted = true;
  rs_socket_keep_alive(caller->socket, hello->link_timeout);
  rs_socket_send(caller->socket, hub->id.countersign, sizeof hub->id.countersign);
  if (!hub->admitted) {
    hub->first = *hello;
    hub->first_came = rs_now();
    hub->has_come = rs_allocate((size_t)hello->size, sizeof *hub->has_come);
    hub->is_gathering = rs_allocate((size_t)hello->size, sizeof *hub->is_gathering);
    hub->listeners = rs_allocate((size_t)hello->size, sizeof *hub->listeners);
  }
  if (hello->size != hub->first.size) {
    fail(hub, AT_ONCE, RS_NO_PE, "rank %d says that the job has %d ranks, but rank %d says %d", hello->rank,
         hello->size, hub->first.rank, hub->first.size);
  } else if (hub->has_come[hello->rank]) {
    fail(hub, AFTER_STRAGGLERS, RS_NO_PE, "two processes say that they are rank %d%s", hello->rank,
         hub->id.banner ? "; if they are of two jobs, give each job its own MASTER_PORT or TORCHELASTIC_RUN_ID" : "");
  } else {
    hub->has_come[hello->rank] = true;
    hub->listeners[hello->rank] = hello->listener;
    hub->may_have_rivals |= hello->restarts == RS_NAMELESS || hello->restarts != hub->first.restarts;
    if (++hub->admitted == hub->first.size && !hub->cause.length)
      hub->closes_at = rs_now() + (hub->may_have_rivals ? RIVALS_TIME : 0);
  }
}

/* Takes only what has arrived, so that a silent stranger holds nobody up. */
static void hear_hello(struct hub *hub, struct caller *caller) {
  const ssize_t got =
      recv(caller->socket, (char *)&caller->hello + caller->heard, sizeof caller->hello - caller->heard, 0);
  if (got <= 0)
    hang_up(&caller->socket);
  else if ((caller->heard += (size_t)got) == sizeof caller->hello)
    admit(hub, caller);
}

static bool has_parent(const struct hub *hub, size_t rank) { return hub->listeners[rank].any.sa_family != AF_UNSPEC; }

static void send_relayed(const struct hub *hub, const struct caller *caller) {
  rs_frame_send(caller->socket, RS_FRAME_GATHER, 0, hub->relayed.all, hub->relayed.bytes);
}

static void send_plan(const struct hub *hub, const struct caller *caller) {
  const size_t rank = (size_t)caller->hello.rank, first = (rank + 1) * RS_RELAY_CHILDREN;
  struct rs_relay_plan plan = {.gather = hub->relayed.number, .is_from_hub = !has_parent(hub, rank)};
  for (size_t child = first; child < rs_min(first + RS_RELAY_CHILDREN, (size_t)hub->first.size); child++)
    if (has_parent(hub, child)) plan.children[plan.child_count++] = hub->listeners[child];
  rs_frame_send(caller->socket, RS_FRAME_RELAY, 0, &plan, sizeof plan);
}

static void hand_out(struct hub *hub, size_t bytes) {
  free(hub->relayed.all);
  hub->relayed.all = NULL;
  if (bytes <= LARGEST_UNRELAYED) {
    tell_all(hub, RS_FRAME_GATHER, 0, hub->gathered, bytes);
    free(hub->gathered);
    return;
  }
  hub->relayed.all = hub->gathered;
  hub->relayed.bytes = bytes;
  hub->relayed.number++;
  /* All the plans go first, since a parent cannot send to a child that has none. The order is then as in tell_all. */
  const struct caller *end = hub->callers + hub->caller_count;
  for (const struct caller *caller = hub->callers; caller < end; caller++)
    if (caller->is_admitted && caller->socket >= 0) send_plan(hub, caller);
  for (int is_own = 0; is_own < 2; is_own++)
    for (const struct caller *caller = hub->callers; caller < end; caller++)
      if (caller->is_admitted && caller->socket >= 0 && (caller->hello.process == hub->id.maker) == is_own &&
          !has_parent(hub, (size_t)caller->hello.rank))
        send_relayed(hub, caller);
}

static bool gather(struct hub *hub, const struct caller *caller, size_t bytes) {
  const size_t size = (size_t)hub->first.size;
  if (bytes > LARGEST_GATHER || (hub->gather_count && bytes != hub->gather_bytes)) return false;
  if (!hub->gathered) hub->gathered = rs_allocate(size * bytes, 1);
  hub->gather_bytes = bytes;
  if (!rs_socket_receive(caller->socket, hub->gathered + (size_t)caller->hello.rank * bytes, bytes)) return false;
  hub->is_gathering[caller->hello.rank] = true;
  hub->gather_count++;
  return true;
}

static void end_gather(struct hub *hub) {
  const size_t size = (size_t)hub->first.size;
  hand_out(hub, size * hub->gather_bytes);
  hub->gathered = NULL;
  hub->gather_count = 0;
  memset(hub->is_gathering, 0, size * sizeof *hub->is_gathering);
}

static void pass_on_failure(struct hub *hub, const struct caller *caller, const struct rs_frame *frame) {
  struct rs_text cause = {0};
  rs_socket_receive(caller->socket, cause.chars, rs_min(frame->bytes, sizeof cause.chars - 1));
  fail(hub, AT_ONCE, frame->status, "%s", cause.chars);
}

static void hear_frame(struct hub *hub, struct caller *caller) {
  struct rs_frame frame;
  errno = 0;
  if (!rs_socket_receive(caller->socket, &frame, sizeof frame)) {
    hang_up(&caller->socket);
    if (!caller->has_left)
      fail(hub, AFTER_STRAGGLERS, caller->hello.rank, "PE %d %s", caller->hello.rank,
           errno == ETIMEDOUT ? "is silent; its host or the link to it is down" : "died, or exited with a failure");
  } else if (frame.kind == RS_FRAME_FAILURE) {
    pass_on_failure(hub, caller, &frame);
  } else if (frame.kind == RS_FRAME_EXIT) {
    tell_all(hub, RS_FRAME_EXIT, frame.status, NULL, 0);
  } else if (frame.kind == RS_FRAME_ROLL_CALL) {
    /* The gather may have ended since the rank asked. */
    if (hub->is_gathering[caller->hello.rank])
      rs_frame_send(caller->socket, RS_FRAME_ROLL_CALL, 0, hub->is_gathering, (size_t)hub->first.size * sizeof(bool));
  } else if (frame.kind == RS_FRAME_RESEND && hub->relayed.all) {
    /* If a firewall is the cause, every later gather would be as slow. */
    hub->listeners[caller->hello.rank] = (union rs_socket_address){0};
    send_relayed(hub, caller);
  } else if (frame.kind == RS_FRAME_GOODBYE) {
    caller->has_left = true;
    if (!frame.status) hang_up(&caller->socket);
    hub->is_over = ++hub->departed == hub->first.size;
  } else if (frame.kind != RS_FRAME_GATHER || !gather(hub, caller, frame.bytes)) {
    fail(hub, AT_ONCE, RS_NO_PE, "PE %d is out of step in init; do all ranks use the same build of the library?",
         caller->hello.rank);
  }
}

static void answer_call(struct hub *hub) {
  const int socket = rs_socket_accept(hub->listener);
  if (socket < 0) {
    if (errno == EMFILE || errno == ENFILE)
      fail(hub, AT_ONCE, RS_NO_PE,
           "the process that made the id needs a file descriptor for each rank; raise its ulimit -n");
    return;
  }
  rs_socket_set_timeout(socket, PATIENCE);
  if (hub->id.banner) rs_socket_send(socket, &hub->id.banner, sizeof hub->id.banner);
  hub->callers = rs_grow(hub->callers, &hub->caller_room, hub->caller_count + 1, sizeof *hub->callers);
  hub->callers[hub->caller_count++] = (struct caller){.socket = socket, .since = rs_now()};
}

static void name_absentees(struct hub *hub) {
  enum { MOST_NAMED = 32 };
  struct rs_text ranks = {0};
  int count = 0;
  for (int rank = 0; rank < hub->first.size; rank++)
    if (!hub->has_come[rank] && count++ < MOST_NAMED) rs_text_add(&ranks, "%s%d", count > 1 ? ", " : "", rank);
  if (count > MOST_NAMED) rs_text_add(&ranks, " and %d more", count - MOST_NAMED);
  fail(hub, AT_ONCE, RS_NO_PE,
       "%s %s of %d never came within %g s; start them with the same id, or raise ROC_SHMEM_BOOTSTRAP_TIMEOUT",
       count > 1 ? "ranks" : "rank", ranks.chars, hub->first.size, (double)hub->first.timeout / (double)RS_SECOND);
}

static void mind_the_time(struct hub *hub) {
  const uint64_t now = rs_now();
  size_t kept = 0;
  for (struct caller *caller = hub->callers; caller < hub->callers + hub->caller_count; caller++) {
    if (!caller->is_admitted && now - caller->since > PATIENCE) hang_up(&caller->socket);
    if (caller->socket >= 0) hub->callers[kept++] = *caller;
  }
  hub->caller_count = kept;
  if (hub->listener < 0) return;
  if (hub->closes_at && now >= hub->closes_at) close_doors(hub);
  if (!hub->closes_at && hub->first.timeout && now - hub->first_came > hub->first.timeout) name_absentees(hub);
}

static void serve_once(struct hub *hub) {
  const size_t count = hub->caller_count;
  struct pollfd *events = rs_allocate(count + 1, sizeof *events);
  for (size_t i = 0; i <= count; i++)
    events[i] = (struct pollfd){.fd = i < count ? hub->callers[i].socket : hub->listener, .events = POLLIN};
  poll(events, count + 1, hub->listener >= 0 && (count || hub->closes_at) ? TICK_MILLISECONDS : -1);
  for (size_t i = 0; i < count && !hub->is_over; i++)
    if (events[i].revents) (hub->callers[i].is_admitted ? hear_frame : hear_hello)(hub, &hub->callers[i]);
  if (events[count].revents && hub->listener >= 0 && !hub->is_over) answer_call(hub);
  if (!hub->is_over) mind_the_time(hub);
  if (!hub->is_over && hub->listener < 0 && hub->gather_count == hub->first.size) end_gather(hub);
  free(events);
}

static void serve(void *argument) {
  struct hub *hub = argument;
  while (!hub->is_over) serve_once(hub);
  hang_up(&hub->listener);
  for (size_t i = 0; i < hub->caller_count; i++) hang_up(&hub->callers[i].socket);
  free(hub->callers);
  free(hub->has_come);
  free(hub->is_gathering);
  free(hub->listeners);
  free(hub->relayed.all);
  free(hub->gathered);
  free(hub);
}

uint64_t rs_process_token(void) {
  static _Atomic uint64_t token;
  uint64_t fresh;
  rs_bootstrap_secret(&fresh, sizeof fresh);
  atomic_compare_exchange_strong(&token, &(uint64_t){0}, fresh | 1);
  return token + (uint64_t)getpid();
}

bool rs_hub_start_at(struct rs_job_id *id) {
  const int listener = rs_socket_listen(&id->hub);
  if (listener < 0) return false;
  id->maker = rs_process_token();
  struct hub *hub = rs_allocate(1, sizeof *hub);
  *hub = (struct hub){.id = *id, .listener = listener};
  if (!rs_thread_start(NULL, "roc_shmem-hub", -1, serve, hub, NULL)) return true;
  hub->is_over = true;
  serve(hub);
  return false;
}

enum rs_status rs_hub_start(const char *interface, struct rs_job_id *id) {
  *id = (struct rs_job_id){.mark = RS_JOB_ID_MARK};
  rs_bootstrap_secret(id->password, sizeof id->password);
  rs_bootstrap_secret(id->countersign, sizeof id->countersign);
  if (!rs_socket_choose_address(interface, &id->hub))
    return RS_FAILURE("no network interface is up whose name starts with ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME, \"%s\"; %s",
                      interface, rs_advice("name one that is"));
  if (rs_hub_start_at(id)) return RS_OK;
  const char *reason = strerror(errno), *advice = rs_advice("try another ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME");
  return RS_FAILURE("cannot listen at %s: %s; %s", rs_text_of_socket_address(&id->hub).chars, reason, advice);
}

bool rs_hub_is_there(const struct rs_job_id *id) {
  const int socket = rs_socket_connect(&id->hub, RS_SECOND);
  if (socket < 0) return false;
  uint64_t banner;
  const bool is_there = recv(socket, &banner, sizeof banner, MSG_WAITALL) == sizeof banner && banner == id->banner;
  rs_socket_close(socket);
  return is_there;
}
