// The collectives of AMD's earlier API that take an active set. Kernels cannot make teams, so these have no scratch but
// their pSync and pWrk, and read symmetric sources where they lie.
#ifndef ROC_SHMEM_DEVICE_ACTIVE_SETS_HPP
#define ROC_SHMEM_DEVICE_ACTIVE_SETS_HPP

#include <roc_shmem/device/collectives/fold.hpp>
#include <roc_shmem/device/rma/ordering.hpp>
#include <roc_shmem/device/rma/rma.hpp>
#include <roc_shmem/device/rma/waits.hpp>

namespace rocshmem::detail::device {
namespace {

// By dissemination. Each round takes back what it was sent, which leaves the array ready for the next call.
template <class Group>
RS_DEVICE void sync_set(const char *name, const ActiveSet &set) {
  check_group<Group>(name, in_active_set, {{RS_ARGUMENT_VARIABLE, (uint64_t)set.sync}});
  as_group<Group>([&] {
    arch::release();
    const int rank = (state.my_pe - set.start) >> set.log_stride;
    uint64_t *count = (uint64_t *)set.sync;
    for (int distance = 1; distance < set.size; distance *= 2, count++) {
      const int to = set.start + ((rank + distance) % set.size << set.log_stride);
      atomic_on<false>(Route{to, RS_DEFAULT_CONTEXT, false}, RS_ATOMIC_ADD, count, uint64_t{1}, uint64_t{0});
      poll<Thread>(name, count, RS_CMP_NE, uint64_t{0});
      atomic_on<true>(Route{state.my_pe, RS_DEFAULT_CONTEXT, false}, RS_ATOMIC_ADD, count, ~uint64_t{0}, uint64_t{0});
    }
    arch::acquire();
  });
}

template <class Group>
RS_DEVICE void pull(const ActiveSet &set, int rank, void *dest, const void *source, size_t bytes) {
  transfer<Group, inward>(library_route(set.start + (rank << set.log_stride)), (const char *)source, (char *)dest,
                          bytes, RS_BLOCKING);
}

template <class Group>
RS_DEVICE void set_broadcast(const char *name, const ActiveSet &set, void *dest, const void *source, size_t bytes,
                             int root) {
  sync_set<Group>(name, set);
  if (set.start + (root << set.log_stride) != my_pe(name)) pull<Group>(set, root, dest, source, bytes);
  sync_set<Group>(name, set);
}

template <class Group, rs_operator op, class T>
RS_DEVICE void set_reduce(const char *name, const ActiveSet &set, char *dest, const char *source, size_t bytes,
                          char *work) {
  constexpr size_t half = min_work_elements / 2 * sizeof(T);
  sync_set<Group>(name, set);
  for (size_t done = 0; done < bytes; done += half) {
    const unsigned chunk = (unsigned)lesser(bytes - done, half);
    RS_UNROLL(1)
    for (int rank = 0; rank < set.size; rank++) {
      pull<Group>(set, rank, rank ? work + half : work, source + done, chunk);
      if (rank)
        fold<Group>(
            Combiner<op, T>(), 1, [&](int) { return work; }, 2, [&](int i) { return work + i * half; }, chunk);
    }
    sync_set<Group>(name, set);
    copy<Group, 1>(dest + done, work, chunk);
    Group::sync();
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
