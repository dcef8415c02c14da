#include "transport/proxy/proxy.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/limits.h"
#include "common/thread.h"
#include "transport/net/standby.h"

/* The longest that a batch waits for company; with a wake-up's delay, under 100 us. */
#define BATCH_TIME (70 * RS_MICROSECOND)
/* How long after the last open batch the proxy still looks for them unasked. Waking it costs microseconds. */
#define MINDING_TIME (5 * RS_MILLISECOND)
/* How long it keeps polling after work. */
#define POLLING_TIME (200 * RS_MICROSECOND)
/* A GPU cannot wake it, so it looks at the rings at least this often. */
#define RING_SLEEP RS_MILLISECOND
#define IDLE_SLEEP RS_SECOND

struct proxy {
  _Alignas(64) struct rs_job *job;
  pthread_t thread;
  int number, wake_fd;
  struct rs_net *net;
  atomic_bool is_minding, has_open_batch;
};

struct rs_proxies {
  pthread_mutex_t starting;
  struct proxy *threads;
  int numa_node;
  atomic_int started; /* of the threads */
  struct rs_ring_servers servers;
  _Atomic(struct rs_rings *) rings;
  atomic_bool is_running, spins;
};

static void wake(struct rs_job *job, int thread) {
  if (thread < job->proxies->started) eventfd_write(job->proxies->threads[thread].wake_fd, 1);
}

struct rs_rings *rs_proxy_rings(struct rs_job *job) {
  return atomic_load_explicit(&job->proxies->rings, memory_order_acquire);
}

/* In all of this process's jobs. The host's other PEs are taken to have as many. */
static atomic_int spinning_threads;

static bool has_own_core(struct rs_job *job) {
  return (1 + spinning_threads + job->proxies->servers.threads) * job->host_pes <= job->cores;
}

/* A thread that sent just one thing between its last two waits will probably do so again. */
static bool expects_company(struct rs_job *job) {
  static RS_THREAD_LOCAL unsigned polls_seen, calls_since_wait;
  const unsigned polls = rs_standby_polls(job);
  const bool is_alone = polls != polls_seen && calls_since_wait == 1;
  calls_since_wait = polls != polls_seen ? 1 : calls_since_wait + 1;
  polls_seen = polls;
  return !is_alone;
}

void rs_proxy_mind_batches(struct rs_job *job) {
  struct proxy *proxy = &job->proxies->threads[0];
  /* Minding a batch has the proxy wake often, which slows an exchange of single messages down. */
  if (rs_net_has_batches(proxy->net) && !expects_company(job)) rs_net_flush(proxy->net);
  if (atomic_load_explicit(&proxy->has_open_batch, memory_order_relaxed)) return;
  /* UCX's shared memory raises no event when a full queue has room again. */
  if (!rs_net_has_batches(proxy->net) && !rs_net_has_backlog(proxy->net)) return;
  /* The proxy clears is_minding before it reads has_open_batch, so one of us sees the other. */
  proxy->has_open_batch = true;
  if (!proxy->is_minding) wake(job, proxy->number);
}

/* Returns early for `wake`, and for the descriptor if it is not negative. Says whether that became readable. */
static bool doze(const struct proxy *proxy, uint64_t time, int fd) {
  struct pollfd events[2] = {{.fd = proxy->wake_fd, .events = POLLIN}, {.fd = fd, .events = POLLIN}};
  const struct timespec span = rs_timespec(time);
  eventfd_t wakes;
  if (ppoll(events, RS_LENGTH(events), &span, NULL) > 0 && events[0].revents) eventfd_read(proxy->wake_fd, &wakes);
  return events[1].revents;
}

static void watch_network(const struct proxy *proxy, uint64_t time) {
  const bool is_open = rs_net_is_open(proxy->net);
  const int fd = is_open ? rs_net_arm(proxy->net) : -1;
  if (fd >= 0 || !is_open || rs_waits_are_void(proxy->job)) doze(proxy, time, fd);
}

/* Returns whether the waiting thread is known to have stopped driving the network. */
static bool stand_by(const struct proxy *proxy, uint64_t time) {
  struct rs_job *job = proxy->job;
  /* With rings or batches to mind it wakes soon anyway, and sees for itself. */
  if (time < IDLE_SLEEP) return doze(proxy, rs_min(time, RS_STANDBY_TIME / 2), -1);
  const bool has_stopped = doze(proxy, time, rs_standby_begin(job));
  rs_standby_end(job);
  return has_stopped;
}

static uint64_t sleep_time(struct proxy *proxy, uint64_t now, uint64_t worked, uint64_t minded) {
  struct rs_job *job = proxy->job;
  proxy->is_minding = now - minded < MINDING_TIME;
  uint64_t time = proxy->is_minding || proxy->has_open_batch ? BATCH_TIME : IDLE_SLEEP;
  if (rs_proxy_rings(job) || rs_net_has_backlog(proxy->net))
    time = rs_min(time, rs_min(20 * RS_MICROSECOND + (now - worked) / 64, RING_SLEEP));
  return job->proxies->servers.router->holds_back ? rs_min(time, RS_ROUTER_TICK) : time;
}

/* Host threads drive only the first network. */
static unsigned polls_of(const struct proxy *proxy) { return proxy->number ? 0 : rs_standby_polls(proxy->job); }

static void serve(void *argument) {
  struct proxy *proxy = argument;
  struct rs_job *job = proxy->job;
  uint64_t worked = 0, flushed = 0, minded = 0;
  unsigned polls_seen = 0;
  while (atomic_load_explicit(&job->proxies->is_running, memory_order_relaxed)) {
    struct rs_rings *open_rings = rs_proxy_rings(job);
    const struct rs_ring_activity rings =
        open_rings ? rs_rings_serve(open_rings, proxy->number) : (struct rs_ring_activity){0};
    if (job->proxies->servers.router->holds_back) job->proxies->servers.router->tick(job);
    const uint64_t now = rs_now();
    if (atomic_load_explicit(&proxy->has_open_batch, memory_order_relaxed)) {
      proxy->has_open_batch = false;
      minded = now;
    }
    const unsigned polls = polls_of(proxy);
    const bool stands_by = polls != polls_seen && !rings.owes_answers;
    polls_seen = polls;

    const bool flushes = !rings.took_requests || now - flushed > BATCH_TIME;
    if (flushes) flushed = now;
    const bool served =
        (!stands_by || rings.took_requests || now - worked < POLLING_TIME || now - minded < MINDING_TIME) &&
        rs_net_progress(proxy->net, flushes);
    /* Another thread held the network, and may not have sent everything. */
    if (flushes && !stands_by && rs_net_has_batches(proxy->net)) minded = now;
    if (rings.took_requests || rings.gave_answers || (served && !stands_by)) {
      worked = now;
    } else if (atomic_load_explicit(&job->proxies->spins, memory_order_relaxed)) {
      /* It needs no waking. */
      if (!proxy->is_minding) proxy->is_minding = true;
      sched_yield();
    } else if (now - worked < POLLING_TIME && (has_own_core(job) || open_rings)) {
      sched_yield();
    } else if (!stands_by) {
      watch_network(proxy, sleep_time(proxy, now, worked, minded));
    } else if (stand_by(proxy, sleep_time(proxy, now, worked, minded))) {
      polls_seen = polls_of(proxy);
    }
  }
}

static void let_spin(struct rs_proxies *all) {
  all->spins = true;
  spinning_threads += all->servers.threads;
}

enum rs_status rs_proxy_prepare(struct rs_job *job, int numa_node, struct rs_ring_servers servers) {
  struct rs_proxies *all = RS_JOB_NEW(job, job->proxies);
  all->servers = servers;
  all->servers.wake = wake;
  all->servers.threads = (int)job->settings.proxy_threads;
  all->numa_node = numa_node;
  if (job->settings.proxy_wait == RS_WAIT_SPIN) let_spin(all);
  all->is_running = true;
  all->threads = rs_job_allocate(job, (size_t)all->servers.threads, sizeof *all->threads);
  for (int i = 0; i < all->servers.threads; i++)
    all->threads[i] = (struct proxy){.job = job, .number = i, .net = rs_net_at(job, i)};
  return rs_standby_open(job);
}

static enum rs_status start_thread(struct proxy *proxy) {
  struct rs_job *job = proxy->job;
  proxy->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (proxy->wake_fd < 0) return RS_SYSTEM_FAILURE("eventfd");
  const enum rs_status status =
      rs_thread_start(job, "roc_shmem-proxy", job->proxies->numa_node, serve, proxy, &proxy->thread);
  if (status) close(proxy->wake_fd);
  return status;
}

enum rs_status rs_proxy_start(struct rs_job *job) {
  struct rs_proxies *all = job->proxies;
  pthread_mutex_lock(&all->starting);
  while (all->started < all->servers.threads && !start_thread(&all->threads[all->started])) all->started++;
  pthread_mutex_unlock(&all->starting);
  for (int i = 0; i < all->servers.threads; i++) wake(job, i);
  return all->started == all->servers.threads ? RS_OK : RS_ERROR_FAILED;
}

void rs_proxy_stop(struct rs_job *job) {
  if (!atomic_exchange(&job->proxies->is_running, false)) return;
  for (; job->proxies->started; job->proxies->started--) {
    const struct proxy *proxy = &job->proxies->threads[job->proxies->started - 1];
    wake(job, proxy->number);
    pthread_join(proxy->thread, NULL);
    close(proxy->wake_fd);
  }
  if (job->proxies->spins) spinning_threads -= job->proxies->servers.threads;
  rs_standby_close(job);
}

enum rs_status rs_proxy_open_rings(struct rs_job *job, const struct rs_ring_memory *memory, bool is_on_route) {
  job->proxies->rings = rs_rings_open(job, memory, &job->proxies->servers);
  /* A peer's request wakes the proxy, but a kernel's cannot. */
  if (job->settings.proxy_wait == RS_WAIT_AUTO && is_on_route && has_own_core(job)) let_spin(job->proxies);
  return rs_proxy_start(job);
}

void rs_proxy_close_rings(struct rs_job *job) {
  if (job->proxies->rings) rs_rings_close(job->proxies->rings);
  job->proxies->rings = NULL;
}
