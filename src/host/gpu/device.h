/* Readies the GPU for kernels that call the library. */
#ifndef RS_HOST_DEVICE_H
#define RS_HOST_DEVICE_H

#include "host/rma/team_table.h"
#include "transport/local/access.h"

/* Returns the state for every unit, making it on the first call; null if there is no GPU. For rs_units_attach. */
const struct rs_device_state *rs_device_start(void);
/* Once the library's own units have that state. A kernel's first launch may allocate, which later could wait behind a
 * user's kernel that waits for it. */
void rs_device_warm_up(void);
bool rs_device_is_started(void);
int rs_device_compute_units(void);
/* This PE's share of them, where several use one GPU. */
int rs_device_own_compute_units(void);
/* No kernel may be running. The first unregisters the heaps; the second needs the proxy stopped. */
void rs_device_release_heaps(void);
void rs_device_stop(void);

/* Writes a team's description into its device slot, if the GPU is in use. */
void rs_device_publish_team(const struct rs_team *team);
/* Whether the team's stream calls have all finished. It may be told to wait for that. */
bool rs_device_is_done_with_team(const struct rs_team *team, bool waits);
/* Marks its handle there as stale. */
void rs_device_withdraw_team(const struct rs_team *team);

/* What stream calls need of a published team. */
struct rs_stream_team {
  struct rs_team_plan plan;
  struct rs_call_order *order;
  atomic_bool has_warned;
};
struct rs_stream_team *rs_device_team(const struct rs_team *team);

/* Performs an atomic on a mapped heap through the GPU, and returns the old value. */
uint64_t rs_device_atomic(const struct rs_atomic *atomic);

/* Where kernels leave reports; null until the GPU is in use. */
const struct rs_mailbox *rs_device_mailbox(void);
void rs_device_tell_kernels(enum rs_job_news news);

#endif
