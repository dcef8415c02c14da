/* A free range belongs to the node of the block that follows it. So each segment ends with a block of no bytes. */
#include "host/memory/heap/allocator.h"

static size_t room_for(size_t bytes) { return rs_round_up(bytes, RS_BLOCK_ALIGNMENT); }
static size_t gap_start(const struct rs_block_node *next) { return next->block.offset - next->gap; }

static void set_gap_start(struct rs_allocator *allocator, const struct rs_block_node *next, size_t start) {
  rs_block_tree_update(&allocator->blocks, next->block, next->block.offset - start);
}

void rs_allocator_close(struct rs_allocator *allocator) {
  rs_block_tree_close(&allocator->blocks);
  *allocator = (struct rs_allocator){0};
}

void rs_allocator_add(struct rs_allocator *allocator, size_t start, size_t bytes) {
  rs_block_tree_insert(&allocator->blocks, (struct rs_block){.offset = start + bytes}, bytes);
  allocator->bytes += bytes;
}

bool rs_allocator_is_unused(const struct rs_allocator *allocator, size_t start, size_t bytes) {
  return rs_block_tree_at_or_before(&allocator->blocks, start + bytes)->gap == bytes;
}

void rs_allocator_remove(struct rs_allocator *allocator, size_t start, size_t bytes) {
  rs_block_tree_remove(&allocator->blocks, start + bytes);
  allocator->bytes -= bytes;
}

bool rs_allocator_find_room(struct rs_allocator *allocator, size_t bytes, size_t alignment, size_t *offset) {
  alignment = rs_max(alignment, RS_BLOCK_ALIGNMENT);
  const struct rs_block_node *next = rs_block_tree_first_fit(&allocator->blocks, bytes, alignment);
  if (next) *offset = rs_round_up(gap_start(next), alignment);
  return next;
}

void rs_allocator_take(struct rs_allocator *allocator, size_t offset, size_t bytes) {
  const struct rs_block_node *next = rs_block_tree_after(&allocator->blocks, offset);
  const size_t start = gap_start(next);
  set_gap_start(allocator, next, offset + room_for(bytes));
  rs_block_tree_insert(&allocator->blocks, (struct rs_block){offset, bytes, ++allocator->allocations}, offset - start);
  allocator->taken += room_for(bytes);
}

void rs_allocator_give_back(struct rs_allocator *allocator, size_t offset) {
  const struct rs_block_node *node = rs_block_tree_at_or_before(&allocator->blocks, offset);
  const size_t start = gap_start(node);
  allocator->taken -= room_for(node->block.bytes);
  rs_block_tree_remove(&allocator->blocks, offset);
  set_gap_start(allocator, rs_block_tree_after(&allocator->blocks, offset), start);
}

bool rs_allocator_resize(struct rs_allocator *allocator, size_t offset, size_t bytes) {
  const struct rs_block_node *next = rs_block_tree_after(&allocator->blocks, offset);
  if (bytes > next->block.offset - offset) return false;
  const struct rs_block_node old = *rs_block_tree_at_or_before(&allocator->blocks, offset);
  set_gap_start(allocator, next, offset + room_for(bytes));
  rs_block_tree_update(&allocator->blocks, (struct rs_block){offset, bytes, old.block.number}, old.gap);
  allocator->taken += room_for(bytes) - room_for(old.block.bytes);
  return true;
}

const struct rs_block *rs_allocator_find(const struct rs_allocator *allocator, size_t offset) {
  const struct rs_block_node *node = rs_block_tree_at_or_before(&allocator->blocks, offset);
  return node && offset - node->block.offset < room_for(node->block.bytes) ? &node->block : NULL;
}

void rs_allocator_room(struct rs_allocator *allocator, size_t *in_all, size_t *in_one_piece) {
  *in_all = allocator->bytes - allocator->taken;
  *in_one_piece = rs_block_tree_room(&allocator->blocks, RS_BLOCK_ALIGNMENT);
}
