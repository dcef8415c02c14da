/* How the PEs find each other at init. No data travels this way. */
#ifndef RS_BOOTSTRAP_H
#define RS_BOOTSTRAP_H

#include <stddef.h>

struct rs_bootstrap {
  int rank, size;
  /* Only during init, on its thread. `all` receives every rank's `bytes`, in rank order. It is a barrier too. */
  void (*allgather)(const void *mine, void *all, size_t bytes);
  void (*end_of_init)(void);
  /* Before the last barrier: from here on a process may go away. Null where a launcher watches the processes. */
  void (*leave)(void);
  /* Ends every process of the job with this status. Any thread may call it. */
  void (*abort)(int status);
};
extern struct rs_bootstrap rs_bootstrap;

/* Starts MPI unless the program has. `comm` is the address of an MPI_Comm, or null for MPI_COMM_WORLD. */
void rs_bootstrap_with_mpi(const void *comm);
/* Joins the job of an id from rs_hub_start. */
void rs_bootstrap_with_id(const void *unique_id, int rank, int size);
/* Starts MPI likewise, and describes MPI_COMM_WORLD. */
void rs_mpi_world(int *rank, int *size);
/* Ends MPI if it was the library that started it. */
void rs_mpi_end(void);

/* Returns every PE's `bytes`, in a new array. */
void *rs_bootstrap_gather(const void *mine, size_t bytes);
/* Random bytes, by which the members of a job tell each other from strangers. */
void rs_bootstrap_secret(void *secret, size_t bytes);

#endif
