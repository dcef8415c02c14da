// The all-reduce of floats on a stream and in a graph, beside the kernels of floor.hpp; and the one that is fused with
// a norm, beside a sum that is followed by a norm kernel. Sizes go up to BENCH_BYTES, by default 16 MiB.
#include <algorithm>
#include <cmath>
#include <roc_shmem/roc_shmem.hpp>
#include <string>
#include <vector>

#include "floor.hpp"
#include "measure.h"

using namespace rocshmem;

#define REQUIRE_HIP(call) require((call) == hipSuccess, #call)

namespace {

constexpr size_t KiB = 1024, MiB = KiB * KiB;
constexpr unsigned row_length = 4096, norm_threads = 256;
constexpr float epsilon = 1e-5f;

int me, pes;
float *source, *dest, *residual, *residual_dest, *weight;
by_hand::Peers peers;
hipStream_t stream;

double share(double value) {
  double mine = me == 0 ? value : 0;
  roc_shmem_double_sum_reduce(ROC_SHMEM_TEAM_WORLD, &value, &mine, 1);
  return value;
}

// A kernel asks for the pointers, because the host gets none to memory that the CPU cannot reach.
__global__ void find_peers(by_hand::Peers *found) {
  const int pe = (int)threadIdx.x;
  found->sources[pe] = (const float *)roc_shmem_ptr(found->source, pe);
  found->dests[pe] = (float *)roc_shmem_ptr(found->dest, pe);
  found->mailboxes[pe] = (by_hand::Mailbox *)roc_shmem_ptr(found->mailbox, pe);
}

// Returns whether the kernels of floor.hpp can run.
bool connect_floor() {
  if (!by_hand::serves(pes)) return false;
  peers = {(unsigned)me, {}, {}, {}, source, dest, (by_hand::Mailbox *)roc_shmem_calloc(1, sizeof(by_hand::Mailbox))};
  require(peers.mailbox, "the heap has room for the mailbox");
  by_hand::Peers *found;
  REQUIRE_HIP(hipHostMalloc((void **)&found, sizeof *found, hipHostMallocCoherent));
  *found = peers;
  find_peers<<<1, pes, 0, stream>>>(found);
  REQUIRE_HIP(hipStreamSynchronize(stream));
  peers = *found;
  REQUIRE_HIP(hipHostFree(found));
  int is_here = std::count(peers.mailboxes, peers.mailboxes + pes, nullptr) == 0, is_everywhere;
  roc_shmem_int_min_reduce(ROC_SHMEM_TEAM_WORLD, &is_everywhere, &is_here, 1);
  return is_everywhere;
}

// Each workgroup takes one row, and keeps it in registers.
__global__ void __launch_bounds__(norm_threads)
    add_and_normalize(float4 *sums, float4 *added, const float4 *residuals, const float4 *weights) {
  constexpr unsigned each = row_length / 4 / norm_threads;
  __shared__ float squares[norm_threads];
  const size_t start = (size_t)blockIdx.x * (row_length / 4) + threadIdx.x;
  float4 values[each];
  float square = 0;
  for (unsigned i = 0; i < each; i++) {
    const float4 sum = sums[start + i * norm_threads], old = residuals[start + i * norm_threads];
    const float4 value = values[i] = {sum.x + old.x, sum.y + old.y, sum.z + old.z, sum.w + old.w};
    square += value.x * value.x + value.y * value.y + value.z * value.z + value.w * value.w;
  }
  squares[threadIdx.x] = square;
  for (unsigned width = norm_threads / 4; width; width /= 4) {
    __syncthreads();
    for (unsigned i = 1; i < 4 && threadIdx.x < width; i++) squares[threadIdx.x] += squares[threadIdx.x + i * width];
  }
  __syncthreads();
  const float scale = 1 / sqrtf(squares[0] / row_length + epsilon);
  for (unsigned i = 0; i < each; i++) {
    const float4 value = values[i], by = weights[threadIdx.x + i * norm_threads];
    added[start + i * norm_threads] = value;
    sums[start + i * norm_threads] = {value.x * scale * by.x, value.y * scale * by.y, value.z * scale * by.z,
                                      value.w * scale * by.w};
  }
}

size_t rows_in(size_t bytes) { return bytes / sizeof(float) / row_length; }

void sum(size_t bytes) {
  roc_shmem_float_sum_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, dest, source, bytes / sizeof(float), stream);
}
void direct_whole(size_t bytes) { by_hand::enqueue_direct<false>(peers, pes, bytes, stream); }
void direct_parts(size_t bytes) { by_hand::enqueue_direct<true>(peers, pes, bytes, stream); }
void one_hop(size_t bytes) { by_hand::enqueue_packets<1>(peers, pes, bytes, stream); }
void two_hops(size_t bytes) { by_hand::enqueue_packets<2>(peers, pes, bytes, stream); }
void fused_norm(size_t bytes) {
  roc_shmem_float_sum_reduce_rmsnorm_on_stream(ROC_SHMEM_TEAM_WORLD, dest, residual_dest, source, residual, weight,
                                               rows_in(bytes), row_length, epsilon, stream);
}
void separate_norm(size_t bytes) {
  sum(bytes);
  add_and_normalize<<<(unsigned)rows_in(bytes), norm_threads, 0, stream>>>(
      (float4 *)dest, (float4 *)residual_dest, (const float4 *)residual, (const float4 *)weight);
}

struct Method {
  const char *name;
  void (*enqueue)(size_t bytes);
  size_t least_bytes, most_bytes;
  enum { library, floor, norm } kind;
};
constexpr Method methods[] = {
    {"roc_shmem", sum, 0, SIZE_MAX, Method::library},
    {"direct_whole", direct_whole, 0, 256 * KiB, Method::floor},
    {"direct_parts", direct_parts, 16 * KiB, SIZE_MAX, Method::floor},
    {"one_hop", one_hop, 0, 256 * KiB, Method::floor},
    {"two_hops", two_hops, 16 * KiB, MiB, Method::floor},
    {"roc_shmem", fused_norm, row_length * sizeof(float), SIZE_MAX, Method::norm},
    {"two_kernels", separate_norm, row_length * sizeof(float), SIZE_MAX, Method::norm},
};
static_assert(MiB / 2 <= by_hand::most_pairs * sizeof(float2), "a hop between two PEs must fit an inbox");

// Small whole numbers, whose sums are exact in any order.
float term_at(size_t i, unsigned salt) { return float((i + salt) % 251 + 1); }
float residual_at(size_t i) { return float(i % 97); }
float weight_at(size_t i) { return float(i % 7 + 1); }

template <class Value>
void fill(float *array, size_t count, Value value) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; i++) values[i] = value(i);
  REQUIRE_HIP(hipMemcpyAsync(array, values.data(), count * sizeof(float), hipMemcpyDefault, stream));
  REQUIRE_HIP(hipStreamSynchronize(stream));
}

std::vector<float> contents(const float *array, size_t count) {
  std::vector<float> values(count);
  REQUIRE_HIP(hipMemcpy(values.data(), array, count * sizeof(float), hipMemcpyDefault));
  return values;
}

struct Row {
  Method method;
  size_t bytes;
  double eager_time;
} current;
hipGraphExec_t graph;

void run_eagerly(size_t bytes, long operations) {
  for (long i = 0; i < operations; i++) current.method.enqueue(bytes);
  REQUIRE_HIP(hipGetLastError());
  REQUIRE_HIP(hipStreamSynchronize(stream));
}

void run_graph(size_t, long launches) {
  for (long i = 0; i < launches; i++) REQUIRE_HIP(hipGraphLaunch(graph, stream));
  REQUIRE_HIP(hipStreamSynchronize(stream));
}

// Runs the current row once more with new terms, so that nothing that the timed calls left behind can pass.
void check(void (*run)(size_t, long)) {
  static unsigned salt;
  salt++;
  const size_t count = current.bytes / sizeof(float);
  const bool normalizes = current.method.kind == Method::norm;
  fill(source, count, [](size_t i) { return term_at(i, salt) * float(me + 1); });
  run(current.bytes, 1);
  const auto sum_at = [](size_t i) { return term_at(i, salt) * float(pes * (pes + 1)) / 2; };
  const std::vector<float> sums = contents(normalizes ? residual_dest : dest, count);
  for (size_t i = 0; i < count; i++)
    require(sums[i] == sum_at(i) + (normalizes ? residual_at(i) : 0), current.method.name);
  if (!normalizes) return;
  const std::vector<float> normed = contents(dest, count);
  for (size_t start = 0; start < count; start += row_length) {
    double squares = 0;
    for (size_t i = start; i < start + row_length; i++) squares += (double)sums[i] * sums[i];
    const double scale = 1 / std::sqrt(squares / row_length + epsilon);
    for (size_t i = start; i < start + row_length; i++)
      require(std::fabs(normed[i] / (sums[i] * scale * weight_at(i - start)) - 1) < 1e-5, current.method.name);
  }
}

// Times, checks and prints the current row, of which `run` makes so many calls at a time.
double report(const char *way, void (*run)(size_t, long), int calls) {
  const double time = measure({run, share}, current.bytes) / calls;
  check(run);
  const std::string name = std::string(way) + (current.method.kind == Method::norm ? "_sum_norm" : "_sum");
  if (me == 0) print_result(name.c_str(), current.bytes, current.method.name, time);
  return time;
}

// The graph is long enough to hide the cost of launching it, unless the calls are so slow that they do.
void report_graph() {
  const int calls = (int)std::clamp(batch_ns() / current.eager_time, 2.0, 200.0);
  hipGraph_t captured;
  REQUIRE_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  for (int i = 0; i < calls; i++) current.method.enqueue(current.bytes);
  REQUIRE_HIP(hipStreamEndCapture(stream, &captured));
  REQUIRE_HIP(hipGraphInstantiate(&graph, captured, nullptr, nullptr, 0));
  report("graph", run_graph, calls);
  REQUIRE_HIP(hipGraphExecDestroy(graph));
  REQUIRE_HIP(hipGraphDestroy(captured));
}

size_t largest_size() {
  const char *text = getenv("BENCH_BYTES");
  if (!text) return 16 * MiB;
  char *end;
  const long long bytes = strtoll(text, &end, 10);
  require(!*end && bytes >= 16 * 1024, "BENCH_BYTES is a number of bytes, from 16384 up");
  return std::min((size_t)bytes, 128 * MiB);
}

}  // namespace

int main(int argc, char **argv) {
  const size_t most_bytes = largest_size();
  roc_shmem_init();
  me = roc_shmem_my_pe(), pes = roc_shmem_n_pes();
  source = (float *)roc_shmem_calloc(1, most_bytes), dest = (float *)roc_shmem_malloc(most_bytes);
  require(source && dest, "the heap has room for the buffers");
  REQUIRE_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  for (float **array : {&residual, &residual_dest, &weight}) REQUIRE_HIP(hipMalloc((void **)array, most_bytes));
  fill(residual, most_bytes / sizeof(float), residual_at);
  fill(weight, row_length, weight_at);
  const bool has_floor = connect_floor();
  if (!has_floor && me == 0)
    fprintf(stderr, "Leaving out the kernels by hand, which need 2, 4 or 8 PEs on one node.\n");

  std::vector<Row> rows;
  for (const size_t bytes : {KiB, 16 * KiB, 64 * KiB, 256 * KiB, MiB, 16 * MiB, 128 * MiB})
    for (const Method &method : methods)
      if (bytes >= method.least_bytes && bytes <= std::min(method.most_bytes, most_bytes) &&
          (has_floor || method.kind != Method::floor) &&
          is_wanted(method.kind == Method::norm ? "sum_norm" : "sum", argc, argv))
        rows.push_back({method, bytes, 0});
  // Once a team's calls have been captured, its eager calls also wait for an event. So the graphs come last.
  for (Row &row : rows) current = row, row.eager_time = report("stream", run_eagerly, 1);
  for (const Row &row : rows) current = row, report_graph();
  roc_shmem_finalize();
  return 0;
}
