#include "host/runtime/lifetime.h"

#include <unistd.h>

#include "common/limits.h"
#include "host/bootstrap/bootstrap.h"
#include "host/bootstrap/init_watch.h"
#include "host/bootstrap/launch.h"
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/collectives/collective.h"
#include "host/collectives/mismatch.h"
#include "host/collectives/teams/offers.h"
#include "host/collectives/teams/schedule.h"
#include "host/collectives/teams/scratch.h"
#include "host/collectives/zero_sizes.h"
#include "host/diagnostics/inspection.h"
#include "host/diagnostics/postmortem.h"
#include "host/diagnostics/quarantine.h"
#include "host/diagnostics/watchdog.h"
#include "host/gpu/device.h"
#include "host/gpu/streams.h"
#include "host/gpu/teams.h"
#include "host/gpu/units.h"
#include "host/hooks.h"
#include "host/memory/attach.h"
#include "host/memory/control.h"
#include "host/memory/directory.h"
#include "host/memory/globals.h"
#include "host/memory/heap/heap.h"
#include "host/memory/memory.h"
#include "host/memory/registered.h"
#include "host/messages/matching.h"
#include "host/rma/context.h"
#include "host/runtime/exit.h"
#include "host/runtime/nesting.h"
#include "host/topology/adapter.h"
#include "host/topology/gpu_open.h"
#include "host/topology/topology.h"
#include "transport/atomics.h"
#include "transport/chaos.h"
#include "transport/network.h"
#include "transport/proxy/proxy.h"
#include "transport/route.h"

enum rs_status (*rs_other_bootstrap)(struct rs_job *job);

static void attach_units(void) { rs_units_attach(RS_ANY_ERROR); }

static const struct rs_hooks hooks = {.attach_units = attach_units,
                                      .publish_segment = rs_device_publish_segment,
                                      .confirm_segment = rs_device_confirm_segment,
                                      .withdraw_segment = rs_device_withdraw_segment,
                                      .publish_team = rs_device_publish_team,
                                      .may_free_team = rs_device_may_free_team,
                                      .withdraw_team = rs_device_withdraw_team,
                                      .atomic_by_gpu = rs_device_atomic,
                                      .layout_by_gpu = rs_layout_move_by_gpu,
                                      .complete_transfers = rs_quiet_all_contexts,
                                      .end_for_mismatch = rs_end_for_mismatch};

static void set_phase(struct rs_job *job, enum rs_phase phase) {
  job->phase = phase;
  if (rs_is_default(job)) rs_fast_path_update();
}

static enum rs_status apply_options(struct rs_settings *settings, const struct rs_job_options *options) {
  if (options->gpu < RS_NO_GPU || options->heap < RS_HEAP_AUTO || options->heap > RS_HEAP_HOST ||
      options->heap_size > (size_t)1 << 41 || !(options->timeout < 1e9))
    return rs_set_error(
        RS_ERROR_ARGUMENT,
        "the options make no sense: timeout %g, GPU %d, heap %d and heap size %zu; start from the initializer",
        options->timeout, options->gpu, options->heap, options->heap_size);
  if (options->gpu >= 0 && options->gpu >= rs_gpu_count())
    return rs_set_error(RS_ERROR_ARGUMENT, "the options name GPU %d, but HIP finds %d GPUs", options->gpu,
                        rs_gpu_count());
  if (options->timeout != 0)
    settings->timeout = settings->bootstrap_timeout =
        options->timeout < 0 ? 0 : (int64_t)(options->timeout * (double)RS_SECOND) + 1;
  if (options->gpu != RS_CURRENT_GPU) settings->gpu = options->gpu;
  if (options->heap != RS_HEAP_AUTO) settings->heap = options->heap;
  if (options->heap_size) settings->heap_size = (int64_t)options->heap_size;
  return RS_OK;
}

/* MPI makes files of shared memory too, and would die of SIGXFSZ without a word. Any limit that it would meet is below
 * this least size of the control segment. */
static enum rs_status check_file_size_limit(struct rs_job *job) {
  const size_t least = (size_t)(job->settings.max_teams + RS_CACHED_SETS) * sizeof(struct rs_host_scratch);
  if (rs_file_size_is_allowed(least)) return RS_OK;
  return RS_FAILURE(
      "ulimit -f is %s, and shared memory counts as files: init needs one of more than %s, and one of more than %s if "
      "the heap is in host memory; raise ulimit -f",
      rs_text_of_size(rs_file_size_limit()).chars, rs_text_of_size(least).chars,
      rs_text_of_size(rs_first_segment_bytes(job)).chars);
}

enum rs_status rs_job_prepare(struct rs_job *job, const struct rs_init_options *options) {
  rs_globals_try_to_move();
  RS_TRY(rs_settings_read(&job->settings, options->flags & RS_INIT_FOR_BINDING ? RS_FAILURE_RETURN : RS_FAILURE_EXIT));
  if (!rs_is_default(job)) job->settings.on_failure = RS_FAILURE_RETURN;
  job->is_quiet = options->flags & RS_INIT_IS_QUIET;
  job->guards_streams = options->flags & RS_INIT_GUARDS_STREAMS;
  if (options->job) RS_TRY(apply_options(&job->settings, options->job));
  return check_file_size_limit(job);
}

/* A part's close allows for an open that has failed half way. */
struct part {
  const char *doing; /* for a report of a long wait */
  enum rs_status (*open)(struct rs_job *job, const struct rs_init_options *options);
  void (*close)(struct rs_job *job);
};

static enum rs_status find_peers(struct rs_job *job, const struct rs_init_options *options) {
  if (!rs_is_default(job)) return rs_bootstrap_with_id(job, options->unique_id, options->rank, options->size);
  rs_nesting_begin();
  if (options->unique_id) {
    rs_nesting_note_id(options->unique_id);
    return rs_bootstrap_with_id(job, options->unique_id, options->rank, options->size);
  }
  if (rs_other_bootstrap) return rs_other_bootstrap(job);
  bool uses_mpi;
  RS_TRY(rs_bootstrap_from_launch(job, options->mpi_comm, options->flags & RS_INIT_THREAD_MULTIPLE, &uses_mpi));
  if (uses_mpi)
    rs_nesting_note_communicator(options->mpi_comm);
  else
    rs_nesting_note_launch();
  return RS_OK;
}

static void leave_peers(struct rs_job *job) {
  /* A cause that is still on its way could not come later. */
  if (rs_failure_cause(job) && rs_is_default(job)) rs_mpi_forsake();
  if (job->bootstrap && job->bootstrap->leave) job->bootstrap->leave(job);
  if (rs_is_default(job)) rs_nesting_end();
}

static enum rs_status find_places(struct rs_job *job, const struct rs_init_options *options) {
  const bool has_use = rs_is_default(job) ? options->flags & RS_INIT_USES_HIP || rs_units_exist()
                                          : job->settings.gpu != RS_NO_GPU && rs_gpu_count();
  return rs_topology_discover(job, has_use || job->settings.heap == RS_HEAP_DEVICE,
                              options->flags & RS_INIT_GPU_BY_RANK);
}

static enum rs_status open_memory(struct rs_job *job, const struct rs_init_options *options) {
  rs_control_plan(job, rs_schedule_inboxes(job->n_pes, job->topology->most_locals));
  RS_TRY(rs_memory_open(job, options->flags & RS_INIT_FOR_BINDING));
  rs_quarantine_prepare(job);
  return RS_OK;
}

static void close_memory(struct rs_job *job) {
  rs_quarantine_forget(job);
  rs_memory_close(job);
}

/* None of this can fail, or starts a thread. */
static enum rs_status open_tables(struct rs_job *job, const struct rs_init_options *options) {
  (void)options;
  rs_nets_create(job);
  rs_routes_open(job);
  rs_chaos_open(job);
  rs_heap_open(job);
  rs_directory_open(job);
  rs_zero_sizes_open(job);
  rs_matching_open(job);
  rs_offers_open(job);
  rs_active_sets_open(job);
  rs_teams_open(job);
  rs_contexts_open(job);
  return RS_OK;
}

static void close_tables(struct rs_job *job) {
  rs_matching_close(job);
  rs_contexts_close(job);
  rs_teams_close(job);
  rs_device_stop(job);
  rs_offers_close(job);
  rs_attachments_close(job);
  rs_registered_close(job);
  rs_directory_close(job);
  rs_heap_close(job);
  rs_routes_close(job);
}

static enum rs_status open_network(struct rs_job *job, const struct rs_init_options *options) {
  (void)options;
  const struct rs_text devices = rs_network_devices(job),
                       problem = job->n_pes > 1 ? rs_adapter_problem(job) : (struct rs_text){0};
  if (problem.length) rs_warn("%s", problem.chars);
  const enum rs_status prepared = rs_network_prepare(job, &devices);
  RS_TRY(rs_proxy_prepare(
      job, job->topology->numa_node,
      (struct rs_ring_servers){
          .router = rs_program_router(job), .library_router = &rs_direct_router, .check = rs_check_posted}));
  RS_TRY(prepared ? prepared : rs_memory_open_network(job));
  return rs_program_router(job)->holds_back ? rs_proxy_start(job) : RS_OK;
}

static void stop_network(struct rs_job *job) {
  rs_proxy_stop(job);
  rs_network_close(job);
}

static void close_network(struct rs_job *job) {
  stop_network(job);
  rs_proxy_close_rings(job);
}

static enum rs_status ready_gpu(struct rs_job *job, const struct rs_init_options *options) {
  (void)options;
  if (!job->topology->wants_gpus) return RS_OK;
  return rs_is_default(job) ? rs_units_attach(RS_UNKNOWN_SYMBOL) : rs_device_start(job);
}

static void detach_units(struct rs_job *job) {
  if (rs_is_default(job)) rs_units_detach();
}

static void introduce(struct rs_job *job) {
  if (job->pe == 0 && rs_is_default(job)) {
    rs_settings_warn_unknown();
    if (job->settings.version || job->settings.info)
      printf(ROC_SHMEM_VENDOR_STRING ", OpenSHMEM %d.%d\n", ROC_SHMEM_MAJOR_VERSION, ROC_SHMEM_MINOR_VERSION);
    if (job->settings.info) rs_settings_print(stdout);
    fflush(stdout);
  }
  const struct rs_place *place = &job->topology->places[job->pe];
  rs_debug("host %s, GPU %s, %d of %d PEs on this one of %d nodes, a %s heap of %s%s, atomics by %s", place->host_name,
           *place->bus_id ? place->bus_id : "none", rs_team_at(job, RS_SHARED_INDEX)->shape.size, job->n_pes,
           job->topology->nodes, job->gpu->holds_heap ? "device" : "host",
           rs_text_of_size(rs_first_segment_bytes(job)).chars, rs_heap_may_grow(job) ? " that can grow" : "",
           rs_atomics_agent(job));
  if (job->globals.bytes && !rs_globals_are_shared())
    rs_debug("the globals are not on shared pages; other PEs reach them through the proxy");
}

static enum rs_status start_watching(struct rs_job *job, const struct rs_init_options *options) {
  (void)options;
  introduce(job);
  if (rs_is_default(job)) rs_checker_open();
  RS_TRY(rs_watchdog_start(job));
  return rs_inspection_start(job);
}

static void stop_watching(struct rs_job *job) {
  rs_watchdog_stop(job);
  if (rs_is_default(job)) rs_checker_close();
  rs_inspection_abandon(job);
}

/* These barriers have a team of their own. On the world's, one PE's finalize would satisfy another's stray barrier. */
static void meet_to_close(struct rs_job *job) { rs_team_sync(rs_team_at(job, RS_CLOSING_INDEX)); }

/* From the last gather on, a peer's death is heard of during any wait. So what waits on the network comes after that.
 */
static enum rs_status meet(struct rs_job *job, const struct rs_init_options *options) {
  /* Nobody may write to a PE that is still getting ready. */
  RS_TRY(rs_group_meet(rs_bootstrap_group(job)));
  if (job->bootstrap->end_of_init) RS_TRY(job->bootstrap->end_of_init(job));
  if (!options->unique_id) rs_launch_note_start(job);
  rs_init_watch_stop(job);
  if (rs_failures_return(job)) rs_network_connect(job);
  const bool has_teams = rs_team_equip(rs_world(job)) && rs_team_equip(rs_team_at(job, RS_SHARED_INDEX));
  if (rs_has_failed(job)) return RS_FAILURE("%s", rs_failure_cause(job));
  if (!has_teams) return RS_FAILURE("a PE has no memory for the scratch of the job's own teams");
  /* A peer may leave this barrier and fail the job at once. This PE has then started a job that has failed. */
  if (rs_failures_return(job) || job->topology->wants_gpus) meet_to_close(job);
  return RS_OK;
}

static const struct part parts[] = {{"finding the other PEs", find_peers, leave_peers},
                                    {"finding the PEs' hosts and GPUs", find_places, rs_gpu_close},
                                    {"making and mapping the heaps", open_memory, close_memory},
                                    {"making the teams", open_tables, close_tables},
                                    {"opening the network", open_network, close_network},
                                    {"readying the GPUs and the library's threads", ready_gpu, detach_units},
                                    {"readying the GPUs and the library's threads", start_watching, stop_watching},
                                    {"readying the GPUs and the library's threads", meet, NULL}};

static void close_parts(struct rs_job *job) {
  rs_init_watch_stop(job);
  while (job->open_parts--)
    if (parts[job->open_parts].close) parts[job->open_parts].close(job);
}

enum rs_status rs_job_start(struct rs_job *job, const struct rs_init_options *options, bool may_return) {
  job->process = getpid();
  job->hooks = &hooks;
  RS_JOB_NEW(job, job->gpu);
  rs_failure_reset(job);
  enum rs_status status = rs_init_watch_start(job, may_return);
  while (!status && job->open_parts < (int)RS_LENGTH(parts)) {
    const struct part *part = &parts[job->open_parts++];
    rs_init_watch_step(job, part->doing);
    status = part->open(job, options);
  }
  if (!status) set_phase(job, RS_RUNNING);
  if (!status || !may_return) return status;
  const char *cause = rs_thread.outcome->text;
  struct rs_text news = {0};
  rs_text_add(&news, "PE %d could not start: %s", job->pe, cause);
  void (*announce)(struct rs_job *, int, const char *) = job->failure.announce;
  if (announce) announce(job, job->pe, news.chars);
  rs_failure_record(job, RS_NO_PE, cause);
  close_parts(job);
  return status;
}

static void finish_together(struct rs_job *job, enum rs_phase phase) {
  rs_quiet_all_contexts(job);
  meet_to_close(job);
  if (rs_is_default(job)) rs_checker_close();
  rs_inspection_finish(job);
  set_phase(job, phase);
  rs_network_begin_closing(job);
  meet_to_close(job);
  rs_network_drain(job);
}

/* Needs nothing of HIP. */
void rs_job_stop_for_good(struct rs_job *job, bool waits_for_others) {
  if (waits_for_others) finish_together(job, RS_EXITED);
  job->is_followed_by_checker = false;
  rs_postmortem_write(job);
  rs_postmortem_stop(job);
  rs_watchdog_stop(job);
  (waits_for_others ? stop_network : rs_proxy_stop)(job);
  if (waits_for_others) leave_peers(job);
  set_phase(job, RS_EXITED);
}

void rs_job_stop(struct rs_job *job) {
  /* The program's kernels may use the default job, so that waits for the whole device. HIP's own exit handlers may have
   * run before the destructor that is finalizing. */
  bool has_hip = !rs_is_exiting() || !job->gpu->is_open;
  if (!rs_is_default(job)) {
    if (has_hip) rs_await_stream_calls(job);
  } else if (!has_hip) {
    has_hip = rs_hip_tried(hipDeviceSynchronize()) == hipSuccess;
  }
  if (has_hip && job->device && rs_is_default(job)) {
    RS_ON_GPU(job);
    RS_HIP(hipDeviceSynchronize());
  }
  /* A PE that is failing must not take the place of another call on the world team. */
  if (!rs_failing_status) rs_check_agreement(rs_world(job), RS_JOINT_FINALIZE, 0, 0, RS_BYTES, 0);
  if (!has_hip) {
    rs_job_stop_for_good(job, true);
    return;
  }
  finish_together(job, RS_FINALIZED);
  close_parts(job);
}
