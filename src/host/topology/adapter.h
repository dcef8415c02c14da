/* The choice of network adapter: the one named by a setting, or else the RDMA port that suits this PE's GPU. */
#ifndef RS_ADAPTER_H
#define RS_ADAPTER_H

#include "common/job.h"

/* What to tell the network driver to use; empty to leave that to it. */
struct rs_text rs_network_devices(struct rs_job *job);
/* The same for a reader: the port with its state, link layer and rate, or why there is none. */
struct rs_text rs_adapter_describe(struct rs_job *job);
/* Empty unless ROC_SHMEM_NIC names something that is not active. It needs only the job's settings. */
struct rs_text rs_adapter_problem(struct rs_job *job);

#endif
