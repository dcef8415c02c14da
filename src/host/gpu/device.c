#include "host/gpu/device.h"

#include "common/failure.h"
#include "device/kernels/kernels.h"
#include "host/gpu/segment_list.h"
#include "host/gpu/teams.h"
#include "host/memory/heap/heap.h"
#include "host/memory/memory.h"
#include "host/topology/gpu_open.h"
#include "host/topology/topology.h"
#include "transport/atomics.h"
#include "transport/chaos.h"
#include "transport/copy.h"
#include "transport/local/releases.h"
#include "transport/proxy/proxy.h"

/* Atomics have a table for each domain. */
enum { TRANSFER_TABLE, MAPPED_TABLE, ATOMIC_TABLES, TABLES = ATOMIC_TABLES + RS_DOMAINS };

/* The start of the pinned memory. The rings' slots and bounce buffers follow. */
struct pinned {
  struct rs_mailbox mailbox;
  struct rs_block_index block_index;
};

void rs_device_tell_kernels(struct rs_job *job, enum rs_job_news news) {
  if (job->device) __atomic_store_n(&job->device->mailbox->news, news, __ATOMIC_SEQ_CST);
}

static bool is_direct(struct rs_job *job, int table, int pe) {
  /* Only what passes through the proxy can be held back. */
  return rs_is_mapped(job, pe) && (table == MAPPED_TABLE || !rs_program_router(job)->holds_back) &&
         (table < ATOMIC_TABLES || rs_kernels_may_update(job, (enum rs_domain)(table - ATOMIC_TABLES)));
}

static enum rs_status describe_heap(struct rs_job *job, struct rs_device_state *state) {
  RS_TRY(rs_segment_list_add(job, RS_HEAP));
  RS_AUTO_FREE int64_t *offsets = rs_allocate(TABLES * (size_t)job->n_pes, sizeof *offsets);
  for (int table = 0; table < TABLES; table++)
    for (int pe = 0; pe < job->n_pes; pe++)
      offsets[table * job->n_pes + pe] =
          is_direct(job, table, pe) ? rs_copy_on(job, pe, RS_HEAP)->for_gpu - job->heap.base : RS_UNMAPPED;
  rs_copy_with_hip(job, (void *)state->transfer_offsets, offsets, TABLES * (size_t)job->n_pes * sizeof *offsets);
  state->heap = job->heap.base;
  state->heap_end = (uintptr_t)job->heap.base + job->heap.bytes;
  return RS_OK;
}

enum rs_status rs_device_publish_segment(struct rs_job *job, unsigned number) {
  if (!job->device) return RS_OK;
  if (number != RS_HEAP) return rs_segment_list_add(job, number);
  struct rs_device_state *state = memcpy(rs_job_allocate(job, 1, sizeof *state), job->device->state, sizeof *state);
  RS_TRY(describe_heap(job, state));
  job->device->state = state;
  return RS_OK;
}

void rs_device_confirm_segment(struct rs_job *job) {
  if (job->device) rs_segment_list_write_keys(job);
}

void rs_device_withdraw_segment(struct rs_job *job, unsigned number) {
  if (job->device) rs_segment_list_remove(job, number);
}

struct rs_way rs_device_way(struct rs_job *job, int pe, rs_address address, bool updates) {
  const struct rs_segment *own = rs_segment_at(job, job->pe, address), *copy = rs_segment_at(job, pe, address);
  const bool is_mapped =
      copy->for_gpu && is_direct(job, updates ? ATOMIC_TABLES + RS_DOMAIN_PROGRAM : TRANSFER_TABLE, pe);
  return (struct rs_way){is_mapped ? copy->for_gpu - own->base : RS_UNMAPPED, (uintptr_t)own->base - own->address, 0};
}

bool rs_device_moves_directly(struct rs_job *job, int pe) { return is_direct(job, TRANSFER_TABLE, pe); }

enum rs_status rs_device_open_rings(struct rs_job *job) {
  if (rs_proxy_rings(job)) return RS_OK;
  pthread_mutex_lock(&job->device->linking);
  const enum rs_status status =
      rs_proxy_rings(job) ? RS_OK : rs_proxy_open_rings(job, &job->device->rings, job->device->state->uses_proxy);
  pthread_mutex_unlock(&job->device->linking);
  return status;
}

/* The counters, and after them the contexts, the turns, the tables and the columns. */
static enum rs_status make_device_memory(struct rs_job *job, struct rs_device_state *state, uint32_t contexts) {
  const size_t table = (size_t)job->n_pes, bytes = sizeof(struct rs_counters) + contexts * sizeof *state->contexts +
                                                   state->team_count * sizeof *state->turns;
  RS_TRY(RS_HIP_STATUS(hipMalloc((void **)&state->counters, bytes + (TABLES + 1) * table * sizeof(int64_t))));
  state->contexts = (struct rs_device_context *)(state->counters + 1);
  state->turns = (struct rs_turn *)(state->contexts + contexts);
  const int64_t *tables = state->transfer_offsets = (int64_t *)(state->turns + state->team_count);
  state->atomic_offsets[0] = tables + (ATOMIC_TABLES + RS_DOMAIN_PROGRAM) * table;
  state->atomic_offsets[1] = tables + (ATOMIC_TABLES + RS_DOMAIN_NODE) * table;
  state->lock_offsets = tables + (ATOMIC_TABLES + RS_DOMAIN_JOB) * table;
  state->mapped_offsets = tables + MAPPED_TABLE * table;
  state->columns = (const uint32_t *)(tables + TABLES * table);
  RS_AUTO_FREE uint32_t *columns = rs_allocate(table, sizeof *columns);
  rs_segment_list_columns(job, columns);
  state->own_column = columns[job->pe];
  rs_copy_with_hip(job, (void *)state->columns, columns, table * sizeof *columns);

  struct rs_counters counters = {.next_context = RS_FIRST_COUNT, .errand_claim = RS_FIRST_ERRAND};
  for (int r = 0; r < RS_RINGS; r++) counters.ring[r].head = counters.ring[r].tail = RS_FIRST_TICKET;
  RS_AUTO_FREE char *first = memcpy(rs_allocate(1, bytes), &counters, sizeof counters);
  for (uint32_t i = 0; i < contexts; i++)
    ((struct rs_device_context *)(first + sizeof counters))[i].quiet_head = RS_FIRST_TICKET;
  rs_copy_with_hip(job, state->counters, first, bytes);
  return RS_OK;
}

static enum rs_status make_pinned_memory(struct rs_job *job, struct rs_device *device, struct rs_device_state *state,
                                         struct rs_ring_memory *rings) {
  /* Without a proxy route, only kernels' mistakes, and memory that only its owner maps, reach the rings. */
  const uint32_t wanted = state->uses_proxy ? (uint32_t)job->settings.ring_slots : 16;
  for (state->ring_slots = 2; state->ring_slots < wanted;) state->ring_slots *= 2;
  const size_t slots = RS_RINGS * (size_t)state->ring_slots;
  const size_t bounce = rs_round_up(sizeof(struct pinned) + slots * sizeof(struct rs_request), RS_BOUNCE_BYTES),
               bytes = bounce + rs_min(rings->contexts, RS_RINGS) * state->ring_slots * RS_BOUNCE_BYTES;
  struct pinned *pinned, *for_gpu;
  const hipError_t error =
      rs_hip_tried(hipHostMalloc((void **)&pinned, bytes, hipHostMallocCoherent | hipHostMallocMapped));
  if (error != hipSuccess)
    return RS_FAILURE("cannot pin %s of host memory for the rings (%s); lower ROC_SHMEM_RING_SLOTS",
                      rs_text_of_size(bytes).chars, hipGetErrorString(error));
  device->mailbox = memset(&pinned->mailbox, 0, sizeof pinned->mailbox);
  RS_HIP(hipHostGetDevicePointer((void **)&for_gpu, pinned, 0));
  state->mailbox = &for_gpu->mailbox;
  state->block_index = &for_gpu->block_index;
  state->slots = (struct rs_request *)(for_gpu + 1);
  state->bounce = (char *)for_gpu + bounce;
  *rings = (struct rs_ring_memory){device->mailbox, (struct rs_request *)(pinned + 1), (char *)pinned + bounce,
                                   state->ring_slots, rings->contexts};
  return RS_OK;
}

/* Returns how many contexts there may be. */
static uint32_t describe_job(struct rs_job *job, struct rs_device_state *state) {
  *state = job->control->device;
  state->n_pes = job->n_pes;
  state->my_pe = job->pe;
  state->job = (uint32_t)job->key;
  state->teams = rs_resolve_peer(job, job->pe, rs_team_entry_address(job, 0, 0));
  state->segments = (const struct rs_segment_list *)(state->teams + job->control->segment_list);
  for (int i = 0; i < TABLES * job->n_pes; i++) state->uses_proxy |= !is_direct(job, i % TABLES, i / TABLES);
  /* A target flushes its BAR only where it is told of a fence. */
  const bool has_bars = job->gpu->holds_heap && rs_agent_for(job, RS_DOMAIN_JOB) != RS_AGENT_CALLER;
  state->posts_fences = rs_program_router(job)->holds_back
                            ? RS_AWAITS_FENCES
                            : rs_net_has_rdma(rs_host_net(job), job->pe, rs_address_in(RS_TEAM_TABLE, 0)) || has_bars;
  state->rdma_threshold = rs_rdma_threshold(job);
  state->may_fail = rs_failures_return(job);
  state->checks = (uint32_t)job->settings.check;
  state->native_bitwise = rs_links_carry_bitwise_atomics(job);
  if (!rs_is_default(job)) return RS_FIRST_USER_CONTEXT;
  /* Kernels' contexts come after the host's. They overlap only where both limits are so high that handles cannot tell
   * them all apart; a quiet then completes the other context of its index too. */
  const size_t host_end = RS_FIRST_USER_CONTEXT + (size_t)job->settings.max_host_contexts;
  state->max_contexts = (uint32_t)job->settings.max_contexts;
  state->first_context = (uint32_t)rs_min(host_end, RS_MAX_CONTEXT_INDEX - state->max_contexts);
  return (uint32_t)rs_max(host_end, state->first_context + state->max_contexts);
}

static void free_pinned(void *memory) { RS_HIP(hipHostFree(memory)); }

static void release(struct rs_job *job, struct rs_device *device) {
  rs_trail_clear(&device->transfers);
  rs_release_stream(job->gpu->device, device->errands.stream);
  rs_release_memory(job->gpu->device, device->link_memory);
  rs_release_memory(job->gpu->device, device->state->counters);
  if (device->mailbox) rs_release_later(job->gpu->device, free_pinned, device->mailbox);
}

static enum rs_status build(struct rs_job *job, struct rs_device *device, struct rs_device_state *state) {
  struct rs_ring_memory *rings = &device->rings;
  RS_TRY(rs_check_device_code(job->gpu->device, "library's", rs_hip_tried(rs_load_kernels())));
  device->own_compute_units = job->gpu->compute_units / rs_gpu_sharers(job);
  device->teams = rs_job_allocate(job, (size_t)job->control->first_set, sizeof *device->teams);
  rings->contexts = describe_job(job, state);
  RS_TRY(rs_sharing_pin_in_place(job, job->memory->sharings[RS_TEAM_TABLE]));
  RS_TRY(make_device_memory(job, state, rings->contexts));
  RS_TRY(make_pinned_memory(job, device, state, rings));
  if (job->gpu->holds_heap) rs_zero(job, state->teams, job->control->table_bytes);
  const struct rs_ranges *listed = &job->segments->symmetric;
  for (const struct rs_range *range = listed->sorted; range < listed->sorted + listed->count; range++) {
    const unsigned number = rs_segment_of(range->segment->address);
    RS_TRY(number == RS_HEAP ? describe_heap(job, state) : rs_segment_list_add(job, number));
  }
  return RS_OK;
}

enum rs_status rs_device_start(struct rs_job *job) {
  if (job->device || !rs_gpu_open_current(job)) return rs_status();
  if (!job->topology->wants_gpus && job->settings.heap == RS_HEAP_AUTO)
    rs_warn(
        "kernels will use a heap in host memory, which is far slower for them, because no device code had been loaded "
        "when shmem_init ran; load it first, call roc_shmem_init, or set ROC_SHMEM_HEAP to device or host");
  RS_ON_GPU(job);
  struct rs_device *device = rs_job_allocate(job, 1, sizeof *device);
  struct rs_device_state *state = rs_job_allocate(job, 1, sizeof *state);
  device->state = state;
  /* Another thread may be adding a segment. */
  pthread_mutex_lock(&job->memory->listing);
  if (!build(job, device, state)) {
    rs_errands_open(&device->errands, &device->mailbox->errand, &state->counters->spare_word);
    rs_heap_keep_index(job, &((struct pinned *)device->mailbox)->block_index);
    job->device = device;
  }
  pthread_mutex_unlock(&job->memory->listing);
  if (!job->device) return release(job, device), rs_status();
  if (state->uses_proxy || rs_is_default(job)) RS_TRY(rs_device_open_rings(job));
  for (int index = 0; index < job->control->first_set; index++)
    if (rs_team_at(job, index) && rs_team_at(job, index)->stage_bytes)
      RS_TRY(rs_device_publish_team(rs_team_at(job, index)));
  /* A stream's first launch may allocate, which later could wait behind a kernel that waits for it. */
  if (rs_agent_for(job, RS_DOMAIN_JOB) != RS_AGENT_CALLER)
    rs_errand_atomic(job, (char *)device->errands.spare_word, &(struct rs_atomic){.op = RS_ATOMIC_FETCH, .width = 8});
  return RS_OK;
}

void rs_device_stop(struct rs_job *job) {
  if (!job->device) return;
  rs_device_tell_kernels(job, RS_WAITS_ARE_VOID);
  release(job, job->device);
  job->device = NULL;
}

uint64_t rs_device_atomic(struct rs_job *job, const struct rs_atomic *atomic) {
  return rs_errand_atomic(job, rs_segment_at(job, atomic->pe, atomic->remote)->for_gpu + rs_offset_of(atomic->remote),
                          atomic);
}
