/* Writes the file of ROC_SHMEM_TRACE, in Chrome's trace event format. */
#ifndef RS_TRACE_H
#define RS_TRACE_H

#include <stdio.h>

#include "common/observer.h"

struct rs_timeline {
  uint64_t origin; /* the moment, on the PE's clock, that the trace calls zero */
  size_t count;
  uint64_t dropped;
};

struct rs_trace {
  FILE *file;
  uint64_t id; /* tells this job's file from one that an earlier job left */
  bool has_events, is_full;
};

/* For PE 0, at init: leaves a trace with no events. If `file` is null, the error is set. */
struct rs_trace rs_trace_create(const char *path, uint64_t id);
/* Empties that one, for the whole job's events. */
void rs_trace_rewind(struct rs_trace *trace);
/* For any PE: locks the file, and adds to what others have written. If `file` is null, it has said why. */
struct rs_trace rs_trace_reopen(const char *path, uint64_t id);

/* The tallies give the events their names. */
void rs_trace_add(struct rs_job *job, struct rs_trace *trace, int pe, const struct rs_timeline *timeline,
                  const struct rs_event *events, const struct rs_tally *tallies);
/* Marks a moment on this PE's track. */
void rs_trace_mark(struct rs_job *job, struct rs_trace *trace, uint64_t time, const char *text);
void rs_trace_close(struct rs_trace *trace);

#endif
