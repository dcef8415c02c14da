/* NVSHMEM's extensions, which <nvshmem.h> declares too. */
#include <roc_shmem/nvshmem/nvshmem.h>
