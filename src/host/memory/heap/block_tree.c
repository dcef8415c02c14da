#include "host/memory/heap/block_tree.h"

#include <stdlib.h>

/* An AVL tree of 2^32 nodes is at most 45 high. */
enum { MOST_HEIGHT = 48 };

/* The links from the root down to a node, or to where it would be. They last until the nodes are reallocated. */
struct path {
  uint32_t *links[MOST_HEIGHT];
  int length;
};

static uint32_t height_of(const struct rs_block_tree *tree, uint32_t index) {
  return index ? tree->nodes[index].height : 0;
}

static size_t room_before(const struct rs_block_node *node, int power) {
  return rs_aligned_room(node->block.offset - node->gap, node->block.offset, (size_t)1 << power);
}

static void measure(struct rs_block_tree *tree, uint32_t index, int power) {
  const struct rs_block_node *node = &tree->nodes[index];
  size_t *room = tree->room[power];
  room[index] = rs_max(room_before(node, power), rs_max(room[node->child[0]], room[node->child[1]]));
}

/* For a node that has changed, once its children are up to date. */
static void refresh(struct rs_block_tree *tree, uint32_t index) {
  struct rs_block_node *node = &tree->nodes[index];
  tree->visits++;
  node->height = 1 + (uint32_t)rs_max(height_of(tree, node->child[0]), height_of(tree, node->child[1]));
  for (uint64_t rest = tree->alignments; rest; rest &= rest - 1) measure(tree, index, __builtin_ctzll(rest));
  if (tree->observer) tree->observer(tree->copy, index, node);
}

/* Raises the child on one side into its parent's place. */
static void rotate(struct rs_block_tree *tree, uint32_t *link, int side) {
  const uint32_t parent = *link, child = tree->nodes[parent].child[side];
  tree->nodes[parent].child[side] = tree->nodes[child].child[!side];
  tree->nodes[child].child[!side] = parent;
  *link = child;
  refresh(tree, parent);
  refresh(tree, child);
}

static void rebalance(struct rs_block_tree *tree, uint32_t *link) {
  uint32_t *children = tree->nodes[*link].child;
  const int side = height_of(tree, children[1]) > height_of(tree, children[0]);
  if (height_of(tree, children[side]) <= height_of(tree, children[!side]) + 1) {
    refresh(tree, *link);
    return;
  }
  const uint32_t *grandchildren = tree->nodes[children[side]].child;
  if (height_of(tree, grandchildren[!side]) > height_of(tree, grandchildren[side]))
    rotate(tree, &children[side], !side);
  rotate(tree, link, side);
}

/* Returns the path's last link. */
static uint32_t *descend(struct rs_block_tree *tree, size_t offset, struct path *path) {
  path->length = 0;
  for (uint32_t *link = &tree->root;;) {
    path->links[path->length++] = link;
    if (!*link || tree->nodes[*link].block.offset == offset) return link;
    link = &tree->nodes[*link].child[offset > tree->nodes[*link].block.offset];
  }
}

static void ascend(struct rs_block_tree *tree, const struct path *path) {
  for (int i = path->length; i--;)
    if (*path->links[i]) rebalance(tree, path->links[i]);
}

static void make_room_for_a_node(struct rs_block_tree *tree) {
  const size_t needed = (size_t)tree->count + 2, capacity = tree->capacity;
  if (needed > UINT32_MAX) rs_fatal("%u allocations are live, which is the most", tree->count);
  tree->nodes = rs_grow(tree->nodes, &tree->capacity, needed, sizeof *tree->nodes);
  for (uint64_t rest = tree->alignments; rest; rest &= rest - 1) {
    size_t **room = &tree->room[__builtin_ctzll(rest)];
    *room = rs_grow(*room, &(size_t){capacity}, needed, sizeof **room);
  }
}

void rs_block_tree_close(struct rs_block_tree *tree) {
  free(tree->nodes);
  for (size_t power = 0; power < RS_LENGTH(tree->room); power++) free(tree->room[power]);
  *tree = (struct rs_block_tree){0};
}

void rs_block_tree_insert(struct rs_block_tree *tree, struct rs_block block, size_t gap) {
  struct path path;
  make_room_for_a_node(tree);
  tree->nodes[++tree->count] = (struct rs_block_node){.block = block, .gap = gap};
  *descend(tree, block.offset, &path) = tree->count;
  ascend(tree, &path);
}

void rs_block_tree_update(struct rs_block_tree *tree, struct rs_block block, size_t gap) {
  struct path path;
  struct rs_block_node *node = &tree->nodes[*descend(tree, block.offset, &path)];
  node->block = block;
  node->gap = gap;
  ascend(tree, &path);
}

/* Moves the last node to an index that has fallen vacant. */
static void fill_hole(struct rs_block_tree *tree, uint32_t hole) {
  const uint32_t last = tree->count--;
  if (hole == last) return;
  struct path path;
  tree->nodes[hole] = tree->nodes[last];
  *descend(tree, tree->nodes[hole].block.offset, &path) = hole;
  refresh(tree, hole);
  if (path.length > 1) refresh(tree, *path.links[path.length - 2]);
}

void rs_block_tree_remove(struct rs_block_tree *tree, size_t offset) {
  struct path path;
  uint32_t *link = descend(tree, offset, &path);
  struct rs_block_node *node = &tree->nodes[*link];
  if (node->child[0] && node->child[1]) {
    /* The next block moves here, and its node goes, which has one child at most. */
    const struct rs_block_node *next = rs_block_tree_after(tree, offset);
    link = descend(tree, next->block.offset, &path);
    node->block = next->block;
    node->gap = next->gap;
  }
  const uint32_t hole = *link;
  *link = tree->nodes[hole].child[!tree->nodes[hole].child[0]];
  ascend(tree, &path);
  fill_hole(tree, hole);
}

static const struct rs_block_node *neighbour(const struct rs_block_tree *tree, size_t offset, bool is_after) {
  const struct rs_block_node *nearest = NULL;
  for (uint32_t index = tree->root; index;) {
    const struct rs_block_node *node = &tree->nodes[index];
    if ((node->block.offset > offset) == is_after) nearest = node;
    index = node->child[node->block.offset <= offset];
  }
  return nearest;
}

const struct rs_block_node *rs_block_tree_at_or_before(const struct rs_block_tree *tree, size_t offset) {
  return neighbour(tree, offset, false);
}

const struct rs_block_node *rs_block_tree_after(const struct rs_block_tree *tree, size_t offset) {
  return neighbour(tree, offset, true);
}

static void measure_subtree(struct rs_block_tree *tree, uint32_t index, int power) {
  if (!index) return;
  tree->visits++;
  for (int side = 0; side < 2; side++) measure_subtree(tree, tree->nodes[index].child[side], power);
  measure(tree, index, power);
}

size_t rs_block_tree_room(struct rs_block_tree *tree, size_t alignment) {
  const int power = __builtin_ctzll(alignment);
  if (!tree->room[power]) {
    tree->room[power] = rs_allocate(tree->capacity, sizeof(size_t));
    tree->alignments |= alignment;
    measure_subtree(tree, tree->root, power);
  }
  return tree->room[power][tree->root];
}

const struct rs_block_node *rs_block_tree_first_fit(struct rs_block_tree *tree, size_t bytes, size_t alignment) {
  if (rs_block_tree_room(tree, alignment) < bytes) return NULL;
  const int power = __builtin_ctzll(alignment);
  for (uint32_t index = tree->root; index;) {
    const struct rs_block_node *node = &tree->nodes[index];
    const bool fits_lower = tree->room[power][node->child[0]] >= bytes;
    tree->visits++;
    if (!fits_lower && room_before(node, power) >= bytes) return node;
    index = node->child[!fits_lower];
  }
  return NULL;
}
