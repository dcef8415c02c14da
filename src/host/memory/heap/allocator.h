/* Hands out ranges of the network's addresses from some segments, first fit, merging neighbours when they are freed. It
 * is deterministic, so PEs that make the same calls get the same addresses. It keeps its books outside the memory that
 * it manages. A call takes time logarithmic in the live blocks, except that the first with each alignment looks at them
 * all. */
#ifndef RS_ALLOCATOR_H
#define RS_ALLOCATOR_H

#include "host/memory/heap/block_tree.h"

/* Blocks start on this boundary and share no GPU cache line. */
enum { RS_BLOCK_ALIGNMENT = 128 };

/* Starts zeroed. */
struct rs_allocator {
  struct rs_block_tree blocks;
  size_t bytes, taken;
  uint64_t allocations;
};

void rs_allocator_close(struct rs_allocator *allocator);

/* A segment must not touch another. */
void rs_allocator_add(struct rs_allocator *allocator, size_t start, size_t bytes);
bool rs_allocator_is_unused(const struct rs_allocator *allocator, size_t start, size_t bytes);
/* For a segment that is unused. */
void rs_allocator_remove(struct rs_allocator *allocator, size_t start, size_t bytes);

/* Finds the first place for a block of at least one byte. The alignment is a power of two. */
bool rs_allocator_find_room(struct rs_allocator *allocator, size_t bytes, size_t alignment, size_t *offset);
/* For a place that is free. */
void rs_allocator_take(struct rs_allocator *allocator, size_t offset, size_t bytes);
/* These two need an offset that was taken. The second keeps the block where it is, or returns false. */
void rs_allocator_give_back(struct rs_allocator *allocator, size_t offset);
bool rs_allocator_resize(struct rs_allocator *allocator, size_t offset, size_t bytes);

/* The block that takes up the offset, or null. */
const struct rs_block *rs_allocator_find(const struct rs_allocator *allocator, size_t offset);
void rs_allocator_room(struct rs_allocator *allocator, size_t *in_all, size_t *in_one_piece);

#endif
