// A stream-ordered collective in packets. The host works out all that it can, so that the kernel's first loads are of
// its arguments, and its next of the data.
#ifndef RS_KERNELS_PACKETS_HPP
#define RS_KERNELS_PACKETS_HPP

#include <roc_shmem/device/collectives/packets.hpp>

#include "arithmetic.hpp"
#include "launch.hpp"

namespace rs_kernels {

struct PacketCall {
  rs_packet_plan plan;
  Packing packing;
  uint32_t groups, pieces_each;
  uint32_t holds_to_end;  // the turn is held until every workgroup is done, so that an overlap is noticed for certain
  uint32_t digest, team_index;
  rs_turn *turn;
  rs_device_team *entry;
  const char *name;
  Terms terms;

  RS_DEVICE uint32_t first_piece() const { return blockIdx.x * pieces_each; }
  RS_DEVICE uint32_t end_piece() const { return lesser(first_piece() + pieces_each, packing.pieces); }
};

namespace {

inline PacketCall packet_call(const char *name, const rs_collective &call, const Terms &terms, const Packing &packing,
                              rs_groups groups, rs_launch on) {
  const rs_device_state &job = *on.job_state;
  const uint32_t each = divide_up(packing.pieces, groups.most_for_packets), team = RS_HANDLE_INDEX(call.team);
  return {*groups.packets,
          packing,
          divide_up(packing.pieces, each),
          each,
          groups.may_overlap && each < packing.pieces,
          terms.digest(),
          team,
          job.turns + team,
          (rs_device_team *)(job.teams + (size_t)team * job.team_bytes),
          name,
          terms};
}

// A workgroup of one dimension.
struct FlatGroup : Workgroup {
  static RS_LEAF unsigned rank() { return threadIdx.x; }
  static RS_LEAF unsigned size() { return blockDim.x; }
};

// A call that overlaps another ends the job, so the turn is asked for at once, and looked at only when the packets are
// on their way.
template <rs_collective_kind kind, int members, class Math>
RS_DEVICE void run_packets(PacketCall call, const Math &math) {
  rs_packet_plan &plan = call.plan;
  Packing &packing = call.packing;
  const Terms &terms = call.terms;
  plan.inboxes = arch::global(plan.inboxes), call.turn = arch::global(call.turn), call.entry = arch::global(call.entry);
  packing.source = arch::global(packing.source), packing.dest = arch::global(packing.dest);
  const auto cells = [&](int member) RS_INLINED { return arch::global(plan.cells[member]); };
  arch::preload(plan.inboxes, plan.inbox_bytes, packing.source, packing.dest, packing.bytes, packing.span,
                packing.piece, packing.stride, packing.is_divided, call.groups, call.pieces_each, call.holds_to_end,
                call.digest, call.team_index, call.turn, call.entry, call.name, terms.kind, terms.type, terms.count,
                terms.size, terms.detail);
  RS_UNROLL(8)
  for (int member = 0; member < members; member++) arch::preload(cells(member));
  if (members && FlatGroup::rank() * word_bytes >= packing.bytes_in(call.first_piece())) return;
  const bool leads = blockIdx.x == 0 && FlatGroup::rank() == 0;
  const uint32_t holder =
      leads ? arch::compare_swap<arch::device>(&call.turn->holder, 0u, uint32_t{RS_HELD_BY_STREAM}) : 0;
  const Packets<FlatGroup, kind, Math, decltype(cells), members> packets = {
      plan, cells, packing, call.first_piece(), call.end_piece(), Epoch(call.turn), call.digest | 1};
  packets.send();
  FlatGroup::sync();
  if (FlatGroup::rank() == 0) {
    if (__builtin_expect(arch::fresh(holder), false))
      fault({call.name, RS_REPORT_RIVAL_GROUP, nullptr, call.team_index});
    packets.epoch.count(call.turn, &call.entry->last, call.digest, {blockIdx.x, call.groups});
    if (leads) announce(call.name, terms, call.entry->call);
  }
  packets.receive({call.name, RS_REPORT_TEAM_WAIT, nullptr, call.team_index}, math, terms.detail);
  if (call.holds_to_end) {
    FlatGroup::meet();
    if (FlatGroup::rank() != 0 || arch::fetch_add<arch::device>(&call.turn->finished, 1u) != call.groups - 1) return;
    arch::store<arch::device>(&call.turn->finished, 0u);
    arch::drain();
  }
  if (leads || call.holds_to_end) arch::store<arch::device>(&call.turn->holder, 0u);
}

}  // namespace
}  // namespace rs_kernels

#endif
