/* UCX's context: its configuration, the transports that it found, and registrations. */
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
};

/* `base.options` must be set. */
enum rs_status rs_ucx_context_open(struct rs_ucx_context *context);
/* As the driver's. */
bool rs_ucx_enroll(struct rs_worker *worker, struct rs_segment *own, struct rs_span *room);
void rs_ucx_forget(struct rs_worker *worker, struct rs_key *key);

/* The list ends with null. */
bool rs_ucx_has_transport(const struct rs_ucx_context *context, const char *const *names);
/* `segment` is the one that `local` is known to lie in, or null. */
ucs_memory_type_t rs_ucx_type_of(const struct rs_worker *worker, const struct rs_segment *segment, const void *local);

#endif
