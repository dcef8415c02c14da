#include "transport/network.h"

#include <glob.h>
#include <stdlib.h>

#include "common/failure.h"
#include "transport/net/wait.h"
#include "transport/proxy/proxy.h"

enum enrolment { HAS_KEYS = 1, HAS_PROBLEM = 2 };

struct rs_network {
  pthread_mutex_t opening;
  struct rs_text devices;
  char *addresses; /* of all PEs, if they were gathered */
  bool has_warned;
};

#ifdef RS_HAS_OFI
/* UCX would use Slingshot and EFA as plain Ethernet. Asking libfabric itself would add tenths of a second to init. */
static bool has_adapter_for_ofi(void) {
  glob_t found;
  if (glob("/sys/{class/cxi/cxi*,bus/pci/drivers/efa/*:*}", GLOB_BRACE | GLOB_NOSORT, NULL, &found) != 0) return false;
  globfree(&found);
  return true;
}

const struct rs_driver *rs_network_driver(const struct rs_job *job) {
  if (job->settings.network != RS_NETWORK_AUTO)
    return job->settings.network == RS_NETWORK_OFI ? &rs_ofi_driver : &rs_ucx_driver;
  return rs_spans_hosts(job) && has_adapter_for_ofi() ? &rs_ofi_driver : &rs_ucx_driver;
}
#else
const struct rs_driver *rs_network_driver(const struct rs_job *job) {
  return job->settings.network == RS_NETWORK_OFI ? NULL : &rs_ucx_driver;
}
#endif

enum rs_status rs_network_prepare(struct rs_job *job, const struct rs_text *devices) {
  RS_JOB_NEW(job, job->network)->devices = *devices;
  const size_t room = (size_t)job->settings.proxy_threads * RS_ADDRESS_BYTES;
  for (int pe = 0; pe < job->n_pes; pe++) {
    const struct rs_segment *control = rs_segment_at(job, pe, rs_address_in(RS_CONTROL, 0));
    if (control->base) job->peers[pe].addresses = control->base + control->bytes - room;
  }
  if (rs_network_driver(job)) return RS_OK;
  return RS_FAILURE("ROC_SHMEM_NETWORK is ofi, but this build has only ucx; install libfabric-dev and build it again");
}

/* Writes this PE's addresses, RS_ADDRESS_BYTES apart. The drivers take settings from the process's environment, and are
 * loaded on first use, so one opens at a time. */
static enum rs_status open_nets(struct rs_job *job, char *addresses, size_t *longest) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  const char *devices = job->network->devices.length ? job->network->devices.chars : NULL;
  enum rs_status status = RS_OK;
  pthread_mutex_lock(&lock);
  for (int i = 0; i < job->settings.proxy_threads && !status; i++) {
    struct rs_span address = {addresses + (size_t)i * RS_ADDRESS_BYTES, RS_ADDRESS_BYTES};
    status = rs_net_open(rs_net_at(job, i), rs_network_driver(job), devices, &address);
    *longest = rs_max(*longest, address.bytes);
  }
  pthread_mutex_unlock(&lock);
  return status;
}

static enum rs_status start_serving(struct rs_job *job, size_t stride) {
  for (int i = (int)job->settings.proxy_threads; i--;) rs_net_meet(rs_net_at(job, i), stride);
  return rs_proxy_start(job);
}

enum rs_status rs_network_open(struct rs_job *job) {
  pthread_mutex_lock(&job->network->opening);
  const bool is_needed = job->n_pes > 1 && !rs_net_is_open(rs_host_net(job)) && !rs_has_failed(job);
  enum rs_status status = is_needed ? open_nets(job, (char *)job->peers[job->pe].addresses, &(size_t){0}) : RS_OK;
  if (is_needed && !status) status = start_serving(job, RS_ADDRESS_BYTES);
  pthread_mutex_unlock(&job->network->opening);
  return status;
}

void rs_network_open_or_fail(struct rs_job *job) {
  RS_CATCH(outcome);
  if (rs_network_open(job)) rs_fail(job, RS_NO_PE, "%s", outcome.text);
}

/* Gathers `count` pieces from each member, all padded to the longest that any has, which becomes `stride`. */
static char *gather_pieces(const struct rs_group *group, const char *pieces, size_t count, size_t longest,
                           size_t *stride) {
  RS_AUTO_FREE size_t *lengths = group->gather(group, &longest, sizeof longest);
  if (!lengths) return NULL;
  for (int rank = 0; rank < group->size; rank++) longest = rs_max(longest, lengths[rank]);
  *stride = rs_round_up(longest, 8);
  RS_AUTO_FREE char *packed = rs_allocate(count, *stride);
  for (size_t i = 0; i < count; i++) memcpy(packed + i * *stride, pieces + i * RS_ADDRESS_BYTES, *stride);
  return group->gather(group, packed, count * *stride);
}

/* Only hosts can differ: the setting itself has been compared. */
static enum rs_status agree_on_driver(const struct rs_group *group) {
  struct rs_job *job = group->job;
  if (job->settings.network != RS_NETWORK_AUTO || !rs_spans_hosts(job)) return RS_OK;
  RS_GATHER(group, bool, use_ucx, &(bool){rs_network_is_ucx(job)});
  for (int pe = 0; pe < job->n_pes; pe++)
    if (use_ucx[pe] != use_ucx[job->pe])
      return RS_FAILURE(
          "this host's adapters call for the network %s, but those of PE %d for %s; set ROC_SHMEM_NETWORK",
          rs_network_driver(job)->name, pe, use_ucx[pe] ? "ucx" : "ofi");
  return RS_OK;
}

enum rs_status rs_network_open_together(const struct rs_group *group) {
  struct rs_job *job = group->job;
  const size_t nets = (size_t)job->settings.proxy_threads;
  size_t longest = 0, stride;
  RS_AUTO_FREE char *own = rs_allocate(nets, RS_ADDRESS_BYTES);
  RS_TRY(agree_on_driver(group));
  RS_TRY(open_nets(job, own, &longest));
  if (!(job->network->addresses = gather_pieces(group, own, nets, longest, &stride))) return rs_status();
  for (int pe = 0; pe < job->n_pes; pe++)
    job->peers[pe].addresses = job->network->addresses + (size_t)pe * nets * stride;
  return start_serving(job, stride);
}

/* The first member that has a problem speaks for all. */
static void warn_of_problem(const struct rs_group *group, const char *enrolments) {
  struct rs_job *job = group->job;
  const struct rs_worker *worker = rs_net_worker(rs_host_net(job));
  int first = 0;
  while (first < group->size && !(enrolments[first] & HAS_PROBLEM)) first++;
  /* Inside one host, with no adapter, the CPU would copy the data anyway. */
  const bool matters = rs_wants_rdma(job, worker->has_adapter) || rs_spans_hosts(job);
  if (first == group->rank && matters && !job->network->has_warned) rs_warn("%s", worker->heap_problem.chars);
  job->network->has_warned |= first < group->size;
}

static void give_room_for_keys(struct rs_job *job, struct rs_segment *segment) {
  rs_segment_note_keys(job, segment->address);
  segment->keys = rs_allocate((size_t)job->settings.proxy_threads, sizeof(struct rs_key));
}

/* Writes the keys RS_ADDRESS_BYTES apart. */
static bool enroll_own(struct rs_job *job, struct rs_segment *own, char *keys, size_t *longest) {
  for (int i = 0; i < job->settings.proxy_threads; i++) {
    struct rs_span packed = {keys + (size_t)i * RS_ADDRESS_BYTES, RS_ADDRESS_BYTES};
    if (!rs_net_enroll(rs_net_at(job, i), own, &packed)) return false;
    *longest = rs_max(*longest, packed.bytes);
  }
  return true;
}

static void fill_keys(struct rs_job *job, struct rs_key *keys, const char *packed, size_t stride) {
  for (size_t i = 0; i < (size_t)job->settings.proxy_threads; i++)
    keys[i].packed = memcpy(rs_allocate(1, stride), packed + i * stride, stride);
}

struct rs_key *rs_network_copy_keys(struct rs_job *job, const char *packed) {
  struct rs_key *keys = rs_allocate((size_t)job->settings.proxy_threads, sizeof *keys);
  fill_keys(job, keys, packed, RS_KEY_BYTES);
  return keys;
}

static void withdraw_keys(struct rs_job *job, struct rs_segment *segment) {
  struct rs_key *keys = segment->keys;
  if (!keys) return;
  /* A network that is being closed looks at every segment's keys, under its lock. */
  rs_network_freeze(job);
  for (int i = 0; i < job->settings.proxy_threads; i++) rs_net_forget(rs_net_at(job, i), &keys[i]);
  segment->keys = NULL;
  for (int i = 0; i < job->settings.proxy_threads; i++) {
    rs_net_thaw(rs_net_at(job, i));
    free(keys[i].packed);
  }
  free(keys);
}

bool rs_network_enroll_alone(struct rs_job *job, struct rs_segment *region, char *packed) {
  if (!job->network->addresses || !rs_net_has_rdma(rs_host_net(job), job->pe, rs_address_in(RS_TEAM_TABLE, 0)))
    return false;
  const size_t nets = (size_t)job->settings.proxy_threads;
  size_t longest = 0;
  RS_AUTO_FREE char *own = rs_allocate(nets, RS_ADDRESS_BYTES);
  give_room_for_keys(job, region);
  if (!enroll_own(job, region, own, &longest) || longest > RS_KEY_BYTES) {
    if (longest > RS_KEY_BYTES)
      rs_warn(
          "the network's key has %zu bytes, so between nodes the CPU copies this buffer; name fewer devices in "
          "ROC_SHMEM_NIC",
          longest);
    return withdraw_keys(job, region), false;
  }
  for (size_t i = 0; i < nets; i++) memcpy(packed + i * RS_KEY_BYTES, own + i * RS_ADDRESS_BYTES, RS_KEY_BYTES);
  fill_keys(job, region->keys, packed, RS_KEY_BYTES);
  return true;
}

enum rs_status rs_network_enroll(const struct rs_group *group, struct rs_segment *const *segments) {
  struct rs_job *job = group->job;
  if (!job->network->addresses) return RS_OK;
  const size_t nets = (size_t)job->settings.proxy_threads;
  size_t longest = 0, stride;
  for (int rank = 0; rank < group->size; rank++) give_room_for_keys(job, segments[rank]);
  RS_AUTO_FREE char *own = rs_allocate(nets, RS_ADDRESS_BYTES);
  const bool has_keys = enroll_own(job, segments[group->rank], own, &longest);
  const bool has_problem = rs_net_worker(rs_host_net(job))->heap_problem.length;
  RS_GATHER(group, char, enrolments, &(char){(char)(has_keys * HAS_KEYS | has_problem * HAS_PROBLEM)});
  warn_of_problem(group, enrolments);
  bool are_any = false;
  for (int rank = 0; rank < group->size; rank++) are_any |= enrolments[rank] & HAS_KEYS;
  if (!are_any) return RS_OK;
  RS_AUTO_FREE char *all = gather_pieces(group, own, nets, longest, &stride);
  if (!all) return rs_status();
  for (size_t rank = 0; rank < (size_t)group->size; rank++)
    if (enrolments[rank] & HAS_KEYS) fill_keys(job, segments[rank]->keys, all + rank * nets * stride, stride);
  return RS_OK;
}

void rs_network_close_segment(struct rs_job *job, struct rs_segment *segment) {
  withdraw_keys(job, segment);
  rs_segment_close(job, segment);
}

void rs_network_forget_region(struct rs_job *job, int pe, rs_address successor) {
  struct rs_segment *known = rs_segment_numbered(job, pe, rs_segment_of(successor));
  if (known && known->is_region && known->address != successor) rs_network_close_segment(job, known);
}

void rs_network_connect(struct rs_job *job) {
  const struct rs_worker *worker = rs_net_worker(rs_host_net(job));
  if (!job->network->addresses || !worker->must_connect_early) return;
  rs_counter answers = 0;
  for (int i = 0; i < job->settings.proxy_threads; i++) rs_net_connect(rs_net_at(job, i), &answers);
  rs_wait_for_counter(job, &answers, NULL, "other PEs to accept a connection");
}

static void for_each_net(struct rs_job *job, void (*act)(struct rs_net *)) {
  for (int i = 0; i < job->settings.proxy_threads; i++) act(rs_net_at(job, i));
}

void rs_network_take_pulse(struct rs_job *job) { for_each_net(job, rs_net_take_pulse); }
void rs_network_freeze(struct rs_job *job) { for_each_net(job, rs_net_freeze); }
void rs_network_abandon(struct rs_job *job) { for_each_net(job, rs_net_abandon); }
void rs_network_begin_closing(struct rs_job *job) { for_each_net(job, rs_net_begin_closing); }

/* Closing a socket can discard what the peer has not yet read. Earlier requests were read before the last barrier;
 * that barrier's own are acknowledged before their receiver can leave it. */
void rs_network_drain(struct rs_job *job) {
  struct rs_net *net = rs_host_net(job);
  for (struct rs_wait wait = {.job = job, .subject = "other PEs to take in the last barrier"}; !rs_net_is_drained(net);)
    rs_wait_pause(&wait);
  /* Our acknowledgements may be waiting for a connection. */
  for (const uint64_t start = rs_now(); rs_net_has_backlog(net) && rs_now() - start < 2 * RS_SECOND;)
    if (!rs_net_progress(net, true)) rs_sleep(50 * RS_MICROSECOND);
}

void rs_network_close(struct rs_job *job) {
  for_each_net(job, rs_net_close);
  free(job->network->addresses);
}
