// The kernels' end of the rings to the proxy.
#ifndef ROC_SHMEM_DEVICE_RING_HPP
#define ROC_SHMEM_DEVICE_RING_HPP

#include <roc_shmem/device/core/spin.hpp>

namespace rocshmem::detail::device {
namespace {

struct Request {
  uint32_t context;
  int pe;
  uint32_t code;
  uint64_t remote = 0, bytes = 0;
};

struct Claim {
  uint32_t ticket;
  bool posts;
};

RS_DEVICE uint32_t take_tickets(uint64_t *head, uint32_t count) {
  return (uint32_t)arch::fetch_add<arch::device>(head, (uint64_t)count);
}

// One atomic serves all the lanes that use the first lane's context. They get a ticket each, or with `is_joint` one
// between them, which the first posts.
RS_DEVICE Claim claim_by_lane(uint64_t *head, uint32_t context, bool is_joint) {
  const arch::Lanes lanes;
  const uint32_t key = context * 2 + is_joint;
  const bool is_with_first = key == lanes.first(key);
  const uint64_t company = lanes.ballot(is_with_first);
  const unsigned place = is_with_first ? lanes.rank_in(company) : 0;
  uint32_t ticket = 0;
  if (place == 0) ticket = take_tickets(head, is_with_first && !is_joint ? (uint32_t)__popcll(company) : 1u);
  const uint32_t first_ticket = lanes.first(ticket);
  if (is_with_first) ticket = first_ticket + (is_joint ? 0 : place);
  return {ticket, !is_joint || place == 0};
}

template <class Subgroup>
RS_DEVICE Claim claim(uint64_t *head, uint32_t context, bool is_joint) {
  if constexpr (std::is_same<Subgroup, Thread>::value) return claim_by_lane(head, context, is_joint);
  return {Subgroup::share(Subgroup::rank() == 0 ? take_tickets(head, 1) : 0), true};
}

RS_DEVICE bool has_room(uint32_t ring, uint32_t ticket) {
  uint32_t *cached = &state.counters->ring[ring].tail;
  if (ticket - arch::load<arch::device>(cached) < state.ring_slots) return true;
  const uint32_t tail = arch::load(&state.mailbox->tail[ring].ticket);
  arch::store<arch::device>(cached, tail);
  return ticket - tail < state.ring_slots;
}

// Posts one request for a subgroup, and waits for its answer if it asks for one. The whole subgroup calls `fill(slot,
// bounce)` before, and `collect(slot, bounce)` after. Returns the ticket.
template <class Subgroup, class Fill, class Collect>
RS_DEVICE uint32_t submit(const Request &request, Fill fill, Collect collect, bool is_joint = false) {
  require_state();
  const uint32_t ring = RS_RING_OF(request.context);
  const Claim claimed = claim<Subgroup>(&state.counters->ring[ring].head, request.context, is_joint);
  const bool wants_answer = request.code & RS_REQUEST_ANSWER;
  bool must_post = claimed.posts;
  until_all([&] {
    const uint32_t ticket = arch::fresh(claimed.ticket);
    const uint32_t index = ring * state.ring_slots + (ticket & (state.ring_slots - 1));
    const bool leads = Subgroup::rank() == 0;
    // An offset of 32 bits takes one register, and the stores add it themselves.
    rs_request *slot = (rs_request *)((char *)state.slots + index * (uint32_t)sizeof(rs_request));
    char *bounce = state.bounce + (size_t)index * RS_BOUNCE_BYTES;
    if (must_post) {
      if (!Subgroup::share(leads && has_room(ring, ticket))) return false;
      if (leads) {
        arch::store(&slot->pe, request.pe);
        arch::store(&slot->code, request.code);
        arch::store(&slot->context, request.context);
        arch::store(&slot->remote, request.remote);
        arch::store(&slot->bytes, arch::fresh_if_constant(request.bytes));
      }
      fill(slot, bounce);
      // Pairs with the proxy's acquire of `sequence`: it must see the whole request or none of it.
      arch::release();
      Subgroup::sync();
      if (leads) arch::store(&slot->sequence, RS_SEQUENCE(ticket, RS_POSTED));
      must_post = false;
    }
    if (!wants_answer) return true;
    // A lane that shares another's ticket may look only after the slot has moved on.
    if (!Subgroup::share(leads && (int32_t)(arch::load(&slot->sequence) - RS_SEQUENCE(ticket, RS_ANSWERED)) >= 0))
      return false;
    arch::acquire();
    if (!claimed.posts) return true;
    collect(slot, bounce);
    // The proxy gives the slot away when it sees this, so our reads of it must be over.
    arch::drain();
    Subgroup::sync();
    if (leads) arch::store(&slot->sequence, RS_SEQUENCE(ticket, RS_COLLECTED));
    return true;
  });
  return claimed.ticket;
}

struct Nothing {
  RS_DEVICE void operator()(rs_request *, char *) const {}
};

}  // namespace
}  // namespace rocshmem::detail::device

#endif
