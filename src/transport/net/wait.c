#include "transport/net/wait.h"

#include <sched.h>

#include "common/failure.h"
#include "common/observer.h"
#include "common/stall.h"
#include "transport/net/net.h"
#include "transport/net/standby.h"

enum { SPINS = 2000, NETWORK_SPIN_COST = 16 };
/* Waking from a sleep is slow, and may be on a distant core. So a PE that has a core of its own keeps it longer. */
#define YIELD_TIME(is_oversubscribed) ((is_oversubscribed) ? 2 * RS_MILLISECOND : 100 * RS_MILLISECOND)
#define SHORTEST_SLEEP (20 * RS_MICROSECOND)
#define LONGEST_SLEEP (500 * RS_MICROSECOND)

static bool is_oversubscribed(struct rs_job *job) { return job->host_pes > job->cores; }

static bool drive_network(struct rs_job *job) {
  rs_standby_note_poll(job);
  return rs_net_progress(rs_host_net(job), true);
}

static void relax(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

static void report(const struct rs_wait *wait, uint64_t waited) {
  struct rs_text text = {0};
  if (wait->describe) wait->describe(wait->subject, &text);
  rs_warn("waiting %.0f s for %s", (double)waited / (double)RS_SECOND,
          wait->describe ? text.chars : (const char *)wait->subject);
}

static void heed_interruption(const struct rs_wait *wait) {
  struct rs_job *job = wait->job;
  if (wait->may_be_left)
    rs_set_error(RS_ERROR_INTERRUPTED, "interrupted");
  else
    rs_fail(job, RS_NO_PE, "PE %d was interrupted in %s", job->pe, rs_thread.call ? rs_thread.call : "a call");
}

static void pause_once(struct rs_wait *wait) {
  struct rs_job *job = wait->job;
  const bool is_networked = rs_net_is_used(rs_host_net(job));
  if (wait->spins < SPINS && !is_oversubscribed(job)) {
    wait->spins += is_networked ? NETWORK_SPIN_COST : 1;
    if (is_networked)
      wait->has_served |= drive_network(job);
    else
      relax();
    return;
  }
  const uint64_t now = rs_now();
  if (!wait->began) wait->began = wait->idle_since = now;
  if (!rs_has_failed(job) && rs_stall_is_due(job, now - wait->began, &wait->is_reported))
    report(wait, now - wait->began);
  if (rs_thread.call) rs_failure_heed_loss(job);
  if (rs_is_interrupted()) heed_interruption(wait);
  const uint64_t idle = now - wait->idle_since;
  if (wait->has_served) {
    /* More is likely to come, and this thread is the one that answers it. */
    wait->has_served = false;
    wait->spins = 0;
    wait->idle_since = now;
  } else if (idle >= YIELD_TIME(is_oversubscribed(job))) {
    /* The proxy takes the network back, since it can sleep until a message comes. */
    if (!is_networked || !(wait->has_served = rs_net_progress(rs_host_net(job), true)))
      rs_sleep(rs_min(SHORTEST_SLEEP + idle / 64, LONGEST_SLEEP));
  } else if (!is_networked || !(wait->has_served = drive_network(job))) {
    sched_yield();
  }
}

bool rs_wait_pause(struct rs_wait *wait) {
  struct rs_job *job = wait->job;
  const uint64_t began = rs_is_observed(job) ? rs_now() : 0;
  pause_once(wait);
  if (began) rs_thread.observed.waited += rs_now() - began;
  return !rs_waits_are_void(job) && !(wait->may_be_left && rs_status());
}

void rs_wait_for_counter(struct rs_job *job, const rs_counter *counter, rs_describer *describe, const void *subject) {
  struct rs_wait wait = {.job = job, .describe = describe, .subject = subject};
  while (atomic_load_explicit(counter, memory_order_acquire)) rs_wait_pause(&wait);
}

void rs_wait_poll(struct rs_job *job) {
  static RS_THREAD_LOCAL unsigned polls;
  if (rs_net_is_used(rs_host_net(job))) drive_network(job);
  if (++polls % (is_oversubscribed(job) ? 16 : 1024) == 0) sched_yield();
}
