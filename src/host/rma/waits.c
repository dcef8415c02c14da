/* Waits and tests on the host. */
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/memory/checks.h"
#include "host/rma/debts.h"
#include "host/rma/values.h"
#include "transport/copy.h"
#include "transport/net/wait.h"

static inline uint64_t load(const void *pointer, size_t width) {
  uint64_t bits = 0;
  if (RS_UNLIKELY(rs_needs_hip(pointer, width)))
    rs_copy_with_hip(&bits, pointer, width);
  else if (width == 8)
    rs_move(&bits, pointer, 8);
  else if (width == 4)
    rs_move(&bits, pointer, 4);
  else
    rs_move(&bits, pointer, width == 2 ? 2 : 1);
  return bits;
}

struct watch {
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
  return load((const char *)watch->set->values + (watch->set->is_vector ? i * watch->width : 0), watch->width);
}

static inline bool holds(struct watch *watch, size_t i) {
  watch->value = load(variable_at(watch, i), watch->width);
  return rs_compare(watch->set->type, watch->value, watch->set->comparison, operand_at(watch, i));
}

static void describe(const void *subject, struct rs_text *text) {
  const struct watch *watch = subject;
  const struct rs_wait_set *set = watch->set;
  if (set->mode != RS_WAIT_ALL) rs_text_add(text, "any of %zu variables, such as ", set->count);
  rs_describe_condition(variable_at(watch, watch->index), set->type, set->comparison, operand_at(watch, watch->index),
                        load(variable_at(watch, watch->index), watch->width), text);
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

static void tell_checker(const void *variables, size_t bytes) {
  if (!rs_checker_is_on()) return;
  rs_address address = 0;
  const bool is_symmetric = rs_find_address(variables, bytes, &address);
  RS_CHECK(.kind = RS_CHECK_WAIT, .remote = address, .bytes = is_symmetric ? bytes : 0);
}

static size_t run(struct watch *watch) {
  const struct rs_wait_set *set = watch->set;
  rs_check_comparison(set->comparison);
  const size_t bytes = rs_checked_product(set->count, watch->width);
  rs_address address;
  if (bytes && (rs_find_address(set->ivars, 1, &address) || !rs_regions_hold(set->ivars, bytes)))
    rs_checked_address(set->ivars, bytes);
  if (set->mode == RS_WAIT_SOME) rs_check_buffer(set->indices, set->count);
  if (set->is_vector) rs_check_buffer(set->values, bytes);

  size_t result;
  struct rs_wait wait = {.describe = describe, .subject = watch, .may_be_left = true};
  while (!(set->mode == RS_WAIT_ALL ? look_at_all(watch, &result) : look_for_some(watch, &result))) {
    /* What this thread wrote through a BAR may be what the other side is waiting for. */
    if (!wait.spins && !wait.began) rs_flush_writes();
    if (!set->blocks) {
      rs_wait_poll();
      return result;
    }
    if (wait.began) rs_heed_owed_signal(set->ivars, bytes, rs_now() - wait.began);
    if (!rs_wait_pause(&wait)) return result;
  }
  tell_checker(set->ivars, bytes);
  return result;
}

size_t roc_shmem_host_wait(const char *call, const struct rs_wait_set *set) {
  RS_ENTER(call);
  return run(&(struct watch){.set = set, .width = rs_width_of(set->type)});
}

uint64_t roc_shmem_host_signal_wait(const char *call, const uint64_t *signal, int comparison, uint64_t value) {
  RS_ENTER(call);
  const struct rs_wait_set set = {
      .ivars = signal, .count = 1, .values = &value, .blocks = true, .comparison = comparison, .type = RS_UINT64};
  struct watch watch = {.set = &set, .width = sizeof *signal};
  run(&watch);
  return watch.value;
}

uint64_t roc_shmem_host_signal_fetch(const char *call, const uint64_t *signal) {
  RS_ENTER(call);
  rs_checked_word(signal, sizeof *signal);
  rs_wait_poll();
  const uint64_t value = load(signal, sizeof *signal);
  if (value) tell_checker(signal, sizeof *signal);
  return value;
}
