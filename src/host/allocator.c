#include "host/allocator.h"

#include <stdlib.h>
#include <string.h>

static size_t room_for(size_t bytes) { return rs_round_up(bytes, RS_BLOCK_ALIGNMENT); }
static size_t end_of(const struct rs_block *block) { return block->offset + room_for(block->bytes); }

/* How many blocks start at or before the offset. */
static size_t rank_of(const struct rs_blocks *blocks, size_t offset) {
  size_t low = 0, high = blocks->count;
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    if (blocks->items[middle].offset <= offset)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void insert(struct rs_blocks *blocks, struct rs_block block) {
  const size_t index = rank_of(blocks, block.offset);
  blocks->items = rs_grow(blocks->items, &blocks->capacity, blocks->count + 1, sizeof block);
  memmove(blocks->items + index + 1, blocks->items + index, (blocks->count++ - index) * sizeof block);
  blocks->items[index] = block;
}

static struct rs_block extract(struct rs_blocks *blocks, size_t index) {
  const struct rs_block block = blocks->items[index];
  memmove(blocks->items + index, blocks->items + index + 1, (--blocks->count - index) * sizeof block);
  return block;
}

static void add_unused(struct rs_blocks *unused, size_t start, size_t end) {
  if (start == end) return;
  const size_t next = rank_of(unused, start);
  if (next < unused->count && unused->items[next].offset == end) end += extract(unused, next).bytes;
  if (next > 0 && end_of(&unused->items[next - 1]) == start) start = extract(unused, next - 1).offset;
  insert(unused, (struct rs_block){start, end - start, 0});
}

static void cut_from_unused(struct rs_blocks *unused, size_t index, size_t start, size_t end) {
  const struct rs_block gap = extract(unused, index);
  add_unused(unused, gap.offset, start);
  add_unused(unused, end, end_of(&gap));
}

void rs_allocator_open(struct rs_allocator *allocator, size_t bytes) {
  *allocator = (struct rs_allocator){0};
  add_unused(&allocator->unused, 0, bytes / RS_BLOCK_ALIGNMENT * RS_BLOCK_ALIGNMENT);
}

void rs_allocator_close(struct rs_allocator *allocator) {
  free(allocator->used.items);
  free(allocator->unused.items);
  *allocator = (struct rs_allocator){0};
}

bool rs_allocator_take(struct rs_allocator *allocator, size_t bytes, size_t alignment, size_t *offset) {
  for (size_t i = 0; i < allocator->unused.count; i++) {
    const struct rs_block *gap = &allocator->unused.items[i];
    const size_t start = rs_round_up(gap->offset, alignment);
    if (start > end_of(gap) || bytes > end_of(gap) - start) continue;
    cut_from_unused(&allocator->unused, i, start, start + room_for(bytes));
    insert(&allocator->used, (struct rs_block){start, bytes, ++allocator->allocations});
    *offset = start;
    return true;
  }
  return false;
}

void rs_allocator_give_back(struct rs_allocator *allocator, size_t offset) {
  const struct rs_block block = extract(&allocator->used, rank_of(&allocator->used, offset) - 1);
  add_unused(&allocator->unused, block.offset, end_of(&block));
}

bool rs_allocator_resize(struct rs_allocator *allocator, size_t offset, size_t bytes) {
  struct rs_block *block = &allocator->used.items[rank_of(&allocator->used, offset) - 1];
  const size_t end = end_of(block), next = rank_of(&allocator->unused, offset);
  if (bytes <= end - offset) {
    add_unused(&allocator->unused, offset + room_for(bytes), end);
  } else {
    if (next == allocator->unused.count) return false;
    const struct rs_block *gap = &allocator->unused.items[next];
    if (gap->offset != end || bytes > end_of(gap) - offset) return false;
    cut_from_unused(&allocator->unused, next, end, offset + room_for(bytes));
  }
  block->bytes = bytes;
  return true;
}

const struct rs_block *rs_allocator_find(const struct rs_allocator *allocator, size_t offset) {
  const size_t rank = rank_of(&allocator->used, offset);
  return rank && offset < end_of(&allocator->used.items[rank - 1]) ? &allocator->used.items[rank - 1] : NULL;
}

void rs_allocator_room(const struct rs_allocator *allocator, size_t *in_all, size_t *in_one_piece) {
  *in_all = *in_one_piece = 0;
  for (size_t i = 0; i < allocator->unused.count; i++) {
    *in_all += allocator->unused.items[i].bytes;
    *in_one_piece = rs_max(*in_one_piece, allocator->unused.items[i].bytes);
  }
}
