/* How a process's jobs end with it. */
#ifndef RS_RUNTIME_H
#define RS_RUNTIME_H

/* For whoever has started a job, or MPI. */
void rs_end_jobs_at_exit(void);

#endif
