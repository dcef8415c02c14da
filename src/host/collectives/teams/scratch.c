#include "host/collectives/teams/scratch.h"

#include "common/failure.h"
#include "host/collectives/collective.h"
#include "host/hooks.h"
#include "host/memory/sharing.h"
#include "host/topology/topology.h"
#include "transport/copy.h"

static size_t wanted_stage_bytes(const struct rs_team *team) {
  struct rs_job *job = team->job;
  const size_t bytes = job->settings.stage_size < 0 ? rs_min((size_t)team->shape.size, 16) * 4 * RS_MIB
                                                    : (size_t)job->settings.stage_size;
  return rs_round_up(rs_max(bytes, job->control->least_stage_bytes), 256);
}

static struct rs_shared make_own(const struct rs_team *team, const char *consequence) {
  struct rs_job *job = team->job;
  struct rs_shared own = {0};
  RS_CATCH(outcome);
  if (rs_make_like_heap(job, "roc_shmem-scratch", rs_scratch_bytes(job, team->stage_bytes),
                        "lower ROC_SHMEM_STAGE_SIZE", &own)) {
    if (consequence) rs_warn("%s: %s", consequence, outcome.text);
  } else if (job->gpu->holds_heap) {
    rs_zero(job, own.span.base + RS_FIRST_ZERO, job->control->stage + rs_packet_room(team) - RS_FIRST_ZERO);
  }
  return own;
}

/* A smaller stage only makes long collectives slower. */
static bool share(struct rs_team *team) {
  RS_AUTO_FREE int32_t *pes = rs_allocate((size_t)team->shape.size, sizeof *pes);
  const struct rs_group group = rs_team_group(team, pes);
  const size_t least = team->job->control->least_stage_bytes, wanted = wanted_stage_bytes(team);
  for (team->stage_bytes = wanted;; team->stage_bytes = rs_max(team->stage_bytes / 8 / 256 * 256, least)) {
    const char *consequence = team->stage_bytes == least    ? "the team cannot be made"
                              : team->stage_bytes == wanted ? "this team's long collectives will be slower"
                                                            : NULL;
    team->device_scratch = rs_share(&group, make_own(team, consequence), RS_CLOSED);
    if (team->device_scratch || team->stage_bytes == least || rs_status()) break;
  }
  for (int rank = 0; rank < team->shape.size && team->device_scratch; rank++)
    team->members[rank].scratch = team->device_scratch->shares[rank].address;
  return team->device_scratch;
}

bool rs_team_equip(struct rs_team *team) {
  struct rs_job *job = team->job;
  RS_CATCH(outcome);
  const bool needs_scratch = team->shape.size > 1 && job->topology->wants_gpus;
  team->stage_bytes = job->control->least_stage_bytes;
  for (int rank = 0; rank < team->shape.size && job->control->spare_scratch; rank++)
    team->members[rank].scratch = rs_spare_scratch_address(job, team->members[rank].index);
  const bool is_equipped = (!needs_scratch || share(team)) && !job->hooks->publish_team(team);
  if (outcome.status) rs_fail(job, RS_NO_PE, "%s", outcome.text);
  return is_equipped;
}
