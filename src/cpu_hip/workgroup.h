/* Runs one workgroup on the calling thread. */
#ifndef CPU_HIP_WORKGROUP_H
#define CPU_HIP_WORKGROUP_H

#include "runtime.h"

struct cpu_shape {
  dim3 grid, block;
  size_t shared;
};

/* Calls body(argument) as each work-item of the grid's workgroup `number`, and returns when all have finished. */
void cpu_workgroup_run(const struct cpu_shape *shape, uint64_t number, void (*body)(void *), void *argument);

#endif
