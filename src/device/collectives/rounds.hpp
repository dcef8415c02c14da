// The staged algorithms of large collectives in kernels. A round takes one piece of every part through a channel, in
// phases:
//
//   reduce in the node    For each node in turn, each member folds the node's pieces for its counterpart there
//   reduce beyond it      Each member folds the pieces of its own part
//   gather beyond it      Each member sends that to its counterparts
//   gather in the node    For each node in turn, each member passes its counterpart's piece on
//
// A reduce-scatter is the first two, a collect the last two, and a reduction or a broadcast all four. Without levels,
// the middle two span the whole team and the others drop out. In one shot there is only one part, and no gathering.
#ifndef ROC_SHMEM_DEVICE_ROUNDS_HPP
#define ROC_SHMEM_DEVICE_ROUNDS_HPP

#include <roc_shmem/device/collectives/direct.hpp>
#include <roc_shmem/device/collectives/parts.hpp>

namespace rocshmem::detail::device {
namespace {

enum Phase { reduce_in_node, reduce_beyond, gather_beyond, gather_in_node };

RS_DEVICE Level level_of(int phase) {
  return phase == reduce_in_node || phase == gather_in_node ? Level::node : Level::outer;
}

template <class Group, rs_collective_kind kind, class Math>
class Round {
 public:
  RS_DEVICE Round(const rs_collective &call, const Division<kind> &division, const Math &math, bool has_levels,
                  Channel<Group> &channel)
      : call_(call), team_(call.team), division_(division), math_(math), has_levels_(has_levels), channel_(channel) {}

  // One loop, so that a call holds one copy of each kind of work. Returns the answers in the first step, and has done
  // nothing more if one of them is an offer.
  RS_DEVICE uint32_t run(Answers own) const {
    const bool has_input = !is_broadcast(kind) || team_.node() == team_.node_of(call_.detail);
    // Without a gathering, only the first phase tells a member that its node has started, as an Exchange requires.
    const int first = !reduces                                   ? gather_beyond
                      : has_levels_ && (has_input || !gathers()) ? reduce_in_node
                                                                 : reduce_beyond;
    const int last = !gathers() ? reduce_beyond : has_levels_ ? gather_in_node : gather_beyond;
    RS_UNROLL(1)
    for (int phase = first, node = 0; phase <= last;) {
      const Level level = level_of(phase);
      if (own == offers)
        send_offers<kind>(call_, channel_);
      else if (sends(phase, first))
        scatter(phase, node);
      const auto bytes = [&](int member) RS_INLINED { return bytes_for(phase, member, has_input); };
      if (const uint32_t answers = channel_.take_step(level, bytes, own); answers & offers) return answers;
      own = no_answers;
      if constexpr (reduces)
        if (phase == reduce_beyond || (phase == reduce_in_node && has_input)) reduce(phase, node);
      if (phase == last && gathers()) gather(phase, node);
      if (level == Level::outer || division_.is_one_shot || ++node == team_.nodes()) phase++, node = 0;
    }
    return no_answers;
  }

 private:
  using Subgroup = typename Group::Subgroup;
  static constexpr bool reduces = kind >= RS_REDUCE || is_broadcast(kind);

  RS_DEVICE bool gathers() const { return kind != RS_REDUCE_SCATTER && !division_.is_one_shot; }
  RS_DEVICE bool is_root() const { return team_.rank() == call_.detail; }
  RS_DEVICE bool keeps_dest() const { return kind == RS_BROADCAST_TO_OTHERS && is_root(); }

  // In the other phases, the last fold has filled the outboxes.
  RS_DEVICE bool sends(int phase, int first) const {
    return phase == gather_in_node || (phase == first && (!is_broadcast(kind) || is_root()));
  }

  // The rank whose piece a member of the mesh handles in this step.
  RS_DEVICE int owner(int phase, int node, int member) const {
    return level_of(phase) == Level::node ? team_.rank_at(node, member) : channel_.rank_of(Level::outer, member);
  }

  // Only what goes beyond the node needs a size.
  RS_DEVICE unsigned bytes_for(int phase, int member, bool has_input) const {
    if (level_of(phase) == Level::node) return 0;
    if (phase == reduce_beyond && is_broadcast(kind) && !(has_levels_ ? has_input : is_root())) return 0;
    return division_.of_source(reduces && phase == gather_beyond ? team_.rank() : owner(phase, 0, member)).bytes;
  }

  RS_DEVICE void scatter(int phase, int node) const {
    const bool passes_on = !is_alltoall(kind) && phase == gather_in_node;
    channel_.for_each_member(level_of(phase), [&](int member, Share share) RS_INLINED {
      const Piece piece = passes_on ? Piece{0, division_.of_dest(owner(phase, node, team_.local_rank())).bytes}
                                    : division_.of_source(owner(phase, node, member));
      move_piece<Subgroup, outward>(channel_.outboxes(level_of(phase))(member),
                                    passes_on ? channel_.inboxes(Level::outer)(node) : call_.source, piece, share,
                                    call_.size, kind == RS_ALLTOALL ? call_.source_stride : 1);
    });
  }

  RS_DEVICE void gather(int phase, int node) const {
    if (keeps_dest()) return;
    channel_.for_each_member(level_of(phase), [&](int member, Share share) RS_INLINED {
      move_piece<Subgroup, inward>(channel_.inboxes(level_of(phase))(member), call_.dest,
                                   division_.of_dest(owner(phase, node, member)), share, call_.size,
                                   kind == RS_ALLTOALL ? call_.dest_stride : 1);
    });
  }

  // An average is divided at each level, since the node's sum might not fit. A narrow one is rounded there anyway; any
  // other is divided by a power of two, which loses nothing.
  RS_DEVICE float divisor_at(Level level) const {
    if (!has_levels_ || math_.widens()) return (float)channel_.size(level);
    const float in_node = power_of_two_from(team_.locals());
    return level == Level::node ? in_node : (float)team_.size() / in_node;
  }

  RS_DEVICE void reduce(int phase, int node) const {
    const Level level = level_of(phase);
    const bool is_final = phase == reduce_beyond && !gathers();
    const bool is_for_one = phase == reduce_in_node && !division_.is_one_shot;
    const Piece piece = division_.of_dest(is_for_one ? team_.rank_at(node, team_.local_rank()) : team_.rank());
    const int outputs = is_final || is_for_one ? 1 : channel_.size(Level::outer), first_output = is_for_one ? node : 0;
    char *dest = (char *)call_.dest + piece.start;
    const Inboxes in = channel_.inboxes(level);
    const Outboxes out = channel_.outboxes(Level::outer);
    const auto output = [&](int i) { return is_final ? dest : out(first_output + i); };
    if constexpr (is_broadcast(kind)) {
      if (is_final && keeps_dest()) return;
      const int root = call_.detail;
      const char *input = in(!has_levels_           ? root
                             : level == Level::node ? team_.local_rank_of(root)
                                                    : team_.node_of(root));
      channel_.for_each(Level::outer, outputs, [&](int i, Share share) RS_INLINED {
        move_piece<Subgroup, outward>(output(i), input, {0, piece.bytes}, share);
      });
    } else {
      const int inputs = channel_.size(level);
      const float divisor = math_.divides() ? divisor_at(level) : 1;
      math_.with_combiner(false, [&](auto combiner) RS_INLINED {
        fold<Group>(combiner, outputs, output, inputs, in, piece.bytes, divisor);
      });
    }
  }

  const rs_collective &call_;
  Team team_;
  const Division<kind> &division_;
  const Math &math_;
  bool has_levels_;
  Channel<Group> &channel_;
};

// A scan has the same phases, but a member computes its part's prefix for every rank, and sends each its own. With
// levels, a part belongs to a place in the node. The counterparts scan their nodes' totals, in the spare box, and each
// starts its node's prefixes from the result.
template <class Group, rs_collective_kind kind, class Math>
class ScanRound {
 public:
  RS_DEVICE ScanRound(const rs_collective &call, const Division<kind> &division, const Math &math, bool has_levels,
                      Channel<Group> &channel)
      : call_(call), division_(division), math_(math), has_levels_(has_levels), channel_(channel) {}

  RS_DEVICE uint32_t run(Answers) const {
    using Subgroup = typename Group::Subgroup;
    RS_UNROLL(1)
    for (int phase = reduce_beyond - has_levels_; phase <= gather_beyond + has_levels_; phase++) {
      const Level level = level_of(phase);
      const bool is_of_totals = has_levels_ && level == Level::outer, is_inward = phase >= gather_beyond;
      if (is_inward)
        send_prefixes(level);
      else
        channel_.for_each_member(level, [&](int member, Share share) RS_INLINED {
          move_piece<Subgroup, outward>(channel_.outboxes(level)(member),
                                        is_of_totals ? channel_.spare_box() : call_.source, piece_of(level, member),
                                        share);
        });
      channel_.take_step(level, [&](int member) RS_INLINED {
        return piece_of(level, is_inward ? channel_.position(level) : member).bytes;
      });
      if (is_inward)
        channel_.for_each_member(level, [&](int member, Share share) RS_INLINED {
          move_piece<Subgroup, inward>(channel_.inboxes(level)(member),
                                       is_of_totals ? channel_.spare_box() : call_.dest, piece_of(level, member),
                                       share);
        });
      if (phase == reduce_in_node) total_node();
      Group::sync();
    }
    return no_answers;
  }

 private:
  RS_DEVICE Piece piece_of(Level level, int member) const {
    if (!has_levels_ || level == Level::node) return division_.slice(member);
    const unsigned total = division_.slice(channel_.position(Level::node)).bytes;
    const unsigned step = Share{0, (unsigned)channel_.size(level)}.step(total),
                   start = lesser((unsigned)member * step, total);
    return {start, lesser(step, total - start)};
  }

  RS_DEVICE void total_node() const {
    char *total = channel_.spare_box();
    math_.with_combiner(false, [&](auto combiner) RS_INLINED {
      fold<Group>(
          combiner, 1, [&](int) { return total; }, channel_.size(Level::node), channel_.inboxes(Level::node),
          division_.slice(channel_.position(Level::node)).bytes);
    });
  }

  RS_DEVICE void send_prefixes(Level level) const {
    const int members = channel_.size(level), carries = level == Level::node && channel_.position(Level::outer) > 0;
    const int shift = (call_.kind == RS_EXSCAN || (has_levels_ && level == Level::outer)) - carries;
    const unsigned bytes = piece_of(level, channel_.position(level)).bytes;
    const char *carry = channel_.spare_box();
    const Inboxes in = channel_.inboxes(level);
    const Outboxes out = channel_.outboxes(level);
    if (shift > 0) clear<Group>(out(0), bytes);
    math_.with_combiner(false, [&](auto combiner) RS_INLINED {
      fold_prefixes<Group>(
          combiner, [&](int i) { return i + shift >= 0 ? out(i + shift) : nullptr; }, members - shift,
          [&](int i) { return i < carries ? carry : in(i - carries); }, bytes);
    });
  }

  const rs_collective &call_;
  const Division<kind> &division_;
  const Math &math_;
  bool has_levels_;
  Channel<Group> &channel_;
};

// The channels and their pieces follow from the plan and the size alone. The lowest unfinished channel always has
// a resident group on every member, so members may bring any number of groups. Returns how many channels there are.
template <class Group, rs_collective_kind kind, class Math, class Worker>
RS_DEVICE unsigned run_rounds(const char *name, const rs_collective &call, const Math &math, const Worker &group,
                              Order order, uint32_t digest) {
  const Team team(call.team);
  const rs_team_plan *plan = team.plan();
  const bool has_levels = !is_alltoall(kind) && arch::constant(is_scan(kind) ? &plan->is_by_node : &plan->has_levels);
  const rs_mesh_kind outer = has_levels ? RS_COUNTERPART_MESH : RS_TEAM_MESH;
  const rs_mesh *mesh = &plan->mesh[outer];

  Division<kind> division = {call, Counts(team, order.parity), order.longest, false};
  if constexpr (kind == RS_REDUCE || is_broadcast(kind))
    division.is_one_shot = order.longest <= arch::constant(&plan->one_shot_bytes);
  if ((kind == RS_REDUCE || is_broadcast(kind) || is_scan(kind)) && !division.is_one_shot)
    division.part = Share{0, (unsigned)(is_scan(kind) && has_levels ? team.locals() : team.size())}.step(order.longest);

  // The fewest rounds that the boxes allow, with pieces of one size, so that all links and channels carry the same.
  const unsigned most = arch::constant(&mesh->channels), box = arch::constant(&mesh->box_bytes);
  const auto pieces_of = [&](unsigned bytes) {
    return arch::uniform(((uint32_t)((division.part + 127) >> 7) + (bytes >> 7) - 1) / (bytes >> 7));
  };
  const unsigned channels = lesser(pieces_of(arch::constant(&mesh->least_piece)), most);
  if (!channels) return 0;
  division.piece = (unsigned)Share{0, channels * pieces_of(channels * box)}.step(division.part);

  const Answers first_answer = answer_to<Group, kind>(call, group.count);
  RS_UNROLL(1)
  for (unsigned number = group.first_channel(team); number < channels; number = group.channel_after(team, number)) {
    Channel<Group> channel(name, team, outer, number, digest);
    Answers own = first_answer;
    RS_UNROLL(1)
    for (division.offset = (size_t)number * division.piece; division.offset < division.part; own = no_answers) {
      using Algorithm = std::conditional_t<is_scan(kind), ScanRound<Group, kind, Math>, Round<Group, kind, Math>>;
      const uint32_t answers = Algorithm(call, division, math, has_levels, channel).run(own);
      if constexpr (is_regular(kind) && std::is_same<Group, Workgroup>::value) {
        if (answers == offers) {
          // The last channels may have no piece, and then take no step. A lone piece is not yet whole cache lines.
          run_direct<kind>(call, math, channel, lesser(channels, pieces_of(division.piece + 127)));
          channel.take_step(Level::outer, [](int) { return 0u; });
          break;
        }
      }
      if (!answers) division.offset += (size_t)channels * division.piece;
    }
    Group::sync();
    channel.close();
  }
  return channels;
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
