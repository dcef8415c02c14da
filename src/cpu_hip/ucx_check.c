#include "ucx_check.h"

#include "regions.h"

static __typeof__(ucp_am_send_nbx) *real_send;

static bool is_on_device(const void *address) {
  const enum cpu_region_kind kind = cpu_region_at(address).kind;
  return kind == CPU_REGION_DEVICE || kind == CPU_REGION_IMPORTED;
}

/* An eager message is copied, so its data counts as read by the CPU. */
static void check_send(const void *header, const void *buffer, size_t count, const ucp_request_param_t *parameters) {
  if (header && is_on_device(header))
    cpu_abort("device memory at %p is in a UCX header, which must be host memory", header);
  if (!(parameters->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE) || parameters->datatype != ucp_dt_make_iov()) {
    hip_cpu_bus_event(HIP_CPU_READ, buffer, count);
    return;
  }
  for (const ucp_dt_iov_t *piece = buffer; count--; piece++)
    if (is_on_device(piece->buffer))
      cpu_abort("device memory at %p is in a UCX iov, all of which UCX takes for host memory", piece->buffer);
}

static ucs_status_ptr_t checked_send(ucp_ep_h endpoint, unsigned id, const void *header, size_t header_bytes,
                                     const void *buffer, size_t count, const ucp_request_param_t *parameters) {
  if (__atomic_load_n(&hip_cpu_bus_is_strict, __ATOMIC_RELAXED)) check_send(header, buffer, count, parameters);
  return real_send(endpoint, id, header, header_bytes, buffer, count, parameters);
}

__typeof__(ucp_am_send_nbx) *cpu_ucx_guard(__typeof__(ucp_am_send_nbx) *send) {
  real_send = send;
  return checked_send;
}
