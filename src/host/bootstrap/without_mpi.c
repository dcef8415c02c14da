/* What a build without MPI has in place of bootstrap_mpi.c. */
#include "host/bootstrap/bootstrap.h"

static const char objection[] = "this build of the library has no MPI; use its launcher's ranks, or a unique id";

const char *rs_mpi_objection(const void *comm) { return (void)comm, objection; }
bool rs_mpi_is_world(const void *comm) { return !comm; }
bool rs_mpi_may_serve(enum rs_bootstrap_choice way) { return (void)way, false; }
bool rs_mpi_is_alone(void) { return false; }
struct rs_text rs_mpi_version(void) {
  return (struct rs_text){0};
}
const char *rs_mpi_thread_level(bool *is_enough) { return *is_enough = true, NULL; }
void rs_mpi_warn_of_thread_level(struct rs_job *job) { (void)job; }
void rs_mpi_forsake(void) {}
void rs_mpi_end(void) {}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)
enum rs_status rs_mpi_start(struct rs_job *job, bool wants_thread_multiple) { return RS_FAILURE(objection); }
void rs_mpi_world(int *rank, int *size) { rs_fatal(objection); }
int *rs_mpi_members(const void *comm, int *size) { rs_fatal(objection); }
enum rs_status rs_bootstrap_with_mpi(struct rs_job *job, const void *comm) { return RS_FAILURE(objection); }
void *rs_gather_on_communicator(const void *comm, const void *mine, size_t bytes, int *size) { rs_fatal(objection); }
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
