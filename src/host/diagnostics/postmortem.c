#include "host/diagnostics/postmortem.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/call.h"
#include "host/diagnostics/trace.h"

enum { KEPT_MESSAGES = 32 };
static const int endings[] = {SIGTERM, SIGINT};

/* Writing may itself give a message, and so come back here. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct {
  char *path;
  uint64_t id, origin;
  bool is_writing;
  struct message {
    uint64_t time;
    char text[sizeof(struct rs_error)];
  } messages[KEPT_MESSAGES];
  size_t message_count;
} postmortem;
static atomic_int caught_signal;

static void write_news(void) {
  struct rs_job *job = &rs_default_job;
  struct rs_timeline timeline = {.origin = postmortem.origin};
  struct rs_event *events = rs_observer_new_events(job, &timeline.count, &timeline.dropped);
  const struct rs_observations seen = rs_observer_read(job);
  struct rs_trace trace = rs_trace_reopen(postmortem.path, postmortem.id);
  if (trace.file) {
    rs_trace_add(job, &trace, job->pe, &timeline, events, seen.tallies);
    for (size_t i = 0; i < postmortem.message_count; i++)
      rs_trace_mark(job, &trace, postmortem.messages[i].time - postmortem.origin, postmortem.messages[i].text);
    rs_trace_close(&trace);
  }
  postmortem.message_count = 0;
  rs_observations_free(&seen);
  free(events);
}

void rs_postmortem_write(struct rs_job *job) {
  if (!rs_is_default(job)) return;
  pthread_mutex_lock(&lock);
  if (postmortem.path && !postmortem.is_writing && !rs_is_forked_child(job)) {
    postmortem.is_writing = true;
    write_news();
    postmortem.is_writing = false;
  }
  pthread_mutex_unlock(&lock);
}

static void note_message(enum rs_log_level level, const char *text) {
  /* The process is about to end, and the failing thread may hold a lock that writing needs. */
  if (level == RS_LOG_ERROR) alarm(10);
  pthread_mutex_lock(&lock);
  if (postmortem.message_count < KEPT_MESSAGES) postmortem.message_count++;
  struct message *message = &postmortem.messages[postmortem.message_count - 1];
  message->time = rs_now();
  snprintf(message->text, sizeof message->text, "%s", text);
  pthread_mutex_unlock(&lock);
  if (level == RS_LOG_ERROR) rs_postmortem_write(&rs_default_job);
}

static void replace_handlers(void (*old)(int), void (*new)(int)) {
  for (size_t i = 0; i < RS_LENGTH(endings); i++) {
    struct sigaction current;
    if (!sigaction(endings[i], NULL, &current) && current.sa_handler == old)
      sigaction(endings[i], &(struct sigaction){.sa_handler = new, .sa_flags = SA_RESTART | SA_RESETHAND}, NULL);
  }
}

/* A forked child has no watchdog. */
static void note_signal(int signal) {
  if (rs_is_forked_child(&rs_default_job)) raise(signal);
  caught_signal = signal;
}

void rs_postmortem_start(const char *path, uint64_t id, uint64_t origin) {
  pthread_mutex_lock(&lock);
  postmortem.path = strdup(path);
  postmortem.id = id;
  postmortem.origin = origin;
  postmortem.message_count = 0;
  pthread_mutex_unlock(&lock);
  rs_after_message = note_message;
  /* It is how a launcher ends the rest of a failed job. A handler of the program's own stands. */
  replace_handlers(SIG_DFL, note_signal);
}

void rs_postmortem_poll(struct rs_job *job) {
  if (!rs_is_default(job)) return;
  const int signal = caught_signal;
  if (atomic_exchange(&job->stall.has_stalled, false) || signal) rs_postmortem_write(job);
  if (signal) kill(getpid(), signal);
}

void rs_postmortem_stop(struct rs_job *job) {
  if (!rs_is_default(job)) return;
  replace_handlers(note_signal, SIG_DFL);
  if (caught_signal) rs_postmortem_poll(job);
  rs_after_message = NULL;
  pthread_mutex_lock(&lock);
  free(postmortem.path);
  postmortem.path = NULL;
  pthread_mutex_unlock(&lock);
}
