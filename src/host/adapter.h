/* The choice of network adapter: the one named by a setting, or else the RDMA adapter nearest this PE's GPU. */
#ifndef RS_ADAPTER_H
#define RS_ADAPTER_H

#include "common/message.h"

/* What to tell UCX to use; empty to leave that to it. */
struct rs_text rs_network_devices(void);

#endif
