/* HIP frees or unmaps memory only once the whole device is idle, and a kernel may be waiting for the calling thread, or
 * for a peer of another job. So a thread of the library's does that, in the order of the requests. */
#ifndef RS_RELEASES_H
#define RS_RELEASES_H

#include "transport/local/gpu.h"

/* Has `release` called with that GPU selected. It may be a negative one, for work that only has to keep its turn. */
void rs_release_later(int device, void (*release)(void *argument), void *argument);
/* The same for memory from hipMalloc, and for a stream. Either may be null. */
void rs_release_memory(int device, void *memory);
void rs_release_stream(int device, hipStream_t stream);
size_t rs_releases_pending(void);
/* Waits for all that have been asked for, but no longer than `patience`. Returns whether there were any. */
bool rs_releases_await(uint64_t patience);
/* For a process that is exiting, and whose HIP runtime will soon be gone. Later releases are done at once. */
void rs_releases_stop(void);

#endif
