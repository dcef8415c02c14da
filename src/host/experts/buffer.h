/* The buffers of dispatch and combine, and the layout of their messages. */
#ifndef RS_EXPERT_BUFFER_H
#define RS_EXPERT_BUFFER_H

#include "device/kernels/experts.h"
#include "host/call.h"

/* Its handle is the address of its block on the heap. It lasts as long as its job, and is then used again. */
struct rs_expert_buffer {
  struct rs_expert_buffer *next;
  void *_Atomic block; /* null once it has been destroyed */
  size_t room;
  struct rs_expert_plan plan;  /* but for what depends on the call */
  struct rs_expert_terms sent; /* of the call whose receive is still to come; all zeros for none */
  uint64_t sent_in;            /* the identity of the capture that has that send */
  bool may_relay;
};

/* Declares `job` and `buffer`, or returns the last argument. */
#define RS_ENTER_BUFFER(call, handle, ...)                                  \
  RS_ENTER(call, rs_jobs_find_heap(handle), __VA_ARGS__);                   \
  struct rs_expert_buffer *const buffer = rs_expert_buffer_of(job, handle); \
  if (!buffer) return __VA_ARGS__
struct rs_expert_buffer *rs_expert_buffer_of(struct rs_job *job, const void *handle);

enum rs_status rs_check_expert_shape(const roc_shmem_experts_shape_t *shape, int members);
/* Checks the shape, and that the buffer has room for it. */
enum rs_status rs_plan_experts(const struct rs_expert_buffer *buffer, const roc_shmem_experts_shape_t *shape,
                               bool is_combine, int format, int scaling, struct rs_expert_plan *plan);
size_t rs_expert_routes_bytes(const struct rs_expert_plan *plan);

#endif
