/* The symmetric heap. */
#include "suites.h"

static void check_symmetric(uint8_t *block, size_t bytes) {
  CHECK(block != NULL);
  shmem_uint8_p(&block[bytes - 1], (uint8_t)(my_pe() + 1), next_pe());
  shmem_barrier_all();
  CHECK_EQUAL(block[bytes - 1], previous_pe() + 1);
  shmem_sync_all();
}

static void heap_calls_imply_barriers(void) {
  static int arrived;
  if (my_pe() == 0) sleep_ms(5);
  shmem_int_p(&arrived, 1, next_pe());
  void *block = shmem_malloc(64);
  CHECK_EQUAL(arrived, 1);
  shmem_sync_all();
  if (my_pe() == 0) sleep_ms(5);
  shmem_int_p(&arrived, 2, next_pe());
  shmem_free(block);
  CHECK_EQUAL(arrived, 2);

  /* A barrier in any of these would leave PE 0 out of step. */
  if (my_pe() == 0) {
    CHECK(!shmem_malloc(0) && !shmem_calloc(0, 8) && !shmem_calloc(8, 0) && !shmem_align(64, 0));
    CHECK(!shmem_malloc_with_hints(0, SHMEM_MALLOC_ATOMICS_REMOTE));
    shmem_free(NULL);
  }
  check_library_works();
}

static void calloc_zeroes_before_its_barrier(void) {
  for (size_t bytes = 24; bytes < 8 * MIB; bytes *= 50) {
    shmem_free(allocate(bytes, GUARD));
    uint8_t *block = shmem_calloc(bytes / 8, 8);
    check_symmetric(block, bytes);
    CHECK_BYTES(block, bytes - 1, 0);
    shmem_free(block);
  }
}

static void realloc_keeps_contents(void) {
  static const size_t sizes[] = {100, 5000, 60, 2 * MIB, 2 * MIB + 1, 300};
  uint8_t *block = shmem_realloc(NULL, 50), *fences[LENGTH(sizes)];
  size_t bytes = 50;
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    /* A block behind this one forces it to move, and a put that is still in flight must move with it. */
    fences[i] = allocate(40, GUARD);
    uint8_t *local = malloc(bytes);
    fill(local, bytes, my_pe(), i);
    shmem_putmem(block, local, bytes, next_pe());
    free(local);
    block = shmem_realloc(block, sizes[i]);
    CHECK(block != NULL);
    CHECK_FILLED(block, bytes < sizes[i] ? bytes : sizes[i], previous_pe(), i);
    bytes = sizes[i];
    shmem_sync_all();
    check_symmetric(block, bytes);
  }
  CHECK(shmem_realloc(block, 0) == NULL);
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    CHECK_BYTES(fences[i], 40, GUARD);
    shmem_free(fences[i]);
  }
}

static void failed_realloc_keeps_the_block(void) {
  long *block = shmem_malloc_with_hints(64, SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE);
  CHECK(block != NULL);
  *block = 40;
  CHECK(shmem_realloc(block, (size_t)1 << 50) == NULL);
  CHECK_EQUAL(shmem_long_atomic_fetch_inc(block, next_pe()), 40);
  block = shmem_realloc(block, MIB);
  CHECK_EQUAL(shmem_long_atomic_fetch_inc(block, next_pe()), 41);
  shmem_free(block);
}

static void sizes_that_overflow_fail(void) {
  CHECK(shmem_malloc(SIZE_MAX) == NULL);
  CHECK(shmem_align(4096, SIZE_MAX - 100) == NULL);
  CHECK(shmem_calloc(SIZE_MAX / 2 + 2, 2) == NULL);
  check_library_works();
}

static void blocks_are_aligned(void) {
  for (size_t alignment = 1; alignment <= MIB; alignment *= 4) {
    uint8_t *odd = shmem_malloc(3), *block = shmem_align(alignment, 100);
    CHECK_EQUAL((uintptr_t)odd % _Alignof(max_align_t), 0);
    CHECK_EQUAL((uintptr_t)block % alignment, 0);
    check_symmetric(block, 100);
    shmem_free(odd);
    shmem_free(block);
  }
}

static void alignments_must_be_powers_of_two(void) {
  CHECK(!shmem_align(0, 8) && !shmem_align(3, 8) && !shmem_align(24, 8));
}

static void unequal_sizes_stay_symmetric(void) {
  const size_t largest = 1000 * (size_t)n_pes();
  uint8_t *uneven = shmem_malloc(1000 * (size_t)(my_pe() + 1)), *later = allocate(64, GUARD);
  check_symmetric(uneven, largest);
  CHECK_BYTES(later, 64, GUARD);
  uneven = shmem_realloc(uneven, 9000 * (size_t)(n_pes() - my_pe()));
  CHECK_EQUAL(uneven[largest - 1], previous_pe() + 1);
  check_symmetric(uneven, 9 * largest);
  check_symmetric(later, 64);
  shmem_free(uneven);
  shmem_free(later);
}

static void one_invalid_alignment_fails_everywhere(void) {
  CHECK(shmem_align(my_pe() == last_pe() ? 24 : 256, 8) == NULL);
  check_library_works();
}

static void calls_with_one_effect_match(void) {
  const int role = my_pe() % 3;
  uint8_t *odd = shmem_malloc(3);
  uint8_t *block = role == 0 ? shmem_align(4096, 10) : role == 1 ? shmem_malloc(10) : shmem_realloc(NULL, 10);
  CHECK_EQUAL((uintptr_t)block % 4096, 0);
  check_symmetric(block, 10);
  if (role == 0)
    shmem_free(block);
  else
    CHECK(shmem_realloc(block, 0) == NULL);
  shmem_free(odd);
}

static void realloc_to_zero_yields_to_a_larger_size(void) {
  uint8_t *block = allocate(100, GUARD), *fence = allocate(64, GUARD);
  block = shmem_realloc(block, my_pe() == 0 ? 5000 : 0);
  check_symmetric(block, 5000);
  CHECK_BYTES(block, 100, GUARD);
  shmem_free(block);
  shmem_free(fence);
  check_library_works();
}

static void deprecated_names_share_the_heap(void) {
  uint8_t *block = shmalloc(100), *aligned = shmemalign(1024, 100);
  CHECK_EQUAL((uintptr_t)aligned % 1024, 0);
  check_symmetric(aligned, 100);
  fill(block, 100, my_pe(), 0);
  block = shrealloc(block, 10000);
  CHECK_FILLED(block, 100, my_pe(), 0);
  check_symmetric(block, 10000);
  shfree(aligned);
  shmem_free(block);
}

static void accessibility_queries(void) {
  int *heap = allocate(sizeof(int), 0), *private = malloc(sizeof(int)), stack = 0;
  *private = 0;
  for (int pe = 0; pe < n_pes(); pe++) {
    CHECK_EQUAL(shmem_pe_accessible(pe), 1);
    CHECK_EQUAL(shmem_addr_accessible(heap, pe), 1);
    CHECK(!shmem_addr_accessible(private, pe) && !shmem_addr_accessible(&stack, pe));
  }
  CHECK(!shmem_pe_accessible(-1) && !shmem_pe_accessible(n_pes()) && !shmem_addr_accessible(heap, n_pes()));
  CHECK(shmem_ptr(heap, my_pe()) == heap);
  free(private);
  shmem_free(heap);
}

DEFINE_SUITE(heap, TEST_CASE(heap_calls_imply_barriers), TEST_CASE(calloc_zeroes_before_its_barrier),
             TEST_CASE(realloc_keeps_contents), TEST_CASE(failed_realloc_keeps_the_block),
             TEST_CASE(sizes_that_overflow_fail), TEST_CASE(blocks_are_aligned),
             TEST_CASE(alignments_must_be_powers_of_two), TEST_CASE(unequal_sizes_stay_symmetric),
             TEST_CASE(one_invalid_alignment_fails_everywhere), TEST_CASE(calls_with_one_effect_match),
             TEST_CASE(realloc_to_zero_yields_to_a_larger_size), TEST_CASE(deprecated_names_share_the_heap),
             TEST_CASE(accessibility_queries))
