#include "host/gpu/device.h"

#include <stdlib.h>

#include "common/failure.h"
#include "common/hash.h"
#include "host/gpu/context_address.h"
#include "host/gpu/errands.h"
#include "host/gpu/order.h"
#include "host/gpu/plan.h"
#include "host/memory/heap/heap.h"
#include "host/memory/memory.h"
#include "host/topology/gpu_open.h"
#include "host/topology/topology.h"
#include "transport/atomics.h"
#include "transport/chaos.h"
#include "transport/copy.h"
#include "transport/proxy/proxy.h"

/* Atomics have a table for each domain. */
enum { TRANSFER_TABLE, MAPPED_TABLE, ATOMIC_TABLES, TABLES = ATOMIC_TABLES + RS_DOMAINS };

/* The start of the pinned memory. The rings' slots and bounce buffers follow. */
struct pinned {
  struct rs_mailbox mailbox;
  struct rs_block_index block_index;
};

static struct {
  atomic_bool is_started;
  struct rs_device_state state;
  int64_t *offsets; /* the host's copy of the tables */
  int64_t *tables;
  struct pinned *pinned, *pinned_for_gpu;
  struct rs_stream_team *teams; /* by slot */
  int compute_units, own_compute_units;
  bool has_registered_heaps, is_warm;
} device;

bool rs_device_is_started(void) { return device.is_started; }
int rs_device_compute_units(void) { return device.compute_units; }
int rs_device_own_compute_units(void) { return device.own_compute_units; }
const struct rs_mailbox *rs_device_mailbox(void) { return device.is_started ? &device.pinned->mailbox : NULL; }

void rs_device_tell_kernels(enum rs_job_news news) {
  if (device.is_started) __atomic_store_n(&device.pinned->mailbox.news, news, __ATOMIC_SEQ_CST);
}

static int64_t *table_in(int64_t *tables, int table) { return tables + (size_t)table * (size_t)rs_job.n_pes; }

static char *heap_for_gpu(int pe) {
  void *base = rs_peers[pe].heap_for_hip;
  if (rs_gpu.holds_heap) return base;
  RS_HIP(hipHostRegister(base, rs_segments[RS_HEAP].bytes, hipHostRegisterMapped | hipHostRegisterPortable));
  RS_HIP(hipHostGetDevicePointer(&base, base, 0));
  return base;
}

static void make_tables(struct rs_device_state *state) {
  const size_t entries = TABLES * (size_t)rs_job.n_pes;
  int64_t *offsets = device.offsets = rs_allocate(entries, sizeof *offsets);
  for (int pe = 0; pe < rs_job.n_pes; pe++) {
    const int64_t offset = rs_is_mapped(pe) ? heap_for_gpu(pe) - rs_memory.heap.base : RS_UNMAPPED;
    if (pe == rs_job.pe && offset)
      rs_fatal(
          "this GPU gives registered host memory an address of its own, so kernels cannot use a host heap; set "
          "ROC_SHMEM_HEAP=device");
    table_in(offsets, MAPPED_TABLE)[pe] = offset;
    /* Only what passes through the proxy can be held back. */
    const int64_t direct = rs_program_router()->holds_back ? RS_UNMAPPED : offset;
    table_in(offsets, TRANSFER_TABLE)[pe] = direct;
    for (int domain = 0; domain < RS_DOMAINS; domain++)
      table_in(offsets, ATOMIC_TABLES + domain)[pe] =
          rs_kernels_may_update((enum rs_domain)domain) ? direct : RS_UNMAPPED;
  }
  device.has_registered_heaps = !rs_gpu.holds_heap;
  for (size_t i = 0; i < entries; i++) state->uses_proxy |= offsets[i] == RS_UNMAPPED;
  RS_HIP(hipMalloc((void **)&device.tables, entries * sizeof *offsets));
  rs_copy_with_hip(device.tables, offsets, entries * sizeof *offsets);
  state->transfer_offsets = table_in(device.tables, TRANSFER_TABLE);
  state->atomic_offsets[0] = table_in(device.tables, ATOMIC_TABLES + RS_DOMAIN_PROGRAM);
  state->atomic_offsets[1] = table_in(device.tables, ATOMIC_TABLES + RS_DOMAIN_NODE);
  state->lock_offsets = table_in(device.tables, ATOMIC_TABLES + RS_DOMAIN_JOB);
  state->mapped_offsets = table_in(device.tables, MAPPED_TABLE);
}

static void make_counters(struct rs_device_state *state, uint32_t contexts) {
  const size_t bytes =
      sizeof(struct rs_counters) + contexts * sizeof *state->contexts + state->team_slots * sizeof *state->turns;
  struct rs_counters *counters =
      aligned_alloc(_Alignof(struct rs_counters), rs_round_up(bytes, _Alignof(struct rs_counters)));
  if (!counters) rs_fatal("out of host memory");
  memset(counters, 0, bytes);
  for (int r = 0; r < RS_RINGS; r++) counters->ring[r].head = counters->ring[r].tail = RS_FIRST_TICKET;
  counters->next_context = RS_FIRST_COUNT;
  counters->errand_claim = RS_FIRST_ERRAND;
  for (uint32_t i = 0; i < contexts; i++) ((struct rs_device_context *)(counters + 1))[i].quiet_head = RS_FIRST_TICKET;
  RS_HIP(hipMalloc((void **)&state->counters, bytes));
  rs_copy_with_hip(state->counters, counters, bytes);
  state->contexts = (struct rs_device_context *)(state->counters + 1);
  state->turns = (struct rs_turn *)(state->contexts + contexts);
  free(counters);
}

static void make_rings(struct rs_device_state *state, uint32_t contexts) {
  /* Without a proxy route, only a kernel's mistakes reach the rings. */
  const uint32_t wanted = state->uses_proxy ? (uint32_t)rs_settings.ring_slots : 16;
  for (state->ring_slots = 2; state->ring_slots < wanted;) state->ring_slots *= 2;
  const size_t slots = RS_RINGS * (size_t)state->ring_slots;
  const size_t bounce = rs_round_up(sizeof(struct pinned) + slots * sizeof(struct rs_request), RS_BOUNCE_BYTES);
  RS_HIP(hipHostMalloc((void **)&device.pinned, bounce + slots * RS_BOUNCE_BYTES,
                       hipHostMallocCoherent | hipHostMallocMapped));
  RS_HIP(hipHostGetDevicePointer((void **)&device.pinned_for_gpu, device.pinned, 0));
  state->mailbox = &device.pinned_for_gpu->mailbox;
  state->block_index = &device.pinned_for_gpu->block_index;
  state->slots = (struct rs_request *)(device.pinned_for_gpu + 1);
  state->bounce = (char *)device.pinned_for_gpu + bounce;
  rs_proxy_open_rings(
      &(struct rs_ring_memory){&device.pinned->mailbox, (struct rs_request *)(device.pinned + 1),
                               (char *)device.pinned + bounce, state->ring_slots, contexts, rs_memory.heap.bytes},
      state->uses_proxy);
}

const struct rs_device_state *rs_device_start(void) {
  if (device.is_started) return &device.state;
  if (!rs_gpu_open_current()) return NULL;
  if (!rs_topology.wants_gpus && rs_settings.heap == RS_HEAP_AUTO)
    rs_warn(
        "kernels will use a heap in host memory, which is far slower for them, because no device code had been loaded "
        "when shmem_init ran; load it first, call roc_shmem_init, or set ROC_SHMEM_HEAP to device or host");
  RS_HIP(hipDeviceGetAttribute(&device.compute_units, hipDeviceAttributeMultiprocessorCount, rs_gpu.device));
  device.own_compute_units = device.compute_units / rs_gpu_sharers();
  struct rs_device_state *state = &device.state;
  *state = rs_slots.device;
  state->n_pes = rs_job.n_pes;
  state->my_pe = rs_job.pe;
  state->heap = rs_memory.heap.base;
  state->heap_bytes = rs_memory.heap.bytes;
  state->max_contexts = (uint32_t)rs_settings.max_contexts;
  /* A target flushes its BAR only where it is told of a fence. */
  const bool has_bars = rs_gpu.holds_heap && rs_agent_for(RS_DOMAIN_JOB) != RS_AGENT_CALLER;
  state->posts_fences =
      rs_program_router()->holds_back ? RS_AWAITS_FENCES : rs_net_has_rdma(rs_host_net(), rs_job.pe) || has_bars;
  state->rdma_threshold = rs_rdma_threshold();
  state->team_slots = (uint32_t)rs_slots.first_set;
  state->may_fail = rs_failures_return();
  state->checks = (uint32_t)rs_settings.check;
  state->native_bitwise = rs_links_carry_bitwise_atomics();
  /* Kernels' contexts come after the host's. They overlap only where both limits are so high that handles cannot tell
   * them all apart; a quiet then completes the other context of its index too. */
  const size_t host_end = RS_FIRST_USER_CONTEXT + (size_t)rs_settings.max_host_contexts;
  state->first_context = (uint32_t)rs_min(host_end, RS_MAX_CONTEXT_INDEX - state->max_contexts);
  const uint32_t contexts = (uint32_t)rs_max(host_end, state->first_context + state->max_contexts);

  const struct rs_gpu_visit visit = rs_gpu_enter();
  make_tables(state);
  make_counters(state, contexts);
  make_rings(state, contexts);
  rs_gpu_leave(visit);
  rs_errands_open(&device.pinned->mailbox.errand, &state->counters->spare_word);
  rs_heap_keep_index(&device.pinned->block_index);
  device.teams = rs_allocate((size_t)rs_slots.first_set, sizeof *device.teams);
  device.is_started = true;
  for (int slot = 0; slot < rs_slots.first_set; slot++)
    if (rs_team_in_slot(slot)) rs_device_publish_team(rs_team_in_slot(slot));
  return state;
}

void rs_device_warm_up(void) {
  if (device.is_warm || rs_agent_for(RS_DOMAIN_JOB) == RS_AGENT_CALLER) return;
  device.is_warm = true;
  rs_device_atomic(&(struct rs_atomic){.pe = rs_job.pe, .op = RS_ATOMIC_FETCH, .width = 8});
}

void rs_device_release_heaps(void) {
  for (int pe = 0; pe < rs_job.n_pes && device.has_registered_heaps; pe++)
    if (rs_is_mapped(pe)) RS_HIP(hipHostUnregister(rs_peers[pe].base[RS_HEAP]));
  device.has_registered_heaps = false;
}

static void forget_team(int slot) {
  if (device.teams[slot].order) rs_order_destroy(device.teams[slot].order);
  device.teams[slot].order = NULL;
}

void rs_device_stop(void) {
  rs_heap_keep_index(NULL);
  rs_context_address_free();
  rs_errands_close();
  if (device.tables) RS_HIP(hipFree(device.tables));
  if (device.state.counters) RS_HIP(hipFree(device.state.counters));
  if (device.pinned) RS_HIP(hipHostFree(device.pinned));
  for (int slot = 0; device.teams && slot < rs_slots.first_set; slot++) forget_team(slot);
  free(device.teams);
  free(device.offsets);
  memset(&device, 0, sizeof device);
}

void rs_device_publish_team(const struct rs_team *team) {
  if (!device.is_started) return;
  char *slot = rs_resolve_peer(rs_job.pe, rs_device_slot_address(team->slot, 0));
  const size_t size = (size_t)team->shape.size;
  struct rs_stream_team *kept = &device.teams[team->slot];
  *kept = (struct rs_stream_team){.plan = rs_plan_for(team), .order = rs_order_create()};
  size_t link_count;
  struct rs_link *links = rs_plan_links(team, &kept->plan, table_in(device.offsets, MAPPED_TABLE), &link_count);
  rs_copy(slot + rs_slots.links, links, link_count * sizeof *links);
  free(links);
  rs_copy(slot + offsetof(struct rs_device_team, shape), &team->shape, sizeof team->shape);
  rs_copy(slot + offsetof(struct rs_device_team, plan), &kept->plan, sizeof kept->plan);
  rs_copy(slot + offsetof(struct rs_device_team, handle), &team->handle, sizeof team->handle);
  const uint64_t identity = rs_hash(0, team->members, size * sizeof *team->members);
  rs_copy(slot + offsetof(struct rs_device_team, identity), &identity, sizeof identity);
  rs_copy(slot + device.state.team_members, team->members, size * sizeof *team->members);
  rs_copy(slot + device.state.team_by_node, team->by_node, size * sizeof *team->by_node);
  rs_flush_writes();
}

struct rs_stream_team *rs_device_team(const struct rs_team *team) {
  return &device.teams[team->slot];
}

bool rs_device_is_done_with_team(const struct rs_team *team, bool waits) {
  return !device.is_started || rs_order_is_idle(device.teams[team->slot].order, waits);
}

void rs_device_withdraw_team(const struct rs_team *team) {
  if (!device.is_started) return;
  forget_team(team->slot);
  rs_zero(rs_resolve_peer(rs_job.pe, rs_device_slot_address(team->slot, offsetof(struct rs_device_team, handle))),
          sizeof(uint64_t));
}

uint64_t rs_device_atomic(const struct rs_atomic *atomic) {
  return rs_errand_atomic(rs_memory.heap.base + atomic->remote + table_in(device.offsets, MAPPED_TABLE)[atomic->pe],
                          atomic);
}
