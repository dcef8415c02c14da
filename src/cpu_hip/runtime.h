/* What every part of the runtime shares: start-up, the settings and error handling. */
#ifndef CPU_HIP_RUNTIME_H
#define CPU_HIP_RUNTIME_H

#include <hip/hip_runtime_api.h>

enum { CPU_MAX_GROUP_SIZE = 1024, CPU_SHARED_BYTES = 64 << 10, CPU_MAX_DEVICES = 16 };

enum cpu_gpu { CPU_GPU_APU, CPU_GPU_DISCRETE, CPU_GPU_MI300X, CPU_GPU_MI300X_VF, CPU_GPU_NO_LARGE_BAR, CPU_GPU_NONE };

struct cpu_settings {
  enum cpu_gpu gpu;
  int devices, resident_groups, hardware_queues;
  size_t page_size, memory_size;
  int protection_key; /* of the memory that the host may not touch; -1 if there is no such memory, or no keys */
};
extern struct cpu_settings cpu_settings;
extern _Thread_local int cpu_current_device;

/* Reads the settings on first use, and says whether this process has a device. Each API call begins with it. */
hipError_t cpu_start(void);

/* Memory is coherent, so this has no effect. Programs store to it without testing for one. */
extern unsigned cpu_flush_register;

/* Arranges that, should this thread call exit(), cpu_exiting() is true in every exit handler. The thread must have no
   other way to end. */
void cpu_watch_for_exit(void);
bool cpu_exiting(void);

__attribute__((noreturn, format(printf, 1, 2))) void cpu_abort(const char *format, ...);

/* Both leave the calling function on failure, with the error recorded for hipGetLastError. */
#define CPU_TRY(call)                                                 \
  do {                                                                \
    const hipError_t failure = (call);                                \
    if (failure != hipSuccess) return hip_cpu_fail(failure), failure; \
  } while (0)
#define CPU_REQUIRE(condition, error) CPU_TRY((condition) ? hipSuccess : (error))

#endif
