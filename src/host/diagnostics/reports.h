/* Reads what kernels have reported, and speaks for them. */
#ifndef RS_REPORTS_H
#define RS_REPORTS_H

#include "common/job.h"

/* For the watchdog. It may end the process. */
void rs_reports_read(struct rs_job *job);

#endif
