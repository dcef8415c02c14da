/* The calls that change the heap, on which all PEs must agree. */
#include "host/call.h"
#include "host/checker/checker.h"
#include "host/collectives/collective.h"
#include "host/collectives/exchange.h"
#include "host/collectives/mismatch.h"
#include "host/collectives/zero_sizes.h"
#include "host/memory/heap/grace.h"
#include "host/memory/heap/heap.h"
#include "host/rma/context.h"
#include "host/rma/debts.h"
#include "transport/copy.h"

#define INVALID_ALIGNMENT SIZE_MAX

struct request {
  size_t bytes, alignment;
  const void *block; /* to resize, or null */
  bool must_free;    /* as against a reallocation to zero bytes, which can return a block */
};

static void end_for_requests(const struct request *request) {
  struct rs_text arguments = {0};
  rs_text_add(&arguments, " of allocation %llu", (unsigned long long)rs_heap_allocation_at(request->block).number);
  if (!request->must_free) rs_text_add(&arguments, " for %zu bytes", request->bytes);
  /* Offsets are even. */
  rs_end_for_mismatch(rs_world(), rs_heap_allocation_at(request->block).offset + (request->bytes > 0), arguments.chars);
}

/* The barrier that every heap call needs. It settles on the largest size and alignment that any PE asked for, so that
 * unequal requests leave the heap symmetric, and ends the job if no one change would serve them all.
 * Returns false if the job has failed. */
static bool agree(enum rs_exchange_tag tag, struct request *request) {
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
  const size_t offset = request->block ? rs_heap_allocation_at(request->block).offset : 0;
  uint64_t words[WORDS] = {request->bytes, request->block ? request->must_free : request->alignment, offset, ~offset};
  rs_zero_sizes_offer(&words[ZERO_SIZES]);
  rs_quiet_default_context();
  RS_CHECK(.kind = RS_CHECK_COLLECTIVE, .flags = RS_CHECK_WHOLE_JOB, .pe = RS_ALL_PES);
  rs_exchange_for_heap(tag, words, WORDS);
  if (rs_has_failed()) return false;
  if (request->block && (words[OFFSET] != ~words[NOT_OFFSET] || (words[MUST_FREE] && words[BYTES]))) {
    end_for_requests(request);
    return false;
  }
  rs_zero_sizes_compare(&words[ZERO_SIZES]);
  request->bytes = words[BYTES];
  if (!request->block) request->alignment = words[ALIGNMENT];
  return true;
}

void *roc_shmem_host_allocate(const char *call, size_t count, size_t size, size_t alignment, bool zeroed) {
  RS_ENTER(call);
  struct request request = {.alignment = alignment};
  if (__builtin_mul_overflow(count, size, &request.bytes)) request.bytes = SIZE_MAX;
  if (!request.bytes) {
    rs_zero_sizes_count();
    return NULL;
  }
  if (!alignment || alignment & (alignment - 1) || alignment % sizeof(void *)) {
    rs_warn("the alignment is %zu; it must be a power of two and a multiple of %zu", alignment, sizeof(void *));
    request.alignment = INVALID_ALIGNMENT;
  }
  if (!agree(zeroed ? RS_TAG_ALLOCATE_ZEROED : RS_TAG_ALLOCATE, &request) || request.alignment == INVALID_ALIGNMENT)
    return NULL;
  char *block = rs_heap_take(request.bytes, request.alignment);
  if (block && zeroed) {
    rs_zero(block, request.bytes);
    rs_team_sync(rs_world());
  } else if (block) {
    rs_grace_begin();
  }
  return block;
}

void roc_shmem_host_free(const char *call, void *block) {
  if (!block || rs_has_exited()) return;
  RS_ENTER(call);
  rs_may_owe_collective(rs_world(), RS_ON_HOST);
  const size_t offset = rs_heap_allocation_at(block).offset;
  agree(RS_TAG_RESIZE, &(struct request){.block = block, .must_free = true});
  rs_heap_give_back(offset);
}

void *roc_shmem_host_reallocate(const char *call, void *block, size_t bytes) {
  if (!block) return roc_shmem_host_allocate(call, 1, bytes, sizeof(void *), false);
  if (!bytes && rs_has_exited()) return NULL;
  RS_ENTER(call);
  rs_may_owe_collective(rs_world(), RS_ON_HOST);
  const struct rs_block old = rs_heap_allocation_at(block);
  struct request request = {.bytes = bytes, .block = block};
  if (!agree(RS_TAG_RESIZE, &request)) return NULL;
  if (!request.bytes) {
    rs_heap_give_back(old.offset);
    return NULL;
  }
  const bool stays = rs_heap_resize(old.offset, request.bytes);
  char *moved = stays ? block : rs_heap_take(request.bytes, sizeof(void *));
  if (moved && !stays) {
    rs_copy(moved, block, old.bytes);
    rs_heap_give_back(old.offset);
    rs_team_sync(rs_world());
  }
  return moved;
}
