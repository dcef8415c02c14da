#include "transport/net/drivers/ucx_library.h"

#include <string.h>

#include "common/limits.h"
#include "common/loader.h"

#ifdef RS_HAS_MONITOR
#include "cpu_hip/ucx_check.h"
#endif

struct rs_ucx_library rs_ucx;

struct rs_text rs_ucx_load(void) {
  if (rs_ucx.ucp_get_version_string) return (struct rs_text){0};
#define IMPORT(name) {#name, &rs_ucx.name},
  const struct rs_import functions[] = {RS_UCX_FUNCTIONS(IMPORT)};
  const struct rs_text problem = rs_load(RS_UCX_FILE, RS_UCX_FOLDER, functions, RS_LENGTH(functions));
#ifdef RS_HAS_MONITOR
  rs_ucx.ucp_am_send_nbx = cpu_ucx_guard(rs_ucx.ucp_am_send_nbx);
#endif
  return problem;
}

enum rs_status rs_ucx_check(const struct rs_worker *worker, ucs_status_t status, const char *what) {
  if (status == UCS_OK) return RS_OK;
  return rs_worker_error(worker, "%.*s failed: %s; %s", (int)strcspn(what, "("), what, rs_ucx.ucs_status_string(status),
                         rs_advice("check UCX_TLS and ROC_SHMEM_NIC, and see UCX_LOG_LEVEL=info"));
}
