// Barriers and small collectives in kernels: a group follows its team's schedule. It uses only stores, so it works
// under every atomics rule, and its epoch lives in device memory, so a graph can replay it.
#ifndef ROC_SHMEM_DEVICE_EXCHANGE_HPP
#define ROC_SHMEM_DEVICE_EXCHANGE_HPP

#include <roc_shmem/device/collectives/fold.hpp>
#include <roc_shmem/device/collectives/links.hpp>
#include <roc_shmem/device/collectives/terms.hpp>
#include <roc_shmem/device/rma/ordering.hpp>
#include <roc_shmem/device/rma/rma.hpp>

namespace rocshmem::detail::device {
namespace {

// Every collective makes one, which counts the call. One that has met all members in another way need not run it,
// unless it `refreshes`. Members whose digests differ never accept each other's words. They wait, and the host then
// finds the digests and names both calls.
template <class Group>
class Exchange {
 public:
  // At most the plan's exchange_bytes, or a short line, from every member.
  RS_DEVICE Exchange(const char *call, Team team, unsigned bytes, uint32_t digest)
      : call_(call), team_(team), bytes_(bytes) {
    uint32_t *epoch = &team.entry()->last.epoch;
    Group::sync();
    epoch_ = arch::uniform(arch::load(epoch) + 1);
    Group::sync();
    stamp_ = epoch_ << 16 | (digest & 0xffff);
    if (Group::rank() == 0) arch::store((uint64_t *)epoch, (uint64_t)digest << 32 | epoch_);
  }

  RS_DEVICE uint32_t parity() const { return epoch_ % 2; }
  RS_DEVICE bool refreshes() const { return epoch_ % RS_REFRESH_PERIOD >= RS_REFRESH_PERIOD - 2; }

  // `dest` is the team's work buffer, unless the schedule is one step.
  template <class Math>
  RS_DEVICE void run(const Math &math, char *dest, const char *value, bool is_wide = false, float divisor = 1) const {
    const rs_schedule *schedule = &team_.entry()->shape.schedule[RS_WHOLE_TEAM];
    char *work = team_.scratch()->work;
    RS_UNROLL(1)
    for (int i = 0; i < arch::constant(&schedule->steps); i++) {
      const rs_step *step = &schedule->step[i];
      const int inputs = arch::constant(&step->inputs), first_inbox = arch::constant(&step->first_inbox),
                own = arch::constant(&step->own);
      send(schedule->target + arch::constant(&step->first_target), (unsigned)arch::constant(&step->targets), value);
      if (bytes_ && value != work) copy<Group, 1>(work, value, bytes_);
      value = work;
      receive(first_inbox, (unsigned)inputs);
      if (!bytes_) continue;
      const Inboxes in = is_packed() ? Inboxes{unpacked(0), sizeof *team_.scratch()->unpacked}
                                     : Inboxes{inbox(first_inbox), 2 * inbox_bytes()};
      const auto operand = [&](int position) -> const char * {
        return position == own ? work : in(position - ((unsigned)position > (unsigned)own));
      };
      math.with_combiner(is_wide, [&](auto combiner) RS_INLINED {
        fold<Group>(
            combiner, 1, [&](int) { return dest; }, inputs + (own >= 0), operand, bytes_, divisor);
      });
      Group::sync();
    }
    Group::sync();
  }

 private:
  // A thread sends or awaits so many words of one line at once.
  static constexpr unsigned batch = 4;

  RS_DEVICE unsigned line_words() const { return arch::constant(&team_.plan()->line_words); }
  RS_DEVICE unsigned inbox_bytes() const { return arch::constant(&team_.plan()->inbox_bytes); }
  // Such a value travels inside its flags, and so needs no fence.
  RS_DEVICE bool is_packed() const { return bytes_ && bytes_ <= 4 * line_words(); }
  RS_DEVICE unsigned words() const { return refreshes() ? line_words() : is_packed() ? (bytes_ + 3) / 4 : 1; }
  // Each line has a power of two of threads.
  RS_DEVICE unsigned shift() const { return words() > batch ? 32 - (unsigned)__clz((int)((words() - 1) / batch)) : 0; }

  RS_DEVICE uint64_t *line(int number) const {
    return (uint64_t *)team_.scratch_at(state.scratch_lines) + ((uint32_t)number * 2 + parity()) * line_words();
  }
  RS_DEVICE char *inbox(int number) const {
    return team_.scratch_at(state.scratch_inboxes + ((uint32_t)number * 2 + parity()) * inbox_bytes());
  }
  // Apart from the inboxes, where a line left dirty in our cache could overwrite what a peer sends later.
  RS_DEVICE char *unpacked(unsigned input) const { return team_.scratch()->unpacked[input]; }

  RS_DEVICE Vector read_within(const char *value, unsigned offset) const {
    if (!is_packed() || offset >= bytes_) return Vector{};
    if (bytes_ - offset >= sizeof(Vector)) return arch::read<Vector>(value + offset);
    Vector data = {};
    RS_UNROLL(1)
    for (unsigned i = bytes_; i-- > offset;)
      data = Vector{data.x << 8 | arch::read<uint8_t>(value + i), data.y << 8 | data.x >> 24,
                    data.z << 8 | data.y >> 24, data.w << 8 | data.z >> 24};
    return data;
  }

  RS_DEVICE void send(const rs_target *targets, unsigned count, const char *value) const {
    RS_UNROLL(1)
    for (unsigned i = 0; i < count && bytes_ && !is_packed(); i++)
      transfer<Group, outward>(team_.way_to(arch::constant(&targets[i].rank)), inbox(arch::constant(&targets[i].inbox)),
                               (char *)value, bytes_, RS_BLOCKING);
    if (count && !is_packed()) {
      // Pairs with the acquire in `receive`. It publishes the user's earlier stores too.
      arch::release();
      if (bytes_ && state.posts_fences && Group::rank() == 0) fence_context(RS_LIBRARY_CONTEXT);
      Group::sync();
    }
    RS_UNROLL(1)
    for (unsigned item = Group::rank(); item < count << shift(); item += Group::size()) {
      const rs_target *target = targets + (item >> shift());
      const unsigned first = (item & ((1u << shift()) - 1)) * batch;
      const Way way = team_.way_to(arch::constant(&target->rank));
      uint64_t *flags = line(arch::constant(&target->inbox));
      Vector data = read_within(value, 4 * first);
      RS_UNROLL(1)
      for (unsigned word = first; word < lesser(first + batch, words()); word++) {
        put_word(way, flags + word, (uint64_t)stamp_ << 32 | data.x);
        data = Vector{data.y, data.z, data.w, 0};
      }
    }
  }

  RS_DEVICE void receive(int first_inbox, unsigned count) const {
    RS_UNROLL(1)
    for (unsigned item = Group::rank(); item < count << shift(); item += Group::size()) {
      const unsigned input = item >> shift(), first = (item & ((1u << shift()) - 1)) * batch;
      if (first >= words()) continue;
      const uint64_t *flags = line(first_inbox + (int)input);
      await({call_, RS_REPORT_TEAM_WAIT, nullptr, team_.index()}, [&](uint64_t &seen) {
        seen = epoch_;
        uint64_t content[batch];
        bool is_whole = true;
        RS_UNROLL(4)
        for (unsigned i = 0; i < batch; i++) content[i] = arch::load(flags + lesser(first + i, words() - 1));
        RS_UNROLL(4)
        for (unsigned i = 0; i < batch; i++) is_whole &= content[i] >> 32 == stamp_;
        if (is_whole && is_packed())
          arch::write(unpacked(input) + 4 * first,
                      Vector{(uint32_t)content[0], (uint32_t)content[1], (uint32_t)content[2], (uint32_t)content[3]});
        return is_whole;
      });
    }
    Group::sync();
    if (count && !is_packed()) arch::acquire();
  }

  const char *call_;
  Team team_;
  unsigned bytes_;
  uint32_t epoch_, stamp_;
};

template <class Group>
RS_DEVICE void sync_team(const char *call, Team team) {
  // The wavefronts that send nothing in the first step must publish their stores all the same.
  arch::release();
  Exchange<Group>(call, team, 0, Terms().digest()).run(Merge(), nullptr, nullptr);
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
