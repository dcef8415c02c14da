/* The words for what the kernels of dispatch and combine report. */
#ifndef RS_EXPERT_REPORTS_H
#define RS_EXPERT_REPORTS_H

#include <roc_shmem/device/abi/state.h>

#include "common/job.h"

void rs_describe_expert_wait(const struct rs_report *report, struct rs_text *text);
enum rs_status rs_describe_expert_fault(const struct rs_report *report);

#endif
