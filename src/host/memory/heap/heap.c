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

void rs_heap_open(struct rs_job *job) { RS_JOB_NEW(job, job->allocations); }

void rs_heap_close(struct rs_job *job) { rs_allocator_close(&job->allocations->allocator); }

static void begin_change(struct rs_job *job) {
  pthread_mutex_lock(&job->allocations->lock);
  /* The job may have got its heap since the last change. */
  job->allocations->allocator.bytes = job->heap.bytes;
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

static size_t offset_of(struct rs_job *job, const void *pointer) {
  return (uintptr_t)pointer - (uintptr_t)job->heap.base;
}

/* Its number is zero if there is none. */
static struct rs_block block_at(struct rs_job *job, const void *pointer) {
  pthread_mutex_lock(&job->allocations->lock);
  const struct rs_block *found = rs_allocator_find(&job->allocations->allocator, offset_of(job, pointer));
  const struct rs_block block = found ? *found : (struct rs_block){0};
  pthread_mutex_unlock(&job->allocations->lock);
  return block;
}

struct rs_text rs_describe_address(struct rs_job *job, const void *pointer) {
  struct rs_text text = {0};
  const struct rs_block block = block_at(job, pointer);
  if (block.number)
    rs_text_add(&text, "allocation %llu + %zu", (unsigned long long)block.number,
                offset_of(job, pointer) - block.offset);
  else if (rs_span_holds(job->heap, pointer, 1))
    rs_text_add(&text, "unallocated heap + %zu", offset_of(job, pointer));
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
  if (rs_span_holds((struct rs_span){job->heap.base + block.offset, block.bytes}, pointer, bytes)) return RS_OK;
  return rs_set_error(RS_ERROR_RANGE, "%zu bytes at %s overrun that allocation of %zu bytes", bytes,
                      rs_describe_address(job, pointer).chars, block.bytes);
}

enum rs_status rs_heap_find_allocation(struct rs_job *job, const void *pointer, struct rs_block *block) {
  *block = block_at(job, pointer);
  if (!rs_span_holds(job->heap, pointer, 1)) {
    RS_TRY(rs_refuse_foreign_address(pointer, "give it back to that job"));
    return rs_set_error(RS_ERROR_ARGUMENT, "%p is not in the symmetric heap", pointer);
  }
  if (!block->number)
    return rs_set_error(RS_ERROR_STALE, "%p is not allocated: a double free, or a stray pointer", pointer);
  if (block->offset == offset_of(job, pointer)) return RS_OK;
  return rs_set_error(RS_ERROR_ARGUMENT, "%p is %s, not the start of one", pointer,
                      rs_describe_address(job, pointer).chars);
}

char *rs_heap_take(struct rs_job *job, size_t bytes, size_t alignment) {
  size_t offset, room, largest;
  if (alignment > job->memory->heap_alignment) {
    if (job->pe == 0)
      rs_warn("an alignment of %zu is more than the heap's own, %s", alignment,
              rs_text_of_size(job->memory->heap_alignment).chars);
    return NULL;
  }
  begin_change(job);
  const bool fits = rs_allocator_take(&job->allocations->allocator, bytes, alignment, &offset);
  if (!fits) rs_allocator_room(&job->allocations->allocator, &room, &largest);
  end_change(job);
  if (fits) return job->heap.base + offset;
  if (job->pe == 0)
    rs_warn(
        "%s does not fit the heap (%s, %s free, %s in one piece); raise SHMEM_SYMMETRIC_SIZE or ROC_SHMEM_HEAP_SIZE",
        rs_text_of_size(bytes).chars, rs_text_of_size(job->heap.bytes).chars, rs_text_of_size(room).chars,
        rs_text_of_size(largest).chars);
  return NULL;
}

void rs_heap_give_back(struct rs_job *job, size_t offset) {
  begin_change(job);
  rs_allocator_give_back(&job->allocations->allocator, offset);
  end_change(job);
}

bool rs_heap_resize(struct rs_job *job, size_t offset, size_t bytes) {
  begin_change(job);
  const bool stays = rs_allocator_resize(&job->allocations->allocator, offset, bytes);
  end_change(job);
  return stays;
}
