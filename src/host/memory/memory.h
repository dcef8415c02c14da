/* Makes this PE's segments, and maps those of its node. */
#ifndef RS_MEMORY_H
#define RS_MEMORY_H

#include "transport/local/segments.h"

struct rs_memory {
  struct rs_span heap;        /* the user's part; teams' device slots follow it */
  struct rs_span globals;     /* as much as every PE has */
  size_t heap_alignment;      /* of every PE's heap */
  bool prefers_device_heap;   /* even if the CPU cannot address it */
  struct rs_held_heaps *held; /* null unless the heaps are to outlive the job */
};
extern struct rs_memory rs_memory;

/* Collective. Fills rs_memory, rs_segments and rs_peers, and chooses the atomics rule. The sizes are from slots.h. */
void rs_memory_open(size_t slot_bytes, size_t control_bytes);
/* Every PE must have done the first before any does the second: HIP wants a handle closed before its memory is freed.
 */
void rs_memory_unmap_heaps(void);
void rs_memory_close(void);

#endif
