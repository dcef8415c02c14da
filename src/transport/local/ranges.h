/* Ranges of addresses that do not overlap, each of which belongs to a segment. Any thread may search them without a
 * lock. The callers that change them take turns. */
#ifndef RS_RANGES_H
#define RS_RANGES_H

#include <stdatomic.h>

#include "common/base.h"

struct rs_segment;

struct rs_ranges {
  atomic_size_t version; /* odd during a change */
  atomic_size_t count;
  struct rs_range {
    _Atomic uintptr_t start, end;
    struct rs_segment *_Atomic segment;
  } * sorted; /* the owner gives it room for all that it will add */
};

/* False, with nothing added, if the span overlaps a range. */
bool rs_ranges_add(struct rs_ranges *ranges, struct rs_span span, struct rs_segment *segment);
/* Does nothing if the segment has no range. */
void rs_ranges_remove(struct rs_ranges *ranges, const struct rs_segment *segment);

struct rs_segment *rs_ranges_search(const struct rs_ranges *ranges, const void *pointer, size_t bytes);
/* The segment of a range that shares a byte with those, or null. */
static inline struct rs_segment *rs_ranges_find(const struct rs_ranges *ranges, const void *pointer, size_t bytes) {
  return atomic_load_explicit(&ranges->count, memory_order_relaxed) ? rs_ranges_search(ranges, pointer, bytes) : NULL;
}

#endif
