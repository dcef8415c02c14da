/* Gives PE 0's side of the network messages from PE 1, good and bad. A bad one must be named, and write nothing. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/bare_job.h"
#include "support/check.h"
#include "transport/net/circuit.h"
#include "transport/net/net.h"

enum { HEAP_BYTES = 4096, KEY = 0x5eed };
enum outcome { IGNORED, ENDS_THE_JOB };

static struct rs_circuits circuits;
static struct rs_worker no_worker = {.job = &rs_default_job, .driver = &rs_void_driver};
static uint64_t *heap; /* shared with the children that are given bad messages */

struct message {
  struct rs_wire_header header;
  char records[RS_WIRE_MAX_BYTES];
};
static struct message message;

static void begin(uint64_t sequence) {
  message.header =
      (struct rs_wire_header){.key = KEY, .sequence = sequence, .source = 1, .bytes = sizeof message.header};
}

static void add(struct rs_wire_record record, const uint64_t *words, size_t count) {
  char *end = (char *)&message + message.header.bytes;
  memcpy(end, &record, sizeof record);
  memcpy(end + sizeof record, words, count * sizeof *words);
  message.header.bytes += (uint32_t)(sizeof record + count * sizeof *words);
}

static void add_put(rs_address address, uint64_t value) {
  add((struct rs_wire_record){.kind = RS_WIRE_PUT, .bytes = 8, .address = address}, &value, 1);
}

/* From a copy of exactly that size, so that a sanitizer sees any read beyond it. */
static void serve(size_t bytes) {
  void *copy = memcpy(rs_allocate(bytes, 1), &message, bytes);
  rs_serve_message(&circuits, (struct rs_span){copy, bytes}, (struct rs_span){0});
  free(copy);
}

static void start_afresh(void) {
  rs_circuits_close(&circuits);
  rs_circuits_open(&circuits, &no_worker);
  memset(heap, 0, HEAP_BYTES);
}

static void expect_refusal(size_t bytes, enum outcome outcome, const char *reason) {
  int ends[2], status;
  char said[512] = "";
  CHECK(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDERR_FILENO);
    serve(bytes);
    _exit(0);
  }
  close(ends[1]);
  CHECK(waitpid(child, &status, 0) == child && read(ends[0], said, sizeof said - 1) >= 0);
  close(ends[0]);
  CHECK_THAT(strstr(said, "refused") && strstr(said, reason), "for \"%s\" it said: %s", reason, said);
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == (outcome == ENDS_THE_JOB));
  for (size_t i = 0; i < HEAP_BYTES / 8; i++) CHECK_THAT(!heap[i], "\"%s\" wrote word %zu", reason, i);
}

static void begin_with_a_put(void) {
  start_afresh();
  begin(1);
  add_put(0, 1);
}

static void good_records_are_carried_out(void) {
  begin_with_a_put();
  add_put(HEAP_BYTES - 8, 2);
  add((struct rs_wire_record){.kind = RS_WIRE_PUT, .is_strided = true, .bytes = 16, .address = 32},
      (uint64_t[]){8, (uint64_t)-16, 3, 4}, 4);
  add((struct rs_wire_record){.kind = RS_WIRE_FETCHING_ATOMIC, .op = RS_ATOMIC_ADD, .bytes = 8}, (uint64_t[]){10, 0},
      2);
  serve(message.header.bytes);
  CHECK(heap[0] == 11 && heap[HEAP_BYTES / 8 - 1] == 2 && heap[4] == 3 && heap[2] == 4 && !heap[3]);
  const struct rs_message *batch = rs_circuit_of(&circuits, 1)->batch;
  struct rs_wire_reader reader = {batch->head + sizeof message.header, batch->head + batch->bytes, {0}};
  struct rs_wire_operation reply;
  CHECK(!rs_wire_read_record(job, &reader, &reply));
  CHECK(reply.record.kind == RS_WIRE_REPLY && !memcmp(reply.data, &(uint64_t){1}, 8));
}

static void serve_with_tail(uint64_t sequence, rs_address address, uint64_t value) {
  begin(sequence);
  add_put(address, 0);
  rs_serve_message(&circuits, (struct rs_span){(char *)&message, message.header.bytes - sizeof value},
                   (struct rs_span){(char *)&value, sizeof value});
}

static void a_tail_is_the_last_records_data(void) {
  start_afresh();
  serve_with_tail(2, 16, 22);
  CHECK_EQUAL(heap[2], 0);
  serve_with_tail(1, 8, 11);
  CHECK(heap[1] == 11 && heap[2] == 22);
}

static void truncated_messages(void) {
  begin_with_a_put();
  add_put(8, 2);
  const uint32_t whole = message.header.bytes;
  for (size_t bytes = 0; bytes < whole; bytes++)
    expect_refusal(bytes, IGNORED, bytes < sizeof message.header ? "shorter than a header" : "it is truncated");
  for (uint32_t missing = 1; missing < sizeof(struct rs_wire_record) + 8; missing++)
    expect_refusal(message.header.bytes = whole - missing, ENDS_THE_JOB, "a record is truncated");
}

static void oversized_messages(void) {
  begin_with_a_put();
  expect_refusal(message.header.bytes + 8, IGNORED, "longer than it says");
  expect_refusal(message.header.bytes = RS_WIRE_MAX_BYTES + 1, IGNORED, "oversized");
}

static void foreign_messages(void) {
  begin_with_a_put();
  message.header.key++;
  expect_refusal(message.header.bytes, IGNORED, "from another job");
  begin_with_a_put();
  message.header.source = 2;
  expect_refusal(message.header.bytes, IGNORED, "no PE of this job");
  begin_with_a_put();
  message.header.acknowledged = 1;
  expect_refusal(message.header.bytes, ENDS_THE_JOB, "acknowledges what was never sent");
}

/* Each follows a good put, which must not happen either. */
static void bad_records(void) {
  rs_address closed;
  struct rs_segment *region = rs_region_open(job, (struct rs_span){(char *)heap, HEAP_BYTES}, false);
  closed = region->address;
  rs_segment_close(job, region);
  const struct {
    struct rs_wire_record record;
    uint64_t words[4];
    const char *reason;
  } bad[] = {
      {{.kind = RS_WIRE_PUT, .bytes = 32, .address = HEAP_BYTES - 31}, {1}, "past the end"},
      {{.kind = RS_WIRE_GET, .bytes = HEAP_BYTES + 1}, {0}, "past the end"},
      {{.kind = RS_WIRE_GET, .bytes = UINT32_MAX}, {0}, "oversized"},
      {{.kind = RS_WIRE_PUT}, {0}, "empty"},
      {{.kind = RS_WIRE_PUT, .bytes = 32, .address = closed}, {1}, "stale"},
      {{.kind = RS_WIRE_REPLY + 1, .bytes = 32}, {0}, "kind is unknown"},
      {{.kind = RS_WIRE_REPLY, .bytes = 32}, {1}, "reply to nothing"},
      {{.kind = RS_WIRE_PUT, .is_strided = true, .bytes = 16}, {0, 8}, "do not add up"},
      {{.kind = RS_WIRE_PUT, .is_strided = true, .bytes = 16}, {8, HEAP_BYTES - 7, 1, 1}, "past the end"},
      {{.kind = RS_WIRE_PUT, .is_strided = true, .bytes = 16, .address = 8}, {8, (uint64_t)-16, 1, 1}, "strides leave"},
      {{.kind = RS_WIRE_PUT, .is_strided = true, .bytes = 16}, {4, INT64_MAX, 1, 1}, "strides leave"},
      {{.kind = RS_WIRE_ATOMIC, .op = RS_ATOMIC_ADD, .bytes = 8, .address = 4}, {1}, "misaligned"},
      {{.kind = RS_WIRE_ATOMIC, .op = RS_ATOMIC_ADD, .bytes = 2}, {1}, "no known kind"},
      {{.kind = RS_WIRE_ATOMIC, .op = RS_ATOMIC_ADD_REAL + 1, .bytes = 8}, {1}, "no known kind"}};
  for (size_t i = 0; i < RS_LENGTH(bad); i++) {
    begin_with_a_put();
    add(bad[i].record, bad[i].words, RS_LENGTH(bad[i].words));
    expect_refusal(message.header.bytes, ENDS_THE_JOB, bad[i].reason);
  }
}

static void repeated_message(void) {
  begin_with_a_put();
  serve(message.header.bytes);
  heap[0] = 0;
  expect_refusal(message.header.bytes, IGNORED, "out of sequence");
}

/* Message n turns n - 1 into n, so the word reaches the count only if each runs in its turn. */
static void reordered_messages(void) {
  enum { COUNT = 40 };
  for (uint64_t seed = 0; seed < 100; seed++) {
    uint64_t order[COUNT] = {0}, random = seed, in_turn = 0;
    bool has_come[COUNT + 2] = {false};
    for (uint64_t i = 0; i < COUNT; i++) {
      const uint64_t other = next_random(&random) % (i + 1);
      order[i] = order[other];
      order[other] = i + 1;
    }
    start_afresh();
    for (size_t i = 0; i < COUNT; i++) {
      begin(order[i]);
      add((struct rs_wire_record){.kind = RS_WIRE_ATOMIC, .op = RS_ATOMIC_COMPARE_SWAP, .bytes = 8},
          (uint64_t[]){order[i], order[i] - 1}, 2);
      serve(message.header.bytes);
      for (has_come[order[i]] = true; has_come[in_turn + 1];) in_turn++;
      CHECK_EQUAL(heap[0], in_turn);
    }
    CHECK_EQUAL(rs_circuit_of(&circuits, 1)->early.count, 0);
  }
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(good_records_are_carried_out),
                                           TEST_CASE(a_tail_is_the_last_records_data),
                                           TEST_CASE(truncated_messages),
                                           TEST_CASE(oversized_messages),
                                           TEST_CASE(foreign_messages),
                                           TEST_CASE(bad_records),
                                           TEST_CASE(repeated_message),
                                           TEST_CASE(reordered_messages)};
  heap = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(heap != MAP_FAILED);
  open_bare_job(2);
  rs_nets_create(job);
  job->key = KEY;
  open_own_segment(RS_HEAP, heap, HEAP_BYTES);
  rs_circuits_open(&circuits, &no_worker);
  RUN_CASES(cases, argc, argv);
  rs_circuits_close(&circuits);
}
