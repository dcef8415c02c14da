// The HIP API under the names roc_shmem_* and ROC_SHMEM_*, on the host and in kernels.
#ifndef ROC_SHMEM_ROC_SHMEM_HPP
#define ROC_SHMEM_ROC_SHMEM_HPP

#define RS_API(name) roc_shmem_##name
#define RS_APIX(name) roc_shmemx_##name
#define RS_CONSTANT(name) ROC_SHMEM_##name
#include <roc_shmem/api/all.inc>

#endif
