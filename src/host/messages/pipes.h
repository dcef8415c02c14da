/* A pipe carries the host's messages from one PE to another. It is a ring in the receiver's control segment, which only
 * the sender writes, so neither end ever waits for the other. One thread at a time may use a job's pipes. */
#ifndef RS_PIPES_H
#define RS_PIPES_H

#include "common/job.h"

/* Every write and read takes up a multiple of this. */
enum { RS_PIPE_GRAIN = 32 };

/* This PE's ends of the two pipes between it and a peer. The counts are of all bytes so far. */
struct rs_pipe_ends {
  uint64_t written, announced, read, acknowledged;
};

/* These move as many of the bytes as they can, which is all or none of a grain, and return how many. */
size_t rs_pipe_write(struct rs_job *job, int pe, struct rs_pipe_ends *ends, const void *source, size_t bytes);
size_t rs_pipe_read(struct rs_job *job, int pe, struct rs_pipe_ends *ends, void *dest, size_t bytes);
/* Shows the peer what has been written. */
void rs_pipe_flush(struct rs_job *job, int pe, struct rs_pipe_ends *ends);

#endif
