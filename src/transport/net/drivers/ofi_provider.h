/* The choice among libfabric's providers and their devices. */
#ifndef RS_OFI_PROVIDER_H
#define RS_OFI_PROVIDER_H

#include "transport/net/drivers/ofi_library.h"

/* The first that FI_PROVIDER and `devices` allow; with FI_HMEM, if that is wanted and it has it. The caller frees it.
 * Null, with the error set, if there is none. */
struct fi_info *rs_ofi_choose(struct rs_job *job, const char *devices, bool wants_hmem);

/* False for the providers in which a CPU moves the data. */
bool rs_ofi_is_adapter(const struct fi_info *info);

#endif
