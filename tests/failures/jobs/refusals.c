/* Handles, attachments and addresses that are given to the wrong job, and what a refusal does to the others. */
#include <math.h>

#include "members.h"

static struct member own, other, ended;
static shmem_team_t other_part, ended_part;
static shmemx_attachment_t other_attachment, ended_attachment;
static long word;

static void expect(void (*body)(void *), int code, const char *text) {
  shmemx_error_t error;
  const int status = shmemx_try(body, NULL, NULL, &error);
  CHECK_THAT(status == code && strstr(error.message, text), "it gives %d and \"%s\", not %d and \"%s\"", status,
             error.message, code, text);
}

#define BODY(name, ...)              \
  static void name(void *argument) { \
    (void)argument;                  \
    __VA_ARGS__;                     \
  }
BODY(translate_to_other, shmem_team_translate_pe(own.team, 0, other_part))
BODY(translate_to_ended, shmem_team_translate_pe(own.team, 0, ended_part))
BODY(sync_ended, shmem_team_sync(ended_part))
BODY(put_in_ended, shmem_ctx_long_p(ended.ctx, own.words, 1, 0))
BODY(allocate_in_ended, shmemx_job_malloc(ended.job, 8))
BODY(allocate_in_null, shmemx_job_malloc(NULL, 8))
BODY(put_to_other, shmem_ctx_long_p(own.ctx, other.words, 1, 0))
BODY(put_to_ended, shmem_ctx_long_p(own.ctx, ended.words, 1, 0))
BODY(put_to_global, shmem_ctx_long_p(own.ctx, &word, 1, 0))
BODY(put_to_other_by_default, shmem_long_p(other.words, 1, 0))
BODY(put_across_on_stream, shmemx_long_put_signal_on_stream(other.words, own.words, 1, own.signal, 1, 0, 0, NULL))
BODY(free_other, shmemx_job_free(own.job, other.words))
BODY(wait_for_ended, shmem_long_wait_until(ended.words, SHMEM_CMP_EQ, 1))
BODY(signal_ended_on_stream, shmemx_signal_set_on_stream(ended.signal, 1, 0, NULL))
BODY(sum_in_own, check_sum(own))
BODY(use_both, check_sum(own); shmem_barrier_all())

static void start(void) {
  own = join("012"), other = join("012"), ended = join("012");
  CHECK(!shmem_team_split_strided(other.team, 0, 1, PROCESSES, NULL, 0, &other_part));
  CHECK(!shmem_team_split_strided(ended.team, 0, 1, PROCESSES, NULL, 0, &ended_part));
  CHECK(!shmemx_job_attach(other.job, &word, sizeof word, &other_attachment));
  CHECK(!shmemx_job_attach(ended.job, &word, sizeof word, &ended_attachment));
  leave(ended);
}

/* Inside shmemx_try a refusal fails no job. */
static void finish(void) {
  check_sum(own), check_sum(other);
  leave(own), leave(other);
}

static void handles_are_refused(void) {
  start();
  expect(translate_to_other, SHMEMX_ERROR_STALE, "belongs to another job");
  expect(translate_to_ended, SHMEMX_ERROR_STALE, "belongs to a job that has ended");
  expect(sync_ended, SHMEMX_ERROR_STALE, "belongs to a job that has ended");
  expect(put_in_ended, SHMEMX_ERROR_STALE, "belongs to a job that has ended");
  expect(allocate_in_null, SHMEMX_ERROR_ARGUMENT, "the job is null");
  /* A new job may take the ended one's place in the library's table. */
  const struct member successor = join("012");
  expect(allocate_in_ended, SHMEMX_ERROR_STALE, "belongs to a job that has ended");
  CHECK_EQUAL(shmem_team_sync(ended.team), SHMEMX_ERROR_STALE);
  CHECK_EQUAL(shmemx_job_destroy(ended.job), SHMEMX_ERROR_STALE);
  CHECK(strstr(shmemx_job_failure(ended.job), "has ended"));
  /* Destructors may still call these. */
  shmemx_job_abort(ended.job), shmem_team_destroy(ended_part), shmemx_job_free(ended.job, ended.words);
  check_sum(successor);
  leave(successor);
  finish();
}

static void attachments_are_refused(void) {
  start();
  CHECK_EQUAL(shmemx_ctx_attached_put(own.ctx, &other_attachment, 0, own.words, 8), SHMEMX_ERROR_STALE);
  expect_message("the attachment belongs to another job");
  CHECK_EQUAL(shmemx_ctx_attached_put(own.ctx, &ended_attachment, 0, own.words, 8), SHMEMX_ERROR_STALE);
  expect_message("the attachment belongs to a job that has ended");
  CHECK_EQUAL(shmemx_detach(&ended_attachment), SHMEMX_ERROR_STALE);
  expect_message("the attachment belongs to a job that has ended");
  finish();
}

static void addresses_are_refused(void) {
  start();
  expect(put_to_other, SHMEMX_ERROR_ARGUMENT, "is in the heap of another job");
  expect(put_across_on_stream, SHMEMX_ERROR_ARGUMENT, "is in the heap of another job");
  expect(free_other, SHMEMX_ERROR_ARGUMENT, "is in the heap of another job");
  expect(put_to_global, SHMEMX_ERROR_ARGUMENT, "it must come from the job's symmetric heap");
  expect(put_to_ended, SHMEMX_ERROR_ARGUMENT, "the heap of a job that has ended");
  expect(wait_for_ended, SHMEMX_ERROR_STALE, "a job that has ended");
  /* Outside shmemx_try too, the process goes on. */
  signal_ended_on_stream(NULL);
  expect_message("a job that has ended");
  start_default_job();
  expect(put_to_other_by_default, SHMEMX_ERROR_ARGUMENT, "is in the heap of another job");
  shmem_finalize();
  finish();
}

static long *shared_word;
BODY(wait_for_shared, shmem_long_wait_until(shared_word, SHMEM_CMP_EQ, 0))
BODY(lock_shared, shmem_set_lock(shared_word))

static void memory_of_two_jobs_names_none(void) {
  own = join("012"), other = join("012");
  CHECK((shared_word = calloc(1, sizeof *shared_word)));
  shmemx_attachment_t first, second;
  CHECK(!shmemx_job_attach(own.job, shared_word, sizeof *shared_word, &first));
  expect(wait_for_shared, 0, "");
  CHECK(!shmemx_job_attach(other.job, shared_word, sizeof *shared_word, &second));
  expect(wait_for_shared, SHMEMX_ERROR_ARGUMENT, "is attached to several jobs");
  CHECK(!shmemx_detach(&first) && !shmemx_detach(&second));
  CHECK(shmemx_job_register(own.job, shared_word, sizeof *shared_word));
  CHECK(shmemx_job_register(other.job, shared_word, sizeof *shared_word));
  expect(wait_for_shared, SHMEMX_ERROR_ARGUMENT, "is registered with several jobs");
  expect(lock_shared, SHMEMX_ERROR_ARGUMENT, "is registered with several jobs");
  finish();
  free(shared_word);
}

static void members_that_disagree_on_a_split_are_told(void) {
  shmem_team_t team;
  own = join("012");
  CHECK_EQUAL(shmem_team_split_strided(own.team, 0, 1, self ? 3 : 2, NULL, 0, &team), SHMEMX_ERROR_FAILED);
  expect_failure(own, "passes another start, stride or size");
  leave(own);
}

BODY(signal_no_pe, shmem_ctx_putmem_signal(own.ctx, NULL, NULL, 0, (uint64_t *)shared_word, 1, SHMEM_SIGNAL_SET, 99))

/* A wait fails its job after three seconds beside the notice of a refused call. */
static void a_refused_split_is_owed_but_a_freed_signal_is_not(void) {
  own = join("012"), other = join("012");
  long *const freed = shared_word = shmemx_job_calloc(own.job, 1, sizeof *freed);
  if (self == 1) expect(signal_no_pe, SHMEMX_ERROR_PE, "out of range");
  shmemx_job_free(own.job, freed);
  CHECK(shmemx_job_calloc(own.job, 1, sizeof *freed) == freed);
  shmem_team_t team;
  if (self == 0) shmem_long_wait_until(freed, SHMEM_CMP_EQ, 1);
  if (self == 1) CHECK_EQUAL(shmem_team_split_strided(other.team, 0, 1, 4, NULL, 0, &team), -1);
  if (self == 2) CHECK_EQUAL(shmem_team_split_strided(other.team, 0, 1, 3, NULL, 0, &team), SHMEMX_ERROR_FAILED);
  if (self == 2) usleep(500000), shmem_ctx_long_p(own.ctx, freed, 1, 0), shmem_ctx_quiet(own.ctx);
  expect_failure(other, "PE 1 was refused, shmem_team_split_strided");
  check_sum(own);
  leave(own), leave(other);
}

BODY(create_with_bad_id, shmemx_job_create(&(shmemx_uniqueid_t){0}, 0, 1, NULL, &(shmemx_job_t){NULL}))

static void bad_options_are_refused(void) {
  const shmemx_uniqueid_t id = share_id((char[]){(char)('0' + self), '\0'});
  shmemx_job_options_t options = usual_options();
  shmemx_job_t job;
  CHECK_EQUAL(shmemx_job_create(&id, 1, 1, NULL, &job), SHMEMX_ERROR_ARGUMENT);
  expect_message("rank 1 is out of range");
  CHECK_EQUAL(shmemx_job_create(&id, 0, 1, NULL, NULL), SHMEMX_ERROR_ARGUMENT);
  expect(create_with_bad_id, SHMEMX_ERROR_ARGUMENT, "was not made by get_uniqueid");
  options.gpu = 1000;
  CHECK_EQUAL(shmemx_job_create(&id, 0, 1, &options, &job), SHMEMX_ERROR_ARGUMENT);
  expect_message("the options name GPU 1000");
  options.gpu = 0, options.timeout = NAN;
  CHECK_EQUAL(shmemx_job_create(&id, 0, 1, &options, &job), SHMEMX_ERROR_ARGUMENT);
  CHECK(!shmemx_job_create(&id, 0, 1, NULL, &job) && !shmemx_job_destroy(job));
}

static void a_refusal_outside_try_fails_its_job_alone(void) {
  own = join("012"), other = join("012");
  if (self == 1) put_to_other(NULL);
  expect_failure(own, "PE 1 was refused shmem_ctx_long_p");
  check_sum(other);
  leave(own), leave(other);
}

static void try_reports_the_jobs_that_it_has_used(void) {
  own = join("012");
  start_default_job();
  meet();
  if (self == 0) shmemx_fail("on purpose");
  AWAIT(shmemx_failure());
  expect(sum_in_own, 0, "");
  expect(use_both, SHMEMX_ERROR_FAILED, "on purpose");
  shmem_finalize();
  leave(own);
}

BODY(sum_into_null_on_stream, shmemx_long_sum_reduce_on_stream(own.team, NULL, own.words, 1, NULL))
BODY(put_from_null_on_stream,
     shmemx_long_put_signal_on_stream(other.words, NULL, 1, other.signal, 1, SHMEM_SIGNAL_SET, 2, NULL))

static void waiting_streams_hear_of_a_refusal(void) {
  own = join("01"), other = join("012");
  if (self == 0) expect(sum_into_null_on_stream, SHMEMX_ERROR_ARGUMENT, "is null");
  if (self == 0) expect(put_from_null_on_stream, SHMEMX_ERROR_ARGUMENT, "is null");
  if (self == 1) CHECK(!shmemx_long_sum_reduce_on_stream(own.team, own.words, own.words, 1, NULL));
  if (self == 2) shmemx_signal_wait_until_on_stream(other.signal, SHMEM_CMP_EQ, 1, NULL);
  CHECK_HIP(hipStreamSynchronize(NULL));
  if (own.job) expect_failure(own, "PE 1 waits for a call that PE 0 was refused, shmemx_long_sum_reduce_on_stream");
  expect_failure(other, "PE 2 waits for a call that PE 0 was refused, shmemx_long_put_signal_on_stream");
  leave(own), leave(other);
}

void run_refusals(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(handles_are_refused),
                                           TEST_CASE(attachments_are_refused),
                                           TEST_CASE(addresses_are_refused),
                                           TEST_CASE(memory_of_two_jobs_names_none),
                                           TEST_CASE(members_that_disagree_on_a_split_are_told),
                                           TEST_CASE(a_refused_split_is_owed_but_a_freed_signal_is_not),
                                           TEST_CASE(bad_options_are_refused),
                                           TEST_CASE(a_refusal_outside_try_fails_its_job_alone),
                                           TEST_CASE(try_reports_the_jobs_that_it_has_used),
                                           TEST_CASE(waiting_streams_hear_of_a_refusal)};
  RUN_CASES(cases, argc, argv);
}
