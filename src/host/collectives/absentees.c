/* Finds out, for a hang report, which members of a team have not arrived. Of the members that report together, one asks
 * all the others and tells them the result. */
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"
#include "host/collectives/collective.h"
#include "host/collectives/election.h"
#include "host/rma/transfer.h"

/* Reports in one period of the wall clock share a roll call, so that none is long out of date. Hosts whose clocks
 * differ by more than that only make more of them. */
#define PERIOD (2 * RS_SECOND)

_Static_assert(sizeof(struct rs_absentees) <= RS_BOUNCE_BYTES, "it is put from the stack, with no counter");

struct answer {
  uint32_t epoch;
  rs_counter pending;
};

static void note(struct rs_pe_list *list, int pe) {
  if (list->count < RS_MOST_NAMED) list->first[list->count] = pe;
  list->count++;
}

static struct rs_absentees call_roll(const struct rs_team *team, bool in_kernels, uint32_t epoch) {
  struct rs_job *job = team->job;
  struct answer *answers = rs_allocate((size_t)team->shape.size, sizeof *answers);
  for (int rank = 0; rank < team->shape.size; rank++) {
    const struct rs_member *member = &team->members[rank];
    const rs_address address =
        in_kernels ? rs_team_entry_address(job, member->index, offsetof(struct rs_device_team, last.epoch))
                   : rs_host_scratch_address(job, member->index, offsetof(struct rs_host_scratch, epoch));
    rs_transfer_get(job->urgent_route, RS_CONTIGUOUS(member->pe, address, &answers[rank].epoch, sizeof epoch),
                    &answers[rank].pending);
  }
  const uint64_t start = rs_now();
  for (int rank = 0; rank < team->shape.size; rank++)
    while (answers[rank].pending && rs_pause_for_answer(job, start, RS_ANSWER_TIME)) continue;
  struct rs_absentees absentees = {0};
  for (int rank = 0; rank < team->shape.size; rank++)
    if (answers[rank].pending)
      note(&absentees.silent, team->members[rank].pe);
    else if ((int32_t)(answers[rank].epoch - epoch) < 0)
      note(&absentees.late, team->members[rank].pe);
  /* Leaked on purpose: a pending reply may still write to `answers`. */
  if (!absentees.silent.count) free(answers);
  return absentees;
}

/* A reader may find an earlier result, half of one, or a mixture of two winners'. */
static uint64_t checksum(const struct rs_absentees *absentees, uint64_t key) {
  return rs_hash(key, absentees, offsetof(struct rs_absentees, checksum));
}

static void tell_members(const struct rs_team *team, size_t offset, struct rs_absentees *absentees) {
  struct rs_job *job = team->job;
  for (const struct rs_member *member = team->members; member < team->members + team->shape.size; member++)
    rs_route_put(
        job->urgent_route,
        RS_CONTIGUOUS(member->pe, rs_host_scratch_address(job, member->index, offset), absentees, sizeof *absentees),
        NULL);
  rs_net_flush(rs_host_net(job));
}

struct inquiry {
  const struct rs_roll_call *place;
  uint64_t key;
  struct rs_absentees *result;
};

static bool has_result(void *subject) {
  const struct inquiry *inquiry = subject;
  memcpy(inquiry->result, &inquiry->place->absentees, sizeof *inquiry->result);
  return inquiry->result->checksum == checksum(inquiry->result, inquiry->key);
}

static bool find_absentees(const struct rs_team *team, bool in_kernels, uint32_t epoch, struct rs_absentees *result) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  /* A second round is that of the next period, held early. */
  for (uint32_t round = 0; round < RS_ELECTION_ROUNDS; round++) {
    const uint32_t period = (uint32_t)((uint64_t)now.tv_sec / (PERIOD / RS_SECOND)) + round;
    const uint64_t key = (uint64_t)epoch << 32 | period | 1u << 31;
    const struct rs_roll_call *place = &team->scratch->roll_calls[in_kernels][epoch % 2][period % 2];
    const size_t offset = (size_t)((const char *)place - (const char *)team->scratch);
    struct inquiry inquiry = {place, key, result};
    const enum rs_election_result outcome = rs_elect(
        &(struct rs_election){team, offset + offsetof(struct rs_roll_call, ballot), key, has_result, &inquiry});
    if (outcome == RS_WINNER_IS_SILENT) continue;
    if (outcome == RS_DONE_BY_ANOTHER) return true;
    *result = call_roll(team, in_kernels, epoch);
    result->checksum = checksum(result, key);
    if (!rs_is_too_small_to_elect(team)) tell_members(team, offset + offsetof(struct rs_roll_call, absentees), result);
    return true;
  }
  return false;
}

static void describe_list(const char *title, const struct rs_pe_list *list, struct rs_text *text) {
  for (int i = 0; i < list->count && i < RS_MOST_NAMED; i++)
    rs_text_add(text, i ? "%.0s, PE %d" : "; %s: PE %d", title, list->first[i]);
  if (list->count > RS_MOST_NAMED) rs_text_add(text, " and %d more", list->count - RS_MOST_NAMED);
}

void rs_describe_absentees(const struct rs_team *team, bool in_kernels, uint32_t epoch, struct rs_text *text) {
  struct rs_absentees absentees;
  rs_text_add(text, "a team of %d PEs", team->shape.size);
  if (!find_absentees(team, in_kernels, epoch, &absentees)) {
    rs_text_add(text, "; another PE is asking who is missing");
    return;
  }
  describe_list("not arrived", &absentees.late, text);
  describe_list("not answering", &absentees.silent, text);
}
