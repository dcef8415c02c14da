// Teams and contexts in kernels, and the route that they give an operation.
#ifndef ROC_SHMEM_DEVICE_TEAMS_HPP
#define ROC_SHMEM_DEVICE_TEAMS_HPP

#include <roc_shmem/device/core/checks.hpp>
#include <roc_shmem/device/core/way.hpp>

namespace rocshmem::detail::device {
namespace {

class Team {
 public:
  RS_DEVICE explicit Team(rs_team_handle handle) : index_(RS_HANDLE_INDEX(handle)) { require_state(); }

  RS_DEVICE uint32_t index() const { return index_; }
  RS_DEVICE rs_device_team *entry() const { return team_entry(index_); }
  RS_DEVICE const rs_team_plan *plan() const { return &entry()->plan; }
  RS_DEVICE rs_team_scratch *scratch() const { return (rs_team_scratch *)scratch_at(0); }
  RS_DEVICE char *scratch_at(uint32_t offset) const { return arch::constant_pointer(&entry()->scratch) + offset; }

  RS_DEVICE int size() const { return arch::constant(&entry()->shape.size); }
  RS_DEVICE int rank() const { return arch::constant(&entry()->shape.rank); }
  RS_DEVICE int nodes() const { return arch::constant(&entry()->shape.nodes); }
  RS_DEVICE int node() const { return arch::constant(&entry()->shape.node); }
  RS_DEVICE int locals() const { return arch::constant(&entry()->shape.locals); }
  RS_DEVICE int local_rank() const { return arch::constant(&entry()->shape.local_rank); }

  RS_DEVICE const rs_member *member(int rank) const {
    return (const rs_member *)((char *)entry() + state.team_members) + (uint32_t)rank;
  }
  RS_DEVICE int pe_of(int rank) const { return arch::constant(&member(rank)->pe); }
  RS_DEVICE int node_of(int rank) const { return arch::constant(&member(rank)->node); }
  RS_DEVICE int local_rank_of(int rank) const { return arch::constant(&member(rank)->local_rank); }
  // To that member's scratch.
  RS_DEVICE Way way_to(const rs_member *other) const {
    return {arch::constant(&other->pe), RS_LIBRARY_CONTEXT, arch::constant(&other->offset),
            (uintptr_t)scratch() - arch::constant(&other->scratch)};
  }
  RS_DEVICE Way way_to(int rank) const { return way_to(member(rank)); }
  // Only where all nodes have as many members.
  RS_DEVICE int rank_at(int node, int local_rank) const {
    return arch::constant((const int32_t *)((char *)entry() + state.team_by_node) + node * locals() + local_rank);
  }

 private:
  uint32_t index_;
};

RS_DEVICE int world_pe(rs_team_handle handle, int pe) {
  if (handle == RS_TEAM_WORLD) return pe;
  // The invalid team, or another job's.
  if ((intptr_t)handle <= 0) return -1;
  const Team team(handle);
  return (unsigned)pe < (unsigned)team.size() ? team.pe_of(pe) : -1;
}

RS_DEVICE Route route_of(const char *call, Context context, int pe) {
  check_context(call, context);
  if (is_checked) check_pe(call, pe, Team(context.team()).size());
  return {world_pe(context.team(), pe), RS_HANDLE_INDEX(context.ctx_opaque),
          ((uintptr_t)context.team() & RS_HANDLE_SHARED_DOMAIN) != 0};
}

RS_DEVICE void note_write(int pe, const void *address, size_t bytes) {
  if (pe == state.my_pe) arch::note_write(address, bytes);
}

RS_DEVICE int my_pe(const char *) { return require_state(), state.my_pe; }
RS_DEVICE int n_pes(const char *) { return require_state(), state.n_pes; }

RS_DEVICE int team_my_pe(const char *call, rs_team_handle team) {
  check_team(call, team);
  return team ? Team(team).rank() : -1;
}

RS_DEVICE int team_n_pes(const char *call, rs_team_handle team) {
  check_team(call, team);
  return team ? Team(team).size() : -1;
}

RS_DEVICE int team_translate(const char *call, rs_team_handle from, int pe, rs_team_handle to) {
  check_team(call, from);
  check_team(call, to);
  pe = world_pe(from, pe);
  if (!to || (unsigned)pe >= (unsigned)n_pes(nullptr)) return -1;
  if (to == RS_TEAM_WORLD) return pe;
  const Team team(to);
  for (int rank = 0; rank < team.size(); rank++)
    if (team.pe_of(rank) == pe) return rank;
  return -1;
}

RS_DEVICE void *pointer(const char *call, rs_team_handle team, const void *address, int pe) {
  require_state();
  check_team(call, team);
  if (__builtin_expect(state.posts_fences == RS_AWAITS_FENCES, false)) arch::store(&state.mailbox->has_pointers, 1u);
  const Way way = library_route(world_pe(team, pe)).for_value(address, 1);
  return way.is_mapped() ? way.mapped((char *)address) : nullptr;
}

RS_DEVICE void global_exit(const char *call, int status) { fault({call, RS_REPORT_EXIT, nullptr, (uint64_t)status}); }

}  // namespace
}  // namespace rocshmem::detail::device

#endif
