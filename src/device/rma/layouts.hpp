// Transfers with layouts, and access to attached memory, in kernels.
#ifndef ROC_SHMEM_DEVICE_LAYOUTS_HPP
#define ROC_SHMEM_DEVICE_LAYOUTS_HPP

#include <roc_shmem/device/abi/layout.h>

#include <roc_shmem/device/rma/rma.hpp>

namespace rocshmem::detail::device {
namespace {

// Data as a view describes it. The base is a number, since it may be an address of the network's.
struct Side {
  uint64_t base;
  rs_view view;
};

// A range of positions.
struct Stretch {
  uint64_t begin, end;

  RS_DEVICE Stretch part(unsigned index, unsigned parts) const {
    const uint64_t each = ((end - begin + parts - 1) / parts + sizeof(Vector) - 1) / sizeof(Vector) * sizeof(Vector);
    return {lesser(begin + index * each, end), lesser(begin + (index + 1) * each, end)};
  }
};

template <class Visit>
RS_DEVICE void each_run(const Side &a, const Side &b, Stretch stretch, Visit visit) {
  RS_UNROLL(1)
  while (stretch.begin < stretch.end) {
    rs_run in_a = rs_view_seek(&a.view, stretch.begin, stretch.end - stretch.begin);
    rs_run in_b = rs_view_seek(&b.view, stretch.begin, stretch.end - stretch.begin);
    stretch.begin += rs_runs_match(&in_a, &in_b);
    visit((char *)(a.base + (uint64_t)in_a.offset), (char *)(b.base + (uint64_t)in_b.offset),
          Blocks{in_a.block, in_a.count, in_a.stride, in_b.stride});
  }
}

// Below this many bytes, a subgroup has more lanes than it can use.
constexpr uint64_t subgroup_bytes = 256;

// Lanes share each long block, or else take a block each. If even the runs are short, each walks a part of its own.
template <class Subgroup>
RS_DEVICE void copy_stretch(const Side &dest, const Side &source, Stretch stretch) {
  const bool is_alone = lesser(dest.view.grain, source.view.grain) < subgroup_bytes;
  each_run(
      dest, source, is_alone ? stretch.part(Subgroup::rank(), Subgroup::size()) : stretch,
      [&](char *to, const char *from, const Blocks &blocks) {
        const bool shares_blocks = !is_alone && blocks.block >= subgroup_bytes, takes_all = is_alone || shares_blocks;
        RS_UNROLL(1)
        for (size_t i = takes_all ? 0 : Subgroup::rank(); i < blocks.count; i += takes_all ? 1 : Subgroup::size()) {
          char *block = to + (ptrdiff_t)i * blocks.remote_stride;
          const char *data = from + (ptrdiff_t)i * blocks.local_stride;
          if (shares_blocks)
            copy<Subgroup>(block, data, blocks.block);
          else
            copy<Thread, 1>(block, data, blocks.block);
        }
      });
}

// Lists as many of the remote runs as fit a bounce buffer beside their data. Returns where they end.
template <class Subgroup>
RS_DEVICE uint64_t list_runs(const Side &remote, Stretch stretch, rs_request *slot, char *bounce) {
  uint64_t room = RS_BOUNCE_BYTES, count = 0;
  RS_UNROLL(1)
  while (stretch.begin < stretch.end && room >= sizeof(rs_listed_run) + sizeof(Vector)) {
    room -= sizeof(rs_listed_run);
    const rs_run run = rs_view_seek(&remote.view, stretch.begin, lesser(stretch.end - stretch.begin, room));
    count++;
    if (Subgroup::rank() == 0)
      *((rs_listed_run *)(bounce + RS_BOUNCE_BYTES) - count) = {remote.base + (uint64_t)run.offset, run.stride,
                                                                (uint32_t)run.block, (uint32_t)run.count};
    room -= run.block * run.count;
    stretch.begin += run.block * run.count;
  }
  if (Subgroup::rank() == 0) arch::store(&slot->strided.count, count);
  return stretch.begin;
}

template <class Subgroup>
RS_DEVICE void bounce_stretch(const Way &way, bool is_put, uint32_t flags, const Side &remote, const Side &local,
                              Stretch stretch) {
  RS_UNROLL(1)
  for (uint64_t end = 0; stretch.begin < stretch.end; stretch.begin = end) {
    const auto packed = [&](char *bounce) {
      return Side{(uintptr_t)bounce - stretch.begin, rs_view_of({end, RS_LAYOUT_OF(char)})};
    };
    proxy::bounce<Subgroup>(
        way, is_put ? outward : inward, flags | RS_REQUEST_LISTED, (void *)way.origin, 0,
        [&](rs_request *slot, char *bounce) {
          end = list_runs<Subgroup>(remote, stretch, slot, bounce);
          if (Subgroup::rank() == 0) arch::store(&slot->bytes, end - stretch.begin);
          if (is_put) copy_stretch<Subgroup>(packed(bounce), local, {stretch.begin, end});
        },
        [&](rs_request *, char *bounce) {
          if (!is_put) copy_stretch<Subgroup>(local, packed(bounce), {stretch.begin, end});
        });
  }
}

RS_DEVICE bool is_mapped_here(const rs_attachment &attachment) { return attachment.mapper == state.my_pe; }

RS_DEVICE rs_verdict judge_attachment(const rs_attachment &attachment) {
  if (attachment.job != state.job) return {RS_CAUSE_OTHER_JOB, 0, 0};
  const bool is_stale =
      is_mapped_here(attachment) && attachment.current && arch::load(attachment.current) != attachment.address;
  return {is_stale ? RS_CAUSE_STALE : RS_CAUSE_NONE, (uint64_t)attachment.pe, 0};
}

// A place in attached memory is named by its offset there.
RS_DEVICE Way way_to(const rs_attachment &attachment, uint32_t context, bool may_be_mapped) {
  const bool is_mapped = may_be_mapped && is_mapped_here(attachment) && attachment.mapped;
  return {attachment.pe, context, is_mapped ? 0 : RS_UNMAPPED, -attachment.address, RS_REQUEST_ATTACHED};
}

RS_DEVICE char *lowest_of(const Side &side) { return (char *)(side.base + (uint64_t)rs_node_low(&side.view.top)); }
RS_DEVICE size_t span_of(const Side &side) {
  return (size_t)(rs_node_high(&side.view.top) - rs_node_low(&side.view.top));
}

// Moves one stretch of a transfer that has been checked.
template <class Group, class Path>
RS_DEVICE void move_stretch(const Path &path, const Way &way, bool is_put, rs_completion completion, const Side &remote,
                            const Side &local, Stretch stretch) {
  using Subgroup = typename Group::Subgroup;
  const Stretch own = stretch.part(Group::subgroup(), Group::subgroups());
  const uint32_t size = size_flag(rs_node_size(&remote.view.top));
  Group::sync();
  if (way.is_mapped()) {
    const Side mapped = {remote.base + (uint64_t)way.offset, remote.view};
    // This unit's cache may hold what an earlier get read there.
    if (!is_put) acquire_for<Group>();
    copy_stretch<Subgroup>(is_put ? mapped : local, is_put ? local : mapped, own);
    if (!is_put && std::is_same<Group, Thread>::value) arch::give_way(true);
  } else if (lesser(remote.view.grain, local.view.grain) >= RS_BOUNCE_BYTES &&
             proxy_reaches<Group>(path, lowest_of(local), span_of(local))) {
    each_run(remote, local, stretch, [&](char *far, char *data, const Blocks &blocks) {
      delegate_blocks<Group>(way, is_put ? outward : inward, far, data, blocks, completion, size);
    });
  } else {
    bounce_stretch<Subgroup>(way, is_put, size, {way.address((void *)remote.base), remote.view}, local, own);
  }
  Group::meet();
}

// The host tells `pe` if that may be waiting for `signal`.
template <class Group>
RS_DEVICE int refuse(const char *call, const rs_verdict &verdict, const uint64_t *signal = nullptr, int pe = 0) {
  if (Group::rank() == 0)
    report(RS_REFUSAL_REPORT(verdict.cause),
           {call, RS_REPORT_REFUSAL, signal, verdict.a, (uint32_t)pe, (uint32_t)verdict.cause}, verdict.b, 0, 0);
  return rs_status_for(verdict.cause);
}

// The run at that position, from its lowest block up.
RS_DEVICE Row run_at(const Side &side, uint64_t position) {
  const rs_run run = rs_view_seek(&side.view, position, rs_node_size(&side.view.top) - position);
  const int64_t lowest = run.offset + (run.stride < 0 ? run.stride * (int64_t)(run.count - 1) : 0);
  return {(void *)(side.base + (uint64_t)lowest), (size_t)(run.stride < 0 ? -run.stride : run.stride), run.block,
          run.count};
}

// A kernel has no room to sort the runs, and comparing every pair is too slow for unchecked code. That compares only
// the first run of each side, which is all of a contiguous or strided layout.
RS_DEVICE bool sides_overlap(const Side &a, const Side &b) {
  if (__builtin_expect(!overlap(lowest_of(a), span_of(a), lowest_of(b), span_of(b)), true)) return false;
  const uint64_t end = is_checked ? rs_node_size(&a.view.top) : 1;
  RS_UNROLL(1)
  for (uint64_t in_a = 0, in_b = 0; in_a < end;) {
    const Row of_a = run_at(a, in_a), of_b = run_at(b, in_b);
    if (rows_overlap(of_a, of_b) || (of_a.first == of_b.first && in_a != in_b)) return true;
    if ((in_b += of_b.block * of_b.count) >= end) in_b = 0, in_a += of_a.block * of_a.count;
  }
  return false;
}

RS_DEVICE rs_verdict judge_target(const rs_layout_transfer &call, const Way &way, const Side &remote,
                                  const Side &local) {
  if (call.is_attached && judge_attachment(*call.attachment).cause) return judge_attachment(*call.attachment);
  if ((unsigned)way.pe >= (unsigned)state.n_pes) return {RS_CAUSE_PE, (uint64_t)call.pe, 0};
  if (call.is_attached) {
    if (call.attachment->flags & RS_ATTACHED_HIDDEN && !way.is_mapped()) return {RS_CAUSE_HIDDEN, 0, 0};
  } else if (span_of(remote)) {
    if (way.origin == RS_STRAY) return {RS_CAUSE_NOT_SYMMETRIC, (uintptr_t)lowest_of(remote), span_of(remote)};
    if (way.is_mapped() && sides_overlap({remote.base + (uint64_t)way.offset, remote.view}, local))
      return {RS_CAUSE_BOTH_SIDES, 0, 0};
  }
  if (call.signals)
    if (const Segment word = segment_of(call.signal, sizeof(uint64_t)); !word.is_found() || word.is_coarse())
      return {RS_CAUSE_SIGNAL, (uintptr_t)call.signal, (uint64_t)call.op};
  return {RS_CAUSE_NONE, 0, 0};
}

RS_DEVICE Route route_to_owner(Context context, const rs_attachment &attachment) {
  return {attachment.pe, RS_HANDLE_INDEX(context.ctx_opaque),
          ((uintptr_t)context.team() & RS_HANDLE_SHARED_DOMAIN) != 0};
}

template <class Group>
RS_DEVICE int layout_transfer(const char *name, Context context, const rs_layout_transfer &call) {
  require_state();
  check_group<Group>(name, moving_by_layout,
                     {{RS_ARGUMENT_CONTEXT, (uint64_t)context.ctx_opaque},
                      {call.is_put ? RS_ARGUMENT_DEST : RS_ARGUMENT_SOURCE, call.remote},
                      buffer_argument(call.is_put ? RS_ARGUMENT_SOURCE : RS_ARGUMENT_DEST, call.local),
                      {RS_ARGUMENT_COUNT, call.remote_items.count},
                      {RS_ARGUMENT_PE, (uint64_t)call.pe}});
  Side remote = {call.remote, {}}, local = {(uintptr_t)call.local, {}};
  const uint64_t *signal = call.signals ? call.signal : nullptr;
  rs_verdict verdict = rs_judge_transfer(&call, &remote.view, &local.view);
  if (verdict.cause)
    return refuse<Group>(name, verdict, signal, call.is_attached ? all_pes : world_pe(context.team(), call.pe));
  const Route route = call.is_attached ? route_to_owner(context, *call.attachment) : route_of(name, context, call.pe);
  const size_t bytes = rs_node_size(&remote.view.top);
  const Way way = call.is_attached ? way_to(*call.attachment, route.context, true)
                                   : route.for_data(bytes ? lowest_of(remote) : state.heap, span_of(remote));
  if (call.is_attached && way.is_mapped()) remote.base += (uintptr_t)call.attachment->mapped;
  verdict = judge_target(call, way, remote, local);
  if (verdict.cause) return refuse<Group>(name, verdict, signal, route.pe);
  if (!call.is_attached || signal)
    tell_operation<Group>(name, route,
                          {call.is_put ? RS_CHECK_PUT : RS_CHECK_GET, RS_CHECK_SCATTERED | signal_flag(signal, call.op),
                           lowest_of(remote), call.is_attached ? 0 : bytes, nullptr, signal});
  move_stretch<Group>(route, way, call.is_put, call.completion, remote, local, {0, bytes});
  // Fences and quiets skip the proxy when every heap is mapped, so nothing is left for them to complete.
  const bool completes = call.is_attached && !way.is_mapped();
  if (completes || call.signals) {
    if (Group::rank() == 0) {
      if (completes) proxy::order(RS_REQUEST_QUIET, way.context, way.pe, true);
      if (call.signals && way.is_mapped()) arch::release();
      if (call.signals)
        send_signal(route, {call.signal, call.value, call.op}, way.address(lowest_of(remote)), span_of(remote), false);
    }
    Group::meet();
  }
  return job_status<Group>();
}

// It always waits for the old value, for the same reason as a put does.
template <class T>
RS_DEVICE int attached_atomic(const char *name, Context context, const rs_attachment *attachment, size_t offset,
                              rs_atomic_op op, uint64_t operand, uint64_t expected, T *old) {
  require_state();
  rs_verdict verdict = rs_judge_atomic(attachment, offset, sizeof(T));
  if (!verdict.cause) verdict = judge_attachment(*attachment);
  if (verdict.cause) return refuse<Thread>(name, verdict);
  const Route route = route_to_owner(context, *attachment);
  // A word of the heap has one agent, by whatever name it is reached. If that is this GPU, the owner is asked only to
  // find out whether the handle is stale.
  const bool is_ours = attachment->flags & RS_ATTACHED_IN_HEAP && route.updates_directly();
  using Bits = Word<sizeof(T)>;
  Bits found = 0;
  if (!is_ours || !is_mapped_here(*attachment))
    found = proxy::atomic<true>(way_to(*attachment, route.context, false), is_ours ? RS_ATOMIC_FETCH : op,
                                (Bits *)offset, (Bits)operand, (Bits)expected);
  if (is_ours) {
    found =
        apply_atomic((Bits *)mapped_at(route.pe, attachment->heap_address + offset), op, (Bits)operand, (Bits)expected);
    arch::give_way(true);
  }
  if (old) *old = (T)found;
  return job_status();
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
