#include "transport/net/standby.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/limits.h"
#include "common/message.h"

enum { POLLS_PER_CLOCK_READ = 16 };

struct rs_standby {
  int timer;
  atomic_uint polls;
  _Atomic uint64_t deadline; /* zero unless the proxy sleeps on the timer */
};

enum rs_status rs_standby_open(struct rs_job *job) {
  RS_JOB_NEW(job, job->standby)->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  return job->standby->timer >= 0 ? RS_OK : RS_SYSTEM_FAILURE("timerfd_create");
}

void rs_standby_close(struct rs_job *job) {
  if (job->standby->timer >= 0) close(job->standby->timer);
}

/* This also takes back an expiry that has not been read. */
static void set_timer(struct rs_job *job, uint64_t deadline) {
  timerfd_settime(job->standby->timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = rs_timespec(deadline)},
                  NULL);
}

void rs_standby_note_poll(struct rs_job *job) {
  const unsigned polls = rs_standby_polls(job) + 1;
  atomic_store_explicit(&job->standby->polls, polls, memory_order_relaxed);
  uint64_t deadline = polls % POLLS_PER_CLOCK_READ ? 0 : job->standby->deadline;
  if (!deadline) return;
  const uint64_t now = rs_now();
  if (now + RS_STANDBY_TIME / 4 > deadline &&
      atomic_compare_exchange_strong(&job->standby->deadline, &deadline, now + RS_STANDBY_TIME))
    set_timer(job, now + RS_STANDBY_TIME);
}

unsigned rs_standby_polls(struct rs_job *job) {
  return atomic_load_explicit(&job->standby->polls, memory_order_relaxed);
}

int rs_standby_begin(struct rs_job *job) {
  const uint64_t deadline = rs_now() + RS_STANDBY_TIME;
  set_timer(job, deadline);
  job->standby->deadline = deadline;
  return job->standby->timer;
}

void rs_standby_end(struct rs_job *job) { job->standby->deadline = 0; }
