/* Puts and gets: which memory they reach, at which sizes, and whose PE numbers they use. */
#include <sys/wait.h>
#include <unistd.h>

#include "suites.h"

long initialized_global[4] = {11, 22, 33, 44};
static uint8_t zeroed_static[200 * KIB];
static const long constant_table[2] = {55, 66};

static void globals_are_symmetric(void) {
  static uint64_t signal;
  CHECK_EQUAL(shmem_long_g(&initialized_global[2], next_pe()), 33);
  CHECK_EQUAL(shmem_long_g(&constant_table[1], next_pe()), 66);
  CHECK(shmem_addr_accessible(initialized_global, next_pe()) && shmem_addr_accessible(&signal, next_pe()));

  const size_t bytes = sizeof(zeroed_static);
  uint8_t *heap = allocate(bytes, 0), *source = allocate(bytes, 0);
  uint64_t *heap_signal = allocate(sizeof(uint64_t), 0);
  fill(source, bytes, my_pe(), 0);
  shmem_putmem_signal(zeroed_static, source, bytes, heap_signal, 1, SHMEM_SIGNAL_SET, next_pe());
  shmem_signal_wait_until(heap_signal, SHMEM_CMP_EQ, 1);
  CHECK_FILLED(zeroed_static, bytes, previous_pe(), 0);
  shmem_putmem_signal(heap, zeroed_static, bytes, &signal, 1, SHMEM_SIGNAL_SET, previous_pe());
  shmem_signal_wait_until(&signal, SHMEM_CMP_EQ, 1);
  CHECK_FILLED(heap, bytes, my_pe(), 0);

  shmem_sync_all();
  CHECK(!shmem_broadcastmem(SHMEM_TEAM_WORLD, heap, zeroed_static, bytes, 0));
  CHECK_FILLED(heap, bytes, last_pe(), 0);
  shmem_sync_all();
  CHECK(!shmem_broadcastmem(SHMEM_TEAM_WORLD, zeroed_static, source, bytes, 0));
  CHECK_FILLED(zeroed_static, bytes, 0, 0);
  shmem_free(heap_signal);
  shmem_free(source);
  shmem_free(heap);
}

static void globals_are_mapped_like_the_heap(void) {
  static int owner;
  owner = my_pe();
  int *heap = allocate(sizeof(int), 0);
  for (int pe = 0; pe < n_pes(); pe++) {
    const int *theirs = shmem_ptr(&owner, pe);
    if (shmem_ptr(heap, pe)) CHECK(theirs != NULL);
    if (theirs) CHECK_EQUAL(*theirs, pe);
  }
  shmem_free(heap);
}

static void fork_and_system_leave_globals_alone(void) {
  static volatile int mine, delivered;
  mine = 7;
  fill(zeroed_static, sizeof(zeroed_static), my_pe(), 1);
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    const bool inherited =
        mine == 7 && filled_length(zeroed_static, sizeof(zeroed_static), my_pe(), 1) == sizeof(zeroed_static);
    mine = 8;
    memset(zeroed_static, 0, sizeof(zeroed_static));
    _exit(inherited ? 0 : 1);
  }
  /* The child has a copy from before the fork, however soon this store follows it. */
  mine = 9;
  int status = -1;
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  CHECK_EQUAL(status, 0);
  status = system("exit 5");
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 5);
  CHECK_EQUAL(mine, 9);
  CHECK_FILLED(zeroed_static, sizeof(zeroed_static), my_pe(), 1);

  shmem_int_p((int *)&delivered, my_pe() + 1, next_pe());
  shmem_barrier_all();
  CHECK_EQUAL(delivered, previous_pe() + 1);
  CHECK_EQUAL(shmem_int_g((int *)&mine, next_pe()), 9);
}

static void local_side_is_any_memory(void) {
  enum { OFFSETS = 17, ROW = 160 };
  static const size_t sizes[] = {1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 127};
  uint8_t(*rows)[LENGTH(sizes)][ROW] = allocate(OFFSETS * sizeof(*rows), GUARD);
  for (size_t offset = 0; offset < OFFSETS; offset++) {
    for (size_t s = 0; s < LENGTH(sizes); s++) {
      uint8_t stack[ROW];
      fill(stack + s, sizes[s], my_pe(), offset);
      shmem_putmem(rows[offset][s] + offset, stack + s, sizes[s], next_pe());
    }
  }
  shmem_barrier_all();
  for (size_t offset = 0; offset < OFFSETS; offset++) {
    for (size_t s = 0; s < LENGTH(sizes); s++) {
      CHECK_BYTES(rows[offset][s], offset, GUARD);
      CHECK_FILLED(rows[offset][s] + offset, sizes[s], previous_pe(), offset);
      CHECK_BYTES(rows[offset][s] + offset + sizes[s], ROW - offset - sizes[s], GUARD);
      uint8_t stack[ROW];
      memset(stack, 0, ROW);
      shmem_getmem(stack + s, rows[offset][s] + offset, sizes[s], next_pe());
      CHECK_BYTES(stack, s, 0);
      CHECK_FILLED(stack + s, sizes[s], my_pe(), offset);
      CHECK_BYTES(stack + s + sizes[s], ROW - s - sizes[s], 0);
    }
  }
  shmem_free(rows);
}

static void zero_lengths_need_no_buffers(void) {
  static uint64_t signal;
  const int pe = next_pe();
  shmem_putmem(NULL, NULL, 0, pe);
  shmem_getmem(NULL, NULL, 0, pe);
  shmem_long_put_nbi(NULL, NULL, 0, pe);
  shmem_long_get_nbi(NULL, NULL, 0, pe);
  shmem_int_iput(NULL, NULL, 1, 1, 0, pe);
  shmem_int_iget(NULL, NULL, 1, 1, 0, pe);
  shmem_int_ibput(NULL, NULL, 2, 2, 2, 0, pe);
  shmem_int_ibget(NULL, NULL, 2, 2, 0, 2, pe);
  shmem_pe_quiet(NULL, 0);
  shmem_putmem_signal(NULL, NULL, 0, &signal, 2, SHMEM_SIGNAL_ADD, pe);
  shmem_long_put_signal_nbi(NULL, NULL, 0, &signal, 3, SHMEM_SIGNAL_ADD, pe);
  shmem_barrier_all();
  CHECK_EQUAL(shmem_signal_fetch(&signal), 5);
  CHECK(!shmem_broadcastmem(SHMEM_TEAM_WORLD, NULL, NULL, 0, 0));
  CHECK(!shmem_collectmem(SHMEM_TEAM_WORLD, NULL, NULL, 0));
  CHECK(!shmem_fcollectmem(SHMEM_TEAM_WORLD, NULL, NULL, 0));
  CHECK(!shmem_alltoallmem(SHMEM_TEAM_WORLD, NULL, NULL, 0));
  CHECK(!shmem_alltoallsmem(SHMEM_TEAM_WORLD, NULL, NULL, 1, 1, 0));
  CHECK(!shmem_int_sum_reduce(SHMEM_TEAM_WORLD, NULL, NULL, 0));
  CHECK(!shmem_int_sum_inscan(SHMEM_TEAM_WORLD, NULL, NULL, 0));
  CHECK(!shmem_int_sum_exscan(SHMEM_TEAM_WORLD, NULL, NULL, 0));
}

/* The sizes straddle the powers of two at which a transport is likely to change its method. */
static void blocking_put_frees_its_source(void) {
  static const size_t sizes[] = {8, 255, 4 * KIB, 8 * KIB + 1, 64 * KIB - 1, 64 * KIB, 64 * KIB + 1, 3 * MIB + 5};
  const size_t room = 3 * MIB + 64;
  uint8_t *dest = allocate(room, GUARD), *local = malloc(room);
  for (size_t s = 0; s < LENGTH(sizes); s++) {
    const size_t bytes = sizes[s];
    fill(local, bytes, my_pe(), s);
    shmem_putmem(dest + 3, local, bytes, next_pe());
    memset(local, 0, bytes + 16);
    shmem_barrier_all();
    CHECK_BYTES(dest, 3, GUARD);
    CHECK_FILLED(dest + 3, bytes, previous_pe(), s);
    CHECK_BYTES(dest + 3 + bytes, 32, GUARD);
    shmem_getmem(local + 1, dest + 3, bytes, next_pe());
    CHECK_FILLED(local + 1, bytes, my_pe(), s);
    CHECK(local[0] == 0 && local[bytes + 1] == 0);
    shmem_sync_all();
  }
  free(local);
  shmem_free(dest);
}

static void progress_is_passive(void) {
  static int released, counter;
  const size_t bytes = 300 * KIB;
  uint8_t *block = allocate(bytes, 0), *local = malloc(bytes);
  if (my_pe() == 0) {
    for (int pe = last_pe(); pe >= 0; pe--) {
      fill(local, bytes, pe, 0);
      shmem_putmem(block, local, bytes, pe);
      shmem_int_atomic_add(&counter, 5, pe);
      shmem_quiet();
      memset(local, 0, bytes);
      shmem_getmem(local, block, bytes, pe);
      CHECK_FILLED(local, bytes, pe, 0);
      CHECK_EQUAL(shmem_int_atomic_fetch_inc(&counter, pe), 5);
      shmem_int_atomic_set(&released, 1, pe);
    }
    shmem_quiet();
  }
  while (!__atomic_load_n(&released, __ATOMIC_ACQUIRE)) sleep_ms(1);
  shmem_barrier_all();
  CHECK_EQUAL(counter, 6);
  free(local);
  shmem_free(block);
}

static void pe_numbers_follow_the_team(void) {
  static int put_by, added_by, owner, root_value;
  static uint64_t signal;
  owner = my_pe();
  const shmem_team_t team = reversed_team();
  shmem_ctx_t ctx;
  CHECK(!shmem_team_create_ctx(team, 0, &ctx));
  const int mirror = last_pe() - my_pe();
  shmem_sync_all();
  shmem_ctx_int_p(ctx, &put_by, my_pe(), my_pe());
  shmem_ctx_int_atomic_add(ctx, &added_by, my_pe(), my_pe());
  shmem_ctx_signal_set(ctx, &signal, 100 + my_pe(), my_pe());
  CHECK_EQUAL(shmem_ctx_int_g(ctx, &owner, 0), last_pe());
  shmem_ctx_pe_quiet(ctx, &owner, 1);
  shmem_sync_all();
  CHECK_EQUAL(put_by, mirror);
  CHECK_EQUAL(added_by, mirror);
  CHECK_EQUAL(shmem_signal_fetch(&signal), 100 + mirror);
  CHECK(!shmem_int_broadcast(team, &root_value, &owner, 1, 0));
  CHECK_EQUAL(root_value, last_pe());
  shmem_ctx_destroy(ctx);
  shmem_team_destroy(team);
}

static void counts_and_strides_are_in_elements(void) {
  static const struct {
    size_t dest_stride, source_stride, block, blocks;
  } shapes[] = {{1, 1, 1, 100}, {3, 2, 1, 20000}, {5, 5, 5, 40}, {7, 4, 4, 3000}, {20003, 20001, 20000, 3}};
  enum { WORDS = 61000 };
  int *dest = allocate(WORDS * sizeof(int), 0), *source = allocate(WORDS * sizeof(int), 0);
  for (int i = 0; i < WORDS; i++) source[i] = my_pe() * WORDS + i;
  for (size_t test = 0; test < 2 * LENGTH(shapes); test++) {
    const size_t dst = shapes[test / 2].dest_stride, sst = shapes[test / 2].source_stride;
    const size_t block = shapes[test / 2].block, blocks = shapes[test / 2].blocks;
    const bool gets = test % 2;
    memset(dest, -1, WORDS * sizeof(int));
    shmem_sync_all();
    if (block == 1) (gets ? shmem_int_iget : shmem_int_iput)(dest, source, dst, sst, blocks, next_pe());
    if (block > 1) (gets ? shmem_int_ibget : shmem_int_ibput)(dest, source, dst, sst, block, blocks, next_pe());
    if (!gets) shmem_barrier_all();
    const long first = (long)(gets ? next_pe() : previous_pe()) * WORDS;
    for (size_t i = 0; i < WORDS; i++) {
      CHECK_EQUAL(dest[i], i / dst < blocks && i % dst < block ? first + (long)(i / dst * sst + i % dst) : -1);
    }
  }
  shmem_free(source);
  shmem_free(dest);
}

static void floods_of_small_operations(void) {
  enum { EACH = 4000 };
  const int pes = n_pes(), me = my_pe();
  int *table = allocate(pes * EACH * sizeof(int), 0), *back = malloc(pes * EACH * sizeof(int));
  for (int i = 0; i < pes * EACH; i++) shmem_int_p(&table[me * EACH + i / pes], i + me, i % pes);
  shmem_barrier_all();
  for (int i = 0; i < pes * EACH; i++) CHECK_EQUAL(table[i], i % EACH * pes + me + i / EACH);
  for (int i = 0; i < pes * EACH; i++) shmem_int_get_nbi(&back[i], &table[me * EACH + i / pes], 1, i % pes);
  shmem_quiet();
  for (int i = 0; i < pes * EACH; i++) CHECK_EQUAL(back[i], i + me);
  free(back);
  shmem_free(table);
}

static void sessions_and_cache_calls_change_no_result(void) {
  static long total;
  shmem_ctx_t ctx;
  CHECK(!shmem_ctx_create(SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE, &ctx));
  const shmem_ctx_session_config_t config = {.total_ops = 10};
  shmem_ctx_session_stop(ctx);
  shmem_ctx_session_start(SHMEM_CTX_INVALID, 0, NULL, 0);
  shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, &config, SHMEM_CTX_SESSION_TOTAL_OPS);
  shmem_ctx_session_start(ctx, 0, NULL, 0);
  for (int i = 1; i <= 20; i++) shmem_ctx_long_atomic_add(ctx, &total, i, next_pe());
  shmem_ctx_session_stop(ctx);
  shmem_ctx_quiet(ctx);
  shmem_sync_all();
  shmem_set_cache_inv();
  shmem_set_cache_line_inv(&total);
  shmem_clear_cache_line_inv(&total);
  shmem_clear_cache_inv();
  shmem_udcflush_line(&total);
  shmem_udcflush();
  CHECK_EQUAL(total, 210);
  shmem_ctx_destroy(ctx);
}

DEFINE_SUITE(transfers, TEST_CASE(globals_are_symmetric), TEST_CASE(globals_are_mapped_like_the_heap),
             TEST_CASE(fork_and_system_leave_globals_alone), TEST_CASE(local_side_is_any_memory),
             TEST_CASE(zero_lengths_need_no_buffers), TEST_CASE(blocking_put_frees_its_source),
             TEST_CASE(progress_is_passive), TEST_CASE(pe_numbers_follow_the_team),
             TEST_CASE(counts_and_strides_are_in_elements), TEST_CASE(floods_of_small_operations),
             TEST_CASE(sessions_and_cache_calls_change_no_result))
