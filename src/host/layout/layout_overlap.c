/* How many items of a layout share no byte, and whether the two sides of a transfer do. The first is found once, so
 * that a transfer's check is one comparison. */
#include <stdlib.h>

#include "host/layout/layout.h"

/* A layout whose structure leaves the question open is listed block by block, if that takes bounded memory, or
 * memory in proportion to the layout's own. */
enum { MOST_LISTED = 1 << 22, MOST_LISTED_PER_NODE = 16, MOST_DIMENSIONS = 64 };

struct interval {
  int64_t low, high;
};

/* For anything that begins with an int64_t. */
static int compare(const void *a, const void *b) {
  const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
  return (x > y) - (x < y);
}

static bool sort_finds_disjoint(struct interval *intervals, size_t count) {
  qsort(intervals, count, sizeof *intervals, compare);
  for (size_t i = 1; i < count; i++)
    if (intervals[i].low < intervals[i - 1].high) return false;
  return true;
}

struct proof {
  const struct rs_node *nodes;
  bool *is_proven; /* by the first node of a list, since many parents may share it */
};

static uint64_t prove(const struct proof *proof, struct rs_node node, int64_t extent);

static bool prove_children(const struct proof *proof, const struct rs_node *parent) {
  if (!parent->children || proof->is_proven[parent->first]) return true;
  struct interval *bounds = rs_allocate(parent->children, sizeof *bounds);
  bool holds = true;
  for (uint32_t i = 0; i < parent->children && holds; i++) {
    const struct rs_node *child = &proof->nodes[parent->first + i];
    bounds[i] = (struct interval){rs_node_low(child), rs_node_high(child)};
    holds = prove(proof, *child, 0);
  }
  holds = holds && sort_finds_disjoint(bounds, parent->children);
  free(bounds);
  return proof->is_proven[parent->first] = holds;
}

/* A number of copies, `extent` apart, that are certainly disjoint. Nested repetitions are, in whatever order they are
 * nested, if each stride clears all that the shorter ones span. The copies are one more such repetition. */
static uint64_t prove(const struct proof *proof, struct rs_node node, int64_t extent) {
  struct dimension {
    int64_t stride, count;
  } dimensions[MOST_DIMENSIONS]; /* each at least doubles the size */
  size_t count = 0;
  for (;; node = proof->nodes[node.first]) {
    if (node.count > 1) dimensions[count++] = (struct dimension){llabs(node.stride), (int64_t)node.count};
    if (node.children != 1) break;
  }
  if (!prove_children(proof, &node)) return 0;
  qsort(dimensions, count, sizeof *dimensions, compare);
  int64_t span = node.high - node.low, inner_span = span, room = INT64_MAX;
  for (const struct dimension *d = dimensions; d < dimensions + count; d++) {
    if (d->stride < span) return 0;
    if (d->stride > extent && d->stride - span < room) room = d->stride - span;
    span += (d->count - 1) * d->stride;
    if (d->stride <= extent) inner_span = span;
  }
  if (extent >= span) return UINT64_MAX;
  return extent < inner_span ? 1 : (uint64_t)(room / extent) + 1;
}

/* Lays sorted, disjoint blocks out in rows of `extent` bytes. Copies collide at the least distance between two rows
 * that use the same column. Columns that no block's edge separates are treated as one. */
static uint64_t least_row_distance(const struct interval *blocks, size_t count, int64_t extent) {
  int64_t *edges = rs_allocate(2 * count, sizeof *edges);
  for (size_t i = 0; i < count; i++) {
    edges[2 * i] = (blocks[i].low - blocks[0].low) % extent;
    edges[2 * i + 1] = (blocks[i].high - blocks[0].low) % extent;
  }
  qsort(edges, 2 * count, sizeof *edges, compare);
  size_t columns = 1;
  for (size_t i = 1; i < 2 * count; i++)
    if (edges[i] != edges[columns - 1]) edges[columns++] = edges[i];

  uint64_t *last_rows = rs_allocate(columns, sizeof *last_rows), least = UINT64_MAX;
  for (size_t i = 0; i < count && least > 1; i++) {
    const int64_t start = blocks[i].low - blocks[0].low, first_edge = start % extent;
    uint64_t row = (uint64_t)(start / extent) + 1;
    size_t column = (size_t)((int64_t *)bsearch(&first_edge, edges, columns, sizeof *edges, compare) - edges);
    for (int64_t left = blocks[i].high - blocks[i].low; left > 0 && least > 1;) {
      if (last_rows[column]) least = rs_lesser(least, row - last_rows[column]);
      last_rows[column] = row;
      left -= (column + 1 < columns ? edges[column + 1] : extent) - edges[column];
      if (++column == columns) column = 0, row++;
    }
  }
  free(last_rows);
  free(edges);
  return least;
}

/* Returns how many blocks there are, or zero if too many. `blocks` may be null. */
static size_t list_blocks(const struct rs_view *view, size_t limit, struct interval *blocks) {
  size_t count = 0;
  for (uint64_t position = 0, size = rs_node_size(&view->top); position < size;) {
    const struct rs_run run = rs_view_seek(view, position, size - position);
    if (run.count > limit - count) return 0;
    for (int64_t i = 0, low = run.offset; blocks && i < (int64_t)run.count; i++, low += run.stride)
      blocks[count + (size_t)i] = (struct interval){low, low + (int64_t)run.block};
    count += run.count;
    position += run.count * run.block;
  }
  return count;
}

uint64_t rs_layout_most_disjoint(const struct rs_layout *head, const struct rs_node *nodes) {
  if (!head->root.unit) return UINT64_MAX;
  const int64_t extent = llabs(head->extent);
  const struct proof proof = {nodes, rs_allocate(head->nodes, sizeof(bool))};
  uint64_t most = prove(&proof, head->root, extent);
  free(proof.is_proven);
  const struct rs_view view = {head->root, nodes, head->grain};
  const size_t limit = MOST_LISTED + (size_t)MOST_LISTED_PER_NODE * head->nodes;
  const size_t count = most == UINT64_MAX ? 0 : list_blocks(&view, limit, NULL);
  if (!count) return most;
  struct interval *blocks = rs_allocate(count, sizeof *blocks);
  list_blocks(&view, count, blocks);
  most = !sort_finds_disjoint(blocks, count) ? 0 : extent ? least_row_distance(blocks, count, extent) : 1;
  free(blocks);
  return most;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) { return b ? common_divisor(b, a % b) : a; }

/* Returns the bounds of the first of a view's innermost bodies. It lowers `period` until that divides the distance to
 * every other. */
static struct interval first_body(const struct rs_view *view, int64_t origin, uint64_t *period) {
  for (struct rs_node node = view->top;; node = view->nodes[node.first]) {
    origin += node.offset;
    if (node.count > 1) *period = common_divisor(*period, (uint64_t)llabs(node.stride));
    if (node.children != 1) return (struct interval){origin + node.low, origin + node.high};
  }
}

/* This settles the usual case at no cost: two faces of one grid, or two columns of one matrix. */
static bool strides_keep_apart(const struct rs_view *a, const struct rs_view *b, int64_t shift) {
  uint64_t period = 0;
  const struct interval of_a = first_body(a, 0, &period), of_b = first_body(b, shift, &period);
  if (!period) return false;
  const int64_t length = (int64_t)period, distance = ((of_b.low - of_a.low) % length + length) % length;
  return distance >= of_a.high - of_a.low && length - distance >= of_b.high - of_b.low;
}

/* In rising order, or null if there are too many. */
static struct interval *sorted_blocks(const struct rs_view *view, size_t *count) {
  if (!(*count = list_blocks(view, MOST_LISTED, NULL))) return NULL;
  struct interval *blocks = rs_allocate(*count, sizeof *blocks);
  list_blocks(view, *count, blocks);
  qsort(blocks, *count, sizeof *blocks, compare);
  return blocks;
}

bool rs_layout_sides_overlap(const struct rs_layout_transfer *transfer, const struct rs_layout_plan *plan) {
  const struct rs_view *remote = &plan->remote, *local = &plan->local;
  if (!plan->mapped || !remote->top.unit) return false;
  /* From the remote side's origin to the local side's. */
  const int64_t shift = (int64_t)((uintptr_t)transfer->local - (uintptr_t)plan->mapped) + rs_node_low(&remote->top);
  if (shift + rs_node_low(&local->top) >= rs_node_high(&remote->top) ||
      shift + rs_node_high(&local->top) <= rs_node_low(&remote->top) || strides_keep_apart(remote, local, shift))
    return false;
  size_t far_count, near_count;
  struct interval *far = sorted_blocks(remote, &far_count), *near = sorted_blocks(local, &near_count);
  bool overlap = !far || !near;
  for (size_t i = 0, j = 0; !overlap && i < far_count && j < near_count;) {
    if (far[i].high <= shift + near[j].low)
      i++;
    else if (shift + near[j].high <= far[i].low)
      j++;
    else
      overlap = true;
  }
  free(near);
  free(far);
  return overlap;
}
