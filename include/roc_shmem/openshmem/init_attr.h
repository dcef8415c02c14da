/* Starting on an MPI communicator, or from a unique id with no MPI at all. Part of <shmemx.h>. */
#ifndef ROC_SHMEM_OPENSHMEM_INIT_ATTR_H
#define ROC_SHMEM_OPENSHMEM_INIT_ATTR_H

#include <roc_shmem/embedding.h>

#define SHMEMX_UNIQUE_ID_BYTES ROC_SHMEM_UNIQUE_ID_BYTES
#define SHMEMX_INIT_WITH_MPI_COMM ((unsigned)RS_INIT_WITH_MPI_COMM)
#define SHMEMX_INIT_WITH_UNIQUEID ((unsigned)RS_INIT_WITH_UNIQUEID)

typedef struct {
  uint8_t bytes[SHMEMX_UNIQUE_ID_BYTES];
} shmemx_uniqueid_t;

typedef struct {
  int32_t rank, nranks;
  shmemx_uniqueid_t uid;
  void *mpi_comm; /* the address of an MPI_Comm, or null for the whole launch */
} shmemx_init_attr_t;

/* The build writes this file from codegen/openshmem/init_attr.inc. */
#include <roc_shmem/openshmem/flat_init_attr.h>

#endif
