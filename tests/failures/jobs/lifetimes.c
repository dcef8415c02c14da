/* Jobs that start, fail and end apart from each other. */
#include "members.h"

static void check_default_job(void) {
  static long sum;
  CHECK(!shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &(long){1}, 1));
  CHECK_EQUAL(sum, PROCESSES);
}

static void overlapping_jobs_end_in_any_order(void) {
  static const char *const groups[] = {"01", "21", "120"};
  for (int order = 0; order < 6; order++) {
    struct member members[3];
    for (int i = 0; i < 3; i++) members[i] = join(groups[i]);
    for (int turn = 0; turn < 3; turn++) {
      for (int i = 0; i < 3; i++) check_sum(members[i]);
      const int ending = (order + turn * (1 + order / 3)) % 3;
      leave(members[ending]);
      members[ending] = (struct member){0};
    }
  }
}

static void the_default_job_comes_and_goes_among_others(void) {
  const struct member earlier = join("12");
  start_default_job();
  const struct member later = join("20");
  check_sum(earlier), check_default_job(), check_sum(later);
  leave(earlier);
  check_default_job();
  shmem_finalize();
  check_sum(later);
  leave(later);
}

static struct member common;

static void *use_jobs(void *number) {
  static const char *const groups[THREADS] = {"012", "120", "20"};
  thread_number = (int)(intptr_t)number;
  for (int round = 0; round < 4; round++) {
    const struct member own = join(groups[thread_number]);
    for (int i = 0; i < 10; i++) {
      check_sum(own);
      shmem_ctx_long_atomic_fetch_inc(common.ctx, common.words, 0);
    }
    leave(own);
  }
  return NULL;
}

static void threads_make_and_share_jobs(void) {
  pthread_t threads[THREADS];
  common = join("012");
  for (intptr_t i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, use_jobs, (void *)i));
  for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));
  CHECK(!shmem_team_sync(common.team));
  CHECK_EQUAL(shmem_ctx_long_atomic_fetch(common.ctx, common.words, 0), PROCESSES * THREADS * 40);
  leave(common);
}

static void each_job_has_its_own_timeout(void) {
  shmemx_job_options_t options = usual_options();
  options.timeout = 2;
  const struct member patient = join("012");
  meet();
  const struct member hasty = join_with("01", options);
  /* Process 2 waits in the other job for all that time. */
  if (self == 0) shmem_long_wait_until(hasty.words, SHMEM_CMP_EQ, 1);
  if (hasty.job) expect_failure(hasty, "a wait of PE 0 outlasted the job's timeout of 2 s");
  check_sum(patient);
  leave(hasty), leave(patient);
}

static void a_member_that_never_comes_is_named(void) {
  shmemx_job_options_t options = usual_options();
  shmemx_job_t job;
  options.timeout = 0.5;
  if (self != 0) return;
  const shmemx_uniqueid_t id = share_id("0");
  CHECK_EQUAL(shmemx_job_create(&id, 0, 2, &options, &job), SHMEMX_ERROR_FAILED);
  CHECK(!job);
  expect_message("rank 1 of 2 never came within 0.5 s");
}

static void *abort_soon(void *job) {
  usleep(100000);
  shmemx_job_abort(job);
  return NULL;
}

static void *abort_in_destroy(void *job) {
  AWAIT(!shmemx_job_team(job));
  shmemx_job_abort(job);
  return NULL;
}

/* The other members make no call until process 1 is free again. */
static void an_abort_frees_another_thread(void) {
  const struct member bystander = join("012");
  const hipStream_t stream = new_stream();
  for (int kind = 0; kind < 4; kind++) {
    struct member own = join("012");
    if (self == 1) {
      pthread_t thread;
      CHECK(!pthread_create(&thread, NULL, kind == 3 ? abort_in_destroy : abort_soon, own.job));
      if (kind == 0) shmem_long_wait_until(own.words, SHMEM_CMP_EQ, 1);
      if (kind == 1) CHECK_EQUAL(shmem_team_sync(own.team), SHMEMX_ERROR_FAILED);
      if (kind == 2) shmemx_signal_wait_until_on_stream(own.signal, SHMEM_CMP_EQ, 1, stream);
      CHECK_HIP(hipStreamSynchronize(stream));
      if (kind == 3) CHECK_EQUAL(shmemx_job_destroy(own.job), SHMEMX_ERROR_FAILED);
      if (kind == 3) own.job = NULL;
      CHECK(!pthread_join(thread, NULL));
    }
    meet();
    if (own.job) {
      expect_failure(own, "PE 1 gave up: it has aborted the job");
      CHECK_EQUAL(shmemx_job_failed_pe(own.job), -1);
      CHECK_EQUAL(shmemx_team_sync_on_stream(own.team, stream), SHMEMX_ERROR_FAILED);
      shmem_team_t row, column;
      CHECK_EQUAL(shmem_team_split_2d(own.team, 2, NULL, 0, &row, NULL, 0, &column), SHMEMX_ERROR_FAILED);
      CHECK(!shmemx_job_malloc(own.job, 8));
    }
    leave(own);
    check_sum_on(bystander, stream);
  }
  CHECK_HIP(hipStreamDestroy(stream));
  leave(bystander);
}

static void destroying_waits_for_the_jobs_own_streams_only(void) {
  const hipStream_t blocked = new_stream(), busy = new_stream();
  const struct member staying = join("012"), going = join("012");
  long *sum;
  CHECK_HIP(hipHostMalloc((void **)&sum, sizeof *sum, 0));
  *sum = 0;
  shmemx_signal_wait_until_on_stream(staying.signal, SHMEM_CMP_EQ, 1, blocked);
  going.words[0] = 5;
  if (self == 2) usleep(100000);
  CHECK(!shmemx_long_sum_reduce_on_stream(going.team, sum, going.words, 1, busy));
  leave(going);
  CHECK_EQUAL(*sum, 5 * PROCESSES);
  /* Nor does the making of a job wait for the device. */
  const struct member next = join("012");
  check_sum_on(next, busy);
  CHECK_EQUAL(hipStreamQuery(blocked), hipErrorNotReady);
  shmem_ctx_signal_set(staying.ctx, staying.signal, 1, staying.rank);
  leave(staying), leave(next);
  CHECK_HIP(hipHostFree(sum));
  CHECK_HIP(hipStreamDestroy(blocked));
  CHECK_HIP(hipStreamDestroy(busy));
}

static void a_layout_serves_jobs_on_different_gpus(void) {
  int count, current;
  shmemx_layout_t every_other;
  CHECK_HIP(hipGetDeviceCount(&count));
  CHECK(!shmemx_layout_vector(2, 1, 2, SHMEMX_LAYOUT_OF(long), &every_other));
  for (int gpu = count - 1; gpu >= 0; gpu--) {
    shmemx_job_options_t options = usual_options();
    options.gpu = gpu;
    const struct member own = join_with((char[]){(char)('0' + self), '\0'}, options);
    CHECK_HIP(hipGetDevice(&current));
    CHECK_EQUAL(current, 0);
    own.words[1] = 7;
    CHECK_HIP(hipSetDevice(gpu));
    CHECK(!shmemx_put_layout_on_stream(own.words + 8, 1, every_other, own.words, 2, SHMEMX_LAYOUT_OF(long), 0, NULL));
    CHECK_HIP(hipStreamSynchronize(NULL));
    CHECK_HIP(hipSetDevice(0));
    CHECK_EQUAL(own.words[10], 7);
    leave(own);
  }
  CHECK(!shmemx_layout_destroy(every_other));
}

static void a_member_may_have_no_gpu(void) {
  shmemx_job_options_t options = usual_options();
  if (self != 0) options.gpu = SHMEMX_NO_GPU;
  const struct member mixed = join_with("012", options), without = join_with("12", options);
  check_sum(mixed), check_sum(without);
  leave(mixed);
  if (!without.job) return;
  CHECK_EQUAL(shmemx_team_sync_on_stream(without.team, NULL), SHMEMX_ERROR_STATE);
  expect_message("this call needs a GPU, and the job's options ask for none");
  leave(without);
}

/* UCX keeps its only pointer to some of a live worker's memory in a shared segment, where LeakSanitizer does not look.
 */
static int exits_in_a_job;
__attribute__((visibility("default"))) int __lsan_is_turned_off(
    void);  // NOLINT(bugprone-reserved-identifier,cert-dcl*)
int __lsan_is_turned_off(void) { return exits_in_a_job; }

/* It comes last, since it ends process 2. */
static void a_member_that_exits_is_lost(void) {
  const struct member own = join("012");
  if ((exits_in_a_job = self == 2)) exit(0);
  CHECK_EQUAL(shmem_team_sync(own.team), SHMEMX_ERROR_FAILED);
  expect_failure(own, "PE 2");
  CHECK_EQUAL(shmemx_job_failed_pe(own.job), 2);
  leave(own);
}

void run_lifetimes(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(threads_make_and_share_jobs),
                                           TEST_CASE(overlapping_jobs_end_in_any_order),
                                           TEST_CASE(the_default_job_comes_and_goes_among_others),
                                           TEST_CASE(a_member_that_never_comes_is_named),
                                           TEST_CASE(each_job_has_its_own_timeout),
                                           TEST_CASE(an_abort_frees_another_thread),
                                           TEST_CASE(destroying_waits_for_the_jobs_own_streams_only),
                                           TEST_CASE(a_layout_serves_jobs_on_different_gpus),
                                           TEST_CASE(a_member_may_have_no_gpu),
                                           TEST_CASE(a_member_that_exits_is_lost)};
  RUN_CASES(cases, argc, argv);
}
