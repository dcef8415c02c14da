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

int init_from_new_id() {
  rocshmem_uniqueid_t id;
  rocshmem_init_attr_t attributes;
  if (rank == 0) CHECK_EQUAL(rocshmem_get_uniqueid(&id), ROCSHMEM_SUCCESS);
  MPI_Bcast(id.data(), ROCSHMEM_UNIQUE_ID_BYTES, MPI_BYTE, 0, half);
  CHECK_EQUAL(rocshmem_set_attr_uniqueid_args(rank, size, &id, &attributes), ROCSHMEM_SUCCESS);
  return rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes);
}

void unique_id_in_hip() {
  CHECK_EQUAL(init_from_new_id(), ROCSHMEM_SUCCESS);
  communicate_and_finalize();
}

// Inside a job on `half`, however that started.
void init_in_every_way() {
  MPI_Comm same, reversed, world = MPI_COMM_WORLD;
  MPI_Comm_dup(half, &same);
  MPI_Comm_split(half, 0, -rank, &reversed);
  int provided;
  for (MPI_Comm other : {world, reversed, MPI_COMM_NULL}) {
    roc_shmem_init_attr_t attributes = {};
    attributes.mpi_comm = &other;
    CHECK(roc_shmem_init_attr(ROC_SHMEM_INIT_WITH_MPI_COMM, &attributes));
    CHECK(roc_shmem_init_thread(ROC_SHMEM_THREAD_SINGLE, &provided, other));
  }
  roc_shmem_init();
  roc_shmem_init(same);
  CHECK_EQUAL(roc_shmem_init_thread(ROC_SHMEM_THREAD_SINGLE, &provided), ROC_SHMEM_SUCCESS);
  CHECK_EQUAL(init_from_new_id(), ROCSHMEM_SUCCESS);
  for (int i = 0; i < 4; i++) roc_shmem_finalize();
  communicate_and_finalize();
  CHECK(!roc_shmem_host_initialized());
  MPI_Comm_free(&same);
  MPI_Comm_free(&reversed);
}

void nested_in_a_communicator() {
  roc_shmem_init(half);
  init_in_every_way();
}

void nested_in_a_unique_id() {
  CHECK_EQUAL(init_from_new_id(), ROCSHMEM_SUCCESS);
  init_in_every_way();
}

}  // namespace

int main(int argc, char **argv) {
  const test_case cases[] = {TEST_CASE(communicator_in_c), TEST_CASE(unique_id_in_hip), TEST_CASE(communicator_in_hip),
                             TEST_CASE(nested_in_a_communicator), TEST_CASE(nested_in_a_unique_id)};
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
