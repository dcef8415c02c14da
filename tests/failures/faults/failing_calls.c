/* Linked into a copy of the library with --wrap, so that a test can make one of its calls of UCX or HIP fail. */
#include <hip/hip_runtime_api.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "common/job.h"
#include "failing_calls.h"
#include "transport/net/drivers/ucx_library.h"

static _Atomic(const char *) failing = "";

void make_fail(const char *function) { failing = function; }
static bool fails(const char *wrapper) { return !strcmp(failing, wrapper + strlen("__wrap_")); }

static struct rs_ucx_library real;

ucs_status_t __wrap_ucp_worker_create(ucp_context_h context, const ucp_worker_params_t *parameters,
                                      ucp_worker_h *worker) {
  return fails(__func__) ? UCS_ERR_NO_MEMORY : real.ucp_worker_create(context, parameters, worker);
}

ucs_status_t __wrap_ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *parameters, ucp_ep_h *endpoint) {
  return fails(__func__) ? UCS_ERR_UNREACHABLE : real.ucp_ep_create(worker, parameters, endpoint);
}

ucs_status_ptr_t __wrap_ucp_am_send_nbx(ucp_ep_h endpoint, unsigned id, const void *header, size_t header_bytes,
                                        const void *buffer, size_t count, const ucp_request_param_t *parameters) {
  if (fails(__func__)) return UCS_STATUS_PTR(UCS_ERR_IO_ERROR);
  return real.ucp_am_send_nbx(endpoint, id, header, header_bytes, buffer, count, parameters);
}

void __real_rs_nets_create(struct rs_job *job);

/* By now the PEs have mapped each other's memory. */
void __wrap_rs_nets_create(struct rs_job *job) {
  if (!strcmp(failing, THE_PROCESS)) raise(SIGKILL);
  __real_rs_nets_create(job);
}

__typeof__(rs_ucx_load) __real_rs_ucx_load;

struct rs_text __wrap_rs_ucx_load(void) {
  const struct rs_text problem = __real_rs_ucx_load();
  if (!real.ucp_worker_create) real = rs_ucx;
  rs_ucx.ucp_worker_create = __wrap_ucp_worker_create;
  rs_ucx.ucp_ep_create = __wrap_ucp_ep_create;
  rs_ucx.ucp_am_send_nbx = __wrap_ucp_am_send_nbx;
  return problem;
}

#ifdef HIP_CALLS_ARE_FUNCTIONS
__typeof__(hipExtMallocWithFlags) __real_hipExtMallocWithFlags;
__typeof__(hipIpcOpenMemHandle) __real_hipIpcOpenMemHandle;
__typeof__(hipStreamSynchronize) __real_hipStreamSynchronize;

hipError_t __wrap_hipExtMallocWithFlags(void **pointer, size_t bytes, unsigned flags) {
  return fails(__func__) ? hipErrorOutOfMemory : __real_hipExtMallocWithFlags(pointer, bytes, flags);
}

hipError_t __wrap_hipIpcOpenMemHandle(void **pointer, hipIpcMemHandle_t handle, unsigned flags) {
  return fails(__func__) ? hipErrorInvalidValue : __real_hipIpcOpenMemHandle(pointer, handle, flags);
}

hipError_t __wrap_hipStreamSynchronize(hipStream_t stream) {
  return fails(__func__) ? hipErrorLaunchFailure : __real_hipStreamSynchronize(stream);
}
#endif
