// The helper kernel for transfers with layouts.
#define RS_IS_LIBRARY_UNIT true
#include <roc_shmem/device/rma/layouts.hpp>
#include <roc_shmem/device/rma/ordering.hpp>

#include "kernels.h"
#include "launch.hpp"

using namespace rocshmem::detail;
using namespace rocshmem::detail::device;

namespace rs_kernels {

__global__ void __launch_bounds__(helper_threads)
    layout_kernel(rs_layout_transfer call, bool is_helper, uint32_t errand, rs_device_state job_state) {
  arch::keep_last_argument(job_state);

  if (is_helper && !Workgroup::share(Workgroup::rank() == 0 && claim_errand(errand))) return;
  const rs_view remote = rs_view_of(call.remote_items), local = rs_view_of(call.local_items);
  call.is_attached = false;
  move_stretch<Workgroup>({call.pe, RS_DEFAULT_CONTEXT, false}, call, remote, local,
                          Stretch{0, rs_node_size(&remote.top)}.part(blockIdx.x, gridDim.x));
  complete<Workgroup>(RS_DEFAULT_CONTEXT);
}

}  // namespace rs_kernels
using namespace rs_kernels;

hipError_t rs_load_layouts() { return load(layout_kernel); }

hipError_t rs_enqueue_layout_transfer(const uint32_t *errand, const rs_layout_transfer *transfer, unsigned groups,
                                      rs_launch on) {
  return launch(layout_kernel, groups, helper_threads, on, *transfer, errand != nullptr, errand ? *errand : 0u);
}
