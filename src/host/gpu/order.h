/* Keeps a team's stream calls in the order in which the host issued them, whatever their streams. */
#ifndef RS_ORDER_H
#define RS_ORDER_H

#include "transport/local/gpu.h"

/* More than a program has under way at once. */
enum { RS_KEPT_CAPTURES = 8 };

/* All zeros is that of a team that has made no call. */
struct rs_call_order {
  pthread_mutex_t lock;
  hipEvent_t end;  /* of the last call that has been issued or launched; null before the first */
  uint64_t stream; /* the identity of that of the last call outside a capture */
  unsigned capture_count;
  struct rs_captured_calls {
    unsigned long long capture;
    hipStream_t stream;
    hipGraphNode_t last, record;          /* the last call, and the node that records `end` after it */
  } captures[RS_KEPT_CAPTURES], *current; /* null outside a captured call */
};
void rs_order_clear(struct rs_call_order *order);

/* These bracket the launch of one call, and exclude other threads' meanwhile. The first returns the event that the
 * launch must carry as its end, or null. */
hipEvent_t rs_order_enter(struct rs_job *job, struct rs_call_order *order, hipStream_t stream);
void rs_order_leave(struct rs_call_order *order, hipStream_t stream, bool is_launched);

/* What tells the stream's capture from any other, or zero outside one. */
uint64_t rs_capture_identity(hipStream_t stream);

/* Whether every call that has been issued or launched has finished. */
bool rs_order_is_idle(struct rs_call_order *order);

#endif
