// Stream-ordered barriers and small collectives of a clique.
#define RS_IS_LIBRARY_UNIT true
#include <roc_shmem/device/rma/ordering.hpp>

#include "packets.hpp"

namespace rs_kernels {

template <rs_collective_kind kind, class Math, int members>
__global__ void __launch_bounds__(collective_threads)
    packet_kernel(PacketCall call, Math math, rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  if constexpr (kind == RS_SYNC) {
    if (math.completes_requests) complete_requests(RS_DEFAULT_CONTEXT);
    arch::release();
  }
  run_packets<kind, members>(call, math);
  if (kind == RS_SYNC) arch::acquire();
}

// A barrier is one thread's, and has this in place of arithmetic.
struct Meeting {
  bool completes_requests;
};

template <rs_collective_kind kind, int members = 0, class Math>
static hipError_t launch_packets(const PacketCall &call, Math math, rs_launch on) {
  const unsigned threads =
      kind == RS_SYNC ? 1 : lesser(divide_up(call.packing.piece, 64 * word_bytes) * 64, collective_threads);
  return launch(packet_kernel<kind, Math, members>, call.groups, threads, on, call, math);
}

// Takes a lean kernel if there is one for the call, and otherwise computes with `general`.
template <rs_collective_kind kind, class Math, class General>
static hipError_t launch_leanest(const PacketCall &call, Math math, General general, rs_launch on) {
  const Packing &packing = call.packing;
  const bool has_parts = packing.stride || kind == RS_ALLTOALL;
  const bool is_lean = call.pieces_each == 1 && packing.piece <= collective_threads * word_bytes &&
                       !(has_parts && packing.bytes % word_bytes);
  switch (is_lean ? call.plan.size : 0) {
    case 2: return launch_packets<kind, 2>(call, math, on);
    case 4: return launch_packets<kind, 4>(call, math, on);
    case 8: return launch_packets<kind, 8>(call, math, on);
    default: return launch_packets<kind>(call, general, on);
  }
}

// A Packing says all that differs between the two reductions, between the two broadcasts, and between the other two.
static hipError_t launch_for(const rs_collective &collective, const PacketCall &call, rs_launch on) {
  const Meeting meeting = {collective.kind == RS_BARRIER && on.job_state->uses_proxy};
  if (collective.kind <= RS_BARRIER) return launch_leanest<RS_SYNC>(call, meeting, meeting, on);
  if (is_broadcast(collective.kind)) return launch_leanest<RS_BROADCAST>(call, Moving(), Moving(), on);
  if (collective.kind < RS_REDUCE) return launch_leanest<RS_ALLTOALL>(call, Moving(), Moving(), on);
  const AnyArithmetic<false> any = {collective.type, collective.detail};
  const auto reduce = [&](auto math) { return launch_leanest<RS_REDUCE>(call, math, any, on); };
  return with_model_type(collective.detail == RS_OP_SUM ? collective.type : RS_BYTES, reduce,
                         [&] { return reduce(any); });
}

}  // namespace rs_kernels
using namespace rs_kernels;

hipError_t rs_load_packets() { return load(packet_kernel<RS_SYNC, Meeting, 0>); }

hipError_t rs_packet_occupancy(int *groups) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(
      groups, (const void *)packet_kernel<RS_REDUCE, AnyArithmetic<false>, 0>, collective_threads, 0);
}

bool rs_try_packets(const char *call, const rs_collective *collective, rs_groups groups, rs_launch on,
                    hipError_t *error) {
  const rs_collective_kind kind = collective->kind;
  const Packing packing = is_regular(kind) ? pack(*groups.packets, kind, *collective) : Packing{};
  if (!packing.pieces) return false;
  const Terms terms = kind <= RS_BARRIER ? Terms() : terms_of(kind, *collective);
  *error = launch_for(*collective, packet_call(call, *collective, terms, packing, groups, on), on);
  return true;
}
