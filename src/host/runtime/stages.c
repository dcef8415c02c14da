#include "host/runtime/stages.h"

#include <stdlib.h>

#include "common/limits.h"
#include "common/settings.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/launch.h"
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/collectives/collective.h"
#include "host/collectives/mismatch.h"
#include "host/collectives/teams/schedule.h"
#include "host/collectives/zero_sizes.h"
#include "host/diagnostics/ending.h"
#include "host/diagnostics/inspection.h"
#include "host/diagnostics/postmortem.h"
#include "host/diagnostics/quarantine.h"
#include "host/diagnostics/watchdog.h"
#include "host/gpu/device.h"
#include "host/gpu/streams.h"
#include "host/gpu/units.h"
#include "host/hooks.h"
#include "host/memory/attach.h"
#include "host/memory/globals.h"
#include "host/memory/heap/grace.h"
#include "host/memory/heap/heap.h"
#include "host/memory/memory.h"
#include "host/memory/slots.h"
#include "host/rma/context.h"
#include "host/runtime/exit.h"
#include "host/runtime/nesting.h"
#include "host/topology/adapter.h"
#include "host/topology/gpu_open.h"
#include "host/topology/topology.h"
#include "transport/atomics.h"
#include "transport/chaos.h"
#include "transport/local/gpu.h"
#include "transport/network.h"
#include "transport/proxy/proxy.h"
#include "transport/route.h"

static void (*other_bootstrap)(void);
static bool has_tables; /* of the heap, the teams and the contexts */

void rs_runtime_use_bootstrap(void (*start)(void)) { other_bootstrap = start; }

static void set_phase(enum rs_phase phase) {
  rs_phase = phase;
  rs_fast_path_update();
}

static void open_network(void) {
  const bool is_needed = rs_job.n_pes > 1;
  const struct rs_text none = {0}, devices = is_needed ? rs_network_devices() : none;
  const struct rs_text problem = is_needed ? rs_adapter_problem() : none;
  if (problem.length) rs_warn("%s", problem.chars);
  rs_network_open(devices.length ? devices.chars : NULL, rs_bootstrap_gather);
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
           rs_topology.nodes, rs_gpu.holds_heap ? "device" : "host", rs_text_of_size(rs_memory.heap.bytes).chars,
           rs_atomics_agent());
  if (!rs_globals_are_shared()) rs_debug("the globals are not on shared pages; other PEs reach them through the proxy");
}

/* MPI makes files of shared memory too, and would die of SIGXFSZ without a word. Any limit that it would meet is below
 * this least size of the control segment. */
static void check_file_size_limit(void) {
  const size_t least = (size_t)(rs_settings.max_teams + RS_CACHED_SETS) * sizeof(struct rs_host_slot);
  if (rs_file_size_is_allowed(least)) return;
  rs_fatal(
      "ulimit -f is %s, and shared memory counts as files: init needs one of more than %s, and one of more than %s if "
      "the heap is in host memory; raise ulimit -f",
      rs_text_of_size(rs_file_size_limit()).chars, rs_text_of_size(least).chars,
      rs_text_of_size((size_t)rs_settings.heap_size).chars);
}

void rs_job_prepare(void) {
  rs_globals_try_to_move();
  rs_settings_read();
  check_file_size_limit();
  rs_init_watch_start();
}

static void find_peers(const struct rs_init_request *request) {
  const struct rs_init_options *options = &request->options;
  if (options->unique_id) {
    rs_bootstrap_with_id(options->unique_id, options->rank, options->size);
    rs_nesting_note_id(options->unique_id);
  } else if (other_bootstrap) {
    other_bootstrap();
  } else if (rs_bootstrap_from_launch(request->names_job ? options->mpi_comm : NULL, request->wants_thread_multiple)) {
    rs_nesting_note_communicator(options->mpi_comm);
  } else {
    rs_nesting_note_launch();
  }
}

/* These barriers have a team of their own. On the world's, one PE's finalize would satisfy another's stray barrier. */
static void meet_to_close(void) { rs_team_sync(rs_team_in_slot(RS_CLOSING_SLOT)); }

/* This comes after the last gather, since only from then on is a peer's death heard of during a wait for the network.
 */
static void connect_network(void) {
  if (!rs_failures_return()) return;
  rs_network_connect();
  meet_to_close();
}

void rs_job_start(const struct rs_init_request *request) {
  const struct rs_init_options *options = &request->options;
  rs_hooks = (struct rs_hooks){.attach_units = rs_units_attach,
                               .end_grace = rs_grace_end,
                               .publish_team = rs_device_publish_team,
                               .is_done_with_team = rs_device_is_done_with_team,
                               .withdraw_team = rs_device_withdraw_team,
                               .atomic_by_gpu = rs_device_atomic,
                               .layout_by_gpu = rs_layout_move_by_gpu,
                               .end_for_mismatch = rs_end_for_mismatch};
  rs_bootstrap = (struct rs_bootstrap){0};
  rs_failure_forget();
  rs_job_prepare();
  rs_nesting_begin();
  find_peers(request);
  rs_init_watch_step("finding the PEs' hosts and GPUs");
  rs_topology_discover(options->uses_hip || rs_units_exist() || rs_settings.heap == RS_HEAP_DEVICE);
  rs_init_watch_step("making and mapping the heaps");
  const size_t device_slot_bytes = rs_slots_plan(rs_schedule_inboxes(rs_job.n_pes, rs_topology.most_locals));
  rs_memory_open(device_slot_bytes, rs_slots.control_bytes);
  rs_quarantine_prepare();
  rs_heap_open();
  rs_zero_sizes_forget();
  rs_grace_allow(options->uses_hip && !rs_program_router()->holds_back);
  rs_teams_open();
  rs_contexts_open();
  has_tables = true;
  rs_init_watch_step("opening the network");
  open_network();
  rs_proxy_start(rs_topology.numa_node, rs_program_router(), &rs_direct_router, rs_check_posted);
  rs_init_watch_step("readying the GPUs and the library's threads");
  if (rs_topology.wants_gpus) rs_units_attach_at_init();
  rs_watchdog_start();
  introduce();
  rs_inspection_start();
  rs_checker_open();
  /* Nobody may write to a PE that is still getting ready. */
  free(rs_bootstrap_gather(&(char){0}, 1));
  rs_bootstrap.end_of_init();
  if (!options->unique_id) rs_launch_note_start();
  rs_init_watch_stop();
  connect_network();
  set_phase(RS_RUNNING);
}

static void stop_threads(void) {
  rs_watchdog_stop();
  rs_proxy_stop();
}

static void leave_bootstrap(void) {
  if (rs_bootstrap.leave) rs_bootstrap.leave();
  rs_bootstrap.leave = NULL;
}

/* The bootstrap is left last, so that no PE waits for one that dies in the last barrier. */
static void close_network(void) {
  rs_network_begin_closing();
  meet_to_close();
  rs_network_drain();
  stop_threads();
  rs_network_close();
  /* A cause that is still on its way could not come later. */
  if (rs_failure_cause()) rs_mpi_forsake();
  leave_bootstrap();
}

/* A PE that is failing must not take the place of another call on the world team. */
static void agree_to_finalize(void) {
  if (!rs_failing_status) rs_check_agreement(rs_world(), RS_JOINT_FINALIZE, 0, 0, RS_BYTES, 0);
}

static void finish_together(void) {
  rs_quiet_all_contexts();
  meet_to_close();
  rs_checker_close();
  rs_inspection_finish();
}

/* Needs nothing of HIP. */
void rs_job_stop_for_good(bool waits_for_others) {
  if (waits_for_others) {
    finish_together();
    close_network();
  } else {
    rs_checker_is_running = false;
    rs_postmortem_write();
    rs_postmortem_stop();
    stop_threads();
  }
  set_phase(RS_EXITED);
}

static void unmap_heaps(void) {
  rs_units_detach();
  if (has_tables) rs_attachments_close();
  rs_device_release_heaps();
  rs_memory_unmap_heaps();
}

/* Each of these allows for an init that did not get as far. */
static void free_the_rest(void) {
  rs_chaos_close();
  rs_proxy_close_rings();
  rs_device_stop();
  if (has_tables) {
    rs_contexts_close();
    rs_active_sets_close();
    rs_teams_close();
    rs_heap_close();
  }
  has_tables = false;
  rs_quarantine_forget();
  rs_memory_close();
  rs_topology_forget();
  rs_nesting_end();
}

void rs_job_undo_start(const char *cause) {
  rs_init_watch_stop();
  struct rs_text news = {0};
  rs_text_add(&news, "PE %d could not start: %s", rs_job.pe, cause);
  void (*announce)(int, const char *) = rs_failure.announce;
  if (announce) announce(rs_job.pe, news.chars);
  rs_failure_record(RS_NO_PE, cause);
  rs_mpi_forsake();
  stop_threads();
  rs_checker_close();
  rs_inspection_abandon();
  leave_bootstrap();
  rs_network_close();
  unmap_heaps();
  free_the_rest();
  rs_gpu_close();
}

void rs_job_stop(void) {
  /* HIP's own exit handlers may have run before the destructor that is finalizing. */
  if (rs_is_exiting() && rs_gpu.is_open && rs_hip_tried(hipDeviceSynchronize()) != hipSuccess) {
    agree_to_finalize();
    rs_job_stop_for_good(true);
    return;
  }
  const bool uses_gpu = rs_gpu.is_open;
  const struct rs_gpu_visit visit = uses_gpu ? rs_gpu_enter() : (struct rs_gpu_visit){0};
  if (rs_device_is_started()) RS_HIP(hipDeviceSynchronize());
  agree_to_finalize();
  finish_together();
  set_phase(RS_FINALIZED);
  unmap_heaps();
  close_network();
  free_the_rest();
  if (uses_gpu) rs_gpu_leave(visit);
  rs_gpu_close();
}
