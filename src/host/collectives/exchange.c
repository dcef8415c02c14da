/* The exchange that every host collective is built on. */
#include "host/collectives/exchange.h"

#include "common/failure.h"
#include "host/collectives/collective.h"
#include "host/collectives/zero_sizes.h"
#include "host/hooks.h"
#include "host/rma/context.h"
#include "host/rma/debts.h"
#include "transport/local/bar.h"
#include "transport/net/wait.h"

/* The `bytes` of a line holds a header: the size, then the tag, then whether the sender knows of a mismatch, then the
 * digest of the call. Every member's result depends on every other's value, so the bit of a mismatch reaches them all.
 */
enum { TAG_SHIFT = 28, DIGEST_SHIFT = 32 };
#define SIZE_MASK (((uint64_t)1 << TAG_SHIFT) - 1)
#define MISMATCH (1u << 31)

struct exchange {
  const struct rs_team *team;
  enum rs_subteam subteam;
  uint64_t epoch;
  const struct rs_fold *fold;
  char *room;
  uint64_t terms;     /* the header that the members must share, with no size if they join */
  bool is_mismatched; /* a void wait counts as that too, since either stops the folding */
  struct rs_span value;
};

static uint64_t header_of(const struct exchange *exchange) {
  return exchange->is_mismatched ? MISMATCH | (exchange->terms & ~SIZE_MASK) : exchange->terms | exchange->value.bytes;
}

static void compare(struct exchange *exchange, uint64_t header) {
  if ((exchange->fold ? header : header & ~SIZE_MASK) != exchange->terms) exchange->is_mismatched = true;
}

/* A member's flag has half the room. Every member reads it, so it need not pass on a size or a mismatch. */
static uint32_t short_terms(const struct exchange *exchange) {
  return (uint32_t)(exchange->terms ^ exchange->terms >> DIGEST_SHIFT);
}

static bool is_heap_call(uint32_t header) { return (header & ~MISMATCH) >> TAG_SHIFT >= RS_TAG_ALLOCATE; }

static size_t line_offset(enum rs_subteam subteam, int inbox, uint64_t epoch) {
  return offsetof(struct rs_host_scratch, lines) +
         (((size_t)subteam * RS_MAX_INBOXES + (size_t)inbox) * 2 + epoch % 2) * sizeof(struct rs_line);
}

static size_t data_offset(struct rs_job *job, enum rs_subteam subteam, int inbox, uint64_t epoch, size_t bytes) {
  if (bytes <= sizeof((struct rs_line){0}.data))
    return line_offset(subteam, inbox, epoch) + offsetof(struct rs_line, data);
  return offsetof(struct rs_host_scratch, inboxes) +
         ((subteam * job->control->inboxes + (size_t)inbox) * 2 + epoch % 2) * job->control->inbox_bytes;
}

static void put_to(struct rs_job *job, int pe, rs_address address, const void *data, size_t bytes,
                   rs_counter *counter) {
  rs_route_put(job->library_route, RS_CONTIGUOUS(pe, address, data, bytes), counter);
}

static void send(const struct exchange *exchange, const struct rs_target *target, const uint64_t *header,
                 rs_counter *counter) {
  struct rs_job *job = exchange->team->job;
  const rs_address scratch = rs_host_scratch_address(job, target->index, 0);
  const size_t bytes = *header & SIZE_MASK, line = line_offset(exchange->subteam, target->inbox, exchange->epoch),
               data = data_offset(job, exchange->subteam, target->inbox, exchange->epoch, bytes);
  char *mapped = rs_resolve_peer(job, target->pe, scratch);
  if (mapped) {
    struct rs_line *flag = (struct rs_line *)(mapped + line);
    if (bytes) rs_move(mapped + data, exchange->value.base, bytes);
    flag->bytes = *header;
    /* Pairs with the acquire in `has_arrived`. It publishes the user's earlier stores too. */
    __atomic_store_n(&flag->epoch, exchange->epoch, __ATOMIC_RELEASE);
    return;
  }
  if (bytes) put_to(job, target->pe, scratch + data, exchange->value.base, bytes, counter);
  put_to(job, target->pe, scratch + line + offsetof(struct rs_line, bytes), header, sizeof *header, counter);
  put_to(job, target->pe, scratch + line, &exchange->epoch, sizeof exchange->epoch, counter);
}

static void describe(const void *subject, struct rs_text *text) {
  const struct rs_team *team = subject;
  rs_describe_absentees(team, false, (uint32_t)team->scratch->epoch[RS_WHOLE_TEAM], text);
}

/* Returns false if the job has failed. */
static bool pause_in(const struct rs_team *team, struct rs_wait *wait) {
  if (wait->began) rs_heed_owed_collective(team, RS_ON_HOST, rs_now() - wait->began);
  return rs_wait_pause(wait);
}

static const struct rs_line *line_of(const struct rs_team *team, enum rs_subteam subteam, int inbox, uint64_t epoch) {
  return &team->scratch->lines[subteam][inbox][epoch % 2];
}

static bool has_arrived(const struct rs_line *line, uint64_t epoch) {
  return __atomic_load_n(&line->epoch, __ATOMIC_ACQUIRE) == epoch;
}

/* Finalize meets on a team of its own, which has the world's schedule. So a message in the same inbox of the other team
 * comes from the awaited member, after any that it had for this one. */
static bool has_sender_gone_elsewhere(const struct exchange *exchange, int inbox) {
  const bool is_closing = exchange->team->index == RS_CLOSING_INDEX;
  if (exchange->subteam != RS_WHOLE_TEAM || !(is_closing || is_heap_call((uint32_t)exchange->terms))) return false;
  const struct rs_team *other = rs_team_at(exchange->team->job, is_closing ? RS_WORLD_INDEX : RS_CLOSING_INDEX);
  const uint64_t next = __atomic_load_n(&other->scratch->epoch[RS_WHOLE_TEAM], __ATOMIC_RELAXED) + 1;
  const struct rs_line *line = line_of(other, RS_WHOLE_TEAM, inbox, next);
  return has_arrived(line, next) && (!is_closing || is_heap_call((uint32_t)line->bytes));
}

static struct rs_span receive(struct exchange *exchange, int inbox) {
  struct rs_job *job = exchange->team->job;
  const struct rs_team *team = exchange->team;
  const struct rs_line *line = line_of(team, exchange->subteam, inbox, exchange->epoch);
  struct rs_wait wait = {.job = job, .describe = describe, .subject = team};
  while (!has_arrived(line, exchange->epoch)) {
    if (has_sender_gone_elsewhere(exchange, inbox) && !has_arrived(line, exchange->epoch) && !rs_has_failed(job))
      rs_end_for_unmatched_heap_call(job, team->index == RS_CLOSING_INDEX);
    if (pause_in(team, &wait)) continue;
    exchange->is_mismatched = true;
    return exchange->value;
  }
  compare(exchange, line->bytes);
  const size_t bytes = line->bytes & SIZE_MASK;
  return (struct rs_span){(char *)team->scratch + data_offset(job, exchange->subteam, inbox, exchange->epoch, bytes),
                          bytes};
}

static void join(struct exchange *exchange, const struct rs_step *step) {
  struct rs_span *value = &exchange->value;
  for (int i = 0; i < step->inputs; i++) {
    const struct rs_span input = receive(exchange, step->first_inbox + i);
    if (input.bytes > exchange->team->job->control->inbox_bytes - value->bytes) exchange->is_mismatched = true;
    if (exchange->is_mismatched) continue;
    memcpy(value->base + value->bytes, input.base, input.bytes);
    value->bytes += input.bytes;
  }
}

static void fold_operands(struct exchange *exchange, const char *const *operands, int count) {
  if (exchange->value.bytes && !exchange->is_mismatched)
    rs_fold(exchange->fold, &exchange->room, 1, operands, count, exchange->value.bytes);
  exchange->value.base = exchange->room;
}

static void combine(struct exchange *exchange, const struct rs_step *step) {
  const char *operands[RS_RADIX];
  operands[step->own] = exchange->value.base;
  for (int i = 0; i < step->inputs; i++) operands[i + (i >= step->own)] = receive(exchange, step->first_inbox + i).base;
  fold_operands(exchange, operands, step->inputs + 1);
}

/* A flag array carries a word or nothing, within a node. Neighbours share a cache line, so a member that writes its own
 * flag gets the next one's with the same transfer, and each member writes one line in place of one for every other.
 * Larger exchanges post their headers too, or a member in a small one would wait for them for ever. */
static bool fits_flags(const struct exchange *exchange) {
  return exchange->fold && exchange->value.bytes <= sizeof(uint64_t);
}

static void post(const struct exchange *exchange) {
  const unsigned turn = exchange->epoch % 2;
  struct rs_member_flag *own = &exchange->team->flags[exchange->team->shape.rank];
  if (exchange->value.bytes && fits_flags(exchange))
    rs_move(&own->data[turn], exchange->value.base, exchange->value.bytes);
  own->bytes[turn] = short_terms(exchange);
  /* Pairs with the others' acquire in `read_flags`. */
  __atomic_store_n(&own->epoch[turn], (uint32_t)exchange->epoch, __ATOMIC_RELEASE);
}

static void read_flags(struct exchange *exchange) {
  const struct rs_team *team = exchange->team;
  const unsigned turn = exchange->epoch % 2;
  uint64_t copies[RS_RADIX];
  const char *operands[RS_RADIX];
  struct rs_wait wait = {.job = exchange->team->job, .describe = describe, .subject = team};
  for (int rank = 0; rank < team->shape.size; rank++) {
    const struct rs_member_flag *flag = &team->flags[rank];
    while (__atomic_load_n(&flag->epoch[turn], __ATOMIC_ACQUIRE) != (uint32_t)exchange->epoch) {
      if (pause_in(team, &wait)) continue;
      exchange->is_mismatched = true;
      return;
    }
    exchange->is_mismatched |= flag->bytes[turn] != short_terms(exchange);
    copies[rank] = flag->data[turn];
    operands[rank] = (const char *)&copies[rank];
  }
  if (fits_flags(exchange)) fold_operands(exchange, operands, team->shape.size);
}

/* A team with a flag array has a schedule of one step. */
static void follow_schedule(struct exchange *exchange, bool has_flags) {
  struct rs_job *job = exchange->team->job;
  const struct rs_schedule *schedule = &exchange->team->shape.schedule[exchange->subteam];
  for (const struct rs_step *step = schedule->step; step < schedule->step + schedule->steps; step++) {
    const uint64_t header = header_of(exchange);
    rs_counter counter = 0;
    for (int i = 0; i < step->targets; i++)
      send(exchange, &schedule->target[step->first_target + i], &header, &counter);
    if (exchange->team->shape.nodes > 1) {
      rs_net_flush(rs_host_net(job));
      rs_await(job, &counter, RS_ALL_PES);
    }
    if (has_flags) read_flags(exchange);
    if (exchange->is_mismatched && (has_flags || rs_has_failed(job))) return;
    if (step->own < 0)
      exchange->value = receive(exchange, step->first_inbox);
    else if (step->inputs)
      (exchange->fold ? combine : join)(exchange, step);
  }
}

static struct rs_span run(struct rs_team *team, enum rs_subteam subteam, enum rs_exchange_tag tag, struct rs_span value,
                          const struct rs_fold *fold, char *room) {
  struct rs_job *job = team->job;
  if (subteam == RS_WHOLE_TEAM) rs_settle_collective(team, RS_ON_HOST);
  if (rs_has_failed(job)) {
    /* Nothing is sent: a member that has not yet heard of the failure may be in another call, and would report that. */
    for (struct rs_wait wait = {.job = job, .describe = describe, .subject = team}; !rs_waits_are_void(job);)
      rs_wait_pause(&wait);
    return fold ? value : (struct rs_span){0};
  }
  const uint64_t terms = (uint64_t)team->digest << DIGEST_SHIFT | (uint64_t)tag << TAG_SHIFT | (fold ? value.bytes : 0);
  struct exchange exchange = {team, subteam, team->scratch->epoch[subteam] + 1, fold, room, terms, false, value};
  /* Other members read it only to report who is missing. */
  __atomic_store_n(&team->scratch->epoch[subteam], exchange.epoch, __ATOMIC_RELAXED);
  rs_flush_writes(job);
  RS_MONITOR(SIGNAL, "a collective's arrival", 0);
  const bool has_flags = team->flags && subteam == RS_WHOLE_TEAM;
  if (has_flags) post(&exchange);
  if (has_flags && fits_flags(&exchange))
    read_flags(&exchange);
  else
    follow_schedule(&exchange, has_flags);
  if (RS_LIKELY(!exchange.is_mismatched)) return exchange.value;
  /* Every call begins with an exchange of the whole team, so a subteam meets no mismatch. */
  if (!rs_has_failed(job)) job->hooks->end_for_mismatch(team, terms, "");
  return fold ? value : (struct rs_span){0};
}

struct rs_span rs_exchange(struct rs_team *team, enum rs_subteam subteam, struct rs_span value,
                           const struct rs_fold *fold, char *room) {
  return run(team, subteam, fold ? RS_TAG_FOLD : RS_TAG_JOIN, value, fold, room);
}

static const struct rs_fold maximum = {RS_UINT64, RS_OP_MAX, sizeof(uint64_t), 1};

void rs_subteam_sync(struct rs_team *team, enum rs_subteam subteam) {
  rs_exchange(team, subteam, (struct rs_span){0}, &maximum, NULL);
}

void rs_team_sync(struct rs_team *team) { rs_subteam_sync(team, RS_WHOLE_TEAM); }

static void find_maxima(struct rs_team *team, enum rs_exchange_tag tag, uint64_t *values, size_t count) {
  const struct rs_span mine = {(char *)values, count * sizeof *values};
  memmove(values, run(team, RS_WHOLE_TEAM, tag, mine, &maximum, mine.base).base, mine.bytes);
}

void rs_team_maximum(struct rs_team *team, uint64_t *values, size_t count) {
  find_maxima(team, RS_TAG_FOLD, values, count);
}

void rs_exchange_for_heap(struct rs_job *job, enum rs_exchange_tag tag, uint64_t *values, size_t count) {
  find_maxima(rs_world(job), tag, values, count);
}
