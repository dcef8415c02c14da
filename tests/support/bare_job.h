/* A job with no bootstrap, for tests of the library's lower layers. */
#ifndef TESTS_BARE_JOB_H
#define TESTS_BARE_JOB_H

#include "common/job.h"
#include "transport/local/gpu.h"
#include "transport/local/segments.h"

static struct rs_job *const job = &rs_default_job;

/* This process is PE 0, on a node with all the others. */
static inline void open_bare_job(int pes) {
  job->n_pes = pes;
  job->cores = 1;
  job->settings.proxy_threads = 1;
  job->failure.health = &job->failure.own_health;
  RS_JOB_NEW(job, job->gpu);
  rs_segments_open(job);
}

static inline struct rs_segment *open_own_segment(enum rs_fixed_segment number, void *base, size_t bytes) {
  if (number == RS_HEAP) job->heap = (struct rs_span){base, bytes};
  struct rs_segment *segment = rs_segment_open(
      job, 0, (struct rs_segment){.address = rs_address_in(number, 0), .bytes = bytes, .base = base, .for_cpu = base});
  if (number == RS_HEAP) rs_ranges_add(&job->segments->symmetric, job->heap, segment);
  return segment;
}

#endif
