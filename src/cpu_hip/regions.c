#include "regions.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *regions; /* a search tree */
static size_t device_bytes;
static _Atomic uint64_t removals;

/* Regions that overlap compare equal. */
static int compare_regions(const void *left, const void *right) {
  const struct cpu_region *a = left, *b = right;
  if ((uintptr_t)a->start + (a->size - 1) < (uintptr_t)b->start) return -1;
  return (uintptr_t)b->start + (b->size - 1) < (uintptr_t)a->start;
}

struct cpu_region *find_region(const void *pointer) {
  const struct cpu_region key = {.start = (char *)pointer, .size = 1};
  struct cpu_region **node = tfind(&key, &regions, compare_regions);
  return node ? *node : NULL;
}

struct cpu_region cpu_region_at(const void *pointer) {
  pthread_mutex_lock(&lock);
  const struct cpu_region *found = find_region(pointer);
  const struct cpu_region region = found ? *found : (struct cpu_region){0};
  pthread_mutex_unlock(&lock);
  return region;
}

hipError_t cpu_region_add(struct cpu_region region) {
  struct cpu_region *entry = malloc(sizeof *entry);
  CPU_REQUIRE(entry, hipErrorOutOfMemory);
  *entry = region;
  pthread_mutex_lock(&lock);
  struct cpu_region **node = tsearch(entry, &regions, compare_regions);
  const hipError_t error = !node            ? hipErrorOutOfMemory
                           : *node != entry ? hipErrorHostMemoryAlreadyRegistered
                                            : hipSuccess;
  if (error == hipSuccess && region.kind == CPU_REGION_DEVICE) device_bytes += region.size;
  pthread_mutex_unlock(&lock);
  if (error != hipSuccess) free(entry);
  return error;
}

bool cpu_region_remove(const void *start, enum cpu_region_kind kind) {
  pthread_mutex_lock(&lock);
  struct cpu_region *entry = find_region(start);
  const bool found = entry && entry->start == start && entry->kind == kind;
  if (found) {
    if (kind == CPU_REGION_DEVICE) device_bytes -= entry->size;
    tdelete(entry, &regions, compare_regions);
    free(entry);
    removals++;
  }
  pthread_mutex_unlock(&lock);
  return found;
}

struct cpu_region cpu_recent_region_at(const void *pointer) {
  enum { KEPT = 24 };
  /* Only the pool's threads run kernels, and they never end. A library that is loaded late has little room for
   * thread-local data. */
  static _Thread_local struct recent {
    struct cpu_region regions[KEPT];
    unsigned next;
    uint64_t removals;
  } * recent;
  if (!recent && !(recent = calloc(1, sizeof *recent))) return cpu_region_at(pointer);
  const uint64_t now = removals;
  if (recent->removals != now) *recent = (struct recent){.removals = now};
  for (const struct cpu_region *region = recent->regions; region < recent->regions + KEPT; region++)
    if ((uintptr_t)pointer - (uintptr_t)region->start < region->size) return *region;
  const struct cpu_region found = cpu_region_at(pointer);
  if (found.size) recent->regions[recent->next++ % KEPT] = found;
  return found;
}

size_t cpu_device_bytes_free(void) {
  pthread_mutex_lock(&lock);
  const size_t used = device_bytes;
  pthread_mutex_unlock(&lock);
  return used < cpu_settings.memory_size ? cpu_settings.memory_size - used : 0;
}
