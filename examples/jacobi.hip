// Solves Laplace's equation on a square by Jacobi iteration: jacobi [size] [iterations]
//
// One kernel runs the whole solve. The rows are cut into strips, one for each workgroup of each PE. After every sweep
// a workgroup puts its first and last rows into its neighbours' halos, each with a signal, and waits for theirs. The
// call is the same whether the neighbour is on this GPU, another GPU or another node, and nothing needs a barrier.
#include <algorithm>
#include <chrono>

#include "common.hpp"

using namespace rocshmem;

constexpr int groups_per_pe = 4, threads_per_group = 128;
enum Side { above, below };

// Sweeps read one copy of a strip and write the other, so a neighbour that is a sweep ahead overwrites nothing in use.
// For the same reason each copy has its own signals.
struct Signals {
  uint64_t halo[2][2];  // [copy][side]: the sweep whose row has arrived
};

struct Problem {
  int size, strips;
  double *cells;     // symmetric: [workgroup][copy][row][column], with a halo or the boundary all round
  Signals *signals;  // symmetric: [workgroup]

  __host__ __device__ size_t width() const { return size_t(size) + 2; }
  __host__ __device__ size_t first_row(int strip) const { return size_t(size) * strip / strips; }
  __host__ __device__ size_t rows(int strip) const { return first_row(strip + 1) - first_row(strip); }
  __host__ __device__ size_t copy_cells() const { return (size_t(size) / strips + 3) * width(); }
  __host__ __device__ double *cells_of(int strip, int copy) const {
    return cells + (strip % groups_per_pe * 2 + copy) * copy_cells();
  }
  __device__ uint64_t *signal_of(int strip, int copy, Side side) const {
    return &signals[strip % groups_per_pe].halo[copy][side];
  }
};

__host__ __device__ inline double relax(const double *cell, size_t width) {
  return 0.25 * (*(cell - width) + cell[width] + cell[-1] + cell[1]);
}

// Puts `row` into the halo on one side of a strip. The signal changes only after the row has arrived.
__device__ void send_row(const Problem &problem, const double *row, int strip, Side side, int sweep) {
  const int copy = sweep % 2;
  double *halo = problem.cells_of(strip, copy) + (side == above ? 0 : problem.rows(strip) + 1) * problem.width();
  roc_shmem_double_put_signal_wg(halo, row, problem.width(), problem.signal_of(strip, copy, side), sweep,
                                 ROC_SHMEM_SIGNAL_SET, strip / groups_per_pe);
}

__global__ void solve(Problem problem, int iterations) {
  const int strip = roc_shmem_my_pe() * groups_per_pe + blockIdx.x;
  if (strip >= problem.strips) return;
  const bool has_above = strip > 0, has_below = strip + 1 < problem.strips;
  const size_t width = problem.width(), rows = problem.rows(strip);

  for (int done = 0; done < iterations; done++) {
    const int sweep = done + 1, copy = sweep % 2;
    const double *old = problem.cells_of(strip, 1 - copy);
    double *next = problem.cells_of(strip, copy);
    for (size_t row = 1; row <= rows; row++) {
      for (size_t i = row * width + 1 + threadIdx.x; i < (row + 1) * width - 1; i += blockDim.x) {
        next[i] = relax(old + i, width);
      }
    }
    // A _wg call synchronizes the workgroup, as this barrier does for a strip that has no neighbour.
    __syncthreads();
    if (has_above) send_row(problem, next + width, strip - 1, below, sweep);
    if (has_below) send_row(problem, next + rows * width, strip + 1, above, sweep);
    if (has_above) roc_shmem_signal_wait_until_wg(problem.signal_of(strip, copy, above), ROC_SHMEM_CMP_EQ, sweep);
    if (has_below) roc_shmem_signal_wait_until_wg(problem.signal_of(strip, copy, below), ROC_SHMEM_CMP_EQ, sweep);
  }
}

// A hot top edge over an uneven plate: every halo matters from the first sweep.
static std::vector<double> initial_plate(size_t width) {
  std::vector<double> plate(width * width);
  for (size_t i = 0; i < plate.size(); i++) plate[i] = i < width ? 100.0 : (i / width * 37 + i % width * 11) % 23;
  return plate;
}

static std::vector<double> solve_serially(std::vector<double> old, size_t width, int iterations) {
  std::vector<double> next = old;
  for (int done = 0; done < iterations; done++) {
    for (size_t row = 1; row < width - 1; row++) {
      for (size_t i = row * width + 1; i < (row + 1) * width - 1; i++) next[i] = relax(&old[i], width);
    }
    old.swap(next);
  }
  return old;
}

int main(int argc, char **argv) {
  roc_shmem_init();
  const char *usage = "usage: jacobi [size] [iterations]";
  const int size = argument(argc, argv, 1, 256, usage);
  int iterations = argument(argc, argv, 2, 200, usage);
  const int me = roc_shmem_my_pe(), pes = roc_shmem_n_pes();

  Problem problem = {size, std::min(size, pes * groups_per_pe), nullptr, symmetric<Signals>(groups_per_pe)};
  problem.cells = symmetric<double>(groups_per_pe * 2 * problem.copy_cells());
  const size_t width = problem.width();
  const int first_strip = me * groups_per_pe, end_strip = std::min(first_strip + groups_per_pe, problem.strips);
  const std::vector<double> plate = initial_plate(width);
  for (int strip = first_strip; strip < end_strip; strip++) {
    const double *top = &plate[problem.first_row(strip) * width];
    const std::vector<double> part(top, top + (problem.rows(strip) + 2) * width);
    for (int copy = 0; copy < 2; copy++) upload(problem.cells_of(strip, copy), part);
  }
  roc_shmem_barrier_all();

  // Workgroups that wait for each other must all be running. This launch fails, where <<<>>> would hang, if they
  // cannot be.
  const auto start = std::chrono::steady_clock::now();
  void *arguments[] = {&problem, &iterations};
  require(roc_shmem_collective_launch(solve, groups_per_pe, threads_per_group, arguments, 0, nullptr) == 0,
          "the GPU cannot hold the grid");
  finish_kernels();
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

  // Both solvers do the same additions in the same order, so they must agree to the last bit.
  const std::vector<double> serial = solve_serially(plate, width, iterations);
  long wrong = 0;
  for (int strip = first_strip; strip < end_strip; strip++) {
    const auto cells = download(problem.cells_of(strip, iterations % 2) + width, problem.rows(strip) * width);
    for (size_t i = 0; i < cells.size(); i++) wrong += cells[i] != serial[(problem.first_row(strip) + 1) * width + i];
  }
  wrong = total(wrong);
  if (me == 0) {
    printf("jacobi: %d x %d cells, %d iterations on %d PEs in %.1f ms: ", size, size, iterations, pes, elapsed.count());
    if (wrong) printf("%ld cells differ from the serial solution\n", wrong);
    if (!wrong) printf("identical to the serial solution\n");
  }

  roc_shmem_free(problem.cells);
  roc_shmem_free(problem.signals);
  roc_shmem_finalize();
  return wrong != 0;
}
