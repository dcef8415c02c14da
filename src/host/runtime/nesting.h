/* Judges an init that comes while a job is live, as when several modules of a program each call their own. */
#ifndef RS_NESTING_H
#define RS_NESTING_H

#include "common/job.h"

/* The first init records its settings, then what it started from. The last finalize forgets them. */
void rs_nesting_begin(void);
void rs_nesting_note_communicator(const void *comm);
void rs_nesting_note_launch(void);
void rs_nesting_note_id(const void *unique_id);
void rs_nesting_end(void);

/* Otherwise any live job will do. */
static inline bool rs_init_names_job(const struct rs_init_options *options) {
  return options->unique_id || options->mpi_comm || options->flags & RS_INIT_NAMES_JOB;
}
/* Fails unless the options are for the live job. Where the two cannot be compared here, this is collective over the PEs
 * that they name. */
enum rs_status rs_nesting_check(struct rs_job *job, const struct rs_init_options *options);

#endif
