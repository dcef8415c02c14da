// Helper kernels for host atomics, and for stream-ordered transfers and waits.
#define RS_IS_LIBRARY_UNIT true
#include <initializer_list>
#include <roc_shmem/device/rma/waits.hpp>

#include "kernels.h"
#include "known_path.hpp"
#include "launch.hpp"

using namespace rocshmem::detail;
using namespace rocshmem::detail::device;

namespace rs_kernels {

// The fences put it between what the CPU wrote before the call and what it reads after.
__global__ void atomic_kernel(uint32_t errand, void *word, rs_atomic_op op, size_t width, uint64_t operand,
                              uint64_t expected, rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  if (!claim_errand(errand)) return;
  arch::acquire();
  const uint64_t old = width == 4 ? apply_atomic((uint32_t *)word, op, (uint32_t)operand, (uint32_t)expected)
                                  : apply_atomic((uint64_t *)word, op, operand, expected);
  arch::store(&state.mailbox->errand.found, old);
  arch::release();
}

template <class Group>
static RS_DEVICE void move(const rs_stream_transfer &call, char *remote, char *local, size_t bytes,
                           const Signal &signal = {}) {
  const KnownPath path = {call.ways};
  if (call.is_put)
    transfer<Group, outward>(path, remote, local, bytes, RS_NONBLOCKING, signal);
  else
    transfer<Group, inward>(path, remote, local, bytes, RS_NONBLOCKING);
}

// One block.
__global__ void __launch_bounds__(helper_threads)
    transfer_kernel(const char *name, rs_stream_transfer call, rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  if (is_stale(name, call.ways)) return;
  const Share share = {blockIdx.x, gridDim.x};
  const size_t start = share.start(call.block_bytes);
  // Between nodes, one request then carries the data and the signal.
  const bool signals = gridDim.x == 1 && call.ways.data.offset & call.ways.word.offset & RS_UNMAPPED;
  move<Workgroup>(call, call.remote.base + start, call.local.base + start, share.length(call.block_bytes),
                  {signals ? call.ending.signal : nullptr, call.ending.value, call.ending.op});
  conclude(call.ways, call.ending, signals);
}

// Groups take turns with the blocks, each of which is cut into so many pieces. `move(remote, local, bytes)` takes one.
// Returns false for a table that names a block which does not exist.
template <class Group, class Move>
static RS_DEVICE bool for_each_piece(const char *name, const rs_stream_transfer &call, unsigned pieces, Move move) {
  constexpr bool is_thread = std::is_same<Group, Thread>::value;
  const unsigned groups = is_thread ? Workgroup::size() : Workgroup::subgroups();
  RS_UNROLL(1)
  for (size_t item = blockIdx.x * groups + (is_thread ? Workgroup::rank() : Workgroup::subgroup());
       item < call.count * pieces; item += gridDim.x * groups) {
    const uint32_t entry = (uint32_t)item / pieces;
    const int32_t far = call.remote.table ? call.remote.table[entry] : (int32_t)entry,
                  near = call.local.table ? call.local.table[entry] : (int32_t)entry;
    if (far < 0 || near < 0) continue;
    if (const bool is_far = (size_t)far >= call.remote.blocks; is_far || (size_t)near >= call.local.blocks) {
      if (Group::rank() == 0)
        fault({name, RS_REPORT_BAD_BLOCK, nullptr, (uint64_t)(is_far ? far : near), is_far != call.is_put, entry},
              is_far ? call.remote.blocks : call.local.blocks);
      return false;
    }
    const Share share = {(uint32_t)item - entry * pieces, pieces};
    const size_t start = share.start(call.block_bytes);
    move(call.remote.base + (size_t)far * call.block_bytes + start,
         call.local.base + (size_t)near * call.block_bytes + start, share.length(call.block_bytes));
  }
  return true;
}

__global__ void __launch_bounds__(helper_threads)
    blocks_kernel(const char *name, rs_stream_transfer call, unsigned pieces, rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  if (is_stale(name, call.ways)) return;
  const Way way = KnownPath{call.ways}.for_data();
  bool is_whole;
  if (way.is_mapped()) {
    if (!call.is_put) acquire_for<Workgroup>();
    is_whole = for_each_piece<Wave>(name, call, pieces, [&](char *remote, char *local, size_t bytes) RS_INLINED {
      copy<Wave>(arch::global(call.is_put ? way.mapped(remote) : local),
                 arch::global(call.is_put ? local : way.mapped(remote)), bytes);
    });
  } else if (call.ways.proxy_reaches_local) {
    // A wavefront's lanes post their requests together, after one fence.
    const uint32_t code = (call.is_put ? outward : inward) | size_flag(call.count * call.block_bytes);
    is_whole = for_each_piece<Thread>(name, call, 1, [&](char *remote, char *local, size_t bytes) RS_INLINED {
      proxy::delegate(way, code, remote, (uintptr_t)local, bytes, false, {}, 0);
    });
  } else {
    is_whole = for_each_piece<Wave>(name, call, pieces, [&](char *remote, char *local, size_t bytes) RS_INLINED {
      if (call.is_put)
        bounce<Wave, outward>(way, remote, local, bytes, 0);
      else
        bounce<Wave, inward>(way, remote, local, bytes, call.count * call.block_bytes);
    });
  }
  if (__syncthreads_and(is_whole)) conclude(call.ways, call.ending);
}

// Its blocks are single elements.
__global__ void __launch_bounds__(helper_threads)
    strided_kernel(const char *name, rs_stream_transfer call, ptrdiff_t far, ptrdiff_t near,
                   rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  const Way way = KnownPath{call.ways}.for_data();
  const auto each = [&](auto move_one) RS_INLINED {
    RS_UNROLL(1)
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < call.count; i += gridDim.x * blockDim.x)
      move_one(call.remote.base + (ptrdiff_t)i * far, call.local.base + (ptrdiff_t)i * near);
  };
  if (way.is_mapped()) {
    if (rows_overlap({way.mapped(call.remote.base), (size_t)far, call.block_bytes, call.count},
                     {call.local.base, (size_t)near, call.block_bytes, call.count}))
      return fault({name, RS_REPORT_OVERLAP, call.is_put ? call.remote.base : call.local.base, 0});
    if (!call.is_put) acquire_for<Workgroup>();
    each([&](char *remote, char *local) RS_INLINED {
      copy<Thread, 1>(arch::global(call.is_put ? way.mapped(remote) : local),
                      arch::global(call.is_put ? local : way.mapped(remote)), call.block_bytes);
    });
  } else if (call.ways.proxy_reaches_local) {
    delegate_blocks<Workgroup>(way, call.is_put ? outward : inward, call.remote.base, call.local.base,
                               {call.block_bytes, call.count, far, near}, RS_NONBLOCKING);
  } else {
    each([&](char *remote, char *local) RS_INLINED {
      if (call.is_put) return bounce<Thread, outward>(way, remote, local, call.block_bytes, 0);
      bounce<Thread, inward>(way, remote, local, call.block_bytes, 0);
    });
  }
  conclude(call.ways, call.ending);
}

template <class T>
__global__ void value_kernel(void *dest, rs_ways ways, rs_ending ending, rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  put_word(KnownPath{ways}.for_data(), (T *)dest, (T)ending.value);
  conclude(ways, ending);
}

// The compare-and-swap lets several streams consume one signal.
__global__ void consume_kernel(const char *name, uint64_t *signal, uint64_t count, rs_ways ways,
                               rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  for (uint64_t seen; (seen = poll<Thread>(name, signal, RS_CMP_GE, count)) >= count;)
    if (atomic_on<true>(KnownPath{ways}, RS_ATOMIC_COMPARE_SWAP, signal, seen - count, seen) == seen || has_failed())
      break;
  arch::acquire();
}

template <class T>
__global__ void wait_kernel(const char *name, rs_wait_set set, uint64_t bits, rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  const T *values = set.is_vector ? (const T *)set.values : nullptr;
  group_wait_set<Workgroup, RS_WAIT_ALL, true, T>(name, {(const T *)set.ivars, set.count, nullptr, set.status,
                                                         set.comparison, values, bit_cast<T>((Word<sizeof(T)>)bits)});
}

__global__ void quiet_kernel(rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  quiet_context(RS_DEFAULT_CONTEXT);
}

__global__ void mark_kernel(uint32_t *mark, rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  arch::store(mark, 1u);
}

__global__ void event_kernel(const char *name, rs_check_event event, rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  send_event(name, event, true);
}

}  // namespace rs_kernels
using namespace rs_kernels;

hipError_t rs_load_kernels() {
  for (const hipError_t error :
       {load(quiet_kernel), rs_load_collectives(), rs_load_packets(), rs_load_reductions(), rs_load_norms(),
        rs_load_layouts(), rs_load_messages(), rs_load_dispatch_send(), rs_load_dispatch_receive(), rs_load_combine()})
    if (error != hipSuccess) return error;
  return hipSuccess;
}

hipError_t rs_enqueue_atomic(uint32_t errand, void *word, rs_atomic_op op, size_t width, uint64_t operand,
                             uint64_t expected, rs_launch on) {
  return launch(atomic_kernel, 1, 1, on, errand, word, op, width, operand, expected);
}

hipError_t rs_enqueue_transfer(const char *call, const rs_stream_transfer *transfer, unsigned groups, rs_launch on) {
  if (transfer->count == 1 && !transfer->remote.table && !transfer->local.table)
    return launch(transfer_kernel, groups, threads_for(transfer->block_bytes), on, host_name(call), *transfer);
  // A wavefront takes about 16 KiB at a time, and the pieces are counted in 32 bits.
  const size_t pieces = lesser<size_t>(transfer->block_bytes / (16 << 10), UINT32_MAX / (transfer->count + 1));
  return launch(blocks_kernel, groups, helper_threads, on, host_name(call), *transfer, pieces ? (unsigned)pieces : 1u);
}

hipError_t rs_enqueue_strided(const char *call, const rs_stream_transfer *transfer, ptrdiff_t remote_stride,
                              ptrdiff_t local_stride, unsigned groups, rs_launch on) {
  return launch(strided_kernel, groups, helper_threads, on, host_name(call), *transfer, remote_stride, local_stride);
}

hipError_t rs_enqueue_value(void *dest, size_t size, const rs_ways *ways, const rs_ending *ending, rs_launch on) {
  const decltype(&value_kernel<uint8_t>) kernels[] = {value_kernel<uint8_t>, value_kernel<uint16_t>,
                                                      value_kernel<uint32_t>, value_kernel<uint64_t>};
  return launch(kernels[__builtin_ctzl(size)], 1, 1, on, dest, *ways, *ending);
}

hipError_t rs_enqueue_consume(const char *call, uint64_t *signal, uint64_t count, const rs_ways *ways, rs_launch on) {
  return launch(consume_kernel, 1, 1, on, host_name(call), signal, count, *ways);
}

hipError_t rs_enqueue_wait(const char *call, const rs_wait_set *set, uint64_t bits, rs_launch on) {
  // In the order of rs_type.
  const decltype(&wait_kernel<float>) kernels[] = {
      wait_kernel<int8_t>,   wait_kernel<uint8_t>, wait_kernel<int16_t>,  wait_kernel<uint16_t>, wait_kernel<int32_t>,
      wait_kernel<uint32_t>, wait_kernel<int64_t>, wait_kernel<uint64_t>, wait_kernel<float>,    wait_kernel<double>};
  return launch(kernels[set->type], 1, (unsigned)lesser<size_t>(set->count, 64), on, host_name(call), *set, bits);
}

hipError_t rs_enqueue_quiet(rs_launch on) { return launch(quiet_kernel, 1, 1, on); }

hipError_t rs_enqueue_mark(uint32_t *mark, hipStream_t stream) {
  const rs_device_state no_state = {};
  return launch(mark_kernel, 1, 1, {&no_state, stream, nullptr}, mark);
}

hipError_t rs_enqueue_event(const char *call, const rs_check_event *event, rs_launch on) {
  return launch(event_kernel, 1, 1, on, host_name(call), *event);
}
