// Stream-ordered barriers, and the collectives that only move data.
#define RS_IS_LIBRARY_UNIT true
#include "collective.hpp"

namespace rs_kernels {

__global__ void barrier_kernel(const char *name, rs_team_handle team, rs_collective_kind kind,
                               rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  barrier<Workgroup>(name, default_context(), team, kind);
}

}  // namespace rs_kernels
using namespace rs_kernels;

hipError_t rs_load_collectives() { return load(barrier_kernel); }

hipError_t rs_enqueue_collective(const char *call, const rs_collective *collective, const rs_norm *norm,
                                 rs_groups groups, rs_launch on) {
  const char *name = host_name(call);
  if (norm) return rs_enqueue_norm(name, collective, norm, groups, on);
  if (hipError_t error; rs_try_packets(name, collective, groups, on, &error)) return error;
#define RS_MOVE(kind) \
  case kind: return launch_collective<kind>(name, *collective, Moving(), groups, on)
  switch (collective->kind) {
    case RS_SYNC:
    case RS_BARRIER:
      return launch(barrier_kernel, 1, 32, on, name, collective->team, collective->kind);
      RS_MOVE(RS_BROADCAST);
      RS_MOVE(RS_BROADCAST_TO_OTHERS);
      RS_MOVE(RS_COLLECT);
      RS_MOVE(RS_FCOLLECT);
      RS_MOVE(RS_ALLTOALL);
      RS_MOVE(RS_ALLTOALLV);
    default: return rs_enqueue_reduction(name, collective, groups, on);
  }
}
