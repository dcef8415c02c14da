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

#define NAME_CASE(name, value, text)       \
  case name: return #name;                 \
      #define TEXT_CASE(name, value, text) \
  case name: return text;

const char *hipGetErrorName(hipError_t error) {
  switch (error) { HIP_CPU_ERRORS(NAME_CASE) }
  return "hipErrorUnknown";
}

const char *hipGetErrorString(hipError_t error) {
  switch (error) { HIP_CPU_ERRORS(TEXT_CASE) }
  return "unknown error";
}
