// The host's C++ compiler gets the same forms, with neither 16-bit float's header included.
#include <functional>
#include <roc_shmem/roc_shmem.hpp>

using namespace rocshmem;

static_assert(std::is_same_v<decltype(roc_shmem_float_put), void(float *, const float *, size_t, int)>);
static_assert(std::is_same_v<decltype(roc_shmem_half_put((__half *)nullptr, nullptr, 0, 0)), void>);

int next_pe_by_host_compiler() {
  const auto &my_pe = roc_shmem_my_pe;
  const auto n_pes = &roc_shmem_n_pes;

  void (*const fence)() = roc_shmem_fence;
  void (*const fence_to)(int) = &roc_shmem_fence;
  const std::function<void()> wrapped = roc_shmem_fence;
  fence();
  fence_to(0);
  wrapped();
  return (my_pe() + 1) % n_pes();
}
