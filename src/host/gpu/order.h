/* Keeps a team's stream calls in the order in which the host issued them, whatever their streams. */
#ifndef RS_ORDER_H
#define RS_ORDER_H

#include "transport/local/gpu.h"

enum rs_call_origin { RS_EAGER, RS_CAPTURED, RS_ORIGINS };

/* All zeros is that of a team that has made no call. */
struct rs_call_order {
  pthread_mutex_t lock;
  /* Each is null until its first use. One event would not do: HIP takes an event for complete once the stream of its
   * last eager record has been destroyed, even if a graph has recorded it since. */
  hipEvent_t events[RS_ORIGINS];
  /* The end of the last call that was captured. Within one graph, an edge from it takes the place of the wait. */
  hipGraphNode_t last_node;
  unsigned long long last_capture;
};
void rs_order_clear(struct rs_call_order *order);

/* These bracket the launch of one call, and exclude other threads' meanwhile. The first returns false, and has not been
 * entered, if the last call is still to run on a stream that is now being captured. */
bool rs_order_enter(struct rs_job *job, struct rs_call_order *order, hipStream_t stream);
void rs_order_leave(struct rs_job *job, struct rs_call_order *order, hipStream_t stream);

/* Whether every call that has been issued or launched has finished. */
bool rs_order_is_idle(struct rs_call_order *order);

#endif
