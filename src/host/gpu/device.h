/* Readies the GPU for a job's kernels. */
#ifndef RS_HOST_DEVICE_H
#define RS_HOST_DEVICE_H

#include "host/gpu/errands.h"
#include "host/rma/team_table.h"
#include "transport/local/trail.h"
#include "transport/proxy/rings.h"

struct rs_device {
  /* Replaced when the job gets its heap, since another thread may be launching a kernel with it. */
  const struct rs_device_state *_Atomic state;
  struct rs_mailbox *mailbox; /* at the host's address */
  int own_compute_units;      /* this PE's share of the GPU's, where several use it */
  struct rs_errands errands;
  struct rs_stream_team *teams; /* by index */
  struct rs_trail transfers;    /* the stream calls that have no team, but for the default job's transfers */
  atomic_uint launches;         /* of those, for their tags */
  struct rs_ring_memory rings;
  pthread_mutex_t linking;  /* for opening the rings, and for the next two */
  char *link_memory, *link; /* see context_address.h */
};

/* Sets job->device, unless it is set or there is no GPU. One thread at a time may call it. */
enum rs_status rs_device_start(struct rs_job *job);
/* The proxy must have stopped. Running kernels may go on using what this lets go. */
void rs_device_stop(struct rs_job *job);
/* Show kernels a symmetric segment that the job has just got, and take one away from them. */
enum rs_status rs_device_publish_segment(struct rs_job *job, unsigned number);
void rs_device_confirm_segment(struct rs_job *job);
void rs_device_withdraw_segment(struct rs_job *job, unsigned number);

/* How the library's kernels reach a PE's copy of a symmetric address, to update it atomically or otherwise. */
struct rs_way rs_device_way(struct rs_job *job, int pe, rs_address address, bool updates);
/* Whether they reach that PE's heap without the proxy. */
bool rs_device_moves_directly(struct rs_job *job, int pe);
/* Has the proxy serve the rings, which a job on one node does only once a kernel needs that. */
enum rs_status rs_device_open_rings(struct rs_job *job);

/* Performs an atomic on mapped memory through the GPU, and returns the old value. */
uint64_t rs_device_atomic(struct rs_job *job, const struct rs_atomic *atomic);
void rs_device_tell_kernels(struct rs_job *job, enum rs_job_news news);

#endif
