// Collectives in kernels: checks a call, and chooses its algorithm. One group on each member calls them, or a grid.
#ifndef ROC_SHMEM_DEVICE_COLLECTIVES_HPP
#define ROC_SHMEM_DEVICE_COLLECTIVES_HPP

#include <roc_shmem/device/collectives/alone.hpp>
#include <roc_shmem/device/collectives/packets.hpp>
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

// What a barrier does beyond a sync, whose fences complete the rest.
template <class Group>
RS_DEVICE void complete_before_sync(const char *name, Context context) {
  if (!context.ctx_opaque || !(is_checked || state.uses_proxy)) return;
  check_context(name, context);
  as_group<Group>([&] {
    tell_ordering(RS_CHECK_QUIET, RS_HANDLE_INDEX(context.ctx_opaque), all_pes);
    if (state.uses_proxy) complete_requests(RS_HANDLE_INDEX(context.ctx_opaque));
  });
}

template <class Group>
RS_DEVICE void sync_team(const char *name, rs_team_handle handle) {
  const Team team(handle);
  if (team.size() == 1) return as_group<Group>([] { arch::release(), arch::acquire(); });
  in_turn<Group>(name, team, {}, nullptr, nullptr, {}, [&]() RS_INLINED {
    const rs_collective call = {RS_SYNC, RS_BYTES, handle, nullptr, nullptr, 0, 0, 0, 1, 1, {}};
    if (RS_IS_LIBRARY_UNIT || !try_packets<Group, RS_SYNC>(name, call, Merge(), {}, Terms().digest()))
      Exchange<Group>(name, team, 0, Terms().digest()).run(Merge(), nullptr);
  });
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
    if (kind == RS_BARRIER) complete_before_sync<Group>(name, context);
    tell_collective<Group>(name, team, 0);
    lane_by_lane<Group>(name, team, [&]() RS_INLINED { sync_team<Group>(name, team); });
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
        // The host gives a stream call in packets to a kernel of its own.
        if constexpr (is_regular(kind) && !RS_IS_LIBRARY_UNIT)
          if (try_packets<Group, kind>(name_, call_, math_, group, terms().digest())) return;
        if (!group.joins()) return;
        Order order = {bytes(), 0};
        if (group.index == 0)
          order = begin(group);
        else if constexpr (is_uneven(kind))
          order = Order::take<Group>(name_, team_);
        group.leave(team_,
                    is_small() ? 0 : run_rounds<Group, kind>(name_, call_, math_, group, order, terms().digest()));
      });
    if (group.index == 0) tell_end_of_collective<Group>(name_);
  }

 private:
  static constexpr bool can_merge = is_broadcast(kind) || kind == RS_FCOLLECT || kind == RS_ALLTOALL;

  RS_DEVICE size_t bytes() const { return call_.count * call_.size; }
  RS_DEVICE bool is_wide() const { return kind == RS_REDUCE && math_.widens(); }

  // What each member would bring to an exchange.
  RS_DEVICE size_t joint_bytes() const {
    const size_t members = (size_t)team_.size();
    return bytes() * (kind == RS_FCOLLECT ? members : kind == RS_ALLTOALL ? members * members : is_wide() ? 2 : 1);
  }

  RS_DEVICE bool is_small() const {
    if (is_uneven(kind) || !bytes()) return !is_uneven(kind);
    const size_t limit = arch::constant(&team_.plan()->exchange_bytes);
    if (kind == RS_REDUCE) return joint_bytes() <= limit;
    return can_merge && !is_strided(kind, call_) && joint_bytes() <= lesser(limit, most_merged_bytes);
  }

  RS_DEVICE Terms terms() const { return terms_of(kind, call_); }

  // The host has checked a stream call's.
  RS_DEVICE void check_length(size_t count, size_t size) const {
    if (!RS_IS_LIBRARY_UNIT && count > RS_MOST_GPU_BYTES / size)
      fault({name_, RS_REPORT_TOO_LONG, nullptr, count}, size);
  }

  // Counts::settle checks an uneven call, and the host any other stream call.
  RS_DEVICE void check() const {
    if (is_uneven(kind) || RS_IS_LIBRARY_UNIT) return;
    const Footprint used = footprint_of(kind, call_, team_.size(), team_.rank());
    if (is_broadcast(kind)) check_pe(name_, call_.detail, team_.size());
    check_local(name_, call_.source, used.source);
    check_local(name_, call_.dest, used.dest);
    const auto row = [&](const void *buffer, ptrdiff_t stride) {
      return Row{buffer, (size_t)stride * call_.size, call_.size, call_.count * (size_t)team_.size()};
    };
    if (is_strided(kind, call_)
            ? bytes() && rows_overlap(row(call_.dest, call_.dest_stride), row(call_.source, call_.source_stride))
            : overlap(call_.dest, used.dest, call_.source, used.source) && !may_overlap())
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
    // Clang miscompiles a scalar comparison of 64 bits that both a branch and a selection use (LLVM issue 215745).
    const bool is_done_here = arch::uniform(arch::fresh(is_small()));
    const unsigned exchanged = is_uneven(kind) ? sizeof(uint64_t) : is_done_here ? (unsigned)joint_bytes() : 0;
    const Exchange<Group> exchange(name_, team_, exchanged, terms().digest());
    char *work = team_.scratch()->work;
    if constexpr (is_uneven(kind)) {
      const Counts counts(team_, exchange.parity());
      counts.announce<Group>(call_);
      exchange.run(Arithmetic<RS_OP_MAX, uint64_t>(), work);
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
    } else if (is_done_here) {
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
    const bool is_converted = math_.widens() || math_.divides();
    const float scale = math_.divides() ? power_of_two_from(team_.size()) : 1;
    const float divisor = math_.divides() ? (float)team_.size() / scale : 1;
    // Captured by reference, the pointers would pass through the stack, and clang 15 would forget that they are global.
    const char *source = (const char *)call_.source;
    if (is_converted) {
      math_.with_real_type([=](auto type) RS_INLINED { start_all<Group>(type, work, source, count, 1 / scale); });
      Group::sync();
    }
    exchange.run(math_, is_converted ? work : source, is_wide());
    if (!exchanged) return;
    if (is_converted)
      math_.with_real_type([=](auto type) RS_INLINED { finish_all<Group>(type, dest, work, count, divisor); });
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
    exchange.run(Merge(), all);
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
RS_DEVICE int collective(const char *name, rs_collective call) {
  if (!call.team) return -1;
  check_collective<Group>(name, call.team, call.dest, call.source, call.count, call.detail);
  check_team(name, call.team);
  // A kernel loads its arguments in wide groups. Kept for a whole collective, clang 19 would give such a group a place
  // on the stack that it never uses, so the call goes on with values of its own.
  if (!std::is_same<Group, Thread>::value) {
    const int64_t zero = arch::uniform(arch::fresh(0));
    call.count += zero, call.team = displaced(call.team, zero), call.dest = displaced(call.dest, zero),
                        call.source = displaced(call.source, zero);
  }
  const Math math;
  if constexpr (std::is_same<Group, Grid>::value)
    across_grid(name, Team(call.team), [&](ResidentGroup group) RS_INLINED {
      Collective<Workgroup, kind, Math>(name, call, math).run(group);
    });
  else
    lane_by_lane<Group>(name, call.team,
                        [&]() RS_INLINED { Collective<Group, kind, Math>(name, call, math).run(ResidentGroup()); });
  return job_status<std::conditional_t<std::is_same<Group, Grid>::value, Workgroup, Group>>();
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
