// How the library launches its own kernels. They are in the namespace rs_kernels, since nvcc cannot tell an unnamed one
// in their files from the library's.
#ifndef RS_KERNELS_LAUNCH_HPP
#define RS_KERNELS_LAUNCH_HPP

#include <roc_shmem/device/core/unit.hpp>

#include "kernels.h"

constexpr unsigned helper_threads = 256;
// A wavefront for each GPU of a node.
constexpr unsigned collective_threads = 512;

inline unsigned threads_for(size_t bytes) { return bytes > 4096 ? helper_threads : 64; }

inline const char *host_name(const char *call) { return (const char *)((uintptr_t)call | RS_HOST_NAME_TAG); }

// Whether this helper kernel is to do the errand's work. Another of its workgroups may have claimed it already.
static RS_DEVICE bool claim_errand(uint32_t number) {
  using namespace rocshmem::detail;
  const uint32_t own = number + RS_HELPER_KERNEL;
  const uint32_t found = arch::compare_swap<arch::device>(&state.counters->errand_claim, number, own);
  if (found == number) arch::store(&state.mailbox->errand.claim, own);
  return found == number || found == own;
}

// The kernel takes the arguments, and then the state. Unlike <<<>>>, this returns its own error, not one that the
// program left behind.
template <class... Parameters, class... Arguments>
hipError_t launch_sharing(size_t shared_bytes, void (*kernel)(Parameters...), unsigned groups, unsigned threads,
                          rs_launch on, const Arguments &...arguments) {
  static_assert(std::is_same<void(Parameters...), void(Arguments..., rs_device_state)>::value);
  void *addresses[] = {(void *)&arguments..., (void *)on.job_state};
  return rocshmem::detail::arch::launch(kernel, dim3(groups), dim3(threads), addresses, shared_bytes, on.stream,
                                        on.end);
}
template <class Kernel, class... Arguments>
hipError_t launch(Kernel *kernel, unsigned groups, unsigned threads, rs_launch on, const Arguments &...arguments) {
  return launch_sharing(0, kernel, groups, threads, on, arguments...);
}

// Loads the code of the kernel's whole file.
template <class Kernel>
hipError_t load(Kernel *kernel) {
  int groups;
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, (const void *)kernel, 64, 0);
}

#endif
