// Atomics, signals and single words in kernels.
#ifndef ROC_SHMEM_DEVICE_ATOMICS_HPP
#define ROC_SHMEM_DEVICE_ATOMICS_HPP

#include <roc_shmem/device/checker/events.hpp>
#include <roc_shmem/device/checker/groups.hpp>

namespace rocshmem::detail::device {
namespace {

template <class T>
RS_DEVICE T apply_atomic(T *word, rs_atomic_op op, T operand, T expected) {
  switch (op) {
    case RS_ATOMIC_FETCH: return arch::load(word);
    case RS_ATOMIC_SWAP: return arch::exchange(word, operand);
    case RS_ATOMIC_COMPARE_SWAP: return arch::compare_swap(word, expected, operand);
    case RS_ATOMIC_ADD: return arch::fetch_add(word, operand);
    default: break;
  }
  if (state.native_bitwise && op != RS_ATOMIC_ADD_REAL)
    return op == RS_ATOMIC_AND  ? arch::fetch_and(word, operand)
           : op == RS_ATOMIC_OR ? arch::fetch_or(word, operand)
                                : arch::fetch_xor(word, operand);
  // PCIe carries only integer add, swap and compare-and-swap, and drops the rest.
  using Real = std::conditional_t<sizeof(T) == 4, float, double>;
  for (T old = arch::load(word);;) {
    const T seen =
        arch::compare_swap(word, old,
                           (T)(op == RS_ATOMIC_AND   ? old & operand
                               : op == RS_ATOMIC_OR  ? old | operand
                               : op == RS_ATOMIC_XOR ? old ^ operand
                                                     : (T)bits_of(bit_cast<Real>(old) + bit_cast<Real>(operand))));
    if (seen == old) return old;
    old = seen;
  }
}

// An update that is left to a mapped peer's proxy could be overtaken by a later store to that peer.
template <class Path>
RS_DEVICE void note_two_routes(const Path &path) {
  if (path.moves_directly()) arch::store<arch::device>(&state.contexts[path.context].uses_owners, 1u);
}

template <bool fetches, class Path, class T>
RS_DEVICE T atomic_on(const Path &path, rs_atomic_op op, T *word, T operand, T expected) {
  const Way way = path.for_word(word, sizeof(T), op != RS_ATOMIC_FETCH);
  T old = 0;
  if (way.is_mapped()) {
    old = apply_atomic(way.mapped(word), op, operand, expected);
    if (fetches) arch::give_way(true);
  }
  // As the other arm of one branch, the request would come first, and keep the offset in registers meanwhile.
  if (arch::fresh(way.is_mapped())) return old;
  if (!fetches) note_two_routes(path);
  return proxy::atomic<fetches>(way, op, word, operand, expected);
}

template <bool fetches, class T>
RS_DEVICE T atomic(const char *call, Context context, rs_atomic_op op, const void *word, T operand, T expected,
                   int pe) {
  check_word(call, word, sizeof(T));
  const Route route = route_of(call, context, pe);
  tell_operation<Thread>(call, route, {op == RS_ATOMIC_FETCH ? RS_CHECK_GET : RS_CHECK_ATOMIC, 0, word, sizeof(T)});
  if (op != RS_ATOMIC_FETCH) note_write(route.pe, word, sizeof(T));
  return atomic_on<fetches>(route, op, (T *)word, operand, expected);
}

// The caller has released the data, or has posted it and sets `follows_requests`. `data` is its address on the network.
// A signal is atomic only against the same operator, so a set is a store.
template <class Path>
RS_DEVICE void send_signal(const Path &path, const Signal &signal, uint64_t data, size_t bytes, bool follows_requests) {
  note_write(path.pe, signal.address, sizeof *signal.address);
  const Way way = path.for_word(signal.address, sizeof *signal.address, signal.op != RS_SIGNAL_SET);
  if (!way.is_mapped() || follows_requests) {
    if (signal.op != RS_SIGNAL_SET) note_two_routes(path);
    proxy::signal(way, signal, data, bytes);
  } else if (signal.op == RS_SIGNAL_SET) {
    arch::store(way.mapped(signal.address), signal.value);
  } else {
    arch::fetch_add(way.mapped(signal.address), signal.value);
  }
}

// A system-scope access passes through the caches, so neither of these needs a cache operation.
template <class T>
RS_DEVICE void put_word(const Way &way, T *dest, T value) {
  if (way.is_mapped()) return arch::store(way.mapped(dest), value);
  proxy::bounce<Thread>(
      way, outward, RS_REQUEST_BOUNCED, dest, sizeof(T),
      [&](rs_request *slot, char *) { arch::store((T *)slot->payload, value); }, Nothing());
}

// Every case but the common one ends with a store to a spare word, which saves the common one a branch.
template <class T>
RS_DEVICE void put_symmetric_word(const Route &route, T *dest, T value) {
  const int64_t offset = route.data_offset();
  if (!is_plain(dest, offset)) {
    put_word(route.way_by(offset, is_in_first_segment(dest), dest, sizeof(T), false), dest, value);
    dest = displaced((T *)&state.counters->unread_word, -offset);
  }
  arch::store(displaced(dest, offset), value);
}

template <class T>
RS_DEVICE T get_word(const Way &way, const T *source) {
  T value = 0;
  if (way.is_mapped()) {
    value = arch::load(way.mapped(source));
    arch::give_way(true);
  } else {
    proxy::bounce<Thread>(way, inward, RS_REQUEST_BOUNCED, source, sizeof(T), Nothing(),
                          [&](rs_request *slot, char *) { value = arch::load((const T *)slot->payload); });
  }
  return value;
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
