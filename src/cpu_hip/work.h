/* Counts what would take time on a GPU; see hip_cpu_work. */
#ifndef CPU_HIP_WORK_H
#define CPU_HIP_WORK_H

#include "runtime.h"

extern hip_cpu_work cpu_work;
/* Adds to a field of that, if counting is on. */
void cpu_add_work(uint64_t *total, uint64_t amount);

#endif
