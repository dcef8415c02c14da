#include "host/memory/memory.h"

#include <roc_shmem/embedding.h>
#include <unistd.h>

#include "host/bootstrap/bootstrap.h"
#include "host/call.h"
#include "host/memory/control.h"
#include "host/memory/globals.h"
#include "host/memory/symmetric.h"
#include "host/topology/topology.h"
#include "transport/atomics.h"
#include "transport/chaos.h"
#include "transport/local/bar.h"
#include "transport/local/releases.h"
#include "transport/network.h"

#define FIRST_SEGMENT_BYTES (32 * RS_MIB)
/* The heap doubles until its steps are this long, and later grows by an eighth. */
#define LONG_STEP (256 * RS_MIB)
#define SEGMENT_GRAIN (2 * RS_MIB)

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

size_t rs_first_segment_bytes(const struct rs_job *job) {
  return rs_heap_may_grow(job) ? FIRST_SEGMENT_BYTES
                               : rs_round_up(rs_max((size_t)job->settings.heap_size, 1), 64 * RS_KIB);
}

static enum rs_status make_heap(struct rs_job *job, struct rs_shared *heap) {
#ifndef hipDeviceMallocUncached
  if (job->gpu->holds_heap && job->settings.device_memory == RS_UNCACHED)
    rs_warn("this HIP has no uncached memory; the heap is fine-grained");
#endif
  return rs_make_like_heap(job, "roc_shmem-heap", rs_first_segment_bytes(job),
                           rs_heap_may_grow(job) ? "free some memory" : "lower ROC_SHMEM_HEAP_SIZE", heap);
}

static enum rs_status map_fixed(struct rs_job *job, enum rs_fixed_segment number, struct rs_shared own) {
  struct rs_memory *memory = job->memory;
  RS_TRY(rs_sharing_map(rs_bootstrap_group(job), own, rs_address_in(number, 0), number == RS_GLOBALS,
                        &memory->sharings[number]));
  /* That of a GPU's memory comes last and stands, since it is the harder to mend. */
  if (memory->sharings[number]->problem.length && (!memory->problem.length || memory->sharings[number]->device >= 0))
    memory->problem = memory->sharings[number]->problem;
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
  const struct rs_share *table = &job->memory->sharings[RS_TEAM_TABLE]->shares[pe];
  char *spare = table->base + table->handle.bytes - RS_SPARE_BYTES;
  if (!job->gpu->is_visible || !rs_cpu_can_reach(spare)) return false;
  return !job->gpu->has_bar || (job->peers[pe].bar = rs_bar_open(job, job->topology->places[pe].bus_id, spare)) >= 0;
}

size_t rs_segment_alignment(const struct rs_job *job, unsigned number) {
  uintptr_t bases = 0;
  for (int pe = 0; pe < job->n_pes; pe++) bases |= job->memory->sharings[number]->shares[pe].owners_base;
  return bases & -bases;
}

static void adopt_heap(struct rs_job *job) {
  const struct rs_sharing *heaps = job->memory->sharings[RS_HEAP];
  for (int pe = 0; pe < job->n_pes; pe++)
    if (heaps->segments[pe]->base && !heaps->segments[pe]->for_cpu) job->gpu->has_unreached_heaps = true;
  job->heap = (struct rs_span){heaps->shares[job->pe].base, rs_first_segment_bytes(job)};
  job->memory->heap_bytes = job->heap.bytes;
  if (job->gpu->holds_heap && job->gpu->has_bar) rs_bar_expose(job, RS_OWN_BAR);
}

static void list_heap_and_globals(struct rs_job *job) {
  const struct rs_share *globals = job->memory->sharings[RS_GLOBALS]->shares;
  job->globals = (struct rs_span){globals[job->pe].base, SIZE_MAX};
  for (int pe = 0; pe < job->n_pes; pe++) job->globals.bytes = rs_min(job->globals.bytes, globals[pe].handle.bytes);
  adopt_heap(job);
  rs_symmetric_list(job, RS_HEAP);
  rs_fast_path_prepare(job);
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
    if (memory->sharings[number]) rs_sharing_open(rs_bootstrap_group(job), memory->sharings[number]);
  rs_atomics_choose(job, first_place(job, is_discrete) >= 0, first_place(job, has_no_gpu) < 0, job->topology->nodes,
                    rs_program_router(job)->holds_back);
  if (rs_is_default(job)) list_heap_and_globals(job);
  return rs_status();
}

/* Collective. Inside a node, a PE asks the owner's proxy for what its own CPU cannot reach, or may not update. */
static enum rs_status serve_what_is_out_of_reach(const struct rs_group *group) {
  struct rs_job *job = group->job;
  bool asks =
      rs_agent_for(job, RS_DOMAIN_JOB) == RS_AGENT_OWNER || (job->gpu->has_unreached_heaps && !job->gpu->hides_heap);
  for (int pe = 0; pe < job->n_pes && job->globals.bytes; pe++)
    asks |= !rs_resolve_peer(job, pe, rs_address_in(RS_GLOBALS, 0));
  RS_GATHER(group, bool, askers, &asks);
  if (!memchr(askers, true, (size_t)job->n_pes)) return RS_OK;
  RS_TRY(rs_network_open(job));
  return rs_group_meet(group);
}

enum rs_status rs_memory_open_network(struct rs_job *job) {
  const struct rs_group *group = rs_bootstrap_group(job);
  const struct rs_sharing *heaps = job->memory->sharings[RS_HEAP];
  if (job->n_pes == 1) return RS_OK;
  if (job->topology->nodes == 1 && job->settings.rdma != RS_ON)
    return heaps ? serve_what_is_out_of_reach(group) : RS_OK;
  RS_TRY(rs_network_open_together(group));
  RS_TRY(rs_network_enroll(group, job->memory->sharings[RS_TEAM_TABLE]->segments));
  return heaps ? rs_network_enroll(group, heaps->segments) : RS_OK;
}

static void close_segment(struct rs_job *job, unsigned number) {
  rs_sharing_close(job, job->memory->sharings[number]);
  job->memory->sharings[number] = NULL;
}

bool rs_memory_add_heap(const struct rs_group *group) {
  struct rs_job *job = group->job;
  struct rs_shared own = {0};
  {
    RS_CATCH(outcome);
    if (make_heap(job, &own)) rs_warn("%s", outcome.text);
  }
  if (!(job->memory->sharings[RS_HEAP] = rs_share(group, own, RS_HEAP))) return false;
  adopt_heap(job);
  if (!serve_what_is_out_of_reach(group) && rs_symmetric_publish(group, RS_HEAP)) return true;
  job->heap = (struct rs_span){0};
  close_segment(job, RS_HEAP);
  return false;
}

/* Linux would promise more shared memory than it has, and kill the process that came to use it. */
static enum rs_status make_further(struct rs_job *job, size_t bytes, struct rs_shared *own) {
  const size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
  if (job->gpu->holds_heap || job->memory->heap_bytes + bytes <= memory)
    return rs_make_like_heap(job, "roc_shmem-heap", bytes, "free some memory", own);
  return RS_FAILURE("this host has only %s of memory", rs_text_of_size(memory).chars);
}

static bool try_to_grow(const struct rs_group *group, unsigned number, size_t bytes, bool is_last_try) {
  struct rs_job *job = group->job;
  struct rs_shared own = {0};
  {
    RS_CATCH(outcome);
    if (make_further(job, bytes, &own) && is_last_try)
      rs_warn("the heap cannot grow from %s by %s: %s", rs_text_of_size(job->memory->heap_bytes).chars,
              rs_text_of_size(bytes).chars, outcome.text);
  }
  job->memory->sharings[number] = rs_share(group, own, rs_address_in(number, 0));
  if (!job->memory->sharings[number] || !rs_symmetric_publish(group, number)) return close_segment(job, number), false;
  job->memory->heap_bytes += bytes;
  return true;
}

/* A program may add the distance between two blocks to the address of a peer's copy of the first. */
static void warn_of_base(struct rs_job *job) {
  if (job->memory->has_given_base && job->memory->heap_bytes > job->heap.bytes &&
      !atomic_exchange(&job->memory->has_warned_of_base, true))
    rs_warn(
        "the heap has several segments, which lie at other distances on each PE, and the program has asked for a "
        "peer's "
        "address of its first block; ask for each block's, or set ROC_SHMEM_HEAP_SIZE to get a heap of one segment");
}

void rs_memory_note_pointer(struct rs_job *job, const void *pointer) {
  /* A binding, whose job has no globals, asks for each block's. */
  if (pointer != job->heap.base || !job->globals.bytes) return;
  job->memory->has_given_base = true;
  warn_of_base(job);
}

unsigned rs_memory_grow(const struct rs_group *group, size_t bytes, size_t alignment) {
  struct rs_job *job = group->job;
  if (rs_max(bytes, alignment) > (size_t)1 << (RS_OFFSET_BITS - 1)) {
    if (job->pe == 0)
      rs_warn("%s is more than a segment of the heap can hold", rs_text_of_size(rs_max(bytes, alignment)).chars);
    return 0;
  }
  const size_t total = job->memory->heap_bytes, needed = rs_round_up(rs_max(bytes, alignment), SEGMENT_GRAIN);
  const size_t step = rs_round_up(rs_min(total, rs_max(LONG_STEP, total / 8)), SEGMENT_GRAIN);
  const int number = rs_symmetric_next_number(job);
  const bool has_grown = number >= 0 && ((step > needed && try_to_grow(group, (unsigned)number, step, false)) ||
                                         (!rs_status() && try_to_grow(group, (unsigned)number, needed, true)));
  if (has_grown) warn_of_base(job);
  return has_grown ? (unsigned)number : 0;
}

void rs_memory_shrink(struct rs_job *job, unsigned number) {
  job->memory->heap_bytes -= rs_copy_on(job, job->pe, number)->bytes;
  rs_symmetric_withdraw(job, number);
  close_segment(job, number);
}

void rs_memory_close(struct rs_job *job) {
  /* Nothing may flush a BAR that is gone. */
  rs_flush_writes(job);
  job->gpu->has_bar = false;
  for (unsigned number = 0; job->memory && number < RS_SYMMETRIC_SEGMENTS; number++) close_segment(job, number);
  job->heap = job->globals = (struct rs_span){0};
}

int roc_shmem_host_heap_device(const char *call, rs_job_handle handle) {
  RS_ENTER_JOB(call, handle, -1);
  return job->gpu->holds_heap ? job->gpu->device : -1;
}

struct rs_sharing *roc_shmem_host_hold_segment(const char *call, rs_job_handle handle, const void *block) {
  RS_ENTER_JOB(call, handle, NULL);
  const struct rs_segment *segment = rs_symmetric_holding(job, block);
  struct rs_sharing *sharing = segment ? job->memory->sharings[rs_segment_of(segment->address)] : NULL;
  if (sharing) sharing->holders++;
  return sharing;
}

void roc_shmem_host_release_segment(struct rs_sharing *held) {
  const bool is_last = held->holders == 1;
  rs_sharing_let_go(held);
  /* The program may want the memory at once. While a job is live, the release may have to wait for a kernel that is
   * waiting for this thread. */
  if (is_last && rs_default_job.phase != RS_RUNNING && rs_jobs_find(NULL, NULL) == RS_JOB_DEFAULT)
    rs_releases_await(RS_SECOND);
}

void *roc_shmem_host_allocate_on_gpu(const char *call, int device, size_t bytes) {
  RS_BEGIN_WITH_STATUS(call);
  RS_ON_DEVICE(device);
  struct rs_shared shared;
  return rs_ipc_create_device(false, bytes, "free some memory", &shared) ? NULL : shared.span.base;
}

void roc_shmem_host_free_on_gpu(int device, void *memory) { rs_release_memory(device, memory); }
