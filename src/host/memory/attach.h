/* Memory that one PE exposes on its own. */
#ifndef RS_ATTACH_H
#define RS_ATTACH_H

#include <roc_shmem/device/abi/layout.h>

#include "common/job.h"

/* Checks a handle as far as this PE can. */
struct rs_verdict rs_attachment_check(struct rs_job *job, const struct rs_attachment *attachment);
/* The same, and finds where HIP reaches its memory: null if only its owner does. */
struct rs_verdict rs_attachment_locate(struct rs_job *job, const struct rs_attachment *attachment, char **mapped);

void rs_attachments_open(struct rs_job *job);
/* Unmaps other PEs' memory. */
void rs_attachments_close(struct rs_job *job);

#endif
