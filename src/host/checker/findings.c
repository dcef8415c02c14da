#include "host/checker/findings.h"

#include <roc_shmem/device/abi/state.h>
#include <stdlib.h>

#include "host/memory/heap/heap.h"

atomic_bool rs_has_unchecked_code;

static struct {
  struct tally {
    uint64_t key;
    unsigned count;
  } * items;
  size_t count, capacity;
} tallies;

bool rs_call_covers(const struct rs_checked_call *fence, const struct rs_checked_call *call) {
  const struct rs_check_event *own = &fence->event, *other = &call->event;
  const bool covers_kernels =
      own->caller.side == RS_CHECK_HOST && own->context == RS_DEFAULT_CONTEXT && other->caller.side != RS_CHECK_HOST;
  return (own->pe < 0 || own->pe == other->pe) && (own->context == other->context || covers_kernels);
}

const char *rs_ordering_advice(bool have_different_contexts) {
  return have_different_contexts ? "they are on different contexts, so call quiet on the put's between the two"
                                 : "call fence between the two, or use put_signal";
}

bool rs_is_in_full_view(const struct rs_checked_call *call) {
  return call->event.caller.side == RS_CHECK_HOST || !rs_has_unchecked_code;
}

struct rs_text rs_describe_caller(const struct rs_checked_call *call) {
  struct rs_text text = {0};
  rs_text_add(&text, "%s", call->name);
  if (call->event.caller.side == RS_CHECK_KERNEL) rs_text_add(&text, ": workgroup %u", call->event.caller.workgroup);
  return text;
}

struct rs_text rs_describe_remote(rs_address address) {
  return rs_describe_address(job, rs_resolve_peer(job, job->pe, address));
}

unsigned rs_count_finding(enum rs_finding kind, const char *first, const char *second) {
  const uint64_t key = rs_hash(rs_hash(kind, first, strlen(first)), second, strlen(second));
  for (size_t i = 0; i < tallies.count; i++)
    if (tallies.items[i].key == key) return tallies.items[i].count++;
  tallies.items = rs_grow(tallies.items, &tallies.capacity, tallies.count + 1, sizeof *tallies.items);
  tallies.items[tallies.count++] = (struct tally){key, 1};
  return 0;
}

void rs_findings_forget(void) {
  free(tallies.items);
  memset(&tallies, 0, sizeof tallies);
}

void rs_find(enum rs_certainty certainty, enum rs_finding kind, const char *first, const char *second,
             const struct rs_text *text) {
  const char *call = rs_thread.call;
  rs_thread.call = NULL;
  if (certainty == RS_SURE) rs_fatal("%s", text->chars);
  if (!rs_count_finding(kind, first, second))
    rs_warn("%s%s", text->chars,
            certainty == RS_PARTLY_SEEN
                ? " (unless a kernel that is built without -DROC_SHMEM_CHECK does; build every file with it)"
                : "");
  rs_thread.call = call;
}
