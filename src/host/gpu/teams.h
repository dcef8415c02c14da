/* What kernels and stream calls need of a team. Without job->device, these do nothing. */
#ifndef RS_GPU_TEAMS_H
#define RS_GPU_TEAMS_H

#include "host/gpu/order.h"
#include "host/rma/team_table.h"

struct rs_stream_team {
  struct rs_team_plan plan;
  int packet_occupancy;
  bool has_sent;           /* a message on a stream */
  void *message_lists[32]; /* device memory for the calls of up to 2^index messages, or null */
  struct rs_call_order order;
};

/* Fills the team's entry in the team table. */
enum rs_status rs_device_publish_team(struct rs_team *team);
/* Whether the team's stream calls have all finished. It may be told to wait for that. */
bool rs_device_is_done_with_team(const struct rs_team *team, bool waits);
/* The same, and whether nothing more can arrive in its scratch. */
bool rs_device_may_free_team(const struct rs_team *team, bool waits);
/* Marks its handle as stale. */
void rs_device_withdraw_team(const struct rs_team *team);

#endif
