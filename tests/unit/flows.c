/* The network over a driver that is as late and as far out of order as driver.h allows. This PE is its own peer. */
#include "common/queue.h"
#include "support/bare_job.h"
#include "support/check.h"
#include "transport/net/net.h"

enum { CONTEXTS = 3, STEPS = 48, SLOT_BYTES = 600000, PROGRAMS = 150 };

static uint64_t random_state;
static size_t random_below(size_t limit) { return next_random(&random_state) % limit; }

struct event {
  enum { MESSAGE, READ_SOURCE, LAND, GET, FLUSH } kind;
  uint64_t number;
  char *dest, *source;
  size_t bytes;
  struct rs_callback *done;
};

static struct {
  struct rs_worker worker;
  struct event *events;
  size_t count, capacity, rdma_bytes, most_rdma_bytes;
  uint64_t issued, flushes;
  bool is_stopped;
} wire;

static void add(struct event event) {
  wire.events = rs_grow(wire.events, &wire.capacity, wire.count + 1, sizeof event);
  if (!event.number) event.number = ++wire.issued;
  wire.events[wire.count++] = event;
  if (event.kind == READ_SOURCE || event.kind == GET) wire.rdma_bytes += event.bytes;
  wire.most_rdma_bytes = rs_max(wire.most_rdma_bytes, wire.rdma_bytes);
}

static void send_message(struct rs_worker *worker, struct rs_message *message) {
  (void)worker;
  add((struct event){.kind = MESSAGE, .done = &message->sent});
}

static void rdma(struct rs_worker *worker, const struct rs_rdma *request, struct rs_callback *done) {
  (void)worker;
  char *local = request->local.base, *remote = request->remote->base + request->offset;
  add(request->is_put ? (struct event){READ_SOURCE, 0, remote, local, request->local.bytes, done}
                      : (struct event){GET, 0, local, remote, request->local.bytes, done});
}

static void flush(struct rs_worker *worker, int pe, unsigned gpus, struct rs_callback *done) {
  (void)worker, (void)pe, (void)gpus;
  wire.flushes++;
  add((struct event){.kind = FLUSH, .done = done});
}

/* Carries out one event: a random one, or for a flush some RDMA that it has to wait for. */
static bool progress(struct rs_worker *worker) {
  if (!wire.count || wire.is_stopped) return false;
  size_t index = random_below(wire.count);
  for (size_t i = 0; i < wire.count && wire.events[index].kind == FLUSH; i++)
    if (wire.events[i].bytes && wire.events[i].number < wire.events[index].number) index = i;
  const struct event event = wire.events[index];
  wire.events[index] = wire.events[--wire.count];
  if (event.kind == MESSAGE) {
    struct rs_message *message = (struct rs_message *)event.done;
    worker->options.receive(worker->options.owner, (struct rs_span){message->head, message->bytes},
                            (struct rs_span){(char *)message->tail, message->tail_bytes});
  } else if (event.kind == READ_SOURCE) {
    add((struct event){LAND, event.number, event.dest, memcpy(rs_allocate(1, event.bytes), event.source, event.bytes),
                       event.bytes, NULL});
  } else if (event.kind != FLUSH) {
    memcpy(event.dest, event.source, event.bytes);
  }
  if (event.kind == READ_SOURCE || event.kind == GET) wire.rdma_bytes -= event.bytes;
  if (event.kind == LAND)
    free(event.source);
  else
    event.done->done(event.done);
  return true;
}

static struct rs_worker *open_worker(struct rs_job *owner, const struct rs_worker_options *options);
static enum rs_status no_address(struct rs_worker *worker, struct rs_span *address) {
  (void)worker;
  address->bytes = 0;
  return RS_OK;
}
static void close_worker(struct rs_worker *worker) { (void)worker; }

static const struct rs_driver driver = {.name = "test",
                                        .open = open_worker,
                                        .address = no_address,
                                        .send = send_message,
                                        .rdma = rdma,
                                        .flush = flush,
                                        .progress = progress,
                                        .close = close_worker};

static struct rs_worker *open_worker(struct rs_job *owner, const struct rs_worker_options *options) {
  wire.worker = (struct rs_worker){.job = owner, .driver = &driver, .options = *options, .has_rdma = true};
  return &wire.worker;
}

static struct rs_outstanding contexts[CONTEXTS];
static char *heap, *ones;

static void await(const rs_counter *counter, void (*check)(void)) {
  while (*counter) {
    CHECK_THAT(rs_net_progress(rs_host_net(job), true), "%s", "it waits for nothing that can happen");
    if (check) check();
  }
}

static void quiet(int context, void (*check)(void)) {
  rs_counter counter = 0;
  rs_net_quiet(&contexts[context], RS_ALL_PES, &counter);
  await(&counter, check);
}

static void signal_at(int context, rs_address address) {
  rs_net_atomic(&contexts[context],
                &(struct rs_atomic){0, address, RS_ATOMIC_SWAP, 8, 0x0101010101010101, 0, NULL, true}, NULL);
}

/* Each fills the start of a slot of its own with ones. */
static struct write {
  int context, after; /* it follows its context's writes below that number */
  size_t bytes;
} writes[STEPS];
static int written;

/* Pieces are longer than the step, so this sees each. */
static bool has_landed(int write, bool wholly) {
  const char *slot = heap + (size_t)write * SLOT_BYTES;
  size_t seen = (size_t)slot[writes[write].bytes - 1], looked = 1;
  for (size_t i = 0; i < writes[write].bytes; i += 4096, looked++) seen += (size_t)slot[i];
  return wholly ? seen == looked : seen > 0;
}

static void check_order(void) {
  int must_be_whole[CONTEXTS] = {0};
  for (int i = written; i--;) {
    int *bound = &must_be_whole[writes[i].context];
    CHECK_THAT(i >= *bound || has_landed(i, true), "write %d was overtaken", i);
    if (writes[i].after > *bound && has_landed(i, false)) *bound = writes[i].after;
  }
}

static void read_back(int write) {
  static char copy[SLOT_BYTES];
  rs_counter counter = 0;
  memset(copy, 0, writes[write].bytes);
  rs_net_get(&contexts[writes[write].context],
             RS_CONTIGUOUS(0, (size_t)write * SLOT_BYTES, copy, random_below(2) ? 8 : writes[write].bytes), &counter);
  await(&counter, check_order);
  CHECK_EQUAL(copy[0], 1);
}

static void run_program(void) {
  static const size_t sizes[] = {8, 512, 2000, 70000, SLOT_BYTES};
  int fenced[CONTEXTS] = {0};
  for (written = 0; written < STEPS;) {
    const int context = (int)random_below(CONTEXTS), number = written++;
    const size_t choice = random_below(16), bytes = choice < 3 ? 8 : sizes[random_below(RS_LENGTH(sizes))];
    writes[number] = (struct write){context, choice < 3 ? number : fenced[context], bytes};
    char small[512];
    memset(small, 1, sizeof small);
    if (choice < 3)
      signal_at(context, (size_t)number * SLOT_BYTES);
    else
      rs_net_put(&contexts[context],
                 RS_CONTIGUOUS(0, (size_t)number * SLOT_BYTES, bytes <= sizeof small ? small : ones, bytes), NULL);
    explicit_bzero(small, sizeof small);
    if (choice >= 12) rs_net_fence(&contexts[context]), fenced[context] = written;
    if (choice == 11) read_back(number);
    if (choice == 10) quiet(context, check_order);
    for (int i = 0; i < written && choice == 10; i++) CHECK(writes[i].context != context || has_landed(i, true));
    for (size_t i = random_below(3); i--; check_order()) rs_net_progress(rs_host_net(job), random_below(2));
  }
  for (int context = 0; context < CONTEXTS; context++) quiet(context, check_order);
  for (int i = 0; i < STEPS; i++) {
    CHECK(has_landed(i, true));
    memset(heap + (size_t)i * SLOT_BYTES, 0, writes[i].bytes);
  }
}

static void fences_signals_and_quiets_keep_their_order(void) {
  for (uint64_t seed = 1; seed <= PROGRAMS; seed++) {
    random_state = seed;
    run_program();
  }
}

static void later_puts_pass_a_waiting_signal(void) {
  const uint64_t flushes = wire.flushes;
  wire.is_stopped = true;
  for (int i = 0; i < 32; i++) {
    rs_net_put(contexts, RS_CONTIGUOUS(0, 0, ones, 70000), NULL);
    signal_at(0, SLOT_BYTES);
  }
  CHECK_EQUAL(wire.rdma_bytes, 32 * 70000);
  wire.is_stopped = false;
  quiet(0, NULL);
  CHECK(wire.flushes - flushes <= 6);
}

static void credits_bound_a_flood(void) {
  int accepted = 0;
  wire.is_stopped = true;
  for (; rs_net_has_room(contexts, 0) && accepted < 100000; accepted++)
    rs_net_get(contexts, RS_CONTIGUOUS(0, 0, heap + SLOT_BYTES, SLOT_BYTES), NULL);
  CHECK(accepted > 1000 && accepted < 2000 && rs_net_has_room(&contexts[1], 0));
  /* Another context's transfer takes its turn, and does not wait for the flood. */
  rs_counter counter = 0;
  rs_net_get(&contexts[1], RS_CONTIGUOUS(0, 0, heap + SLOT_BYTES, 2000), &counter);
  wire.is_stopped = false;
  await(&counter, NULL);
  CHECK(contexts[0].parked > 900);
  quiet(0, NULL);
  CHECK(wire.most_rdma_bytes < 5 * RS_MIB);
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(fences_signals_and_quiets_keep_their_order),
                                           TEST_CASE(later_puts_pass_a_waiting_signal),
                                           TEST_CASE(credits_bound_a_flood)};
  open_bare_job(1);
  rs_nets_create(job);
  job->settings.rdma_threshold = 1024;
  heap = rs_allocate(STEPS + 1, SLOT_BYTES);
  ones = memset(heap + (size_t)STEPS * SLOT_BYTES, 1, SLOT_BYTES);
  static char table[RS_SPARE_BYTES];
  static struct rs_key key = {.registration = table, .packed = table};
  open_own_segment(RS_HEAP, heap, (size_t)(STEPS + 1) * SLOT_BYTES)->keys = &key;
  open_own_segment(RS_TEAM_TABLE, table, sizeof table)->keys = &key;
  CHECK(!rs_net_open(rs_host_net(job), &driver, NULL, &(struct rs_span){0}));
  rs_net_meet(rs_host_net(job), 0);
  for (int i = 0; i < CONTEXTS; i++) contexts[i].net = rs_host_net(job);
  RUN_CASES(cases, argc, argv);
}
