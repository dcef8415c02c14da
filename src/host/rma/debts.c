#include "host/rma/debts.h"

#include <stdio.h>

#include "host/call.h"
#include "host/memory/checks.h"
#include "transport/route.h"

/* A wait looks for notices once it is this old, and then gives their senders this long to make the call. */
#define LONG_WAIT RS_SECOND
#define PATIENCE (2 * RS_SECOND)

/* A stamp is the number of calls that a team has made, above the number of refusals since. So members that refuse the
 * same calls have the same stamp. */
enum { REFUSAL_BITS = 24 };
/* Marks the key of a signal whose notice went to every PE, since the target was not known. */
#define TO_ALL ((uint64_t)1 << 63)

static struct rs_peer_box *box_of(int pe) {
  return &((struct rs_control_header *)rs_segments[RS_CONTROL].base)->boxes[pe];
}

static uint64_t load(const uint64_t *word) { return __atomic_load_n(word, __ATOMIC_ACQUIRE); }

/* A key of zero takes the notice back. It goes word by word, since its reader may be looking, and the key goes last. */
static void send_notice(int pe, enum rs_debt_kind kind, uint64_t key, uint64_t stamp) {
  if (rs_has_failed()) return;
  struct rs_debt_notice notice = {.stamp = stamp, .key = key & ~TO_ALL};
  snprintf(notice.call, sizeof notice.call, "%s", rs_call);
  __atomic_store_n(&box_of(pe)->sent_keys[kind], key, __ATOMIC_RELAXED);
  const size_t offset = (size_t)((char *)&box_of(rs_job.pe)->notices[kind] - rs_segments[RS_CONTROL].base);
  for (size_t at = 0; at < sizeof notice; at += sizeof key)
    rs_route_put(&rs_urgent_route,
                 RS_CONTIGUOUS(pe, rs_address_in(RS_CONTROL, offset + at), (char *)&notice + at, sizeof key), NULL);
  rs_net_flush(rs_host_net());
}

static void take_back(int pe, enum rs_debt_kind kind, uint64_t key) {
  if (load(&box_of(pe)->sent_keys[kind]) == key) send_notice(pe, kind, 0, 0);
}

static void heed(int pe, struct rs_debt_notice *notice) {
  const uint64_t now = rs_now(), noticed_at = load(&notice->noticed_at);
  if (!noticed_at)
    __atomic_store_n(&notice->noticed_at, now, __ATOMIC_RELAXED);
  else if (now > noticed_at + PATIENCE && !rs_has_failed())
    rs_fail(RS_NO_PE,
            "PE %d waits for a call that PE %d was refused, %s; that PE must make it again with good arguments",
            rs_job.pe, pe, notice->call);
}

static uint64_t key_of_team(int slot, enum rs_side side) { return (uint64_t)slot * RS_SIDES + side + 1; }

void rs_owe_collective(struct rs_team *team, enum rs_side side) {
  struct rs_call_tally *tally = &team->tallies[side];
  tally->stamp = rs_max(tally->stamp, tally->made << REFUSAL_BITS) + 1;
  for (const struct rs_member *member = team->members; member < team->members + team->shape.size; member++)
    if (member->pe != rs_job.pe)
      send_notice(member->pe, RS_OWES_COLLECTIVE, key_of_team(member->slot, side), tally->stamp);
}

static void take_back_from_team(const struct rs_team *team, enum rs_side side) {
  for (const struct rs_member *member = team->members; member < team->members + team->shape.size; member++)
    take_back(member->pe, RS_OWES_COLLECTIVE, key_of_team(member->slot, side));
}

void rs_forget_debts(const struct rs_team *team) {
  take_back_from_team(team, RS_ON_HOST);
  take_back_from_team(team, RS_ON_STREAM);
}

void rs_settle_collective(struct rs_team *team, enum rs_side side) {
  struct rs_call_tally *tally = &team->tallies[side];
  const uint64_t made = tally->made;
  if (rs_attempt) rs_attempt->debt.announce = NULL;
  if (RS_UNLIKELY(tally->stamp > made << REFUSAL_BITS)) take_back_from_team(team, side);
  atomic_store_explicit(&tally->made, made + 1, memory_order_relaxed);
}

void rs_heed_owed_collective(const struct rs_team *team, enum rs_side side, uint64_t waited) {
  const struct rs_call_tally *tally = &team->tallies[side];
  for (int rank = 0; waited >= LONG_WAIT && rank < team->shape.size; rank++) {
    struct rs_debt_notice *notice = &box_of(team->members[rank].pe)->notices[RS_OWES_COLLECTIVE];
    if (load(&notice->key) != key_of_team(team->slot, side)) continue;
    const uint64_t stamp = load(&notice->stamp);
    if (stamp > tally->stamp && stamp >> REFUSAL_BITS < tally->made) heed(team->members[rank].pe, notice);
  }
}

/* Zero unless the address is symmetric. */
static uint64_t key_of_signal(const void *signal) {
  rs_address address;
  return rs_find_address(signal, 1, &address) ? address + 1 : 0;
}

void rs_owe_signal(rs_context_handle context, const uint64_t *signal, int pe) {
  const uint64_t key = key_of_signal(signal);
  if (rs_attempt) rs_attempt->debt.announce = NULL;
  if (key && context == RS_CONTEXT_DEFAULT && pe >= 0 && pe < rs_job.n_pes)
    send_notice(pe, RS_OWES_SIGNAL, key, 0);
  else
    for (pe = 0; key && pe < rs_job.n_pes; pe++) send_notice(pe, RS_OWES_SIGNAL, key | TO_ALL, 0);
}

void rs_settle_signal(const uint64_t *signal, int pe) {
  if (rs_attempt) rs_attempt->debt.announce = NULL;
  const uint64_t sent = load(&box_of(pe)->sent_keys[RS_OWES_SIGNAL]);
  if (RS_LIKELY(!sent) || (sent & ~TO_ALL) != key_of_signal(signal)) return;
  for (int other = 0; other < rs_job.n_pes; other++)
    if (other == pe || sent & TO_ALL) take_back(other, RS_OWES_SIGNAL, sent);
}

void rs_heed_owed_signal(const void *variables, size_t bytes, uint64_t waited) {
  const uint64_t first = waited >= LONG_WAIT ? key_of_signal(variables) : 0;
  for (int pe = 0; first && pe < rs_job.n_pes; pe++) {
    struct rs_debt_notice *notice = &box_of(pe)->notices[RS_OWES_SIGNAL];
    if (load(&notice->key) - first < bytes) heed(pe, notice);
  }
}

static void announce_collective(const struct rs_debt *debt) {
  rs_owe_collective(debt->owner, (enum rs_side)debt->number);
}

void rs_may_owe_collective(struct rs_team *team, enum rs_side side) {
  if (rs_attempt && team->shape.size > 1) rs_attempt->debt = (struct rs_debt){announce_collective, team, NULL, side};
}

static void announce_signal(const struct rs_debt *debt) { rs_owe_signal(debt->owner, debt->signal, debt->number); }

void rs_may_owe_signal(rs_context_handle context, const uint64_t *signal, int pe) {
  if (rs_attempt) rs_attempt->debt = (struct rs_debt){announce_signal, context, signal, pe};
}

void roc_shmem_host_owe_collective(const char *call, rs_team_handle team, bool is_on_stream) {
  RS_ENTER(call);
  if (team) rs_owe_collective(rs_team_of(team), is_on_stream ? RS_ON_STREAM : RS_ON_HOST);
}

void roc_shmem_host_owe_signal(const char *call, const uint64_t *signal, int pe) {
  RS_ENTER(call);
  rs_owe_signal(RS_CONTEXT_DEFAULT, signal, pe);
}
