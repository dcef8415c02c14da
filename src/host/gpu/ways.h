/* Looks up how the kernel of a stream call reaches its target. Each takes a transfer that has been checked, as one
 * block that spans its local side. */
#ifndef RS_WAYS_H
#define RS_WAYS_H

#include "host/gpu/device.h"

struct rs_ways rs_ways_for(struct rs_job *job, bool is_put, const struct rs_transfer *data,
                           const struct rs_ending *ending);
/* The kernel names attached memory by its mapped address, or else by its address on the network. */
struct rs_ways rs_ways_to_attached(struct rs_job *job, bool is_put, const struct rs_attachment *attachment,
                                   bool is_mapped, const struct rs_transfer *data, const struct rs_ending *ending);
/* Whether the proxy is to take the local side where it lies, in place of the kernel copying it through the rings. */
bool rs_proxy_is_to_move(struct rs_job *job, bool is_put, const struct rs_transfer *data);

#endif
