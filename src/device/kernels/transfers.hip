// Helper kernels for host atomics, and for stream-ordered transfers and waits.
#define RS_IS_LIBRARY_UNIT true
#include <initializer_list>
#include <roc_shmem/device/rma/ordering.hpp>
#include <roc_shmem/device/rma/rma.hpp>
#include <roc_shmem/device/rma/waits.hpp>

#include "kernels.h"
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

// A blocking transfer is complete when the stream goes on.
__global__ void __launch_bounds__(helper_threads) transfer_kernel(rs_stream_transfer call, rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  const Share share = {blockIdx.x, gridDim.x};
  const size_t start = share.start(call.bytes), bytes = share.length(call.bytes);
  const Route route = {call.pe, RS_DEFAULT_CONTEXT, false};
  if (call.is_put)
    transfer<Workgroup, outward>(route, call.dest + start, (char *)call.source + start, bytes, RS_NONBLOCKING,
                                 {call.signal, call.value, call.op});
  else
    transfer<Workgroup, inward>(route, call.source + start, call.dest + start, bytes, RS_NONBLOCKING);
  if (call.completion == RS_BLOCKING)
    complete<Workgroup>(RS_DEFAULT_CONTEXT);
  else if (Workgroup::rank() == 0)
    arch::release();
}

template <class T>
__global__ void wait_kernel(const char *name, const void *variable, int comparison, uint64_t bits,
                            rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  wait<Thread>(name, (const T *)variable, comparison, bit_cast<T>((Word<sizeof(T)>)bits));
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
  for (const hipError_t error : {load(quiet_kernel), rs_load_collectives(), rs_load_packets(), rs_load_reductions(),
                                 rs_load_norms(), rs_load_layouts()})
    if (error != hipSuccess) return error;
  return hipSuccess;
}

hipError_t rs_enqueue_atomic(uint32_t errand, void *word, rs_atomic_op op, size_t width, uint64_t operand,
                             uint64_t expected, rs_launch on) {
  return launch(atomic_kernel, 1, 1, on, errand, word, op, width, operand, expected);
}

hipError_t rs_enqueue_transfer(const rs_stream_transfer *transfer, unsigned groups, rs_launch on) {
  rs_stream_transfer last = *transfer;
  if (groups > 1) {
    rs_stream_transfer data = *transfer;
    data.signal = nullptr;
    if (transfer->signal) data.completion = RS_BLOCKING;
    const hipError_t error = launch(transfer_kernel, groups, helper_threads, on, data);
    if (error != hipSuccess || !transfer->signal) return error;
    last.bytes = 0;
  }
  return launch(transfer_kernel, 1, threads_for(last.bytes), on, last);
}

hipError_t rs_enqueue_wait(const char *call, const void *variable, rs_type type, int comparison, uint64_t bits,
                           rs_launch on) {
  // In the order of rs_type.
  const decltype(&wait_kernel<float>) kernels[] = {
      wait_kernel<int8_t>,   wait_kernel<uint8_t>, wait_kernel<int16_t>,  wait_kernel<uint16_t>, wait_kernel<int32_t>,
      wait_kernel<uint32_t>, wait_kernel<int64_t>, wait_kernel<uint64_t>, wait_kernel<float>,    wait_kernel<double>};
  return launch(kernels[type], 1, 1, on, host_name(call), variable, comparison, bits);
}

hipError_t rs_enqueue_quiet(rs_launch on) { return launch(quiet_kernel, 1, 1, on); }

hipError_t rs_enqueue_mark(uint32_t *mark, hipStream_t stream) {
  const rs_device_state no_state = {};
  return launch(mark_kernel, 1, 1, {&no_state, stream, nullptr}, mark);
}

hipError_t rs_enqueue_event(const char *call, const rs_check_event *event, rs_launch on) {
  return launch(event_kernel, 1, 1, on, host_name(call), *event);
}
