/* The routes of route.h for a host thread, which may call HIP: the local buffer may be any memory. */
#ifndef RS_TRANSFER_H
#define RS_TRANSFER_H

#include "transport/route.h"

void rs_transfer_put(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter);
void rs_transfer_get(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter);
/* Either of those, for sides that may overlap: dest gets what source held before. No stride may be negative. */
void rs_transfer_safely(bool is_put, struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter);
/* A get of the library's own, which is over when this returns. */
void rs_fetch(struct rs_job *job, void *dest, int pe, rs_address source, size_t bytes);
/* A copy of any memory, on the host. The caller frees it. */
char *rs_copy_of(struct rs_job *job, const void *source, size_t bytes);

#endif
