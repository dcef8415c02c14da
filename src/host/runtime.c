/* Init, finalize and exit. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/settings.h"
#include "host/adapter.h"
#include "host/attach.h"
#include "host/bootstrap.h"
#include "host/call.h"
#include "host/collective.h"
#include "host/context.h"
#include "host/device.h"
#include "host/grace.h"
#include "host/heap.h"
#include "host/inspection.h"
#include "host/topology.h"
#include "host/units.h"
#include "host/watchdog.h"
#include "transport/chaos.h"
#include "transport/proxy.h"
#include "transport/route.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int depth;
static pid_t owner; /* the process that the library lives in, as opposed to its forked children */

static void set_phase(enum rs_phase phase) {
  rs_phase = phase;
  rs_fast_path_update();
}

static void open_network(void) {
  if (rs_job.n_pes == 1) return;
  const struct rs_text devices = rs_network_devices();
  const struct rs_span card = rs_net_open(devices.length ? devices.chars : NULL);
  size_t *sizes = rs_bootstrap_gather(&card.bytes, sizeof card.bytes), largest = 0;
  for (int pe = 0; pe < rs_job.n_pes; pe++) largest = rs_max(largest, sizes[pe]);
  char *padded = memcpy(rs_allocate(1, largest), card.base, card.bytes);
  rs_net_meet(rs_bootstrap_gather(padded, largest), largest);
  free(padded);
  free(sizes);
  free(card.base);
}

static void introduce(void) {
  if (rs_job.pe == 0) {
    rs_settings_warn_unknown();
    if (rs_settings.version || rs_settings.info)
      printf(ROC_SHMEM_VENDOR_STRING ", OpenSHMEM %d.%d\n", ROC_SHMEM_MAJOR_VERSION, ROC_SHMEM_MINOR_VERSION);
    if (rs_settings.info) rs_settings_print(stdout);
    fflush(stdout);
  }
  const struct rs_place *place = &rs_topology.places[rs_job.pe];
  rs_debug("host %s, GPU %s, %d of %d PEs on this one of %d nodes, a %s heap of %s, atomics by %s", place->host_name,
           *place->bus_id ? place->bus_id : "none", rs_team_in_slot(RS_SHARED_SLOT)->shape.size, rs_job.n_pes,
           rs_memory.nodes, rs_gpu.holds_heap ? "device" : "host", rs_text_of_size(rs_memory.heap.bytes).chars,
           rs_atomics_agent());
}

static void start(const struct rs_init_options *options) {
  rs_settings_read();
  if (options->unique_id)
    rs_bootstrap_with_id(options->unique_id, options->rank, options->size);
  else
    rs_bootstrap_with_mpi(options->mpi_comm);
  rs_topology_discover(options->uses_hip || rs_units_exist() || rs_settings.heap == RS_HEAP_DEVICE);
  rs_memory_open();
  rs_heap_open();
  rs_grace_allow(options->uses_hip && !rs_settings.chaos);
  rs_teams_open();
  rs_contexts_open();
  open_network();
  rs_proxy_start(rs_topology.numa_node);
  if (rs_topology.wants_gpus) rs_units_attach(true);
  rs_watchdog_start();
  introduce();
  rs_inspection_start();
  /* Nobody may write to a PE that is still getting ready. */
  free(rs_bootstrap_gather(&(char){0}, 1));
  rs_bootstrap.end_of_init();
  set_phase(RS_RUNNING);
}

/* These barriers have a team of their own. On the world's, one PE's finalize would satisfy another's stray barrier. */
static void meet_to_close(void) { rs_team_sync(rs_team_in_slot(RS_CLOSING_SLOT)); }

static void stop_threads(void) {
  rs_watchdog_stop();
  rs_proxy_stop();
}

static void close_network(void) {
  rs_net_begin_closing();
  if (rs_bootstrap.leave) rs_bootstrap.leave();
  meet_to_close();
  rs_net_drain();
  stop_threads();
  rs_net_close();
}

static void stop(void) {
  const bool uses_gpu = rs_gpu.is_open;
  const struct rs_gpu_visit visit = uses_gpu ? rs_gpu_enter() : (struct rs_gpu_visit){0};
  if (rs_device_is_started()) RS_HIP(hipDeviceSynchronize());
  rs_check_agreement(rs_world(), RS_JOINT_FINALIZE, 0, 0, RS_BYTES, 0);
  rs_quiet_all_contexts();
  meet_to_close();
  rs_inspection_finish();
  set_phase(RS_FINALIZED);
  rs_units_detach();
  rs_attachments_close();
  rs_device_release_heaps();
  rs_memory_unmap_heaps();
  close_network();
  rs_chaos_close();
  rs_device_stop();
  rs_contexts_close();
  rs_teams_close();
  rs_heap_close();
  rs_memory_close();
  rs_topology_forget();
  if (uses_gpu) rs_gpu_leave(visit);
  rs_gpu_close();
}

/* A program that returns without finalizing must still serve the others until they are done. Its memory stays, for
 * threads and kernels that are still running. After a failure the launcher ends the others, so nothing is awaited. */
static void at_exit(int status, void *unused) {
  (void)unused;
  if (getpid() != owner) return;
  if (rs_phase == RS_RUNNING) {
    rs_call = "exit";
    if (status == 0) {
      rs_quiet_all_contexts();
      meet_to_close();
      rs_inspection_finish();
      close_network();
    }
    stop_threads();
    set_phase(RS_EXITED);
  }
  if (status == 0) rs_mpi_end();
}

/* Handlers run last-in first, so this is called again after HIP and MPI have registered theirs. */
static void watch_exit(void) {
  owner = getpid();
  on_exit(at_exit, NULL);
}

void roc_shmem_host_init(const char *call, const struct rs_init_options *options) {
  pthread_mutex_lock(&lock);
  rs_call = call;
  if (depth++ == 0) {
    start(options);
    watch_exit();
  }
  rs_call = NULL;
  pthread_mutex_unlock(&lock);
}

void roc_shmem_host_finalize(const char *call) {
  if (rs_has_exited() || rs_phase == RS_FINALIZED) return;
  RS_ENTER(call);
  pthread_mutex_lock(&lock);
  if (--depth == 0)
    stop();
  else
    roc_shmem_host_collective(call, &(struct rs_collective){.kind = RS_BARRIER, .team = RS_TEAM_WORLD});
  pthread_mutex_unlock(&lock);
}

bool roc_shmem_host_initialized(void) { return rs_phase == RS_RUNNING; }

void roc_shmem_host_global_exit(const char *call, int status) {
  rs_call = call;
  if (rs_phase == RS_RUNNING) rs_end_job(status);
  exit(status);
}

/* Programs ask before init in order to choose a GPU. */
static void learn_place(const char *call) {
  pthread_mutex_lock(&lock);
  rs_call = call;
  if (!rs_job.n_pes) {
    rs_mpi_world(&rs_job.pe, &rs_job.n_pes);
    watch_exit();
  }
  rs_call = NULL;
  pthread_mutex_unlock(&lock);
}

int roc_shmem_host_my_pe(const char *call) {
  if (rs_phase == RS_UNSTARTED) learn_place(call);
  return rs_job.pe;
}

int roc_shmem_host_n_pes(const char *call) {
  if (rs_phase == RS_UNSTARTED) learn_place(call);
  return rs_job.n_pes;
}
