/* Follows allocations of zero bytes. The standard makes them local calls, so they often put PEs out of step. */
#ifndef RS_ZERO_SIZES_H
#define RS_ZERO_SIZES_H

#include "common/job.h"

/* Names are copied, since a caller's may be in a library that is then unloaded. */
struct rs_call_name {
  char chars[64];
};

struct rs_zero_sizes {
  uint32_t count; /* since the last collective heap call */
  struct rs_call_name latest;
  struct rs_call_name unmatched; /* the latest that some PE lacked at an earlier heap call, if any */
};

struct rs_call_name rs_current_call(void);
struct rs_zero_sizes rs_zero_sizes_own(struct rs_job *job);
void rs_zero_sizes_blame(int pe, const struct rs_call_name *call, struct rs_text *text);
/* For a PE that has found by itself that one PE is in a heap call and another is finalizing. */
void rs_end_for_unmatched_heap_call(struct rs_job *job, bool is_finalizing);

void rs_zero_sizes_open(struct rs_job *job);
/* Counts the current call, which has asked for no bytes. */
void rs_zero_sizes_count(struct rs_job *job);
/* At each collective heap call, the first fills these words, and the second takes their maxima over the PEs. */
enum { RS_ZERO_SIZE_WORDS = 2 };
void rs_zero_sizes_offer(struct rs_job *job, uint64_t *words);
void rs_zero_sizes_compare(struct rs_job *job, const uint64_t *maxima);

#endif
