/* The team is cut into quarters, and those again. Each part has an arbiter, in whose memory candidates swap a word: the
 * first wins. A candidate goes by the arbiter of its largest part that answers. So there is one winner, or about four
 * if the whole team's arbiter is silent, and a candidate that hears from nobody acts alone. */
#include "host/collectives/election.h"

#include <stdlib.h>

#include "common/hash.h"
#include "transport/route.h"

enum { PARTS = 4 };

struct claim {
  uint64_t earlier_key;
  rs_counter pending;
};

bool rs_pause_for_answer(struct rs_job *job, uint64_t start, uint64_t limit) {
  const uint64_t waited = rs_now() - start;
  if (waited >= limit) return false;
  if (!rs_net_progress(rs_host_net(job), true)) rs_sleep(rs_min(RS_MILLISECOND + waited / 8, 20 * RS_MILLISECOND));
  return true;
}

/* Scattered, because PEs fail in patterns: a whole node, or the first of each. */
static int arbiter_of(int first, int count, int level) {
  return first + (int)(rs_hash((uint64_t)level, &first, sizeof first) % (uint64_t)count);
}

/* Returns how many arbiters it has asked, largest part first. */
static int ask_arbiters(const struct rs_election *election, struct claim *claims) {
  struct rs_job *job = election->team->job;
  const struct rs_team *team = election->team;
  int level = 0;
  for (int first = 0, count = team->shape.size; count > 1 && level < RS_BALLOT_LEVELS; level++) {
    const struct rs_member *arbiter = &team->members[arbiter_of(first, count, level)];
    const size_t word = election->ballot + (size_t)level * sizeof(uint64_t);
    const struct rs_atomic swap = {arbiter->pe,
                                   rs_host_scratch_address(job, arbiter->index, word),
                                   RS_ATOMIC_SWAP,
                                   sizeof(uint64_t),
                                   election->key,
                                   0,
                                   &claims[level].earlier_key,
                                   false};
    rs_route_atomic(job->urgent_route, &swap, &claims[level].pending);
    const int part = (count + PARTS - 1) / PARTS, skipped = (team->shape.rank - first) / part * part;
    first += skipped;
    count = count - skipped < part ? count - skipped : part;
  }
  return level;
}

static bool wins(const struct rs_election *election) {
  struct rs_job *job = election->team->job;
  struct claim *claims = rs_allocate(RS_BALLOT_LEVELS, sizeof *claims);
  const int levels = ask_arbiters(election, claims);
  rs_net_flush(rs_host_net(job));
  const uint64_t start = rs_now();
  while (claims[0].pending && !election->is_done(election->subject) && rs_pause_for_answer(job, start, RS_ANSWER_TIME))
    continue;
  bool has_won = true, is_late = false;
  for (int level = levels - 1; level >= 0; level--)
    if (claims[level].pending)
      is_late = true;
    else
      has_won = claims[level].earlier_key != election->key;
  /* Leaked on purpose: a pending reply may still write to `claims`. */
  if (!is_late) free(claims);
  return has_won;  // NOLINT(clang-analyzer-unix.Malloc)
}

enum rs_election_result rs_elect(const struct rs_election *election) {
  if (rs_is_too_small_to_elect(election->team)) return RS_ELECTED;
  if (election->is_done(election->subject)) return RS_DONE_BY_ANOTHER;
  const uint64_t start = rs_now();
  const bool has_won = wins(election);
  /* The winner may wait for its arbiter, and then for the members. */
  while (!election->is_done(election->subject)) {
    if (has_won) return RS_ELECTED;
    if (!rs_pause_for_answer(election->team->job, start, 3 * RS_ANSWER_TIME)) return RS_WINNER_IS_SILENT;
  }
  return RS_DONE_BY_ANOTHER;
}
