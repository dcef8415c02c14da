/* The calls of <shmemx.h> for starting on an MPI communicator or from a unique id. */

int shmemx_get_uniqueid(shmemx_uniqueid_t *uid);
int shmemx_set_attr_uniqueid_args(int rank, int nranks, const shmemx_uniqueid_t *uid, shmemx_init_attr_t *attr);
int shmemx_init_attr(unsigned flags, const shmemx_init_attr_t *attr);
