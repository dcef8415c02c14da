// Smooths a periodic 3-D grid that is divided among the PEs in all three dimensions: halo3d [side [steps]]
//
// Each face of a PE's block is a subarray layout. One workgroup puts it straight into the neighbour's halo and adds to
// a signal there, with no packing code and no staging buffer.
#include "common.hpp"

using namespace rocshmem;

constexpr int faces = 6;

struct Face {
  roc_shmem_layout_t edge, halo;  // what this PE sends, and where the neighbour keeps it
  int neighbour;
};
struct Faces {
  Face of[faces];
};

// A PE may run one step ahead of a neighbour, so odd and even steps have their own grid and signal.
__global__ void exchange(Faces all, unsigned *grid, uint64_t *arrivals, uint64_t expected) {
  const Face face = all.of[blockIdx.x];
  if (roc_shmem_put_layout_signal_wg(grid, 1, face.halo, grid, 1, face.edge, arrivals, 1, ROC_SHMEM_SIGNAL_ADD,
                                     face.neighbour))
    roc_shmem_global_exit(1);
  if (blockIdx.x == faces - 1) roc_shmem_signal_wait_until_wg(arrivals, ROC_SHMEM_CMP_GE, expected);
}

// Each neighbour has its own weight, so that a face in the wrong place changes the result.
template <class Cell>
__host__ __device__ unsigned smoothed(Cell at) {
  return at(0, 0, 0) + 2 * at(-1, 0, 0) + 3 * at(1, 0, 0) + 5 * at(0, -1, 0) + 7 * at(0, 1, 0) + 11 * at(0, 0, -1) +
         13 * at(0, 0, 1);
}

__global__ void smooth(unsigned *next, const unsigned *grid, int side) {
  const long row = side + 2;
  for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < (long)side * side * side; i += gridDim.x * blockDim.x) {
    const long cell = ((i / side / side + 1) * row + i / side % side + 1) * row + i % side + 1;
    next[cell] = smoothed([&](int x, int y, int z) { return grid[cell + (x * row + y) * row + z]; });
  }
}

// Wraps round a box of `shape`.
static size_t index_in(const int *shape, int x, int y, int z) {
  return ((size_t)((x + shape[0]) % shape[0]) * shape[1] + (y + shape[1]) % shape[1]) * shape[2] +
         (z + shape[2]) % shape[2];
}

template <class Visit>
static void each_cell(const int *shape, Visit visit) {
  for (int x = 0; x < shape[0]; x++)
    for (int y = 0; y < shape[1]; y++)
      for (int z = 0; z < shape[2]; z++) visit(x, y, z);
}

static roc_shmem_layout_t plane(size_t side, int axis, size_t position) {
  size_t sizes[] = {side + 2, side + 2, side + 2}, lengths[] = {side, side, side}, starts[] = {1, 1, 1};
  lengths[axis] = 1;
  starts[axis] = position;
  roc_shmem_layout_t layout;
  require(!roc_shmem_layout_subarray(3, sizes, lengths, starts, ROC_SHMEM_ORDER_C, roc_shmem_layout_of<unsigned>(),
                                     &layout),
          "the grid is too large");
  return layout;
}

int main(int argc, char **argv) {
  roc_shmem_init();
  const char *usage = "usage: halo3d [side [steps]]";
  const int side = argument(argc, argv, 1, 32, usage), steps = argument(argc, argv, 2, 10, usage);
  const int me = roc_shmem_my_pe();
  int pes[3] = {};
  MPI_Dims_create(roc_shmem_n_pes(), 3, pes);
  const int place[] = {me / pes[2] / pes[1], me / pes[2] % pes[1], me % pes[2]};

  Faces all;
  for (int face = 0; face < faces; face++) {
    const int axis = face / 2, is_upper = face % 2;
    int there[] = {place[0], place[1], place[2]};
    there[axis] += is_upper ? 1 : -1;
    all.of[face] = {plane(side, axis, is_upper ? side : 1), plane(side, axis, is_upper ? 0 : side + 1),
                    (int)index_in(pes, there[0], there[1], there[2])};
  }

  const int inner[] = {side, side, side}, block[] = {side + 2, side + 2, side + 2};
  const int world[] = {side * pes[0], side * pes[1], side * pes[2]};
  const auto in_block = [&](int x, int y, int z) { return index_in(block, x + 1, y + 1, z + 1); };
  const auto in_world = [&](int x, int y, int z) {
    return index_in(world, place[0] * side + x, place[1] * side + y, place[2] * side + z);
  };
  const size_t cells = index_in(block, -1, -1, -1) + 1;
  unsigned *grids[] = {symmetric<unsigned>(cells), symmetric<unsigned>(cells)};
  uint64_t *arrivals = symmetric<uint64_t>(2);
  std::vector<unsigned> own(cells), serial(index_in(world, -1, -1, -1) + 1), scratch(serial.size());
  for (size_t i = 0; i < serial.size(); i++) serial[i] = (unsigned)(i * i * 2654435761u);
  each_cell(inner, [&](int x, int y, int z) { own[in_block(x, y, z)] = serial[in_world(x, y, z)]; });
  upload(grids[0], own);
  roc_shmem_barrier_all();

  for (int step = 0; step < steps; step++) {
    exchange<<<faces, 64>>>(all, grids[step % 2], arrivals + step % 2, (uint64_t)faces * (step / 2 + 1));
    smooth<<<8, 64>>>(grids[1 - step % 2], grids[step % 2], side);
  }
  finish_kernels();

  for (int step = 0; step < steps; step++, serial.swap(scratch))
    each_cell(world, [&](int x, int y, int z) {
      scratch[index_in(world, x, y, z)] =
          smoothed([&](int dx, int dy, int dz) { return serial[index_in(world, x + dx, y + dy, z + dz)]; });
    });
  own = download(grids[steps % 2], cells);
  long wrong = 0;
  each_cell(inner, [&](int x, int y, int z) { wrong += own[in_block(x, y, z)] != serial[in_world(x, y, z)]; });
  wrong = total(wrong);
  if (me == 0)
    printf("halo3d: %d steps on %d x %d x %d blocks of side %d: %s\n", steps, pes[0], pes[1], pes[2], side,
           wrong ? "WRONG" : "identical to the serial solution");

  for (const Face &face : all.of) {
    roc_shmem_layout_destroy(face.edge);
    roc_shmem_layout_destroy(face.halo);
  }
  roc_shmem_finalize();
  return wrong != 0;
}
