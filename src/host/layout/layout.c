/* The constructors of layouts. */
#include "host/layout/layout.h"

#include <stdlib.h>

#include "host/call.h"

__extension__ typedef __int128 wide;

/* A layout in the making. Once it has overflowed, further steps do nothing that matters. */
struct builder {
  struct rs_node *nodes;
  size_t count, capacity;
  uint32_t alignment; /* the largest among its items */
  bool has_overflowed;
};

/* A tree of the builder's nodes, with the bounds that MPI would give it. */
struct tree {
  struct rs_node root;
  uint32_t index; /* of a copy of the root */
  int64_t lower_bound, extent;
  uint64_t visits; /* to leaves, in walking it */
};

static int64_t narrow(struct builder *builder, wide value) {
  builder->has_overflowed |= value > RS_LAYOUT_LIMIT || value < -RS_LAYOUT_LIMIT;
  return builder->has_overflowed ? 0 : (int64_t)value;
}

static uint32_t append(struct builder *builder, struct rs_node node) {
  builder->nodes = rs_grow(builder->nodes, &builder->capacity, builder->count + 1, sizeof node);
  builder->nodes[builder->count] = node;
  builder->has_overflowed |= builder->count >= UINT32_MAX;
  return (uint32_t)builder->count++;
}

static struct tree import(struct builder *builder, rs_layout_handle layout) {
  const struct rs_layout head = rs_layout_head(layout);
  const uint32_t base = (uint32_t)builder->count;
  if (head.alignment > builder->alignment) builder->alignment = head.alignment;
  for (uint32_t i = 0; i < rs_max(head.nodes, 1); i++) {
    struct rs_node node = head.nodes ? rs_layout_nodes(layout)[i] : head.root;
    node.first += base;
    append(builder, node);
  }
  const uint32_t last = (uint32_t)builder->count - 1;
  return (struct tree){builder->nodes[last], last, head.lower_bound, head.extent,
                       rs_node_size(&head.root) / rs_max(head.grain, 1)};
}

/* The result's `index` is not valid until it is kept. */
static struct tree repeat(struct builder *builder, struct tree tree, size_t count, wide any_stride) {
  const int64_t stride = count > 1 ? narrow(builder, any_stride) : 0;
  const int64_t reach = count ? narrow(builder, (wide)(count - 1) * stride) : 0;
  narrow(builder, (wide)count * rs_node_size(&tree.root));
  narrow(builder, (wide)rs_node_low(&tree.root) + reach);
  narrow(builder, (wide)rs_node_high(&tree.root) + reach);
  if (builder->has_overflowed) count = 0;
  tree.root = rs_node_repeat(tree.root, tree.index, count, stride);
  tree.visits = tree.root.children ? tree.visits * count : 1;
  tree.lower_bound = count ? narrow(builder, (wide)tree.lower_bound + (reach < 0 ? reach : 0)) : 0;
  tree.extent = count ? narrow(builder, (wide)tree.extent + llabs(reach)) : 0;
  return tree;
}

static struct tree keep(struct builder *builder, struct tree tree) {
  tree.index = append(builder, tree.root);
  return tree;
}

static struct tree shift(struct builder *builder, struct tree tree, wide any_offset) {
  const int64_t offset = narrow(builder, any_offset);
  narrow(builder, (wide)rs_node_low(&tree.root) + offset);
  narrow(builder, (wide)rs_node_high(&tree.root) + offset);
  tree.root.offset = tree.root.unit ? narrow(builder, (wide)tree.root.offset + offset) : 0;
  tree.lower_bound = narrow(builder, (wide)tree.lower_bound + offset);
  return tree;
}

static int finish(struct builder *builder, struct tree tree, rs_layout_handle *layout) {
  append(builder, tree.root);
  const uint64_t size = rs_node_size(&tree.root);
  struct rs_layout head = {.root = tree.root,
                           .lower_bound = tree.lower_bound,
                           .extent = tree.extent,
                           .grain = size / rs_max(tree.visits, 1),
                           .most_items = RS_LAYOUT_LIMIT / rs_max(rs_max(size, (size_t)llabs(tree.extent)), 1),
                           .nodes = (uint32_t)builder->count,
                           .alignment = builder->alignment};
  if (builder->has_overflowed) {
    rs_warn("the layout's size or extent overflows; neither may exceed 2^60 bytes");
  } else {
    head.most_disjoint = rs_layout_most_disjoint(&head, builder->nodes);
    *layout = rs_layout_store(&head, builder->nodes);
  }
  free(builder->nodes);
  return builder->has_overflowed ? RS_ERROR_OVERFLOW : RS_OK;
}

static int refuse_null(void) {
  rs_warn("a layout, an array or the place for the result is null");
  return RS_ERROR_ARGUMENT;
}

static int vector(const char *call, size_t count, size_t length, ptrdiff_t stride, bool is_in_bytes,
                  rs_layout_handle item, rs_layout_handle *layout) {
  RS_BEGIN(call);
  if (!item || !layout) return refuse_null();
  struct builder builder = {0};
  const struct tree one = import(&builder, item);
  const struct tree block = keep(&builder, repeat(&builder, one, length, one.extent));
  return finish(&builder, repeat(&builder, block, length ? count : 0, (wide)stride * (is_in_bytes ? 1 : one.extent)),
                layout);
}

int roc_shmem_host_layout_contiguous(const char *call, size_t count, rs_layout_handle item, rs_layout_handle *layout) {
  return vector(call, 1, count, 0, true, item, layout);
}

int roc_shmem_host_layout_vector(const char *call, size_t count, size_t length, ptrdiff_t stride, rs_layout_handle item,
                                 rs_layout_handle *layout) {
  return vector(call, count, length, stride, false, item, layout);
}

int roc_shmem_host_layout_hvector(const char *call, size_t count, size_t length, ptrdiff_t stride,
                                  rs_layout_handle item, rs_layout_handle *layout) {
  return vector(call, count, length, stride, true, item, layout);
}

/* Makes a leaf longer, or gives it one more block, if that is all that the next one adds. */
static bool absorb(struct rs_node *last, const struct rs_node *next) {
  if (last->children || next->children || next->count != 1) return false;
  const int64_t distance = next->offset - last->offset;
  if (last->count == 1 && distance == (int64_t)last->unit) {
    last->unit += next->unit;
    last->high = (int64_t)last->unit;
    return true;
  }
  if (last->unit != next->unit || (last->count > 1 && distance != (int64_t)last->count * last->stride)) return false;
  if (last->count++ == 1) last->stride = distance;
  return true;
}

/* An array whose step is zero holds one value for all the parts. */
struct parts {
  size_t count;
  const size_t *lengths;
  size_t length_step;
  const ptrdiff_t *starts;
  bool is_in_bytes;
  const rs_layout_handle *items;
  size_t item_step; /* nonzero only for a struct */
};

static int list(const char *call, struct parts parts, rs_layout_handle *layout) {
  RS_BEGIN(call);
  if (!layout || (parts.count && (!parts.lengths || !parts.starts || !parts.items))) return refuse_null();
  for (size_t i = 0; i < parts.count; i++)
    if (!parts.items[i * parts.item_step]) return refuse_null();

  struct builder builder = {0}, children = {0};
  struct tree whole = {.root = {.count = 1}}, item = whole;
  rs_layout_handle imported = NULL;
  for (size_t i = 0; i < parts.count && !builder.has_overflowed; i++) {
    const size_t length = parts.lengths[i * parts.length_step];
    if (!length) continue;
    const bool is_first = !imported;
    if (imported != parts.items[i * parts.item_step])
      item = import(&builder, imported = parts.items[i * parts.item_step]);
    struct tree part = shift(&builder, repeat(&builder, item, length, item.extent),
                             (wide)parts.starts[i] * (parts.is_in_bytes ? 1 : item.extent));
    int64_t upper_bound = part.lower_bound + part.extent;
    if (!is_first && upper_bound < whole.lower_bound + whole.extent) upper_bound = whole.lower_bound + whole.extent;
    if (is_first || part.lower_bound < whole.lower_bound) whole.lower_bound = part.lower_bound;
    whole.extent = narrow(&builder, (wide)upper_bound - whole.lower_bound);
    if (!part.root.unit) continue;

    if (!children.count || rs_node_low(&part.root) < whole.root.low) whole.root.low = rs_node_low(&part.root);
    if (!children.count || rs_node_high(&part.root) > whole.root.high) whole.root.high = rs_node_high(&part.root);
    part.root.position = whole.root.unit;
    whole.root.unit = (uint64_t)narrow(&builder, (wide)whole.root.unit + rs_node_size(&part.root));
    if (children.count && absorb(&children.nodes[children.count - 1], &part.root)) continue;
    append(&children, part.root);
    whole.visits += part.visits;
  }
  whole.root.first = (uint32_t)builder.count;
  whole.root.children = (uint32_t)children.count;
  if (children.count == 1) whole.root = children.nodes[0];
  for (size_t i = 0; i < children.count && children.count > 1; i++) append(&builder, children.nodes[i]);
  free(children.nodes);
  /* As in C and MPI, a struct is padded so that its members are aligned in an array of it too. */
  if (parts.item_step && builder.alignment && whole.extent > 0)
    whole.extent = narrow(&builder, rs_round_up((size_t)whole.extent, builder.alignment));
  return finish(&builder, whole, layout);
}

int roc_shmem_host_layout_indexed(const char *call, size_t count, const size_t *lengths, const ptrdiff_t *starts,
                                  rs_layout_handle item, rs_layout_handle *layout) {
  return list(call, (struct parts){count, lengths, 1, starts, false, &item, 0}, layout);
}

int roc_shmem_host_layout_hindexed(const char *call, size_t count, const size_t *lengths, const ptrdiff_t *starts,
                                   rs_layout_handle item, rs_layout_handle *layout) {
  return list(call, (struct parts){count, lengths, 1, starts, true, &item, 0}, layout);
}

int roc_shmem_host_layout_indexed_block(const char *call, size_t count, size_t length, const ptrdiff_t *starts,
                                        rs_layout_handle item, rs_layout_handle *layout) {
  return list(call, (struct parts){count, &length, 0, starts, false, &item, 0}, layout);
}

int roc_shmem_host_layout_hindexed_block(const char *call, size_t count, size_t length, const ptrdiff_t *starts,
                                         rs_layout_handle item, rs_layout_handle *layout) {
  return list(call, (struct parts){count, &length, 0, starts, true, &item, 0}, layout);
}

int roc_shmem_host_layout_struct(const char *call, size_t count, const size_t *lengths, const ptrdiff_t *starts,
                                 const rs_layout_handle *items, rs_layout_handle *layout) {
  return list(call, (struct parts){count, lengths, 1, starts, true, items, 1}, layout);
}

int roc_shmem_host_layout_subarray(const char *call, int dimensions, const size_t *sizes, const size_t *lengths,
                                   const size_t *starts, int order, rs_layout_handle item, rs_layout_handle *layout) {
  RS_BEGIN(call);
  if (!sizes || !lengths || !starts || !item || !layout) return refuse_null();
  if (dimensions < 1 || (order != RS_ORDER_C && order != RS_ORDER_FORTRAN)) {
    rs_warn("%d dimensions in order %d; give at least one, and ORDER_C or ORDER_FORTRAN", dimensions, order);
    return RS_ERROR_ARGUMENT;
  }
  for (int d = 0; d < dimensions; d++) {
    if (starts[d] <= sizes[d] && lengths[d] <= sizes[d] - starts[d]) continue;
    rs_warn("in dimension %d, %zu items from %zu on do not fit the array's %zu", d, lengths[d], starts[d], sizes[d]);
    return RS_ERROR_RANGE;
  }
  struct builder builder = {0};
  struct tree tree = import(&builder, item);
  int64_t stride = tree.extent;
  for (int i = 0; i < dimensions; i++) {
    const int d = order == RS_ORDER_C ? dimensions - 1 - i : i;
    tree = keep(&builder, shift(&builder, repeat(&builder, tree, lengths[d], stride), (wide)starts[d] * stride));
    stride = narrow(&builder, (wide)sizes[d] * stride);
  }
  tree.lower_bound = 0;
  tree.extent = stride;
  return finish(&builder, tree, layout);
}

int roc_shmem_host_layout_resized(const char *call, rs_layout_handle item, ptrdiff_t lower_bound, ptrdiff_t extent,
                                  rs_layout_handle *layout) {
  RS_BEGIN(call);
  if (!item || !layout) return refuse_null();
  struct builder builder = {0};
  struct tree tree = import(&builder, item);
  tree.lower_bound = narrow(&builder, lower_bound);
  tree.extent = narrow(&builder, extent);
  /* An extent that breaks the alignment makes a packed item. */
  while (builder.alignment > 1 && tree.extent % builder.alignment) builder.alignment /= 2;
  return finish(&builder, tree, layout);
}

int roc_shmem_host_layout_query(const char *call, rs_layout_handle layout, size_t *size, ptrdiff_t *lower_bound,
                                ptrdiff_t *extent) {
  RS_BEGIN(call);
  if (!layout) return refuse_null();
  const struct rs_layout head = rs_layout_head(layout);
  if (size) *size = rs_node_size(&head.root);
  if (lower_bound) *lower_bound = head.lower_bound;
  if (extent) *extent = head.extent;
  return RS_OK;
}

/* Destructors may call this after finalize. */
int roc_shmem_host_layout_destroy(const char *call, rs_layout_handle layout) {
  (void)call;
  rs_layout_release(layout);
  return RS_OK;
}
