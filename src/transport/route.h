/* The real router. It sends each operation the way that its target is reached: by the CPU if it is mapped, else
 * through the network. */
#ifndef RS_ROUTE_H
#define RS_ROUTE_H

#include "transport/proxy/router.h"

extern const struct rs_router rs_direct_router;

/* The job's two routes for the library's own host traffic, which no quiet covers. The urgent one never waits for room,
 * and is not held up by the other: it is for the few words that report a hang or end the job. */
void rs_routes_open(struct rs_job *job);
void rs_routes_close(struct rs_job *job);

#endif
