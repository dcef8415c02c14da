#include "transport/local/ranges.h"

#include <sched.h>

/* The place of the first range that ends after the address. */
static size_t first_after(const struct rs_ranges *ranges, size_t count, uintptr_t address) {
  size_t low = 0;
  while (low < count) {
    const size_t middle = (low + count) / 2;
    if (ranges->sorted[middle].end <= address)
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

struct rs_segment *rs_ranges_search(const struct rs_ranges *ranges, const void *pointer, size_t bytes) {
  const uintptr_t address = (uintptr_t)pointer;
  for (;; sched_yield()) {
    const size_t version = ranges->version, count = ranges->count, place = first_after(ranges, count, address);
    const uintptr_t start = place < count ? ranges->sorted[place].start : UINTPTR_MAX;
    const bool overlaps = place < count && (start <= address || start - address < bytes);
    struct rs_segment *segment = overlaps ? ranges->sorted[place].segment : NULL;
    if (version % 2 == 0 && version == ranges->version) return segment;
  }
}

static void set(struct rs_range *range, uintptr_t start, uintptr_t end, struct rs_segment *segment) {
  atomic_store_explicit(&range->start, start, memory_order_release);
  atomic_store_explicit(&range->end, end, memory_order_release);
  atomic_store_explicit(&range->segment, segment, memory_order_release);
}

static void move(struct rs_range *to, const struct rs_range *from) { set(to, from->start, from->end, from->segment); }

bool rs_ranges_add(struct rs_ranges *ranges, struct rs_span span, struct rs_segment *segment) {
  if (rs_ranges_find(ranges, span.base, span.bytes)) return false;
  const size_t place = first_after(ranges, ranges->count, (uintptr_t)span.base);
  ranges->version++;
  for (size_t i = ranges->count++; i > place; i--) move(&ranges->sorted[i], &ranges->sorted[i - 1]);
  set(&ranges->sorted[place], (uintptr_t)span.base, (uintptr_t)span.base + span.bytes, segment);
  ranges->version++;
  return true;
}

void rs_ranges_remove(struct rs_ranges *ranges, const struct rs_segment *segment) {
  size_t place = 0;
  while (place < ranges->count && ranges->sorted[place].segment != segment) place++;
  if (place == ranges->count) return;
  ranges->version++;
  for (const size_t count = --ranges->count; place < count; place++)
    move(&ranges->sorted[place], &ranges->sorted[place + 1]);
  ranges->version++;
}
