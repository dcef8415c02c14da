/* Layouts through <shmemx.h>: what is refused, what is huge, and what MPI's odd types become. */
#include <mpi.h>
#include <shmemx.h>
#include <sys/resource.h>

#include "support/check.h"

#define INT SHMEMX_LAYOUT_OF(int)
enum { CELLS = 64 };
static int target[CELLS], values[CELLS], next;
static uint64_t flag;

static void check_untouched(void) {
  shmem_barrier_all();
  for (int i = 0; i < CELLS; i++) CHECK_EQUAL(target[i], 0);
  CHECK_EQUAL(flag, 0);
  shmem_barrier_all();
}

static void bad_transfers(void) {
  shmemx_layout_t twice, far;
  CHECK_EQUAL(shmemx_layout_indexed_block(3, 1, (ptrdiff_t[]){0, 5, 0}, INT, &twice), 0);
  CHECK_EQUAL(shmemx_layout_hvector(2, 1, (ptrdiff_t)1 << 40, INT, &far), 0);
  CHECK_EQUAL(shmemx_put_layout_signal(target, 3, INT, values, 4, INT, &flag, 1, SHMEM_SIGNAL_SET, next),
              SHMEMX_ERROR_UNEQUAL);
  CHECK_EQUAL(shmemx_put_layout(target, 1, twice, values, 3, INT, next), SHMEMX_ERROR_OVERLAP);
  CHECK_EQUAL(shmemx_get_layout(target, 1, twice, values, 3, INT, next), SHMEMX_ERROR_OVERLAP);
  CHECK_EQUAL(shmemx_put_layout(target, SIZE_MAX / 4 + 2, INT, values, 1, INT, next), SHMEMX_ERROR_OVERFLOW);
  CHECK_EQUAL(shmemx_put_layout(target, 1 << 24, far, values, 1 << 25, INT, next), SHMEMX_ERROR_OVERFLOW);
  CHECK_EQUAL(shmemx_put_layout(target, 1, far, values, 2, INT, next), SHMEMX_ERROR_RANGE);
  CHECK_EQUAL(shmemx_put_layout(target, 1, NULL, values, 1, INT, next), SHMEMX_ERROR_ARGUMENT);
  CHECK_EQUAL(shmemx_put_layout(target, 1, INT, NULL, 1, INT, next), SHMEMX_ERROR_ARGUMENT);
  CHECK_EQUAL(shmemx_put_layout(target, 1, INT, values, 1, INT, shmem_n_pes()), SHMEMX_ERROR_ARGUMENT);
  CHECK_EQUAL(shmemx_put_layout_signal(target, 1, INT, values, 1, INT, &flag, 1, 7, next), SHMEMX_ERROR_ARGUMENT);
  CHECK_EQUAL(shmemx_put_layout(NULL, 0, twice, NULL, 0, INT, next), 0);
  check_untouched();
  shmemx_layout_destroy(twice);
  shmemx_layout_destroy(far);
}

static void bad_layouts(void) {
  shmemx_layout_t layout = NULL;
  const size_t huge[] = {(size_t)1 << 32, (size_t)1 << 32}, ones[] = {1, 1}, zeros[] = {0, 0};
  CHECK_EQUAL(shmemx_layout_contiguous(SIZE_MAX, INT, &layout), SHMEMX_ERROR_OVERFLOW);
  CHECK_EQUAL(shmemx_layout_vector(3, 1, PTRDIFF_MIN, INT, &layout), SHMEMX_ERROR_OVERFLOW);
  CHECK_EQUAL(shmemx_layout_indexed(2, ones, (ptrdiff_t[]){0, PTRDIFF_MAX}, INT, &layout), SHMEMX_ERROR_OVERFLOW);
  CHECK_EQUAL(shmemx_layout_subarray(2, huge, ones, zeros, SHMEMX_ORDER_C, INT, &layout), SHMEMX_ERROR_OVERFLOW);
  CHECK_EQUAL(shmemx_layout_subarray(2, ones, ones, ones, SHMEMX_ORDER_C, INT, &layout), SHMEMX_ERROR_RANGE);
  CHECK_EQUAL(shmemx_layout_subarray(2, ones, ones, zeros, 2, INT, &layout), SHMEMX_ERROR_ARGUMENT);
  CHECK_EQUAL(shmemx_layout_contiguous(1, NULL, &layout), SHMEMX_ERROR_ARGUMENT);
  CHECK_EQUAL(shmemx_layout_from_mpi(MPI_DATATYPE_NULL, &layout), SHMEMX_ERROR_ARGUMENT);
  CHECK(layout == NULL);
}

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

/* The columns of a square matrix interleave, so one column too many overlaps the first. */
static shmemx_layout_t column_of(size_t side) {
  shmemx_layout_t strided, column;
  CHECK_EQUAL(shmemx_layout_vector(side, 1, (ptrdiff_t)side, INT, &strided), 0);
  CHECK_EQUAL(shmemx_layout_resized(strided, 0, sizeof(int), &column), 0);
  shmemx_layout_destroy(strided);
  return column;
}

static void huge_regular_layouts(void) {
  const size_t side = (size_t)1 << 24;
  const long before = peak_kib();
  shmemx_layout_t column = column_of(side), matrix;
  CHECK_EQUAL(shmemx_layout_contiguous(side, column, &matrix), 0);
  CHECK(peak_kib() - before < 1024);
  size_t size;
  CHECK_EQUAL(shmemx_layout_query(matrix, &size, NULL, NULL), 0);
  CHECK_EQUAL(size, side * side * sizeof(int));
  CHECK_EQUAL(shmemx_put_layout(target, side, column, values, 1, matrix, next), SHMEMX_ERROR_RANGE);
  CHECK_EQUAL(shmemx_put_layout(target, side + 1, column, values, side + 1, column, next), SHMEMX_ERROR_OVERLAP);
  check_untouched();
  shmemx_layout_destroy(column);
  shmemx_layout_destroy(matrix);
}

static void transpose_on_a_team_context(void) {
  shmem_team_t reversed;
  shmem_ctx_t ctx;
  const int last = shmem_n_pes() - 1;
  CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, last, -1, last + 1, NULL, 0, &reversed), 0);
  CHECK_EQUAL(shmem_team_create_ctx(reversed, 0, &ctx), 0);
  const shmemx_layout_t column = column_of(8);
  int got[CELLS];
  CHECK_EQUAL(shmemx_ctx_get_layout(ctx, got, 8, column, values, CELLS, INT, 0), 0);
  for (int i = 0; i < CELLS; i++) CHECK_EQUAL(got[i], 1000 * last + 1 + i % 8 * 8 + i / 8);
  shmemx_layout_destroy(column);
  shmem_ctx_destroy(ctx);
  shmem_team_destroy(reversed);
}

static void predefined_type_with_a_gap(void) {
  shmemx_layout_t pair;
  CHECK_EQUAL(shmemx_layout_from_mpi(MPI_SHORT_INT, &pair), 0);
  int got[] = {-1, -1, -1, -1};
  CHECK_EQUAL(shmemx_get_layout(got, 2, pair, values, 2, pair, next), 0);
  for (int i = 0; i < 4; i++) CHECK_EQUAL(got[i], (1000 * next + 1 + i) | (i % 2 ? 0 : ~0xffff));
  shmemx_layout_destroy(pair);
}

/* The extent of a struct of that item and then a char. It destroys the item. */
static ptrdiff_t extent_with_char(shmemx_layout_t item) {
  shmemx_layout_t pair;
  ptrdiff_t extent;
  CHECK_EQUAL(shmemx_layout_query(item, NULL, NULL, &extent), 0);
  const shmemx_layout_t items[] = {item, SHMEMX_LAYOUT_OF(char)};
  CHECK_EQUAL(shmemx_layout_struct(2, (size_t[]){1, 1}, (ptrdiff_t[]){0, extent}, items, &pair), 0);
  CHECK_EQUAL(shmemx_layout_query(pair, NULL, NULL, &extent), 0);
  shmemx_layout_destroy(pair);
  shmemx_layout_destroy(item);
  return extent;
}
#define CHECK_PADDED_AS(T, item)                      \
  CHECK_EQUAL(extent_with_char(item), sizeof(struct { \
                __typeof__(T) first;                  \
                char last;                            \
              }))

static void structs_are_padded(void) {
  shmemx_layout_t item;
  CHECK_PADDED_AS(double, SHMEMX_LAYOUT_OF(double));
  CHECK_PADDED_AS(long double, SHMEMX_LAYOUT_OF(long double));
  CHECK_PADDED_AS(float _Complex, SHMEMX_LAYOUT_OF(float _Complex));
  CHECK_PADDED_AS(char[8], SHMEMX_LAYOUT_OF(char[8]));
  CHECK_EQUAL(shmemx_layout_contiguous(4, SHMEMX_LAYOUT_OF(short), &item), 0);
  CHECK_PADDED_AS(short[4], item);
  CHECK_EQUAL(shmemx_layout_from_mpi(MPI_DOUBLE, &item), 0);
  CHECK_PADDED_AS(double, item);
  CHECK_EQUAL(shmemx_layout_resized(SHMEMX_LAYOUT_OF(double), 0, 9, &item), 0);
  CHECK_PADDED_AS(char[9], item);
}

int main(int argc, char **argv) {
  shmem_init();
  next = (shmem_my_pe() + 1) % shmem_n_pes();
  for (int i = 0; i < CELLS; i++) values[i] = 1000 * shmem_my_pe() + 1 + i;
  shmem_barrier_all();
  const struct test_case cases[] = {TEST_CASE(bad_transfers),
                                    TEST_CASE(bad_layouts),
                                    TEST_CASE(huge_regular_layouts),
                                    TEST_CASE(transpose_on_a_team_context),
                                    TEST_CASE(predefined_type_with_a_gap),
                                    TEST_CASE(structs_are_padded)};
  RUN_CASES(cases, argc, argv);
  shmem_finalize();
}
