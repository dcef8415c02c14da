#include "work.h"

#include "lanes.h"
#include "regions.h"

bool hip_cpu_counts_work;
hip_cpu_work cpu_work;

void hip_cpu_start_counting(void) {
  cpu_work = (hip_cpu_work){0};
  hip_cpu_counts_work = true;
}

hip_cpu_work hip_cpu_stop_counting(void) {
  hip_cpu_counts_work = false;
  return cpu_work;
}

void cpu_add_work(uint64_t *total, uint64_t amount) {
  if (hip_cpu_counts_work) __atomic_fetch_add(total, amount, __ATOMIC_RELAXED);
}

/* Lanes that run in step fence together. So between two barriers, a wavefront fences as often as its busiest lane. */
static void note_fence(struct cpu_wavefront wave) {
  const unsigned fences = ++wave.lanes[wave.own].fences;
  for (unsigned lane = 0; lane < wave.count; lane++)
    if (lane != wave.own && wave.lanes[lane].fences >= fences) return;
  cpu_add_work(&cpu_work.fences, 1);
}

void hip_cpu_note_work(hip_cpu_work_kind kind, const void *address, size_t bytes) {
  if (!hip_cpu_counts_work || !hip_cpu_in_kernel()) return;
  const struct cpu_wavefront wave = cpu_own_wavefront();
  struct cpu_lane *lane = &wave.lanes[wave.own];
  if (lane->is_in_long_wait) return;
  lane->is_in_long_wait = kind == HIP_CPU_WAITS_LONG;
  if (kind == HIP_CPU_WAITS_LONG) cpu_add_work(&cpu_work.long_waits, 1);
  if (kind == HIP_CPU_FENCES) note_fence(wave);
  if (kind == HIP_CPU_UPDATES_WORD) cpu_add_work(&cpu_work.atomics, 1);
  if (kind == HIP_CPU_READS_DATA || kind == HIP_CPU_WRITES_DATA) cpu_add_work(&cpu_work.bytes, bytes);
  if (kind == HIP_CPU_READS_DATA || kind == HIP_CPU_LOADS_WORD) {
    const enum cpu_region_kind memory = cpu_recent_region_at(address).kind;
    if (memory == CPU_REGION_PINNED || memory == CPU_REGION_REGISTERED) cpu_add_work(&cpu_work.host_reads, 1);
  }
}
