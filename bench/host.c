/* Host calls, from PE 0 to the last PE. It keeps to OpenSHMEM 1.4, so that Open MPI's library builds it too. */
#include <shmem.h>

#include "measure.h"

#ifdef ROC_SHMEM_VERSION
#define IMPLEMENTATION "roc_shmem"
#else
#define IMPLEMENTATION "oshmem"
#endif

enum { MOST_BYTES = 4 << 20, WORDS = 512 };

static int me, pes, partner;
static long *words, *flag, *sync_arrays;
static int *source, *dest, *work;
static double *shared_value;
static long rounds; /* of ping-pong, so far */

static double share(double value) {
  *shared_value = value;
  shmem_barrier_all();
  value = shmem_double_g(shared_value, 0);
  shmem_barrier_all();
  return value;
}

static void stream_p(size_t bytes, long operations) {
  (void)bytes;
  if (me != 0) return;
  for (long i = 0; i < operations; i++) shmem_long_p(words + i % WORDS, i % WORDS + 1, partner);
  shmem_quiet();
}
static bool check_p(size_t bytes) { return (void)bytes, me != partner || words[0] == 1; }

static void g(size_t bytes, long operations) {
  (void)bytes;
  long sum = 0;
  for (long i = 0; i < operations && me == 0; i++) sum += shmem_int_g(source + 7, partner);
  require(me != 0 || sum == 7 * operations, "g");
}

static void fetch_add(size_t bytes, long operations) {
  (void)bytes;
  if (me != 0) return;
  const long first = shmem_long_atomic_fetch_add(words, 1, partner);
  long last = first;
  for (long i = 1; i < operations; i++) last = shmem_long_atomic_fetch_add(words, 1, partner);
  require(last == first + operations - 1, "fetch_add");
}

static void ping_pong(size_t bytes, long operations) {
  (void)bytes;
  for (long i = 0; i < operations; i++) {
    rounds++;
    if (me == 0) shmem_long_p(flag, rounds, partner);
    if (me == 0 || me == partner) shmem_long_wait_until(flag, SHMEM_CMP_EQ, rounds);
    if (me == partner) shmem_long_p(flag, rounds, 0);
  }
}

static void put_quiet(size_t bytes, long operations) {
  for (long i = 0; i < operations && me == 0; i++) {
    shmem_putmem(dest, source, bytes, partner);
    shmem_quiet();
  }
}

static void get(size_t bytes, long operations) {
  for (long i = 0; i < operations && me == 0; i++) shmem_getmem(dest, source, bytes, partner);
}

static void copy(size_t bytes, long operations) {
  for (long i = 0; i < operations && me == 0; i++) {
    memcpy(dest, source, bytes);
    __asm__ volatile("" ::: "memory");
  }
}

static bool check_put(size_t bytes) { return me != partner || !memcmp(dest, source, bytes); }
static bool check_get(size_t bytes) { return me != 0 || !memcmp(dest, source, bytes); }

static void barrier(size_t bytes, long operations) {
  (void)bytes;
  for (long i = 0; i < operations; i++) shmem_barrier_all();
}

static long *next_sync(void) {
  static unsigned calls;
  return sync_arrays + (size_t)(calls++ % 2) * SHMEM_REDUCE_SYNC_SIZE;
}

static void sum(size_t bytes, long operations) {
  for (long i = 0; i < operations; i++)
    shmem_int_sum_to_all(dest, source, (int)(bytes / sizeof(int)), 0, 0, pes, work, next_sync());
}

static bool check_sum(size_t bytes) {
  bool holds = true;
  for (size_t i = 0; i < bytes / sizeof(int); i++) holds &= dest[i] == pes * source[i];
  return holds;
}

static void broadcast(size_t bytes, long operations) {
  for (long i = 0; i < operations; i++) {
    shmem_broadcast32(dest, source, bytes / 4, 0, 0, 0, pes, next_sync());
    shmem_barrier_all();
  }
}

static const struct benchmark {
  const char *name;
  void (*run)(size_t bytes, long operations);
  bool (*check)(size_t bytes);
  size_t sizes[6]; /* until the first zero after the first */
} benchmarks[] = {
    {"p", stream_p, check_p, {8}},
    {"g", g, NULL, {4}},
    {"fetch_add", fetch_add, NULL, {8}},
    {"ping_pong", ping_pong, NULL, {8}},
    {"put_quiet", put_quiet, check_put, {8, 1024, 65536, MOST_BYTES}},
    {"get", get, check_get, {8, 1024, 65536, MOST_BYTES}},
    {"barrier", barrier, NULL, {0}},
    {"sum", sum, check_sum, {4, 256, 8192, 262144, MOST_BYTES}},
    {"broadcast_barrier", broadcast, check_put, {4, 8192, MOST_BYTES}},
};

int main(int argc, char **argv) {
  shmem_init();
  me = shmem_my_pe();
  pes = shmem_n_pes();
  partner = pes - 1;
  words = shmem_calloc(WORDS, sizeof(long));
  flag = shmem_calloc(WORDS, sizeof(long));
  shared_value = shmem_malloc(sizeof(double));
  sync_arrays = shmem_malloc(2 * (size_t)SHMEM_REDUCE_SYNC_SIZE * sizeof(long));
  source = shmem_align(4096, MOST_BYTES);
  dest = shmem_align(4096, MOST_BYTES);
  work = shmem_malloc(MOST_BYTES);
  for (int i = 0; i < 2 * SHMEM_REDUCE_SYNC_SIZE; i++) sync_arrays[i] = SHMEM_SYNC_VALUE;
  for (int i = 0; i < MOST_BYTES / (int)sizeof(int); i++) source[i] = i;

  for (const struct benchmark *b = benchmarks; b < benchmarks + sizeof benchmarks / sizeof *b; b++) {
    for (int i = 0; is_wanted(b->name, argc, argv) && (i == 0 || b->sizes[i]); i++) {
      memset(dest, 0xff, b->sizes[i]);
      const double time = measure((struct subject){b->run, share}, b->sizes[i]);
      require(!b->check || b->check(b->sizes[i]), b->name);
      if (me == 0) print_result(b->name, b->sizes[i], IMPLEMENTATION, time);
    }
  }
  if (is_wanted("memcpy", argc, argv)) {
    const double time = measure((struct subject){copy, share}, MOST_BYTES);
    require(check_get(MOST_BYTES), "memcpy");
    if (me == 0) print_result("put_quiet", MOST_BYTES, "memcpy", time);
  }
  shmem_finalize();
  return 0;
}
