// Tiles of random shapes and strides, at each scope, against a model on the host.
#include <roc_shmem/roc_shmem.hpp>
#include <rocshmem/rocshmem_TILE_impl.hpp>
#include <vector>

#include "support/check_hip.hpp"

using namespace rocshmem;

namespace {

struct Pair {
  int values[2];
  __host__ __device__ int get(int dimension) const { return values[dimension]; }
};

template <int dimensions>
struct Tensor {
  using element_type = int;
  static constexpr int ndim = dimensions;
  int *data;
  Pair strides;
  __host__ __device__ int *data_handle() const { return data; }
  __host__ __device__ int stride(int dimension) const { return strides.get(dimension); }
  int index(int row, int column) const { return row * stride(0) + column * stride(1); }
};

enum Call { put, get, allgather, broadcast, sum, least, most, calls };
constexpr int side = 12, most_pes = 8, room = 2 * side * side * most_pes;

struct Step {
  Call call;
  Tensor<2> dest, source;
  Pair start, boundary;
  int pe, *status;
};

// Each call takes another scope, so that all scopes are tried at a third of the time to compile.
__global__ void run(Step s) {
  const bool is_first = threadIdx.x == 0, is_first_wave = threadIdx.x < (unsigned)warpSize;
  const rocshmem_team_t team = ROCSHMEM_TEAM_WORLD;
  int status = 0;
#define TILE s.dest, s.source, s.start, s.boundary
  if (s.call == put) status = rocshmem_tile_put_wg(TILE, s.pe, 0);
  if (s.call == get && is_first_wave) status = rocshmem_ctx_tile_get_wave(ROCSHMEM_CTX_DEFAULT, TILE, s.pe, 0);
  if (s.call == allgather) status = roc_shmem_tile_allgather_wg(team, TILE, 0);
  if (s.call == broadcast && is_first) status = rocshmem_tile_broadcast(team, TILE, s.pe, 0);
  if (s.call == sum) status = rocshmem_tile_sum_reduce_wg(team, TILE, s.pe, 0);
  if (s.call == least && is_first_wave) status = rocshmem_tile_min_reduce_wave(team, TILE, s.pe, 0);
  if (s.call == most && is_first) status = rocshmem_tile_max_reduce(team, TILE, s.pe, 0);
  if (is_first) *s.status = status + rocshmem_tile_collective_wait(team, 0);
}

__global__ void get_column(Tensor<1> dest, Tensor<1> source, int pe) {
  rocshmem_tile_get(dest, source, Pair{{1}}, Pair{{3}}, pe, 0);
}

int me, n, *dest, *source, *status;

int element(int pe, int i) { return (i * 7 + pe * 13) % 101 + 1; }

void reset() {
  std::vector<int> values(room);
  copy_now(dest, values.data(), sizeof(int) * room);
  for (int i = 0; i < room; i++) values[i] = element(me, i);
  copy_now(source, values.data(), sizeof(int) * room);
  roc_shmem_barrier_all();
}

void expect(const std::vector<int> &expected) {
  roc_shmem_barrier_all_on_stream(nullptr);
  std::vector<int> found(room);
  copy_now(found.data(), dest, sizeof(int) * room);
  for (int i = 0; i < room; i++) CHECK_EQUAL(found[i], expected[i]);
}

std::vector<int> model(const Step &s) {
  std::vector<int> result(room);
  const int rows = s.boundary.get(0) - s.start.get(0), root = s.call > allgather ? s.pe : -1;
  for (int row = s.start.get(0); row < s.boundary.get(0); row++)
    for (int column = s.start.get(1); column < s.boundary.get(1); column++) {
      const int from = s.source.index(row, column);
      int &to = result[s.dest.index(row, column)];
      if (s.call == put) to = element((me + n - 1) % n, from);
      if (s.call == get || (s.call == broadcast && me != root)) to = element(s.pe, from);
      for (int pe = 0; pe < n; pe++) {
        const int term = element(pe, from);
        if (s.call == allgather) result[s.dest.index(row + pe * rows, column)] = term;
        if (s.call < sum || me != root) continue;
        to = !pe ? term : s.call == sum ? to + term : s.call == least ? std::min(to, term) : std::max(to, term);
      }
    }
  return result;
}

void random_tiles() {
  // By rows, by columns, and with no two elements side by side.
  const Pair strides[] = {{{side, 1}}, {{1, side * most_pes}}, {{2 * side, 2}}};
  uint64_t seed = 1;
  const auto below = [&](int limit) { return (int)(next_random(&seed) % limit); };
  for (int i = 0; i < 9 * calls; i++) {
    Step s = {(Call)(i % calls),
              {dest, strides[i / calls % 3]},
              {source, strides[i / calls / 3]},
              {},
              {{side, side}},
              below(n),
              status};
    for (int d = below(3); d < 2; d++)
      s.start.values[d] = below(side), s.boundary.values[d] -= below(side - s.start.get(d) + 1);
    if (s.call < allgather) s.pe = (me + 1) % n;
    reset();
    run<<<1, 128>>>(s);
    expect(model(s));
    CHECK_EQUAL(*status, 0);
  }
}

void one_dimension() {
  reset();
  get_column<<<1, 1>>>({dest, {{1}}}, {source, {{5}}}, 0);
  std::vector<int> expected(room);
  expected[1] = element(0, 5), expected[2] = element(0, 10);
  expect(expected);
}

void mistakes_are_refused() {
  const Tensor<2> to = {dest, {{side, 1}}}, from = {source, {{side, 1}}};
  for (const Step &s :
       {Step{put, to, from, {{2, 0}}, {{1, 1}}, 0, status}, Step{get, {dest, {{0, 1}}}, from, {}, {{2, 2}}, 0, status},
        Step{sum, to, from, {}, {{2, 2}}, n, status}}) {
    reset();
    run<<<1, 128>>>(s);
    expect(std::vector<int>(room));
    CHECK_EQUAL(*status, ROC_SHMEM_ERROR_ARGUMENT);
  }
}

}  // namespace

int main(int argc, char **argv) {
  roc_shmem_init();
  me = roc_shmem_my_pe(), n = roc_shmem_n_pes();
  CHECK(n <= most_pes);
  dest = (int *)roc_shmem_malloc(sizeof(int) * room), source = (int *)roc_shmem_malloc(sizeof(int) * room);
  CHECK_HIP(hipHostMalloc(&status, sizeof *status));
  const test_case cases[] = {TEST_CASE(random_tiles), TEST_CASE(one_dimension), TEST_CASE(mistakes_are_refused)};
  RUN_CASES(cases, argc, argv);
  CHECK_HIP(hipHostFree(status));
  roc_shmem_finalize();
}
