#include "host/topology/topology.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/settings.h"
#include "common/thread.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/launchers/launcher.h"
#include "host/topology/gpu_open.h"
#include "host/topology/smi.h"
#include "transport/ipc.h"
#include "transport/local/gpu.h"

struct rs_topology rs_topology;

struct greeting {
  struct rs_settings settings;
  uint64_t key;
  char machine[112];
  uint64_t pid_space, net_space;
  bool wants_gpu;
};

static void name_machine(char *machine, size_t room) {
  char host[64] = "", boot[40] = "";
  gethostname(host, sizeof host - 1);
  FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
  if (file && !fgets(boot, sizeof boot, file)) boot[0] = '\0';
  if (file) fclose(file);
  snprintf(machine, room, "%s %s", host, boot);
}

/* Descriptors pass through /proc inside a PID namespace, and over a socket inside a network namespace. */
static void assign_hosts(const struct greeting *greetings) {
  bool has_warned = false;
  for (int pe = 0; pe < rs_job.n_pes; pe++) {
    const struct greeting *own = &greetings[pe];
    int host = pe, walled_off = -1;
    for (int other = pe - 1; other >= 0 && host == pe; other--) {
      if (strcmp(greetings[other].machine, own->machine) != 0) continue;
      if (greetings[other].pid_space == own->pid_space || greetings[other].net_space == own->net_space)
        host = rs_peers[other].host;
      else
        walled_off = other;
    }
    rs_peers[pe].host = host;
    if (host != pe || walled_off < 0 || has_warned) continue;
    has_warned = true;
    if (pe == rs_job.pe)
      rs_warn(
          "PE %d is on this machine, but in other PID and network namespaces, so the two cannot share memory and will "
          "use the network; have their containers share both",
          walled_off);
  }
}

bool rs_has_several_hosts(void) {
  for (int pe = 0; pe < rs_job.n_pes; pe++)
    if (rs_peers[pe].host != 0) return true;
  return false;
}

static void assign_nodes(void) {
  int64_t per_node = rs_settings.pes_per_node;
  if (rs_settings.no_ipc && rs_has_several_hosts()) per_node = 1;
  for (int pe = 0; pe < rs_job.n_pes; pe++) {
    int node = per_node > 0 ? (int)(pe / per_node * per_node) : rs_peers[pe].host;
    while (rs_peers[node].host != rs_peers[pe].host) node++;
    rs_peers[pe].node = node;
  }
}

static bool shares_host(int pe) { return rs_peers[pe].host == rs_peers[rs_job.pe].host; }

static void read_bus_id(int device, char bus_id[16]) {
  RS_HIP(hipDeviceGetPCIBusId(bus_id, 16, device));
  for (char *c = bus_id; *c; c++) *c = (char)tolower(*c);
}

struct candidate {
  char bus_id[16];
  int numa_node;
};

/* Deals the host's GPUs out to its PEs in order: each takes a least used one, on its own NUMA node if it can. */
static int deal_gpus(const struct candidate *candidates) {
  const int count = rs_gpu_count();
  struct {
    int users, numa_node;
  } *gpus = rs_allocate((size_t)count, sizeof *gpus);
  for (int device = 0; device < count; device++) {
    char bus_id[16];
    read_bus_id(device, bus_id);
    gpus[device].numa_node = rs_smi_numa_node(bus_id);
  }
  int best = 0;
  for (int pe = 0; pe <= rs_job.pe; pe++) {
    if (!shares_host(pe)) continue;
    int least = INT_MAX;
    for (int device = 0; device < count; device++) {
      const int cost = 2 * gpus[device].users + (gpus[device].numa_node != candidates[pe].numa_node);
      if (cost < least) least = cost, best = device;
    }
    gpus[best].users++;
  }
  free(gpus);
  return best;
}

/* A PE that is bound to no one NUMA node would get a different GPU from run to run. */
static int bound_numa_node(void) {
  cpu_set_t bound;
  unsigned core, node;
  if (sched_getaffinity(0, sizeof bound, &bound) != 0 || CPU_COUNT(&bound) == rs_job.cores) return -2;
  return syscall(SYS_getcpu, &core, &node, NULL) == 0 ? (int)node : -2;
}

static void choose_gpu(void) {
  struct candidate mine = {.numa_node = bound_numa_node()};
  int device = 0;
  if (rs_gpu_count()) {
    RS_HIP(hipGetDevice(&device));
    read_bus_id(device, mine.bus_id);
  }
  struct candidate *candidates = rs_bootstrap_gather(&mine, sizeof mine);
  /* HIP cannot say whether the program has chosen. PEs that all sit on the first of several GPUs have not. */
  bool is_unchosen = device == 0 && rs_gpu_count() > 1 && rs_job.host_pes > 1;
  for (int pe = 0; pe < rs_job.n_pes; pe++)
    is_unchosen &= !shares_host(pe) || !strcmp(candidates[pe].bus_id, mine.bus_id);
  if (rs_settings.gpu >= rs_gpu_count())
    rs_fatal("ROC_SHMEM_GPU is %d, but HIP finds %d GPUs", (int)rs_settings.gpu, rs_gpu_count());
  /* Under torchrun a program may call torch.cuda.set_device(LOCAL_RANK) after init, and must find the library there. */
  const int local_rank = is_unchosen ? rs_launcher_number("LOCAL_RANK") : -1;
  if (rs_settings.gpu >= 0)
    device = (int)rs_settings.gpu;
  else if (local_rank >= 0)
    device = local_rank % rs_gpu_count();
  else if (is_unchosen)
    device = deal_gpus(candidates);
  free(candidates);
  if (rs_gpu_count()) rs_gpu_open(device);
}

void rs_count_nodes(void) {
  int *locals = rs_allocate((size_t)rs_job.n_pes, sizeof *locals);
  rs_topology.nodes = rs_topology.most_locals = 0;
  for (int pe = 0; pe < rs_job.n_pes; pe++) {
    rs_topology.nodes += rs_peers[pe].node == pe;
    if (++locals[rs_peers[pe].node] > rs_topology.most_locals) rs_topology.most_locals++;
  }
  free(locals);
}

void rs_topology_discover(bool wants_gpu) {
  struct greeting mine;
  memset(&mine, 0, sizeof mine);
  mine.settings = rs_settings;
  mine.wants_gpu = wants_gpu;
  rs_bootstrap_secret(&mine.key, sizeof mine.key);
  name_machine(mine.machine, sizeof mine.machine);
  mine.pid_space = rs_namespace_of("pid");
  mine.net_space = rs_namespace_of("net");
  struct greeting *greetings = rs_bootstrap_gather(&mine, sizeof mine);

  rs_job = (struct rs_job){rs_bootstrap.rank, rs_bootstrap.size, greetings[0].key, rs_usable_cores(), 0};
  rs_settings_compare(&greetings[0].settings, 0);
  rs_peers = rs_allocate((size_t)rs_job.n_pes, sizeof *rs_peers);
  assign_hosts(greetings);
  assign_nodes();
  rs_count_nodes();
  for (int pe = 0; pe < rs_job.n_pes; pe++) {
    rs_job.host_pes += shares_host(pe);
    rs_topology.wants_gpus |= greetings[pe].wants_gpu;
  }
  free(greetings);

  if (rs_topology.wants_gpus) choose_gpu();
  struct rs_place place = {.is_coherent = rs_gpu.is_coherent, .is_visible = rs_gpu.is_visible};
  gethostname(place.host_name, sizeof place.host_name - 1);
  if (rs_gpu.is_open) read_bus_id(rs_gpu.device, place.bus_id);
  rs_topology.places = rs_bootstrap_gather(&place, sizeof place);
  rs_topology.numa_node = rs_gpu.is_open ? rs_smi_numa_node(place.bus_id) : -1;
}

void rs_topology_forget(void) {
  free(rs_topology.places);
  free(rs_peers);
  rs_peers = NULL;
  rs_topology = (struct rs_topology){0};
}

static const char *bus_id_of(int pe) { return rs_topology.places[pe].bus_id; }

int rs_gpu_sharers(void) {
  int sharers = 0;
  for (int pe = 0; pe < rs_job.n_pes; pe++) sharers += shares_host(pe) && !strcmp(bus_id_of(pe), bus_id_of(rs_job.pe));
  return sharers;
}

bool rs_links_carry_bitwise_atomics(void) {
  if (rs_gpu.is_coherent) return true;
  bool carried = rs_gpu.holds_heap;
  for (int pe = 0; pe < rs_job.n_pes && carried; pe++)
    carried = !rs_is_mapped(pe) || rs_smi_link(bus_id_of(rs_job.pe), bus_id_of(pe)) >= RS_LINK_XGMI;
  return carried;
}
