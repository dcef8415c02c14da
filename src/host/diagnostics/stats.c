#include "host/diagnostics/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/checker/checker.h"

/* In a larger job, each column of the traffic matrix is several consecutive PEs. */
enum { MOST_COLUMNS = 16 };

struct rs_stats_row {
  int pe;
  uint64_t waited, traffic[MOST_COLUMNS];
};

static int pes_per_column(struct rs_job *job) { return (job->n_pes + MOST_COLUMNS - 1) / MOST_COLUMNS; }
static double milliseconds(uint64_t time) { return (double)time / (double)RS_MILLISECOND; }

static void add_tally(struct rs_stats *stats, const struct rs_tally *tally) {
  for (size_t i = 0; i < stats->tally_count; i++) {
    struct rs_tally *sum = &stats->tallies[i];
    if (strcmp(sum->name, tally->name) != 0) continue;
    sum->calls += tally->calls;
    sum->bytes += tally->bytes;
    sum->time += tally->time;
    sum->waited += tally->waited;
    return;
  }
  stats->tallies = rs_grow(stats->tallies, &stats->tally_room, stats->tally_count + 1, sizeof *tally);
  stats->tallies[stats->tally_count++] = *tally;
}

void rs_stats_add(struct rs_job *job, struct rs_stats *stats, int pe, const struct rs_observations *seen) {
  struct rs_stats_row row = {.pe = pe};
  for (size_t i = 0; i < seen->tally_count; i++) {
    if (seen->tallies[i].calls) add_tally(stats, &seen->tallies[i]);
    row.waited += seen->tallies[i].waited;
  }
  for (int target = 0; target < job->n_pes; target++)
    row.traffic[target / pes_per_column(job)] += seen->traffic[target];
  stats->rows = rs_grow(stats->rows, &stats->row_room, stats->row_count + 1, sizeof row);
  stats->rows[stats->row_count++] = row;
}

static int longest_first(const void *a, const void *b) {
  const uint64_t first = ((const struct rs_tally *)a)->time, second = ((const struct rs_tally *)b)->time;
  return (first < second) - (first > second);
}

static void print_calls(FILE *stream, struct rs_stats *stats) {
  if (stats->tally_count) qsort(stats->tallies, stats->tally_count, sizeof *stats->tallies, longest_first);
  size_t width = 40;
  for (size_t i = 0; i < stats->tally_count; i++) width = rs_max(width, strlen(stats->tallies[i].name));
  fprintf(stream, "  %-*s %12s %14s %12s %12s\n", (int)width, "call", "calls", "bytes", "ms", "ms waiting");
  for (size_t i = 0; i < stats->tally_count; i++) {
    const struct rs_tally *tally = &stats->tallies[i];
    fprintf(stream, "  %-*s %12" PRIu64 " %14" PRIu64 " %12.3f %12.3f\n", (int)width, tally->name, tally->calls,
            tally->bytes, milliseconds(tally->time), milliseconds(tally->waited));
  }
}

static void print_traffic(struct rs_job *job, FILE *stream, const struct rs_stats *stats) {
  const int width = pes_per_column(job), columns = (job->n_pes + width - 1) / width;
  fprintf(stream, "  bytes of puts, gets and atomics, by caller (row) and target (column)\n  %8s", "");
  for (int column = 0; column < columns; column++) {
    const int first = column * width, last = (int)rs_min((size_t)first + (size_t)width, (size_t)job->n_pes) - 1;
    struct rs_text title = {0};
    rs_text_add(&title, "PE %d", first);
    if (last > first) rs_text_add(&title, "-%d", last);
    fprintf(stream, " %12s", title.chars);
  }
  fprintf(stream, " %12s\n", "ms waiting");
  for (size_t i = 0; i < stats->row_count; i++) {
    const struct rs_stats_row *row = &stats->rows[i];
    fprintf(stream, "  PE %-5d", row->pe);
    for (int column = 0; column < columns; column++) fprintf(stream, " %12" PRIu64, row->traffic[column]);
    fprintf(stream, " %12.3f\n", milliseconds(row->waited));
  }
}

void rs_stats_finish(struct rs_job *job, struct rs_stats *stats, const char *whose) {
  char *text = NULL;
  size_t bytes = 0;
  /* One write, so that the tables of different PEs do not mix. */
  FILE *stream = open_memstream(&text, &bytes);
  if (!stream) rs_fatal("out of host memory");
  fprintf(stream, "roc_shmem: statistics of %s\n", whose);
  print_calls(stream, stats);
  print_traffic(job, stream, stats);
  if (rs_checker_misses_kernels())
    fputs(
        "  kernels' own traffic to PEs of their node is not seen here; build them with -DROC_SHMEM_CHECK to count it\n",
        stream);
  fclose(stream);
  fputs(text, stderr);
  free(text);
  free(stats->tallies);
  free(stats->rows);
}
