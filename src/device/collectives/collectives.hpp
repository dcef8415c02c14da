// Collectives in kernels: checks a call, and chooses its algorithm. One group on each member calls them, or a grid.
#ifndef ROC_SHMEM_DEVICE_COLLECTIVES_HPP
#define ROC_SHMEM_DEVICE_COLLECTIVES_HPP

#include <roc_shmem/device/collectives/alone.hpp>
#include <roc_shmem/device/collectives/rounds.hpp>

namespace rocshmem::detail::device {
namespace {

// Beyond this, merging everybody's data costs more than a message to each member.
constexpr size_t most_merged_bytes = 1024;

template <class Group>
RS_DEVICE void check_collective(const char *name, rs_team_handle team, const void *dest = nullptr,
                                const void *source = nullptr, size_t count = 0, int root = 0) {
  if constexpr (is_checked)
    check_group<Group>(name, RS_CHECK_COLLECTIVE,
                       {{RS_ARGUMENT_TEAM, (uint64_t)team},
                        buffer_argument(RS_ARGUMENT_DEST, dest),
                        buffer_argument(RS_ARGUMENT_SOURCE, source),
                        {RS_ARGUMENT_COUNT, count},
                        {RS_ARGUMENT_PE, (uint64_t)root}});
}

template <class Group>
RS_DEVICE void barrier(const char *name, Context context, rs_team_handle team, rs_collective_kind kind) {
  if (!team) return;
  check_collective<Group>(name, team);
  check_team(name, team);
  if constexpr (std::is_same<Group, Grid>::value) {
    across_grid(name, Team(team), [&](Share share) RS_INLINED {
      if (share.index == 0) barrier<Workgroup>(name, context, team, kind);
    });
  } else {
    if (kind == RS_BARRIER) quiet<Group>(name, context);
    tell_collective<Group>(name, team, 0);
    if (Team(team).size() > 1)
      in_turn<Group>(name, Team(team), {}, nullptr, nullptr, {},
                     [&]() RS_INLINED { sync_team<Group>(name, Team(team)); });
    else
      Group::sync();
    tell_end_of_collective<Group>(name);
  }
}

// The kind is a template argument so that a call holds the code of no other.
template <class Group, rs_collective_kind kind, class Math>
class Collective {
 public:
  RS_DEVICE Collective(const char *name, const rs_collective &call, const Math &math)
      : name_(name), call_(call), math_(math), team_(call.team) {}

  // `group` says which of the call's groups this is, as a ResidentGroup does.
  template <class Worker>
  RS_DEVICE void run(const Worker &group) const {
    check_length(call_.count, call_.size);
    if (group.index == 0) check();
    if (group.index == 0) tell_collective<Group>(name_, call_.team, bytes());
    if (team_.size() == 1)
      run_alone<Group, kind>(name_, call_, group);
    else
      in_turn<Group>(name_, team_, terms(), call_.dest, call_.source, group, [&]() RS_INLINED {
        if (!group.joins()) return;
        Order order = {bytes(), 0};
        if (group.index == 0)
          order = begin(group);
        else if constexpr (is_uneven(kind))
          order = Order::take<Group>(name_, team_);
        if (!is_small()) run_rounds<Group, kind>(name_, call_, math_, group, order, terms().digest());
        group.leave();
      });
    if (group.index == 0) tell_end_of_collective<Group>(name_);
  }

 private:
  static constexpr bool can_merge = is_broadcast(kind) || kind == RS_FCOLLECT || kind == RS_ALLTOALL;

  RS_DEVICE size_t bytes() const { return call_.count * call_.size; }
  RS_DEVICE bool is_one_step() const { return arch::constant(&team_.plan()->is_one_step); }
  RS_DEVICE bool is_strided() const {
    return kind == RS_ALLTOALL && (call_.dest_stride != 1 || call_.source_stride != 1);
  }
  RS_DEVICE bool is_wide() const { return kind == RS_REDUCE && math_.widens() && !is_one_step(); }

  // What each member would bring to an exchange.
  RS_DEVICE size_t joint_bytes() const {
    const size_t members = (size_t)team_.size();
    return bytes() * (kind == RS_FCOLLECT ? members : kind == RS_ALLTOALL ? members * members : is_wide() ? 2 : 1);
  }

  RS_DEVICE bool is_small() const {
    if (is_uneven(kind) || !bytes()) return !is_uneven(kind);
    const size_t limit = arch::constant(&team_.plan()->exchange_bytes);
    if (kind == RS_REDUCE) return joint_bytes() <= limit;
    return can_merge && !is_one_step() && !is_strided() && joint_bytes() <= lesser(limit, most_merged_bytes);
  }

  RS_DEVICE Terms terms() const {
    return {call_.kind, call_.type, is_uneven(kind) ? 0 : call_.count, call_.size, call_.detail};
  }

  // The host has checked a stream call's.
  RS_DEVICE void check_length(size_t count, size_t size) const {
    if (!RS_IS_LIBRARY_UNIT && count > RS_MOST_GPU_BYTES / size)
      fault({name_, RS_REPORT_TOO_LONG, nullptr, count}, size);
  }

  // Counts::settle checks an uneven call, and the host any other stream call.
  RS_DEVICE void check() const {
    if (is_uneven(kind) || RS_IS_LIBRARY_UNIT) return;
    const size_t members = (size_t)team_.size();
    const bool is_root = is_broadcast(kind) && team_.rank() == call_.detail;
    const size_t source_bytes = bytes() * (kind == RS_ALLTOALL || kind == RS_REDUCE_SCATTER ? members : 1),
                 dest_bytes = bytes() * (kind == RS_ALLTOALL || kind == RS_FCOLLECT ? members : 1);
    if (is_broadcast(kind)) check_pe(name_, call_.detail, team_.size());
    if (!is_broadcast(kind) || is_root) check_local(name_, call_.source, source_bytes);
    check_local(name_, call_.dest, dest_bytes);
    if (is_broadcast(kind) && (!is_root || kind == RS_BROADCAST_TO_OTHERS)) return;
    if (is_strided()
            ? bytes() &&
                  rows_overlap(
                      {call_.dest, (size_t)call_.dest_stride * call_.size, call_.size, call_.count * members},
                      {call_.source, (size_t)call_.source_stride * call_.size, call_.size, call_.count * members})
            : overlap(call_.dest, dest_bytes, call_.source, source_bytes) && !may_overlap())
      fault({name_, RS_REPORT_OVERLAP, call_.dest, 0});
  }

  // In place, no parts clash. And a reduction of one piece has read everything before it writes.
  RS_DEVICE bool may_overlap() const {
    const size_t distance = (uintptr_t)call_.dest - (uintptr_t)call_.source;
    const bool is_in_place = kind == RS_FCOLLECT         ? -distance == (size_t)team_.rank() * bytes()
                             : kind == RS_REDUCE_SCATTER ? (ptrdiff_t)distance >= 0 && is_multiple(distance)
                                                         : distance == 0;
    return is_in_place || (kind >= RS_REDUCE && (is_small() || bytes() <= arch::constant(&team_.plan()->single_piece)));
  }
  RS_DEVICE bool is_multiple(size_t distance) const {
    RS_UNROLL(1)
    while (distance >= bytes()) distance -= bytes();
    return !distance;
  }

  // The first group counts the call, and does all that goes by the team's schedule.
  RS_DEVICE Order begin(Share share) const {
    const bool is_done_here = is_small();
    const unsigned exchanged = is_uneven(kind) ? sizeof(uint64_t) : is_done_here ? (unsigned)joint_bytes() : 0;
    const Exchange<Group> exchange(name_, team_, exchanged, terms().digest());
    char *work = team_.scratch()->work;
    if constexpr (is_uneven(kind)) {
      const Counts counts(team_, exchange.parity());
      counts.announce<Group>(call_);
      exchange.run(Arithmetic<RS_OP_MAX, uint64_t>(), work, work);
      // The counts of a failed job may be an earlier call's, and too large for dest.
      const bool is_void = state.may_fail && Group::share(has_failed());
      Order order = {is_void ? 0 : uniform_wide(arch::read<uint64_t>(work)), exchange.parity()};
      if (Group::rank() == 0) {
        if (order.longest > RS_MOST_GPU_BYTES) fault({name_, RS_REPORT_TOO_LONG, nullptr, order.longest}, 1);
        if (!is_void) counts.settle(name_, call_);
        // Those faults may have returned.
        if (RS_IS_LIBRARY_UNIT && has_failed()) order.longest = 0;
        order.give(team_, share);
      }
      if (RS_IS_LIBRARY_UNIT && state.may_fail && Group::share(!order.longest)) order.longest = 0;
      Group::sync();
      return order;
    } else if (is_done_here || exchange.refreshes()) {
      if constexpr (kind == RS_REDUCE)
        reduce_small(exchange, exchanged);
      else
        merge(exchange, can_merge ? exchanged : 0);
    }
    return {bytes(), 0};
  }

  RS_DEVICE void reduce_small(const Exchange<Group> &exchange, unsigned exchanged) const {
    char *work = team_.scratch()->work, *dest = (char *)call_.dest;
    const unsigned count = exchanged ? (unsigned)call_.count : 0;
    // Over several steps, a sum is kept in single precision at least, and an average's terms are scaled so that it
    // fits.
    const bool is_converted = !is_one_step() && (math_.widens() || math_.divides());
    const float scale = is_converted && math_.divides() ? power_of_two_from(team_.size()) : 1;
    const float divisor = math_.divides() ? (float)team_.size() / scale : 1;
    if (is_converted) {
      math_.with_real_type(
          [&](auto type) RS_INLINED { start_all<Group>(type, work, (const char *)call_.source, count, 1 / scale); });
      Group::sync();
    }
    exchange.run(math_, is_one_step() ? dest : work, is_converted ? work : (const char *)call_.source, is_wide(),
                 is_one_step() ? divisor : 1);
    if (is_one_step() || !exchanged) return;
    if (is_converted)
      math_.with_real_type([&](auto type) RS_INLINED { finish_all<Group>(type, dest, work, count, divisor); });
    else
      copy<Group, 1>(dest, work, exchanged);
    Group::sync();
  }

  // Each member lays its part out among zeros, and the exchange merges them.
  RS_DEVICE void merge(const Exchange<Group> &exchange, unsigned exchanged) const {
    const size_t rank = (size_t)team_.rank(), members = (size_t)team_.size();
    const size_t own = bytes() * (kind == RS_ALLTOALL ? members : 1);
    const bool is_root = is_broadcast(kind) && team_.rank() == call_.detail;
    char *all = team_.scratch()->work;
    if (exchanged) {
      clear<Group>(all, exchanged);
      Group::sync();
      if (!is_broadcast(kind) || is_root)
        copy<Group, 1>(all + (is_broadcast(kind) ? 0 : rank * own), (const char *)call_.source, own);
      Group::sync();
    }
    exchange.run(Merge(), all, all);
    if (!exchanged) return;
    if (kind == RS_ALLTOALL) {
      for (size_t i = Group::rank(); i < members; i += Group::size())
        copy<Thread, 1>((char *)call_.dest + i * bytes(), all + i * own + rank * bytes(), bytes());
    } else if (!is_root || kind == RS_BROADCAST) {
      copy<Group, 1>((char *)call_.dest, all, exchanged);
    }
    Group::sync();
  }

  const char *name_;
  const rs_collective &call_;
  const Math &math_;
  Team team_;
};

template <class Group, rs_collective_kind kind, class Math = Merge>
RS_DEVICE int collective(const char *name, const rs_collective &call) {
  if (!call.team) return -1;
  check_collective<Group>(name, call.team, call.dest, call.source, call.count, call.detail);
  check_team(name, call.team);
  const Math math;
  if constexpr (std::is_same<Group, Grid>::value)
    across_grid(name, Team(call.team), [&](ResidentGroup group) RS_INLINED {
      Collective<Workgroup, kind, Math>(name, call, math).run(group);
    });
  else
    Collective<Group, kind, Math>(name, call, math).run(ResidentGroup());
  return job_status();
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
