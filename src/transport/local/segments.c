#include "transport/local/segments.h"

#include <string.h>

bool rs_has_several_nodes(const struct rs_job *job) {
  for (int pe = 0; pe < job->n_pes; pe++)
    if (!rs_is_mapped(job, pe)) return true;
  return false;
}

bool rs_spans_hosts(const struct rs_job *job) {
  for (int pe = 0; pe < job->n_pes; pe++)
    if (job->peers[pe].host != 0) return true;
  return false;
}

void rs_segments_open(struct rs_job *job) {
  job->peers = rs_job_allocate(job, (size_t)job->n_pes, sizeof *job->peers);
  job->segments =
      rs_job_allocate(job, 1, sizeof *job->segments + RS_MAX_SEGMENTS * (size_t)job->n_pes * sizeof(void *));
  job->segments->symmetric.sorted = rs_job_allocate(job, RS_SYMMETRIC_SEGMENTS, sizeof(struct rs_range));
  job->segments->unreached.sorted =
      rs_job_allocate(job, RS_SYMMETRIC_SEGMENTS * (size_t)job->n_pes, sizeof(struct rs_range));
  job->segments->enrolled.sorted = rs_job_allocate(job, RS_OWN_SEGMENTS, sizeof(struct rs_range));
  job->segments->unlisted.is_on_gpu = true;
}

static struct rs_segment *_Atomic *cell_of(const struct rs_job *job, int pe, size_t number) {
  return &job->segments->table[number * (size_t)job->n_pes + (size_t)pe];
}

struct rs_segment *rs_segment_numbered(const struct rs_job *job, int pe, unsigned number) {
  struct rs_segment *segment = *cell_of(job, pe, number);
  return segment && segment->address != RS_CLOSED ? segment : NULL;
}

void rs_segment_note_keys(struct rs_job *job, rs_address address) {
  const unsigned end = rs_segment_of(address) + 1;
  for (unsigned old = job->segments->end_of_keys; old < end;)
    if (atomic_compare_exchange_weak(&job->segments->end_of_keys, &old, end)) return;
}

char *rs_resolve_own(struct rs_job *job, rs_address address, size_t bytes, const char **problem) {
  const bool may_close = rs_segment_of(address) >= RS_SYMMETRIC_SEGMENTS;
  if (may_close) pthread_mutex_lock(&job->segments->lock);
  const struct rs_segment *segment = rs_segment_at(job, job->pe, address);
  const struct rs_span span = segment ? rs_span_of(segment) : (struct rs_span){0};
  if (may_close) pthread_mutex_unlock(&job->segments->lock);
  const uint64_t offset = rs_offset_of(address);
  if (span.base && offset <= span.bytes && bytes <= span.bytes - offset) return span.base + offset;
  *problem = segment     ? "it runs past the end of its segment"
             : may_close ? "its handle is stale: that memory is no longer attached"
                         : "that memory has been freed or unregistered";
  return NULL;
}

/* Regions take their numbers in rotation, so that a stale handle stays stale for 1.8 million openings. Their
 * generations lie between zero, which is that of all other segments, and the bit of RS_STRAY. A shared segment takes
 * the lowest free number, since every PE's table has a row for each number that is used. */
static rs_address choose_address(const struct rs_job *job, bool is_region) {
  for (size_t tries = 0; tries < RS_MAX_SEGMENTS; tries++) {
    const uint64_t cycle = (RS_STRAY >> RS_OFFSET_BITS) - RS_MAX_SEGMENTS;
    const rs_address address = (is_region ? RS_MAX_SEGMENTS + ++job->segments->openings % cycle : tries)
                               << RS_OFFSET_BITS;
    const struct rs_segment *segment = *cell_of(job, job->pe, rs_segment_of(address));
    if (rs_segment_of(address) >= RS_SYMMETRIC_SEGMENTS && (!segment || segment->address == RS_CLOSED)) return address;
  }
  return RS_CLOSED;
}

struct rs_segment *rs_segment_open(struct rs_job *job, int pe, struct rs_segment segment) {
  pthread_mutex_lock(&job->segments->lock);
  const rs_address address = segment.address == RS_CLOSED ? choose_address(job, segment.is_region) : segment.address;
  struct rs_segment *entry = NULL;
  if (address != RS_CLOSED) {
    struct rs_segment *_Atomic *cell = cell_of(job, pe, rs_segment_of(address));
    /* Entries are never freed, since a thread that holds a stale address may be looking at one. */
    entry = *cell && (*cell)->address == RS_CLOSED ? *cell : rs_job_allocate(job, 1, sizeof *entry);
    const size_t rest = offsetof(struct rs_segment, bytes);
    memcpy((char *)entry + rest, (char *)&segment + rest, sizeof segment - rest);
    entry->address = address;
    *cell = entry;
    if (segment.keys) rs_segment_note_keys(job, address);
  }
  pthread_mutex_unlock(&job->segments->lock);
  return entry;
}

void rs_segment_close(struct rs_job *job, struct rs_segment *segment) {
  pthread_mutex_lock(&job->segments->lock);
  segment->address = RS_CLOSED;
  pthread_mutex_unlock(&job->segments->lock);
}

static bool any_region(struct rs_job *job, bool (*test)(struct rs_span region, struct rs_span span),
                       struct rs_span span) {
  bool is_found = false;
  pthread_mutex_lock(&job->segments->lock);
  for (unsigned number = RS_SYMMETRIC_SEGMENTS; number < RS_MAX_SEGMENTS && !is_found; number++) {
    const struct rs_segment *segment = rs_segment_numbered(job, job->pe, number);
    is_found = segment && segment->is_region && test(rs_span_of(segment), span);
  }
  pthread_mutex_unlock(&job->segments->lock);
  return is_found;
}

static bool holds(struct rs_span region, struct rs_span span) { return rs_span_holds(region, span.base, span.bytes); }
static bool overlaps(struct rs_span region, struct rs_span span) {
  return rs_ranges_overlap(region.base, region.bytes, span.base, span.bytes);
}

bool rs_regions_hold(struct rs_job *job, const void *pointer, size_t bytes) {
  return any_region(job, holds, (struct rs_span){(char *)pointer, bytes});
}

bool rs_regions_overlap(struct rs_job *job, struct rs_span span) { return any_region(job, overlaps, span); }
