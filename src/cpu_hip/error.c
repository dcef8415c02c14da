/* Error names, and each thread's last error. */
#include "runtime.h"

static _Thread_local hipError_t last_error;

hipError_t hip_cpu_fail(hipError_t error) {
  /* "Not ready" answers a query; it is no failure. */
  if (error != hipSuccess && error != hipErrorNotReady) last_error = error;
  return error;
}

hipError_t hipPeekAtLastError(void) { return last_error; }

hipError_t hipGetLastError(void) {
  const hipError_t error = last_error;
  last_error = hipSuccess;
  return error;
}

#define DESCRIBE(name, value, text) {name, #name, text},
static const struct description {
  hipError_t error;
  const char *name, *text;
} descriptions[] = {HIP_CPU_ERRORS(DESCRIBE)};

/* The list ends with hipErrorUnknown, which stands for any other value. */
static const struct description *describe(hipError_t error) {
  const struct description *entry = descriptions;
  while (entry->error != error && entry->error != hipErrorUnknown) entry++;
  return entry;
}

const char *hipGetErrorName(hipError_t error) { return describe(error)->name; }

const char *hipGetErrorString(hipError_t error) { return describe(error)->text; }
