/* What follows from a shape: the layout of its messages, and its sizes. */
#include "host/experts/buffer.h"

enum { MOST_HIDDEN = 1 << 20, MOST_TOKENS = 1 << 20 };

enum rs_status rs_check_expert_shape(const roc_shmem_experts_shape_t *shape, int members) {
  if (!shape) return rs_set_error(RS_ERROR_ARGUMENT, "the shape is null");
  if (members < 1 || members > RS_MOST_EXPERT_MEMBERS)
    return rs_set_error(RS_ERROR_ARGUMENT, "there are %d members; there must be from 1 to %d", members,
                        RS_MOST_EXPERT_MEMBERS);
  if ((unsigned)shape->mode > ROC_SHMEM_EXPERTS_THROUGHPUT)
    return rs_set_error(RS_ERROR_ARGUMENT, "%d is not a mode", shape->mode);
  if (shape->experts < 1 || shape->experts > RS_MOST_EXPERTS || shape->experts % members)
    return rs_set_error(RS_ERROR_ARGUMENT, "there are %d experts; there must be a multiple of the %d members, up to %d",
                        shape->experts, members, RS_MOST_EXPERTS);
  if (shape->hidden < 1 || shape->hidden > MOST_HIDDEN || shape->hidden % RS_SCALED_ELEMENTS)
    return rs_set_error(RS_ERROR_ARGUMENT, "the hidden size is %d; it must be a multiple of %d, up to %d",
                        shape->hidden, RS_SCALED_ELEMENTS, MOST_HIDDEN);
  if (shape->top_k < 1 || shape->top_k > RS_MOST_CHOICES)
    return rs_set_error(RS_ERROR_ARGUMENT, "top_k is %d; it must be from 1 to %d", shape->top_k, RS_MOST_CHOICES);
  /* Kernels number the rows of all experts in 31 bits. */
  const int most =
      shape->mode == ROC_SHMEM_EXPERTS_THROUGHPUT ? MOST_TOKENS : (int)rs_min(MOST_TOKENS, INT32_MAX / shape->experts);
  if (shape->max_tokens < 1 || shape->max_tokens > most)
    return rs_set_error(RS_ERROR_ARGUMENT, "max_tokens is %d; it must be from 1 to %d", shape->max_tokens, most);
  return RS_OK;
}

static uint32_t whole_lines(size_t bytes) { return (uint32_t)rs_round_up(bytes, RS_BOX_LINE); }

/* Returns the bytes of the longest message's box. */
static size_t lay_out(struct rs_expert_plan *plan) {
  const struct rs_expert_terms *terms = &plan->terms;
  const bool is_fp8 = terms->format != ROC_SHMEM_EXPERTS_BF16;
  size_t rows = (size_t)terms->max_tokens;
  plan->local_experts = terms->experts / plan->members;
  plan->per_expert = ((uint64_t)1 << 32) / (uint64_t)plan->local_experts + 1;
  plan->data_bytes = (uint32_t)terms->hidden * (is_fp8 ? 1 : 2);
  if (terms->is_combine) {
    plan->first_row = RS_BOX_LINE;
    plan->row_bytes = plan->data_bytes + (terms->mode == ROC_SHMEM_EXPERTS_THROUGHPUT ? RS_BOX_LINE : 0);
    if (terms->mode == ROC_SHMEM_EXPERTS_LATE_WEIGHTS)
      rows *= rs_min((size_t)terms->top_k, (size_t)plan->local_experts);
  } else {
    plan->first_row = RS_BOX_LINE + whole_lines((size_t)(terms->experts + plan->members) * sizeof(int32_t));
    plan->record_bytes = whole_lines((size_t)(1 + terms->top_k) * sizeof(struct rs_choice));
    plan->row_bytes = plan->record_bytes + plan->data_bytes +
                      (is_fp8 ? whole_lines((size_t)terms->hidden / RS_SCALED_ELEMENTS * sizeof(float)) : 0);
  }
  return RS_BOX_LINE + plan->first_row + rows * plan->row_bytes;
}

static struct rs_expert_terms terms_of(const roc_shmem_experts_shape_t *shape, bool is_combine, int format,
                                       int scaling) {
  return (struct rs_expert_terms){is_combine,   shape->mode,       shape->experts, shape->hidden,
                                  shape->top_k, shape->max_tokens, format,         format ? scaling : 0};
}

/* No row of 8-bit floats is longer than one of bfloat16. */
static size_t room_for(const roc_shmem_experts_shape_t *shape, int members) {
  struct rs_expert_plan out = {.terms = terms_of(shape, false, 0, 0), .members = members},
                        back = {.terms = terms_of(shape, true, 0, 0), .members = members};
  return rs_max(lay_out(&out), lay_out(&back));
}

enum rs_status rs_plan_experts(const struct rs_expert_buffer *buffer, const roc_shmem_experts_shape_t *shape,
                               bool is_combine, int format, int scaling, struct rs_expert_plan *plan) {
  *plan = buffer->plan;
  RS_TRY(rs_check_expert_shape(shape, plan->members));
  if ((unsigned)format > ROC_SHMEM_EXPERTS_FP8_OCP)
    return rs_set_error(RS_ERROR_ARGUMENT, "%d is not a format", format);
  if ((unsigned)scaling > ROC_SHMEM_EXPERTS_EXPONENTS)
    return rs_set_error(RS_ERROR_ARGUMENT, "%d is not a scaling", scaling);
  if (room_for(shape, plan->members) > buffer->room)
    return rs_set_error(RS_ERROR_RANGE,
                        "%d tokens of %d elements need a room of %zu bytes, but the buffer was made with %zu",
                        shape->max_tokens, shape->hidden, room_for(shape, plan->members), buffer->room);
  plan->name = (const char *)((uintptr_t)rs_thread.call | RS_HOST_NAME_TAG);
  plan->terms = terms_of(shape, is_combine, format, scaling);
  plan->relays = buffer->may_relay && shape->mode == ROC_SHMEM_EXPERTS_THROUGHPUT;
  lay_out(plan);
  return RS_OK;
}

size_t rs_expert_routes_bytes(const struct rs_expert_plan *plan) {
  const int sources = plan->terms.mode != ROC_SHMEM_EXPERTS_THROUGHPUT ? plan->members
                      : plan->relays                                   ? plan->relayed
                                                                       : 0;
  return sizeof(struct rs_expert_routes) + (size_t)plan->members * sizeof(struct rs_expert_tally) +
         (size_t)(1 + sources) * (size_t)plan->terms.max_tokens * (size_t)plan->terms.top_k *
             sizeof(struct rs_expert_route);
}

size_t roc_shmem_host_experts_room(const char *call, const roc_shmem_experts_shape_t *shape, int members) {
  RS_BEGIN(call);
  return rs_check_expert_shape(shape, members) ? 0 : room_for(shape, members);
}
