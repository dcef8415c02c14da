/* Finding the other PEs from whatever started this process. The choice is made once, at the first of these calls. */
#ifndef RS_LAUNCH_H
#define RS_LAUNCH_H

#include "common/message.h"

/* This process's place in the launch. */
void rs_launch_place(bool wants_thread_multiple, int *rank, int *size);
/* Fills rs_bootstrap. `comm` is the address of an MPI_Comm, or null for the whole launch. Returns whether MPI was used.
 */
bool rs_bootstrap_from_launch(const void *comm, bool wants_thread_multiple);
/* That job has started. An init that fails leaves no trace, so that it can be tried again with ranks that missed it. */
void rs_launch_note_start(void);
/* As in ROC_SHMEM_BOOTSTRAP. */
const char *rs_launch_name(void);
/* At a successful exit. */
void rs_launch_end(void);

#endif
