/* Starting and ending the library, and the limits that are fixed at the start. Every case initializes for itself. */
#include <mpp/shmem.h>
#include <mpp/shmemx.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"
#include "support/resident.h"

static void *query_initialized(void *answer) {
  shmem_query_initialized(answer);
  return NULL;
}

/* Asks from two threads. */
static bool is_initialized(void) {
  int here = -1, there = -1;
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, query_initialized, &there) && !pthread_join(thread, NULL));
  query_initialized(&here);
  CHECK(here != -1 && here == there);
  return here;
}

static void queries_work_before_init(void) {
  int major = 0, minor = 0;
  char name[SHMEM_MAX_NAME_LEN];
  shmem_info_get_version(&major, &minor);
  shmem_info_get_name(name);
  CHECK(major == 1 && minor == 6 && major == _SHMEM_MAJOR_VERSION && minor == _SHMEM_MINOR_VERSION);
  CHECK(strcmp(name, SHMEM_VENDOR_STRING) == 0);

  const int me = shmem_my_pe(), pes = shmem_n_pes();
  CHECK(!is_initialized());
  shmem_init();
  CHECK(me == shmem_team_my_pe(SHMEM_TEAM_WORLD) && pes == shmem_team_n_pes(SHMEM_TEAM_WORLD));
  check_library_works();
  shmem_finalize();
}

static void init_nests_and_repeats(void) {
  static int inbox, total;
  for (int round = 1; round <= 3; round++) {
    CHECK(!is_initialized());
    shmem_init();
    int *block = allocate(sizeof(int), 0), provided = -1;
    const shmem_team_t team = reversed_team();
    shmem_ctx_t ctx;
    CHECK(!shmem_team_create_ctx(team, 0, &ctx));
    CHECK(!shmem_init_thread(SHMEM_THREAD_SINGLE, &provided) && provided >= SHMEM_THREAD_SINGLE);
    shmem_int_p(&inbox, round, next_pe());
    shmem_finalize();
    CHECK_EQUAL(inbox, round);

    CHECK(is_initialized());
    shmem_ctx_int_p(ctx, block, my_pe() + 1, my_pe());
    shmem_ctx_quiet(ctx);
    CHECK(!shmem_team_sync(team));
    CHECK_EQUAL(*block, n_pes() - my_pe());
    shmem_int_atomic_add(&total, round, next_pe());
    shmem_finalize();
    CHECK_EQUAL(total, round * (round + 1) / 2);
  }
  CHECK(!is_initialized());
}

static void start_pes_finalizes_at_exit(void) {
  static int inbox;
  start_pes(0);
  start_pes(99);
  CHECK(_my_pe() == my_pe() && _num_pes() == n_pes());
  check_library_works();
  inbox = 5;
  shmem_barrier_all();
  /* The others are leaving, and only the finalize at their exit keeps them reachable. */
  if (my_pe() != 0) return;
  sleep_ms(100);
  printf("the last PE still holds %d\n", shmem_int_g(&inbox, last_pe()));
}

static void returning_without_finalize(void) {
  shmem_init();
  check_library_works();
  if (my_pe() == 0) sleep_ms(50);
}

static void a_forked_child_may_exit(void) {
  shmem_init();
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) exit(0);
  int status = -1;
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  CHECK_EQUAL(status, 0);
  check_library_works();
  shmem_finalize();
}

/* The others block in a barrier, in a wait, on a lock and outside the library. */
static void exit_while_others_block(int status) {
  static long lock, never;
  static char buffer[BUFSIZ];
  CHECK(!setvbuf(stdout, buffer, _IOFBF, sizeof(buffer)));
  shmem_init();
  if (my_pe() == last_pe()) shmem_set_lock(&lock);
  shmem_barrier_all();
  if (my_pe() == last_pe()) {
    sleep_ms(50);
    printf("these words were still in the buffer");
    shmem_global_exit(status);
  }
  if (my_pe() % 4 == 0) shmem_barrier_all();
  if (my_pe() % 4 == 1) shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
  if (my_pe() % 4 == 2) shmem_set_lock(&lock);
  if (my_pe() % 4 == 3) sleep_ms(1000 * 1000);
  CHECK_THAT(false, "PE %d went on", my_pe());
}
static void global_exit_with_0(void) { exit_while_others_block(0); }
static void global_exit_with_42(void) { exit_while_others_block(42); }

static void init_with(const char *variable, const char *value) {
  CHECK(!setenv(variable, value, 1));
  shmem_init();
  CHECK(!unsetenv(variable));
}

static void running_out_of_teams(void) {
  enum { LIMIT = 6 };
  shmem_team_t teams[LIMIT], team = SHMEM_TEAM_WORLD, row = SHMEM_TEAM_WORLD, column = SHMEM_TEAM_WORLD;
  init_with("ROC_SHMEM_MAX_NUM_TEAMS", "6");
  for (int attempt = 0; attempt < 2; attempt++) {
    /* The world team is one of the six. Only PE 0 runs out, and every PE of the parent must hear of it. */
    for (int i = 1; i < LIMIT; i++) CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &teams[i]));
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team) && team == SHMEM_TEAM_INVALID);
    check_library_works();

    /* There is room for a row but not for a column, and the failure must not keep the row. */
    shmem_team_destroy(teams[1]);
    CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, 1, NULL, 0, &row, NULL, 0, &column));
    CHECK(row == SHMEM_TEAM_INVALID && column == SHMEM_TEAM_INVALID);
    teams[1] = reversed_team();
    CHECK(!shmem_team_sync(teams[1]));
    for (int i = 1; i < LIMIT; i++) shmem_team_destroy(teams[i]);
  }
  shmem_finalize();
}

static void running_out_of_contexts(void) {
  enum { LIMIT = 4 };
  static int counter;
  shmem_ctx_t contexts[LIMIT];
  init_with("ROC_SHMEM_MAX_NUM_HOST_CONTEXTS", "4");
  for (int round = 1; round <= 2; round++) {
    const shmem_team_t team = reversed_team();
    shmem_ctx_t extra = SHMEM_CTX_DEFAULT;
    for (int i = 0; i < LIMIT; i++) CHECK(!shmem_team_create_ctx(team, 0, &contexts[i]));
    CHECK(shmem_ctx_create(0, &extra) && extra == SHMEM_CTX_INVALID);
    shmem_ctx_destroy(contexts[0]);
    CHECK(!shmem_team_create_ctx(team, 0, &contexts[0]));
    for (int i = 0; i < LIMIT; i++) shmem_ctx_int_atomic_inc(contexts[i], &counter, my_pe());
    /* This destroys the contexts too, or the next round would find none. */
    shmem_team_destroy(team);
    shmem_sync_all();
    CHECK_EQUAL(counter, round * LIMIT);
  }
  shmem_finalize();
}

/* The heap holds `bytes`, and not many more. */
static void check_heap_size(size_t bytes) {
  CHECK_THAT(shmem_malloc(2 * bytes + 4 * MIB) == NULL, "a heap of %zu bytes", bytes);
  char *block = shmem_malloc(bytes);
  CHECK_THAT(block != NULL, "a heap of %zu bytes", bytes);
  shmem_char_p(&block[bytes - 1], 'x', next_pe());
  shmem_barrier_all();
  CHECK_EQUAL(block[bytes - 1], 'x');
  shmem_free(block);
}

static void symmetric_size_in_every_spelling(void) {
  static const struct {
    const char *text;
    size_t bytes;
  } sizes[] = {
      {"7000000", 7000000}, {"9000k", 9000 * KIB},        {"3.1M", 3250586}, {".5m", MIB / 2}, {"20MiB", 20 * MIB},
      {"5g", 5120 * MIB},   {"0.0009765625T", 1024 * MIB}};
  CHECK(!setenv("SMA_SYMMETRIC_SIZE", "100m", 1));
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    init_with("SHMEM_SYMMETRIC_SIZE", sizes[i].text);
    check_heap_size(sizes[i].bytes);
    shmem_finalize();
  }
  init_with("SMA_SYMMETRIC_SIZE", "100m");
  check_heap_size(100 * MIB);
  shmem_finalize();
}

static void a_full_heap_gives_null_and_recovers(void) {
  void *blocks[64];
  size_t count = 0;
  init_with("SHMEM_SYMMETRIC_SIZE", "16m");
  while ((blocks[count] = shmem_malloc(MIB))) CHECK(++count < LENGTH(blocks));
  CHECK(count >= 16);
  CHECK(!shmem_calloc(MIB, 1) && !shmem_align(4096, MIB) && !shmem_realloc(blocks[0], 3 * MIB));
  for (size_t i = 0; i < count; i += 2) shmem_free(blocks[i]);
  CHECK(shmem_malloc(3 * MIB) == NULL);
  for (size_t i = 1; i < count; i += 2) shmem_free(blocks[i]);
  CHECK(shmem_malloc(my_pe() == last_pe() ? 100 * MIB : 8) == NULL);
  check_heap_size(16 * MIB);
  shmem_finalize();
}

static void untouched_pages_cost_nothing(void) {
  static char large_global[1024 * MIB];
  const long before = resident_kib();
  init_with("SHMEM_SYMMETRIC_SIZE", "2g");
  check_heap_size(2048 * MIB);
  shmem_char_p(&large_global[512 * MIB], 'x', next_pe());
  shmem_barrier_all();
  CHECK_EQUAL(large_global[512 * MIB], 'x');
  CHECK_THAT(resident_kib() < before + 100 * 1024, "from %ld to %ld KiB", before, resident_kib());
  shmem_finalize();
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {
      TEST_CASE(queries_work_before_init), TEST_CASE(init_nests_and_repeats), TEST_CASE(a_forked_child_may_exit),
      TEST_CASE(running_out_of_teams), TEST_CASE(running_out_of_contexts), TEST_CASE(symmetric_size_in_every_spelling),
      TEST_CASE(a_full_heap_gives_null_and_recovers), TEST_CASE(untouched_pages_cost_nothing),
      /* Nothing can follow one of these. */
      TEST_CASE(start_pes_finalizes_at_exit), TEST_CASE(returning_without_finalize), TEST_CASE(global_exit_with_0),
      TEST_CASE(global_exit_with_42)};
  CHECK_THAT(argc > 1, "%s", "name the cases to run");
  RUN_CASES(cases, argc, argv);
  return 0;
}
