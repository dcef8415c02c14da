/* A member compares its call with those of the two ranks beside it. If any members disagree, then two neighbours do,
 * and the later of them finds the earlier still waiting. */
#include "host/diagnostics/dissent.h"

#include "common/failure.h"
#include "host/collectives/collective.h"
#include "host/rma/transfer.h"

/* One team is asked about at a time. The replies may come at any time until the network closes. */
struct rs_inquiry {
  rs_team_handle team;
  uint32_t epoch;
  bool is_open;
  /* By rank, from the one before this member's. A member that has finished may have given its index to another team. */
  struct rs_last_call calls[3];
  rs_counter pending;
};

static int rank_beside(const struct rs_team *team, int i) {
  return (team->shape.rank + team->shape.size + i - 1) % team->shape.size;
}

static void ask(const struct rs_team *team, uint32_t epoch) {
  struct rs_job *job = team->job;
  job->inquiry->team = team->handle, job->inquiry->epoch = epoch, job->inquiry->is_open = true;
  for (int i = 0; i < 3; i++) {
    const struct rs_member *member = &team->members[rank_beside(team, i)];
    const rs_address address = rs_team_entry_address(job, member->index, offsetof(struct rs_device_team, last));
    /* Word by word, since a kernel may be writing it, and only a word is read in one piece. */
    const size_t word = sizeof(uint64_t), words = sizeof *job->inquiry->calls / word;
    rs_transfer_get(
        job->urgent_route,
        &(struct rs_transfer){member->pe, address, (char *)&job->inquiry->calls[i], word, words, word, word, 0, NULL},
        &job->inquiry->pending);
  }
}

static void judge(struct rs_job *job) {
  if (!job->inquiry->is_open || job->inquiry->pending) return;
  const struct rs_team *team = rs_team_at(job, (int)RS_HANDLE_INDEX(job->inquiry->team));
  const struct rs_last_call *own = &job->inquiry->calls[1];
  for (int i = 0; team && team->handle == job->inquiry->team && i < 3; i += 2)
    if (job->inquiry->calls[i].identity == own->identity && job->inquiry->calls[i].epoch == own->epoch &&
        job->inquiry->calls[i].digest != own->digest && !rs_has_failed(job))
      rs_end_for_disagreement(team, rank_beside(team, i));
  job->inquiry->is_open = false;
}

void rs_look_for_dissent(const struct rs_team *team, uint32_t epoch) {
  struct rs_job *job = team->job;
  if (!job->inquiry) RS_JOB_NEW(job, job->inquiry);
  judge(job);
  if (!job->inquiry->is_open && (job->inquiry->team != team->handle || job->inquiry->epoch != epoch)) ask(team, epoch);
  judge(job);
}
