/* Reduce-scatter on the host. */
#include <stdlib.h>

#include "host/collectives/reductions/stages.h"
#include "transport/copy.h"

/* Up to so many bytes of source, one exchange of everything costs less than three syncs. */
#define SMALL_BYTES (32 * RS_KIB)

static void reduce_everything(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source,
                              size_t block) {
  struct rs_job *job = team->job;
  const size_t bytes = block * (size_t)team->shape.size;
  char *all = rs_allocate(1, bytes);
  rs_reduce(team, fold, all, source, bytes);
  rs_copy(job, dest, all + (size_t)team->shape.rank * block, block);
  free(all);
}

/* A node folds each rank's piece once, in the stage of that rank's counterpart. */
static void fold_in_node(struct rs_team *team, const struct rs_fold *fold, size_t piece, size_t length) {
  struct rs_job *job = team->job;
  const int locals = team->shape.locals;
  const char **inputs = rs_allocate((size_t)locals, sizeof *inputs);
  for (int rank = 0; rank < team->shape.size; rank++) {
    if (team->members[rank].local_rank % locals != team->shape.local_rank) continue;
    for (int i = 0; i < locals; i++) {
      const struct rs_member *member = &team->members[rs_rank_on_node(team, i)];
      inputs[i] = rs_resolve_peer(job, member->pe, rs_stage_of(job, member, (size_t)rank * piece));
    }
    char *sum = team->scratch->stage + (size_t)rank * piece;
    rs_fold(fold, &sum, 1, inputs, locals, length);
  }
  free(inputs);
}

static void reduce_pieces(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source,
                          size_t block, size_t piece) {
  struct rs_job *job = team->job;
  const struct rs_team_shape *shape = &team->shape;
  const struct rs_fold in_node = shape->nodes > 1 ? rs_fold_in_node(fold, shape) : *fold,
                       between = rs_fold_between_nodes(fold, shape);
  const size_t own = (size_t)shape->rank * piece;
  for (size_t done = 0; done < block; done += piece) {
    const size_t length = rs_min(block - done, piece);
    for (size_t rank = 0; rank < (size_t)shape->size; rank++)
      rs_copy(job, team->scratch->stage + rank * piece, source + rank * block + done, length);
    if (shape->most_locals > 1) {
      rs_team_sync(team);
      fold_in_node(team, &in_node, piece, length);
    }
    if (shape->nodes > 1) {
      rs_team_sync(team);
      rs_fold_from_nodes(team, &between, team->scratch->stage + own, offsetof(struct rs_host_scratch, stage) + own,
                         length);
    }
    rs_copy(job, dest + done, team->scratch->stage + own, length);
    rs_team_sync(team);
  }
}

void rs_reduce_scatter(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source, size_t block) {
  const size_t members = (size_t)team->shape.size, piece = RS_STAGE_BYTES / members / 128 * 128;
  if (block <= SMALL_BYTES / members || !piece)
    reduce_everything(team, fold, dest, source, block);
  else
    reduce_pieces(team, fold, dest, source, block, piece);
}
