// Buffers that overlap and still give the right result. Those that cannot are in the suite `refusals`.
#include <numeric>

#include "device/calls/harness/harness.hpp"

namespace {

std::vector<int> counting(size_t count, int first = 0) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// `move(dest, source, count)` must act as memmove does, in either direction.
template <class Move>
void check_shifts(size_t count, Move move) {
  for (const auto &[to, from] : {std::pair{3, 0}, {0, 3}, {2, 2}}) {
    note("%zu elements from %d to %d", count, from, to);
    std::vector<int> expected = counting(count + 3);
    const Array<int> values(expected);
    move(values + to, values + from, count);
    memmove(&expected[to], &expected[from], count * sizeof(int));
    values.expect(expected);
  }
}

template <Scope S>
struct Shift {
  int *dest, *source;
  size_t count;
  int pe;
  bool puts;

  ANYWHERE void operator()(Caller<S> self) const {
    if (self.index != 0) return;
    if (puts)
      SCOPED(roc_shmem_int_put, dest, source, count, pe);
    else
      SCOPED(roc_shmem_int_get, dest, source, count, pe);
    roc_shmem_quiet();
  }
};

__global__ void copy_evens_to_odds(int *values, size_t pairs) {
  roc_shmem_int_iput_wg(values + 1, values, 2, 2, pairs, roc_shmem_my_pe());
  roc_shmem_quiet_wg();
}

}  // namespace

CASE_AT_EACH_SCOPE(a_transfer_to_oneself_may_overlap) {
  for (const bool puts : {true, false})
    check_shifts(1000, [&](int *dest, int *source, size_t count) {
      run<S>(Shift<S>{dest, source, count, job.me, puts});
    });
}

CASE(a_stream_transfer_to_oneself_may_overlap) {
  check_shifts(job.small ? 1000 : 40000, [](int *dest, int *source, size_t count) {
    roc_shmem_int_put_on_stream(dest, source, count, job.me, nullptr);
    CHECK_HIP(hipDeviceSynchronize());
  });
}

CASE(strided_buffers_may_interleave) {
  const Array<int> values(counting(6));
  copy_evens_to_odds<<<1, 8>>>(values.data(), 3);
  values.expect({0, 0, 2, 2, 4, 4});
}

CASE(a_collect_may_be_in_place) {
  const int unit = job.small ? 10 : 3000;
  const auto before = [&](int pe) { return unit * pe * (pe + 1) / 2; };
  std::vector<int> own(before(job.pes), -1);
  std::iota(own.begin() + before(job.me), own.begin() + before(job.me + 1), before(job.me));
  const Array<int> values(own);
  roc_shmem_int_collect_on_stream(ROC_SHMEM_TEAM_WORLD, values, values + before(job.me), unit * (job.me + 1), nullptr);
  values.expect(counting(own.size()));
}
