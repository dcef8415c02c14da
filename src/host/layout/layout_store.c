/* Where layouts are kept. Freeing pinned memory waits for running kernels, which may be waiting for this thread, so
 * pinned blocks are reused and never freed. Layouts belong to no job. */
#include <pthread.h>
#include <stdlib.h>

#include "host/layout/layout.h"
#include "transport/local/trail.h"

enum { SLAB_ORDER = 16 };

/* Precedes each layout. */
struct block {
  struct block *next; /* while it is free */
  unsigned order;     /* a pinned block has 2^order bytes; zero for a pageable one */
  bool is_in_graph;
  struct rs_trail users; /* the stream calls that read it */
};

static struct {
  pthread_mutex_t lock;
  struct block *free_blocks[64];
  struct block *retired; /* destroyed, but perhaps still to be read */
} store;

static struct block *block_of(rs_layout_handle layout) { return (struct block *)layout - 1; }

static void push(struct block *block, unsigned order) {
  *block = (struct block){.next = store.free_blocks[order], .order = order};
  store.free_blocks[order] = block;
}

static void reclaim_retired(void) {
  for (struct block **link = &store.retired, *block; (block = *link);) {
    if (!rs_trail_has_ended(&block->users)) {
      link = &block->next;
      continue;
    }
    *link = block->next;
    rs_trail_clear(&block->users);
    push(block, block->order);
  }
}

static struct block *take_pinned(size_t bytes) {
  const unsigned order = 64 - (unsigned)__builtin_clzll(bytes - 1);
  pthread_mutex_lock(&store.lock);
  reclaim_retired();
  if (!store.free_blocks[order]) {
    const size_t slab_bytes = (size_t)1 << rs_max(order, SLAB_ORDER);
    char *slab;
    /* The program may not have chosen its GPU yet, so this selects none. Portable memory serves them all. */
    RS_ON_DEVICE(-1);
    RS_HIP(hipHostMalloc((void **)&slab, slab_bytes, hipHostMallocPortable | hipHostMallocMapped));
    for (size_t used = 0; used < slab_bytes; used += (size_t)1 << order) push((struct block *)(slab + used), order);
  }
  struct block *block = store.free_blocks[order];
  store.free_blocks[order] = block->next;
  pthread_mutex_unlock(&store.lock);
  return block;
}

rs_layout_handle rs_layout_store(const struct rs_layout *head, const struct rs_node *nodes) {
  const size_t bytes = sizeof(struct block) + sizeof *head + head->nodes * sizeof *nodes;
  struct block *block = rs_gpu_count() ? take_pinned(bytes) : rs_allocate(1, bytes);
  struct rs_layout *layout = (struct rs_layout *)(block + 1);
  *layout = *head;
  memcpy(layout + 1, nodes, head->nodes * sizeof *nodes);
  return layout;
}

void rs_layout_release(rs_layout_handle layout) {
  if (rs_layout_is_element(layout)) return;
  struct block *block = block_of(layout);
  if (!block->order) {
    free(block);
    return;
  }
  /* A graph may be launched at any time. */
  if (block->is_in_graph) return;
  pthread_mutex_lock(&store.lock);
  block->next = store.retired;
  store.retired = block;
  pthread_mutex_unlock(&store.lock);
}

void rs_layout_note_use(rs_layout_handle layout, void *stream) {
  if (!rs_layout_is_element(layout) && !rs_trail_extend(&block_of(layout)->users, stream))
    block_of(layout)->is_in_graph = true;
}
