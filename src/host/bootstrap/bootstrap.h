/* How the PEs find each other at init. No data travels this way. */
#ifndef RS_BOOTSTRAP_H
#define RS_BOOTSTRAP_H

#include "common/group.h"

/* All but the first function may be null. */
struct rs_bootstrap {
  /* `all` receives every rank's `bytes`, in rank order. It is a barrier too. */
  enum rs_status (*allgather)(struct rs_job *job, const void *mine, void *all, size_t bytes);
  enum rs_status (*end_of_init)(struct rs_job *job);
  /* From here on a process may go away. */
  void (*leave)(struct rs_job *job);
  /* Ends every process of the job with this status. Any thread may call it. */
  void (*abort)(struct rs_job *job, int status);
  void *state;
  struct rs_group group; /* of all the PEs; it works only during init, on that thread */
};

/* Gives the job its bootstrap, and this PE its number. */
void rs_bootstrap_use(struct rs_job *job, int rank, int size, struct rs_bootstrap bootstrap);
static inline const struct rs_group *rs_bootstrap_group(const struct rs_job *job) { return &job->bootstrap->group; }

/* Whether MPI should be asked for the job, given what the launcher's variables call for. */
bool rs_mpi_may_serve(enum rs_bootstrap_choice way);
/* Whether MPI is running, with a world of one. */
bool rs_mpi_is_alone(void);
/* Empty in a build without MPI. */
struct rs_text rs_mpi_version(void);
/* Its name, or null if MPI is not running. */
const char *rs_mpi_thread_level(bool *is_enough);
/* Starts MPI unless the program has. The library needs only MPI_THREAD_SERIALIZED, and some of MPI's fastest transports
 * withdraw from more. */
enum rs_status rs_mpi_start(struct rs_job *job, bool wants_thread_multiple);
/* Warns if the library has started MPI with less than MPI_THREAD_MULTIPLE, which the program now asks for. */
void rs_mpi_warn_of_thread_level(struct rs_job *job);
/* A job has failed, so ending MPI might wait for ever. */
void rs_mpi_forsake(void);
/* Ends MPI if it was the library that started it. */
void rs_mpi_end(void);
/* Describes MPI_COMM_WORLD. */
void rs_mpi_world(int *rank, int *size);

/* In all of these `comm` is the address of an MPI_Comm, or null for MPI_COMM_WORLD. */
bool rs_mpi_is_world(const void *comm);
/* Why it cannot be used, or null. */
const char *rs_mpi_objection(const void *comm);
/* The members' ranks in MPI_COMM_WORLD, in a new array. */
int *rs_mpi_members(const void *comm, int *size);

/* Each of these gives the job a bootstrap: once MPI has started, and with an id from rs_hub_start. */
enum rs_status rs_bootstrap_with_mpi(struct rs_job *job, const void *comm);
enum rs_status rs_bootstrap_with_id(struct rs_job *job, const void *unique_id, int rank, int size);

/* One gather that leaves the job's bootstrap alone. They return a new array; the second null, with the error set, if it
 * fails. */
void *rs_gather_on_communicator(const void *comm, const void *mine, size_t bytes, int *size);
void *rs_gather_at_id(struct rs_job *job, const void *unique_id, int rank, int size, const void *mine, size_t bytes);

/* Random bytes, by which the members of a job tell each other from strangers. */
void rs_bootstrap_secret(void *secret, size_t bytes);

#endif
