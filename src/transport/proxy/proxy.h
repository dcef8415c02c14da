/* The threads that serve this PE's kernels and its peers while the program makes no call. Each has its own rings and
 * its own rs_net. They never call HIP or MPI. */
#ifndef RS_PROXY_H
#define RS_PROXY_H

#include "transport/proxy/rings.h"

/* Starts no thread yet. The servers need only their routers and their `check`. */
enum rs_status rs_proxy_prepare(struct rs_job *job, int numa_node, struct rs_ring_servers servers);
/* Starts the threads if they are not running, and has them look for new work. */
enum rs_status rs_proxy_start(struct rs_job *job);
void rs_proxy_stop(struct rs_job *job);

/* Readies the memory for kernels, and starts serving it. `is_on_route` says that correct kernels will use it. */
enum rs_status rs_proxy_open_rings(struct rs_job *job, const struct rs_ring_memory *memory, bool is_on_route);
/* Null until then. */
struct rs_rings *rs_proxy_rings(struct rs_job *job);
/* The proxy must have stopped, and the network have been closed. */
void rs_proxy_close_rings(struct rs_job *job);

/* Called when a host call returns, perhaps leaving a batch open: sees that the batch leaves within 100 us, and
 * that what could not be sent at once follows. */
void rs_proxy_mind_batches(struct rs_job *job);

#endif
