/* UCX's context: its configuration, the transports that it found, and the heap's registration. */
#ifndef RS_UCX_CONTEXT_H
#define RS_UCX_CONTEXT_H

#include "transport/net/drivers/driver.h"
#include "transport/net/drivers/ucx_library.h"

/* The cpu platform's device memory is host memory to UCX. */
#if defined(__HIP_PLATFORM_CPU__)
#define RS_UCX_GPU_MEMORY UCS_MEMORY_TYPE_HOST
#elif defined(__HIP_PLATFORM_AMD__)
#define RS_UCX_GPU_MEMORY UCS_MEMORY_TYPE_ROCM
#else
#define RS_UCX_GPU_MEMORY UCS_MEMORY_TYPE_CUDA
#endif

/* The room that UCX leaves us in each request. */
enum { RS_UCX_REQUEST_BYTES = sizeof(void *) };

struct rs_ucx_context {
  struct rs_worker base;
  ucp_context_h handle;
  ucp_mem_h heap; /* null unless it is registered */
};

/* `base.options` must be set. */
void rs_ucx_context_open(struct rs_ucx_context *context);
void rs_ucx_context_close(struct rs_ucx_context *context);

/* The list ends with null. */
bool rs_ucx_has_transport(const struct rs_ucx_context *context, const char *const *names);
ucs_memory_type_t rs_ucx_type_of(const struct rs_ucx_context *context, const void *local);

#endif
