#include "transport/network.h"

#include <glob.h>
#include <stdlib.h>

#include "common/settings.h"
#include "transport/net/wait.h"
#include "transport/route.h"

#ifdef RS_HAS_OFI
/* UCX would use Slingshot and EFA as plain Ethernet. Asking libfabric itself would add tenths of a second to init. */
static bool has_adapter_for_ofi(void) {
  glob_t found;
  if (glob("/sys/{class/cxi/cxi*,bus/pci/drivers/efa/*:*}", GLOB_BRACE | GLOB_NOSORT, NULL, &found) != 0) return false;
  globfree(&found);
  return true;
}

const struct rs_driver *rs_network_driver(void) {
  if (rs_settings.network != RS_NETWORK_AUTO)
    return rs_settings.network == RS_NETWORK_OFI ? &rs_ofi_driver : &rs_ucx_driver;
  return rs_spans_hosts() && has_adapter_for_ofi() ? &rs_ofi_driver : &rs_ucx_driver;
}
#else
const struct rs_driver *rs_network_driver(void) {
  if (rs_settings.network == RS_NETWORK_OFI)
    rs_fatal("ROC_SHMEM_NETWORK is ofi, but this build has only ucx; install libfabric-dev and build it again");
  return &rs_ucx_driver;
}
#endif

/* Only hosts can differ: the setting itself has been compared. */
static void agree_on_driver(void *(*gather)(const void *, size_t)) {
  if (rs_settings.network != RS_NETWORK_AUTO || !rs_spans_hosts()) return;
  char mine[8] = {0};
  snprintf(mine, sizeof mine, "%s", rs_network_driver()->name);
  char(*all)[sizeof mine] = gather(mine, sizeof mine);
  for (int pe = 0; pe < rs_job.n_pes; pe++)
    if (strcmp(all[pe], mine) != 0)
      rs_fatal("this host's adapters call for the network %s, but those of PE %d for %s; set ROC_SHMEM_NETWORK", mine,
               pe, all[pe]);
  free(all);
}

static void open_net(int number, const char *devices, void *(*gather)(const void *, size_t)) {
  struct rs_net *net = rs_net_at(number);
  const struct rs_span address = rs_net_open(net, number, rs_network_driver(), devices);
  size_t *sizes = gather(&address.bytes, sizeof address.bytes), largest = 0;
  for (int pe = 0; pe < rs_job.n_pes; pe++) largest = rs_max(largest, sizes[pe]);
  char *padded = memcpy(rs_allocate(1, largest), address.base, address.bytes);
  rs_net_meet(net, gather(padded, largest), largest);
  free(padded);
  free(sizes);
  free(address.base);
}

/* The first PE that has a problem speaks for all. */
static void warn_of_heap_problem(const struct rs_worker *worker) {
  int first = 0;
  while (first < rs_job.n_pes && !rs_address_of(worker, first)->has_heap_problem) first++;
  /* Inside one host, with no adapter, the CPU would copy the data anyway. */
  const bool matters = rs_wants_rdma(worker->has_adapter) || rs_spans_hosts();
  if (first == rs_job.pe && matters) rs_warn("%s", worker->heap_problem.chars);
}

void rs_network_open(const char *devices, void *(*gather)(const void *mine, size_t bytes)) {
  rs_library_route.outstanding.net = rs_urgent_route.outstanding.net = rs_host_net();
  if (rs_job.n_pes == 1) return;
  agree_on_driver(gather);
  for (int i = 0; i < rs_settings.proxy_threads; i++) open_net(i, devices, gather);
  warn_of_heap_problem(rs_net_worker(rs_host_net()));
}

static void describe_connecting(const void *unused, struct rs_text *text) {
  (void)unused;
  rs_text_add(text, "other PEs to accept a connection");
}

void rs_network_connect(void) {
  const struct rs_worker *worker = rs_net_worker(rs_host_net());
  if (!worker || !worker->must_connect_early) return;
  rs_counter answers = 0;
  for (int i = 0; i < rs_settings.proxy_threads; i++) rs_net_connect(rs_net_at(i), &answers);
  rs_wait_for_counter(&answers, describe_connecting, NULL);
}

static void for_each_net(void (*act)(struct rs_net *)) {
  for (int i = 0; i < rs_settings.proxy_threads; i++) act(rs_net_at(i));
}

void rs_network_take_pulse(void) { for_each_net(rs_net_take_pulse); }
void rs_network_freeze(void) { for_each_net(rs_net_freeze); }
void rs_network_abandon(void) { for_each_net(rs_net_abandon); }
void rs_network_begin_closing(void) { for_each_net(rs_net_begin_closing); }

static void describe_drain(const void *unused, struct rs_text *text) {
  (void)unused;
  rs_text_add(text, "other PEs to take in the last barrier");
}

/* Closing a socket can discard what the peer has not yet read. Earlier requests were read before the last barrier;
 * that barrier's own are acknowledged before their receiver can leave it. */
void rs_network_drain(void) {
  struct rs_net *net = rs_host_net();
  for (struct rs_wait wait = {.describe = describe_drain}; !rs_net_is_drained(net);) rs_wait_pause(&wait);
  /* Our acknowledgements may be waiting for a connection. */
  for (const uint64_t start = rs_now(); rs_net_has_backlog(net) && rs_now() - start < 2 * RS_SECOND;)
    if (!rs_net_progress(net, true)) rs_sleep(50 * RS_MICROSECOND);
}

void rs_network_close(void) {
  for_each_net(rs_net_close);
  rs_outstanding_destroy(&rs_library_route.outstanding);
  rs_outstanding_destroy(&rs_urgent_route.outstanding);
}
