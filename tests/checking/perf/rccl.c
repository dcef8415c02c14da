/* Stands in for RCCL's float maximum. With TEST_SPOIL it leaves out the last element. */
#include <shmemx.h>
#include <stdlib.h>

enum { NCCL_MAX = 2, NCCL_FLOAT = 7, INVALID_ARGUMENT = 4, LAST_ID_BYTE = 77 };

struct id {
  char bytes[128];
};

int ncclGetUniqueId(struct id *id) {
  id->bytes[sizeof id->bytes - 1] = LAST_ID_BYTE;
  return 0;
}

int ncclCommInitRank(void **communicator, int size, struct id id, int rank) {
  *communicator = SHMEM_TEAM_WORLD;
  return size == shmem_n_pes() && rank == shmem_my_pe() && id.bytes[sizeof id.bytes - 1] == LAST_ID_BYTE
             ? 0
             : INVALID_ARGUMENT;
}

int ncclAllReduce(const void *source, void *dest, size_t count, int type, int op, void *communicator, void *stream) {
  if (type != NCCL_FLOAT || op != NCCL_MAX) return INVALID_ARGUMENT;
  return shmemx_float_max_reduce_on_stream(communicator, dest, source, count - (getenv("TEST_SPOIL") != NULL), stream);
}

int ncclCommDestroy(void *communicator) { return communicator == SHMEM_TEAM_WORLD ? 0 : INVALID_ARGUMENT; }
