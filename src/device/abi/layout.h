/* What a layout is, how to walk two of them in step, and which transfers are refused. C11 and C++, host and device. */
#ifndef ROC_SHMEM_DEVICE_LAYOUT_H
#define ROC_SHMEM_DEVICE_LAYOUT_H

#include <roc_shmem/layouts.h>
#include <stdbool.h>

#ifdef __cplusplus
#include <roc_shmem/arch/arch.hpp>
#define RS_LAYOUT_INLINE static RS_BOTH
#else
#define RS_LAYOUT_INLINE static inline __attribute__((always_inline))
#endif

/* No size, bound or extent goes beyond this, so a few of them can be added without overflow. */
#define RS_LAYOUT_LIMIT ((int64_t)1 << 60)

/* `count` bodies, `stride` apart from `offset` on. A body is `unit` bytes of data: adjacent ones if it has no children,
 * else those of its children in turn. Nodes may share children. A position counts bytes of data, in that order. */
struct rs_node {
  int64_t offset, stride;
  uint64_t count, unit;
  uint64_t position; /* within its parent's body */
  int64_t low, high; /* where a body's data begins and ends */
  uint32_t first, children;
};

/* Immutable. Its nodes follow it, and the last is a copy of the root. */
struct rs_layout {
  struct rs_node root;
  int64_t lower_bound, extent;
  uint64_t grain;         /* the mean bytes of data in a visit to a leaf */
  uint64_t most_items;    /* beyond which the size or the bounds overflow */
  uint64_t most_disjoint; /* items that share no byte: zero if even one overlaps itself */
  uint32_t nodes;
  uint32_t alignment; /* to which a struct that holds it is padded */
};

RS_LAYOUT_INLINE uint64_t rs_lesser(uint64_t a, uint64_t b) { return a < b ? a : b; }
RS_LAYOUT_INLINE bool rs_layout_is_element(rs_layout_handle layout) { return (uintptr_t)layout < RS_ELEMENT_HANDLES; }
RS_LAYOUT_INLINE const struct rs_node *rs_layout_nodes(rs_layout_handle layout) {
  return rs_layout_is_element(layout) ? NULL : (const struct rs_node *)(layout + 1);
}

RS_LAYOUT_INLINE struct rs_layout rs_layout_head(rs_layout_handle layout) {
  if (!rs_layout_is_element(layout)) return *layout;
  const uint64_t size = (uintptr_t)layout % RS_ELEMENT_LIMIT;
  const struct rs_layout element = {{0, 0, 1, size, 0, 0, (int64_t)size, 0, 0},
                                    0,
                                    (int64_t)size,
                                    size,
                                    RS_LAYOUT_LIMIT / RS_ELEMENT_LIMIT,
                                    UINT64_MAX,
                                    0,
                                    1u << (uintptr_t)layout / RS_ELEMENT_LIMIT};
  return element;
}

RS_LAYOUT_INLINE uint64_t rs_node_size(const struct rs_node *node) { return node->count * node->unit; }
RS_LAYOUT_INLINE int64_t rs_node_low(const struct rs_node *node) {
  return node->offset + node->low + (node->stride < 0 ? (int64_t)(node->count - 1) * node->stride : 0);
}
RS_LAYOUT_INLINE int64_t rs_node_high(const struct rs_node *node) {
  return node->offset + node->high + (node->stride > 0 ? (int64_t)(node->count - 1) * node->stride : 0);
}

/* `count` copies of the node that is kept at `index`, with as few levels as will do. */
RS_LAYOUT_INLINE struct rs_node rs_node_repeat(struct rs_node node, uint32_t index, uint64_t count, int64_t stride) {
  if (!count || !node.unit) {
    const struct rs_node empty = {0, 0, 1, 0, 0, 0, 0, 0, 0};
    return empty;
  }
  if (count == 1) return node;
  if (node.count == 1) {
    node.count = count;
    node.stride = stride;
  } else if ((int64_t)node.count * node.stride == stride) {
    node.count *= count;
  } else {
    const struct rs_node parent = {
        0, stride, count, rs_node_size(&node), 0, rs_node_low(&node), rs_node_high(&node), index, 1};
    return parent;
  }
  if (!node.children && node.stride == (int64_t)node.unit) {
    node.unit *= node.count;
    node.high = (int64_t)node.unit;
    node.count = 1;
    node.stride = 0;
  }
  return node;
}

/* Some items of a layout, as one tree. */
struct rs_view {
  struct rs_node top;
  const struct rs_node *nodes;
  uint64_t grain;
};

RS_LAYOUT_INLINE struct rs_view rs_view_of(struct rs_items items) {
  const struct rs_layout head = rs_layout_head(items.layout);
  struct rs_view view = {rs_node_repeat(head.root, head.nodes - 1, items.count, head.extent),
                         rs_layout_nodes(items.layout), head.grain};
  if (!view.top.children) view.grain = rs_node_size(&view.top);
  return view;
}

/* `count` blocks of `block` bytes. */
struct rs_run {
  int64_t offset, stride;
  uint64_t block, count;
};

/* The evenly spaced blocks that start at a position, up to `left` bytes of them. There is always one. */
RS_LAYOUT_INLINE struct rs_run rs_view_seek(const struct rs_view *view, uint64_t position, uint64_t left) {
  int64_t offset = 0;
  for (struct rs_node node = view->top;;) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an empty layout has no position to seek. */
    const uint64_t body = position < node.unit ? 0 : position / node.unit;
    position -= body * node.unit;
    offset += node.offset + (int64_t)body * node.stride;
    if (!node.children) {
      struct rs_run run = {offset + (int64_t)position, node.stride, rs_lesser(node.unit - position, left), 1};
      if (run.block == node.unit) run.count = node.count - body;
      if (run.count * run.block > left) run.count = left / run.block;
      return run;
    }
    const struct rs_node *child = view->nodes + node.first;
    for (uint32_t candidates = node.children; candidates > 1; candidates -= candidates / 2)
      if (child[candidates / 2].position <= position) child += candidates / 2;
    node = *child;
    position -= node.position;
  }
}

/* Cuts two runs down to the same blocks, and returns how many bytes those hold. */
RS_LAYOUT_INLINE uint64_t rs_runs_match(struct rs_run *a, struct rs_run *b) {
  if (a->block < b->block) {
    b->count = b->block / a->block;
    b->stride = (int64_t)(b->block = a->block);
  } else if (b->block < a->block) {
    a->count = a->block / b->block;
    a->stride = (int64_t)(a->block = b->block);
  }
  a->count = b->count = rs_lesser(a->count, b->count);
  return a->count * a->block;
}

/* What can be wrong with a call, in the detail that a message needs. `a` and `b` are the numbers that it gives. */
enum rs_cause {
  RS_CAUSE_NONE,
  RS_CAUSE_NULL_LAYOUT,
  RS_CAUSE_NULL_BUFFER,
  RS_CAUSE_OVERFLOW,
  RS_CAUSE_UNEQUAL,
  RS_CAUSE_OVERLAP,
  RS_CAUSE_PE,
  RS_CAUSE_SIGNAL,
  RS_CAUSE_NOT_SYMMETRIC,
  RS_CAUSE_NO_ATTACHMENT,
  RS_CAUSE_OUTSIDE,
  RS_CAUSE_STALE,
  RS_CAUSE_OTHER_JOB, /* `a` says that it is known to have ended */
  RS_CAUSE_BOTH_SIDES,
  RS_CAUSE_HIDDEN,
  RS_CAUSE_COARSE,
  RS_CAUSE_MISALIGNED,
  RS_CAUSE_TILE
};

struct rs_verdict {
  enum rs_cause cause;
  uint64_t a, b;
};

RS_LAYOUT_INLINE struct rs_verdict rs_verdict_of(enum rs_cause cause, uint64_t a, uint64_t b) {
  const struct rs_verdict verdict = {cause, a, b};
  return verdict;
}

RS_LAYOUT_INLINE enum rs_status rs_status_for(enum rs_cause cause) {
  switch (cause) {
    case RS_CAUSE_NONE: return RS_OK;
    case RS_CAUSE_OVERFLOW: return RS_ERROR_OVERFLOW;
    case RS_CAUSE_UNEQUAL: return RS_ERROR_UNEQUAL;
    case RS_CAUSE_BOTH_SIDES:
    case RS_CAUSE_OVERLAP: return RS_ERROR_OVERLAP;
    case RS_CAUSE_NOT_SYMMETRIC:
    case RS_CAUSE_OUTSIDE: return RS_ERROR_RANGE;
    case RS_CAUSE_OTHER_JOB:
    case RS_CAUSE_STALE: return RS_ERROR_STALE;
    case RS_CAUSE_HIDDEN:
    case RS_CAUSE_COARSE: return RS_ERROR_MEMORY;
    default: return RS_ERROR_ARGUMENT;
  }
}

/* Whether the bytes from `offset + low` up to `offset + high` are all attached. */
RS_LAYOUT_INLINE struct rs_verdict rs_judge_range(const struct rs_attachment *attachment, uint64_t offset, int64_t low,
                                                  int64_t high) {
  if (!attachment || !attachment->address) return rs_verdict_of(RS_CAUSE_NO_ATTACHMENT, 0, 0);
  const uint64_t start = offset + (uint64_t)low, bytes = (uint64_t)(high - low);
  if (offset > (uint64_t)RS_LAYOUT_LIMIT || start > attachment->bytes || bytes > attachment->bytes - start)
    return rs_verdict_of(RS_CAUSE_OUTSIDE, start, bytes);
  return rs_verdict_of(RS_CAUSE_NONE, 0, 0);
}

RS_LAYOUT_INLINE struct rs_verdict rs_judge_atomic(const struct rs_attachment *attachment, uint64_t offset,
                                                   unsigned width) {
  const struct rs_verdict verdict = rs_judge_range(attachment, offset, 0, width);
  if (verdict.cause) return verdict;
  if (attachment->flags & RS_ATTACHED_COARSE) return rs_verdict_of(RS_CAUSE_COARSE, 0, 0);
  if (attachment->flags & RS_ATTACHED_HIDDEN) return rs_verdict_of(RS_CAUSE_HIDDEN, 0, 0);
  return (attachment->address + offset) % width ? rs_verdict_of(RS_CAUSE_MISALIGNED, offset, width) : verdict;
}

/* The checks that are the same for the host and for kernels. The views are set if it finds nothing wrong. */
RS_LAYOUT_INLINE struct rs_verdict rs_judge_transfer(const struct rs_layout_transfer *transfer, struct rs_view *remote,
                                                     struct rs_view *local) {
  const struct rs_items dest = transfer->is_put ? transfer->remote_items : transfer->local_items,
                        source = transfer->is_put ? transfer->local_items : transfer->remote_items;
  if (!dest.layout || !source.layout) return rs_verdict_of(RS_CAUSE_NULL_LAYOUT, 0, 0);
  const struct rs_layout to = rs_layout_head(dest.layout), from = rs_layout_head(source.layout);
  if (dest.count > to.most_items) return rs_verdict_of(RS_CAUSE_OVERFLOW, dest.count, to.most_items);
  if (source.count > from.most_items) return rs_verdict_of(RS_CAUSE_OVERFLOW, source.count, from.most_items);
  const uint64_t room = dest.count * rs_node_size(&to.root), bytes = source.count * rs_node_size(&from.root);
  if (room != bytes) return rs_verdict_of(RS_CAUSE_UNEQUAL, room, bytes);
  if (dest.count > to.most_disjoint) return rs_verdict_of(RS_CAUSE_OVERLAP, dest.count, to.most_disjoint);
  if (transfer->signals && ((unsigned)transfer->op > RS_SIGNAL_ADD || (uintptr_t)transfer->signal % sizeof(uint64_t)))
    return rs_verdict_of(RS_CAUSE_SIGNAL, (uintptr_t)transfer->signal, (uint64_t)transfer->op);
  *remote = rs_view_of(transfer->remote_items);
  *local = rs_view_of(transfer->local_items);
  /* A layout of absolute addresses has a null base. */
  if (bytes && !transfer->local && rs_node_low(&local->top) < RS_ELEMENT_LIMIT)
    return rs_verdict_of(RS_CAUSE_NULL_BUFFER, bytes, 0);
  if (!transfer->is_attached) return rs_verdict_of(RS_CAUSE_NONE, 0, 0);
  return rs_judge_range(transfer->attachment, transfer->remote, rs_node_low(&remote->top), rs_node_high(&remote->top));
}

#endif
