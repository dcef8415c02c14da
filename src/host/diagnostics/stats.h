/* The tables that ROC_SHMEM_STATS prints. */
#ifndef RS_STATS_H
#define RS_STATS_H

#include "common/observer.h"

/* The sum of some PEs' observations. All zeros is an empty one. */
struct rs_stats {
  struct rs_tally *tallies;
  size_t tally_count, tally_room;
  struct rs_stats_row *rows;
  size_t row_count, row_room;
};

void rs_stats_add(struct rs_job *job, struct rs_stats *stats, int pe, const struct rs_observations *seen);
/* Prints the tables to stderr, and frees them. */
void rs_stats_finish(struct rs_job *job, struct rs_stats *stats, const char *whose);

#endif
