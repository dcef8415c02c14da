/* Contexts on the host. */
#ifndef RS_CONTEXT_H
#define RS_CONTEXT_H

#include "host/memory/checks.h"
#include "host/rma/team_table.h"
#include "transport/route.h"

struct rs_context {
  rs_context_handle handle; /* of its present or last life */
  struct rs_team *team;     /* null while it is free */
  struct rs_route route;
};

void rs_contexts_open(struct rs_job *job);
void rs_contexts_close(struct rs_job *job);
/* Gives the default context a second handle, which has its index. */
void rs_default_context_alias(struct rs_job *job, rs_context_handle alias);

struct rs_context *rs_default_context(struct rs_job *job);
/* Null, with the error set, unless the handle is a live one of this job. */
struct rs_context *rs_context_of(struct rs_job *job, rs_context_handle handle);
/* Turns a PE of the context's team into the world's number for it. */
static inline enum rs_status rs_find_world_pe(const struct rs_context *context, int *pe) {
  if (RS_UNLIKELY((unsigned)*pe >= (unsigned)context->team->shape.size))
    return rs_check_pe(*pe, context->team->shape.size);
  *pe = context->team->members[*pe].pe;
  return RS_OK;
}

void rs_quiet_default_context(struct rs_job *job);
void rs_quiet_all_contexts(struct rs_job *job);
void rs_contexts_destroy_of(const struct rs_team *team);

/* Waits for the counter of an operation on that PE, or on RS_ALL_PES. */
void rs_await(struct rs_job *job, const rs_counter *counter, int pe);

#endif
