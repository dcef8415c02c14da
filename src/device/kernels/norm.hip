// A sum over a team, a residual add and an RMSNorm in one launch. The sums go to dest, and are replaced there row by
// row.
#define RS_IS_LIBRARY_UNIT true
#include <math.h>

#include "collective.hpp"
#include "elements.hpp"
#include "packets.hpp"

namespace rs_kernels {
namespace {

constexpr unsigned columns = 16, shared_bytes = (collective_threads + columns) * sizeof(float);

// Of a value from each of `collective_threads`. The order is fixed, so that every GPU gets the same bits.
RS_DEVICE float workgroup_sum(float value) {
  extern __shared__ float values[];
  float *totals = values + collective_threads;
  values[FlatGroup::rank()] = value;
  FlatGroup::sync();
  if (FlatGroup::rank() < columns) {
    float total = 0;
    for (unsigned i = FlatGroup::rank(); i < collective_threads; i += columns) total += values[i];
    totals[FlatGroup::rank()] = total;
  }
  FlatGroup::sync();
  float sum = 0;
  for (unsigned i = 0; i < columns; i++) sum += totals[i];
  return sum;
}

// The sum has been rounded to T. The residual is added to that in single precision, and the result is normalized
// unrounded. A thread reads a vector for the last time before it writes it, so the buffers may be in place.
template <class T>
RS_DEVICE void normalize(const rs_norm &norm, const void *sums, size_t row) {
  const unsigned bytes = (unsigned)norm.row_length * sizeof(T), step = collective_threads * sizeof(Vector);
  const size_t start = row * bytes;
  const auto added = [&](unsigned offset) RS_INLINED {
    Elements<T> sum((const char *)sums + start + offset);
    const Elements<T> residual((const char *)norm.residual + start + offset);
    RS_UNROLL(8)
    for (unsigned i = 0; i < sum.count; i++) sum.at[i] += residual.at[i];
    return sum;
  };
  float squares = 0;
  RS_UNROLL(2)
  for (unsigned offset = FlatGroup::rank() * sizeof(Vector); offset < bytes; offset += step)
    for (const float value : added(offset).at) squares = fmaf(value, value, squares);
  const float scale = 1 / sqrtf(workgroup_sum(squares) / (float)norm.row_length + norm.epsilon);
  RS_UNROLL(1)
  for (unsigned offset = FlatGroup::rank() * sizeof(Vector); offset < bytes; offset += step) {
    const Elements<T> weight((const char *)norm.weight + offset);
    Elements<T> value = added(offset);
    value.write((char *)norm.residual_dest + start + offset);
    RS_UNROLL(8)
    for (unsigned i = 0; i < value.count; i++) value.at[i] = value.at[i] * scale * weight.at[i];
    value.write((char *)norm.dest + start + offset);
  }
}

// A channel's pieces are no whole rows. So the workgroups wait until all channels are done, and then draw rows. A
// channel is the first workgroup's, which starts first, or has been drawn by one that is resident.
template <class T>
struct NormGroup : LaunchedGroup {
  const char *name;
  const rs_norm &norm;

  RS_DEVICE unsigned channel_after(Team team, unsigned number) const {
    // Pairs with the acquire in `leave`.
    release_for<Workgroup>();
    if (FlatGroup::rank() == 0) arch::fetch_add<arch::device>(&turn_of(team)->finished_channels, 1u);
    return LaunchedGroup::channel_after(team, number);
  }

  // A sum with no channels is the first workgroup's alone.
  RS_DEVICE void leave(Team team, unsigned channels) const {
    constexpr unsigned rows_drawn = 4;
    if (FlatGroup::rank() == 0)
      await({name, RS_REPORT_TEAM_WAIT, nullptr, team.index()}, [&](uint64_t &seen) {
        seen = arch::load(&team.entry()->last.epoch);
        return arch::load<arch::device>(&turn_of(team)->finished_channels) == channels;
      });
    acquire_for<Workgroup>();
    RS_UNROLL(1)
    for (size_t row = 0; channels || index == 0; row++) {
      if (row % rows_drawn == 0) row = (size_t)draw(&turn_of(team)->dealt_rows) * rows_drawn;
      if (row >= norm.rows) break;
      normalize<T>(norm, norm.dest, row);
    }
    give_place();
  }
};

}  // namespace

template <class T>
__global__ void __launch_bounds__(collective_threads)
    norm_kernel(const char *name, rs_collective sum, rs_norm norm, unsigned most_extra, rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  const Summing<T> math;
  sum.kind = RS_NORM, sum.dest = arch::global(sum.dest), sum.source = arch::global(sum.source);
  if (Team(sum.team).size() > 1)
    return Collective<Workgroup, RS_REDUCE, Summing<T>>(name, sum, math)
        .run(NormGroup<T>{{{Workgroup::number(), Workgroup::count()}, most_extra}, name, norm});
  RS_UNROLL(1)
  for (size_t row = Workgroup::number(); row < norm.rows; row += Workgroup::count())
    normalize<T>(norm, norm.source, row);
}

// Each piece is a row, so a workgroup needs nothing of the others.
template <class T>
__global__ void __launch_bounds__(collective_threads)
    packet_norm_kernel(PacketCall call, rs_norm norm, rs_device_state job_state) {
  arch::keep_last_argument(job_state);
  run_packets<RS_REDUCE, 0>(call, Summing<T>());
  FlatGroup::sync();
  RS_UNROLL(1)
  for (size_t row = call.first_piece(); row < lesser<size_t>(call.end_piece(), norm.rows); row++)
    normalize<T>(norm, norm.dest, row);
}

static Packing pack_rows(const rs_packet_plan &plan, const rs_collective &sum, const rs_norm &norm) {
  Packing packing = pack(plan, RS_REDUCE, sum);
  if (!packing.pieces || !norm.rows) return packing;
  packing.pieces = (uint32_t)norm.rows;
  packing.piece = packing.span = (uint32_t)(norm.row_length * sum.size);
  if (packing.is_divided)
    packing.stride = packing.piece = divide_up(packing.span, (uint32_t)plan.size * word_bytes) * word_bytes;
  return packing.pieces * packing.piece <= plan.most_bytes ? packing : Packing{};
}

template <class T>
static hipError_t launch_norm(Summing<T>, const char *name, const rs_collective &sum, const rs_norm &norm,
                              rs_groups groups, rs_launch on) {
  const Packing packing = pack_rows(*groups.packets, sum, norm);
  if (!packing.pieces)
    return launch_sharing(shared_bytes, norm_kernel<T>, groups.launched, collective_threads, on, name, sum, norm,
                          groups.most_extra);
  const PacketCall call = packet_call(name, sum, terms_of(RS_REDUCE, sum), packing, groups, on);
  return launch_sharing(shared_bytes, packet_norm_kernel<T>, call.groups, collective_threads, on, call, norm);
}

}  // namespace rs_kernels
using namespace rs_kernels;

hipError_t rs_load_norms() { return load(packet_norm_kernel<float>); }

hipError_t rs_enqueue_norm(const char *call, const rs_collective *sum, const rs_norm *norm, rs_groups groups,
                           rs_launch on) {
  return with_model_type(
      norm->type, [&](auto math) { return launch_norm(math, call, *sum, *norm, groups, on); },
      [] { return hipErrorInvalidValue; });
}
