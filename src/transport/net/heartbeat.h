/* Tells a link that is down from one that is only quiet or has paused. */
#ifndef RS_HEARTBEAT_H
#define RS_HEARTBEAT_H

#include "transport/net/circuit.h"

struct rs_heartbeat {
  struct rs_circuits *circuits;
  atomic_bool is_running, is_probing;
  uint64_t last_tried, blocked;
  /* The peer that had been silent longest when the lock was last ours. */
  int quietest;
  uint64_t longest_silence;
};

void rs_heartbeat_start(struct rs_heartbeat *heartbeat, struct rs_circuits *circuits);
/* These two end the job if another host has been silent too long. The first returns whether it has taken the circuits'
 * lock, which the second needs. */
bool rs_heartbeat_lock(struct rs_heartbeat *heartbeat);
void rs_heartbeat_take_pulse(struct rs_heartbeat *heartbeat);
/* From here on peers may go away. */
void rs_heartbeat_stop(struct rs_heartbeat *heartbeat);

#endif
