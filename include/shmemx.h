/* Extensions to OpenSHMEM on the host. */
#ifndef ROC_SHMEM_SHMEMX_H
#define ROC_SHMEM_SHMEMX_H

#include <shmem.h>

#endif
