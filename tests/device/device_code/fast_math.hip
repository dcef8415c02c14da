// Minima and maxima of NaNs and zeros, in a program built with -ffast-math. So it handles its values only as bits.
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

#include <roc_shmem/roc_shmem.hpp>
#include <vector>

#include "support/check_hip.hpp"

using namespace rocshmem;

namespace {

template <class T>
__global__ void find_extremes(T *least, T *most, const T *values, size_t count) {
  roc_shmem_min_reduce_wg(ROC_SHMEM_TEAM_WORLD, least, values, count);
  roc_shmem_max_reduce_wg(ROC_SHMEM_TEAM_WORLD, most, values, count);
}

template <class T, class Bits>
void check(Bits infinity, Bits one, Bits quiet_nan) {
  const Bits sign = Bits(Bits{1} << (8 * sizeof(Bits) - 1)), minus_one = sign | one, minus_infinity = sign | infinity;
  const struct {
    Bits odd, rest, least, most;  // each PE in turn holds the odd one
  } rows[] = {{quiet_nan, one, quiet_nan, quiet_nan},
              {Bits(minus_infinity + 1), infinity, quiet_nan, quiet_nan},
              {Bits(quiet_nan + 1), Bits(sign | quiet_nan), quiet_nan, quiet_nan},
              {sign, 0, sign, 0},
              {0, sign, sign, 0},
              {minus_infinity, minus_one, minus_infinity, minus_one},
              {infinity, one, one, infinity}};
  const int me = roc_shmem_my_pe(), pes = roc_shmem_n_pes();
  std::vector<Bits> mine;
  for (const auto &row : rows) {
    for (int pe = 0; pe < pes; pe++) mine.push_back(pe == me ? row.odd : row.rest);
  }
  const size_t count = mine.size();
  T *values = static_cast<T *>(roc_shmem_malloc(3 * count * sizeof(T))), *least = values + count, *most = least + count;
  copy_now(values, mine.data(), count * sizeof(T));

  enum { in_a_kernel, on_a_stream, on_the_host };
  for (int where : {in_a_kernel, on_a_stream, on_the_host}) {
    std::vector<Bits> results(2 * count, one + 1);
    copy_now(least, results.data(), 2 * count * sizeof(T));
    roc_shmem_barrier_all();
    if (where == in_a_kernel) {
      find_extremes<<<1, 8>>>(least, most, values, count);
    } else if (where == on_a_stream) {
      roc_shmem_min_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, least, values, count, nullptr);
      roc_shmem_max_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, most, values, count, nullptr);
    } else {
      roc_shmem_min_reduce(ROC_SHMEM_TEAM_WORLD, least, values, count);
      roc_shmem_max_reduce(ROC_SHMEM_TEAM_WORLD, most, values, count);
    }
    CHECK_HIP(hipDeviceSynchronize());
    copy_now(results.data(), least, 2 * count * sizeof(T));
    for (size_t i = 0; i < count; i++) {
      CHECK_THAT(results[i] == rows[i / pes].least && results[count + i] == rows[i / pes].most,
                 "caller %d, %zu bytes, element %zu: %#llx and %#llx", where, sizeof(T), i,
                 (unsigned long long)results[i], (unsigned long long)results[count + i]);
    }
  }
  roc_shmem_free(values);
}

}  // namespace

int main() {
  roc_shmem_init();
  check<float, uint32_t>(0x7f800000, 0x3f800000, 0x7fc00000);
  check<double, uint64_t>(0x7ff0000000000000, 0x3ff0000000000000, 0x7ff8000000000000);
  check<__half, uint16_t>(0x7c00, 0x3c00, 0x7e00);
  check<hip_bfloat16, uint16_t>(0x7f80, 0x3f80, 0x7fc0);
  roc_shmem_finalize();
  return 0;
}
