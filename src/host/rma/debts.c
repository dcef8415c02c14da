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

static struct rs_peer_box *box_of(struct rs_job *job, int pe) { return &job->control->header->boxes[pe]; }

static uint64_t load(const uint64_t *word) { return __atomic_load_n(word, __ATOMIC_ACQUIRE); }

/* A key of zero takes the notice back. It goes word by word, since its reader may be looking, and the key goes last. */
static void send_notice(struct rs_job *job, int pe, enum rs_debt_kind kind, uint64_t key, uint64_t stamp) {
  if (rs_has_failed(job)) return;
  struct rs_debt_notice notice = {.stamp = stamp, .key = key & ~TO_ALL};
  snprintf(notice.call, sizeof notice.call, "%s", rs_thread.call);
  __atomic_store_n(&box_of(job, pe)->sent_keys[kind], key, __ATOMIC_RELAXED);
  const size_t offset = (size_t)((char *)&box_of(job, job->pe)->notices[kind] - (char *)job->control->header);
  for (size_t at = 0; at < sizeof notice; at += sizeof key)
    rs_route_put(job->urgent_route,
                 RS_CONTIGUOUS(pe, rs_address_in(RS_CONTROL, offset + at), (char *)&notice + at, sizeof key), NULL);
  rs_net_flush(rs_host_net(job));
}

static void take_back(struct rs_job *job, int pe, enum rs_debt_kind kind, uint64_t key) {
  if (load(&box_of(job, pe)->sent_keys[kind]) == key) send_notice(job, pe, kind, 0, 0);
}

static void heed(struct rs_job *job, int pe, struct rs_debt_notice *notice) {
  const uint64_t now = rs_now(), noticed_at = load(&notice->noticed_at);
  if (!noticed_at)
    __atomic_store_n(&notice->noticed_at, now, __ATOMIC_RELAXED);
  else if (now > noticed_at + PATIENCE && !rs_has_failed(job))
    rs_fail(job, RS_NO_PE,
            "PE %d waits for a call that PE %d was refused, %s; that PE must make it again with good arguments",
            job->pe, pe, notice->call);
}

static uint64_t key_of_team(int index, enum rs_side side) { return (uint64_t)index * RS_SIDES + side + 1; }

void rs_owe_collective(struct rs_team *team, enum rs_side side) {
  struct rs_job *job = team->job;
  struct rs_call_tally *tally = &team->tallies[side];
  tally->stamp = rs_max(tally->stamp, tally->made << REFUSAL_BITS) + 1;
  for (const struct rs_member *member = team->members; member < team->members + team->shape.size; member++)
    if (member->pe != job->pe)
      send_notice(job, member->pe, RS_OWES_COLLECTIVE, key_of_team(member->index, side), tally->stamp);
}

static void take_back_from_team(const struct rs_team *team, enum rs_side side) {
  for (const struct rs_member *member = team->members; member < team->members + team->shape.size; member++)
    take_back(team->job, member->pe, RS_OWES_COLLECTIVE, key_of_team(member->index, side));
}

void rs_forget_debts(const struct rs_team *team) {
  take_back_from_team(team, RS_ON_HOST);
  take_back_from_team(team, RS_ON_STREAM);
}

void rs_settle_collective(struct rs_team *team, enum rs_side side) {
  struct rs_call_tally *tally = &team->tallies[side];
  const uint64_t made = tally->made;
  if (RS_UNLIKELY(tally->stamp > made << REFUSAL_BITS)) take_back_from_team(team, side);
  atomic_store_explicit(&tally->made, made + 1, memory_order_relaxed);
}

void rs_heed_owed_collective(const struct rs_team *team, enum rs_side side, uint64_t waited) {
  struct rs_job *job = team->job;
  const struct rs_call_tally *tally = &team->tallies[side];
  for (int rank = 0; waited >= LONG_WAIT && rank < team->shape.size; rank++) {
    struct rs_debt_notice *notice = &box_of(job, team->members[rank].pe)->notices[RS_OWES_COLLECTIVE];
    if (load(&notice->key) != key_of_team(team->index, side)) continue;
    const uint64_t stamp = load(&notice->stamp);
    if (stamp > tally->stamp && stamp >> REFUSAL_BITS < tally->made) heed(job, team->members[rank].pe, notice);
  }
}

/* Zero unless the address is symmetric. */
static uint64_t key_of_signal(struct rs_job *job, const void *signal) {
  rs_address address;
  return rs_find_address(job, signal, 1, &address) ? address + 1 : 0;
}

void rs_owe_signal(struct rs_job *job, rs_context_handle context, const uint64_t *signal, int pe) {
  const uint64_t key = key_of_signal(job, signal);
  if (key && context == rs_handle_of(job) && pe >= 0 && pe < job->n_pes)
    send_notice(job, pe, RS_OWES_SIGNAL, key, 0);
  else
    for (pe = 0; key && pe < job->n_pes; pe++) send_notice(job, pe, RS_OWES_SIGNAL, key | TO_ALL, 0);
}

void rs_settle_signal(struct rs_job *job, const uint64_t *signal, int pe) {
  const uint64_t sent = load(&box_of(job, pe)->sent_keys[RS_OWES_SIGNAL]);
  if (RS_LIKELY(!sent) || (sent & ~TO_ALL) != key_of_signal(job, signal)) return;
  for (int other = 0; other < job->n_pes; other++)
    if (other == pe || sent & TO_ALL) take_back(job, other, RS_OWES_SIGNAL, sent);
}

void rs_forget_signals(struct rs_job *job, uint64_t address, size_t bytes) {
  for (int pe = 0; pe < job->n_pes; pe++)
    if ((load(&box_of(job, pe)->sent_keys[RS_OWES_SIGNAL]) & ~TO_ALL) - (address + 1) < bytes)
      send_notice(job, pe, RS_OWES_SIGNAL, 0, 0);
}

void rs_heed_owed_signal(struct rs_job *job, const void *variables, size_t bytes, uint64_t waited) {
  const uint64_t first = waited >= LONG_WAIT ? key_of_signal(job, variables) : 0;
  for (int pe = 0; first && pe < job->n_pes; pe++) {
    struct rs_debt_notice *notice = &box_of(job, pe)->notices[RS_OWES_SIGNAL];
    if (load(&notice->key) - first < bytes) heed(job, pe, notice);
  }
}

void roc_shmem_host_owe_collective(const char *call, rs_team_handle handle, bool is_on_stream) {
  if (!handle) return;
  RS_ENTER(call, handle);
  struct rs_team *team = rs_team_of(job, handle);
  if (team) rs_owe_collective(team, is_on_stream ? RS_ON_STREAM : RS_ON_HOST);
}

void roc_shmem_host_owe_signal(const char *call, const uint64_t *signal, int pe) {
  RS_ENTER(call, rs_jobs_find_heap(signal));
  rs_owe_signal(job, rs_handle_of(job), signal, pe);
}
