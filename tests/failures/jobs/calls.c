/* Each kind of call, in a job whose processes never call shmem_init. */
#include "members.h"

#define LONG SHMEMX_LAYOUT_OF(long)

/* More than a collective sends through its inboxes. */
enum { MANY = 30000 };

static struct member own;
static hipStream_t stream;

static void barrier(void) {
  shmem_ctx_quiet(own.ctx);
  CHECK_EQUAL(shmem_team_sync(own.team), 0);
}

static void clear(void) {
  barrier();
  memset(own.words, 0, WORDS * sizeof(long));
  *own.signal = 0;
  barrier();
}

/* It comes first, since attaching memory does open a network. */
static void only_several_nodes_load_a_network(void) {
  check_sum(own);
  check_sum_on(own, stream);
  const bool is_one_node = shmem_ptr(own.words, own.next) && shmem_ptr(own.words, own.previous);
  const char *network = getenv("ROC_SHMEM_NETWORK");
  const bool wants_ofi = network && !strcmp(network, "ofi");
  CHECK_EQUAL(is_one_node, !getenv("ROC_SHMEM_PES_PER_NODE"));
  CHECK_EQUAL(mappings_of("/libfabric.so").count > 0, !is_one_node && wants_ofi);
  if (!wants_ofi) CHECK_EQUAL(mappings_of("/libucp.so").count > 0, !is_one_node);
}

static void transfers(void) {
  clear();
  long values[4] = {own.rank + 1, own.rank + 2, own.rank + 3, own.rank + 4}, got[4];
  shmem_ctx_t other;
  CHECK(!shmem_team_create_ctx(own.team, 0, &other));
  shmem_ctx_long_p(own.ctx, own.words, own.rank + 1, own.next);
  shmem_ctx_long_put_nbi(other, own.words + 1, values, 4, own.next);
  shmem_ctx_long_iput(own.ctx, own.words + 8, values, 2, 1, 4, own.next);
  shmem_ctx_destroy(other);
  barrier();
  CHECK_EQUAL(own.words[0], own.previous + 1);
  CHECK_EQUAL(own.words[4], own.previous + 4);
  CHECK_EQUAL(own.words[14], own.previous + 4);
  CHECK_EQUAL(shmem_ctx_long_g(own.ctx, own.words, own.next), own.rank + 1);
  shmem_ctx_long_get(own.ctx, got, own.words + 1, 4, own.next);
  CHECK(!memcmp(got, values, sizeof got));
  CHECK(shmem_addr_accessible(own.words, own.next) && !shmem_addr_accessible(own.words, own.size));
}

static void atomics(void) {
  clear();
  for (int i = 0; i < 100; i++) shmem_ctx_long_atomic_add(own.ctx, own.words, 2, 0);
  const bool has_won = !shmem_ctx_long_atomic_compare_swap(own.ctx, own.words + 1, 0, own.rank + 1, 1);
  barrier();
  CHECK_EQUAL(shmem_ctx_long_atomic_fetch(own.ctx, own.words, 0), 200 * own.size);
  CHECK_EQUAL(shmem_ctx_long_atomic_fetch(own.ctx, own.words + 1, 1) == own.rank + 1, has_won);
}

static void waits(void) {
  clear();
  CHECK(!shmem_long_test(own.words + 2, SHMEM_CMP_NE, 0));
  shmem_ctx_long_put_signal(own.ctx, own.words, &(long){own.rank + 5}, 1, own.signal, 7, SHMEM_SIGNAL_ADD, own.next);
  CHECK_EQUAL(shmem_signal_wait_until(own.signal, SHMEM_CMP_NE, 0), 7);
  CHECK_EQUAL(shmem_signal_fetch(own.signal), 7);
  CHECK_EQUAL(own.words[0], own.previous + 5);
  shmem_ctx_long_atomic_set(own.ctx, own.words + 3, 9, own.previous);
  CHECK_EQUAL(shmem_long_wait_until_any(own.words + 1, 4, NULL, SHMEM_CMP_EQ, 9), 2);
}

static void locks(void) {
  clear();
  for (int i = 0; i < 20; i++) {
    shmem_set_lock(own.words);
    CHECK(shmem_test_lock(own.words));
    shmem_ctx_long_p(own.ctx, own.words + 1, shmem_ctx_long_g(own.ctx, own.words + 1, 2) + 1, 2);
    shmem_clear_lock(own.words);
  }
  barrier();
  CHECK_EQUAL(shmem_ctx_long_g(own.ctx, own.words + 1, 2), 20 * own.size);
}

static void collectives(void) {
  static long unshared[PROCESSES * MANY], result[PROCESSES * MANY];
  long *symmetric = shmemx_job_malloc(own.job, sizeof unshared);
  for (long *source = symmetric; source; source = source == symmetric ? unshared : NULL) {
    for (int i = 0; i < PROCESSES * MANY; i++) source[i] = 10L * i + own.rank;
    CHECK(!shmem_long_sum_reduce(own.team, result, source, MANY));
    for (int i = 0; i < MANY; i++) CHECK_EQUAL(result[i], 30 * i + 3);
    CHECK(!shmem_long_broadcast(own.team, result, source, MANY, 2));
    for (int i = 0; i < MANY; i++) CHECK_EQUAL(result[i], 10 * i + 2);
    CHECK(!shmem_long_fcollect(own.team, result, source, MANY));
    for (int i = 0; i < PROCESSES * MANY; i++) CHECK_EQUAL(result[i], i % MANY * 10 + i / MANY);
    CHECK(!shmem_long_alltoall(own.team, result, source, MANY));
    for (int i = 0; i < PROCESSES * MANY; i++) CHECK_EQUAL(result[i], (own.rank * MANY + i % MANY) * 10 + i / MANY);
  }
  shmemx_job_free(own.job, symmetric);
}

/* Null if this member is not in it. */
static struct member split(int start, int stride, int size) {
  struct member part = own;
  CHECK(!shmem_team_split_strided(own.team, start, stride, size, NULL, 0, &part.team));
  if (part.team == SHMEM_TEAM_INVALID) return (struct member){0};
  part.rank = shmem_team_my_pe(part.team);
  part.size = shmem_team_n_pes(part.team);
  CHECK_EQUAL(part.size, size);
  CHECK_EQUAL(shmem_team_translate_pe(part.team, part.rank, own.team), own.rank);
  return part;
}

static void teams(void) {
  clear();
  const struct member ends = split(2, -2, 2);
  CHECK_EQUAL(ends.job != NULL, own.rank != 1);
  check_sum(ends);
  check_sum_on(ends, stream);
  shmem_team_destroy(ends.team);
  shmem_team_t row, column;
  CHECK(!shmem_team_split_2d(own.team, 2, NULL, 0, &row, NULL, 0, &column));
  CHECK_EQUAL(shmem_team_my_pe(row), own.rank % 2);
  CHECK_EQUAL(shmem_team_my_pe(column), own.rank / 2);
}

/* A real team gets less memory, and says so, when there is too little for its full speed. */
static void teams_of_one_cost_a_later_team_nothing(void) {
  const struct member kept = own;
  own = join("012");
  const int messages = message_count();
  const long at_first = mappings_of("memfd:roc_shmem").bytes;
  check_sum_on(split(0, 1, PROCESSES), stream);
  const long with_one_team = mappings_of("memfd:roc_shmem").bytes;
  struct member alone = {0};
  for (int i = 0; i < 100; i++) alone = split(own.rank, 1, 1);
  CHECK_EQUAL(mappings_of("memfd:roc_shmem").bytes, with_one_team);
  check_sum_on(split(0, 1, PROCESSES), stream);
  CHECK_EQUAL(mappings_of("memfd:roc_shmem").bytes - with_one_team, with_one_team - at_first);
  check_sum_on(alone, stream);
  CHECK_EQUAL(message_count(), messages);
  leave(own);
  own = kept;
}

/* This job has no heap. */
static void attached_memory(void) {
  const shmemx_uniqueid_t id = share_id("012");
  shmemx_job_t job;
  CHECK(!shmemx_job_create(&id, self, PROCESSES, NULL, &job));
  const shmem_ctx_t ctx = shmemx_job_ctx(job);
  const int next = (self + 1) % PROCESSES;
  long buffer[4] = {0, 0, 0, 40 + self}, got;
  int64_t old;
  shmemx_attachment_t mine, all[PROCESSES];
  CHECK(!shmemx_job_attach(job, buffer, sizeof buffer, &mine));
  CHECK(!shmem_fcollectmem(shmemx_job_team(job), all, &mine, sizeof mine));
  CHECK(!shmemx_ctx_attached_get(ctx, &got, &all[next], 3 * sizeof(long), sizeof got));
  CHECK_EQUAL(got, 40 + next);
  CHECK(!shmemx_ctx_attached_put(ctx, &all[next], 0, &got, sizeof got));
  shmem_ctx_fence(ctx);
  CHECK(!shmemx_ctx_int64_attached_atomic_add(ctx, &all[next], sizeof(long), 5, &old));
  CHECK_EQUAL(old, 0);
  shmem_long_wait_until(&buffer[1], SHMEM_CMP_EQ, 5);
  CHECK_EQUAL(buffer[0], 40 + self);
  CHECK(!shmem_team_sync(shmemx_job_team(job)));
  CHECK(!shmemx_detach(&mine));
  CHECK(!shmemx_job_destroy(job));
}

static void stream_calls(void) {
  clear();
  long *data = shmemx_job_calloc(own.job, 3, MANY * sizeof(long)), *received = data + MANY, *fetched = received + MANY;
  for (int i = 0; i < MANY; i++) data[i] = 10L * i + own.rank;
  barrier();
  shmemx_long_put_signal_nbi_on_stream(received, data, MANY, own.signal, 1, SHMEM_SIGNAL_SET, own.next, stream);
  shmemx_signal_wait_until_on_stream(own.signal, SHMEM_CMP_EQ, 1, stream);
  shmemx_long_get_nbi_on_stream(fetched, data, MANY, own.next, stream);
  shmemx_quiet_on_stream(stream);
  CHECK(!shmemx_barrier_on_stream(own.team, stream));
  CHECK(!shmemx_long_sum_reduce_on_stream(own.team, data, data, MANY, stream));
  CHECK_HIP(hipStreamSynchronize(stream));
  for (int i = 0; i < MANY; i++) {
    CHECK_EQUAL(received[i], 10 * i + own.previous);
    CHECK_EQUAL(fetched[i], 10 * i + own.next);
    CHECK_EQUAL(data[i], 30 * i + 3);
  }
  shmemx_job_free(own.job, data);
}

/* The later layouts would take the first one's memory, if that were free. */
static void a_layout_is_destroyed_while_its_transfer_is_queued(void) {
  clear();
  shmemx_layout_t every_other, later[8];
  for (int i = 0; i < 4; i++) own.words[i] = i + 1;
  CHECK(!shmemx_layout_vector(4, 1, 2, LONG, &every_other));
  shmemx_signal_wait_until_on_stream(own.signal, SHMEM_CMP_EQ, 1, stream);
  CHECK(!shmemx_put_layout_on_stream(own.words + 8, 1, every_other, own.words, 4, LONG, own.next, stream));
  CHECK(!shmemx_layout_destroy(every_other));
  for (int i = 0; i < 8; i++) CHECK(!shmemx_layout_vector(4, 1, 3, LONG, &later[i]));
  shmem_ctx_signal_set(own.ctx, own.signal, 1, own.rank);
  CHECK_HIP(hipStreamSynchronize(stream));
  barrier();
  for (int i = 0; i < 12; i++) CHECK_EQUAL(own.words[8 + i], i < 8 && i % 2 == 0 ? i / 2 + 1 : 0);
  for (int i = 0; i < 8; i++) CHECK(!shmemx_layout_destroy(later[i]));
}

void run_calls(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(only_several_nodes_load_a_network),
                                           TEST_CASE(transfers),
                                           TEST_CASE(atomics),
                                           TEST_CASE(waits),
                                           TEST_CASE(locks),
                                           TEST_CASE(collectives),
                                           TEST_CASE(teams_of_one_cost_a_later_team_nothing),
                                           TEST_CASE(teams),
                                           TEST_CASE(attached_memory),
                                           TEST_CASE(stream_calls),
                                           TEST_CASE(a_layout_is_destroyed_while_its_transfer_is_queued)};
  own = join("201");
  stream = new_stream();
  RUN_CASES(cases, argc, argv);
  int is_initialized;
  shmem_query_initialized(&is_initialized);
  CHECK(!is_initialized && !shmemx_job_failure(own.job));
  CHECK_HIP(hipStreamDestroy(stream));
  leave(own);
}
