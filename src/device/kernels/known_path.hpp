// The path of a stream's transfer, which the host has looked up, and how the transfer's kernel ends.
#ifndef RS_KERNELS_KNOWN_PATH_HPP
#define RS_KERNELS_KNOWN_PATH_HPP

#include <roc_shmem/device/abi/layout.h>

#include <roc_shmem/device/rma/ordering.hpp>
#include <roc_shmem/device/rma/rma.hpp>

#include "kernels.h"

namespace rocshmem::detail::device {
namespace {

struct KnownPath {
  const rs_ways &ways;
  int pe = ways.pe;
  uint32_t context = RS_DEFAULT_CONTEXT;

  RS_DEVICE Way way_of(const rs_way &way) const { return {pe, context, way.offset, way.origin, way.flags}; }
  RS_DEVICE Way for_data(const volatile void * = nullptr, uint64_t = 0) const { return way_of(ways.data); }
  RS_DEVICE Way for_word(const volatile void * = nullptr, unsigned = 0, bool = false) const {
    return way_of(ways.word);
  }
  RS_DEVICE bool moves_directly() const { return ways.moves_directly; }
  RS_DEVICE bool proxy_reaches(const void *, uint64_t) const { return ways.proxy_reaches_local; }
};

// A graph may be launched after the memory that it names has been detached.
RS_DEVICE bool is_stale(const char *name, const rs_ways &ways) {
  if (!ways.current || Workgroup::share(Workgroup::rank() == 0 && arch::load(ways.current) == ways.attached))
    return false;
  if (Workgroup::rank() == 0) fault({name, RS_REPORT_REFUSAL, nullptr, (uint64_t)ways.pe, 0, RS_CAUSE_STALE});
  return true;
}

// For one thread of each workgroup. A launch whose count another launch holds waits for that one's last workgroup.
RS_DEVICE bool finishes_last(uint32_t tag) {
  if (gridDim.x == 1) return true;
  rs_finish_count *finished = &state.counters->finish_counts[tag / 2 % RS_FINISH_COUNTS];
  bool is_ours = false;
  until_all([&] {
    const uint32_t holder = arch::compare_swap<arch::device>(&finished->tag, 0u, tag);
    return (is_ours = !holder || holder == tag) || has_failed();
  });
  if (!is_ours || arch::fetch_add<arch::device>(&finished->count, 1u) + 1 < gridDim.x) return false;
  arch::store<arch::device>(&finished->count, 0u);
  arch::drain();
  arch::store<arch::device>(&finished->tag, 0u);
  return true;
}

// Every workgroup calls this when it has moved its part. The last one sends the signal, unless that has gone already.
RS_DEVICE void conclude(const rs_ways &ways, const rs_ending &ending, bool has_signalled = false) {
  Workgroup::meet();
  if (Workgroup::rank() != 0) return;
  const KnownPath path = {ways};
  const bool has_posted = !path.for_data().is_mapped();
  // Pairs with the acquire after the target's wait.
  arch::release();
  if (ending.signal && !has_signalled && finishes_last(ending.tag)) {
    if (has_posted && path.for_word().is_mapped())
      complete_requests(path.context);
    else if (has_posted && state.posts_fences == RS_AWAITS_FENCES)
      proxy::order(RS_REQUEST_FENCE, path.context, all_pes, false);
    send_signal(path, {ending.signal, ending.value, ending.op}, 0, 0, false);
  }
  if (ending.completion == RS_BLOCKING && (has_posted || !path.for_word().is_mapped())) {
    complete_requests(path.context);
    arch::acquire();
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
