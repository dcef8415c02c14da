/* The calls that change the heap or register memory, on which all PEs must agree. */
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/collectives/collective.h"
#include "host/collectives/exchange.h"
#include "host/collectives/mismatch.h"
#include "host/collectives/zero_sizes.h"
#include "host/memory/directory.h"
#include "host/memory/heap/heap.h"
#include "host/memory/memory.h"
#include "host/memory/registered.h"
#include "host/rma/context.h"
#include "host/rma/debts.h"
#include "transport/copy.h"
#include "transport/local/releases.h"

#define INVALID_ALIGNMENT SIZE_MAX
#define RELEASE_PATIENCE (200 * RS_MILLISECOND)

struct request {
  size_t bytes, alignment;
  const struct rs_block *block; /* to resize, or null */
  bool must_free;               /* as against a reallocation to zero bytes, which can return a block */
};

static void end_for_requests(struct rs_job *job, const struct request *request) {
  struct rs_text arguments = {0};
  rs_text_add(&arguments, " of allocation %llu", (unsigned long long)request->block->number);
  if (!request->must_free) rs_text_add(&arguments, " for %zu bytes", request->bytes);
  /* Offsets are even. */
  rs_end_for_mismatch(rs_world(job), request->block->offset + (request->bytes > 0), arguments.chars);
}

/* The barrier that every heap call needs. It settles on the largest size and alignment that any PE asked for, so that
 * unequal requests leave the heap symmetric, and ends the job if no one change would serve them all.
 * Returns false if the job has failed. */
static bool agree(struct rs_job *job, enum rs_exchange_tag tag, struct request *request) {
  /* A resizing has no alignment, and sharing the word keeps these beside their flag; see rs_line. */
  enum {
    BYTES,
    ALIGNMENT,
    MUST_FREE = ALIGNMENT,
    OFFSET,
    NOT_OFFSET,
    ZERO_SIZES,
    WORDS = ZERO_SIZES + RS_ZERO_SIZE_WORDS
  };
  const size_t offset = request->block ? request->block->offset : 0;
  uint64_t words[WORDS] = {request->bytes, request->block ? request->must_free : request->alignment, offset, ~offset};
  rs_zero_sizes_offer(job, &words[ZERO_SIZES]);
  rs_quiet_default_context(job);
  RS_CHECK(.kind = RS_CHECK_COLLECTIVE, .flags = RS_CHECK_WHOLE_JOB, .pe = RS_ALL_PES);
  rs_exchange_for_heap(job, tag, words, WORDS);
  if (rs_has_failed(job)) return false;
  if (request->block && (words[OFFSET] != ~words[NOT_OFFSET] || (words[MUST_FREE] && words[BYTES]))) {
    end_for_requests(job, request);
    return false;
  }
  rs_zero_sizes_compare(job, &words[ZERO_SIZES]);
  request->bytes = words[BYTES];
  if (!request->block) request->alignment = words[ALIGNMENT];
  return true;
}

/* Declares the world as a group. A failure of the job inside the block is not the call's error. */
#define WITH_WORLD(job, group)                                                \
  RS_CATCH(outcome);                                                          \
  RS_AUTO_FREE int32_t *pes = rs_allocate((size_t)(job)->n_pes, sizeof *pes); \
  const struct rs_group group = rs_team_group(rs_world(job), pes)

static bool has_heap(struct rs_job *job) {
  if (job->heap.base) return true;
  WITH_WORLD(job, world);
  if (rs_memory_add_heap(&world)) rs_heap_add_segment(job, RS_HEAP);
  if (outcome.status) rs_fail(job, RS_NO_PE, "%s", outcome.text);
  return job->heap.base;
}

static char *grow_for(struct rs_job *job, size_t bytes, size_t alignment) {
  WITH_WORLD(job, world);
  const unsigned number = rs_memory_grow(&world, bytes, alignment);
  if (outcome.status) rs_fail(job, RS_NO_PE, "%s", outcome.text);
  if (!number) return NULL;
  const size_t own_alignment = rs_segment_alignment(job, number);
  if (alignment <= own_alignment) return rs_heap_add_segment(job, number), rs_heap_take_first(job, number, bytes);
  if (job->pe == 0)
    rs_warn("an alignment of %zu is more than the heap's own, %s", alignment, rs_text_of_size(own_alignment).chars);
  rs_memory_shrink(job, number);
  return NULL;
}

static char *take(struct rs_job *job, size_t bytes, size_t alignment) {
  if (!has_heap(job)) return NULL;
  char *block = rs_heap_take(job, bytes, alignment);
  return block || !rs_heap_may_grow(job) ? block : grow_for(job, bytes, alignment);
}

/* Collective. Afterwards no PE has an operation under way, so segments can close. Each value becomes the largest. */
static bool come_to_rest(struct rs_job *job, uint64_t *values, size_t count) {
  rs_quiet_all_contexts(job);
  rs_team_maximum(rs_world(job), values, count);
  return !rs_has_failed(job);
}

/* HIP frees nothing while a kernel runs. So while it still owes some PE an earlier release, unused segments stay in the
 * heap, where they can be used again. */
static void give_back(struct rs_job *job, rs_address address) {
  uint64_t is_owed = rs_releases_pending();
  if (!rs_heap_give_back(job, address) || rs_has_failed(job) || !come_to_rest(job, &is_owed, 1) || is_owed) return;
  for (unsigned number = RS_FIXED_SEGMENTS; number < RS_SYMMETRIC_SEGMENTS; number++)
    if (job->memory->sharings[number] && rs_heap_remove_segment(job, number)) rs_memory_shrink(job, number);
  /* The program may want the memory at once. */
  rs_releases_await(RELEASE_PATIENCE);
}

void *roc_shmem_host_allocate(const char *call, rs_job_handle handle, size_t count, size_t size, size_t alignment,
                              bool zeroed) {
  RS_ENTER_JOB(call, handle, NULL);
  struct request request = {.alignment = alignment};
  if (__builtin_mul_overflow(count, size, &request.bytes)) request.bytes = SIZE_MAX;
  if (!request.bytes) {
    rs_zero_sizes_count(job);
    return NULL;
  }
  if (!alignment || alignment & (alignment - 1) || alignment % sizeof(void *)) {
    rs_warn("the alignment is %zu; it must be a power of two and a multiple of %zu", alignment, sizeof(void *));
    request.alignment = INVALID_ALIGNMENT;
  }
  if (!agree(job, zeroed ? RS_TAG_ALLOCATE_ZEROED : RS_TAG_ALLOCATE, &request) ||
      request.alignment == INVALID_ALIGNMENT)
    return NULL;
  char *block = take(job, request.bytes, request.alignment);
  if (block && zeroed) rs_zero(job, block, request.bytes);
  if (block && (zeroed || (job->settings.check && rs_is_default(job) &&
                           rs_checker_mark_fresh((struct rs_span){block, request.bytes}))))
    rs_team_sync(rs_world(job));
  return block;
}

static enum rs_status find_allocation(struct rs_job *job, const void *pointer, struct rs_block *block) {
  if (rs_heap_find_allocation(job, pointer, block))
    rs_owe_collective(rs_world(job), RS_ON_HOST);
  else
    rs_forget_signals(job, block->offset, block->bytes);
  return rs_status();
}

void roc_shmem_host_free(const char *call, rs_job_handle handle, void *block) {
  if (!block || (handle && rs_has_exited(handle))) return;
  RS_ENTER_JOB(call, handle);
  struct rs_block old;
  if (find_allocation(job, block, &old)) return;
  agree(job, RS_TAG_RESIZE, &(struct request){.block = &old, .must_free = true});
  give_back(job, old.offset);
}

void *roc_shmem_host_reallocate(const char *call, rs_job_handle handle, void *block, size_t bytes) {
  if (!block) return roc_shmem_host_allocate(call, handle, 1, bytes, sizeof(void *), false);
  if (!bytes && rs_has_exited(handle)) return NULL;
  RS_ENTER_JOB(call, handle, NULL);
  struct rs_block old;
  if (find_allocation(job, block, &old)) return NULL;
  struct request request = {.bytes = bytes, .block = &old};
  if (!agree(job, RS_TAG_RESIZE, &request)) return NULL;
  if (!request.bytes) {
    give_back(job, old.offset);
    return NULL;
  }
  const bool stays = rs_heap_resize(job, old.offset, request.bytes);
  char *moved = stays ? block : take(job, request.bytes, sizeof(void *));
  if (moved && !stays) {
    rs_copy(job, moved, block, old.bytes);
    give_back(job, old.offset);
    rs_team_sync(rs_world(job));
  }
  return moved;
}

int roc_shmem_host_register(const char *call, rs_job_handle handle, void *buffer, size_t bytes) {
  RS_ENTER_JOB(call, handle, rs_status());
  RS_CHECK(.kind = RS_CHECK_COLLECTIVE, .flags = RS_CHECK_WHOLE_JOB, .pe = RS_ALL_PES);
  rs_exchange_for_heap(job, RS_TAG_REGISTER, &(uint64_t){0}, 1);
  if (rs_has_failed(job) || !has_heap(job)) return rs_has_failed(job) ? RS_ERROR_FAILED : RS_ERROR_MEMORY;
  WITH_WORLD(job, world);
  const enum rs_status status = rs_register(&world, (struct rs_span){buffer, bytes});
  if (outcome.status) rs_fail(job, RS_NO_PE, "%s", outcome.text);
  return (int)(rs_has_failed(job) ? RS_ERROR_FAILED : status);
}

int roc_shmem_host_unregister(const char *call, rs_job_handle handle, void *buffer) {
  if (handle && rs_has_exited(handle)) return RS_OK;
  RS_ENTER_JOB(call, handle, rs_status());
  const unsigned number = rs_registered_number(job, buffer);
  uint64_t numbers[] = {number, ~(uint64_t)number};
  rs_quiet_all_contexts(job);
  RS_CHECK(.kind = RS_CHECK_COLLECTIVE, .flags = RS_CHECK_WHOLE_JOB, .pe = RS_ALL_PES);
  rs_exchange_for_heap(job, RS_TAG_UNREGISTER, numbers, RS_LENGTH(numbers));
  /* Peers may not have heard of the failure yet, so the buffer stays registered until the job ends. */
  if (rs_has_failed(job)) return RS_ERROR_FAILED;
  if (!number) return RS_ERROR_ARGUMENT;
  if (numbers[0] != ~numbers[1]) {
    if (job->pe == 0 || rs_thread.attempt) rs_warn("the PEs name different buffers, so none is unregistered");
    return RS_ERROR_ARGUMENT;
  }
  rs_forget_signals(job, rs_address_in(number, 0), rs_copy_on(job, job->pe, number)->bytes);
  rs_unregister(job, number);
  /* Every PE has taken the buffer out of its directory after this, and so no mapping of it is kept. */
  rs_team_sync(rs_world(job));
  const bool is_owed = rs_releases_pending();
  rs_directory_sweep(job);
  if (!is_owed) rs_releases_await(RELEASE_PATIENCE);
  return (int)rs_job_status(job);
}
