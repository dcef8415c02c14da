#include "host/checker/fresh.h"

#include "host/checker/records.h"
#include "transport/copy.h"

enum { PATTERN = 0xa5, MOST_COMPARED = 64 };
#define LARGEST_BLOCK RS_MIB
#define HOLDING_TIME (20 * RS_MILLISECOND)

static struct rs_span fresh;

bool rs_fresh_mark(struct rs_span block) {
  if (block.bytes > LARGEST_BLOCK || job->n_pes == 1 || job->gpu->hides_heap) return false;
  RS_AUTO_FREE char *pattern = memset(rs_allocate(1, block.bytes), PATTERN, block.bytes);
  rs_copy(job, block.base, pattern, block.bytes);
  fresh = block;
  return true;
}

void rs_fresh_forget(void) { fresh = (struct rs_span){0}; }

void rs_fresh_note_write(const struct rs_checked_call *write) {
  const struct rs_check_event *event = &write->event;
  if (!fresh.base || event->caller.side != RS_CHECK_HOST || event->pe == job->pe ||
      !rs_span_holds(fresh, rs_resolve_for_hip(job, job->pe, event->remote), 1))
    return;
  rs_fresh_forget();
  rs_sleep(HOLDING_TIME);
  unsigned char found[MOST_COMPARED];
  size_t bytes = rs_min(event->bytes, sizeof found);
  rs_checker_fetch(event->pe, event->remote, found, bytes);
  while (bytes && found[bytes - 1] == PATTERN) bytes--;
  if (!bytes) return;
  struct rs_text text = rs_describe_caller(write);
  rs_text_add(&text,
              ": this call writes %s on PE %d, which has also been written since it was allocated, and nothing orders "
              "the two; fill a new block, then call barrier_all, and then send to it; or use calloc",
              rs_describe_remote(event->remote).chars, event->pe);
  rs_find(RS_UNSURE, RS_FILLED_LATE, write->name, "", &text);
}
