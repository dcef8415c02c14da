/* What init chose: the heap, each PE's place, and the route between each pair of PEs. */
#include <stdlib.h>

#include "common/job.h"
#include "host/collectives/collective.h"
#include "host/memory/memory.h"
#include "host/topology/adapter.h"
#include "host/topology/topology.h"
#include "tools/info.h"
#include "tools/report.h"
#include "transport/atomics.h"
#include "transport/local/gpu.h"
#include "transport/network.h"

static struct rs_job *const job = &rs_default_job;

enum route route_between(int from, int to) {
  return from == to ? ROUTE_SELF : job->peers[from].node == job->peers[to].node ? ROUTE_IPC : ROUTE_NETWORK;
}

const char *name_of_route(enum route route) {
  return route == ROUTE_NETWORK ? rs_network_driver(job)->name : route == ROUTE_IPC ? "ipc" : "self";
}

bool every_pe_has_gpu(void) {
  for (int pe = 0; pe < job->n_pes; pe++)
    if (!*job->topology->places[pe].bus_id) return false;
  return true;
}

static const char *reason_for_route(int from, int to) {
  const int64_t per_node = job->settings.pes_per_node;
  if (route_between(from, to) == ROUTE_IPC) return "they share a host and have mapped each other's memory";
  if (job->peers[from].host != job->peers[to].host) return "they are on different hosts";
  if (per_node > 0 && from / per_node != to / per_node) return "ROC_SHMEM_PES_PER_NODE puts them on different nodes";
  if (job->settings.no_ipc && rs_spans_hosts(job)) return "ROC_SHMEM_DISABLE_MIXED_IPC is set";
  return "they share a host, but one could not map the memory of its node, and has said why";
}

/* A job that has opened no network shows what one would find. */
static struct rs_text own_transports(void) {
  if (rs_net_is_open(rs_host_net(job))) return rs_net_worker(rs_host_net(job))->transports;
  const struct rs_text devices = *job->settings.nic || job->n_pes > 1 ? rs_network_devices(job) : (struct rs_text){0};
  struct rs_worker *worker =
      rs_network_driver(job)->open(job, &(struct rs_worker_options){.devices = devices.length ? devices.chars : NULL});
  const struct rs_text transports = worker->transports;
  worker->driver->close(worker);
  return transports;
}

static void describe_pes(void) {
  const struct rs_text mine = own_transports();
  struct rs_text *transports = rs_team_allgather(rs_world(job), &mine, sizeof mine);
  report_begin_table("pes");
  for (int pe = 0; pe < job->n_pes; pe++) {
    report_begin_row();
    report_number("pe", pe);
    report_text("host", "%s", job->topology->places[pe].host_name);
    report_text("gpu", "%s", job->topology->places[pe].bus_id);
    report_text("ucx_transports", "%s", rs_network_is_ucx(job) ? transports[pe].chars : "");
    if (!rs_network_is_ucx(job)) report_text("ofi_provider", "%s", transports[pe].chars);
    report_end_row();
  }
  report_end_table();
  free(transports);
}

/* What carries a route. Only the PE at its start can tell. */
struct carrier {
  char name[16];
};

static const char *carrier_to(int pe) {
  if (!rs_is_mapped(job, pe)) return rs_net_has_rdma(rs_host_net(job), pe, RS_HEAP) ? "RDMA" : "messages";
  if (!job->gpu->holds_heap) return "host memory";
  return link_between(job->topology->places[job->pe].bus_id, job->topology->places[pe].bus_id);
}

static void describe_routes_from(int from, const struct carrier *carriers) {
  for (int first = 0, last; first < job->n_pes; first = last + 1) {
    last = first;
    if (first == from) continue;
    while (last + 1 < job->n_pes && last + 1 != from && !strcmp(carriers[last + 1].name, carriers[first].name) &&
           !strcmp(reason_for_route(from, last + 1), reason_for_route(from, first)))
      last++;
    report_begin_row();
    report_number("from", from);
    report_range("to", first, last);
    report_text("route", "%s", name_of_route(route_between(from, first)));
    report_text("over", "%s", carriers[first].name);
    report_text("why", "%s", reason_for_route(from, first));
    report_end_row();
  }
}

static void describe_routes(void) {
  const size_t n_pes = (size_t)job->n_pes;
  struct carrier *mine = rs_allocate(n_pes, sizeof *mine);
  for (int pe = 0; pe < job->n_pes; pe++) snprintf(mine[pe].name, sizeof mine->name, "%s", carrier_to(pe));
  struct carrier *all = rs_team_allgather(rs_world(job), mine, n_pes * sizeof *mine);
  report_begin_table("routes");
  for (int from = 0; from < job->n_pes; from++) describe_routes_from(from, all + (size_t)from * n_pes);
  report_end_table();
  free(all);
  free(mine);
}

void describe_job(void) {
  report_number("n_pes", job->n_pes);
  report_number("nodes", job->topology->nodes);
  report_text("heap", "%s", job->gpu->holds_heap ? "device" : "host");
  report_number("heap_bytes", (long long)job->heap.bytes);
  report_text("atomics_by", "%s", rs_atomics_agent(job));
  describe_pes();
  describe_routes();
}
