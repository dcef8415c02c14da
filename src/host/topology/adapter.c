#include "host/topology/adapter.h"

#include <stdlib.h>

#include "common/job.h"
#include "common/loader.h"
#include "host/topology/ports.h"
#include "host/topology/topology.h"
#include "transport/local/gpu.h"
#include "transport/network.h"

#define SYSFS "/sys"

struct choice {
  struct rs_text devices, description;
};

static bool port_for_gpu(struct rs_job *job, __typeof__(rs_port_choose) *rule, struct rs_port *port) {
  const char **gpus = rs_allocate((size_t)job->pe + 1, sizeof *gpus);
  int count = 0;
  for (int pe = 0; pe <= job->pe; pe++)
    if (job->peers[pe].host == job->peers[job->pe].host && *job->topology->places[pe].bus_id)
      gpus[count++] = job->topology->places[pe].bus_id;
  const bool is_found = count && rule(SYSFS, gpus, count, port);
  free(gpus);
  return is_found;
}

static struct choice choose_between_hosts(struct rs_job *job) {
  struct choice choice = {0};
  struct rs_port port;
  const bool is_ucx = rs_network_is_ucx(job);
  const char *library = is_ucx ? "UCX" : "libfabric";
  if (is_ucx && !rs_transports_allow_rdma(rs_getenv("UCX_TLS"))) {
    rs_text_add(&choice.description, "left to UCX, since UCX_TLS=%s rules out RDMA", rs_getenv("UCX_TLS"));
  } else if (!job->gpu->is_open) {
    rs_text_add(&choice.description, "left to %s, since this PE uses no GPU", library);
  } else if (!is_ucx && port_for_gpu(job, rs_port_choose_slingshot, &port)) {
    rs_text_add(&choice.devices, "%s", port.name);
    rs_text_add(&choice.description, "%s (Slingshot)", port.name);
  } else if (!port_for_gpu(job, rs_port_choose, &port)) {
    rs_text_add(&choice.description, "left to %s, since no RDMA port is active", library);
  } else {
    rs_text_add(&choice.devices, "%s", port.name);
    choice.description = rs_text_of_port(&port);
  }
  return choice;
}

static struct choice choose(struct rs_job *job) {
  struct choice choice = {0};
  if (*job->settings.nic) {
    /* AMD's variable names an adapter without its port. */
    struct rs_port port;
    const bool is_port = rs_port_find(SYSFS, job->settings.nic, &port);
    rs_text_add(&choice.devices, "%s", is_port ? port.name : job->settings.nic);
    rs_text_add(&choice.description, "%s, from ROC_SHMEM_NIC",
                is_port ? rs_text_of_port(&port).chars : job->settings.nic);
  } else if (rs_network_is_ucx(job) && rs_getenv("UCX_NET_DEVICES")) {
    rs_text_add(&choice.description, "%s, from UCX_NET_DEVICES", rs_getenv("UCX_NET_DEVICES"));
  } else if (rs_spans_hosts(job)) {
    choice = choose_between_hosts(job);
  } else {
    rs_text_add(&choice.devices, "lo");
    rs_text_add(&choice.description, "lo, since the job is on one host; between hosts, %s",
                choose_between_hosts(job).description.chars);
  }
  return choice;
}

struct rs_text rs_network_devices(struct rs_job *job) {
  return choose(job).devices;
}
struct rs_text rs_adapter_describe(struct rs_job *job) {
  return choose(job).description;
}

struct rs_text rs_adapter_problem(struct rs_job *job) {
  struct rs_text problem = {0};
  const struct rs_text ports = rs_ports_not_active(SYSFS, job->settings.nic);
  if (ports.length)
    rs_text_add(&problem, "ROC_SHMEM_NIC is \"%s\", but %s; name an active port, or unset it", job->settings.nic,
                ports.chars);
  return problem;
}
