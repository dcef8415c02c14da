// The types for starting without mpirun, which both spellings of the HIP API share.
#ifndef ROC_SHMEM_API_EMBEDDING_HPP
#define ROC_SHMEM_API_EMBEDDING_HPP

#include <roc_shmem/embedding.h>
#include <roc_shmem/messages.h>

#include <array>

namespace rocshmem::detail {

using UniqueId = std::array<uint8_t, ROC_SHMEM_UNIQUE_ID_BYTES>;

struct InitAttributes {
  int32_t rank, nranks;
  UniqueId uid;
  void *mpi_comm;  // the address of an MPI_Comm, or null for the whole launch
};

}  // namespace rocshmem::detail

#endif
