// Fence and quiet in kernels, and the life of the contexts that they act on.
#ifndef ROC_SHMEM_DEVICE_ORDERING_HPP
#define ROC_SHMEM_DEVICE_ORDERING_HPP

#include <roc_shmem/device/checker/events.hpp>
#include <roc_shmem/device/checker/groups.hpp>

namespace rocshmem::detail::device {
namespace {

// The part of a quiet that needs the proxy. The caller releases, and acquires what non-blocking gets have brought.
RS_DEVICE void complete_requests(uint32_t context) {
  uint64_t *quiet_head = &state.contexts[context].quiet_head;
  const uint64_t *head = &state.counters->ring[RS_RING_OF(context)].head;
  if (arch::load<arch::device>(head) == arch::load<arch::device>(quiet_head)) return;
  const uint32_t ticket = proxy::order(RS_REQUEST_QUIET, context, all_pes, true, true);
  // Widening the ticket from the head afterwards keeps its high half out of the wait loop's registers.
  const uint64_t now = arch::load<arch::device>(head);
  arch::store<arch::device>(quiet_head, now - ((uint32_t)now - (ticket + 1)));
}

// A thread covers its own operations, and those of others that it has synchronized with.
RS_DEVICE void quiet_context(uint32_t context) {
  tell_ordering(RS_CHECK_QUIET, context, all_pes);
  // Completes stores to mapped peers. Pairs with the acquire that follows their waits.
  arch::release();
  if (!state.uses_proxy) return;
  complete_requests(context);
  arch::acquire();
}

RS_DEVICE void fence_context(uint32_t context) {
  tell_ordering(RS_CHECK_FENCE, context, all_pes);
  arch::release();
  if (!state.uses_proxy) return;
  const bool spans_routes =
      arch::load<arch::device>(&state.contexts[context].uses_owners) || state.posts_fences == RS_AWAITS_FENCES;
  if (spans_routes || state.posts_fences) proxy::order(RS_REQUEST_FENCE, context, all_pes, spans_routes, spans_routes);
}

// The first thread acts for all, and its fences cover all.
template <class Group, class Action>
RS_DEVICE void as_group(Action action) {
  Group::meet();
  if (Group::rank() == 0) action();
  Group::meet();
}

template <class Group>
RS_DEVICE void complete(uint32_t context) {
  as_group<Group>([&] { quiet_context(context); });
}

template <class Group>
RS_DEVICE void quiet(const char *call, Context context) {
  if (!context.ctx_opaque) return;
  check_group<Group>(call, RS_CHECK_QUIET, {{RS_ARGUMENT_CONTEXT, (uint64_t)context.ctx_opaque}});
  check_context(call, context);
  complete<Group>(RS_HANDLE_INDEX(context.ctx_opaque));
}

template <class Group>
RS_DEVICE void fence(const char *call, Context context) {
  if (!context.ctx_opaque) return;
  check_group<Group>(call, RS_CHECK_FENCE, {{RS_ARGUMENT_CONTEXT, (uint64_t)context.ctx_opaque}});
  check_context(call, context);
  as_group<Group>([&] { fence_context(RS_HANDLE_INDEX(context.ctx_opaque)); });
}

RS_DEVICE void quiet_pes(const char *call, Context context, const int *pes, size_t count) {
  arch::release();
  for (size_t i = 0; i < count && context.ctx_opaque; i++) {
    const Route route = route_of(call, context, pes[i]);
    tell_ordering(RS_CHECK_QUIET, route.context, route.pe);
    if (!route.updates_directly()) proxy::order(RS_REQUEST_QUIET, route.context, route.pe, true);
  }
}

// Returns its handle, or zero if all are taken.
RS_DEVICE uint32_t take_context() {
  const uint32_t serial = arch::fetch_add<arch::device>(&state.counters->next_context, 1u);
  for (uint32_t i = 0; i < state.max_contexts; i++) {
    const uint32_t index = state.first_context + (serial % state.max_contexts + i) % state.max_contexts;
    const uint32_t handle = serial * RS_HANDLE_GENERATION + RS_HANDLE_MADE_IN_KERNEL + index + 1;
    if (!arch::compare_swap<arch::device>(&state.contexts[index].handle, 0u, handle)) return handle;
  }
  return 0;
}

RS_DEVICE int create_context(const char *call, rs_team_handle team, Context *context) {
  require_state();
  check_group<Workgroup>(call, making_context, {{RS_ARGUMENT_TEAM, (uint64_t)team}});
  check_team(call, team);
  const uintptr_t handle = Workgroup::share(team && Workgroup::rank() == 0 ? take_context() : 0);
  *context = {(void *)handle, handle ? team : nullptr};
  Workgroup::sync();
  return handle ? 0 : -1;
}

RS_DEVICE void destroy_context(const char *call, Context context) {
  const uint32_t handle = (uint32_t)(uintptr_t)context.ctx_opaque, index = RS_HANDLE_INDEX(context.ctx_opaque);
  if (!handle) return;
  check_group<Workgroup>(call, RS_CHECK_QUIET, {{RS_ARGUMENT_CONTEXT, (uint64_t)context.ctx_opaque}});
  as_group<Workgroup>([&] {
    quiet_context(index);
    arch::store<arch::device>(&state.contexts[index].uses_owners, 0u);
    if (arch::compare_swap<arch::device>(&state.contexts[index].handle, handle, 0u) != handle)
      fault({call, RS_REPORT_BAD_CONTEXT, nullptr, 0});
  });
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
