/* Scans on the host. */
#include <stdlib.h>

#include "host/collectives/collective.h"
#include "host/collectives/reductions/stages.h"
#include "host/rma/transfer.h"
#include "transport/copy.h"

static void fetch_stage(const struct rs_team *team, int rank, size_t offset, char *dest, size_t bytes) {
  struct rs_job *job = team->job;
  const struct rs_member *member = &team->members[rank];
  rs_fetch(job, dest, member->pe, rs_stage_of(job, member, offset), bytes);
}

/* Hillis and Steele's scan. Each round reads one half of the stages and writes the other. */
static void scan(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source, size_t bytes,
                 bool is_inclusive) {
  struct rs_job *job = team->job;
  enum { HALF = RS_STAGE_BYTES / 2 };
  const int rank = team->shape.rank;
  for (size_t done = 0; done < bytes; done += HALF) {
    const size_t length = rs_min(bytes - done, HALF);
    size_t current = 0;
    rs_copy(job, team->scratch->stage, source + done, length);
    for (int distance = 1; distance < team->shape.size; distance *= 2, current = HALF - current) {
      char *sum = team->scratch->stage + current, *next = team->scratch->stage + (HALF - current);
      rs_team_sync(team);
      if (rank < distance) {
        memcpy(next, sum, length);
        continue;
      }
      fetch_stage(team, rank - distance, current, next, length);
      rs_fold(fold, &next, 1, (const char *const[]){next, sum}, 2, length);
    }
    if (is_inclusive) {
      rs_copy(job, dest + done, team->scratch->stage + current, length);
    } else {
      rs_team_sync(team);
      if (rank == 0)
        rs_zero(job, dest + done, length);
      else
        fetch_stage(team, rank - 1, current, dest + done, length);
    }
    rs_team_sync(team);
  }
}

void rs_scan(struct rs_team *team, const struct rs_fold *fold, char *dest, const char *source, size_t bytes,
             bool is_inclusive) {
  struct rs_job *job = team->job;
  if (!rs_fold_has_finish(fold)) {
    scan(team, fold, dest, source, bytes, is_inclusive);
    return;
  }
  const struct rs_fold wide = rs_fold_widened(fold);
  const size_t count = bytes / fold->size;
  char *plain = rs_allocate(1, bytes), *sums = rs_allocate(count, wide.size);
  rs_copy(job, plain, source, bytes);
  rs_widen(fold, sums, plain, count, false);
  scan(team, &wide, sums, sums, count * wide.size, is_inclusive);
  rs_finish(fold, plain, sums, count, false);
  rs_copy(job, dest, plain, bytes);
  free(sums);
  free(plain);
}
