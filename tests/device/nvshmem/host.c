/* NVSHMEM's host API from C, in a job that starts from a unique id and then from an MPI communicator. */
#include <mpi.h>
#include <nvshmem.h>
#include <nvshmemx.h>
#include <shmemx.h>

#include "support/check.h"

static void capture_a_value(void *symmetric) {
  hipStream_t stream;
  hipGraph_t graph;
  CHECK(!hipStreamCreate(&stream) && !hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  nvshmemx_long_g_on_stream(symmetric, 0, stream);
  CHECK(!hipStreamEndCapture(stream, &graph) && !hipGraphDestroy(graph) && !hipStreamDestroy(stream));
}
static void stride_past_the_heap(void *symmetric) {
  nvshmemx_long_iput_on_stream(symmetric, symmetric, 1 << 30, 1, 2, 0, NULL);
}
static void stride_of_zero(void *symmetric) { nvshmemx_iget64_on_stream(symmetric, symmetric, 0, 1, 2, 0, NULL); }

static void expect_refusal(void (*body)(void *), void *symmetric, const char *words) {
  shmemx_error_t error = {0};
  shmemx_try(body, NULL, symmetric, &error);
  CHECK_THAT(strstr(error.message, words), "expected \"%s\", but got: %s", words, error.message);
}

static void communicate(void) {
  const int me = nvshmem_my_pe(), n = nvshmem_n_pes(), next = (me + 1) % n, previous = (me + n - 1) % n;
  long *words = nvshmem_calloc(16, sizeof *words);
  CHECK(nvshmem_ptr(words, me) == words);
  nvshmem_long_p(words, me + 1, me);
  nvshmem_long_atomic_add(words + 1, me + 1, next);
  CHECK(!nvshmem_barrier(NVSHMEM_TEAM_WORLD));
  CHECK(!nvshmem_long_sum_reduce(NVSHMEM_TEAM_WORLD, words + 2, words, 1));
  CHECK(!nvshmem_long_broadcast(NVSHMEM_TEAM_WORLD, words + 3, words, 1, 0));
  nvshmemx_long_p_on_stream(words + 4, me + 1, next, NULL);
  nvshmemx_put64_on_stream(words + 5, words, 1, next, NULL);
  nvshmemx_long_iput_on_stream(words + 6, words, 1, 3, 2, next, NULL);
  nvshmemx_long_wait_until_all_on_stream(words + 4, 4, NULL, NVSHMEM_CMP_NE, 0, NULL);
  const long expected[] = {me + 1, previous + 1, n * (n + 1) / 2, 1, previous + 1, previous + 1, previous + 1, 1, 0};
  for (int i = 0; i < 9; i++) CHECK_EQUAL(nvshmemx_long_g_on_stream(words + i, me, NULL), expected[i]);
  expect_refusal(capture_a_value, words, "cannot be captured");
  expect_refusal(stride_past_the_heap, words, "past the end");
  expect_refusal(stride_of_zero, words, "a stride is 0");
  /* NVSHMEM_SYMMETRIC_SIZE is smaller. */
  CHECK(!nvshmem_malloc(64 << 20));
  nvshmem_free(words);
  nvshmem_finalize();
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
  CHECK(rank || !nvshmemx_get_uniqueid(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, comm);
  CHECK(!nvshmemx_set_attr_uniqueid_args(size - 1 - rank, size, &id, &attributes));
  CHECK(!nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes));
  CHECK_EQUAL(nvshmem_my_pe(), size - 1 - rank);
  communicate();

  attributes.mpi_comm = &comm;
  CHECK(!nvshmemx_init_attr(NVSHMEMX_INIT_WITH_MPI_COMM, &attributes));
  CHECK_EQUAL(nvshmem_my_pe(), rank);
  communicate();
  return MPI_Finalize();
}
