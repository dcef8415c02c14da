/* Linked in with --wrap. */
#include "sabotage.h"

#include "transport/local/bar.h"
#include "transport/net/drivers/ucx_library.h"

#define WRAP(function) __typeof__(function) __real_##function, __wrap_##function
WRAP(rs_cpu_can_reach);
WRAP(rs_bars_flush);
WRAP(rs_cpu_atomic);
WRAP(rs_ucx_load);

static struct rs_ucx_library real;
static _Atomic enum sabotage chosen;
static char rdma_log[64];
static atomic_size_t logged;

void sabotage(enum sabotage kind) { chosen = kind; }

const char *take_rdma_log(void) {
  rdma_log[rs_min(atomic_exchange(&logged, 0), sizeof rdma_log - 1)] = '\0';
  return rdma_log;
}

static void log_call(char letter) {
  const size_t place = logged++;
  if (place < sizeof rdma_log) rdma_log[place] = letter;
}

bool __wrap_rs_cpu_can_reach(void *word) { return chosen == TRUST_IMPORTS || __real_rs_cpu_can_reach(word); }

/* It fences, and waits for nothing. */
void __wrap_rs_bars_flush(struct rs_job *job, bool covers_program) {
  if (chosen == SKIP_FLUSHES)
    rs_order_writes(job);
  else
    __real_rs_bars_flush(job, covers_program);
}

uint64_t __wrap_rs_cpu_atomic(struct rs_job *job, void *word, const struct rs_atomic *atomic) {
  return chosen == LOCK_THE_BUS ? rs_apply_atomic(word, atomic->op, atomic->width, atomic->operand, atomic->expected)
                                : __real_rs_cpu_atomic(job, word, atomic);
}

static ucs_status_ptr_t my_am_send_nbx(ucp_ep_h endpoint, unsigned id, const void *header, size_t header_bytes,
                                       const void *buffer, size_t count, const ucp_request_param_t *parameters) {
  if (chosen != JOIN_IN_AN_IOV || !header)
    return real.ucp_am_send_nbx(endpoint, id, header, header_bytes, buffer, count, parameters);
  const ucp_dt_iov_t pieces[] = {{(void *)header, header_bytes}, {(void *)buffer, count}};
  ucp_request_param_t joined = *parameters;
  joined.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
  joined.datatype = ucp_dt_make_iov();
  return real.ucp_am_send_nbx(endpoint, id, NULL, 0, pieces, RS_LENGTH(pieces), &joined);
}

static ucs_status_t my_mem_map(ucp_context_h context, const ucp_mem_map_params_t *parameters, ucp_mem_h *handle) {
  return chosen == REFUSE_REGISTRATION ? UCS_ERR_IO_ERROR : real.ucp_mem_map(context, parameters, handle);
}

static ucs_status_t my_context_query(ucp_context_h context, ucp_context_attr_t *attributes) {
  const ucs_status_t status = real.ucp_context_query(context, attributes);
  if (chosen == HIDE_ROCM) attributes->memory_types = 0;
  return status;
}

static ucs_status_ptr_t my_put_nbx(ucp_ep_h endpoint, const void *buffer, size_t count, uint64_t remote, ucp_rkey_h key,
                                   const ucp_request_param_t *parameters) {
  log_call(count > 8 ? 'P' : 'p');
  return real.ucp_put_nbx(endpoint, buffer, count, remote, key, parameters);
}

static ucs_status_ptr_t my_get_nbx(ucp_ep_h endpoint, void *buffer, size_t count, uint64_t remote, ucp_rkey_h key,
                                   const ucp_request_param_t *parameters) {
  log_call(count > 8 ? 'G' : 'g');
  return real.ucp_get_nbx(endpoint, buffer, count, remote, key, parameters);
}

static ucs_status_t my_worker_fence(ucp_worker_h worker) {
  log_call('f');
  return real.ucp_worker_fence(worker);
}

struct rs_text __wrap_rs_ucx_load(void) {
  const struct rs_text problem = __real_rs_ucx_load();
  if (!real.ucp_mem_map) real = rs_ucx;
  rs_ucx.ucp_am_send_nbx = my_am_send_nbx;
  rs_ucx.ucp_mem_map = my_mem_map;
  rs_ucx.ucp_context_query = my_context_query;
  rs_ucx.ucp_put_nbx = my_put_nbx;
  rs_ucx.ucp_get_nbx = my_get_nbx;
  rs_ucx.ucp_worker_fence = my_worker_fence;
  return problem;
}
