/* <shmemx.h>: starting on an MPI communicator or from a unique id. */
#include <roc_shmem/openshmem/init_attr.h>

int shmemx_get_uniqueid(shmemx_uniqueid_t *uid) { return roc_shmem_host_get_unique_id(__func__, uid); }

int shmemx_set_attr_uniqueid_args(int rank, int nranks, const shmemx_uniqueid_t *uid, shmemx_init_attr_t *attr) {
  const int error = roc_shmem_host_check_id_arguments(__func__, rank, nranks, uid, attr);
  if (!error) *attr = (shmemx_init_attr_t){rank, nranks, *uid, NULL};
  return error;
}

int shmemx_init_attr(unsigned flags, const shmemx_init_attr_t *attr) {
  if (!attr) return roc_shmem_host_init_by(__func__, flags, NULL);
  return roc_shmem_host_init_by(
      __func__, flags, &(struct rs_init_options){0, attr->mpi_comm, &attr->uid, attr->rank, attr->nranks, NULL});
}
