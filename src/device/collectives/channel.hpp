// One group's end of a channel, in which the members of a mesh send each other pieces; see abi/team.h.
//
// A member writes only to boxes and to its own dest, unless all have offered their buffers. So buffers may lie
// anywhere, and members that disagree harm nothing. It sends a step's flags only when it has done with the last step's
// pieces, so two sets of inboxes suffice.
#ifndef ROC_SHMEM_DEVICE_CHANNEL_HPP
#define ROC_SHMEM_DEVICE_CHANNEL_HPP

#include <roc_shmem/device/collectives/links.hpp>
#include <roc_shmem/device/core/copy.hpp>

namespace rocshmem::detail::device {
namespace {

// The outer mesh is that of the counterparts if the call has levels, and otherwise the whole team.
enum class Level { node, outer };

// The flags of a clique's first step say whether their senders offer their buffers; see direct.hpp. These are bits, so
// that they also say what the members of a step have said between them. Any other step has no answers.
enum Answers : uint32_t { no_answers, offers = 1, declines = 2 };

template <class Group>
class Channel {
 public:
  // The group must have synchronized since the channel was last closed.
  RS_DEVICE Channel(const char *call, Team team, rs_mesh_kind outer, unsigned number, uint32_t digest)
      : call_(call), team_(team), outer_(outer), number_(number), digest_(digest & ~offers) {
    const uint32_t in_node = arch::load(steps(Level::node)), beyond = arch::load(steps(Level::outer));
    node_step_ = arch::uniform(in_node), outer_step_ = arch::uniform(beyond);
  }
  RS_DEVICE void close() const {
    if (Group::rank() != 0) return;
    arch::store(steps(Level::node), node_step_);
    arch::store(steps(Level::outer), outer_step_);
  }

  RS_DEVICE unsigned number() const { return number_; }
  RS_DEVICE int size(Level level) const { return arch::constant(&mesh(level)->size); }
  RS_DEVICE int position(Level level) const { return arch::constant(&mesh(level)->position); }
  RS_DEVICE int rank_of(Level level, int member) const { return arch::constant(&link(level, member)->rank); }

  // Of the last step, or of one so many further on.
  RS_DEVICE uint64_t flag_value(Level level, uint32_t ahead = 0) const {
    return (uint64_t)(step(level) + ahead) << 32 | digest_;
  }

  // By member: what it sent in the last step, and where to write what it gets in the next.
  RS_DEVICE Inboxes inboxes(Level level) const { return {boxes(level) + set(level), box_bytes(level)}; }
  RS_DEVICE Outboxes outboxes(Level level) const {
    return {team_.scratch_at(start(level)), &link(level, 0)->out[(step(level) + 1) % 2]};
  }
  RS_DEVICE char *spare_box() const {
    return boxes(Level::node) + 2 * (uint32_t)size(Level::node) * box_bytes(Level::node);
  }

  // Calls `copy(member, share)` in subgroups. Each takes a member of its own, so one workgroup drives all links at
  // once. Where there are too few for that, channels start at different members.
  template <class Copy>
  RS_DEVICE void for_each_member(Level level, Copy copy) const {
    for_each(level, size(level), copy);
  }
  template <class Copy>
  RS_DEVICE void for_each(Level level, int count, Copy copy) const {
    const unsigned members = (unsigned)count, first = (unsigned)position(level) + number_ + 1;
    const unsigned shares = Group::subgroups() > members ? arch::uniform(Group::subgroups() / members) : 1;
    RS_UNROLL(1)
    for (unsigned item = Group::subgroup(); item < members * shares; item += Group::subgroups())
      copy((int)arch::uniform((first + item) % members), Share{arch::uniform(item / members), shares});
  }

  // Sends the outboxes, each of `bytes_for(member)`, and waits for every inbox. Returns the answers of all.
  template <class Bytes>
  RS_DEVICE uint32_t take_step(Level level, Bytes bytes_for, Answers own = no_answers) {
    using Subgroup = typename Group::Subgroup;
    node_step_ += level == Level::node, outer_step_ += level == Level::outer;
    uint32_t answers = own;
    Group::meet();
    if (Group::is_among_first((unsigned)size(level))) {
      // Pairs with the acquire below, and with the proxy's of the request.
      arch::release();
      RS_UNROLL(1)
      for (int member = (int)Group::rank(); member < size(level); member += (int)Group::size())
        if (member != position(level)) send(level, member, bytes_for(member), own);
      RS_UNROLL(1)
      for (int member = (int)Group::rank(); member < size(level); member += (int)Group::size())
        if (member != position(level)) answers |= receive(level, member);
      arch::acquire();
      if (own)
        answers = (Subgroup::any(answers & offers) ? offers : no_answers) |
                  (Subgroup::any(answers & declines) ? declines : no_answers);
    }
    if (own) return arch::uniform(Group::share(answers));
    Group::meet();
    return no_answers;
  }

 private:
  RS_DEVICE rs_mesh_kind kind(Level level) const { return level == Level::node ? RS_NODE_MESH : outer_; }
  RS_DEVICE const rs_mesh *mesh(Level level) const { return &team_.plan()->mesh[kind(level)]; }
  RS_DEVICE uint32_t *steps(Level level) const { return &team_.scratch()->steps[kind(level)][number_]; }
  RS_DEVICE uint32_t step(Level level) const { return level == Level::node ? node_step_ : outer_step_; }
  RS_DEVICE const rs_link *link(Level level, int member) const {
    return (const rs_link *)team_.scratch_at(arch::constant(&mesh(level)->links)) + (uint32_t)member;
  }
  RS_DEVICE uint32_t start(Level level) const { return number_ * arch::constant(&mesh(level)->channel_bytes); }
  RS_DEVICE uint32_t box_bytes(Level level) const { return arch::constant(&mesh(level)->box_bytes); }
  RS_DEVICE uint32_t set(Level level) const { return step(level) % 2 * (uint32_t)size(level) * box_bytes(level); }
  RS_DEVICE char *boxes(Level level) const {
    return team_.scratch_at(arch::constant(&mesh(level)->boxes) + start(level));
  }
  RS_DEVICE uint64_t *flag(Level level, int sender) const {
    return (uint64_t *)team_.scratch_at(arch::constant(&mesh(level)->flags)) +
           ((number_ * 2 + step(level) % 2) * (uint32_t)size(level) + (uint32_t)sender);
  }

  RS_DEVICE void send(Level level, int member, unsigned bytes, Answers own) const {
    const rs_link *to = link(level, member);
    const uint64_t outbox =
        arch::constant(&team_.member(team_.rank())->scratch) + start(level) + (uint64_t)arch::constant(&to->out[0]);
    send_piece(team_.way_to(&to->member), inboxes(level)(position(level)), outbox, bytes, flag(level, position(level)),
               flag_value(level) | (own & offers));
  }

  // A wait that ends because the job has failed brings no offer.
  RS_DEVICE Answers receive(Level level, int member) const {
    uint64_t difference = 0;
    await({call_, RS_REPORT_TEAM_WAIT, nullptr, team_.index()}, [&](uint64_t &seen) {
      difference = arch::load(flag(level, member)) ^ flag_value(level);
      seen = arch::load(&team_.entry()->last.epoch);
      return difference <= offers;
    });
    return difference == offers ? offers : declines;
  }

  const char *call_;
  Team team_;
  rs_mesh_kind outer_;
  unsigned number_;
  uint32_t digest_, node_step_, outer_step_;
};

}  // namespace
}  // namespace rocshmem::detail::device

#endif
