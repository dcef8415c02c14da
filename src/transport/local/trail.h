/* Tells when some launches, on any streams, have all finished. It waits for no other work of those streams, which may
 * be destroyed at any time. Any thread may call these. */
#ifndef RS_TRAIL_H
#define RS_TRAIL_H

#include "transport/local/gpu.h"

/* All zeros is an empty one. */
struct rs_trail {
  pthread_mutex_t lock;
  struct rs_trail_end {
    int device;      /* an event serves only the streams of its own */
    uint64_t stream; /* its identity */
    hipEvent_t event;
  } * ends;
  size_t count, capacity;
};

/* Adds what has been launched on a stream of the current device. False if that is being captured, and so is not added.
 */
bool rs_trail_extend(struct rs_trail *trail, hipStream_t stream);
bool rs_trail_has_ended(struct rs_trail *trail);
void rs_trail_clear(struct rs_trail *trail);

/* A number that no other stream with unfinished work has, or zero if there is none to be had. Not during its capture.
 */
uint64_t rs_stream_identity(hipStream_t stream);

/* A null event has happened. */
bool rs_has_happened(hipEvent_t event);

#endif
