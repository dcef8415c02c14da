/* docs/layouts.md: each PE puts a row into a column of its neighbour's matrix. */
#include <shmemx.h>
#include <stdio.h>

/* The compiler holds the page's declaration against the header's. */
int shmemx_put_layout(void *dest, size_t dest_count, shmemx_layout_t dest_layout, const void *source,
                      size_t source_count, shmemx_layout_t source_layout, int pe);

enum { rows = 3, columns = 5 };
static double matrix[rows * columns];

int main(void) {
  shmem_init();
  const int me = shmem_my_pe(), pe = (me + 1) % shmem_n_pes();
  const double row[rows] = {10 * me + 1, 10 * me + 2, 10 * me + 3};

  shmemx_layout_t column;
  shmemx_layout_vector(rows, 1, columns, SHMEMX_LAYOUT_OF(double), &column);
  /* A contiguous row of ours becomes column 3 of the matrix on `pe`. */
  shmemx_put_layout(matrix + 3, 1, column, row, rows, SHMEMX_LAYOUT_OF(double), pe);
  shmemx_layout_destroy(column);

  shmem_barrier_all();
  printf("PE %d has the column %g %g %g\n", me, matrix[3], matrix[columns + 3], matrix[2 * columns + 3]);
  shmem_finalize();
}
