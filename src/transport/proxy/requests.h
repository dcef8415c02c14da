/* Checks a kernel's request, and hands it to its context's route. `routes` is by context. */
#ifndef RS_REQUESTS_H
#define RS_REQUESTS_H

#include "transport/proxy/rings.h"

/* False while too much of its context's is parked for its PE. */
bool rs_request_has_room(struct rs_job *job, const struct rs_ring_memory *memory, const struct rs_route *routes,
                         const struct rs_request *request);
/* A bad request ends the job. The counter is null unless the kernel awaits an answer. */
void rs_request_execute(struct rs_job *job, const struct rs_ring_memory *memory, struct rs_route *routes,
                        struct rs_request *request, char *bounce, rs_counter *counter);

#endif
