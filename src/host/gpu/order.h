/* Keeps a team's stream calls in the order in which the host issued them, whatever their streams. */
#ifndef RS_ORDER_H
#define RS_ORDER_H

#include <hip/hip_runtime_api.h>
#include <stdbool.h>

struct rs_call_order;

struct rs_call_order *rs_order_create(void);
void rs_order_destroy(struct rs_call_order *order);

/* These bracket the launch of one call, and exclude other threads' meanwhile. The first returns false, and has not been
 * entered, if the last call is still to run on a stream that is now being captured. */
bool rs_order_enter(struct rs_call_order *order, hipStream_t stream);
void rs_order_leave(struct rs_call_order *order, hipStream_t stream);

/* Whether every call that has been issued or launched has finished. It may be told to wait for that. */
bool rs_order_is_idle(struct rs_call_order *order, bool waits);

#endif
