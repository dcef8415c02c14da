/* Hang reports and notices among many PEs, over a router that counts operations, and to which a silent PE never
 * answers.
 */
#include "common/hash.h"
#include "host/collectives/collective.h"
#include "host/diagnostics/ending.h"
#include "host/scale/ranks.h"
#include "support/bare_job.h"
#include "transport/net/net.h"
#include "transport/route.h"

enum { MOST_PES = 256, EPOCH = 7, KERNEL_EPOCH = 11 };
enum state { WAITING, ABSENT, SILENT };

static struct {
  atomic_long operations;
  atomic_bool has_stopped_a_pe;
  _Atomic enum state states[MOST_PES];
} * shared;
static char *memories;
static size_t memory_bytes, table_offset;
static bool stops_first_winner, in_kernels;
static const char *expected;
static uint64_t notice;

static char *memory_of(int pe, rs_address address) {
  return memories + (size_t)pe * memory_bytes + (rs_segment_of(address) == RS_TEAM_TABLE ? table_offset : 0) +
         rs_offset_of(address);
}

static bool is_answered(int pe, rs_counter *counter) {
  shared->operations++;
  const bool is_silent = shared->states[pe] == SILENT;
  if (is_silent && counter) ++*counter;
  return !is_silent;
}

/* Only a winner puts or gets. */
static void stop_if_first_winner(void) {
  if (stops_first_winner && !atomic_exchange(&shared->has_stopped_a_pe, true)) finish_rank();
}

static void put(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter) {
  (void)route;
  stop_if_first_winner();
  if (is_answered(transfer->pe, counter))
    memcpy(memory_of(transfer->pe, transfer->remote), transfer->local, transfer->block);
}

static void get(struct rs_route *route, const struct rs_transfer *transfer, rs_counter *counter) {
  (void)route;
  stop_if_first_winner();
  if (is_answered(transfer->pe, counter))
    memcpy(transfer->local, memory_of(transfer->pe, transfer->remote), transfer->block);
}

static void swap(struct rs_route *route, const struct rs_atomic *atomic, rs_counter *counter) {
  (void)route;
  CHECK(atomic->op == RS_ATOMIC_SWAP && atomic->width == sizeof(uint64_t));
  if (is_answered(atomic->pe, counter))
    *(uint64_t *)atomic->fetched =
        __atomic_exchange_n((uint64_t *)memory_of(atomic->pe, atomic->remote), atomic->operand, __ATOMIC_SEQ_CST);
}

static void become(int pe) {
  static const struct rs_router router = {.put = put, .get = get, .atomic = swap, .holds_back = true};
  static struct rs_member members[MOST_PES];
  static struct rs_team world = {.job = &rs_default_job, .members = members, .index = RS_WORLD_INDEX};
  job->pe = world.shape.rank = pe;
  world.shape.size = job->n_pes;
  for (int rank = 0; rank < job->n_pes; rank++) members[rank] = (struct rs_member){.pe = rank, .index = RS_WORLD_INDEX};
  world.scratch = (struct rs_host_scratch *)memory_of(pe, rs_host_scratch_address(job, RS_WORLD_INDEX, 0));
  job->control->header = (struct rs_control_header *)memory_of(pe, rs_address_in(RS_CONTROL, 0));
  rs_routes_open(job);
  job->urgent_route->router = &router;
  rs_team_table_open(job);
  rs_team_table_add(&world, false);
}

static void set_state(int first, int end, enum state state) {
  for (int pe = first; pe < end; pe++) {
    shared->states[pe] = state;
    *(uint64_t *)memory_of(pe, rs_host_scratch_address(job, RS_WORLD_INDEX, offsetof(struct rs_host_scratch, epoch))) =
        EPOCH - (state != WAITING && !in_kernels);
    *(uint32_t *)memory_of(pe,
                           rs_team_entry_address(job, RS_WORLD_INDEX, offsetof(struct rs_device_team, last.epoch))) =
        KERNEL_EPOCH - (state != WAITING && in_kernels);
  }
}

static void open_job(int pes) {
  open_bare_job(pes);
  rs_nets_create(job);
  *RS_JOB_NEW(job, job->control) = (struct rs_control){.count = 1, .first_host_scratch = 4 * RS_KIB};
  table_offset = job->control->first_host_scratch + sizeof(struct rs_host_scratch);
  memory_bytes = rs_round_up(table_offset + sizeof(struct rs_device_team), 4 * RS_KIB);
  memories = shared_zeros((size_t)pes * memory_bytes);
  shared = shared_zeros(sizeof *shared);
  set_state(0, pes, WAITING);
}

/* Each PE asks an arbiter at every level, and each winner sends so many messages to every PE. */
static void check_cost(long rounds, long winners, long messages) {
  long levels = 0;
  for (int part = job->n_pes; part > 1; part = (part + 3) / 4) levels++;
  const long operations = shared->operations;
  printf("%s: %d PEs: %ld operations\n", current_case, job->n_pes, operations);
  CHECK_THAT(operations <= job->n_pes * (rounds * levels + winners * messages), "%ld operations", operations);
}

static void report(int pe) {
  if (shared->states[pe] != WAITING) return;
  become(pe);
  struct rs_text text = {0};
  rs_describe_absentees(rs_world(job), in_kernels, in_kernels ? KERNEL_EPOCH : EPOCH, &text);
  const char *lists = strchr(text.chars, ';');
  CHECK_THAT(lists && !strcmp(lists, expected), "PE %d says \"%s\"", pe, text.chars);
}

/* The reports may fall into two periods of the clock, each with its own winners. */
static void check_reports(long rounds, long winners, const char *lists) {
  expected = lists;
  run_ranks(job->n_pes, report);
  check_cost(rounds, 2 * winners, 2);
}

static void notify(int pe) {
  if (shared->states[pe] != WAITING) return;
  become(pe);
  rs_notify_all(job, notice);
}

static void check_notices(long rounds, long winners, uint64_t value) {
  notice = value;
  run_ranks(job->n_pes, notify);
  int unaware = 0;
  for (int pe = 0; pe < job->n_pes; pe++) {
    const struct rs_control_header *header = (const void *)memory_of(pe, rs_address_in(RS_CONTROL, 0));
    if (shared->states[pe] == ABSENT) CHECK_EQUAL(header->notice, value);
    unaware += shared->states[pe] == WAITING && header->notice != value;
  }
  /* A lone winner does not tell itself. */
  CHECK_THAT(unaware <= 1, "%d PEs have no notice", unaware);
  check_cost(rounds, winners, 1);
}

static void one_is_absent(void) {
  for (int pes = MOST_PES; pes >= 16; pes /= 4) {
    open_job(pes);
    set_state(0, 1, ABSENT);
    check_reports(1, 1, "; not arrived: PE 0");
  }
}

static void absent_from_a_kernel(void) {
  in_kernels = true;
  open_job(37);
  set_state(36, 37, ABSENT);
  check_reports(1, 1, "; not arrived: PE 36");
  in_kernels = false;
}

/* That of the whole team. */
static int arbiter(void) { return (int)(rs_hash(0, &(int){0}, sizeof(int)) % MOST_PES); }

static void the_arbiter_is_silent(void) {
  open_job(MOST_PES);
  set_state(arbiter(), arbiter() + 1, SILENT);
  set_state(200, 202, ABSENT);
  struct rs_text lists = {0};
  rs_text_add(&lists, "; not arrived: PE 200, PE 201; not answering: PE %d", arbiter());
  check_reports(1, 4, lists.chars);
}

static void half_are_silent(void) {
  open_job(64);
  set_state(0, 32, SILENT);
  check_reports(1, 2,
                "; not answering: PE 0, PE 1, PE 2, PE 3, PE 4, PE 5, PE 6, PE 7, PE 8, PE 9, PE 10, PE 11, PE 12, PE "
                "13, PE 14, PE 15 and 16 more");
}

static void the_winner_stops(void) {
  stops_first_winner = true;
  open_job(64);
  set_state(9, 10, ABSENT);
  check_reports(2, 1, "; not arrived: PE 9");
  open_job(64);
  set_state(9, 10, ABSENT);
  check_notices(2, 1, RS_NOTICE_TIMEOUT);
  stops_first_winner = false;
}

/* Members that are a collective apart miss different PEs. */
static void a_result_serves_only_its_epoch(void) {
  open_job(16);
  set_state(3, 4, ABSENT);
  check_reports(1, 1, "; not arrived: PE 3");
  become(0);
  for (uint32_t epoch = EPOCH - 2; epoch < EPOCH; epoch++) {
    struct rs_text text = {0};
    rs_describe_absentees(rs_world(job), false, epoch, &text);
    CHECK_THAT(!strcmp(text.chars, "a team of 16 PEs"), "%s", text.chars);
  }
}

static void all_time_out(void) {
  for (int pes = MOST_PES; pes >= 16; pes /= 4) {
    open_job(pes);
    set_state(0, 1, ABSENT);
    check_notices(1, 1, RS_NOTICE_TIMEOUT);
  }
}

static void all_exit_but_the_arbiter(void) {
  open_job(MOST_PES);
  set_state(arbiter(), arbiter() + 1, SILENT);
  set_state(77, 78, ABSENT);
  check_notices(1, 4, RS_NOTICE_EXIT | 3);
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(one_is_absent),
                                           TEST_CASE(absent_from_a_kernel),
                                           TEST_CASE(the_arbiter_is_silent),
                                           TEST_CASE(half_are_silent),
                                           TEST_CASE(the_winner_stops),
                                           TEST_CASE(all_time_out),
                                           TEST_CASE(all_exit_but_the_arbiter),
                                           TEST_CASE(a_result_serves_only_its_epoch)};
  RUN_CASES(cases, argc, argv);
}
