/* A quiet peer is asked for an acknowledgement. After a pause of the link that may take as long again to come, since
 * TCP retries at doubling intervals. So just before the time is up, we probe: on a new connection, which has no such
 * history, and which the peer answers in kind. */
#include "transport/net/heartbeat.h"

#include "common/failure.h"
#include "common/thread.h"

#define LOCK_PATIENCE (50 * RS_MILLISECOND)
#define PROBING_TIME (1500 * RS_MILLISECOND)

static uint64_t timeout(struct rs_job *job) { return (uint64_t)job->settings.link_timeout; }

static void give_up(struct rs_job *job, int pe, uint64_t silence) {
  rs_fail(job, pe, "lost PE %d: no answer for %.0f s; its host or the link to it is down (see ROC_SHMEM_LINK_TIMEOUT)",
          pe, (double)silence / (double)RS_SECOND);
}

/* On a thread of its own, because connecting may block. */
static void probe(void *argument) {
  struct rs_heartbeat *heartbeat = argument;
  pthread_mutex_lock(&heartbeat->circuits->lock);
  for (int pe = 0; pe < heartbeat->circuits->job->n_pes; pe++) {
    struct rs_circuit *circuit = heartbeat->circuits->of_pe[pe];
    if (!circuit || !(circuit->pulse.must_probe || circuit->pulse.must_answer_probe)) continue;
    rs_circuit_probe(circuit, circuit->pulse.must_probe);
    circuit->pulse.must_probe = circuit->pulse.must_answer_probe = false;
  }
  pthread_mutex_unlock(&heartbeat->circuits->lock);
  heartbeat->is_probing = false;
}

/* Returns whether a probe is due. */
static bool take_pulse(struct rs_heartbeat *heartbeat, struct rs_circuit *circuit, uint64_t now) {
  struct rs_job *job = circuit->circuits->job;
  if (circuit->pulse.heard != circuit->pulse.heard_before || !circuit->pulse.silent_since) {
    circuit->pulse.heard_before = circuit->pulse.heard;
    circuit->pulse.silent_since = now;
    circuit->pulse.has_probed = false;
  }
  const uint64_t silence = now - circuit->pulse.silent_since;
  if (silence > timeout(job)) give_up(job, circuit->pe, silence);
  if (silence > heartbeat->longest_silence) heartbeat->longest_silence = silence, heartbeat->quietest = circuit->pe;
  if (silence > rs_min(RS_SECOND, timeout(job) / 4) && circuit->asked <= circuit->acknowledged)
    rs_circuit_send(circuit, true);
  if (silence > timeout(job) - rs_min(PROBING_TIME, timeout(job) / 4) && !circuit->pulse.has_probed)
    circuit->pulse.has_probed = circuit->pulse.must_probe = true;
  return circuit->pulse.must_probe || circuit->pulse.must_answer_probe;
}

/* UCX connects over tcp in a blocking call, and across a dead link the lock is then held for minutes. */
bool rs_heartbeat_lock(struct rs_heartbeat *heartbeat) {
  struct rs_job *job = heartbeat->circuits->job;
  if (!timeout(job) || !rs_circuits_are_used(heartbeat->circuits)) return false;
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline = rs_timespec((uint64_t)deadline.tv_sec * RS_SECOND + (uint64_t)deadline.tv_nsec + LOCK_PATIENCE);
  const bool is_locked = pthread_mutex_timedlock(&heartbeat->circuits->lock, &deadline) == 0;
  const uint64_t now = rs_now();
  /* Time during which this whole process was stopped does not count. */
  heartbeat->blocked = is_locked ? 0 : heartbeat->blocked + rs_min(now - heartbeat->last_tried, 10 * LOCK_PATIENCE);
  heartbeat->last_tried = now;
  if (heartbeat->is_probing && heartbeat->longest_silence + heartbeat->blocked > timeout(job))
    give_up(job, heartbeat->quietest, heartbeat->longest_silence + heartbeat->blocked);
  if (heartbeat->blocked > timeout(job))
    rs_fail(job, RS_NO_PE,
            "lost another host: no connection after %.0f s; it or the link to it is down (see ROC_SHMEM_LINK_TIMEOUT)",
            (double)heartbeat->blocked / (double)RS_SECOND);
  return is_locked;
}

void rs_heartbeat_take_pulse(struct rs_heartbeat *heartbeat) {
  struct rs_job *job = heartbeat->circuits->job;
  const uint64_t now = rs_now();
  bool must_probe = false;
  heartbeat->longest_silence = 0;
  for (int pe = 0; pe < job->n_pes && heartbeat->is_running; pe++) {
    struct rs_circuit *circuit = heartbeat->circuits->of_pe[pe];
    /* Inside a host there is no link to lose, and a silent peer is probably in a debugger. */
    if (circuit && job->peers[pe].host != job->peers[job->pe].host) must_probe |= take_pulse(heartbeat, circuit, now);
  }
  if (must_probe && !atomic_exchange(&heartbeat->is_probing, true))
    rs_thread_start(job, "roc_shmem-probe", -1, probe, heartbeat, NULL);
}

void rs_heartbeat_start(struct rs_heartbeat *heartbeat, struct rs_circuits *circuits) {
  *heartbeat = (struct rs_heartbeat){.circuits = circuits, .is_running = true};
}

void rs_heartbeat_stop(struct rs_heartbeat *heartbeat) {
  pthread_mutex_lock(&heartbeat->circuits->lock);
  heartbeat->is_running = false;
  pthread_mutex_unlock(&heartbeat->circuits->lock);
  while (heartbeat->is_probing) rs_sleep(RS_MILLISECOND);
}
