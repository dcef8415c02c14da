/* The allocator's blocks, in an AVL tree by offset. Each subtree knows how much its gaps can hold, so that the first
 * gap that fits is found in one descent. */
#ifndef RS_BLOCK_TREE_H
#define RS_BLOCK_TREE_H

#include "common/message.h"

struct rs_block {
  size_t offset, bytes; /* as requested; the block takes that rounded up */
  uint64_t number;      /* counts allocations from 1 */
};

struct rs_block_node {
  struct rs_block block;
  size_t gap;        /* the free bytes just before the block */
  uint32_t child[2]; /* lower offsets, then higher; zero for none */
  uint32_t height;
};

/* Starts zeroed. */
struct rs_block_tree {
  struct rs_block_node *nodes; /* from 1 to `count` with no holes, so that a copy needs room for the live ones only */
  uint32_t count, root;
  size_t capacity;
  /* By the logarithm of an alignment, then by node: the largest block of that alignment that fits a gap in the node's
   * subtree. Each is made when its alignment is first asked for. */
  size_t *room[64];
  uint64_t alignments; /* a bit for each of those */
  uint64_t visits;     /* to nodes, by searches for a gap and by changes: the measure of their cost */
  /* If set, hears of each node whose block or children may have changed. */
  void (*observer)(void *copy, uint32_t index, const struct rs_block_node *node);
  void *copy;
};

void rs_block_tree_close(struct rs_block_tree *tree);

void rs_block_tree_insert(struct rs_block_tree *tree, struct rs_block block, size_t gap);
/* These two need an offset at which a block starts. */
void rs_block_tree_update(struct rs_block_tree *tree, struct rs_block block, size_t gap);
void rs_block_tree_remove(struct rs_block_tree *tree, size_t offset);

/* Each returns a node, which lasts until the next change, or null. */
const struct rs_block_node *rs_block_tree_at_or_before(const struct rs_block_tree *tree, size_t offset);
const struct rs_block_node *rs_block_tree_after(const struct rs_block_tree *tree, size_t offset);
/* The first whose gap can hold the bytes. The alignment is a power of two. */
const struct rs_block_node *rs_block_tree_first_fit(struct rs_block_tree *tree, size_t bytes, size_t alignment);

/* The most that any gap can hold. */
size_t rs_block_tree_room(struct rs_block_tree *tree, size_t alignment);

/* The bytes from the first multiple of the alignment in a range to its end. */
static inline size_t rs_aligned_room(size_t start, size_t end, size_t alignment) {
  const size_t padding = -start & (alignment - 1);
  return padding < end - start ? end - start - padding : 0;
}

#endif
