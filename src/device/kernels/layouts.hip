// The helper kernel for transfers with layouts.
#define RS_IS_LIBRARY_UNIT true
#include <roc_shmem/device/rma/layouts.hpp>

#include "kernels.h"
#include "known_path.hpp"
#include "launch.hpp"

using namespace rocshmem::detail;
using namespace rocshmem::detail::device;

namespace rs_kernels {

__global__ void __launch_bounds__(helper_threads)
    layout_kernel(const char *name, rs_stream_layout call, bool is_helper, uint32_t errand, rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  if (is_helper && !Workgroup::share(Workgroup::rank() == 0 && claim_errand(errand))) return;
  if (is_stale(name, call.ways)) return;
  const Side remote = {call.remote, rs_view_of(call.remote_items)}, local = {call.local, rs_view_of(call.local_items)};
  const KnownPath path = {call.ways};
  move_stretch<Workgroup>(path, path.for_data(), call.is_put, RS_NONBLOCKING, remote, local,
                          Stretch{0, rs_node_size(&remote.view.top)}.part(blockIdx.x, gridDim.x));
  conclude(call.ways, call.ending);
}

}  // namespace rs_kernels
using namespace rs_kernels;

hipError_t rs_load_layouts() { return load(layout_kernel); }

hipError_t rs_enqueue_layout_transfer(const char *call, const uint32_t *errand, const rs_stream_layout *transfer,
                                      unsigned groups, rs_launch on) {
  return launch(layout_kernel, groups, helper_threads, on, host_name(call), *transfer, errand != nullptr,
                errand ? *errand : 0u);
}
