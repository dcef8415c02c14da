// Tiles: rectangles of tensors of one or two dimensions. The collectives read their sources where they lie.
#ifndef ROC_SHMEM_DEVICE_TILES_HPP
#define ROC_SHMEM_DEVICE_TILES_HPP

#include <roc_shmem/device/collectives/collectives.hpp>
#include <roc_shmem/device/rma/layouts.hpp>

namespace rocshmem::detail::device {
namespace {

template <class T>
struct Tile {
  T *first;
  ptrdiff_t rows, columns, row_stride, column_stride;

  RS_DEVICE bool is_valid() const { return rows >= 0 && columns >= 0 && row_stride > 0 && column_stride > 0; }
  RS_DEVICE Tile transposed() const { return {first, columns, rows, column_stride, row_stride}; }
  RS_DEVICE T *at(ptrdiff_t i) const { return first + i / columns * row_stride + i % columns * column_stride; }
};

// A tensor of one dimension is one column.
template <class Tensor, class Tuple>
RS_DEVICE auto tile_of(Tensor tensor, Tuple start, Tuple boundary) {
  static_assert(Tensor::ndim == 1 || Tensor::ndim == 2, "a tile has one or two dimensions");
  using T = std::remove_const_t<typename Tensor::element_type>;
  Tile<T> tile = {(T *)tensor.data_handle(), (ptrdiff_t)(boundary.get(0) - start.get(0)), 1,
                  (ptrdiff_t)tensor.stride(0), 1};
  tile.first += (ptrdiff_t)start.get(0) * tile.row_stride;
  if constexpr (Tensor::ndim == 2) {
    tile.columns = (ptrdiff_t)(boundary.get(1) - start.get(1)), tile.column_stride = (ptrdiff_t)tensor.stride(1);
    tile.first += (ptrdiff_t)start.get(1) * tile.column_stride;
  }
  return tile;
}

// One strided transfer if both sides are contiguous along the same dimension, and otherwise one for each row.
template <class Group, Direction direction, class T>
RS_DEVICE int move_tile(const char *call, Context context, Tile<T> dest, Tile<T> source, int pe) {
  if (!dest.is_valid() || !source.is_valid()) return refuse<Group>(call, rs_verdict_of(RS_CAUSE_TILE, 0, 0));
  if (dest.row_stride == 1 && source.row_stride == 1) dest = dest.transposed(), source = source.transposed();
  const bool has_blocks = dest.column_stride == 1 && source.column_stride == 1;
  rs_strides strides = {dest.column_stride, source.column_stride, 1, (size_t)dest.columns, sizeof(T)};
  if (has_blocks) strides = {dest.row_stride, source.row_stride, (size_t)dest.columns, (size_t)dest.rows, sizeof(T)};
  if (has_blocks && dest.row_stride == dest.columns && source.row_stride == dest.columns)
    strides = {0, 0, strides.block * strides.count, 1, sizeof(T)};
  RS_UNROLL(1)
  for (ptrdiff_t row = 0; row < (has_blocks ? 1 : dest.rows); row++)
    strided<Group, direction>(call, context, dest.first + row * dest.row_stride, source.first + row * source.row_stride,
                              strides, pe);
  return job_status<Group>();
}

// Each thread keeps to the same elements, so nothing is synchronized between one member's tile and the next.
template <class Group, rs_operator op, class T>
RS_DEVICE void fold_tile(const char *call, const Tile<T> &dest, const Tile<T> &source, int pe, bool is_first) {
  const T *mapped = (const T *)pointer(call, RS_TEAM_WORLD, source.first, pe);
  RS_UNROLL(1)
  for (ptrdiff_t i = Group::rank(); i < dest.rows * dest.columns; i += Group::size()) {
    const T term = mapped ? mapped[source.at(i) - source.first] : get_value(call, default_context(), source.at(i), pe);
    T &result = *dest.at(i);
    if (is_first || (op != RS_OP_SUM && (op == RS_OP_MIN ? term < result : result < term)))
      result = term;
    else if (op == RS_OP_SUM)
      result = T(result + term);
  }
}

// The root's own tile comes first, so that a reduction may be in place. Without a root, each member starts at itself.
template <class Group, rs_collective_kind kind, rs_operator op = RS_OP_SUM, class T>
RS_DEVICE int tile_collective(const char *call, Context, rs_team_handle team, Tile<T> dest, Tile<T> source, int root) {
  if (!team) return -1;
  if (!dest.is_valid() || !source.is_valid()) return refuse<Group>(call, rs_verdict_of(RS_CAUSE_TILE, 0, 0));
  const int members = team_n_pes(call, team), rank = team_my_pe(call, team);
  if ((unsigned)root >= (unsigned)members)
    return refuse<Group>(call, rs_verdict_of(RS_CAUSE_PE, (uint64_t)root, (uint64_t)members));
  const int sources = kind == RS_FCOLLECT ? members : kind == RS_REDUCE ? (rank == root) * members : rank != root;
  barrier<Group>(call, default_context(), team, RS_SYNC);
  RS_UNROLL(1)
  for (int i = 0; i < sources; i++) {
    const int member = ((kind == RS_FCOLLECT ? rank : root) + i) % members;
    const int pe = team_translate(call, team, member, RS_TEAM_WORLD);
    Tile<T> place = dest;
    if (kind == RS_FCOLLECT) place.first += member * dest.rows * dest.row_stride;
    if constexpr (kind == RS_REDUCE)
      fold_tile<Group, op>(call, dest, source, pe, i == 0);
    else
      move_tile<Group, inward>(call, default_context(), place, source, pe);
  }
  barrier<Group>(call, default_context(), team, RS_SYNC);
  return job_status<Group>();
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
