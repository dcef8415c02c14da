/* The profiling interface: every function of <shmem.h> under a name that starts with `p`. The plain names are weak
 * aliases of these, so a tool may replace any of them. No function calls another through its public name. */
#ifndef ROC_SHMEM_PSHMEM_H
#define ROC_SHMEM_PSHMEM_H

#include <shmem.h>

#define RS_FUNCTION(name) p##name
#include <roc_shmem/openshmem/functions.inc>
#undef RS_FUNCTION

#endif
