/* Failures that are nobody's mistake, on two PEs: PE 1 dies or stalls, the link goes, or a call of HIP or UCX fails. */
#include <mpi.h>
#include <shmem.h>
#include <signal.h>
#include <time.h>

#include "failing_calls.h"
#include "support/resident.h"

enum { WORDS = 32768 };

static int me;
static long *block;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* A timer reaches a process wherever it is, even a stopped one. It repeats, in case it came too early. */
static void signal_self(int number, long milliseconds) {
  timer_t timer;
  const struct timespec span = {milliseconds / 1000, milliseconds % 1000 * 1000000};
  CHECK(
      !timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number}, &timer));
  CHECK(!timer_settime(timer, 0, &(struct itimerspec){span, span}, NULL));
}

static void fail_on_pe_1(const char *function) {
  /* Before init only the launcher knows. */
  const char *rank = getenv("OMPI_COMM_WORLD_RANK") ? getenv("OMPI_COMM_WORLD_RANK") : getenv("PMI_RANK");
  CHECK(rank);
  if (atoi(rank) == 1) make_fail(function);
}

static void start(void) {
  shmem_init();
  me = shmem_my_pe();
  block = shmem_calloc(WORDS, sizeof *block);
}

/* Both PEs send each other a block, and check what they get. */
static void trade(long round) {
  static long sent[WORDS];
  for (long i = 0; i < WORDS; i++) sent[i] = round * WORDS + i;
  shmem_long_put(block, sent, WORDS, 1 - me);
  shmem_barrier_all();
  CHECK_THAT(!memcmp(block, sent, sizeof sent), "round %ld", round);
  shmem_barrier_all();
}

static void trades_for_ever(void) {
  start();
  for (long round = 0;; round++) trade(round);
}

/* PEs connect at their first exchange. MPI's traffic brings the cut about before that, and shows when it has come. */
static void connects_after_the_cut(void) {
  static long sent[WORDS], received[WORDS];
  shmem_init();
  for (int done = 1; done;) {
    MPI_Request requests[2];
    MPI_Irecv(received, WORDS, MPI_LONG, 1 - shmem_my_pe(), 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(sent, WORDS, MPI_LONG, 1 - shmem_my_pe(), 0, MPI_COMM_WORLD, &requests[1]);
    const double began = now();
    for (done = 0; !done && now() - began < 1.5;) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
  }
  trades_for_ever();
}

static void killed_in_init(void) {
  fail_on_pe_1(THE_PROCESS);
  trades_for_ever();
}

static void killed_in_a_transfer(void) {
  static long copy[WORDS];
  start();
  if (me == 1) signal_self(SIGKILL, 100);
  for (;;) shmem_long_get(copy, block, WORDS, 1 - me);
}

static void killed_in_a_collective(void) {
  start();
  if (me == 1) signal_self(SIGKILL, 100);
  for (;;) shmem_long_max_reduce(SHMEM_TEAM_WORLD, block, block, WORDS);
}

static void killed_in_finalize(void) {
  start();
  if (me == 1)
    signal_self(SIGKILL, 100);
  else
    usleep(300000);
  shmem_finalize();
  pause();
}

static void ucx_fails_in_init(void) {
  fail_on_pe_1("ucp_worker_create");
  trades_for_ever();
}

static void ucx_cannot_connect(void) {
  fail_on_pe_1("ucp_ep_create");
  trades_for_ever();
}

static void ucx_cannot_send(void) {
  start();
  fail_on_pe_1("ucp_am_send_nbx");
  for (long round = 0;; round++) trade(round);
}

static void hip_fails_in_init(void) {
  fail_on_pe_1("hipExtMallocWithFlags");
  trades_for_ever();
}

/* On a discrete GPU a large put from the heap is a HIP copy. */
static void hip_fails_in_a_transfer(void) {
  start();
  fail_on_pe_1("hipStreamSynchronize");
  for (;;) shmem_long_put(block, block + WORDS / 2, WORDS / 2, 1 - me);
}

static void ipc_falls_back(void) {
  fail_on_pe_1("hipIpcOpenMemHandle");
  start();
  CHECK(!shmem_ptr(block, 1 - me));
  for (long round = 0; round < 4; round++) trade(round);
  shmem_finalize();
}

/* Goes on until one round has taken over a second and a half, and then some more. */
static void outlasts_a_pause(void) {
  static int has_paused, any_has_paused;
  start();
  for (long round = 0, more = 200; more; round++, more -= any_has_paused) {
    const double began = now();
    trade(round);
    shmem_int_max_reduce(SHMEM_TEAM_WORLD, &any_has_paused, &has_paused, 1);
    if (now() - began < 1.5) continue;
    printf("PE %d came through a pause of %.1f s\n", me, now() - began);
    has_paused = 1;
  }
  shmem_finalize();
}

/* Unchecked, PE 0 would queue some 400 MB for a PE that takes nothing in. */
static void floods_a_stopped_pe(void) {
  enum { PUTS = 100000, PUT_WORDS = 500, MOST_GROWTH_KIB = 48 << 10 };
  static const long source[PUT_WORDS];
  static long arrived;
  start();
  trade(0);
  const long before = resident_kib();
  if (me == 1) {
    signal_self(SIGCONT, 1000);
    raise(SIGSTOP);
  }
  for (long i = 0; i < PUTS && me == 0; i++) {
    shmem_long_put_nbi(block, source, PUT_WORDS, 1);
    shmem_long_atomic_inc(&arrived, 1);
    if (i % 1000 == 0) CHECK_THAT(resident_kib() - before < MOST_GROWTH_KIB, "%ld KiB", resident_kib() - before);
  }
  shmem_barrier_all();
  CHECK_THAT(resident_kib() - before < MOST_GROWTH_KIB, "%ld KiB", resident_kib() - before);
  CHECK_EQUAL(arrived, me * PUTS);
  shmem_finalize();
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {
      TEST_CASE(trades_for_ever),      TEST_CASE(connects_after_the_cut),  TEST_CASE(killed_in_init),
      TEST_CASE(killed_in_a_transfer), TEST_CASE(killed_in_a_collective),  TEST_CASE(killed_in_finalize),
      TEST_CASE(ucx_fails_in_init),    TEST_CASE(ucx_cannot_connect),      TEST_CASE(ucx_cannot_send),
      TEST_CASE(hip_fails_in_init),    TEST_CASE(hip_fails_in_a_transfer), TEST_CASE(ipc_falls_back),
      TEST_CASE(outlasts_a_pause),     TEST_CASE(floods_a_stopped_pe)};
  CHECK_EQUAL(argc, 2);
  RUN_CASES(cases, argc, argv);
}
