// Barriers and small collectives between nodes, and the counts of uneven calls: a group follows its team's schedule. It
// uses only stores, so it works under every atomics rule. Its lines are packets, with the rules of packets.hpp. So the
// proxy must write each just once, as it does a word: a second write could follow the clearing, and pass for a later
// call's.
#ifndef ROC_SHMEM_DEVICE_EXCHANGE_HPP
#define ROC_SHMEM_DEVICE_EXCHANGE_HPP

#include <roc_shmem/device/collectives/fold.hpp>
#include <roc_shmem/device/collectives/links.hpp>
#include <roc_shmem/device/collectives/turns.hpp>
#include <roc_shmem/device/rma/ordering.hpp>
#include <roc_shmem/device/rma/rma.hpp>

namespace rocshmem::detail::device {
namespace {

// Every collective that is not in packets makes one, which counts the call. One that meets all members in another way
// need not run it. Members whose digests differ wait, and the host then finds the digests and names both calls.
template <class Group>
class Exchange {
 public:
  // At most the plan's exchange_bytes, or a line, from every member.
  RS_DEVICE Exchange(const char *call, Team team, unsigned bytes, uint32_t digest)
      : call_(call), team_(team), bytes_(bytes), flag_(digest | 1) {
    Group::sync();
    const Epoch epoch(turn_of(team));
    epoch_ = arch::uniform(epoch.number());
    Group::sync();
    if (Group::rank() == 0) epoch.count(turn_of(team), &team.entry()->last, digest);
  }

  RS_DEVICE uint32_t parity() const { return epoch_ % 2; }

  // Leaves the result in the team's work buffer.
  template <class Math>
  RS_DEVICE void run(const Math &math, const char *value, bool is_wide = false) const {
    const rs_schedule *schedule = &team_.entry()->shape.schedule[RS_WHOLE_TEAM];
    char *work = team_.scratch()->work;
    if (bytes_ && value != work) copy<Group, 1>(work, value, bytes_);
    RS_UNROLL(1)
    for (int i = 0; i < arch::constant(&schedule->steps); i++) {
      const rs_step *step = &schedule->step[i];
      const int inputs = arch::constant(&step->inputs), first_inbox = arch::constant(&step->first_inbox),
                own = arch::constant(&step->own);
      const rs_target *targets = schedule->target + arch::constant(&step->first_target);
      const unsigned target_count = (unsigned)arch::constant(&step->targets);
      RS_UNROLL(1)
      for (unsigned n = 0; n < target_count && bytes_ && !is_packed(); n++)
        transfer<Group, outward>(team_.way_to(arch::constant(&targets[n].rank)),
                                 inbox(arch::constant(&targets[n].inbox)), work, bytes_, RS_BLOCKING);
      Group::meet();
      if (Group::is_among_first(1)) {
        send_lines(targets, target_count);
        receive_lines(first_inbox, (unsigned)inputs);
      }
      Group::meet();
      if (!bytes_) continue;
      const Inboxes in = is_packed() ? Inboxes{unpacked(0), sizeof *team_.scratch()->unpacked}
                                     : Inboxes{inbox(first_inbox), 2 * inbox_bytes()};
      const auto operand = [&](int position) -> const char * {
        return position == own ? work : in(position - ((unsigned)position > (unsigned)own));
      };
      math.with_combiner(is_wide, [&](auto combiner) RS_INLINED {
        fold<Group>(
            combiner, 1, [&](int) { return work; }, inputs + (own >= 0), operand, bytes_);
      });
    }
    // The next group may run on another chiplet, and what stayed dirty in this cache could overwrite its own work.
    if (bytes_ && !RS_IS_LIBRARY_UNIT) release_for<Group>();
    Group::sync();
  }

 private:
  using Subgroup = typename Group::Subgroup;

  RS_DEVICE unsigned inbox_bytes() const { return arch::constant(&team_.plan()->inbox_bytes); }
  // Such a value travels inside its flags, and so needs no fence.
  RS_DEVICE bool is_packed() const { return bytes_ && bytes_ <= 4 * RS_LINE_PACKETS; }

  RS_DEVICE uint64_t *line(int number) const {
    return (uint64_t *)team_.scratch_at(state.scratch_lines) + ((uint32_t)number * 2 + parity()) * RS_LINE_PACKETS;
  }
  RS_DEVICE char *inbox(int number) const {
    return team_.scratch_at(state.scratch_inboxes + ((uint32_t)number * 2 + parity()) * inbox_bytes());
  }
  // Apart from the inboxes, where a line left dirty in our cache could overwrite what a peer sends later.
  RS_DEVICE char *unpacked(unsigned input) const { return team_.scratch()->unpacked[input]; }

  // Calls `visit(line, packet)` for this thread's share of the packets that so many lines have.
  template <class Visit>
  RS_DEVICE void for_each_packet(unsigned lines, Visit visit) const {
    const unsigned shift = is_packed() && bytes_ > 4 ? 32 - (unsigned)__clz((int)((bytes_ - 1) / 4)) : 0;
    RS_UNROLL(1)
    for (unsigned item = Subgroup::rank(); item < lines << shift; item += Subgroup::size())
      if (const unsigned packet = item & ((1u << shift) - 1); !packet || 4 * packet < bytes_)
        visit(item >> shift, packet);
  }

  RS_DEVICE void send_lines(const rs_target *targets, unsigned count) const {
    if (count && !is_packed()) {
      // Pairs with the acquire in `receive_lines`, or for a barrier with the one that ends its turn.
      arch::release();
      if (bytes_ && state.posts_fences && Subgroup::rank() == 0) fence_context(RS_LIBRARY_CONTEXT);
      Subgroup::sync();
    }
    for_each_packet(count, [&](unsigned target, unsigned packet) RS_INLINED {
      const uint32_t data = is_packed() ? arch::read<uint32_t>(team_.scratch()->work + 4 * packet) : 0;
      put_word(team_.way_to(arch::constant(&targets[target].rank)),
               line(arch::constant(&targets[target].inbox)) + packet, (uint64_t)flag_ << 32 | data);
    });
  }

  RS_DEVICE void receive_lines(int first_inbox, unsigned count) const {
    for_each_packet(count, [&](unsigned input, unsigned packet) RS_INLINED {
      uint64_t *word = line(first_inbox + (int)input) + packet, content = 0;
      await({call_, RS_REPORT_TEAM_WAIT, nullptr, team_.index()}, [&](uint64_t &seen) {
        seen = epoch_;
        return (content = arch::load(word)) >> 32 == flag_;
      });
      arch::store(word, uint64_t{0});
      if (is_packed()) arch::write(unpacked(input) + 4 * packet, (uint32_t)content);
    });
    if (count && bytes_ && !is_packed()) arch::acquire();
  }

  const char *call_;
  Team team_;
  unsigned bytes_;
  uint32_t flag_, epoch_;
};

}  // namespace
}  // namespace rocshmem::detail::device

#endif
