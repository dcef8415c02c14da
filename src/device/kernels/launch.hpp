// How the library launches its own kernels. They are in the namespace rs_kernels, since nvcc cannot tell an unnamed one
// in their files from the library's.
#ifndef RS_KERNELS_LAUNCH_HPP
#define RS_KERNELS_LAUNCH_HPP

#include <roc_shmem/device/core/unit.hpp>

constexpr unsigned helper_threads = 256;

inline unsigned threads_for(size_t bytes) { return bytes > 4096 ? helper_threads : 64; }

inline const char *host_name(const char *call) { return (const char *)((uintptr_t)call | RS_HOST_NAME_TAG); }

// Whether this helper kernel is to do the errand's work. Another of its workgroups may have claimed it already.
static RS_DEVICE bool claim_errand(uint32_t number) {
  using namespace rocshmem::detail;
  const uint32_t own = number + RS_HELPER_KERNEL;
  const uint32_t found = arch::compare_swap<arch::device>(&device::state.counters->errand_claim, number, own);
  if (found == number) arch::store(&device::state.mailbox->errand.claim, own);
  return found == number || found == own;
}

// Unlike <<<>>>, this returns its own error, not one that the program left behind.
template <class... Parameters>
hipError_t launch(void (*kernel)(Parameters...), unsigned groups, unsigned threads, hipStream_t stream,
                  std::decay_t<Parameters>... arguments) {
  void *addresses[] = {&arguments..., nullptr};
  return rocshmem::detail::arch::launch(kernel, dim3(groups), dim3(threads), addresses, 0, stream);
}

#endif
