/* What a host program is handed: messages, bad arguments, init's errors, timeouts and interruptions. */
#include <dirent.h>
#include <mpi.h>
#include <shmemx.h>
#include <stdbool.h>
#include <unistd.h>

#include "support/check.h"

static long word;
static shmemx_error_t error;

static void expect(void (*body)(void *), int code, const char *text) {
  CHECK_EQUAL(shmemx_try(body, NULL, NULL, &error), code);
  CHECK_THAT(strstr(error.message, text), "the message is \"%s\"", error.message);
}

static void check_sum(void) {
  static long sum;
  CHECK(!shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &(long){1}, 1));
  CHECK_EQUAL(sum, shmem_n_pes());
}

#define BODY(name, ...)              \
  static void name(void *argument) { \
    (void)argument;                  \
    __VA_ARGS__;                     \
  }
BODY(init, shmem_init())
BODY(finalize, shmem_finalize())
BODY(barrier, shmem_barrier_all())
BODY(put_far, shmem_long_p(&word, 1, 99))
BODY(put_to_stack, shmem_long_p(&(long){0}, 1, 0))
BODY(put_too_much, shmem_long_put(&word, &word, SIZE_MAX / 4, 0))
BODY(free_twice, void *block = shmem_malloc(8); shmem_free(block); shmem_free(block))
BODY(broadcast_from_far, shmem_long_broadcast(SHMEM_TEAM_WORLD, &word, &word, 1, 99))
BODY(reduce_null, shmem_long_sum_reduce(SHMEM_TEAM_WORLD, NULL, &word, 1))
BODY(compare_badly, shmem_long_wait_until(&word, 77, 0))
BODY(wait_for_ever, shmem_long_wait_until(&word, SHMEM_CMP_EQ, -1))
BODY(nest, expect(put_far, SHMEMX_ERROR_PE, "PE 99"); put_to_stack(NULL))

static void bad_arguments_are_caught(void) {
  expect(barrier, SHMEMX_ERROR_STATE, "shmem_barrier_all: called before init");
  expect(finalize, SHMEMX_ERROR_STATE, "shmem_finalize: called before init");
  expect(init, 0, "");
  expect(put_far, SHMEMX_ERROR_PE, "shmem_long_p: PE 99 is out of range");
  expect(put_to_stack, SHMEMX_ERROR_ARGUMENT, "is not symmetric");
  expect(put_too_much, SHMEMX_ERROR_OVERFLOW, "overflows");
  expect(free_twice, SHMEMX_ERROR_STALE, "a double free");
  expect(broadcast_from_far, SHMEMX_ERROR_PE, "shmem_long_broadcast: PE 99");
  expect(reduce_null, SHMEMX_ERROR_ARGUMENT, "is null");
  expect(compare_badly, SHMEMX_ERROR_ARGUMENT, "77 is not a comparison");
  expect(nest, SHMEMX_ERROR_ARGUMENT, "is not symmetric");
  check_sum();
  shmem_finalize();
}

static void keep_line(void *kept, int level, const char *line) {
  if (level == SHMEMX_LOG_WARNING) snprintf(((shmemx_error_t *)kept)->message, sizeof error.message, "%s", line);
}

static void a_logger_takes_messages(void) {
  shmemx_error_t kept = {""};
  shmem_init();
  shmemx_set_logger(keep_line, &kept);
  CHECK(!shmem_align(3, 8));
  shmemx_set_logger(NULL, NULL);
  CHECK_THAT(strstr(kept.message, "roc_shmem: PE") && strstr(kept.message, "shmem_align: the alignment is 3"), "%s",
             kept.message);
  shmem_finalize();
}

static int descriptors(void) {
  DIR *folder = opendir("/proc/self/fd");
  int count = 0;
  while (folder && readdir(folder)) count++;
  CHECK(folder && !closedir(folder));
  return count;
}

/* Returns once the hub's thread has ended too. */
static void fail_to_start(const char *variable, const char *value, const char *text) {
  const int before = descriptors();
  int provided;
  if (value) setenv(variable, value, 1);
  CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_SINGLE, &provided), SHMEMX_ERROR_FAILED);
  CHECK_THAT(strstr(shmemx_failure(), text), "the cause is \"%s\"", shmemx_failure());
  unsetenv(variable);
  for (int tries = 0; descriptors() != before; usleep(10000)) CHECK(++tries < 500);
}

static void init_returns_its_errors(void) {
  shmem_init();
  const bool is_last = shmem_my_pe() == shmem_n_pes() - 1;
  shmem_finalize();
  fail_to_start("ROC_SHMEM_HEAP_SIZE", "many", "ROC_SHMEM_HEAP_SIZE is \"many\"");
  fail_to_start("ROC_SHMEM_HEAP_SIZE", is_last ? "3M" : NULL, "ROC_SHMEM_HEAP_SIZE is \"3M\" here, but not on PE 0");
  fail_to_start("ROC_SHMEM_NIC", is_last ? "no-such-device" : NULL, "ucp_init failed");
  setenv("ROC_SHMEM_HEAP_SIZE", "many", 1);
  expect(init, SHMEMX_ERROR_FAILED, "shmem_init: ROC_SHMEM_HEAP_SIZE is \"many\"");
  unsetenv("ROC_SHMEM_HEAP_SIZE");
  shmem_init();
  CHECK(!shmemx_failure());
  check_sum();
  shmem_finalize();
}

static void restart(const char *cause) {
  CHECK_THAT(shmemx_failure() && strstr(shmemx_failure(), cause), "the cause is \"%s\"", shmemx_failure());
  CHECK_EQUAL(shmemx_failed_pe(), -1);
  expect(barrier, SHMEMX_ERROR_FAILED, cause);
  shmem_finalize();
  shmem_init();
  check_sum();
  shmem_finalize();
}

static void a_timeout_fails_the_job(void) {
  setenv("ROC_SHMEM_TIMEOUT", "0.5", 1);
  shmem_init();
  unsetenv("ROC_SHMEM_TIMEOUT");
  if (shmem_my_pe() == 1) wait_for_ever(NULL);
  while (!shmemx_failure()) usleep(1000);
  restart("a wait of PE 1 outlasted ROC_SHMEM_TIMEOUT");
}

static void a_pe_gives_up(void) {
  shmem_init();
  if (shmem_my_pe() == 1) shmemx_fail("out of ideas");
  /* PE 1 does arrive at its one sync, so this may complete before the news has come. */
  if (shmem_my_pe() != 1) shmem_team_sync(SHMEM_TEAM_WORLD);
  CHECK_EQUAL(shmem_team_sync(SHMEM_TEAM_WORLD), SHMEMX_ERROR_FAILED);
  restart("PE 1 gave up: out of ideas");
}

static int always(void *unused) { return !unused; }

static void waits_are_interrupted(void) {
  shmem_init();
  CHECK_EQUAL(shmemx_try(wait_for_ever, always, NULL, NULL), SHMEMX_ERROR_INTERRUPTED);
  check_sum();
  if (shmem_my_pe() == 1) CHECK_EQUAL(shmemx_try(barrier, always, NULL, NULL), SHMEMX_ERROR_FAILED);
  wait_for_ever(NULL);
  restart("PE 1 was interrupted in shmem_barrier_all");
}

/* PE 1 calls init only once PE 0 has given up waiting for it inside MPI. */
static void a_timed_out_init_is_tried_again(void) {
  int provided;
  if (shmem_my_pe() == 0) {
    setenv("ROC_SHMEM_TIMEOUT", "1", 1);
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_SINGLE, &provided), SHMEMX_ERROR_FAILED);
    CHECK_THAT(strstr(shmemx_failure(), "outlasted ROC_SHMEM_TIMEOUT"), "%s", shmemx_failure());
    unsetenv("ROC_SHMEM_TIMEOUT");
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(!shmem_init_thread(SHMEM_THREAD_SINGLE, &provided));
  check_sum();
  shmem_finalize();
}

/* The test cuts the link once there is traffic. */
static void a_silent_host_fails_the_job(void) {
  static long data[1 << 16];
  shmem_init();
  while (!shmem_long_sum_reduce(SHMEM_TEAM_WORLD, data, data, 1 << 16)) continue;
  printf("PE %d lost PE %d\n", shmem_my_pe(), shmemx_failed_pe());
  shmem_finalize();
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(bad_arguments_are_caught),
                                           TEST_CASE(a_logger_takes_messages),
                                           TEST_CASE(init_returns_its_errors),
                                           TEST_CASE(a_timeout_fails_the_job),
                                           TEST_CASE(a_pe_gives_up),
                                           TEST_CASE(waits_are_interrupted),
                                           TEST_CASE(a_timed_out_init_is_tried_again),
                                           TEST_CASE(a_silent_host_fails_the_job)};
  RUN_CASES(cases, argc, argv);
}
