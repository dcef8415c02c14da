// Two jobs at once, on the even and the odd ranks of MPI's world, started in each of the ways that take attributes.
#include <shmemx.h>

#include <roc_shmem/roc_shmem.hpp>
#include <rocshmem/rocshmem.hpp>

#include "support/check.h"

using namespace rocshmem;

namespace {

// It numbers its members in the reverse of the world's order.
MPI_Comm half;
int world_rank, world_size, rank, size;

void communicate_and_finalize() {
  CHECK_EQUAL(shmem_my_pe(), rank);
  CHECK_EQUAL(shmem_n_pes(), size);
  int *word = (int *)shmem_calloc(1, sizeof(int));
  shmem_int_p(word, world_rank, (rank + 1) % size);
  shmem_barrier_all();
  CHECK_EQUAL(shmem_int_g(word, rank), (world_rank + 2) % world_size);
  shmem_finalize();
}

void communicator_in_c() {
  shmemx_init_attr_t attributes = {};
  attributes.mpi_comm = &half;
  CHECK_EQUAL(shmemx_init_attr(SHMEMX_INIT_WITH_MPI_COMM, &attributes), 0);
  communicate_and_finalize();
}

void communicator_in_hip() {
  roc_shmem_init_attr_t attributes = {};
  attributes.mpi_comm = &half;
  CHECK_EQUAL(roc_shmem_init_attr(ROC_SHMEM_INIT_WITH_MPI_COMM, &attributes), ROC_SHMEM_SUCCESS);
  communicate_and_finalize();
}

void unique_id_in_hip() {
  rocshmem_uniqueid_t id;
  rocshmem_init_attr_t attributes;
  if (rank == 0) CHECK_EQUAL(rocshmem_get_uniqueid(&id), ROCSHMEM_SUCCESS);
  MPI_Bcast(id.data(), ROCSHMEM_UNIQUE_ID_BYTES, MPI_BYTE, 0, half);
  CHECK_EQUAL(rocshmem_set_attr_uniqueid_args(rank, size, &id, &attributes), ROCSHMEM_SUCCESS);
  CHECK_EQUAL(rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes), ROCSHMEM_SUCCESS);
  communicate_and_finalize();
}

}  // namespace

int main(int argc, char **argv) {
  const test_case cases[] = {TEST_CASE(communicator_in_c), TEST_CASE(unique_id_in_hip), TEST_CASE(communicator_in_hip)};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, -world_rank, &half);
  MPI_Comm_rank(half, &rank);
  MPI_Comm_size(half, &size);
  RUN_CASES(cases, argc, argv);
  MPI_Comm_free(&half);
  MPI_Finalize();
}
