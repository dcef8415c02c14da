#include "host/memory/heap/heap.h"

#include <pthread.h>

#include "host/jobs.h"
#include "host/memory/heap/allocator.h"
#include "host/memory/heap/block_index.h"
#include "host/memory/memory.h"

struct rs_allocations {
  /* Allocation is collective and so never concurrent, but checks and reports come from any thread. */
  pthread_mutex_t lock;
  struct rs_allocator allocator;
};

void rs_heap_open(struct rs_job *job) {
  RS_JOB_NEW(job, job->allocations);
  if (job->heap.base) rs_heap_add_segment(job, RS_HEAP);
}

void rs_heap_close(struct rs_job *job) { rs_allocator_close(&job->allocations->allocator); }

static void begin_change(struct rs_job *job) {
  pthread_mutex_lock(&job->allocations->lock);
  rs_block_index_begin_change(&job->allocations->allocator.blocks);
}

static void end_change(struct rs_job *job) {
  rs_block_index_end_change(&job->allocations->allocator.blocks);
  pthread_mutex_unlock(&job->allocations->lock);
}

void rs_heap_keep_index(struct rs_job *job, struct rs_block_index *place) {
  pthread_mutex_lock(&job->allocations->lock);
  rs_block_index_keep(place, &job->allocations->allocator.blocks);
  pthread_mutex_unlock(&job->allocations->lock);
}

static bool is_in_heap(struct rs_job *job, const void *pointer) {
  const struct rs_segment *segment = rs_symmetric_holding(job, pointer);
  return segment && !segment->is_registered;
}

/* One that is in no block if the pointer is not symmetric. */
static rs_address address_of(struct rs_job *job, const void *pointer) {
  const struct rs_segment *segment = rs_symmetric_holding(job, pointer);
  return segment ? rs_address_of_pointer(segment, pointer) : RS_STRAY;
}

static size_t bytes_of(struct rs_job *job, unsigned number) {
  return number == RS_HEAP ? job->heap.bytes : rs_copy_on(job, job->pe, number)->bytes;
}

/* Its number is zero if there is none. */
static struct rs_block block_at(struct rs_job *job, const void *pointer) {
  pthread_mutex_lock(&job->allocations->lock);
  const struct rs_block *found = rs_allocator_find(&job->allocations->allocator, address_of(job, pointer));
  const struct rs_block block = found ? *found : (struct rs_block){0};
  pthread_mutex_unlock(&job->allocations->lock);
  return block;
}

struct rs_text rs_describe_address(struct rs_job *job, const void *pointer) {
  struct rs_text text = {0};
  const struct rs_block block = block_at(job, pointer);
  if (block.number)
    rs_text_add(&text, "allocation %llu + %zu", (unsigned long long)block.number,
                address_of(job, pointer) - block.offset);
  else if (rs_symmetric_holding(job, pointer))
    rs_text_add(&text, "%s + %zu", is_in_heap(job, pointer) ? "unallocated heap" : "a registered buffer",
                (size_t)rs_offset_of(address_of(job, pointer)));
  else if (rs_span_holds(job->globals, pointer, 1))
    rs_text_add(&text, "globals + %zu", (size_t)((const char *)pointer - job->globals.base));
  else
    rs_text_add(&text, "%p", pointer);
  return text;
}

enum rs_status rs_heap_check_access(struct rs_job *job, const void *pointer, size_t bytes) {
  const struct rs_block block = block_at(job, pointer);
  if (!block.number)
    return rs_set_error(RS_ERROR_STALE, "%p is in no live allocation: a use after free, or a stray pointer", pointer);
  if (rs_span_holds((struct rs_span){rs_resolve_for_hip(job, job->pe, block.offset), block.bytes}, pointer, bytes))
    return RS_OK;
  return rs_set_error(RS_ERROR_RANGE, "%zu bytes at %s overrun that allocation of %zu bytes", bytes,
                      rs_describe_address(job, pointer).chars, block.bytes);
}

enum rs_status rs_heap_find_allocation(struct rs_job *job, const void *pointer, struct rs_block *block) {
  *block = block_at(job, pointer);
  if (!is_in_heap(job, pointer)) {
    if (rs_symmetric_holding(job, pointer))
      return rs_set_error(RS_ERROR_ARGUMENT, "%p is in a registered buffer, not in the heap; unregister it", pointer);
    RS_TRY(rs_refuse_foreign_address(pointer, "give it back to that job"));
    return rs_set_error(RS_ERROR_ARGUMENT, "%p is not in the symmetric heap", pointer);
  }
  if (!block->number)
    return rs_set_error(RS_ERROR_STALE, "%p is not allocated: a double free, or a stray pointer", pointer);
  if (block->offset == address_of(job, pointer)) return RS_OK;
  return rs_set_error(RS_ERROR_ARGUMENT, "%p is %s, not the start of one", pointer,
                      rs_describe_address(job, pointer).chars);
}

void rs_heap_add_segment(struct rs_job *job, unsigned number) {
  begin_change(job);
  rs_allocator_add(&job->allocations->allocator, rs_address_in(number, 0), bytes_of(job, number));
  end_change(job);
}

static bool is_unused(struct rs_job *job, unsigned number) {
  return rs_allocator_is_unused(&job->allocations->allocator, rs_address_in(number, 0), bytes_of(job, number));
}

bool rs_heap_remove_segment(struct rs_job *job, unsigned number) {
  begin_change(job);
  const bool is_removed = is_unused(job, number);
  if (is_removed) rs_allocator_remove(&job->allocations->allocator, rs_address_in(number, 0), bytes_of(job, number));
  end_change(job);
  return is_removed;
}

char *rs_heap_take_first(struct rs_job *job, unsigned number, size_t bytes) {
  begin_change(job);
  rs_allocator_take(&job->allocations->allocator, rs_address_in(number, 0), bytes);
  end_change(job);
  return rs_copy_on(job, job->pe, number)->base;
}

char *rs_heap_take(struct rs_job *job, size_t bytes, size_t alignment) {
  struct rs_allocator *allocator = &job->allocations->allocator;
  size_t address, room, largest;
  begin_change(job);
  const bool has_room = rs_allocator_find_room(allocator, bytes, alignment, &address);
  const bool fits =
      has_room && (alignment <= RS_BLOCK_ALIGNMENT || alignment <= rs_segment_alignment(job, rs_segment_of(address)));
  if (fits)
    rs_allocator_take(allocator, address, bytes);
  else
    rs_allocator_room(allocator, &room, &largest);
  end_change(job);
  if (fits) return rs_resolve_for_hip(job, job->pe, address);
  if (job->pe != 0 || rs_heap_may_grow(job)) return NULL;
  if (alignment > rs_segment_alignment(job, RS_HEAP))
    rs_warn("an alignment of %zu is more than the heap's own, %s", alignment,
            rs_text_of_size(rs_segment_alignment(job, RS_HEAP)).chars);
  else
    rs_warn(
        "%s does not fit the heap (%s, %s free, %s in one piece); raise SHMEM_SYMMETRIC_SIZE or ROC_SHMEM_HEAP_SIZE, "
        "or unset them",
        rs_text_of_size(bytes).chars, rs_text_of_size(job->heap.bytes).chars, rs_text_of_size(room).chars,
        rs_text_of_size(largest).chars);
  return NULL;
}

bool rs_heap_give_back(struct rs_job *job, size_t address) {
  begin_change(job);
  rs_allocator_give_back(&job->allocations->allocator, address);
  const bool has_emptied = rs_segment_of(address) != RS_HEAP && is_unused(job, rs_segment_of(address));
  end_change(job);
  return has_emptied;
}

bool rs_heap_resize(struct rs_job *job, size_t address, size_t bytes) {
  begin_change(job);
  const bool stays = rs_allocator_resize(&job->allocations->allocator, address, bytes);
  end_change(job);
  return stays;
}
