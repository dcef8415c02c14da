// Puts, gets and collectives on tiles of tensors, in both spellings of the HIP API.
#ifndef ROC_SHMEM_TILES_HPP
#define ROC_SHMEM_TILES_HPP

#include <roc_shmem/roc_shmem.hpp>
#if RS_HAS_KERNELS && !RS_IS_HOST_PASS
#include <roc_shmem/device/collectives/tiles.hpp>
#endif

// The build writes this file from codegen/lists/tiles.inc.
#include <roc_shmem/api/flat_tiles.hpp>

#endif
