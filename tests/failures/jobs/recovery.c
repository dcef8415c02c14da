/* Processes 0 and 1 work in one job throughout. They are also in a second job, which loses its third member again and
 * again, and is made anew. Process 2 starts those members. */
#include <dirent.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "members.h"
#include "support/resident.h"

/* The victim takes each rank in turn. So it makes the id in some rounds, and is alone on its node in others. */
static const char *const orders[] = {"012", "201", "120"};
/* A cycle of rounds has each order with each way of waiting for the stream. */
enum { WARMING_ROUNDS = 3, CYCLE = 6, COUNT = 20000 };

static struct member steady;
static atomic_long steady_rounds;
static atomic_bool should_stop;

static void *work_steadily(void *stream) {
  for (long stops = 0; stops < 2; steady_rounds++) {
    usleep(5000);
    check_sum_on(steady, stream);
    shmem_ctx_long_put_signal(steady.ctx, steady.words, &(long){steady_rounds}, 1, steady.signal, 1, SHMEM_SIGNAL_ADD,
                              steady.next);
    shmem_signal_wait_until(steady.signal, SHMEM_CMP_EQ, (uint64_t)steady_rounds + 1);
    CHECK_EQUAL(steady.words[0], steady_rounds);
    CHECK(!shmem_long_sum_reduce(steady.team, &stops, &(long){should_stop}, 1));
  }
  return NULL;
}

/* Leaves a put to the victim, or from it, on the stream. */
static struct member start_round(int round, hipStream_t stream, long **data) {
  const struct member own = join(orders[round % 3]);
  const int victim = (int)(strchr(orders[round % 3], '2') - orders[round % 3]);
  CHECK((*data = shmemx_job_calloc(own.job, 3, COUNT * sizeof(long))));
  check_sum_on(own, stream);
  shmemx_long_put_on_stream(*data + COUNT * (1 + self % 2), *data, COUNT, self == 2 ? own.next : victim, stream);
  return own;
}

static _Noreturn void be_victim(int round) {
  long *data;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const hipStream_t stream = new_stream();
  const struct member own = start_round(round, stream, &data);
  for (int process = 0; process < 2; process++) hear(process, &(char){0}, 1);
  for (int i = 0; i < 4; i++) shmemx_long_get_on_stream(data + COUNT, data, COUNT, own.previous, stream);
  usleep((useconds_t)(round % 5 * 200));
  raise(SIGKILL);
  abort();
}

static void survive(int round, hipStream_t stream) {
  long *data;
  const struct member own = start_round(round, stream, &data);
  const int victim = (int)(strchr(orders[round % 3], '2') - orders[round % 3]);
  /* The victim never makes this call, so the calls behind it are still queued when it dies. */
  CHECK(!shmemx_long_sum_reduce_on_stream(own.team, data, data, COUNT, stream));
  shmemx_long_get_on_stream(data + COUNT, data, COUNT, victim, stream);
  shmemx_signal_wait_until_on_stream(own.signal, SHMEM_CMP_EQ, 1, stream);
  CHECK_EQUAL(hipStreamQuery(stream), hipErrorNotReady);
  tell(2, "", 1);
  /* In every other round it is the destroying that waits for the stream. */
  if (round % 2) CHECK_HIP(hipStreamSynchronize(stream));
  AWAIT(shmemx_job_failure(own.job));
  CHECK_THAT(shmemx_job_failed_pe(own.job) == victim, "PE %d died, but %s", victim, shmemx_job_failure(own.job));
  leave(own);
  CHECK_HIP(hipStreamQuery(stream));
  const long before = steady_rounds;
  AWAIT(steady_rounds > before);
  CHECK(!shmemx_job_failure(steady.job));
}

static long count_descriptors(void) {
  DIR *folder = opendir("/proc/self/fd");
  long count = 0;
  while (folder && readdir(folder)) count++;
  CHECK(folder && !closedir(folder));
  return count;
}

static long count_threads(const char *name) {
  DIR *folder = opendir("/proc/self/task");
  long count = 0;
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    char path[300], line[32];
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", entry->d_name);
    FILE *file = entry->d_name[0] == '.' ? NULL : fopen(path, "r");
    count += file && fgets(line, sizeof line, file) && strstr(line, name);
    if (file) fclose(file);
  }
  CHECK(folder && !closedir(folder));
  return count;
}

struct holdings {
  long threads, descriptors, shared_bytes, allocated_kib, platform_threads;
};

/* The library frees a GPU's memory on a thread of its own, and an id's thread ends by itself. The cpu platform has a
 * bounded pool of threads, which grows on demand. */
static struct holdings count_holdings(void) {
  AWAIT(!count_threads("roc_shmem-free") && count_threads("roc_shmem-hub") == (self == 0));
  const struct mallinfo2 allocated = mallinfo2();
  return (struct holdings){count_threads("") - count_threads("hip-cpu"), count_descriptors(),
                           mappings_of("memfd:").bytes, (long)(allocated.uordblks + allocated.hblkhd) / 1024,
                           count_threads("hip-cpu")};
}

static void survive_rounds(int rounds) {
  /* Where the test asks for nodes, both jobs have two. */
  const bool has_nodes = getenv("ROC_SHMEM_PES_PER_NODE");
  if (has_nodes) setenv("ROC_SHMEM_PES_PER_NODE", "1", 1);
  steady = join("01");
  if (has_nodes) setenv("ROC_SHMEM_PES_PER_NODE", "2", 1);
  const hipStream_t steady_stream = new_stream(), stream = new_stream();
  pthread_t worker;
  CHECK(!pthread_create(&worker, NULL, work_steadily, steady_stream));
  for (int round = 0; round < WARMING_ROUNDS; round++) survive(round, stream);
  const struct holdings before = count_holdings();
  /* The stacks of a cpu platform's thread take megabytes when it first runs a workgroup, which may be in any round. A
   * leak differs from that in showing in every cycle. */
  long least_growth_kib = LONG_MAX;
  for (int round = WARMING_ROUNDS; round < rounds;) {
    const long start_kib = resident_kib();
    for (const int end = MIN(round + CYCLE, rounds); round < end; round++) survive(round, stream);
    count_holdings();
    least_growth_kib = MIN(least_growth_kib, resident_kib() - start_kib);
  }
  /* Either count may catch a thread or a connection that is just ending. */
  struct holdings after;
  AWAIT((after = count_holdings()).threads <= before.threads && after.descriptors <= before.descriptors &&
        after.shared_bytes <= before.shared_bytes);
  printf("process %d after %d losses: %+ld KiB allocated, at least %+ld KiB resident in each cycle\n", self, rounds,
         after.allocated_kib - before.allocated_kib, least_growth_kib);
  /* The C library allocates a few KiB for each thread. A sanitizer has an allocator and caches of its own, and looks
   * for leaks itself. */
  CHECK(after.allocated_kib - before.allocated_kib < 16 + 4 * (after.platform_threads - before.platform_threads));
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  CHECK(least_growth_kib < 64);
#endif
  should_stop = true;
  CHECK(!pthread_join(worker, NULL));
  leave(steady);
  CHECK_HIP(hipStreamDestroy(steady_stream));
  CHECK_HIP(hipStreamDestroy(stream));
}

static void a_lost_job_is_replaced(void) {
  const int rounds = WARMING_ROUNDS + (getenv("TEST_SMALL") ? 3 : 9 * CYCLE);
  if (self != 2) survive_rounds(rounds);
  for (int round = 0, status; self == 2 && round < rounds; round++) {
    if (!fork()) be_victim(round);
    CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  }
}

void run_recovery(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(a_lost_job_is_replaced)};
  RUN_CASES(cases, argc, argv);
}
