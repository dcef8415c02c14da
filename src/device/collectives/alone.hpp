// A collective of a team of one, which has no scratch, is a copy.
#ifndef ROC_SHMEM_DEVICE_ALONE_HPP
#define ROC_SHMEM_DEVICE_ALONE_HPP

#include <roc_shmem/device/collectives/terms.hpp>
#include <roc_shmem/device/core/copy.hpp>
#include <roc_shmem/device/core/spin.hpp>

namespace rocshmem::detail::device {
namespace {

template <class Group, rs_collective_kind kind>
RS_DEVICE void run_alone(const char *name, const rs_collective &call, Share share) {
  char *dest = (char *)call.dest;
  const char *source = (const char *)call.source;
  size_t bytes = kind == RS_BROADCAST_TO_OTHERS ? 0 : call.count * call.size;
  if constexpr (kind == RS_ALLTOALLV) {
    const rs_displacements &tables = call.displacements;
    const size_t count = uniform_wide(arch::read<size_t>(tables.source_counts)),
                 room = uniform_wide(arch::read<size_t>(tables.dest_counts));
    if (count > room) return fault({name, RS_REPORT_OVERFLOW, nullptr, count}, room);
    dest += uniform_wide(arch::read<size_t>(tables.dest_starts)) * call.size;
    source += uniform_wide(arch::read<size_t>(tables.source_starts)) * call.size;
    bytes = count * call.size;
  }
  Group::sync();
  if (is_strided(kind, call)) {
    RS_UNROLL(1)
    for (size_t i = share.index * Group::size() + Group::rank(); i < call.count; i += share.count * Group::size())
      shift<Thread>(dest + (ptrdiff_t)(i * call.size) * call.dest_stride,
                    source + (ptrdiff_t)(i * call.size) * call.source_stride, call.size);
  } else if (is_scan(kind) && call.kind == RS_EXSCAN) {
    clear<Group>(dest + share.start(bytes), share.length(bytes));
  } else if (!overlap(dest, bytes, source, bytes)) {
    copy<Group, 1>(dest + share.start(bytes), source + share.start(bytes), share.length(bytes));
  } else if (share.index == 0) {
    shift<Group>(dest, source, bytes);
  }
  Group::sync();
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
