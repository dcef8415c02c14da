/* Jobs that start from torchrun's variables alone. This process is the launcher, and never joins one. */
#include <shmemx.h>

#include "support/processes.h"

static void describe_job(int size, const char *run_id) {
  set_number("WORLD_SIZE", size);
  set_number("MASTER_PORT", 30000 + getpid() % 30000);
  setenv("TORCHELASTIC_RUN_ID", run_id, 1);
  unsetenv("TORCHELASTIC_RESTART_COUNT");
  unsetenv("LOCAL_WORLD_SIZE");
}

/* All ranks of a job have one tag. */
static void sum_tags(long tag) {
  static long sum;
  CHECK(!shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &tag, 1));
  CHECK_EQUAL(sum, tag * shmem_n_pes());
  shmem_finalize();
}

static void run_once(long tag) {
  shmem_init();
  sum_tags(tag);
}

static struct process start_rank(int rank, void (*body)(long), long tag) {
  const struct process process = start_process();
  if (process.pid) return process;
  set_number("RANK", rank);
  body(tag);
  exit(0);
}

static void await_words(struct process process, const char *words) {
  char errors[4096] = "";
  for (int tries = 0; !strstr(errors, words); usleep(10000))
    CHECK_THAT(pread(fileno(process.errors), errors, sizeof errors - 1, 0) >= 0 && ++tries < 3000, "no \"%s\" in: %s",
               words, errors);
}

/* Returns once the rank has joined its hub, which it says by reporting who else is missing. */
static struct process start_waiting_rank(int rank, long tag) {
  setenv("ROC_SHMEM_HANG_REPORT", "0.1", 1);
  const struct process process = start_rank(rank, run_once, tag);
  unsetenv("ROC_SHMEM_HANG_REPORT");
  await_words(process, "not arrived");
  return process;
}

static const char two_jobs[] = "give each job its own MASTER_PORT or TORCHELASTIC_RUN_ID";

/* The first job's rank 1 is late, and the second job's ranks come in either order. */
static void twin_jobs(void) {
  describe_job(2, "");
  for (int first = 0; first < 2; first++) {
    struct process ranks[3] = {start_waiting_rank(0, 1), start_rank(first, run_once, 100)};
    usleep(100000);
    ranks[2] = start_rank(!first, run_once, 100);
    for (int i = 0; i < 3; i++) expect_end(ranks[i], 1, two_jobs);
  }
}

/* torchrun counts a restart only on the node whose worker failed. */
static void nodes_count_restarts_differently(void) {
  describe_job(2, "run");
  set_number("LOCAL_WORLD_SIZE", 1);
  struct process ranks[2];
  for (int rank = 0; rank < 2; rank++) {
    set_number("TORCHELASTIC_RESTART_COUNT", rank);
    ranks[rank] = start_rank(rank, run_once, 1);
  }
  for (int rank = 0; rank < 2; rank++) expect_end(ranks[rank], 0, "");
}

/* On one node the counts keep the old rank 0 apart. On two, nobody can tell which rank 0 is the old one. */
static void a_rank_outlives_the_restart(void) {
  for (int locals = 1; locals <= 2; locals++) {
    describe_job(2, "run");
    set_number("LOCAL_WORLD_SIZE", locals);
    set_number("TORCHELASTIC_RESTART_COUNT", 0);
    const struct process old = start_waiting_rank(0, 1);
    set_number("TORCHELASTIC_RESTART_COUNT", 1);
    const struct process ranks[] = {start_rank(1, run_once, 100), start_rank(0, run_once, 100)};
    for (int i = 0; i < 2; i++) expect_end(ranks[i], locals == 1, locals == 1 ? two_jobs : "");
    if (locals == 2) kill(old.pid, SIGKILL);
    expect_end(old, locals == 1 ? 1 : KILLED, "");
  }
}

static void run_twice(long tag) {
  run_once(tag);
  fprintf(stderr, "again\n");
  run_once(tag);
}

/* Rank 0 waits in its second init, for a rank that has gone. A new launch runs both its jobs beside it. */
static void a_later_job_keeps_to_its_own_ranks(void) {
  describe_job(2, "run");
  const struct process old = start_rank(0, run_twice, 1);
  expect_end(start_rank(1, run_once, 1), 0, "");
  await_words(old, "again");
  const struct process ranks[] = {start_rank(1, run_twice, 100), start_rank(0, run_twice, 100)};
  for (int i = 0; i < 2; i++) expect_end(ranks[i], 0, "");
  kill(old.pid, SIGKILL);
  expect_end(old, KILLED, "");
}

static void a_straggler_hears_of_a_death(void) {
  describe_job(3, "run");
  const struct process first = start_rank(0, run_once, 1), victim = start_waiting_rank(1, 1);
  kill(victim.pid, SIGKILL);
  expect_end(victim, KILLED, "");
  expect_end(start_rank(2, run_once, 1), 1, "PE 1 died");
  expect_end(first, 1, "PE 1 died");
}

static void run_after_timeouts(long timeouts) {
  int provided;
  setenv("ROC_SHMEM_ON_FAILURE", "return", 1);
  setenv("ROC_SHMEM_BOOTSTRAP_TIMEOUT", "0.3", 1);
  while (timeouts--) CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_SINGLE, &provided), SHMEMX_ERROR_FAILED);
  fprintf(stderr, "again\n");
  setenv("ROC_SHMEM_BOOTSTRAP_TIMEOUT", "20", 1);
  CHECK(!shmem_init_thread(SHMEM_THREAD_SINGLE, &provided));
  sum_tags(1);
}

static void init_is_tried_again(void) {
  describe_job(2, "run");
  for (int early = 0; early < 2; early++) {
    const struct process process = start_rank(early, run_after_timeouts, 2);
    await_words(process, "again");
    expect_end(start_rank(!early, run_after_timeouts, 0), 0, "");
    expect_end(process, 0, "ROC_SHMEM_BOOTSTRAP_TIMEOUT");
  }
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(twin_jobs),
                                           TEST_CASE(nodes_count_restarts_differently),
                                           TEST_CASE(a_rank_outlives_the_restart),
                                           TEST_CASE(a_later_job_keeps_to_its_own_ranks),
                                           TEST_CASE(a_straggler_hears_of_a_death),
                                           TEST_CASE(init_is_tried_again)};
  setenv("ROC_SHMEM_BOOTSTRAP", "torchrun", 1);
  setenv("ROC_SHMEM_BOOTSTRAP_TIMEOUT", "20", 1);
  setenv("MASTER_ADDR", "127.0.0.1", 1);
  setenv("UCX_NET_DEVICES", "lo", 1);
  RUN_CASES(cases, argc, argv);
}
