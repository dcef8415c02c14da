// Every request that kernels make of the proxy; see rs_request.
#ifndef ROC_SHMEM_DEVICE_PROXY_HPP
#define ROC_SHMEM_DEVICE_PROXY_HPP

#include <roc_shmem/device/core/ring.hpp>
#include <roc_shmem/device/core/way.hpp>

namespace rocshmem::detail::device {
namespace {

enum Direction : uint32_t { outward = RS_REQUEST_PUT, inward = RS_REQUEST_GET };
constexpr int all_pes = -1;

namespace proxy {

RS_DEVICE Request request(const Way &way, uint32_t code, const volatile void *remote, uint64_t bytes) {
  return {way.context, way.pe, code | way.flags, way.address(remote), bytes};
}

RS_DEVICE uint32_t answer_if(bool waits) { return waits ? uint32_t{RS_REQUEST_ANSWER} : 0u; }

// A transfer whose local side is in the request or its bounce buffer. The subgroup calls `fill(slot, bounce)` before it
// is posted, and for a get `collect(slot, bounce)` afterwards.
template <class Subgroup, class Fill, class Collect>
RS_DEVICE void bounce(const Way &way, Direction direction, uint32_t flags, const void *remote, uint64_t bytes,
                      Fill fill, Collect collect) {
  submit<Subgroup>(request(way, direction | flags | answer_if(direction == inward), remote, bytes), fill, collect);
}

// `address` is the network's for the signal.
RS_DEVICE void describe(const Signal &signal, uint64_t address, rs_request *slot) {
  arch::store(&slot->signal.remote, address);
  arch::store(&slot->signal.value, signal.value);
}

// A transfer whose local side the proxy reaches by itself. `fill(slot)` adds what the flags call for. Posting it
// releases that side.
template <class Fill>
RS_DEVICE void delegate(const Way &way, uint32_t code, const void *remote, uint64_t local, uint64_t bytes, bool waits,
                        Fill fill) {
  submit<Thread>(
      request(way, code | answer_if(waits), remote, bytes),
      [&](rs_request *slot, char *) {
        arch::store(&slot->local, local);
        fill(slot);
      },
      Nothing());
}

// The same for one block, which a signal may follow.
RS_DEVICE void delegate(const Way &way, uint32_t code, const void *remote, uint64_t local, uint64_t bytes, bool waits,
                        const Signal &signal, uint64_t signal_address) {
  delegate(way, code | (signal.address ? RS_REQUEST_SIGNALLED | (uint32_t)signal.op << RS_REQUEST_OP_SHIFT : 0u),
           remote, local, bytes, waits, [&](rs_request *slot) {
             if (signal.address) describe(signal, signal_address, slot);
           });
}

// `data` is the network's address of the puts that it belongs to, and `bytes` their extent.
RS_DEVICE void signal(const Way &way, const Signal &signal, uint64_t data, size_t bytes) {
  submit<Thread>(
      {way.context, way.pe, RS_REQUEST_SIGNAL | (uint32_t)signal.op << RS_REQUEST_OP_SHIFT, data, bytes},
      [&](rs_request *slot, char *) { describe(signal, way.address(signal.address), slot); }, Nothing());
}

template <bool fetches, class T>
RS_DEVICE T atomic(const Way &way, rs_atomic_op op, const T *word, T operand, T expected) {
  T old = 0;
  submit<Thread>(
      request(way, RS_REQUEST_ATOMIC | answer_if(fetches) | (uint32_t)op << RS_REQUEST_OP_SHIFT, word, sizeof(T)),
      [&](rs_request *slot, char *) {
        arch::store(&slot->atomic.operand, arch::fresh_if_constant(operand));
        if (op == RS_ATOMIC_COMPARE_SWAP) arch::store(&slot->atomic.expected, (uint64_t)expected);
      },
      [&](rs_request *slot, char *) { old = arch::load((const T *)&slot->atomic.fetched); });
  return old;
}

// A fence or a quiet. With `is_joint`, lanes that use one context share a request. Returns the ticket.
RS_DEVICE uint32_t order(rs_request_kind kind, uint32_t context, int pe, bool waits, bool is_joint = false) {
  return submit<Thread>({context, pe, kind | answer_if(waits)}, Nothing(), Nothing(), is_joint);
}

// For the checker, which `fill(bounce)` tells of a call.
template <class Fill>
RS_DEVICE void event(bool waits, Fill fill) {
  submit<Thread>(
      {RS_LIBRARY_CONTEXT, state.my_pe, RS_REQUEST_EVENT | answer_if(waits)},
      [&](rs_request *, char *bounce) { fill(bounce); }, Nothing());
}

}  // namespace proxy
}  // namespace
}  // namespace rocshmem::detail::device

#endif
