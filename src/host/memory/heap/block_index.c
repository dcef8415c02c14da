#include "host/memory/heap/block_index.h"

/* Each release keeps its store after the odd version: a kernel believes what it reads between two sightings of one even
 * version. */
static void copy_node(void *place, uint32_t index, const struct rs_block_node *node) {
  struct rs_block_index *block_index = place;
  if (index > RS_INDEXED_BLOCKS) return;
  struct rs_block_index_node *copy = &block_index->nodes[index - 1];
  __atomic_store_n(&copy->start, node->block.offset, __ATOMIC_RELEASE);
  __atomic_store_n(&copy->end, node->block.offset + node->block.bytes, __ATOMIC_RELEASE);
  for (int side = 0; side < 2; side++) __atomic_store_n(&copy->child[side], node->child[side], __ATOMIC_RELEASE);
}

void rs_block_index_keep(struct rs_block_index *block_index, struct rs_block_tree *tree) {
  tree->copy = block_index;
  tree->observer = block_index ? copy_node : NULL;
  if (!block_index) return;
  block_index->version = RS_FIRST_COUNT;
  rs_block_index_begin_change(tree);
  for (uint32_t index = 1; index <= rs_min(tree->count, RS_INDEXED_BLOCKS); index++)
    copy_node(block_index, index, &tree->nodes[index]);
  rs_block_index_end_change(tree);
}

void rs_block_index_begin_change(const struct rs_block_tree *tree) {
  struct rs_block_index *block_index = tree->copy;
  if (block_index) __atomic_store_n(&block_index->version, block_index->version + 1, __ATOMIC_RELAXED);
}

void rs_block_index_end_change(const struct rs_block_tree *tree) {
  struct rs_block_index *block_index = tree->copy;
  if (!block_index) return;
  __atomic_store_n(&block_index->root, tree->root, __ATOMIC_RELEASE);
  __atomic_store_n(&block_index->version, block_index->version + 1, __ATOMIC_RELEASE);
}
