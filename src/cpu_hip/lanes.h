/* Finds a lane that waits for another lane of its own wavefront. Fibers get through that, and a GPU does not. */
#ifndef CPU_HIP_LANES_H
#define CPU_HIP_LANES_H

#include "runtime.h"

/* What a lane has done since its last barrier. */
struct cpu_lane {
  unsigned waits, writes;
  uintptr_t last_written;

  /* The wait that it is in. */
  const char *call;
  uintptr_t awaited;
  size_t awaited_bytes;
  bool may_be_satisfied; /* the variable has been written since the lane last looked */

  /* It has ended another lane's wait, which is harmless only if it comes to that wait itself. */
  const char *helped_call;
  unsigned helped_lane, helped_wait;

  /* For work.c. */
  unsigned fences;
  bool is_in_long_wait;
};

/* The calling lane's wavefront, from workgroup.c. */
struct cpu_wavefront {
  struct cpu_lane *lanes;
  unsigned count, own;
};
struct cpu_wavefront cpu_own_wavefront(void);

/* A store that the compiler reported, and that hip_cpu_note_write may have been told of too. */
void cpu_lanes_note_store(uintptr_t address, size_t bytes);
/* The calling lane is at a barrier, or has finished. */
void cpu_lane_meets(struct cpu_lane *lane);

#endif
