#include "transport/net/drivers/ofi_library.h"

#include <string.h>

#include "common/limits.h"

struct rs_ofi_library rs_ofi_library;

enum rs_status rs_ofi_load(void) {
  if (rs_ofi_library.version) return RS_OK;
#define IMPORT(name) \
  { "fi_" #name, &rs_ofi_library.name }
  const struct rs_import functions[] = {IMPORT(getinfo), IMPORT(dupinfo),  IMPORT(freeinfo),
                                        IMPORT(fabric),  IMPORT(strerror), IMPORT(version)};
  const struct rs_text problem = rs_load(RS_OFI_FILE, RS_OFI_FOLDER, functions, RS_LENGTH(functions));
  if (!problem.length) return RS_OK;
  return RS_FAILURE("cannot load libfabric (%s); %s", problem.chars,
                    rs_advice("install 1.15 or later (libfabric1 on Debian), add its folder to LD_LIBRARY_PATH, or set "
                              "ROC_SHMEM_NETWORK=ucx"));
}

/* libfabric takes its settings from the environment alone. */
struct rs_loading rs_ofi_begin_opening(struct rs_job *job) {
  struct rs_loading loading = rs_loading_begin();
  /* Over tcp, a longer message than this waits for its receiver to ask for it. */
  rs_loading_suggest(&loading, "FI_OFI_RXM_EAGER_LIMIT", "65000");
  /* The peers that a completion queue of verbs has room for. The usual figure is too few for a large job, and more
   * than some adapters allow. */
  struct rs_text peers = {0};
  rs_text_add(&peers, "%zu", rs_min(rs_max((size_t)job->n_pes, 64), 8192));
  rs_loading_suggest(&loading, "FI_UNIVERSE_SIZE", peers.chars);
  /* The microseconds that a new connection may go unnoticed, during which the descriptor stays readable. */
  rs_loading_suggest(&loading, "FI_OFI_RXM_CM_PROGRESS_INTERVAL", "1000");
  /* A stock kernel lets an adapter into GPU memory only through dma-buf, which is off for ROCm before libfabric 2.5. */
  rs_loading_suggest(&loading, "FI_HMEM_ROCR_USE_DMABUF", "1");
  /* Inside a host EFA would use files in /dev/shm, which only its own signal handlers remove when a PE is killed. */
  rs_loading_suggest(&loading, "FI_EFA_ENABLE_SHM_TRANSFER", "0");
  return loading;
}

enum rs_status rs_ofi_check(const struct rs_worker *worker, long result, const char *what) {
  if (result >= 0) return RS_OK;
  return rs_worker_error(worker, "%.*s failed: %s; %s", (int)strcspn(what, "("), what,
                         rs_ofi_library.strerror((int)-result),
                         rs_advice("check FI_PROVIDER and ROC_SHMEM_NIC, and see FI_LOG_LEVEL=warn"));
}
