/* Jobs of plain processes that start from a unique id. This process is the launcher, and never joins one. */
#include <mpi.h>
#include <shmemx.h>
#include <signal.h>
#include <unistd.h>

#include "support/processes.h"

enum { RANKS = 4 };

static shmemx_uniqueid_t new_id(void) {
  shmemx_uniqueid_t id;
  CHECK_EQUAL(shmemx_get_uniqueid(&id), 0);
  return id;
}

static void join(const shmemx_uniqueid_t *id, int rank, int size) {
  shmemx_init_attr_t attributes;
  CHECK_EQUAL(shmemx_set_attr_uniqueid_args(rank, size, id, &attributes), 0);
  CHECK_EQUAL(shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes), 0);
  CHECK_EQUAL(shmem_my_pe(), rank);
  CHECK_EQUAL(shmem_n_pes(), size);
}

static struct process start_rank(const shmemx_uniqueid_t *id, int rank, int size, void (*body)(void)) {
  const struct process process = start_process();
  if (process.pid) return process;
  join(id, rank, size);
  body();
  shmem_finalize();
  exit(0);
}

static void communicate(void) {
  const int me = shmem_my_pe(), size = shmem_n_pes();
  int *words = shmem_calloc(2, sizeof *words), has_mpi;
  shmem_int_p(&words[0], me + 100, (me + 1) % size);
  shmem_int_atomic_add(&words[1], me + 1, 0);
  shmem_barrier_all();
  CHECK_EQUAL(words[0], (me + size - 1) % size + 100);
  CHECK_EQUAL(shmem_int_g(&words[1], 0), size * (size + 1) / 2);
  shmem_free(words);
  MPI_Initialized(&has_mpi);
  CHECK(!has_mpi);
}

static void start_job(struct process ranks[RANKS], void (*body)(void)) {
  const shmemx_uniqueid_t id = new_id();
  for (int rank = 0; rank < RANKS; rank++) ranks[rank] = start_rank(&id, rank, RANKS, body);
}

/* As frameworks do it: rank 0 makes the id, and hands it on. */
static void start_job_from_rank_0(struct process ranks[RANKS], void (*body)(void)) {
  shmemx_uniqueid_t id;
  int ends[2];
  CHECK_EQUAL(pipe(ends), 0);
  if ((ranks[0] = start_process()).pid == 0) {
    id = new_id();
    CHECK_EQUAL(write(ends[1], &id, sizeof id), sizeof id);
    join(&id, 0, RANKS);
    body();
    exit(0);
  }
  close(ends[1]);
  CHECK_EQUAL(read(ends[0], &id, sizeof id), sizeof id);
  close(ends[0]);
  for (int rank = 1; rank < RANKS; rank++) ranks[rank] = start_rank(&id, rank, RANKS, body);
}

static void four_processes(void) {
  struct process ranks[RANKS];
  start_job_from_rank_0(ranks, communicate);
  for (int rank = 0; rank < RANKS; rank++) expect_end(ranks[rank], 0, "");
}

static void two_jobs_in_turn(void) {
  const shmemx_uniqueid_t ids[2] = {new_id(), new_id()};
  struct process ranks[2];
  for (int rank = 0; rank < 2; rank++) {
    if ((ranks[rank] = start_process()).pid) continue;
    for (int job = 0; job < 2; job++) {
      join(&ids[job], rank ^ job, 2);
      communicate();
      shmem_finalize();
    }
    exit(0);
  }
  for (int rank = 0; rank < 2; rank++) expect_end(ranks[rank], 0, "");
  expect_end(start_rank(&ids[0], 0, 2, communicate), 1, "an id starts only one job");
}

static void wrong_id(void) {
  enum { FIRST_SECRET_BYTE = 40 };
  const shmemx_uniqueid_t id = new_id();
  shmemx_uniqueid_t wrong = id;
  wrong.bytes[FIRST_SECRET_BYTE] ^= 1;
  const struct process first = start_rank(&id, 0, 2, communicate);
  expect_end(start_rank(&wrong, 1, 2, communicate), 1, "refused this id");
  expect_end(start_rank(&id, 1, 2, communicate), 0, "");
  expect_end(first, 0, "");
}

static void missing_ranks(void) {
  setenv("ROC_SHMEM_BOOTSTRAP_TIMEOUT", "2", 1);
  const shmemx_uniqueid_t id = new_id();
  const struct process ranks[] = {start_rank(&id, 0, RANKS, communicate), start_rank(&id, 2, RANKS, communicate)};
  unsetenv("ROC_SHMEM_BOOTSTRAP_TIMEOUT");
  for (int i = 0; i < 2; i++) expect_end(ranks[i], 1, "ranks 1, 3 of 4 never came");
}

static void expect_quarrel(int rank, int size, const char *message) {
  const shmemx_uniqueid_t id = new_id();
  const struct process ranks[] = {start_rank(&id, 0, 3, communicate), start_rank(&id, rank, size, communicate)};
  for (int i = 0; i < 2; i++) expect_end(ranks[i], 1, message);
}

static void ranks_disagree(void) {
  expect_quarrel(0, 3, "two processes say that they are rank 0");
  expect_quarrel(1, 2, "says that the job has");
}

static int victim;

/* The child stands for a data loader, which must not keep the job alive. */
static void victim_dies(void) {
  shmem_barrier_all();
  if (shmem_my_pe() == victim && fork() == 0) {
    sleep(3);
    _exit(0);
  }
  if (shmem_my_pe() == victim) raise(SIGKILL);
  alarm(2);
  shmem_barrier_all();
}

static void killed_peer(void) {
  struct process ranks[RANKS];
  for (victim = 0; victim <= 2; victim += 2) {
    start_job_from_rank_0(ranks, victim_dies);
    for (int rank = 0; rank < RANKS; rank++)
      expect_end(ranks[rank], rank == victim ? KILLED : 1, rank == victim ? "" : victim ? "PE 2 died" : "PE 0 died");
  }
}

static void one_exits(void) {
  if (shmem_my_pe() == 1) shmem_global_exit(7);
  shmem_barrier_all();
}

static void global_exit(void) {
  struct process ranks[RANKS];
  start_job(ranks, one_exits);
  for (int rank = 0; rank < RANKS; rank++) expect_end(ranks[rank], 7, "");
}

static int try_to_join(const shmemx_uniqueid_t *id, int rank, int size) {
  shmemx_init_attr_t attributes;
  CHECK_EQUAL(shmemx_set_attr_uniqueid_args(rank, size, id, &attributes), 0);
  return shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes);
}

static shmemx_uniqueid_t first_id, second_id, reversed_id, smaller_id;

static void init_again(void) {
  const int me = shmem_my_pe();
  int is_live;
  CHECK(try_to_join(&first_id, me, 4));
  /* The middle rank is right, and must hear of the others. */
  CHECK(try_to_join(&reversed_id, 2 - me, 3));
  CHECK(me == 2 || try_to_join(&smaller_id, me, 2));
  join(&first_id, me, 3);
  join(&second_id, me, 3);
  join(&second_id, me, 3);
  setenv("ROC_SHMEM_HEAP_SIZE", "3m", 1);
  shmem_init();
  for (int depth = 5; depth > 1; depth--) shmem_finalize();
  communicate();
  shmem_finalize();
  shmem_query_initialized(&is_live);
  CHECK(!is_live);
}

static void nested_inits(void) {
  static const char *const messages[] = {
      "shmemx_init_attr: a job of 3 PEs is live, which shmemx_init_attr started from a unique id, but this call asks "
      "for rank 0 under a unique id of 2 ranks",
      "3 ranks, which are other processes or in another order",
      "shmem_init: ROC_SHMEM_HEAP_SIZE is \"3m\", but the live job keeps"};
  first_id = new_id(), second_id = new_id(), reversed_id = new_id(), smaller_id = new_id();
  struct process ranks[3];
  for (int rank = 0; rank < 3; rank++) ranks[rank] = start_rank(&first_id, rank, 3, init_again);
  for (int rank = 0; rank < 3; rank++) expect_end(ranks[rank], 0, messages[rank]);
}

/* As roc_shmem_init(comm) does, which has no status to return. */
static void init_as_another_rank(void) {
  roc_shmem_host_init("init", &(struct rs_init_options){.unique_id = &first_id, .rank = 1, .size = 2});
}

static void nested_init_without_a_status(void) {
  first_id = new_id();
  expect_end(start_rank(&first_id, 0, 1, init_as_another_rank), 1, "init: a job of 1 PEs is live");
}

static void late_rank(void) {
  setenv("ROC_SHMEM_HANG_REPORT", "0.5", 1);
  const shmemx_uniqueid_t id = new_id();
  const struct process ranks[] = {start_rank(&id, 0, 3, communicate), start_rank(&id, 2, 3, communicate)};
  unsetenv("ROC_SHMEM_HANG_REPORT");
  char first_byte;
  for (int tries = 0; tries < 1000 && pread(fileno(ranks[1].errors), &first_byte, 1, 0) < 1; tries++) usleep(10000);
  expect_end(start_rank(&id, 1, 3, communicate), 0, "");
  expect_end(ranks[0], 0, "");
  expect_end(ranks[1], 0, "in init, while finding the PEs' hosts and GPUs; not arrived: PE 1\n");
}

/* Each of these is in range, but may need more memory than there is. Its message must then name it. */
static void huge_settings(void) {
  static const char *const settings[][2] = {
      {"ROC_SHMEM_HEAP_SIZE", "2T"}, {"ROC_SHMEM_STAGE_SIZE", "2G"}, {"ROC_SHMEM_RING_SLOTS", "1048576"}};
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
    const shmemx_uniqueid_t id = new_id();
    const struct process process = start_process();
    if (!process.pid) {
      setenv(settings[i][0], settings[i][1], 1);
      /* This sends a kernel's requests through the rings, in a job of one PE too. */
      setenv("ROC_SHMEM_CHAOS", "1", 1);
      roc_shmem_host_init("init", &(struct rs_init_options){.unique_id = &id, .size = 1, .flags = RS_INIT_USES_HIP});
      exit(0);
    }
    const struct ending ending = await_end(process);
    CHECK_THAT(!ending.status || (ending.status == 1 && strstr(ending.errors, settings[i][0])), "%s gave %d, after: %s",
               settings[i][0], ending.status, ending.errors);
  }
}

static void bad_arguments(void) {
  shmemx_uniqueid_t id = new_id();
  shmemx_init_attr_t attributes = {.nranks = 1};
  CHECK(shmemx_get_uniqueid(NULL));
  CHECK(shmemx_set_attr_uniqueid_args(2, 2, &id, &attributes));
  CHECK(shmemx_set_attr_uniqueid_args(0, 2, &id, NULL));
  CHECK(shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attributes));
  CHECK(shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, NULL));
  CHECK(shmemx_init_attr(9, &attributes));
  setenv("ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME", "no-such-interface", 1);
  CHECK(shmemx_get_uniqueid(&id));
  setenv("ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME", "lo", 1);
}

int main(int argc, char **argv) {
  const struct test_case cases[] = {TEST_CASE(four_processes), TEST_CASE(two_jobs_in_turn),
                                    TEST_CASE(wrong_id),       TEST_CASE(missing_ranks),
                                    TEST_CASE(ranks_disagree), TEST_CASE(killed_peer),
                                    TEST_CASE(global_exit),    TEST_CASE(bad_arguments),
                                    TEST_CASE(nested_inits),   TEST_CASE(nested_init_without_a_status),
                                    TEST_CASE(late_rank),      TEST_CASE(huge_settings)};
  setenv("ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME", "lo", 1);
  setenv("UCX_NET_DEVICES", "lo", 1);
  RUN_CASES(cases, argc, argv);
}
