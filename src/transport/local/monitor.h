/* Tells the cpu platform what this library's CPU code does, so that under ROC_SHMEM_CPU_GPU=mi300x it can hold that
 * code to the rules of a real bus. On other platforms all of this compiles to nothing. */
#ifndef RS_MONITOR_H
#define RS_MONITOR_H

#include "common/base.h"

#ifdef RS_HAS_MONITOR
#include <hip/hip_cpu.h>

#define RS_IS_MONITORED RS_UNLIKELY(__atomic_load_n(&hip_cpu_bus_is_strict, __ATOMIC_RELAXED))
/* `event` is READ, WRITE, LOCK, FENCE or SIGNAL. A signal's `address` is a text that names it. */
#define RS_MONITOR(event, address, bytes) \
  (RS_IS_MONITORED ? hip_cpu_bus_event(HIP_CPU_##event, (const void *)(address), bytes) : (void)0)
#define RS_MONITOR_FORBIDS(address) hip_cpu_bus_pretends_to_forbid(address)
#else
#define RS_IS_MONITORED false
#define RS_MONITOR(event, address, bytes) ((void)(address), (void)(bytes))
#define RS_MONITOR_FORBIDS(address) false
#endif

#endif
