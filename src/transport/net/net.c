#include "transport/net/net.h"

#include <roc_shmem/device/abi/state.h>
#include <stdlib.h>

#include "common/failure.h"
#include "common/limits.h"
#include "transport/net/flow.h"
#include "transport/net/heartbeat.h"

/* Where RDMA's flush starts to cost less than the CPU's copy; docs/performance.md derives them. */
#define GPU_RDMA_BYTES RS_KIB
#define HOST_RDMA_BYTES (64 * RS_KIB)

/* Aligned so that two threads' networks share no cache line. */
struct rs_net {
  _Alignas(128) struct rs_circuits circuits;
  struct rs_worker facts; /* a copy that needs no lock. It has the void driver, and stands in for a closed worker. */
  struct rs_flows flows;
  struct rs_heartbeat heartbeat;
  atomic_uint_fast64_t fences;
  atomic_bool is_open;
  bool has_warned;
};

void rs_nets_create(struct rs_job *job) {
  job->nets = rs_job_allocate(job, (size_t)job->settings.proxy_threads, sizeof *job->nets);
  for (struct rs_net *net = job->nets; net < job->nets + job->settings.proxy_threads; net++) {
    net->facts = (struct rs_worker){.job = job, .driver = &rs_void_driver, .options.number = (int)(net - job->nets)};
    rs_circuits_open(&net->circuits, &net->facts);
  }
}

struct rs_net *rs_net_at(struct rs_job *job, int number) {
  return &job->nets[number];
}
const struct rs_worker *rs_net_worker(const struct rs_net *net) { return &net->facts; }
bool rs_net_is_open(const struct rs_net *net) { return atomic_load_explicit(&net->is_open, memory_order_acquire); }

static void lock(struct rs_net *net) { pthread_mutex_lock(&net->circuits.lock); }
static void unlock(struct rs_net *net) { pthread_mutex_unlock(&net->circuits.lock); }

static void lose(void *owner, int pe, const char *reason) {
  struct rs_circuits *circuits = owner;
  struct rs_job *job = circuits->job;
  if (circuits->is_abandoned) return;
  if (circuits->is_closing) {
    rs_circuit_lose(rs_circuit_of(circuits, pe));
    return;
  }
  /* If the peer is ending the job, the launcher should hear its status before ours. */
  if (!rs_failures_return(job)) rs_sleep(500 * RS_MILLISECOND);
  rs_fail(job, pe, "lost PE %d: %s; %s", pe, reason, rs_advice("it has died, or the link to it is down"));
  if (rs_has_failed(job))
    circuits->is_failing = true;
  else
    rs_circuit_lose(rs_circuit_of(circuits, pe));
}

enum rs_status rs_net_open(struct rs_net *net, const struct rs_driver *driver, const char *devices,
                           struct rs_span *address) {
  struct rs_job *job = net->circuits.job;
  struct rs_worker *worker = net->circuits.worker;
  /* An earlier try may have opened this one, and failed at the next. */
  if (worker != &net->facts) return driver->address(worker, address);
  worker = driver->open(
      job, &(struct rs_worker_options){devices, &net->circuits, rs_serve_message, lose, net->facts.options.number});
  if (!worker) return rs_status();
  const enum rs_status status = driver->address(worker, address);
  lock(net);
  net->circuits.worker = worker;
  if (net->circuits.is_abandoned) rs_circuits_abandon(&net->circuits, &net->facts);
  unlock(net);
  return status;
}

void rs_net_meet(struct rs_net *net, size_t stride) {
  lock(net);
  struct rs_worker *worker = net->circuits.worker;
  worker->address_stride = stride;
  worker->is_running = true;
  net->facts = *worker;
  net->facts.driver = &rs_void_driver;
  rs_heartbeat_start(&net->heartbeat, &net->circuits);
  net->is_open = true;
  unlock(net);
}

bool rs_net_enroll(struct rs_net *net, struct rs_segment *own, struct rs_span *packed) {
  lock(net);
  struct rs_worker *worker = net->circuits.worker;
  const bool read_gpu = worker->reads_gpu, is_programs = own->is_region || own->is_registered;
  const bool is_enrolled = worker->has_rdma && worker->driver->enroll(worker, own, packed);
  /* What an adapter makes of a buffer of the program's says nothing about the heap. */
  if (is_programs)
    worker->reads_gpu = read_gpu, worker->heap_problem = net->facts.heap_problem;
  else
    net->facts.heap_problem = worker->heap_problem;
  const bool is_refused = is_programs && worker->has_rdma && !is_enrolled && !worker->heap_problem.length;
  if (is_refused && !net->has_warned)
    rs_warn("the network cannot register %zu bytes at %p, so between nodes the CPU copies that buffer; raise ulimit -l",
            own->bytes, (void *)own->base);
  net->has_warned |= is_refused;
  unlock(net);
  return is_enrolled;
}

void rs_net_forget(struct rs_net *net, struct rs_key *key) {
  net->circuits.worker->driver->forget(net->circuits.worker, key);
}

void rs_net_connect(struct rs_net *net, rs_counter *counter) {
  struct rs_job *job = net->circuits.job;
  lock(net);
  for (int pe = 0; pe < job->n_pes; pe++) {
    if (pe == job->pe) continue;
    struct rs_circuit *circuit = rs_circuit_of(&net->circuits, pe);
    rs_circuit_send(circuit, true);
    rs_circuit_await(circuit, circuit->sent, counter);
  }
  unlock(net);
}

static bool is_reached(const struct rs_net *net, const struct rs_segment *segment) {
  return segment && segment->keys && rs_key_of(&net->facts, segment)->packed;
}

/* Flushes write to the team tables, so both of those must be reached too. */
bool rs_net_has_rdma(const struct rs_net *net, int pe, rs_address segment) {
  struct rs_job *job = net->circuits.job;
  const rs_address table = rs_address_in(RS_TEAM_TABLE, 0);
  return is_reached(net, rs_segment_at(job, pe, segment)) && is_reached(net, rs_segment_at(job, pe, table)) &&
         is_reached(net, rs_segment_at(job, job->pe, table));
}

size_t rs_rdma_threshold(struct rs_job *job) {
  return job->settings.rdma_threshold < 0 ? GPU_RDMA_BYTES : (size_t)job->settings.rdma_threshold;
}

bool rs_net_uses_rdma(const struct rs_net *net, bool is_put, const struct rs_transfer *transfer) {
  struct rs_job *job = net->circuits.job;
  const size_t bytes = transfer->block * transfer->count;
  if (RS_LIKELY(rs_max(bytes, transfer->call_bytes) < rs_rdma_threshold(job)) ||
      !rs_net_has_rdma(net, transfer->pe, transfer->remote))
    return false;
  const struct rs_segment *local = rs_local_segment(job, transfer);
  if (local ? !is_reached(net, local) : is_put && bytes <= RS_BOUNCE_BYTES) return false;
  if (is_put ? rs_is_on_discrete_gpu(job, local) : job->peers[transfer->pe].has_discrete_gpu) return true;
  return transfer->block >= (job->settings.rdma_threshold < 0 ? HOST_RDMA_BYTES : rs_rdma_threshold(job));
}

static struct rs_flow *make_flow(struct rs_outstanding *outstanding, int pe) {
  struct rs_job *job = outstanding->net->circuits.job;
  if (!outstanding->flows) {
    outstanding->flows = rs_allocate((size_t)job->n_pes, sizeof(struct rs_flow *));
    outstanding->pes = rs_allocate((size_t)job->n_pes, sizeof *outstanding->pes);
  }
  struct rs_flow *flow = outstanding->flows[pe] = rs_allocate(1, sizeof *flow);
  flow->flows = &outstanding->net->flows;
  flow->circuit = rs_circuit_of(&outstanding->net->circuits, pe);
  flow->context_parked = &outstanding->parked;
  return flow;
}

static inline struct rs_flow *find_flow(const struct rs_outstanding *outstanding, int pe) {
  return outstanding->flows ? outstanding->flows[pe] : NULL;
}

/* Takes the lock. */
static inline struct rs_flow *enter_flow(struct rs_outstanding *outstanding, int pe) {
  struct rs_net *net = outstanding->net;
  lock(net);
  struct rs_flow *flow = find_flow(outstanding, pe);
  if (RS_UNLIKELY(!flow)) flow = make_flow(outstanding, pe);
  if (!flow->is_listed) outstanding->pes[outstanding->count++] = pe;
  flow->is_listed = true;
  const uint64_t fences = atomic_load_explicit(&outstanding->fences, memory_order_relaxed);
  if (flow->fences != fences) rs_flow_fence(flow);
  flow->fences = fences;
  return flow;
}

/* Called before a message. A host fence must also order later operations of kernels, which use another flow. */
static inline void heed_other_fences(const struct rs_net *net, struct rs_flow *flow) {
  const uint64_t fences = atomic_load_explicit(&net->fences, memory_order_relaxed);
  flow->messages.owes_order |= flow->circuit->fences != fences;
  flow->circuit->fences = fences;
}

static inline void start_transfer(struct rs_outstanding *outstanding, bool is_put, const struct rs_transfer *transfer,
                                  rs_counter *counter) {
  const bool by_rdma = rs_net_uses_rdma(outstanding->net, is_put, transfer);
  struct rs_flow *flow = enter_flow(outstanding, transfer->pe);
  if (!by_rdma) heed_other_fences(outstanding->net, flow);
  if (by_rdma || !is_put || !rs_flow_try_small_put(flow, transfer)) {
    struct rs_operation operation = {.kind = is_put ? RS_PUT : RS_GET, .counter = counter, .transfer = *transfer};
    operation.transfer.segment = rs_local_segment(outstanding->net->circuits.job, transfer);
    (by_rdma ? rs_flow_rdma : rs_flow_send)(flow, &operation);
  }
  unlock(outstanding->net);
}

void rs_net_put(struct rs_outstanding *outstanding, const struct rs_transfer *transfer, rs_counter *counter) {
  start_transfer(outstanding, true, transfer, counter);
}

void rs_net_get(struct rs_outstanding *outstanding, const struct rs_transfer *transfer, rs_counter *counter) {
  start_transfer(outstanding, false, transfer, counter);
}

void rs_net_atomic(struct rs_outstanding *outstanding, const struct rs_atomic *atomic, rs_counter *counter) {
  struct rs_operation operation = {.kind = RS_ATOMIC,
                                   .is_ordered = atomic->is_signal,
                                   .counter = atomic->fetched ? counter : NULL,
                                   .atomic = *atomic};
  struct rs_flow *flow = enter_flow(outstanding, atomic->pe);
  heed_other_fences(outstanding->net, flow);
  rs_flow_send(flow, &operation);
  unlock(outstanding->net);
}

void rs_net_fence(struct rs_outstanding *outstanding) {
  atomic_fetch_add_explicit(&outstanding->fences, 1, memory_order_relaxed);
  atomic_fetch_add_explicit(&outstanding->net->fences, 1, memory_order_relaxed);
}

bool rs_net_has_room_slowly(const struct rs_outstanding *outstanding, int pe) {
  lock(outstanding->net);
  const struct rs_flow *flow = find_flow(outstanding, pe);
  const bool has_room = !flow || rs_flow_has_room(flow);
  unlock(outstanding->net);
  return has_room;
}

bool rs_net_is_busy_with(const struct rs_outstanding *outstanding, int pe) {
  if (rs_outstanding_is_empty(outstanding)) return false;
  lock(outstanding->net);
  const struct rs_flow *flow = find_flow(outstanding, pe);
  const bool is_busy = flow && !rs_flow_is_done(flow);
  unlock(outstanding->net);
  return is_busy;
}

static bool covers(int targets, const struct rs_flow *flow) {
  switch (targets) {
    case RS_ALL_PES: return true;
    case RS_MAPPED_PES: return rs_is_mapped(flow->circuit->circuits->job, flow->circuit->pe);
    case RS_DELAYED_PES: return !rs_flow_is_in_circuit(flow);
    default: return targets == flow->circuit->pe;
  }
}

void rs_net_quiet(struct rs_outstanding *outstanding, int targets, rs_counter *counter) {
  lock(outstanding->net);
  int kept = 0;
  for (int i = 0; i < outstanding->count; i++) {
    struct rs_flow *flow = outstanding->flows[outstanding->pes[i]];
    /* A target stays listed until it is seen to be done, so that a second quiet beside this one waits too. */
    flow->is_listed = !rs_flow_is_done(flow);
    if (!flow->is_listed) continue;
    outstanding->pes[kept++] = outstanding->pes[i];
    if (covers(targets, flow)) rs_flow_quiet(flow, counter);
  }
  outstanding->count = kept;
  unlock(outstanding->net);
}

void rs_outstanding_destroy(struct rs_outstanding *outstanding) {
  for (int pe = 0; outstanding->flows && pe < outstanding->net->circuits.job->n_pes; pe++)
    if (outstanding->flows[pe]) rs_flow_free(outstanding->flows[pe]);
  free(outstanding->flows);
  free(outstanding->pes);
  *outstanding = (struct rs_outstanding){.net = outstanding->net};
}

bool rs_net_is_used(const struct rs_net *net) { return rs_circuits_are_used(&net->circuits); }
bool rs_net_has_batches(const struct rs_net *net) { return rs_circuits_have_batches(&net->circuits); }

bool rs_net_has_backlog(const struct rs_net *net) {
  return rs_circuits_backlog(&net->circuits) || atomic_load_explicit(&net->flows.count, memory_order_relaxed);
}

static bool progress(struct rs_net *net) {
  bool has_progressed = rs_circuits_progress(&net->circuits);
  if (!atomic_load_explicit(&net->flows.count, memory_order_relaxed)) return has_progressed;
  if (!has_progressed && !net->flows.is_stirred) return false;
  has_progressed |= rs_flows_advance(&net->flows) || net->flows.is_stirred;
  /* What was parked has waited long enough. */
  rs_circuits_flush(&net->circuits);
  return has_progressed;
}

bool rs_net_progress(struct rs_net *net, bool flush) {
  if (!rs_net_is_open(net) || pthread_mutex_trylock(&net->circuits.lock) != 0) return false;
  if (flush && rs_net_has_batches(net)) rs_circuits_flush(&net->circuits);
  const bool has_progressed = progress(net);
  unlock(net);
  return has_progressed;
}

void rs_net_flush(struct rs_net *net) {
  if (!rs_net_has_batches(net)) return;
  lock(net);
  rs_circuits_flush(&net->circuits);
  unlock(net);
}

void rs_net_take_pulse(struct rs_net *net) {
  if (!rs_net_is_open(net) || !rs_heartbeat_lock(&net->heartbeat)) return;
  /* Whatever arrived while this process was itself held up counts as an answer. */
  for (int rounds = 0; rounds < 16 && progress(net);) rounds++;
  rs_heartbeat_take_pulse(&net->heartbeat);
  unlock(net);
}

void rs_net_freeze(struct rs_net *net) { lock(net); }
void rs_net_thaw(struct rs_net *net) { unlock(net); }

void rs_net_abandon(struct rs_net *net) {
  rs_circuits_abandon(&net->circuits, &net->facts);
  net->flows.is_stirred = true;
  while (progress(net)) continue;
  unlock(net);
}

int rs_net_arm(struct rs_net *net) {
  lock(net);
  struct rs_worker *worker = net->circuits.worker;
  const int fd = net->flows.count && net->flows.is_stirred ? -1 : worker->driver->arm(worker);
  unlock(net);
  return fd;
}

uint64_t rs_net_messages_sent(struct rs_net *net) {
  struct rs_job *job = net->circuits.job;
  uint64_t sent = 0;
  lock(net);
  for (int pe = 0; pe < job->n_pes; pe++)
    if (net->circuits.of_pe[pe]) sent += net->circuits.of_pe[pe]->sent;
  unlock(net);
  return sent;
}

void rs_net_begin_closing(struct rs_net *net) {
  struct rs_job *job = net->circuits.job;
  if (!rs_net_is_open(net)) return;
  rs_heartbeat_stop(&net->heartbeat);
  lock(net);
  net->circuits.is_closing = true;
  for (int pe = 0; pe < job->n_pes; pe++)
    if (net->circuits.of_pe[pe]) net->circuits.of_pe[pe]->sent_before_closing = net->circuits.of_pe[pe]->sent;
  unlock(net);
}

bool rs_net_is_drained(struct rs_net *net) {
  struct rs_job *job = net->circuits.job;
  lock(net);
  bool is_drained = !net->flows.count;
  for (int pe = 0; pe < job->n_pes; pe++) {
    const struct rs_circuit *circuit = net->circuits.of_pe[pe];
    if (circuit && circuit->last_request > rs_max(circuit->sent_before_closing, circuit->acknowledged))
      is_drained = false;
  }
  unlock(net);
  return is_drained;
}

void rs_net_close(struct rs_net *net) {
  /* A job that could not start has not begun closing, and a probe may still be using it. */
  if (atomic_exchange(&net->is_open, false)) rs_heartbeat_stop(&net->heartbeat);
  rs_circuits_abandon(&net->circuits, &net->facts);
  rs_circuits_close(&net->circuits);
  free(net->flows.active);
}
