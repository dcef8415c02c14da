// Narrow floats are summed in single precision, and averages divided before they are rounded.
#include <shmemx.h>

#include <cmath>

#include "device/calls/harness/script.hpp"

namespace {

enum Side { host, stream, workgroup, sides };
const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD;

template <class T, bool averages>
__global__ void reduce_in_workgroup(T *values, size_t count) {
  if constexpr (averages)
    roc_shmem_avg_reduce_wg(ROC_SHMEM_TEAM_WORLD, values, values, count);
  else
    roc_shmem_sum_reduce_wg(ROC_SHMEM_TEAM_WORLD, values, values, count);
}

template <class T, bool averages>
void reduce(int side, Kind kind, T *values, size_t count) {
  if constexpr (averages) {
    if (side == host && kind == Kind::reduce) roc_shmem_avg_reduce(world, values, values, count);
    if (side == host && kind != Kind::reduce) roc_shmem_avg_reduce_scatter(world, values, values, count);
    if (side == stream && kind == Kind::reduce) roc_shmem_avg_reduce_on_stream(world, values, values, count, nullptr);
    if (side == stream && kind != Kind::reduce)
      roc_shmem_avg_reduce_scatter_on_stream(world, values, values, count, nullptr);
  } else {
    if (side == host && kind == Kind::reduce) roc_shmem_sum_reduce(world, values, values, count);
    if (side == host && kind == Kind::reduce_scatter) roc_shmem_sum_reduce_scatter(world, values, values, count);
    if (side == host && kind == Kind::inscan) roc_shmem_sum_inscan(world, values, values, count);
    if (side == stream && kind == Kind::reduce) roc_shmem_sum_reduce_on_stream(world, values, values, count, nullptr);
    if (side == stream && kind == Kind::reduce_scatter)
      roc_shmem_sum_reduce_scatter_on_stream(world, values, values, count, nullptr);
    if (side == stream && kind == Kind::inscan) roc_shmem_sum_inscan_on_stream(world, values, values, count, nullptr);
  }
  if constexpr (std::is_class_v<T> || averages)
    if (side == workgroup) reduce_in_workgroup<T, averages><<<1, 70>>>(values, count);
  CHECK_HIP(hipDeviceSynchronize());
}

// Every element of a PE's source is `term(pe)`, which the type must hold. A scan is judged on the last PE.
template <class T, bool averages, class Term>
void check(Term term, double expected, double tolerance = 0) {
  const Counts counts = counts_for(sizeof(T));
  for (int side = 0; side < sides - !(std::is_class_v<T> || averages); side++)
    for (const Kind kind : {Kind::reduce, Kind::reduce_scatter, Kind::inscan})
      for (const size_t count : {counts.small, counts.medium, counts.large / 3}) {
        if (kind != Kind::reduce && (side == workgroup || (averages && kind == Kind::inscan))) continue;
        note("%zu bytes, side %d, kind %d, %zu elements", sizeof(T), side, int(kind), count);
        Bytes bytes(count * sizeof(T) * (kind == Kind::reduce_scatter ? job.pes : 1));
        for (size_t at = 0; at < bytes.size(); at += sizeof(T)) write_exact<T>(&bytes[at], Exact<T>(term(job.me)));
        Region values(bytes.size(), side == stream ? Memory::device : Memory::heap);
        values.write(bytes.data());
        reduce<T, averages>(side, kind, reinterpret_cast<T *>(values.bytes()), count);
        bytes = values.read();
        for (size_t i = 0; i < count && (kind != Kind::inscan || job.me == job.pes - 1); i++) {
          const double result = read_exact<T>(&bytes[i * sizeof(T)]);
          CHECK_THAT(std::fabs(result - expected) <= tolerance * expected, "element %zu is %g, not %g", i, result,
                     expected);
        }
      }
}

// Between nodes a large sum is rounded a second time.
bool is_rounded_once() {
  int most = roc_shmem_team_n_pes(ROC_SHMEM_TEAM_SHARED);
  roc_shmem_int_max_reduce(world, &most, &most, 1);
  return most == 1 || most == job.pes;
}

}  // namespace

// Beside 256, a bfloat16 has no room for a one. Ties go to a multiple of four.
CASE(small_terms_are_not_lost) {
  const int exact = 255 + job.pes, rounded = exact % 2 ? (exact + 1) / 4 * 4 : exact;
  check<hip_bfloat16, false>([](int pe) { return pe ? 1 : 256; }, rounded, is_rounded_once() ? 0 : 2.0 / 256);
}

CASE(partial_sums_do_not_overflow) {
  if (job.pes < 3 || !is_rounded_once()) return check<__half, false>([](int pe) { return pe ? 0 : 60000; }, 60000);
  check<__half, false>([](int pe) { return pe < 2 ? 60000 : pe == job.pes - 1 ? -60000 : 0; }, 60000);
}

CASE(averages) {
  const double mean = (job.pes + 1) / 2.0;
  check<float, true>([](int pe) { return pe + 1; }, mean);
  check<double, true>([](int pe) { return pe + 1; }, mean);
  // No sum of two of these fits.
  check<__half, true>([](int pe) { return 49152 + 512 * (pe % 16 + 1); }, 49152 + 512 * mean,
                      is_rounded_once() ? 0 : 0x1p-10);
  check<float, true>([](int pe) { return std::ldexp(16 + pe % 16, 123); }, std::ldexp(15 + mean, 123));
  check<double, true>([](int pe) { return std::ldexp(16 + pe % 16, 1019); }, std::ldexp(15 + mean, 1019));
  check<hip_bfloat16, true>([](int) { return 0x1.8p127; }, 0x1.8p127);
}

CASE(c_has_narrow_types_and_averages) {
  const uint16_t one = 0x3f80, three_halves = 0x3e00;
  std::vector<uint16_t> values = {one, one};
  CHECK_EQUAL(shmemx_bfloat16_avg_reduce(SHMEM_TEAM_WORLD, values.data(), values.data(), 2), 0);
  CHECK(values[0] == one && values[1] == one);
  values.assign(job.pes, job.me ? 0 : three_halves);
  CHECK_EQUAL(shmemx_half_sum_reduce_scatter(SHMEM_TEAM_WORLD, values.data(), values.data(), 1), 0);
  CHECK_EQUAL(values[0], three_halves);
  // Unlike the HIP API's, this broadcast writes the root's dest.
  const Array<uint16_t> dest(1, Memory::device), source(std::vector<uint16_t>{uint16_t(7 + job.me)}, Memory::device);
  CHECK_EQUAL(shmemx_half_broadcast_on_stream(SHMEM_TEAM_WORLD, dest.data(), source.data(), 1, 0, nullptr), 0);
  shmemx_barrier_all_on_stream(nullptr);
  CHECK_HIP(hipDeviceSynchronize());
  dest.expect({7});
  CHECK(shmemx_barrier_on_stream(SHMEM_TEAM_INVALID, nullptr) != 0);
}
