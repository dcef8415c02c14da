/* The job's network as a whole: which driver it uses, and one rs_net of that for each proxy thread. */
#ifndef RS_NETWORK_H
#define RS_NETWORK_H

#include "common/group.h"
#include "transport/net/net.h"

/* By ROC_SHMEM_NETWORK. Null if this build lacks it. */
const struct rs_driver *rs_network_driver(const struct rs_job *job);
static inline bool rs_network_is_ucx(const struct rs_job *job) { return rs_network_driver(job) == &rs_ucx_driver; }

/* Inside a node, each PE leaves its networks' addresses in so many bytes at the end of its control segment. */
enum { RS_ADDRESS_BYTES = 8192 };

/* Opens nothing yet. `devices` is as in rs_worker_options, but empty for null. */
enum rs_status rs_network_prepare(struct rs_job *job, const struct rs_text *devices);
/* For a job on one node, which has no use for a network until some memory is out of a neighbour's reach. The owner of
 * that memory calls this before it tells of it, and a sender before its first message, so neither waits for the other.
 */
enum rs_status rs_network_open(struct rs_job *job);
void rs_network_open_or_fail(struct rs_job *job);
/* Collective, for any other job. */
enum rs_status rs_network_open_together(const struct rs_group *group);
/* Collective. Connects all PEs if the driver needs that. The proxy and the watchdog must be running. */
void rs_network_connect(struct rs_job *job);

/* Collective. Lets RDMA reach the members' segments, which are given by rank, where the network has it. */
enum rs_status rs_network_enroll(const struct rs_group *group, struct rs_segment *const *segments);
/* The same for a region of this PE's. If that succeeds, it writes a key for each network, RS_KEY_BYTES apart. */
enum { RS_KEY_BYTES = 512 };
bool rs_network_enroll_alone(struct rs_job *job, struct rs_segment *region, char *packed);
/* Makes the keys of a peer's region from what that has written. */
struct rs_key *rs_network_copy_keys(struct rs_job *job, const char *packed);
/* Gives back a segment's keys, and closes it. No operation may be using it. */
void rs_network_close_segment(struct rs_job *job, struct rs_segment *segment);
/* Closes any earlier region of that PE whose number the successor takes. The caller holds the segments' `learning`. */
void rs_network_forget_region(struct rs_job *job, int pe, rs_address successor);

/* These do for each what their namesakes in net.h do. */
void rs_network_take_pulse(struct rs_job *job);
void rs_network_freeze(struct rs_job *job);
void rs_network_abandon(struct rs_job *job);
void rs_network_begin_closing(struct rs_job *job);
/* Waits until nothing that this PE sent can still be lost. */
void rs_network_drain(struct rs_job *job);
void rs_network_close(struct rs_job *job);

#endif
