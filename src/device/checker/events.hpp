// How code that is built with ROC_SHMEM_CHECK tells the host's checker of its calls. Elsewhere this compiles to
// nothing.
#ifndef ROC_SHMEM_DEVICE_EVENTS_HPP
#define ROC_SHMEM_DEVICE_EVENTS_HPP

#include <roc_shmem/device/abi/check_event.h>

#include <roc_shmem/device/core/proxy.hpp>
#include <roc_shmem/device/core/teams.hpp>

namespace rocshmem::detail::device {
namespace {

// One ring keeps a PE's events in order. The kernel waits only if the host is to look at a buffer.
RS_DEVICE void send_event(const char *call, const rs_check_event &event, bool waits) {
#if RS_ARCH_CALLS_HOST
  (void)waits;
  require_state();
  roc_shmem_host_check_event(call, &event);
#else
  proxy::event(waits, [&](char *bounce) {
    rs_posted_event *posted = (rs_posted_event *)bounce;
    posted->event = event;
    posted->name = (uint64_t)call;
    spell(posted->spelled_name, call);
  });
#endif
}

// The caller synchronizes the group before it acts on the call.
template <class Group>
RS_DEVICE void tell(const char *call, rs_check_event event) {
  if constexpr (is_checked) {
    if (Group::rank() != 0) return;
    event.caller = {RS_CHECK_KERNEL, Workgroup::number(), Workgroup::rank(), Group::size()};
    send_event(call, event, event.kind == RS_CHECK_QUIET || event.local);
  }
}

struct Operation {
  rs_check_kind kind;
  uint32_t flags;
  const void *remote;
  size_t bytes;
  const void *local = nullptr;  // of a non-blocking call
  const uint64_t *signal = nullptr;
};

template <class Group>
RS_DEVICE void tell_operation(const char *call, const Route &route, const Operation &operation) {
  if constexpr (is_checked) {
    const bool updates = operation.kind == RS_CHECK_ATOMIC, adds = operation.flags & RS_CHECK_ADDS_SIGNAL;
    const bool is_direct = route.moves_directly(), updates_directly = route.updates_directly();
    // On a GPU an address in no segment may mean another byte to each thread, and none to the host.
    const bool is_named =
        operation.local && (RS_ARCH_CALLS_HOST || segment_of<false>(operation.local, operation.bytes).is_found());
    tell<Group>(call, {(uint32_t)operation.kind,
                       operation.flags | (is_named ? uint32_t{RS_CHECK_NONBLOCKING} : 0u) |
                           (route.is_shared_domain ? uint32_t{RS_CHECK_SHARED_DOMAIN} : 0u),
                       route.context,
                       route.pe,
                       operation.bytes ? network_address(operation.remote) : 0,
                       operation.bytes,
                       is_named ? (uint64_t)operation.local : 0,
                       operation.signal ? network_address(operation.signal) : 0,
                       ((updates ? updates_directly : is_direct) ? operation.bytes : 0) +
                           (operation.signal && (adds ? updates_directly : is_direct) ? sizeof(uint64_t) : 0),
                       {}});
  }
}

RS_DEVICE uint32_t signal_flag(const uint64_t *signal, int op) {
  return !signal ? 0u : op == RS_SIGNAL_ADD ? uint32_t{RS_CHECK_ADDS_SIGNAL} : uint32_t{RS_CHECK_SETS_SIGNAL};
}

// For one thread.
template <class = void>
RS_DEVICE void tell_ordering(rs_check_kind kind, uint32_t context, int pe) {
  if constexpr (is_checked)
    if (context != RS_LIBRARY_CONTEXT) tell<Thread>("", {(uint32_t)kind, 0, context, pe, 0, 0, 0, 0, 0, {}});
}

template <class Group>
RS_DEVICE void tell_wait(const char *call, const void *variable = nullptr, size_t bytes = 0) {
  if constexpr (is_checked)
    tell<Group>(call, {RS_CHECK_WAIT, 0, 0, -1, bytes ? network_address(variable) : 0, bytes, 0, 0, 0, {}});
}

template <class Group>
RS_DEVICE void tell_collective(const char *call, rs_team_handle team, size_t bytes) {
  if constexpr (is_checked) {
    const uint32_t flags = team == RS_TEAM_WORLD ? uint32_t{RS_CHECK_WHOLE_JOB} : 0u;
    tell<Group>(call, {RS_CHECK_COLLECTIVE, flags, 0, -1, 0, 0, 0, 0, bytes, {}});
    Group::sync();
  }
}

template <class Group>
RS_DEVICE void tell_end_of_collective(const char *call) {
  if constexpr (is_checked) {
    tell_wait<Group>(call);
    Group::sync();
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
