#include "host/memory/symmetric.h"

#include <string.h>

#include "host/hooks.h"
#include "host/memory/memory.h"
#include "transport/atomics.h"
#include "transport/local/gpu.h"

int rs_symmetric_next_number(struct rs_job *job) {
  for (unsigned number = RS_FIXED_SEGMENTS; number < RS_SYMMETRIC_SEGMENTS; number++)
    if (!rs_copy_on(job, job->pe, number)) return (int)number;
  rs_warn("a job may have %d registered buffers and further heap segments between them; unregister or free some",
          RS_SYMMETRIC_SEGMENTS - RS_FIXED_SEGMENTS);
  return -1;
}

/* A thread may be looking at the entry for a segment that had this number before; see rs_fast_target. */
static void enter_in_fast_path(struct rs_job *job, unsigned number, struct rs_span span) {
  struct rs_fast_segment **entry = &job->fast_path.segments[number];
  if (!*entry) *entry = rs_job_allocate(job, 1, sizeof **entry + (size_t)job->n_pes * sizeof(char *));
  const struct rs_segment *own = rs_copy_on(job, job->pe, number);
  const bool is_behind_bar = own && own->is_on_gpu && !job->gpu->is_coherent;
  for (int pe = 0; pe < job->n_pes; pe++)
    (*entry)->peers[pe] = is_behind_bar ? NULL : rs_resolve_peer(job, pe, rs_address_in(number, 0));
  (*entry)->has_atomics = !(own && own->word_problem) && (!rs_is_like_heap(job, rs_address_in(number, 0)) ||
                                                          rs_agent_for(job, RS_DOMAIN_PROGRAM) == RS_AGENT_CALLER);
  (*entry)->base = (uintptr_t)span.base;
  (*entry)->bytes = span.bytes;
}

void rs_fast_path_prepare(struct rs_job *job) {
  job->fast_path.segments = rs_job_allocate(job, RS_SYMMETRIC_SEGMENTS, sizeof(struct rs_fast_segment *));
  enter_in_fast_path(job, RS_GLOBALS, job->globals);
  enter_in_fast_path(job, RS_HEAP, job->heap);
  for (size_t i = 0; i < RS_LENGTH(job->fast_guesses); i++) job->fast_guesses[i] = job->fast_path.segments[RS_HEAP];
}

void rs_symmetric_list(struct rs_job *job, unsigned number) {
  struct rs_segments *segments = job->segments;
  for (int pe = 0; pe < job->n_pes; pe++) {
    struct rs_segment *copy = rs_copy_on(job, pe, number);
    if (pe == job->pe || (copy->base && !copy->for_cpu))
      rs_ranges_add(pe == job->pe ? &segments->symmetric : &segments->unreached, rs_span_of(copy), copy);
  }
  if (rs_is_default(job) && number != RS_HEAP)
    enter_in_fast_path(job, number, rs_span_of(rs_copy_on(job, job->pe, number)));
}

static enum rs_status meet_with(const struct rs_group *group, bool is_shown, bool *are_all) {
  RS_GATHER(group, bool, are_shown, &is_shown);
  *are_all = !memchr(are_shown, false, (size_t)group->size);
  return RS_OK;
}

bool rs_symmetric_publish(const struct rs_group *group, unsigned number) {
  struct rs_job *job = group->job;
  bool is_shown, are_all = false;
  {
    RS_CATCH(outcome);
    pthread_mutex_lock(&job->memory->listing);
    job->memory->unconfirmed = number;
    rs_symmetric_list(job, number);
    if (!(is_shown = !job->hooks->publish_segment(job, number))) rs_warn("%s", outcome.text);
    pthread_mutex_unlock(&job->memory->listing);
  }
  meet_with(group, is_shown, &are_all);
  if (!are_all) rs_symmetric_withdraw(job, number);
  pthread_mutex_lock(&job->memory->listing);
  job->memory->unconfirmed = 0;
  if (are_all && number) job->hooks->confirm_segment(job);
  pthread_mutex_unlock(&job->memory->listing);
  return are_all;
}

void rs_symmetric_withdraw(struct rs_job *job, unsigned number) {
  pthread_mutex_lock(&job->memory->listing);
  if (rs_is_default(job)) job->fast_path.segments[number]->bytes = 0;
  for (int pe = 0; pe < job->n_pes; pe++)
    rs_ranges_remove(pe == job->pe ? &job->segments->symmetric : &job->segments->unreached,
                     rs_copy_on(job, pe, number));
  job->hooks->withdraw_segment(job, number);
  pthread_mutex_unlock(&job->memory->listing);
}
