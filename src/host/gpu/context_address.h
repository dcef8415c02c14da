/* The default context as an address in device memory, which is what get_device_ctx gives. See rs_module_link. */
#ifndef RS_CONTEXT_ADDRESS_H
#define RS_CONTEXT_ADDRESS_H

#include "common/job.h"

/* The first call makes it. The job must have its device. */
void *rs_context_address(struct rs_job *job);

#endif
