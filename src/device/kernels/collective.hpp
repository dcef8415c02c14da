// The kernel of a stream-ordered collective that does not go in packets: one launch, whose workgroups share the
// channels.
#ifndef RS_KERNELS_COLLECTIVE_HPP
#define RS_KERNELS_COLLECTIVE_HPP

#include <roc_shmem/device/collectives/collectives.hpp>

#include "arithmetic.hpp"
#include "launch.hpp"

namespace rs_kernels {

namespace {

// One of a launch's workgroups, any number of which may be resident. They draw channels in rising order, so the first
// can do the whole call alone. The others hold their places on the GPU while they wait for peers, and a call that those
// peers need first might then find none. So only `most_extra` of them, over all calls, take part, and the rest end at
// once.
struct LaunchedGroup : Share {
  unsigned most_extra;

  static RS_DEVICE uint32_t draw(uint32_t *counter) {
    return arch::uniform(Workgroup::share(Workgroup::rank() == 0 ? arch::fetch_add<arch::device>(counter, 1u) : 0));
  }
  RS_DEVICE bool joins() const {
    if (index == 0 || draw(&state.counters->extra_groups) < most_extra) return true;
    give_place();
    return false;
  }
  RS_DEVICE unsigned first_channel(Team team) const { return index == 0 ? 0 : channel_after(team, 0); }
  RS_DEVICE unsigned channel_after(Team team, unsigned number) const {
    return 1 + (count == 1 ? number : draw(&turn_of(team)->dealt_channels));
  }
  RS_DEVICE void leave(Team, unsigned) const { give_place(); }
  RS_DEVICE void give_place() const {
    if (index != 0 && Workgroup::rank() == 0) arch::fetch_add<arch::device>(&state.counters->extra_groups, ~0u);
  }
};

}  // namespace

template <rs_collective_kind kind, class Math>
__global__ void __launch_bounds__(collective_threads)
    collective_kernel(const char *name, rs_collective call, Math math, unsigned most_extra, rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  if (!is_scan(kind)) call.kind = kind;
  call.dest_stride = call.source_stride = 1;
  call.dest = arch::global(call.dest), call.source = arch::global(call.source);
  Collective<Workgroup, kind, Math>(name, call, math)
      .run(LaunchedGroup{{Workgroup::number(), Workgroup::count()}, most_extra});
}

template <rs_collective_kind kind, class Math>
hipError_t launch_collective(const char *name, const rs_collective &call, Math math, rs_groups groups, rs_launch on) {
  const bool is_tiny = !is_uneven(kind) && call.count * call.size <= 128;
  return launch(collective_kernel<kind, Math>, groups.launched, is_tiny ? 64 : collective_threads, on, name, call, math,
                groups.most_extra);
}

}  // namespace rs_kernels

#endif
