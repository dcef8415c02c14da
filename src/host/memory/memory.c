#include "host/memory/memory.h"

#include <roc_shmem/embedding.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/settings.h"
#include "host/bootstrap/bootstrap.h"
#include "host/call.h"
#include "host/memory/globals.h"
#include "host/memory/neighbours.h"
#include "host/topology/topology.h"
#include "transport/atomics.h"
#include "transport/chaos.h"
#include "transport/local/bar.h"

struct rs_memory rs_memory;

static struct rs_shared heap, control;

struct rs_held_heaps {
  atomic_int holders; /* the job is one until it ends */
  pid_t process;
  struct rs_shared own;
  char *neighbours[]; /* the mappings of their heaps, and then null */
};

/* The lowest PE for which the test holds, or -1. */
static int first_place(bool (*test)(const struct rs_place *)) {
  for (int pe = 0; pe < rs_job.n_pes; pe++)
    if (test(&rs_topology.places[pe])) return pe;
  return -1;
}
static bool has_no_gpu(const struct rs_place *place) { return !*place->bus_id; }
static bool has_small_bar(const struct rs_place *place) { return *place->bus_id && !place->is_visible; }
static bool is_discrete(const struct rs_place *place) { return *place->bus_id && !place->is_coherent; }

void roc_shmem_host_prefer_device_heap(void) { rs_memory.prefers_device_heap = true; }

/* Collective. */
static bool all_do_without_bar(void) {
  bool *wishes = rs_bootstrap_gather(&rs_memory.prefers_device_heap, sizeof(bool));
  const bool is_unanimous = !memchr(wishes, false, (size_t)rs_job.n_pes);
  free(wishes);
  return is_unanimous && rs_topology.nodes == 1 && !rs_program_router()->holds_back;
}

static bool chooses_device_heap(void) {
  if (rs_settings.heap == RS_HEAP_HOST || !rs_topology.wants_gpus) return false;
  const int without_gpu = first_place(has_no_gpu), without_bar = first_place(has_small_bar);
  if (rs_settings.heap == RS_HEAP_DEVICE) {
    if (without_gpu >= 0) rs_fatal("ROC_SHMEM_HEAP is \"device\", but HIP finds no GPU for PE %d", without_gpu);
    return true;
  }
  if (without_gpu == rs_job.pe) rs_warn("HIP finds no GPU, so the heap is in host memory and only host calls work");
  if (without_gpu < 0 && without_bar >= 0 && all_do_without_bar()) return true;
  if (without_gpu < 0 && without_bar == rs_job.pe)
    rs_warn(
        "this GPU has no large BAR, so the heap is in host memory, where the CPU can address it; "
        "ROC_SHMEM_HEAP=device overrides that on one node");
  return without_gpu < 0 && without_bar < 0;
}

static void create_segments(size_t slot_bytes, size_t control_bytes, struct rs_ipc_handle *handles) {
  const size_t user_bytes = rs_round_up(rs_max((size_t)rs_settings.heap_size, 1), 64 * RS_KIB);
  const size_t bytes = user_bytes + slot_bytes;
  struct rs_text problem = {0};
  rs_gpu.holds_heap = chooses_device_heap();
  if (!rs_gpu.holds_heap)
    heap = rs_ipc_create_host("roc_shmem-heap", bytes);
  else if (!rs_ipc_create_device(rs_round_up(bytes + RS_SPARE_BYTES, 2 * RS_MIB), &heap, &problem))
    rs_fatal("%s", problem.chars);
  control = rs_ipc_create_host("roc_shmem-control", control_bytes);
  const struct rs_shared *globals = rs_globals_share();
  rs_segments[RS_HEAP] = heap.span;
  rs_segments[RS_GLOBALS] = rs_memory.globals = globals->span;
  rs_segments[RS_CONTROL] = control.span;
  rs_memory.heap = (struct rs_span){heap.span.base, user_bytes};
  handles[RS_HEAP] = heap.handle;
  handles[RS_GLOBALS] = globals->handle;
  handles[RS_CONTROL] = control.handle;
  rs_gpu.hides_heap = rs_gpu.holds_heap && first_place(has_small_bar) >= 0;
  if (rs_gpu.holds_heap && rs_gpu.has_bar) rs_bar_expose(RS_OWN_BAR);
}

static void find_common_bounds(void) {
  const struct bounds {
    uintptr_t heap_base;
    size_t globals_bytes;
  } mine = {(uintptr_t)heap.span.base, rs_memory.globals.bytes};
  struct bounds *all = rs_bootstrap_gather(&mine, sizeof mine);
  uintptr_t bases = 0;
  for (int pe = 0; pe < rs_job.n_pes; pe++) {
    bases |= all[pe].heap_base;
    rs_memory.globals.bytes = rs_min(rs_memory.globals.bytes, all[pe].globals_bytes);
  }
  rs_memory.heap_alignment = bases & -bases;
  free(all);
}

void rs_memory_open(size_t slot_bytes, size_t control_bytes) {
  struct rs_ipc_handle handles[RS_SEGMENTS];
  create_segments(slot_bytes, control_bytes, handles);
  find_common_bounds();
  rs_neighbours_map(handles);
  rs_count_nodes();
  if (rs_gpu.hides_heap && rs_topology.nodes > 1)
    rs_fatal(
        "the heap is in device memory, but the GPU of PE %d has no large BAR, which a device heap needs in a job of "
        "%d nodes; enable it in the firmware, or use ROC_SHMEM_HEAP=host",
        first_place(has_small_bar), rs_topology.nodes);
  if (rs_gpu.hides_heap && rs_program_router()->holds_back)
    rs_fatal(
        "ROC_SHMEM_CHAOS needs a heap that the CPU can address, and the GPU of PE %d has no large BAR; use "
        "ROC_SHMEM_HEAP=host",
        first_place(has_small_bar));

  rs_atomics_choose(first_place(is_discrete) >= 0, first_place(has_no_gpu) < 0, rs_topology.nodes,
                    rs_program_router()->holds_back);
}

int roc_shmem_host_heap_device(const char *call) {
  RS_ENTER(call);
  return rs_gpu.holds_heap ? rs_gpu.device : -1;
}

struct rs_held_heaps *roc_shmem_host_hold_heaps(const char *call) {
  RS_ENTER(call);
  if (!rs_memory.held) {
    struct rs_held_heaps *held = rs_memory.held = rs_allocate(1, sizeof *held + (size_t)rs_job.n_pes * sizeof(char *));
    held->holders = 1;
    held->process = rs_job_process;
    held->own = heap;
    for (int pe = 0, count = 0; pe < rs_job.n_pes; pe++)
      if (pe != rs_job.pe && rs_is_mapped(pe)) held->neighbours[count++] = rs_peers[pe].heap_for_hip;
  }
  rs_memory.held->holders++;
  return rs_memory.held;
}

void roc_shmem_host_release_heaps(struct rs_held_heaps *held) {
  /* HIP does not work in a forked child. */
  if (--held->holders || getpid() != held->process) return;
  /* All heaps are of one kind and size, so this PE's handle says how to unmap the others. */
  for (char **base = held->neighbours; *base; base++) rs_ipc_unmap(&held->own.handle, *base);
  rs_ipc_destroy(&held->own);
  free(held);
}

void rs_memory_unmap_heaps(void) { rs_neighbours_unmap_heaps(rs_memory.held != NULL); }

void rs_memory_close(void) {
  rs_neighbours_unmap();
  if (rs_memory.held)
    roc_shmem_host_release_heaps(rs_memory.held);
  else if (heap.span.base)
    rs_ipc_destroy(&heap);
  heap = (struct rs_shared){0};
  if (control.span.base) rs_ipc_destroy(&control);
  memset(rs_segments, 0, sizeof rs_segments);
  rs_memory = (struct rs_memory){0};
}
