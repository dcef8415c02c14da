// NVSHMEM's `_warp` calls. A whole wavefront with equal arguments makes one call. Otherwise the program counts on warps
// of 32 lanes, and each half of the wavefront that has come makes its own.
#ifndef ROC_SHMEM_API_WARPS_HPP
#define ROC_SHMEM_API_WARPS_HPP

#include <roc_shmem/api/calls.hpp>

namespace rocshmem::detail::warp {
namespace {

using device::Argument;

struct Half {
  static RS_DEVICE unsigned rank() { return arch::lane() % 32; }
  static RS_DEVICE unsigned size() { return 32; }
};

// `call(group)` is made by the wavefront, or by the first lane of each half. Before that, all 32 lanes of a half run
// `share()`.
template <size_t count, class Call, class Share = device::Nothing>
RS_DEVICE int by_halves(const char *name, const Argument (&arguments)[count], Call call, Share share = {}) {
  if (arch::wave_size() == 32) return call(Wave());
  const uint64_t present = arch::roll_call(), upper = present >> 32 << 32;
  const arch::Lanes lanes;
  const auto from = [&](uint64_t set, uint64_t value) RS_INLINED {
    const unsigned lane = (unsigned)__ffsll((unsigned long long)set) - 1;
    return (uint64_t)lanes.from(lane, (uint32_t)(value >> 32)) << 32 | lanes.from(lane, (uint32_t)value);
  };
  const auto from_leader = [&](uint64_t value) RS_INLINED {
    const uint64_t low = from(present, value), high = from(upper ? upper : present, value);
    return arch::lane() < 32 ? low : high;
  };
  bool differs = (unsigned)__popcll(present) != Wave::size();
  for (const Argument &own : arguments) differs |= from(present, own.value) != own.value;
  if (!lanes.ballot(differs)) return call(Wave());
  for (const Argument &own : arguments) device::require_equal(name, own, from_leader(own.value));
  const auto meet = [&]() RS_INLINED { __threadfence_block(), (void)lanes.ballot(true), __threadfence_block(); };
  const uint64_t half = arch::lane() < 32 ? present - upper : upper;
  meet();
  if constexpr (!std::is_same<Share, device::Nothing>::value) {
    if (__popcll(half) == 32) share();
    meet();
  }
  const int status = lanes.rank_in(half) ? 0 : call(Thread());
  meet();
  return (int)from_leader((uint64_t)status);
}

// A half copies by itself if the other PE is mapped. Its first lane does what is left.
template <bool is_put, class Rest>
RS_DEVICE void transfer(const char *name, void *dest, const void *source, size_t bytes, const device::Signal &signal,
                        int pe, Rest rest) {
  size_t left = bytes;
  by_halves(
      name,
      {{RS_ARGUMENT_DEST, (uint64_t)dest},
       {RS_ARGUMENT_SOURCE, (uint64_t)source},
       {RS_ARGUMENT_BYTES, bytes},
       {RS_ARGUMENT_PE, (uint64_t)pe},
       {RS_ARGUMENT_SIGNAL, (uint64_t)signal.address},
       {RS_ARGUMENT_VALUE, signal.value}},
      [&](auto group) RS_INLINED { return rest(group, left), 0; },
      [&]() RS_INLINED {
        if (device::is_checked || !bytes || pe == device::my_pe(name)) return;
        char *mapped = (char *)device::pointer(name, RS_TEAM_WORLD, is_put ? dest : source, pe);
        if (!mapped) return;
        if (!is_put) arch::acquire();
        device::copy<Half>(is_put ? mapped : (char *)dest, is_put ? (const char *)source : mapped, bytes);
        left = 0;
      });
}

#define RS_WARP_TRANSFER(name, is_put)                                                                          \
  template <class>                                                                                              \
  RS_DEVICE void name(const char *call, Context ctx, void *dest, const void *source, size_t count, size_t size, \
                      int pe, rs_completion completion) {                                                       \
    transfer<is_put>(call, dest, source, count * size, {}, pe, [&](auto group, size_t bytes) RS_INLINED {       \
      device::name<decltype(group)>(call, ctx, dest, source, bytes, pe, completion);                            \
    });                                                                                                         \
  }                                                                                                             \
  template <class>                                                                                              \
  RS_DEVICE void name##_strided(const char *call, Context ctx, void *dest, const void *source,                  \
                                const rs_strides &strides, int pe) {                                            \
    by_halves(call,                                                                                             \
              {{RS_ARGUMENT_DEST, (uint64_t)dest},                                                              \
               {RS_ARGUMENT_SOURCE, (uint64_t)source},                                                          \
               {RS_ARGUMENT_COUNT, strides.count},                                                              \
               {RS_ARGUMENT_PE, (uint64_t)pe},                                                                  \
               {RS_ARGUMENT_VALUE, (uint64_t)strides.dest},                                                     \
               {RS_ARGUMENT_VALUE, (uint64_t)strides.source}},                                                  \
              [&](auto group) RS_INLINED {                                                                      \
                return detail::name##_strided<decltype(group)>(call, ctx, dest, source, strides, pe), 0;        \
              });                                                                                               \
  }
RS_WARP_TRANSFER(put, true)
RS_WARP_TRANSFER(get, false)

template <class>
RS_DEVICE void put_signal(const char *call, Context ctx, void *dest, const void *source, size_t count, size_t size,
                          uint64_t *signal, uint64_t value, int op, int pe, rs_completion completion) {
  transfer<true>(call, dest, source, count * size, {signal, value, op}, pe, [&](auto group, size_t bytes) RS_INLINED {
    device::put_signal<decltype(group)>(call, ctx, dest, source, bytes, {signal, value, op}, pe, completion);
  });
}

template <class, rs_collective_kind kind>
RS_DEVICE void synchronize(const char *call, Context ctx, rs_team_handle team) {
  by_halves(call, {{RS_ARGUMENT_TEAM, (uint64_t)team}},
            [&](auto group) RS_INLINED { return device::barrier<decltype(group)>(call, ctx, team, kind), 0; });
}

template <class, rs_collective_kind kind, class T>
RS_DEVICE int move(const char *call, Context ctx, rs_team_handle team, void *dest, const void *source, size_t count,
                   int root = 0) {
  return by_halves(call, {{RS_ARGUMENT_TEAM, (uint64_t)team}, {RS_ARGUMENT_DEST, (uint64_t)dest}},
                   [&](auto group) RS_INLINED {
                     return detail::move<decltype(group), kind, T>(call, ctx, team, dest, source, count, root);
                   });
}

template <class, rs_collective_kind kind, rs_operator op, class T>
RS_DEVICE int reduce(const char *call, Context ctx, rs_team_handle team, T *dest, const T *source, size_t count) {
  return by_halves(call, {{RS_ARGUMENT_TEAM, (uint64_t)team}, {RS_ARGUMENT_DEST, (uint64_t)dest}},
                   [&](auto group) RS_INLINED {
                     return detail::reduce<decltype(group), kind, op, T>(call, ctx, team, dest, source, count);
                   });
}

}  // namespace
}  // namespace rocshmem::detail::warp

#endif
