/* The face exchange of a 3-D block of doubles, by layouts and by MPI_Put with the same subarray datatypes. Each PE
 * sends all six faces to the next one, and the exchange ends when every PE has its halo. Prints
 * name,bytes,implementation,nanoseconds. */
#include <mpi.h>
#include <shmemx.h>

#include "measure.h"

enum { FACES = 6, SAMPLES = 15 };

static struct {
  int side, next, previous;
  size_t cells;
  MPI_Datatype edge_types[FACES], halo_types[FACES];
  shmemx_layout_t edges[FACES], halos[FACES];
  MPI_Win window;
  MPI_Group to, from;
} halo;

static uint64_t ready, arrived;

static void make_plane(int axis, int position, MPI_Datatype *type, shmemx_layout_t *layout) {
  const int n = halo.side;
  int sizes[] = {n + 2, n + 2, n + 2}, lengths[] = {n, n, n}, starts[] = {1, 1, 1};
  lengths[axis] = 1;
  starts[axis] = position;
  MPI_Type_create_subarray(3, sizes, lengths, starts, MPI_ORDER_C, MPI_DOUBLE, type);
  MPI_Type_commit(type);
  require(shmemx_layout_from_mpi(*type, layout) == 0, "a face has no layout");
}

static void by_barrier(double *grid) {
  for (int f = 0; f < FACES; f++) shmemx_put_layout_nbi(grid, 1, halo.halos[f], grid, 1, halo.edges[f], halo.next);
  shmem_barrier_all();
}

/* The same handshake as MPI's post and start: no face is sent before its target has room for it. */
static void by_signals(double *grid) {
  static uint64_t round;
  shmem_signal_set(&ready, ++round, halo.previous);
  shmem_signal_wait_until(&ready, SHMEM_CMP_GE, round);
  for (int f = 0; f < FACES; f++)
    shmemx_put_layout_signal(grid, 1, halo.halos[f], grid, 1, halo.edges[f], &arrived, 1, SHMEM_SIGNAL_ADD, halo.next);
  shmem_signal_wait_until(&arrived, SHMEM_CMP_GE, FACES * round);
}

static void put_faces(double *grid) {
  for (int f = 0; f < FACES; f++)
    MPI_Put(grid, 1, halo.edge_types[f], halo.next, 0, 1, halo.halo_types[f], halo.window);
}

static void by_mpi_fence(double *grid) {
  put_faces(grid);
  MPI_Win_fence(0, halo.window);
}

static void by_mpi_flush(double *grid) {
  put_faces(grid);
  MPI_Win_flush(halo.next, halo.window);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void by_mpi_post(double *grid) {
  MPI_Win_post(halo.from, 0, halo.window);
  MPI_Win_start(halo.to, 0, halo.window);
  put_faces(grid);
  MPI_Win_complete(halo.window);
  MPI_Win_wait(halo.window);
}

static void fill(double *grid) {
  for (size_t i = 0; i < halo.cells; i++) grid[i] = (double)i + 0.5 * shmem_my_pe();
  MPI_Barrier(MPI_COMM_WORLD);
}

static double best_median(double (*samples)[SAMPLES], int ways) {
  double best = 0;
  for (int way = 0; way < ways; way++) {
    qsort(samples[way], SAMPLES, sizeof(double), compare_times);
    if (way == 0 || samples[way][SAMPLES / 2] < best) best = samples[way][SAMPLES / 2];
  }
  return best;
}

/* Nanoseconds for one exchange. */
static double time_exchange(void (*exchange)(double *), double *grid) {
  const int repeats = 2 + 2048 / (halo.side * halo.side);
  exchange(grid);
  const double start = now_ns();
  for (int i = 0; i < repeats; i++) exchange(grid);
  return (now_ns() - start) / repeats;
}

static void run(int side) {
  halo.side = side;
  halo.cells = (size_t)(side + 2) * (size_t)(side + 2) * (size_t)(side + 2);
  for (int f = 0; f < FACES; f++) {
    make_plane(f / 2, f % 2 ? side : 1, &halo.edge_types[f], &halo.edges[f]);
    make_plane(f / 2, f % 2 ? 0 : side + 1, &halo.halo_types[f], &halo.halos[f]);
  }
  const size_t bytes = halo.cells * sizeof(double);
  double *ours = shmem_malloc(bytes), *theirs;
  require(ours != NULL, "the symmetric heap is too small");
  MPI_Win_allocate((MPI_Aint)bytes, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &theirs, &halo.window);
  fill(ours);
  fill(theirs);

  /* They take turns, so that a busy machine slows all alike. Each side gets the best of its ways to synchronize. */
  double our_times[2][SAMPLES], mpi_times[3][SAMPLES];
  for (int sample = 0; sample < SAMPLES; sample++) {
    our_times[0][sample] = time_exchange(by_signals, ours);
    our_times[1][sample] = time_exchange(by_barrier, ours);
    mpi_times[0][sample] = time_exchange(by_mpi_post, theirs);
    MPI_Win_fence(0, halo.window);
    mpi_times[1][sample] = time_exchange(by_mpi_fence, theirs);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, halo.window);
    MPI_Win_lock_all(0, halo.window);
    mpi_times[2][sample] = time_exchange(by_mpi_flush, theirs);
    MPI_Win_unlock_all(halo.window);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  require(memcmp(ours, theirs, bytes) == 0, "the two exchanges disagree");

  const size_t sent = FACES * (size_t)side * (size_t)side * sizeof(double);
  if (shmem_my_pe() == 0) {
    print_result("halo", sent, "roc_shmem", best_median(our_times, 2));
    print_result("halo", sent, "mpi", best_median(mpi_times, 3));
  }
  MPI_Win_free(&halo.window);
  shmem_free(ours);
  for (int f = 0; f < FACES; f++) {
    MPI_Type_free(&halo.edge_types[f]);
    MPI_Type_free(&halo.halo_types[f]);
    shmemx_layout_destroy(halo.edges[f]);
    shmemx_layout_destroy(halo.halos[f]);
  }
}

int main(int argc, char **argv) {
  /* Debian's Open MPI switches off the only component that makes windows over tcp. */
  setenv("OMPI_MCA_osc", "^ucx", 0);
  MPI_Init(&argc, &argv);
  shmem_init();
  halo.next = (shmem_my_pe() + 1) % shmem_n_pes();
  halo.previous = (shmem_my_pe() + shmem_n_pes() - 1) % shmem_n_pes();
  MPI_Group world;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &halo.next, &halo.to);
  MPI_Group_incl(world, 1, &halo.previous, &halo.from);
  for (int side = 8; side <= 128; side *= 2) run(side);
  MPI_Group_free(&halo.from);
  MPI_Group_free(&halo.to);
  MPI_Group_free(&world);
  shmem_finalize();
  MPI_Finalize();
}
