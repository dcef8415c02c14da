// Stream-ordered reductions and scans.
#define RS_IS_LIBRARY_UNIT true
#include "collective.hpp"

using namespace rs_kernels;

hipError_t rs_enqueue_reduction(const char *call, const rs_collective *collective, rs_groups groups, rs_launch on) {
  const AnyArithmetic<false> math = {collective->type, collective->detail};
  switch (collective->kind) {
    case RS_REDUCE: return launch_collective<RS_REDUCE>(call, *collective, math, groups, on);
    case RS_REDUCE_SCATTER: return launch_collective<RS_REDUCE_SCATTER>(call, *collective, math, groups, on);
    // The kernel tells the two scans apart.
    default:
      return launch_collective<RS_INSCAN>(call, *collective, AnyArithmetic<true>{math.type, math.op}, groups, on);
  }
}

// This comes last: clang 15 emits no handle for a kernel that is first named while a parameter's type is incomplete.
hipError_t rs_load_reductions() { return load(collective_kernel<RS_REDUCE, AnyArithmetic<false>>); }
