#include "host/memory/memory.h"

#include <roc_shmem/embedding.h>

#include "host/bootstrap/bootstrap.h"
#include "host/call.h"
#include "host/memory/control.h"
#include "host/memory/globals.h"
#include "host/topology/topology.h"
#include "transport/atomics.h"
#include "transport/chaos.h"
#include "transport/local/bar.h"
#include "transport/local/releases.h"
#include "transport/network.h"

/* The lowest PE for which the test holds, or -1. */
static int first_place(struct rs_job *job, bool (*test)(const struct rs_place *)) {
  for (int pe = 0; pe < job->n_pes; pe++)
    if (test(&job->topology->places[pe])) return pe;
  return -1;
}
static bool has_no_gpu(const struct rs_place *place) { return !*place->bus_id; }
static bool has_small_bar(const struct rs_place *place) { return *place->bus_id && !place->is_visible; }
static bool is_discrete(const struct rs_place *place) { return *place->bus_id && !place->is_coherent; }

/* Collective. A binding's program can do without a heap that the CPU addresses. */
static enum rs_status choose_heap(struct rs_job *job, bool is_for_binding) {
  if (job->settings.heap == RS_HEAP_HOST || !job->topology->wants_gpus) return RS_OK;
  const int without_gpu = first_place(job, has_no_gpu), without_bar = first_place(job, has_small_bar);
  job->gpu->holds_heap = without_gpu < 0;
  if (job->settings.heap == RS_HEAP_DEVICE)
    return without_gpu < 0 ? RS_OK
                           : RS_FAILURE("ROC_SHMEM_HEAP is \"device\", but HIP finds no GPU for PE %d", without_gpu);
  if (without_gpu == job->pe && job->settings.gpu != RS_NO_GPU)
    rs_warn("HIP finds no GPU, so the heap is in host memory and only host calls work");
  if (without_gpu >= 0 || without_bar < 0) return RS_OK;
  RS_GATHER(rs_bootstrap_group(job), bool, are_bindings, &is_for_binding);
  job->gpu->holds_heap = !memchr(are_bindings, false, (size_t)job->n_pes) && job->topology->nodes == 1 &&
                         !rs_program_router(job)->holds_back;
  if (!job->gpu->holds_heap && without_bar == job->pe)
    rs_warn(
        "this GPU has no large BAR, so the heap is in host memory, where the CPU can address it; "
        "ROC_SHMEM_HEAP=device overrides that on one node");
  return RS_OK;
}

static size_t heap_bytes(struct rs_job *job) {
  return rs_round_up(rs_max((size_t)job->settings.heap_size, 1), 64 * RS_KIB);
}

static enum rs_status make_heap(struct rs_job *job, struct rs_shared *heap) {
#ifndef hipDeviceMallocUncached
  if (job->gpu->holds_heap && job->settings.device_memory == RS_UNCACHED)
    rs_warn("this HIP has no uncached memory; the heap is fine-grained");
#endif
  return rs_make_like_heap(job, "roc_shmem-heap", heap_bytes(job), "lower ROC_SHMEM_HEAP_SIZE", heap);
}

static enum rs_status map_fixed(struct rs_job *job, enum rs_fixed_segment number, struct rs_shared own) {
  struct rs_memory *memory = job->memory;
  RS_TRY(rs_sharing_map(rs_bootstrap_group(job), own, rs_address_in(number, 0), number == RS_GLOBALS,
                        &memory->fixed[number]));
  /* That of a GPU's memory comes last and stands, since it is the harder to mend. */
  if (memory->fixed[number]->problem.length && (!memory->problem.length || memory->fixed[number]->device >= 0))
    memory->problem = memory->fixed[number]->problem;
  return RS_OK;
}

static enum rs_status map_all(struct rs_job *job, bool is_for_binding) {
  struct rs_shared own;
  RS_TRY(rs_ipc_create_host("roc_shmem-control", job->control->control_bytes, "lower ROC_SHMEM_MAX_NUM_TEAMS", &own));
  job->control->header = (struct rs_control_header *)own.span.base;
  RS_TRY(map_fixed(job, RS_CONTROL, own));
  RS_TRY(rs_make_like_heap(job, "roc_shmem-teams", job->control->table_bytes + RS_SPARE_BYTES,
                           "lower ROC_SHMEM_MAX_NUM_TEAMS", &own));
  RS_TRY(map_fixed(job, RS_TEAM_TABLE, own));
  if (!rs_is_default(job)) return RS_OK;
  RS_TRY(map_fixed(job, RS_GLOBALS, is_for_binding ? (struct rs_shared){0} : *rs_globals_share()));
  RS_TRY(make_heap(job, &own));
  return map_fixed(job, RS_HEAP, own);
}

/* An import by dma-buf, ROCm's default, maps a GPU's memory for the GPU, and only reserves its addresses for the CPU.
 */
static bool cpu_reaches_gpu_of(struct rs_job *job, int pe) {
  const struct rs_share *table = &job->memory->fixed[RS_TEAM_TABLE]->shares[pe];
  char *spare = table->base + table->handle.bytes - RS_SPARE_BYTES;
  if (!job->gpu->is_visible || !rs_cpu_can_reach(spare)) return false;
  return !job->gpu->has_bar || (job->peers[pe].bar = rs_bar_open(job, job->topology->places[pe].bus_id, spare)) >= 0;
}

static void adopt_heap(struct rs_job *job) {
  const struct rs_sharing *heaps = job->memory->fixed[RS_HEAP];
  uintptr_t bases = 0;
  for (int pe = 0; pe < job->n_pes; pe++) {
    bases |= heaps->shares[pe].owners_base;
    if (heaps->segments[pe]->base && !heaps->segments[pe]->for_cpu) job->gpu->has_unreached_heaps = true;
  }
  job->memory->heap_alignment = bases & -bases;
  job->heap = (struct rs_span){heaps->shares[job->pe].base, heap_bytes(job)};
  if (job->gpu->holds_heap && job->gpu->has_bar) rs_bar_expose(job, RS_OWN_BAR);
}

static void prepare_fast_path(struct rs_job *job) {
  const struct rs_share *globals = job->memory->fixed[RS_GLOBALS]->shares;
  job->globals = (struct rs_span){globals[job->pe].base, SIZE_MAX};
  job->fast_path.peers = rs_job_allocate(job, (size_t)job->n_pes, sizeof *job->fast_path.peers);
  job->fast_path.has_heap_atomics = rs_agent_for(job, RS_DOMAIN_PROGRAM) == RS_AGENT_CALLER;
  for (int pe = 0; pe < job->n_pes; pe++) {
    job->globals.bytes = rs_min(job->globals.bytes, globals[pe].handle.bytes);
    job->fast_path.peers[pe] = (struct rs_fast_peer){rs_resolve_peer(job, pe, rs_address_in(RS_HEAP, 0)),
                                                     rs_resolve_peer(job, pe, rs_address_in(RS_GLOBALS, 0))};
  }
}

static enum rs_status refuse_hidden_heap(struct rs_job *job) {
  if (job->topology->nodes > 1)
    return RS_FAILURE(
        "the heap is in device memory, but the GPU of PE %d has no large BAR, which a device heap needs in a job of "
        "%d nodes; enable it in the firmware, or use ROC_SHMEM_HEAP=host",
        first_place(job, has_small_bar), job->topology->nodes);
  if (!rs_program_router(job)->holds_back) return RS_OK;
  return RS_FAILURE(
      "ROC_SHMEM_CHAOS needs a heap that the CPU can address, and the GPU of PE %d has no large BAR; use "
      "ROC_SHMEM_HEAP=host",
      first_place(job, has_small_bar));
}

enum rs_status rs_memory_open(struct rs_job *job, bool is_for_binding) {
  struct rs_memory *memory = RS_JOB_NEW(job, job->memory);
  RS_TRY(choose_heap(job, is_for_binding));
  RS_TRY(map_all(job, is_for_binding));
  RS_TRY(rs_settle_nodes(rs_bootstrap_group(job), &memory->problem));
  rs_count_nodes(job);
  job->gpu->hides_heap = job->gpu->holds_heap && first_place(job, has_small_bar) >= 0;
  if (job->gpu->hides_heap) RS_TRY(refuse_hidden_heap(job));
  for (int pe = 0; pe < job->n_pes && job->gpu->holds_heap; pe++)
    job->peers[pe].is_gpu_reached = pe == job->pe || (rs_is_mapped(job, pe) && cpu_reaches_gpu_of(job, pe));
  for (int number = 0; number < RS_FIXED_SEGMENTS; number++)
    if (memory->fixed[number]) rs_sharing_open(rs_bootstrap_group(job), memory->fixed[number]);
  rs_atomics_choose(job, first_place(job, is_discrete) >= 0, first_place(job, has_no_gpu) < 0, job->topology->nodes,
                    rs_program_router(job)->holds_back);
  if (rs_is_default(job)) adopt_heap(job), prepare_fast_path(job);
  return rs_status();
}

/* Collective. Inside a node, a PE asks the owner's proxy for what its own CPU cannot reach, or may not update. */
static enum rs_status serve_what_is_out_of_reach(const struct rs_group *group) {
  struct rs_job *job = group->job;
  bool asks =
      rs_agent_for(job, RS_DOMAIN_JOB) == RS_AGENT_OWNER || (job->gpu->has_unreached_heaps && !job->gpu->hides_heap);
  for (int pe = 0; pe < job->n_pes && job->globals.bytes; pe++) asks |= !job->fast_path.peers[pe].globals;
  RS_GATHER(group, bool, askers, &asks);
  if (!memchr(askers, true, (size_t)job->n_pes)) return RS_OK;
  RS_TRY(rs_network_open(job));
  return rs_group_meet(group);
}

enum rs_status rs_memory_open_network(struct rs_job *job) {
  const struct rs_group *group = rs_bootstrap_group(job);
  const struct rs_sharing *heaps = job->memory->fixed[RS_HEAP];
  if (job->n_pes == 1) return RS_OK;
  if (job->topology->nodes == 1 && job->settings.rdma != RS_ON)
    return heaps ? serve_what_is_out_of_reach(group) : RS_OK;
  RS_TRY(rs_network_open_together(group));
  RS_TRY(rs_network_enroll(group, job->memory->fixed[RS_TEAM_TABLE]->segments));
  return heaps ? rs_network_enroll(group, heaps->segments) : RS_OK;
}

bool rs_memory_add_heap(const struct rs_group *group) {
  struct rs_job *job = group->job;
  struct rs_shared own = {0};
  {
    RS_CATCH(outcome);
    if (make_heap(job, &own)) rs_warn("%s", outcome.text);
  }
  if (!(job->memory->fixed[RS_HEAP] = rs_share(group, own, RS_HEAP))) return false;
  adopt_heap(job);
  return !serve_what_is_out_of_reach(group);
}

void rs_memory_close(struct rs_job *job) {
  /* Nothing may flush a BAR that is gone. */
  rs_flush_writes(job);
  job->gpu->has_bar = false;
  for (int number = 0; job->memory && number < RS_FIXED_SEGMENTS; number++)
    rs_sharing_close(job, job->memory->fixed[number]);
  job->heap = job->globals = (struct rs_span){0};
}

int roc_shmem_host_heap_device(const char *call, rs_job_handle handle) {
  RS_ENTER_JOB(call, handle, -1);
  return job->gpu->holds_heap ? job->gpu->device : -1;
}

struct rs_sharing *roc_shmem_host_hold_heaps(const char *call, rs_job_handle handle) {
  RS_ENTER_JOB(call, handle, NULL);
  struct rs_sharing *heaps = job->memory->fixed[RS_HEAP];
  if (heaps) heaps->holders++;
  return heaps;
}

void roc_shmem_host_release_heaps(struct rs_sharing *held) {
  const bool is_last = held->holders == 1;
  rs_sharing_let_go(held);
  /* The program may want the memory at once. While a job is live, the release may have to wait for a kernel that is
   * waiting for this thread. */
  if (is_last && rs_default_job.phase != RS_RUNNING && rs_jobs_find(NULL, NULL) == RS_JOB_DEFAULT)
    rs_releases_await(RS_SECOND);
}
