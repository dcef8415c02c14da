/* Dispatch and combine: checking their arguments, and launching their halves. */
#include "host/experts/buffer.h"
#include "host/gpu/launches.h"
#include "host/gpu/order.h"
#include "host/memory/checks.h"
#include "host/rma/debts.h"

/* One of a call's arrays. */
struct array {
  const char *name;
  const void *start;
  size_t count, size;
  enum { READ = 1, WRITTEN = 2, OPTIONAL = 4, OF_ROWS = 8 } use;
  int halves; /* that use it */
};

static size_t bytes_of(const struct array *array, int halves) {
  return array->start && array->halves & halves ? array->count * array->size : 0;
}

/* A combine has sent its input before it writes its output, so only arrays of one half must be apart. */
static enum rs_status check_arrays(struct rs_job *job, const struct array *arrays, size_t count, int halves) {
  for (const struct array *array = arrays; array < arrays + count; array++) {
    const size_t bytes = bytes_of(array, halves), alignment = array->use & OF_ROWS ? 2 : 4;
    if (!array->start && array->count && array->halves & halves && !(array->use & OPTIONAL))
      return rs_set_error(RS_ERROR_ARGUMENT, "%s is null", array->name);
    if (bytes && (uintptr_t)array->start % (array->size == 1 && array->use & OF_ROWS ? 1 : alignment))
      return rs_set_error(RS_ERROR_ARGUMENT, "%s, at %p, is misaligned", array->name, array->start);
    RS_TRY(rs_check_for_gpu(job, array->start, bytes));
    for (const struct array *other = arrays; other < array; other++)
      if ((array->use | other->use) & WRITTEN && array->halves & other->halves &&
          rs_ranges_overlap(array->start, bytes, other->start, bytes_of(other, halves)))
        return rs_set_error(RS_ERROR_OVERLAP, "%s overlaps %s", array->name, other->name);
  }
  return RS_OK;
}

static enum rs_status check_turn(const struct rs_expert_buffer *buffer, const struct rs_expert_plan *plan, int tokens,
                                 size_t rows, int halves) {
  const bool may_count = !plan->terms.is_combine && plan->terms.mode == ROC_SHMEM_EXPERTS_THROUGHPUT;
  if (halves < 1 || halves > (may_count ? ROC_SHMEM_EXPERTS_WHOLE | ROC_SHMEM_EXPERTS_COUNT : ROC_SHMEM_EXPERTS_WHOLE))
    return rs_set_error(RS_ERROR_ARGUMENT, "%d does not name halves of this call", halves);
  if (tokens < 0 || tokens > plan->terms.max_tokens)
    return rs_set_error(RS_ERROR_RANGE, "there are %d tokens, but max_tokens is %d", tokens, plan->terms.max_tokens);
  if (rows > INT32_MAX) return rs_set_error(RS_ERROR_OVERFLOW, "there are %zu rows; there must be under 2^31", rows);
  if (halves & ROC_SHMEM_EXPERTS_SEND && buffer->sent.experts)
    return rs_set_error(RS_ERROR_STATE, "the buffer's last %s has been sent, but not received; do that first",
                        buffer->sent.is_combine ? "combine" : "dispatch");
  if (!(halves & ROC_SHMEM_EXPERTS_SEND) && memcmp(&buffer->sent, &plan->terms, sizeof plan->terms) != 0)
    return rs_set_error(RS_ERROR_STATE, "no call of this kind and shape has been sent and is still to be received");
  return RS_OK;
}

/* In the modes of low latency it has a fixed shape. */
static size_t rows_at_experts(const struct rs_expert_plan *plan, size_t given) {
  return plan->terms.mode == ROC_SHMEM_EXPERTS_THROUGHPUT
             ? given
             : (size_t)plan->terms.experts * (size_t)plan->terms.max_tokens;
}

enum { SEND = ROC_SHMEM_EXPERTS_SEND, RECEIVE = ROC_SHMEM_EXPERTS_RECEIVE, COUNT = ROC_SHMEM_EXPERTS_COUNT };

static enum rs_status check_dispatch(struct rs_job *job, const struct rs_expert_buffer *buffer,
                                     const roc_shmem_dispatch_t *call, int halves, struct rs_expert_plan *plan) {
  if (!call) return rs_set_error(RS_ERROR_ARGUMENT, "the dispatch is null");
  RS_TRY(rs_plan_experts(buffer, &call->shape, false, call->format, call->scaling, plan));
  const size_t rows = rows_at_experts(plan, call->output_rows);
  RS_TRY(check_turn(buffer, plan, call->tokens, rows, halves));
  if (call->input_scales && !call->format)
    return rs_set_error(RS_ERROR_ARGUMENT, "the input has scales, but the format is bfloat16");
  const size_t tokens = (size_t)call->tokens, hidden = (size_t)call->shape.hidden, top_k = (size_t)call->shape.top_k,
               scales = call->format ? hidden / RS_SCALED_ELEMENTS : 0, local = (size_t)plan->local_experts;
  const bool is_compact = call->shape.mode == ROC_SHMEM_EXPERTS_THROUGHPUT;
  const int if_compact = is_compact ? RECEIVE : 0, if_fixed = is_compact ? 0 : RECEIVE;
  const struct array arrays[] = {
      {"input", call->input, tokens * hidden, call->input_scales ? 1 : 2, READ | OF_ROWS, SEND},
      {"input_scales", call->input_scales, tokens * scales, 4, READ | OPTIONAL, SEND},
      {"choices", call->choices, tokens * top_k, 8, READ, SEND},
      {"weights", call->weights, tokens * top_k, 4, READ | OPTIONAL, SEND},
      {"routes", call->routes, rs_expert_routes_bytes(plan), 1, WRITTEN, SEND | RECEIVE | COUNT},
      {"output", call->output, rows * hidden, call->format ? 1 : 2, WRITTEN | OF_ROWS, RECEIVE},
      {"output_scales", call->output_scales,
       rows * (call->scaling == ROC_SHMEM_EXPERTS_EXPONENTS ? (scales + 3) / 4 : scales), 4, WRITTEN, RECEIVE},
      {"expert_counts", call->expert_counts, local, 4, WRITTEN, RECEIVE | COUNT},
      {"source_tokens", call->source_tokens, rows, 4, WRITTEN | OPTIONAL, if_fixed},
      {"source_ranges", call->source_ranges, (size_t)call->shape.experts, 8, WRITTEN | OPTIONAL, if_fixed},
      {"running_counts", call->running_counts, local, 4, WRITTEN | OPTIONAL, if_fixed},
      {"source_counts", call->source_counts, (size_t)plan->members, 4, WRITTEN | OPTIONAL, if_compact | COUNT},
      {"output_choices", call->output_choices, rows * top_k, 8, WRITTEN | OPTIONAL, if_compact},
      {"output_weights", call->output_weights, rows * top_k, 4, WRITTEN | OPTIONAL, if_compact}};
  return check_arrays(job, arrays, RS_LENGTH(arrays), halves);
}

static enum rs_status check_combine(struct rs_job *job, const struct rs_expert_buffer *buffer,
                                    const roc_shmem_combine_t *call, int halves, struct rs_expert_plan *plan) {
  if (!call) return rs_set_error(RS_ERROR_ARGUMENT, "the combine is null");
  RS_TRY(rs_plan_experts(buffer, &call->shape, true, 0, 0, plan));
  const size_t rows = rows_at_experts(plan, call->input_rows);
  RS_TRY(check_turn(buffer, plan, call->tokens, rows, halves));
  const size_t tokens = (size_t)call->tokens, hidden = (size_t)call->shape.hidden, top_k = (size_t)call->shape.top_k;
  const bool is_compact = call->shape.mode == ROC_SHMEM_EXPERTS_THROUGHPUT;
  const int if_late = call->shape.mode == ROC_SHMEM_EXPERTS_LATE_WEIGHTS ? RECEIVE : 0;
  if (call->weights && !if_late)
    return rs_set_error(RS_ERROR_ARGUMENT, "the combine has weights, but its mode is not that of late weights");
  const struct array arrays[] = {
      {"routes", call->routes, rs_expert_routes_bytes(plan), 1, READ, SEND | RECEIVE},
      {"input", call->input, rows * hidden, 2, READ | OF_ROWS, SEND},
      {"input_weights", call->input_weights, rows * top_k, 4, READ | OPTIONAL, is_compact ? SEND : 0},
      {"output", call->output, tokens * hidden, 2, WRITTEN | OF_ROWS, RECEIVE},
      {"the first bias", call->biases[0], tokens * hidden, 2, READ | OPTIONAL | OF_ROWS, RECEIVE},
      {"the second bias", call->biases[1], tokens * hidden, 2, READ | OPTIONAL | OF_ROWS, RECEIVE},
      {"weights", call->weights, tokens * top_k, 4, READ, if_late},
      {"choices", call->choices, tokens * top_k, 8, READ | OPTIONAL, if_late},
      {"output_weights", call->output_weights, tokens * top_k, 4, WRITTEN | OPTIONAL, is_compact ? RECEIVE : 0}};
  return check_arrays(job, arrays, RS_LENGTH(arrays), halves);
}

/* A kernel that waits leaves room for whatever it may be waiting for. */
static unsigned most_groups(struct rs_job *job) {
  return (unsigned)rs_max((size_t)job->device->own_compute_units / 2, 1);
}

/* A send that another capture has may never run, so it does not hold up a new one. */
static enum rs_status open_call(struct rs_job *job, struct rs_expert_buffer *buffer, int halves, hipStream_t stream,
                                struct rs_launch *on) {
  RS_TRY(rs_require_stream(job, stream, on));
  if (halves & SEND && buffer->sent.experts && buffer->sent_in && buffer->sent_in != rs_capture_identity(stream))
    buffer->sent = (struct rs_expert_terms){0};
  return RS_OK;
}

static enum rs_status refuse(struct rs_job *job, int halves) {
  if (halves & SEND) rs_owe_collective(rs_world(job), RS_ON_STREAM);
  return rs_status();
}

static enum rs_status conclude(struct rs_job *job, struct rs_expert_buffer *buffer, const struct rs_expert_plan *plan,
                               int halves, hipError_t error, struct rs_launch on) {
  if (halves & SEND) rs_settle_collective(rs_world(job), RS_ON_STREAM);
  if (!rs_was_launched(error)) return RS_ERROR_STATE;
  buffer->sent = halves & RECEIVE ? (struct rs_expert_terms){0} : plan->terms;
  if (!(halves & RECEIVE)) buffer->sent_in = rs_capture_identity(on.stream);
  rs_trail_extend(&job->device->transfers, on.stream);
  return RS_OK;
}

int roc_shmem_host_experts_dispatch(const char *name, roc_shmem_experts_t handle, const roc_shmem_dispatch_t *call,
                                    int halves, void *stream) {
  RS_ENTER_BUFFER(name, handle, rs_status());
  struct rs_launch on;
  struct rs_expert_plan plan;
  if (open_call(job, buffer, halves, stream, &on) || check_dispatch(job, buffer, call, halves, &plan))
    return refuse(job, halves);
  RS_TRY(rs_job_status(job));
  hipError_t error = halves & SEND ? rs_enqueue_dispatch_send(&plan, call, most_groups(job), on) : hipSuccess;
  if (!error && halves != SEND)
    error = rs_enqueue_dispatch_receive(&plan, call, !(halves & RECEIVE), most_groups(job), on);
  return conclude(job, buffer, &plan, halves, error, on);
}

int roc_shmem_host_experts_combine(const char *name, roc_shmem_experts_t handle, const roc_shmem_combine_t *call,
                                   int halves, void *stream) {
  RS_ENTER_BUFFER(name, handle, rs_status());
  struct rs_launch on;
  struct rs_expert_plan plan;
  if (open_call(job, buffer, halves, stream, &on) || check_combine(job, buffer, call, halves, &plan))
    return refuse(job, halves);
  RS_TRY(rs_job_status(job));
  hipError_t error = halves & SEND ? rs_enqueue_combine_send(&plan, call, most_groups(job), on) : hipSuccess;
  if (!error && halves & RECEIVE && plan.relays && plan.relayed)
    error = rs_enqueue_combine_sum(&plan, call, true, most_groups(job), on);
  if (!error && halves & RECEIVE) error = rs_enqueue_combine_sum(&plan, call, false, most_groups(job), on);
  return conclude(job, buffer, &plan, halves, error, on);
}

size_t roc_shmem_host_experts_routes_size(const char *name, roc_shmem_experts_t handle,
                                          const roc_shmem_experts_shape_t *shape) {
  RS_ENTER_BUFFER(name, handle, 0);
  struct rs_expert_plan plan;
  return rs_plan_experts(buffer, shape, false, 0, 0, &plan) ? 0 : rs_expert_routes_bytes(&plan);
}

static enum rs_status use_masks(struct rs_job *job, const struct rs_expert_buffer *buffer, int member, bool is_masked,
                                int32_t *masks, hipStream_t stream) {
  struct rs_launch on;
  RS_TRY(rs_require_stream(job, stream, &on));
  if (!rs_was_launched(rs_enqueue_masks(&buffer->plan, member, is_masked, masks, on))) return RS_ERROR_STATE;
  rs_trail_extend(&job->device->transfers, stream);
  return RS_OK;
}

int roc_shmem_host_experts_mask(const char *name, roc_shmem_experts_t handle, int member, bool is_masked,
                                void *stream) {
  RS_ENTER_BUFFER(name, handle, rs_status());
  if (!buffer->plan.timeout)
    return rs_set_error(RS_ERROR_STATE, "the buffer was made with no timeout, and so has no masks");
  if (member != -1) RS_TRY(rs_check_pe(member, job->n_pes));
  return use_masks(job, buffer, member, is_masked, NULL, stream);
}

int roc_shmem_host_experts_read_masks(const char *name, roc_shmem_experts_t handle, int32_t *masks, void *stream) {
  RS_ENTER_BUFFER(name, handle, rs_status());
  RS_TRY(check_arrays(job, &(struct array){"masks", masks, (size_t)job->n_pes, 4, WRITTEN, RECEIVE}, 1, RECEIVE));
  return use_masks(job, buffer, 0, false, masks, stream);
}
