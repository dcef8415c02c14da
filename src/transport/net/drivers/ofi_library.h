/* libfabric itself, which is loaded on first use. All but these few of its calls go through its objects. */
#ifndef RS_OFI_LIBRARY_H
#define RS_OFI_LIBRARY_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "common/loader.h"
#include "transport/net/drivers/driver.h"

struct rs_ofi_library {
  __typeof__(fi_getinfo) *getinfo;
  __typeof__(fi_dupinfo) *dupinfo;
  __typeof__(fi_freeinfo) *freeinfo;
  __typeof__(fi_fabric) *fabric;
  __typeof__(fi_strerror) *strerror;
  __typeof__(fi_version) *version;
};
extern struct rs_ofi_library rs_ofi_library;
/* Fills that, unless it has been done. */
enum rs_status rs_ofi_load(void);

/* Loads the library, or ends the job. Our settings for it hold until the caller's rs_loading_end. */
struct rs_loading rs_ofi_begin_opening(struct rs_job *job);

#define RS_OFI(worker, call) rs_ofi_check(worker, call, #call)
enum rs_status rs_ofi_check(const struct rs_worker *worker, long result, const char *what);

#endif
