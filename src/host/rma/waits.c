/* Waits and tests on the host. */
#include <roc_shmem/embedding.h>

#include "host/call.h"
#include "host/checker/checker.h"
#include "host/memory/checks.h"
#include "host/rma/debts.h"
#include "host/rma/values.h"
#include "transport/copy.h"
#include "transport/net/wait.h"

static inline uint64_t load(struct rs_job *job, const void *pointer, size_t width) {
  uint64_t bits = 0;
  if (RS_UNLIKELY(rs_needs_hip(job, pointer, width)))
    rs_copy_with_hip(job, &bits, pointer, width);
  else if (width == 8)
    rs_move(&bits, pointer, 8);
  else if (width == 4)
    rs_move(&bits, pointer, 4);
  else
    rs_move(&bits, pointer, width == 2 ? 2 : 1);
  return bits;
}

struct watch {
  struct rs_job *job;
  const struct rs_wait_set *set;
  size_t width;
  size_t index;   /* of a variable that is awaited */
  uint64_t value; /* what the last look found */
};

static inline bool is_included(const struct rs_wait_set *set, size_t i) { return !set->status || !set->status[i]; }
static inline const char *variable_at(const struct watch *watch, size_t i) {
  return (const char *)watch->set->ivars + i * watch->width;
}
static inline uint64_t operand_at(const struct watch *watch, size_t i) {
  struct rs_job *job = watch->job;
  return load(job, (const char *)watch->set->values + (watch->set->is_vector ? i * watch->width : 0), watch->width);
}

static inline bool holds(struct watch *watch, size_t i) {
  watch->value = load(watch->job, variable_at(watch, i), watch->width);
  return rs_compare(watch->set->type, watch->value, watch->set->comparison, operand_at(watch, i));
}

static void describe(const void *subject, struct rs_text *text) {
  const struct watch *watch = subject;
  struct rs_job *job = watch->job;
  const struct rs_wait_set *set = watch->set;
  if (set->mode != RS_WAIT_ALL) rs_text_add(text, "any of %zu variables, such as ", set->count);
  rs_describe_condition(job, variable_at(watch, watch->index), set->type, set->comparison,
                        operand_at(watch, watch->index), load(job, variable_at(watch, watch->index), watch->width),
                        text);
}

/* Returns whether the call may return, with its result in `*result`. */
static bool look_at_all(struct watch *watch, size_t *result) {
  const struct rs_wait_set *set = watch->set;
  while (watch->index < set->count && (!is_included(set, watch->index) || holds(watch, watch->index))) watch->index++;
  *result = watch->index == set->count;
  return *result;
}

/* A random start is fair however calls on different arrays interleave. */
static size_t random_index(size_t count) {
  static RS_THREAD_LOCAL uint64_t state;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (size_t)(state >> 33) % count;
}

static bool look_for_some(struct watch *watch, size_t *result) {
  const struct rs_wait_set *set = watch->set;
  const bool wants_one = set->mode == RS_WAIT_ANY;
  bool is_empty = true;
  *result = wants_one ? SIZE_MAX : 0;
  for (size_t seen = 0, i = wants_one && set->count ? random_index(set->count) : 0; seen < set->count;
       seen++, i = i + 1 < set->count ? i + 1 : 0) {
    if (!is_included(set, i)) continue;
    is_empty = false;
    watch->index = i;
    if (!holds(watch, i)) continue;
    if (wants_one) {
      *result = i;
      return true;
    }
    set->indices[(*result)++] = i;
  }
  return is_empty || (!wants_one && *result);
}

static void tell_checker(struct rs_job *job, const void *variables, size_t bytes) {
  if (!rs_checker_is_on(job)) return;
  rs_address address = 0;
  const bool is_symmetric = rs_find_address(job, variables, bytes, &address);
  RS_CHECK(.kind = RS_CHECK_WAIT, .remote = address, .bytes = is_symmetric ? bytes : 0);
}

static enum rs_status check(struct rs_job *job, const struct rs_wait_set *set, size_t width, size_t *bytes) {
  rs_address address;
  RS_TRY(rs_check_comparison(set->comparison));
  RS_TRY(rs_check_product(set->count, width, bytes));
  const bool is_surely_valid = !*bytes || (!job->settings.check && rs_span_holds(job->heap, set->ivars, *bytes));
  if (!is_surely_valid && (rs_find_address(job, set->ivars, 1, &address) || !rs_regions_hold(job, set->ivars, *bytes)))
    RS_TRY(rs_check_address(job, set->ivars, *bytes, &address));
  if (!is_surely_valid) RS_TRY(rs_check_grain(job, set->ivars));
  if (set->mode == RS_WAIT_SOME) RS_TRY(rs_check_buffer(job, set->indices, set->count));
  return set->is_vector ? rs_check_buffer(job, set->values, *bytes) : RS_OK;
}

/* What a wait or a test returns if nothing holds. */
static size_t nothing(const struct rs_wait_set *set) { return set->mode == RS_WAIT_ANY ? SIZE_MAX : 0; }

static size_t run(struct watch *watch) {
  struct rs_job *job = watch->job;
  const struct rs_wait_set *set = watch->set;
  size_t bytes, result;
  if (check(job, set, watch->width, &bytes)) return nothing(set);
  struct rs_wait wait = {.job = job, .describe = describe, .subject = watch, .may_be_left = true};
  while (!(set->mode == RS_WAIT_ALL ? look_at_all(watch, &result) : look_for_some(watch, &result))) {
    /* What this thread wrote through a BAR may be what the other side is waiting for. */
    if (!wait.spins && !wait.began) rs_flush_writes(job);
    if (!set->blocks) {
      rs_wait_poll(job);
      return result;
    }
    if (wait.began) rs_heed_owed_signal(job, set->ivars, bytes, rs_now() - wait.began);
    if (!rs_wait_pause(&wait)) return result;
  }
  tell_checker(job, set->ivars, bytes);
  return result;
}

static bool has_attached(struct rs_job *job, const void *variable) { return rs_regions_hold(job, variable, 1); }

/* The handle of the job whose heap holds the variable, or which has it attached. Attached memory may lie where the heap
 * of an ended job was, and a job's own heap may be attached to another. */
static inline const void *job_of(const void *variable) {
  if (rs_span_holds(rs_default_job.heap, variable, 1) || rs_span_holds(rs_default_job.globals, variable, 1) ||
      rs_is_symmetric_in(&rs_default_job, variable))
    return RS_JOB_DEFAULT;
  const void *handle = rs_jobs_find(rs_is_symmetric_in, variable);
  if (handle == RS_JOB_DEFAULT) handle = rs_jobs_find(has_attached, variable);
  return handle != RS_JOB_DEFAULT ? handle : rs_jobs_find_heap(variable);
}

size_t roc_shmem_host_wait(const char *call, const struct rs_wait_set *set) {
  return roc_shmem_host_job_wait(call, NULL, set);
}

size_t roc_shmem_host_job_wait(const char *call, rs_job_handle handle, const struct rs_wait_set *set) {
  RS_ENTER(call, handle ? handle : job_of(set->ivars), nothing(set));
  if (!handle && set->blocks && rs_check_one_job(job, set->ivars)) return nothing(set);
  return run(&(struct watch){.job = job, .set = set, .width = rs_width_of(set->type)});
}

uint64_t roc_shmem_host_signal_wait(const char *call, const uint64_t *signal, int comparison, uint64_t value) {
  RS_ENTER(call, job_of(signal), 0);
  if (rs_check_one_job(job, signal)) return 0;
  const struct rs_wait_set set = {
      .ivars = signal, .count = 1, .values = &value, .blocks = true, .comparison = comparison, .type = RS_UINT64};
  struct watch watch = {.job = job, .set = &set, .width = sizeof *signal};
  run(&watch);
  return watch.value;
}

uint64_t roc_shmem_host_signal_fetch(const char *call, const uint64_t *signal) {
  RS_ENTER(call, job_of(signal), 0);
  if (rs_check_word(job, signal, sizeof *signal, &(rs_address){0})) return 0;
  rs_wait_poll(job);
  const uint64_t value = load(job, signal, sizeof *signal);
  if (value) tell_checker(job, signal, sizeof *signal);
  return value;
}
