/* Finds members of a team that are in different collectives, and names both calls. */
#include <stdlib.h>
#include <string.h>

#include "common/failure.h"
#include "host/collectives/collective.h"
#include "host/rma/transfer.h"

static struct rs_text describe_call(const struct rs_signature *signature, bool shows_count) {
  static const char *const kinds[] = {"barrier",  "barrier",  "broadcast",     "broadcast", "collect",
                                      "fcollect", "alltoall", "alltoallv",     "reduce",    "reduce_scatter",
                                      "inscan",   "exscan",   "reduce_rmsnorm"};
  struct rs_text text = {0};
  rs_text_add(&text, "%.*s", (int)sizeof signature->name, signature->name);
  if (!text.length && (size_t)signature->kind < RS_LENGTH(kinds))
    rs_text_add(&text, "a kernel's or a stream's %s", kinds[signature->kind]);
  if (signature->count || shows_count) rs_text_add(&text, " of %llu elements", (unsigned long long)signature->count);
  if (signature->kind == RS_BROADCAST || signature->kind == RS_BROADCAST_TO_OTHERS)
    rs_text_add(&text, " from root %d", signature->detail);
  return text;
}

/* For calls whose names give neither their type nor their operator, as in Python. */
static void describe_elements(const struct rs_signature *signature, struct rs_text *text) {
  static const char *const types[] = {"int8",        "uint8",    "int16",    "uint16", "int32",
                                      "uint32",      "int64",    "uint64",   "float",  "double",
                                      "long double", "complexf", "complexd", "half",   "bfloat16"};
  static const char *const operators[] = {"sum", "max", "min", "prod", "and", "or", "xor", "replace", "avg"};
  if ((size_t)signature->type < RS_LENGTH(types))
    rs_text_add(text, " (%s", types[signature->type]);
  else
    rs_text_add(text, " (%llu bytes each", (unsigned long long)signature->size);
  const bool has_operator =
      signature->kind >= RS_REDUCE && signature->kind != RS_NORM && (size_t)signature->detail < RS_LENGTH(operators);
  rs_text_add(text, has_operator ? ", %s)" : ")%.0s", operators[has_operator ? signature->detail : 0]);
}

struct rs_text rs_describe_disagreement(struct rs_job *job, const struct rs_signature *ours,
                                        const struct rs_signature *theirs, int pe) {
  const char *difference = theirs->kind != ours->kind                                 ? "kind"
                           : theirs->type != ours->type || theirs->size != ours->size ? "type"
                           : theirs->count != ours->count                             ? "count"
                           : theirs->detail == ours->detail                           ? NULL
                           : ours->kind == RS_ALLTOALL                                ? "strides"
                           : ours->kind == RS_NORM                                    ? "row length"
                           : ours->kind >= RS_REDUCE                                  ? "operator"
                                                                                      : "root";
  struct rs_text text = {0};
  if (!difference) return text;
  const bool shows_count = !strcmp(difference, "count");
  struct rs_text our_call = describe_call(ours, shows_count), their_call = describe_call(theirs, shows_count);
  if (!strcmp(our_call.chars, their_call.chars)) {
    describe_elements(ours, &our_call);
    describe_elements(theirs, &their_call);
  }
  rs_text_add(&text, "the PEs disagree on the %s of a collective: PE %d calls %s, but PE %d calls %s", difference,
              job->pe, our_call.chars, pe, their_call.chars);
  return text;
}

static void compare(struct rs_job *job, const struct rs_signature *ours, const struct rs_signature *theirs, int pe) {
  const struct rs_text disagreement = rs_describe_disagreement(job, ours, theirs, pe);
  if (disagreement.length) rs_fail(job, RS_NO_PE, "%s", disagreement.chars);
}

void rs_check_agreement(struct rs_team *team, int kind, size_t count, size_t size, enum rs_type type, int detail) {
  struct rs_job *job = team->job;
  if (RS_LIKELY(!job->settings.check)) return;
  struct rs_signature ours = {.count = count, .size = size, .kind = kind, .type = type, .detail = detail};
  snprintf(ours.name, sizeof ours.name, "%s", rs_thread.call);
  struct rs_signature *all = rs_team_allgather(team, &ours, sizeof ours);
  for (int rank = 0; rank < team->shape.size && !rs_has_failed(job); rank++)
    compare(job, &ours, &all[rank], team->members[rank].pe);
  free(all);
}

static struct rs_signature announced_by(struct rs_job *job, const struct rs_member *member) {
  struct rs_signature signature;
  const rs_address address = rs_team_entry_address(job, member->index, offsetof(struct rs_device_team, call));
  rs_fetch(job, &signature, member->pe, address, sizeof signature);
  return signature;
}

void rs_end_for_disagreement(const struct rs_team *team, int rank) {
  struct rs_job *job = team->job;
  const struct rs_signature ours = announced_by(job, &team->members[team->shape.rank]);
  const struct rs_signature theirs = announced_by(job, &team->members[rank]);
  compare(job, &ours, &theirs, team->members[rank].pe);
  rs_fail(job, RS_NO_PE, "PE %d is in a different collective", team->members[rank].pe);
}
