// Puts and gets in kernels. A group's call synchronizes it on entry and on return.
#ifndef ROC_SHMEM_DEVICE_RMA_HPP
#define ROC_SHMEM_DEVICE_RMA_HPP

#include <roc_shmem/device/core/copy.hpp>
#include <roc_shmem/device/rma/atomics.hpp>

namespace rocshmem::detail::device {
namespace {

// Lets the adapter fetch even the small parts of a large get, which the peer's CPU would read from its GPU.
RS_DEVICE uint32_t size_flag(uint64_t bytes) { return bytes >= state.rdma_threshold ? uint32_t{RS_REQUEST_LARGE} : 0u; }

// Subgroups take turns with the chunks, each copying its own to or from a bounce buffer.
template <class Group, Direction direction>
RS_DEVICE void bounce(const Way &way, const char *remote, char *local, size_t bytes, size_t call_bytes) {
  using Subgroup = typename Group::Subgroup;
  const uint32_t flags = RS_REQUEST_BOUNCED | (direction == inward ? size_flag(call_bytes) : 0u);
  RS_UNROLL(1)
  for (size_t done = (size_t)Group::subgroup() * RS_BOUNCE_BYTES; done < bytes;
       done += (size_t)Group::subgroups() * RS_BOUNCE_BYTES) {
    const unsigned chunk = (unsigned)lesser<size_t>(bytes - done, RS_BOUNCE_BYTES);
    const auto move = [&](rs_request *slot, char *bounce) {
      char *buffer = chunk <= RS_INLINE_BYTES ? (char *)slot->payload : bounce;
      copy<Subgroup, 1>(direction == outward ? buffer : local + done, direction == outward ? local + done : buffer,
                        chunk);
    };
    if constexpr (direction == outward)
      proxy::bounce<Subgroup>(way, direction, flags, remote + done, chunk, move, Nothing());
    else
      proxy::bounce<Subgroup>(way, direction, flags, remote + done, chunk, Nothing(), move);
  }
}

// A group must agree on this, and its wavefronts may find different lists of segments in their caches.
template <class Group, class Path>
RS_DEVICE bool proxy_reaches(const Path &path, const void *local, size_t bytes) {
  if constexpr (std::is_same<Path, Route>::value)
    return is_in_first_segment(local) || Group::share(Group::rank() == 0 && path.proxy_reaches(local, bytes));
  return path.proxy_reaches(local, bytes);
}

// Whether this thread is to hand the group's transfer to the proxy, whose request releases what all have written.
template <class Group>
RS_DEVICE bool delegates() {
  Group::meet();
  return Group::rank() == 0;
}

template <class Group, Direction direction, class Path>
RS_DEVICE void transfer(const Path &path, const char *remote, char *local, size_t bytes, rs_completion completion,
                        const Signal &signal = {}, size_t blocks = 1) {
  // Copying a short put costs less than waiting for the proxy to have read it. Chaos is to read it late.
  const size_t bouncing_limit = direction == inward                      ? 0
                                : completion == RS_BLOCKING              ? 16 * Group::size() + 240
                                : state.posts_fences == RS_AWAITS_FENCES ? 0
                                                                         : unsigned{RS_INLINE_BYTES};
  // A transfer of no bytes may name a null address.
  const Way way = shared_by<Group>(path.for_data(bytes ? remote : (const char *)signal.address, bytes));
  bool owes_signal = signal.address;
  Group::sync();
  if (way.is_mapped()) {
    // This unit's cache may hold what an earlier get read there.
    if (direction == inward) acquire_for<Group>();
    if (bytes) {
      char *mapped = way.mapped((char *)remote);
      char *dest = direction == outward ? mapped : local, *source = direction == outward ? local : mapped;
      if (way.context != RS_LIBRARY_CONTEXT && __builtin_expect(overlap(dest, bytes, source, bytes), false))
        shift<Group>(dest, source, bytes);
      else
        copy<Group>(dest, source, bytes);
    }
    if (direction == inward && std::is_same<Group, Thread>::value) arch::give_way(true);
  } else if (bytes > bouncing_limit && proxy_reaches<Group>(path, local, bytes)) {
    if (delegates<Group>())
      proxy::delegate(
          way, direction, remote, (uintptr_t)local, bytes, completion == RS_BLOCKING, signal,
          signal.address ? path.for_word(signal.address, sizeof *signal.address, false).address(signal.address) : 0);
    owes_signal = false;
  } else {
    bounce<Group, direction>(way, remote, local, bytes, bytes * blocks);
  }
  // One thread's signal, or its later fence or quiet, must find everybody's stores.
  Group::meet();
  if (owes_signal && Group::rank() == 0) {
    // Pairs with the acquire after the target's wait. What went through the ring is ordered by that.
    if (way.is_mapped()) arch::release();
    send_signal(path, signal, way.address(remote), bytes, !way.is_mapped());
  }
  // The group may go on to a quiet by another thread, which must come after the signal.
  if (signal.address) Group::sync();
}

// Blocks as in rs_transfer: strides are in bytes.
struct Blocks {
  size_t block, count;
  ptrdiff_t remote_stride, local_stride;
};

template <class Group>
RS_DEVICE void delegate_blocks(const Way &way, Direction direction, const char *remote, const char *local,
                               const Blocks &blocks, rs_completion completion, uint32_t flags = 0) {
  if (!delegates<Group>()) return;
  proxy::delegate(way, uint32_t{direction} | RS_REQUEST_STRIDED | flags, remote, (uintptr_t)local, blocks.block,
                  completion == RS_BLOCKING, [&](rs_request *slot) {
                    arch::store(&slot->strided.count, (uint64_t)blocks.count);
                    arch::store(&slot->strided.remote, (int64_t)blocks.remote_stride);
                    arch::store(&slot->strided.local, (int64_t)blocks.local_stride);
                  });
}

template <class Group, Direction direction>
RS_DEVICE void transfer_blocks(const Route &route, const char *remote, char *local, const Blocks &blocks,
                               rs_completion completion) {
  if (!blocks.block || !blocks.count) return;
  const auto each = [&](auto team, size_t first, size_t step) {
    RS_UNROLL(1)
    for (size_t i = first; i < blocks.count; i += step)
      transfer<decltype(team), direction>(route, remote + (ptrdiff_t)i * blocks.remote_stride,
                                          local + (ptrdiff_t)i * blocks.local_stride, blocks.block, completion, {},
                                          blocks.count);
  };
  Group::sync();
  const Way way = route.for_data(remote, blocks.block);
  if (!way.is_mapped() &&
      proxy_reaches<Group>(route, local, (blocks.count - 1) * (size_t)blocks.local_stride + blocks.block)) {
    delegate_blocks<Group>(way, direction, remote, local, blocks, completion);
  } else if (!std::is_same<Group, Thread>::value && blocks.block >= 512) {
    each(Group(), 0, 1);
  } else {
    each(Thread(), Group::rank(), Group::size());
  }
  Group::meet();
}

RS_DEVICE void check_buffers(const char *call, const void *remote, const void *local, size_t bytes) {
  check_range(call, remote, bytes);
  check_local(call, local, bytes);
}

template <class Group>
RS_DEVICE void check_transfer(const char *call, rs_check_kind kind, Context context, const void *dest,
                              const void *source, size_t bytes, int pe, const Signal &signal = {}) {
  if constexpr (is_checked)
    check_group<Group>(call, kind,
                       {{RS_ARGUMENT_CONTEXT, (uint64_t)context.ctx_opaque},
                        buffer_argument(RS_ARGUMENT_DEST, dest),
                        buffer_argument(RS_ARGUMENT_SOURCE, source),
                        {RS_ARGUMENT_BYTES, bytes},
                        {RS_ARGUMENT_PE, (uint64_t)pe},
                        {RS_ARGUMENT_SIGNAL, (uint64_t)signal.address},
                        {RS_ARGUMENT_VALUE, signal.value}});
}

template <class Group>
RS_DEVICE void put(const char *call, Context context, void *dest, const void *source, size_t bytes, int pe,
                   rs_completion completion, const Signal &signal = {}) {
  check_transfer<Group>(call, RS_CHECK_PUT, context, dest, source, bytes, pe, signal);
  if (is_checked && Group::rank() == 0) check_buffers(call, dest, source, bytes);
  const Route route = route_of(call, context, pe);
  tell_operation<Group>(call, route,
                        {RS_CHECK_PUT, signal_flag(signal.address, signal.op), dest, bytes,
                         completion == RS_BLOCKING ? nullptr : source, signal.address});
  if (std::is_same<Group, Thread>::value) note_write(route.pe, dest, bytes);
  transfer<Group, outward>(route, (char *)dest, (char *)source, bytes, completion, signal);
}

template <class Group>
RS_DEVICE void put_signal(const char *call, Context context, void *dest, const void *source, size_t bytes,
                          const Signal &signal, int pe, rs_completion completion) {
  check_word(call, signal.address, sizeof(uint64_t));
  check_operator(call, signal.op, RS_SIGNAL_ADD);
  if (!signal.address) __builtin_unreachable();
  put<Group>(call, context, dest, source, bytes, pe, completion, signal);
}

template <class Group>
RS_DEVICE void get(const char *call, Context context, void *dest, const void *source, size_t bytes, int pe,
                   rs_completion completion) {
  check_transfer<Group>(call, RS_CHECK_GET, context, dest, source, bytes, pe);
  if (is_checked && Group::rank() == 0) check_buffers(call, source, dest, bytes);
  const Route route = route_of(call, context, pe);
  tell_operation<Group>(call, route, {RS_CHECK_GET, 0, source, bytes, completion == RS_BLOCKING ? nullptr : dest});
  transfer<Group, inward>(route, (const char *)source, (char *)dest, bytes, completion);
}

template <class Group, Direction direction>
RS_DEVICE void strided(const char *call, Context context, void *dest, const void *source, const rs_strides &strides,
                       int pe) {
  const char *remote = (const char *)(direction == outward ? dest : source);
  char *local = (char *)(direction == outward ? source : dest);
  const ptrdiff_t size = (ptrdiff_t)strides.size;
  const Blocks blocks = {strides.block * strides.size, strides.count,
                         size * (direction == outward ? strides.dest : strides.source),
                         size * (direction == outward ? strides.source : strides.dest)};
  const rs_check_kind kind = direction == outward ? RS_CHECK_PUT : RS_CHECK_GET;
  check_transfer<Group>(call, kind, context, dest, source, blocks.block * blocks.count, pe);
  if (blocks.count && blocks.block) {
    check_range(call, remote, (blocks.count - 1) * (size_t)blocks.remote_stride + blocks.block);
    check_local(call, local, (blocks.count - 1) * (size_t)blocks.local_stride + blocks.block);
  }
  const Route route = route_of(call, context, pe);
  if (blocks.count > 1 && blocks.block)
    if (const Way way = route.for_data(remote, blocks.block);
        way.is_mapped() && rows_overlap({way.mapped(remote), (size_t)blocks.remote_stride, blocks.block, blocks.count},
                                        {local, (size_t)blocks.local_stride, blocks.block, blocks.count}))
      fault({call, RS_REPORT_OVERLAP, dest, 0});
  tell_operation<Group>(call, route, {kind, RS_CHECK_SCATTERED, remote, blocks.block * blocks.count});
  transfer_blocks<Group, direction>(route, remote, local, blocks, RS_BLOCKING);
}

template <class T>
constexpr bool is_word = sizeof(T) <= 8 && sizeof(T) == alignof(T);

template <class T>
RS_DEVICE void put_value(const char *call, Context context, T *dest, const T &value, int pe) {
  if constexpr (is_word<T>) {
    check_range(call, dest, sizeof(T));
    const Route route = route_of(call, context, pe);
    tell_operation<Thread>(call, route, {RS_CHECK_PUT, 0, dest, sizeof(T)});
    note_write(route.pe, dest, sizeof(T));
    put_symmetric_word(route, (Word<sizeof(T)> *)dest, bits_of(value));
  } else {
    put<Thread>(call, context, dest, &value, sizeof value, pe, RS_BLOCKING);
  }
}

template <class T>
RS_DEVICE T get_value(const char *call, Context context, const T *source, int pe) {
  if constexpr (is_word<T>) {
    check_range(call, source, sizeof(T));
    const Route route = route_of(call, context, pe);
    tell_operation<Thread>(call, route, {RS_CHECK_GET, 0, source, sizeof(T)});
    return bit_cast<T>(get_word(route.for_value(source, sizeof(T)), (const Word<sizeof(T)> *)source));
  } else {
    T value;
    get<Thread>(call, context, &value, source, sizeof value, pe, RS_BLOCKING);
    return value;
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
