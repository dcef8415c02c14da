// Tiles, which have a header of their own.

#define RS_TILE_HEAD()                             \
  template <class Dest, class Source, class Tuple> \
  static
#define RS_TILE_TENSORS Dest dst, Source src, Tuple start_coord, Tuple boundary
#define RS_TILES \
  detail::device::tile_of(dst, start_coord, boundary), detail::device::tile_of(src, start_coord, boundary)
#define RS_API_TILE_TRANSFER(S, Group, name, direction)                                                 \
  RS_FORM_PAIR(RS_TILE_HEAD, RS_DEVICE, int, tile_##name##S, (RS_TILE_TENSORS, int pe, uint64_t flags), \
               (device::move_tile<detail::Group, detail::device::direction>), RS_TILES, ((void)flags, pe))
#define RS_API_ROOTED_TILE(S, Group, name, ...)                                  \
  RS_FORM_PAIR(RS_TILE_HEAD, RS_DEVICE, int, tile_##name##S,                     \
               (rs_team_handle team, RS_TILE_TENSORS, int root, uint64_t flags), \
               (device::tile_collective<detail::Group, __VA_ARGS__>), team, RS_TILES, ((void)flags, root))
#define RS_API_TILES(S, Group, ...)                                                                     \
  RS_API_TILE_TRANSFER(S, Group, put, outward)                                                          \
  RS_API_TILE_TRANSFER(S, Group, get, inward)                                                           \
  RS_FORM_PAIR(RS_TILE_HEAD, RS_DEVICE, int, tile_allgather##S,                                         \
               (rs_team_handle team, RS_TILE_TENSORS, uint64_t flags),                                  \
               (device::tile_collective<detail::Group, RS_FCOLLECT>), team, RS_TILES, ((void)flags, 0)) \
  RS_API_ROOTED_TILE(S, Group, broadcast, RS_BROADCAST_TO_OTHERS)                                       \
  RS_API_ROOTED_TILE(S, Group, sum_reduce, RS_REDUCE, RS_OP_SUM)                                        \
  RS_API_ROOTED_TILE(S, Group, min_reduce, RS_REDUCE, RS_OP_MIN)                                        \
  RS_API_ROOTED_TILE(S, Group, max_reduce, RS_REDUCE, RS_OP_MAX)
RS_SCOPES(RS_API_TILES, )

static RS_DEVICE int RS_API(tile_collective_wait)(rs_team_handle team, uint64_t flags) {
  return (void)flags, team ? 0 : -1;
}
static RS_DEVICE int RS_API(ctx_tile_collective_wait)(detail::Context ctx, rs_team_handle team, uint64_t flags) {
  return (void)ctx, RS_API(tile_collective_wait)(team, flags);
}
