/* Memory that one PE exposes on its own. It is a region, which its owner's proxy serves, the PEs of its node may map,
 * and adapters may reach. */
#ifndef RS_ATTACH_H
#define RS_ATTACH_H

#include <roc_shmem/device/abi/layout.h>

#include "common/job.h"

/* The handle of the attachment's job; null if that has ended. What is no attachment is the default job's to refuse. */
const void *rs_attachment_job(const struct rs_attachment *attachment);
/* For a call whose attachment has no job any more. Returns its status. */
int rs_refuse_ended_attachment(const char *call);

/* Checks a handle as far as this PE can. */
struct rs_verdict rs_attachment_check(struct rs_job *job, const struct rs_attachment *attachment);
/* The same, and finds where HIP reaches its memory. If only its owner does, that is null, and RDMA is readied. */
struct rs_verdict rs_attachment_locate(struct rs_job *job, const struct rs_attachment *attachment, char **mapped);

/* Gives back the keys of this PE's regions, and of those of other PEs that it has used. */
void rs_attachments_close(struct rs_job *job);

#endif
