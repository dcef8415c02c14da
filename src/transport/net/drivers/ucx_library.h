/* UCX itself, which is loaded on first use. */
#ifndef RS_UCX_LIBRARY_H
#define RS_UCX_LIBRARY_H

#include <ucp/api/ucp.h>

#include "transport/net/drivers/driver.h"

/* clang-format off */
#define RS_UCX_FUNCTIONS(X) \
  X(ucp_config_read) X(ucp_config_modify) X(ucp_config_print) X(ucp_config_release) \
  X(ucp_init_version) X(ucp_context_query) X(ucp_context_print_info) X(ucp_cleanup) \
  X(ucp_mem_map) X(ucp_mem_unmap) X(ucp_rkey_pack) X(ucp_rkey_buffer_release) X(ucp_rkey_destroy) \
  X(ucp_worker_create) X(ucp_worker_query) X(ucp_worker_get_efd) X(ucp_worker_set_am_recv_handler) \
  X(ucp_worker_get_address) X(ucp_worker_release_address) \
  X(ucp_worker_progress) X(ucp_worker_arm) X(ucp_worker_fence) X(ucp_worker_destroy) \
  X(ucp_ep_create) X(ucp_ep_rkey_unpack) X(ucp_ep_flush_nbx) \
  X(ucp_am_send_nbx) X(ucp_put_nbx) X(ucp_get_nbx) X(ucp_request_free) \
  X(ucs_status_string) X(ucp_get_version) X(ucp_get_version_string)
/* clang-format on */

struct rs_ucx_library {
#define RS_UCX_POINTER(name) __typeof__(name) *(name);
  RS_UCX_FUNCTIONS(RS_UCX_POINTER)
};
extern struct rs_ucx_library rs_ucx;

/* Fills rs_ucx, unless that has been done. Returns what went wrong, or an empty text. */
struct rs_text rs_ucx_load(void);

/* Calls one of those functions for a worker; see rs_worker_error. */
#define RS_UCX(worker, call) rs_ucx_check(worker, rs_ucx.call, #call)
enum rs_status rs_ucx_check(const struct rs_worker *worker, ucs_status_t status, const char *what);

#endif
