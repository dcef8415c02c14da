// How a piece and its flag reach a member of a mesh; see abi/team.h.
#ifndef ROC_SHMEM_DEVICE_LINKS_HPP
#define ROC_SHMEM_DEVICE_LINKS_HPP

#include <roc_shmem/device/rma/atomics.hpp>

namespace rocshmem::detail::device {
namespace {

// These two are made before an inner loop, so that it looks up no more than a link.
struct Inboxes {
  char *first;
  uint32_t stride;

  RS_DEVICE char *operator()(int member) const { return first + (uint32_t)member * stride; }
};

struct Outboxes {
  char *base;
  const int64_t *first_offset;

  RS_DEVICE char *operator()(int member) const {
    return base + arch::constant(displaced(first_offset, (uint32_t)member * (uint32_t)sizeof(rs_link)));
  }
};

// The caller has written the piece to the member's inbox if that is mapped, and otherwise to the outbox, whose address
// is the network's. An outbox is free again when this returns, since it waits for the proxy's answer.
RS_DEVICE void send_piece(const Way &way, const char *inbox, uint64_t outbox, unsigned bytes, uint64_t *flag,
                          uint64_t value) {
  if (way.is_mapped()) return arch::store(way.mapped(flag), value);
  if (!flag) __builtin_unreachable();
  proxy::delegate(way, uint32_t{outward} | RS_REQUEST_FROM_SCRATCH, inbox, outbox, bytes, bytes,
                  {flag, value, RS_SIGNAL_SET}, way.address(flag));
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
