/* When many members of a team want the same thing done for all, this picks a few to do it, and usually one. It needs no
 * member to be in a call, or even running. */
#ifndef RS_ELECTION_H
#define RS_ELECTION_H

#include "host/rma/team_table.h"

/* A member that has not answered in this time is taken to be stopped or cut off. */
#define RS_ANSWER_TIME (500 * RS_MILLISECOND)
/* The winner may be stopped before it has acted, so there is a second election, with a ballot of its own. */
enum { RS_ELECTION_ROUNDS = 2 };

struct rs_election {
  const struct rs_team *team;
  size_t ballot; /* the offset of an rs_ballot in the members' scratch */
  uint64_t key;  /* not zero, and not that of the ballot's last election */
  /* Whether the result of a winner's work has reached this PE. */
  bool (*is_done)(void *subject);
  void *subject;
};

enum rs_election_result { RS_ELECTED, RS_DONE_BY_ANOTHER, RS_WINNER_IS_SILENT };

/* Every member of a team this small is elected, since that is quicker and costs about as much. */
static inline bool rs_is_too_small_to_elect(const struct rs_team *team) { return team->shape.size <= 8; }

/* Sends O(log N) messages, and takes at most three answer times. */
enum rs_election_result rs_elect(const struct rs_election *election);

/* Call between looks for an answer. Returns false once `limit` has passed since `start`. */
bool rs_pause_for_answer(struct rs_job *job, uint64_t start, uint64_t limit);

#endif
