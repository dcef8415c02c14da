// How a group enters a team's collective. The team's scratch serves one call of each PE at a time.
#ifndef ROC_SHMEM_DEVICE_TURNS_HPP
#define ROC_SHMEM_DEVICE_TURNS_HPP

#include <roc_shmem/device/collectives/combiners.hpp>
#include <roc_shmem/device/collectives/terms.hpp>
#include <roc_shmem/device/core/copy.hpp>
#include <roc_shmem/device/rma/atomics.hpp>

namespace rocshmem::detail::device {
namespace {

// One thread computes this. Were the index widened as everywhere else, clang 15 would share that step between the
// threads' paths, and take all of the team's addresses for varying by lane: some 35 registers more.
RS_DEVICE rs_turn *turn_of(Team team) { return displaced(state.turns, team.index() * (uint32_t)sizeof(rs_turn)); }

// Nothing says which groups of different PEs belong together. That is harmless if they all make the same call, as
// programs for AMD's library do, so those wait for their turn after a warning. Any other overlap ends the job.
RS_DEVICE void take_turn(const char *name, Team team, uint32_t digest, bool may_wait) {
  uint32_t holder = 0;
  until_all([&] {
    const bool has_waited = holder;
    if (!has_waited || holder == digest) holder = arch::compare_swap<arch::device>(&turn_of(team)->holder, 0u, digest);
    if (!holder) {
      if (has_waited) arch::acquire();
      return true;
    }
    if (!may_wait) holder = ~digest | 1;
    if (!has_waited || holder != digest)
      report(holder == digest ? RS_CROWD_REPORT : unsigned{RS_WAIT_REPORTS},
             {name, holder == digest ? RS_REPORT_CROWD : RS_REPORT_RIVAL_GROUP, nullptr, team.index()}, 0, 0, 0);
    return RS_IS_LIBRARY_UNIT && news() == RS_WAITS_ARE_VOID;
  });
}

// For one thread. Only the host reads this, after a long wait. The stores pass the cache, where one that stayed could
// overwrite a later call's from another chiplet.
RS_DEVICE void announce(const char *name, const Terms &terms, rs_signature &call) {
  arch::store(&call.count, (uint64_t)terms.count), arch::store(&call.size, (uint64_t)terms.size);
  arch::store(&call.kind, (int32_t)(is_broadcast(terms.kind) ? RS_BROADCAST : terms.kind));
  arch::store(&call.type, (int32_t)terms.type), arch::store(&call.detail, (int32_t)terms.detail);
  spell(call.name, is_checked ? name : (const char *)RS_HOST_NAME_TAG);
}

// Which of its team's calls this is. The load is not waited for until the first question, so others can be in flight
// too.
class Epoch {
 public:
  RS_DEVICE explicit Epoch(const rs_turn *turn) : calls_(arch::load<arch::device>(&turn->calls)) {}

  // That of the number, which says which set of inboxes the call uses.
  RS_DEVICE uint32_t parity() const { return ~arch::fresh((uint32_t)calls_) / RS_MAX_CHANNELS % 2; }
  RS_DEVICE uint32_t number() const { return (uint32_t)(settled(calls_) / RS_MAX_CHANNELS) + 1; }

  // For one thread of each group that has an Epoch, once all of its threads have theirs.
  RS_DEVICE void count(rs_turn *turn, rs_last_call *last, uint32_t digest, Share share = {}) const {
    const uint64_t call = (uint64_t)digest << 32 | number();
    arch::fetch_add<arch::device>(&turn->calls, uint64_t{share.index ? 1 : RS_MAX_CHANNELS + 1 - share.count});
    if (share.index == 0) arch::store((uint64_t *)last, call);
  }

 private:
  uint64_t calls_;
};

// Lanes that call for different teams at once go one after another, since a collective takes its team for uniform. They
// go in the order of the teams' identities, which is the same on every PE.
template <class Group, class Action>
RS_DEVICE void lane_by_lane(const char *name, rs_team_handle team, Action action) {
  if constexpr (std::is_same<Group, Thread>::value) {
    if (has_rival_lane(RS_HANDLE_INDEX(team))) fault({name, RS_REPORT_RIVAL_LANES, nullptr, 0});
    const arch::Lanes lanes;
    const uint32_t identity = (uint32_t)arch::constant(&Team(team).entry()->last.identity),
                   key = identity << 6 | arch::lane();
    unsigned place = 0;
    for (uint64_t rest = lanes.mask; rest; rest &= rest - 1)
      place += lanes.from((unsigned)__ffsll((unsigned long long)rest) - 1, key) < key;
    RS_UNROLL(1)
    for (unsigned turn = 0; turn < (unsigned)__popcll(lanes.mask); turn++)
      if (turn == arch::fresh(place)) action();
  } else {
    action();
  }
}

// The action must synchronize the group before it touches the team's scratch. Of a call's several groups, the first
// takes the turn and the last to leave gives it up.
template <class Group, class Action>
RS_DEVICE void in_turn(const char *name, Team team, const Terms &terms, const void *dest, const void *source,
                       Share share, Action action) {
  if (Group::rank() == 0 && share.index == 0) {
    take_turn(name, team, mix(mix(terms.digest(), (uintptr_t)dest), (uintptr_t)source) | 1, share.count == 1);
    announce(name, terms, team.entry()->call);
  }
  action();
  // The next group must find the call counted and its packets cleared.
  Group::meet();
  if (Group::rank() == 0) {
    // After any collective a kernel may read what its peers had completed before it. A stream's next kernel acquires as
    // it starts.
    if (!RS_IS_LIBRARY_UNIT || terms.kind == RS_SYNC) arch::acquire();
    arch::drain();
    rs_turn *turn = turn_of(team);
    if (share.count == 1 || arch::fetch_add<arch::device>(&turn->finished, 1u) == share.count - 1) {
      if (share.count > 1 || terms.kind == RS_NORM) {
        arch::store<arch::device>(&turn->finished, 0u);
        arch::store<arch::device>(&turn->dealt_channels, 0u);
        arch::store<arch::device>(&turn->finished_channels, 0u);
        arch::store<arch::device>(&turn->dealt_rows, 0u);
        arch::store<arch::device>(&turn->order, uint64_t{0});
      }
      arch::store<arch::device>(&turn->holder, 0u);
    }
    // A group that hears from this one must find the turn free.
    arch::drain();
  }
  Group::sync();
}

// One of a call's groups, where all are resident: each serves every `count`th channel. The library's own kernels cannot
// count on that, and have a class with the same members.
struct ResidentGroup : Share {
  RS_DEVICE bool joins() const { return true; }
  RS_DEVICE unsigned first_channel(Team) const { return index; }
  RS_DEVICE unsigned channel_after(Team, unsigned number) const { return number + count; }
  RS_DEVICE void leave(Team, unsigned /* the call's channels */) const {}
};

// What each workgroup wrote before it, each sees after it.
RS_DEVICE void sync_grid(const char *name, Team team, unsigned groups) {
  rs_turn *turn = turn_of(team);
  release_for<Workgroup>();
  if (Workgroup::rank() == 0 && groups > 1) {
    const uint32_t generation = arch::load<arch::device>(&turn->generation);
    arch::drain();
    if (arch::fetch_add<arch::device>(&turn->arrived, 1u) == groups - 1) {
      arch::store<arch::device>(&turn->arrived, 0u);
      arch::drain();
      arch::store<arch::device>(&turn->generation, generation + 1);
    }
    await({name, RS_REPORT_GRID_WAIT, nullptr, groups}, [&](uint64_t &seen) {
      seen = arch::load<arch::device>(&turn->arrived);
      return arch::load<arch::device>(&turn->generation) != generation;
    });
  }
  acquire_for<Workgroup>();
}

// Calls `action(share)` in as many of the grid's workgroups as there can be channels, between two syncs of them all.
template <class Action>
RS_DEVICE void across_grid(const char *name, Team team, Action action) {
  const unsigned groups = Workgroup::count();
  RS_UNROLL(1)
  for (int pass = 0; pass < 2; pass++) {
    sync_grid(name, team, groups);
    if (pass == 0 && Workgroup::number() < RS_MAX_CHANNELS)
      action(ResidentGroup{{Workgroup::number(), lesser<unsigned>(groups, RS_MAX_CHANNELS)}});
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
