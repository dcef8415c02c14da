/* The part of <shmemx.h> for stream-ordered calls, and for the types and operators that the standard lacks. */
#ifndef ROC_SHMEM_OPENSHMEM_EXTENSIONS_H
#define ROC_SHMEM_OPENSHMEM_EXTENSIONS_H

#include <roc_shmem/openshmem/sets.h>
#include <shmem.h>

/* C has no such types, so any pointer to their 16 bits will do. */
typedef void shmemx_half_t;
typedef void shmemx_bfloat16_t;

/* The build writes this file from codegen/openshmem/extensions.inc. */
#include <roc_shmem/openshmem/flat_extensions.h>

#endif
