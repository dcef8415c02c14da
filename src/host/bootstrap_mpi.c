#include <mpi.h>

#include "common/message.h"
#include "host/bootstrap.h"

static MPI_Comm communicator;
static bool started_here;

#define MPI(call) check(call, #call)
static void check(int error, const char *what) {
  char reason[MPI_MAX_ERROR_STRING];
  int length;
  if (error == MPI_SUCCESS) return;
  MPI_Error_string(error, reason, &length);
  rs_fatal("%s failed: %s", what, reason);
}

static bool has_ended(void) {
  int ended;
  MPI(MPI_Finalized(&ended));
  return ended;
}

static void start(void) {
  int started, provided;
  if (has_ended()) rs_fatal("MPI has been finalized, and the PEs need it to find each other; call MPI_Finalize later");
  MPI(MPI_Initialized(&started));
  if (started) return;
  MPI(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided));
  started_here = true;
}

void rs_mpi_world(int *rank, int *size) {
  start();
  MPI(MPI_Comm_rank(MPI_COMM_WORLD, rank));
  MPI(MPI_Comm_size(MPI_COMM_WORLD, size));
}

void rs_mpi_end(void) {
  if (started_here && !has_ended()) MPI(MPI_Finalize());
}

static void allgather(const void *mine, void *all, size_t bytes) {
  MPI(MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, communicator));
}

/* So that finalize needs no MPI, and may come after MPI_Finalize. */
static void end_of_init(void) { MPI(MPI_Comm_free(&communicator)); }

static void abort_job(int status) {
  /* A launcher passes a failure on by itself, but takes a silent exit with status zero for a fault. */
  if (status == 0 && !has_ended()) MPI_Abort(MPI_COMM_WORLD, status);
  rs_exit_now(status);
}

void rs_bootstrap_with_mpi(const void *comm) {
  start();
  MPI_Comm given = comm ? *(const MPI_Comm *)comm : MPI_COMM_WORLD;
  if (given == MPI_COMM_NULL) rs_fatal("the communicator is MPI_COMM_NULL");
  MPI(MPI_Comm_dup(given, &communicator));
  rs_bootstrap = (struct rs_bootstrap){.allgather = allgather, .end_of_init = end_of_init, .abort = abort_job};
  MPI(MPI_Comm_rank(communicator, &rs_bootstrap.rank));
  MPI(MPI_Comm_size(communicator, &rs_bootstrap.size));
}
