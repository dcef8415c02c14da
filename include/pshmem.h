/* The profiling interface: every function of <shmem.h> under a name that starts with `p`. The plain names are weak
 * aliases of these, so a tool may replace any of them. No function calls another through its public name. */
#ifndef ROC_SHMEM_PSHMEM_H
#define ROC_SHMEM_PSHMEM_H

#include <shmem.h>

/* The build writes this file from codegen/openshmem/functions.inc. */
#include <roc_shmem/openshmem/flat_profiling.h>

#endif
