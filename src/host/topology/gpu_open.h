/* Takes a GPU into use as this PE's, and finds out how the CPU reaches its memory. */
#ifndef RS_GPU_OPEN_H
#define RS_GPU_OPEN_H

#include "common/job.h"

/* Makes `device` this PE's GPU. The default job makes it the calling thread's too. */
enum rs_status rs_gpu_open(struct rs_job *job, int device);
/* Opens the current device, if there is one and none is open. It may set the error. */
bool rs_gpu_open_current(struct rs_job *job);
void rs_gpu_close(struct rs_job *job);

#endif
