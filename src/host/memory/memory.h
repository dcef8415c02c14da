/* Makes the segments that every PE of a job has: the fixed ones, and those by which its heap grows. */
#ifndef RS_MEMORY_H
#define RS_MEMORY_H

#include "host/memory/sharing.h"

struct rs_memory {
  struct rs_sharing *sharings[RS_SYMMETRIC_SEGMENTS]; /* null for a registered buffer, and for no segment */
  struct rs_text problem;                             /* why this PE became a node of its own, if it did */
  pthread_mutex_t listing; /* for changes to the lists of symmetric segments, and for readying the GPU */
  uint64_t rows_written;
  /* A new segment that peers may have no row for yet, or zero. It has no key, so collectives do not offer it to them.
   */
  unsigned unconfirmed;
  atomic_size_t heap_bytes;                       /* in all its segments */
  atomic_bool has_given_base, has_warned_of_base; /* see rs_memory_note_pointer */
};

static inline bool rs_heap_may_grow(const struct rs_job *job) { return job->settings.heap_size < 0; }
/* The size of the heap's first segment. */
size_t rs_first_segment_bytes(const struct rs_job *job);

/* Collective, at init. It settles the nodes and the agents of atomics. Only the default job gets its heap now. */
enum rs_status rs_memory_open(struct rs_job *job, bool is_for_binding);
/* Collective, after that. Opens the network if some of that memory is out of a PE's reach. */
enum rs_status rs_memory_open_network(struct rs_job *job);
/* Collective over the whole job. Gives it its heap; or returns false on every PE, of which one has said why. */
bool rs_memory_add_heap(const struct rs_group *group);
/* The same for a further segment, with room for a block. Returns its number, or zero. */
unsigned rs_memory_grow(const struct rs_group *group, size_t bytes, size_t alignment);
/* Gives a further segment back. No PE may be using it any more. */
void rs_memory_shrink(struct rs_job *job, unsigned number);
/* The largest power of two that divides the start of every PE's copy of a segment of the heap. */
size_t rs_segment_alignment(const struct rs_job *job, unsigned number);
/* For when the program gets the address of a peer's copy of that pointer. */
void rs_memory_note_pointer(struct rs_job *job, const void *pointer);
void rs_memory_close(struct rs_job *job);

#endif
