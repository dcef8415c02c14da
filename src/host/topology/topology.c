#include "host/topology/topology.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/thread.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/launchers/launcher.h"
#include "host/topology/gpu_open.h"
#include "host/topology/smi.h"
#include "transport/ipc.h"
#include "transport/local/gpu.h"

struct greeting {
  struct rs_settings settings;
  uint64_t key;
  char machine[112];
  uint64_t pid_space, net_space;
  bool wants_gpu, is_default;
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
static void assign_hosts(struct rs_job *job, const struct greeting *greetings) {
  bool has_warned = false;
  for (int pe = 0; pe < job->n_pes; pe++) {
    const struct greeting *own = &greetings[pe];
    int host = pe, walled_off = -1;
    for (int other = pe - 1; other >= 0 && host == pe; other--) {
      if (strcmp(greetings[other].machine, own->machine) != 0) continue;
      if (greetings[other].pid_space == own->pid_space || greetings[other].net_space == own->net_space)
        host = job->peers[other].host;
      else
        walled_off = other;
    }
    job->peers[pe].host = host;
    if (host != pe || walled_off < 0 || has_warned) continue;
    has_warned = true;
    if (pe == job->pe)
      rs_warn(
          "PE %d is on this machine, but in other PID and network namespaces, so the two cannot share memory and will "
          "use the network; have their containers share both",
          walled_off);
  }
}

static void assign_nodes(struct rs_job *job) {
  int64_t per_node = job->settings.pes_per_node;
  if (job->settings.no_ipc && rs_spans_hosts(job)) per_node = 1;
  for (int pe = 0; pe < job->n_pes; pe++) {
    int node = per_node > 0 ? (int)(pe / per_node * per_node) : job->peers[pe].host;
    while (job->peers[node].host != job->peers[pe].host) node++;
    job->peers[pe].node = node;
  }
}

static bool shares_host(struct rs_job *job, int pe) { return job->peers[pe].host == job->peers[job->pe].host; }

static void read_bus_id(int device, char bus_id[16]) {
  RS_HIP(hipDeviceGetPCIBusId(bus_id, 16, device));
  for (char *c = bus_id; *c; c++) *c = (char)tolower(*c);
}

struct candidate {
  char bus_id[16];
  int numa_node;
};

/* Deals the host's GPUs out to its PEs in order: each takes a least used one, on its own NUMA node if it can. */
static int deal_gpus(struct rs_job *job, const struct candidate *candidates) {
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
  for (int pe = 0; pe <= job->pe; pe++) {
    if (!shares_host(job, pe)) continue;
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
static int bound_numa_node(struct rs_job *job) {
  cpu_set_t bound;
  unsigned core, node;
  if (sched_getaffinity(0, sizeof bound, &bound) != 0 || CPU_COUNT(&bound) == job->cores) return -2;
  return syscall(SYS_getcpu, &core, &node, NULL) == 0 ? (int)node : -2;
}

/* The default job may come before the program has chosen, and then chooses for it. */
static enum rs_status choose_gpu(struct rs_job *job, bool by_rank, int *chosen) {
  struct candidate mine = {.numa_node = bound_numa_node(job)};
  int device = 0;
  if (rs_gpu_count()) {
    RS_HIP(hipGetDevice(&device));
    read_bus_id(device, mine.bus_id);
  }
  RS_GATHER(rs_bootstrap_group(job), struct candidate, candidates, &mine);
  /* HIP cannot say whether the program has chosen. PEs that all sit on the first of several GPUs have not. */
  bool is_unchosen = rs_is_default(job) && device == 0 && rs_gpu_count() > 1 && job->host_pes > 1;
  for (int pe = 0; pe < job->n_pes; pe++)
    is_unchosen &= !shares_host(job, pe) || !strcmp(candidates[pe].bus_id, mine.bus_id);
  if (job->settings.gpu >= rs_gpu_count())
    return RS_FAILURE("ROC_SHMEM_GPU is %d, but HIP finds %d GPUs", (int)job->settings.gpu, rs_gpu_count());
  /* Under torchrun a program may call torch.cuda.set_device(LOCAL_RANK) after init, and must find the library there. */
  int local_rank = !is_unchosen ? -1 : by_rank ? 0 : rs_launcher_number("LOCAL_RANK");
  for (int pe = 0; is_unchosen && by_rank && pe < job->pe; pe++)
    local_rank += job->peers[pe].node == job->peers[job->pe].node;
  if (job->settings.gpu >= 0)
    device = (int)job->settings.gpu;
  else if (local_rank >= 0)
    device = local_rank % rs_gpu_count();
  else if (is_unchosen)
    device = deal_gpus(job, candidates);
  *chosen = rs_gpu_count() ? device : RS_NO_GPU;
  return rs_status();
}

void rs_count_nodes(struct rs_job *job) {
  int *locals = rs_allocate((size_t)job->n_pes, sizeof *locals);
  job->topology->nodes = job->topology->most_locals = 0;
  for (int pe = 0; pe < job->n_pes; pe++) {
    job->topology->nodes += job->peers[pe].node == pe;
    if (++locals[job->peers[pe].node] > job->topology->most_locals) job->topology->most_locals++;
  }
  free(locals);
}

static enum rs_status greet(struct rs_job *job, bool wants_gpu) {
  struct greeting mine;
  memset(&mine, 0, sizeof mine);
  mine.settings = job->settings;
  mine.wants_gpu = wants_gpu;
  mine.is_default = rs_is_default(job);
  rs_bootstrap_secret(&mine.key, sizeof mine.key);
  name_machine(mine.machine, sizeof mine.machine);
  mine.pid_space = rs_namespace_of("pid");
  mine.net_space = rs_namespace_of("net");
  RS_GATHER(rs_bootstrap_group(job), struct greeting, greetings, &mine);
  job->key = greetings[0].key;
  if (greetings[0].is_default != mine.is_default)
    return RS_FAILURE("PE 0 gives this id to %s; all ranks must give it to the same call",
                      mine.is_default ? "job_create" : "init_attr");
  RS_TRY(rs_settings_compare(&job->settings, &greetings[0].settings, 0));
  assign_hosts(job, greetings);
  for (int pe = 0; pe < job->n_pes; pe++) {
    job->host_pes += shares_host(job, pe);
    job->topology->wants_gpus |= greetings[pe].wants_gpu;
  }
  return RS_OK;
}

enum rs_status rs_topology_discover(struct rs_job *job, bool wants_gpu, bool by_rank) {
  struct rs_topology *topology = RS_JOB_NEW(job, job->topology);
  job->cores = rs_usable_cores();
  rs_segments_open(job);
  RS_TRY(greet(job, wants_gpu));
  assign_nodes(job);
  rs_count_nodes(job);
  int device = RS_NO_GPU;
  if (topology->wants_gpus) RS_TRY(choose_gpu(job, by_rank, &device));
  if (device != RS_NO_GPU && job->settings.gpu != RS_NO_GPU) RS_TRY(rs_gpu_open(job, device));
  struct rs_place place = {.is_coherent = job->gpu->is_coherent,
                           .is_visible = job->gpu->is_visible,
                           .compute_units = job->gpu->compute_units};
  gethostname(place.host_name, sizeof place.host_name - 1);
  if (job->gpu->is_open) read_bus_id(job->gpu->device, place.bus_id);
  RS_GATHER(rs_bootstrap_group(job), struct rs_place, places, &place);
  topology->places =
      memcpy(rs_job_allocate(job, (size_t)job->n_pes, sizeof place), places, (size_t)job->n_pes * sizeof place);
  topology->numa_node = job->gpu->is_open ? rs_smi_numa_node(place.bus_id) : -1;
  for (int pe = 0; pe < job->n_pes; pe++)
    job->peers[pe].has_discrete_gpu = *places[pe].bus_id && !places[pe].is_coherent;
  return RS_OK;
}

static const char *bus_id_of(struct rs_job *job, int pe) { return job->topology->places[pe].bus_id; }

int rs_gpu_sharers(struct rs_job *job) {
  int sharers = 0;
  for (int pe = 0; pe < job->n_pes; pe++)
    sharers += shares_host(job, pe) && !strcmp(bus_id_of(job, pe), bus_id_of(job, job->pe));
  return sharers;
}

bool rs_links_carry_bitwise_atomics(struct rs_job *job) {
  if (job->gpu->is_coherent) return true;
  bool carried = job->gpu->holds_heap;
  for (int pe = 0; pe < job->n_pes && carried; pe++)
    carried = !rs_is_mapped(job, pe) || rs_smi_link(bus_id_of(job, job->pe), bus_id_of(job, pe)) >= RS_LINK_XGMI;
  return carried;
}
