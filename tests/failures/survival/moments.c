/* Failures at chosen moments: one PE is killed at each moment of init and finalize in turn, or hears of a failure late.
 * There is no launcher to end the others. */
#include <dlfcn.h>
#include <pthread.h>
#include <shmemx.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "support/processes.h"

enum { RANKS = 3, PATIENCE_SECONDS = 20 };

/* A moment is the end of a call of one of the functions below, on the victim's main thread. The first is its first
 * send: until then the others cannot tell it from a process that is late. */
static _Thread_local int moments_left;
static _Thread_local bool has_sent;

static void pass_a_moment(void) {
  if (has_sent && moments_left && !--moments_left) raise(SIGKILL);
}

#define MARK_A_MOMENT(type, name, parameters, arguments, is_send)               \
  type name parameters {                                                        \
    const type result = ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments; \
    has_sent |= is_send;                                                        \
    pass_a_moment();                                                            \
    return result;                                                              \
  }
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
MARK_A_MOMENT(ssize_t, send, (int socket, const void *data, size_t bytes, int flags), (socket, data, bytes, flags),
              true)
MARK_A_MOMENT(int, shutdown, (int socket, int how), (socket, how), false)
MARK_A_MOMENT(int, pthread_join, (pthread_t thread, void **value), (thread, value), false)

static bool hears_late;

ssize_t recv(int socket, void *data, size_t bytes, int flags) {
  char thread[16] = "";
  const ssize_t got = ((ssize_t(*)(int, void *, size_t, int))dlsym(RTLD_NEXT, "recv"))(socket, data, bytes, flags);
  if (hears_late && !prctl(PR_GET_NAME, thread) && !strcmp(thread, "roc_shmem-peers")) usleep(100000);
  return got;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */

static _Noreturn void take_part(const shmemx_uniqueid_t *id, int rank, int moment) {
  static long sum;
  shmemx_init_attr_t attributes;
  alarm(PATIENCE_SECONDS);
  CHECK(!shmemx_set_attr_uniqueid_args(rank, RANKS, id, &attributes));
  moments_left = moment;
  if (shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes)) {
    CHECK(shmemx_failure());
    exit(0);
  }
  pass_a_moment();
  if (!shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &(long){1}, 1)) CHECK_EQUAL(sum, RANKS);
  pass_a_moment();
  shmem_finalize();
  exit(0);
}

/* Rank 0 makes the id. Returns false if the victim had no such moment. */
static bool kill_at(int victim, int moment, bool failures_return) {
  struct process ranks[RANKS];
  shmemx_uniqueid_t id;
  int ends[2];
  CHECK(!pipe(ends));
  for (int rank = 0; rank < RANKS; rank++) {
    if (rank == 1) CHECK(!close(ends[1]) && read(ends[0], &id, sizeof id) == sizeof id && !close(ends[0]));
    if ((ranks[rank] = start_process()).pid) continue;
    if (rank == 0) CHECK(!shmemx_get_uniqueid(&id) && write(ends[1], &id, sizeof id) == sizeof id);
    take_part(&id, rank, rank == victim ? moment : 0);
  }
  const struct ending own = await_end(ranks[victim]);
  CHECK_THAT(own.status == KILLED || !own.status, "the victim ended with %d, after: %s", own.status, own.errors);
  for (int rank = 0; rank < RANKS; rank++) {
    if (rank == victim) continue;
    const struct ending other = await_end(ranks[rank]);
    /* This is how UCX before 1.14 ends a process whose peer dies while they connect. */
    if (own.status && other.status == 128 + SIGABRT && strstr(other.errors, "wireup")) continue;
    const bool may_exit = own.status && !failures_return && strstr(other.errors, "roc_shmem: PE");
    CHECK_THAT(!other.status || (other.status == 1 && may_exit && !strstr(other.errors, "FAILED")),
               "PE %d died at moment %d, and PE %d ended with %d, after: %s", victim, moment, rank, other.status,
               other.errors);
  }
  return own.status;
}

static void sweep(bool failures_return) {
  setenv("ROC_SHMEM_ON_FAILURE", failures_return ? "return" : "exit", 1);
  for (int victim = 0; victim < RANKS; victim += 2) {
    int moment = 1;
    while (kill_at(victim, moment, failures_return)) moment++;
    printf("PE %d died at %d moments\n", victim, moment - 1);
    CHECK(moment > 10);
  }
}

static void failures_exit(void) { sweep(false); }
static void failures_return(void) { sweep(true); }

/* PE 0 gives up and goes on to another call, while PE 1 is still in its heap call and knows nothing. */
static void news_is_slow(void) {
  static void (*const next_calls[])(void) = {shmem_finalize, shmem_barrier_all};
  setenv("ROC_SHMEM_ON_FAILURE", "return", 1);
  for (int round = 0; round < 4; round++) {
    struct process ranks[2];
    shmemx_uniqueid_t id;
    shmemx_init_attr_t attributes;
    set_number("ROC_SHMEM_PES_PER_NODE", 1 + round / 2);
    CHECK(!shmemx_get_uniqueid(&id));
    for (int rank = 0; rank < 2; rank++) {
      if ((ranks[rank] = start_process()).pid) continue;
      hears_late = rank == 1;
      CHECK(!shmemx_set_attr_uniqueid_args(rank, 2, &id, &attributes));
      CHECK(!shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes));
      shmem_barrier_all();
      if (rank == 0) shmemx_fail("on purpose"), next_calls[round % 2]();
      CHECK(rank == 0 || !shmem_malloc(8));
      shmem_finalize();
      exit(0);
    }
    for (int rank = 0; rank < 2; rank++) expect_end(ranks[rank], 0, "PE 0 gave up: on purpose");
  }
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(failures_exit), TEST_CASE(failures_return),
                                           TEST_CASE(news_is_slow)};
  setvbuf(stdout, NULL, _IONBF, 0);
  setenv("ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME", "lo", 1);
  setenv("UCX_NET_DEVICES", "lo", 1);
  RUN_CASES(cases, argc, argv);
}
