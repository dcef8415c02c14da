/* Finding the other PEs from whatever started this process. The choice is made once, at the first of these calls. */
#ifndef RS_LAUNCH_H
#define RS_LAUNCH_H

#include "common/job.h"

/* Gives the job this process's place in the launch. */
enum rs_status rs_launch_place(struct rs_job *job);
/* Gives the job a bootstrap. `comm` is the address of an MPI_Comm, or null for the whole launch. */
enum rs_status rs_bootstrap_from_launch(struct rs_job *job, const void *comm, bool wants_thread_multiple,
                                        bool *uses_mpi);
/* That job has started. An init that fails leaves no trace, so that it can be tried again with ranks that missed it. */
void rs_launch_note_start(struct rs_job *job);
/* As in ROC_SHMEM_BOOTSTRAP. */
const char *rs_launch_name(void);
/* At a successful exit. */
void rs_launch_end(void);

#endif
