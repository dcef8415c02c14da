// Collectives and transfers that must end a job of two, in code built without checks. Each case is a job of its own.
#include "device/calls/harness/harness.hpp"

namespace {

constexpr size_t large = 20000;

template <class Call>
__global__ void in_workgroup(Call call, int *values, int me) {
  call(ROC_SHMEM_TEAM_WORLD, values, me);
}

template <class Call>
void must_end(Call call) {
  const Array<int> values(3 * large);
  call(values.data());
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_barrier_all();
  CHECK_THAT(false, "%s", "the job went on");
}

}  // namespace

// Both bodies have `world`, `x` and `me`.
#define IN_KERNEL(name, ...)                                                                                     \
  struct name##_call {                                                                                           \
    __device__ void operator()([[maybe_unused]] roc_shmem_team_t world, int *x, [[maybe_unused]] int me) const { \
      __VA_ARGS__;                                                                                               \
    }                                                                                                            \
  };                                                                                                             \
  CASE(name) {                                                                                                   \
    must_end([](int *x) { in_workgroup<<<1, 8>>>(name##_call(), x, job.me); });                                  \
  }
#define ON_HOST_THREAD(name, ...)                          \
  CASE(name) {                                             \
    must_end([](int *x) {                                  \
      const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD; \
      [[maybe_unused]] const int me = job.me;              \
      __VA_ARGS__;                                         \
    });                                                    \
  }

// clang-format off
IN_KERNEL(kernel_counts_differ, roc_shmem_int_sum_reduce_wg(world, x, x, 3 + me))
IN_KERNEL(kernel_strides_differ, roc_shmem_int_alltoalls_wg(world, x, x + large, 1 + me, 1, 4))
IN_KERNEL(kernel_count_is_negative, roc_shmem_int_fcollect_wg(world, x, x + large, size_t(-1)))
IN_KERNEL(kernel_broadcast_count_is_huge, roc_shmem_int_broadcast_wg(world, x, x, size_t{1} << 37, 0))
IN_KERNEL(kernel_strides_overlap, roc_shmem_int_iput_wg(x + 2, x, 2, 2, 50, me))
IN_KERNEL(kernel_owes_a_signal, if (me) roc_shmem_signal_wait_until_wg((uint64_t *)x, ROC_SHMEM_CMP_EQ, 1);
          else roc_shmem_put_layout_signal_wg(x + 4, 1, roc_shmem_layout_of<int>(), x + 8, 2, roc_shmem_layout_of<int>(), (uint64_t *)x, 1, ROC_SHMEM_SIGNAL_SET, 1))
ON_HOST_THREAD(stream_operators_differ, (me ? roc_shmem_int_sum_reduce_on_stream(world, x, x, 4, nullptr) : roc_shmem_int_max_reduce_on_stream(world, x, x, 4, nullptr)))
ON_HOST_THREAD(stream_small_meets_large, roc_shmem_int_sum_reduce_on_stream(world, x, x, me ? 4 : large, nullptr))
ON_HOST_THREAD(stream_collect_overlaps, roc_shmem_int_collect_on_stream(world, x, x, large >> !me, nullptr))
ON_HOST_THREAD(stream_collect_overruns, roc_shmem_int_collect_on_stream(world, x + large + large / 2, x, large, nullptr))
ON_HOST_THREAD(stream_count_is_huge, int *own; CHECK_HIP(hipMalloc(&own, 64)); (void)x;
               roc_shmem_int_sum_reduce_on_stream(world, own, own, size_t{1} << 37, nullptr))
ON_HOST_THREAD(stream_of_another_gpu, CHECK_HIP(hipSetDevice(1 - me)); roc_shmem_int_sum_reduce_on_stream(world, x, x, 1, nullptr))
// clang-format on
