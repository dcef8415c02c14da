#include "host/collectives/mismatch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/failure.h"
#include "host/collectives/collective.h"
#include "host/collectives/zero_sizes.h"

struct account {
  uint64_t terms;
  struct rs_call_name call, arguments;
  struct rs_zero_sizes zero_sizes;
  struct rs_signature signature; /* all zero unless the call is a collective on data */
};

static struct rs_text find_cause(const struct rs_team *team, const struct account *accounts) {
  struct rs_text text = {0};
  int most = 0, fewest = 0;
  for (int rank = 1; rank < team->shape.size; rank++) {
    if (accounts[rank].zero_sizes.count > accounts[most].zero_sizes.count) most = rank;
    if (accounts[rank].zero_sizes.count < accounts[fewest].zero_sizes.count) fewest = rank;
  }
  if (most != fewest) rs_zero_sizes_blame(team->members[most].pe, &accounts[most].zero_sizes.latest, &text);
  for (int rank = 0; rank < team->shape.size && !text.length; rank++)
    if (*accounts[rank].zero_sizes.unmatched.chars)
      rs_zero_sizes_blame(team->members[rank].pe, &accounts[rank].zero_sizes.unmatched, &text);
  if (!text.length) rs_text_add(&text, "; all must make the same collective calls in the same order");
  return text;
}

static struct account own_account(struct rs_job *job, const struct rs_collective *call, uint64_t terms,
                                  const char *arguments) {
  struct account ours = {.terms = terms, .call = rs_current_call(), .zero_sizes = rs_zero_sizes_own(job)};
  snprintf(ours.arguments.chars, sizeof ours.arguments.chars, "%s", arguments);
  if (!call) return ours;
  ours.signature = rs_signature_of(call);
  snprintf(ours.signature.name, sizeof ours.signature.name, "%s", rs_thread.call);
  if (call->kind == RS_ALLTOALL && (call->dest_stride != 1 || call->source_stride != 1))
    snprintf(ours.arguments.chars, sizeof ours.arguments.chars, " with strides %td and %td", call->dest_stride,
             call->source_stride);
  return ours;
}

static struct rs_text explain(const struct rs_team *team, const struct account *all) {
  struct rs_job *job = team->job;
  const struct account *ours = &all[team->shape.rank];
  int rank = 0;
  while (rank < team->shape.size - 1 && all[rank].terms == ours->terms) rank++;
  const struct account *theirs = &all[rank];
  const int pe = team->members[rank].pe;
  struct rs_text text = {0};
  if (ours->signature.kind == theirs->signature.kind)
    text = rs_describe_disagreement(job, &ours->signature, &theirs->signature, pe);
  if (!text.length)
    rs_text_add(
        &text, "the PEs %s: PE %d calls %s%s, but PE %d calls %s%s%s",
        strcmp(theirs->call.chars, ours->call.chars) ? "are in different collectives" : "pass different arguments",
        job->pe, ours->call.chars, ours->arguments.chars, pe, theirs->call.chars, theirs->arguments.chars,
        find_cause(team, all).chars);
  return text;
}

void rs_end_for_mismatch(struct rs_team *team, uint64_t terms, const char *arguments) {
  struct rs_job *job = team->job;
  const struct account ours = own_account(job, team->call, terms, arguments);
  /* The exchange of the accounts is the same on every member, whatever call it was in. */
  team->digest = 0;
  struct account *all = rs_team_allgather(team, &ours, sizeof ours);
  if (!rs_has_failed(job)) rs_fail(job, RS_NO_PE, "%s", explain(team, all).chars);
  free(all);
}
