/* The memory that the runtime knows about. */
#ifndef CPU_HIP_REGIONS_H
#define CPU_HIP_REGIONS_H

#include "runtime.h"

enum cpu_region_kind {
  CPU_REGION_NONE,
  CPU_REGION_DEVICE,
  CPU_REGION_IMPORTED, /* another process's device memory */
  CPU_REGION_MANAGED,
  CPU_REGION_PINNED,
  CPU_REGION_REGISTERED,
};

struct cpu_region {
  char *start;
  size_t size;
  enum cpu_region_kind kind;
  unsigned flags;
  int device;
  uint64_t identity; /* never reused */
};

/* The region that holds `pointer`; its kind is CPU_REGION_NONE if there is none. */
struct cpu_region cpu_region_at(const void *pointer);
/* Fails if it overlaps another. */
hipError_t cpu_region_add(struct cpu_region region);
/* Returns whether a region of this kind started at `start`. */
bool cpu_region_remove(const void *start, enum cpu_region_kind kind);
/* The same as cpu_region_at, for a kernel. That works on few buffers at a time, and would otherwise take a lock for
 * every 16 bytes. */
struct cpu_region cpu_recent_region_at(const void *pointer);
size_t cpu_device_bytes_free(void);

#endif
