/* A growing first-in, first-out queue of equal-sized items. All zeros is an empty queue. */
#ifndef RS_QUEUE_H
#define RS_QUEUE_H

#include <string.h>

#include "common/message.h"

struct rs_queue {
  char *items;
  size_t first, count, capacity;
};

static inline void *rs_queue_at(const struct rs_queue *queue, size_t index, size_t size) {
  return index < queue->count ? queue->items + (queue->first + index) * size : NULL;
}

/* Returns the new last item, unset. Earlier pointers into the queue go stale. */
static inline void *rs_queue_push(struct rs_queue *queue, size_t size) {
  if (queue->first > queue->count && queue->first + queue->count == queue->capacity) {
    memcpy(queue->items, queue->items + queue->first * size, queue->count * size);
    queue->first = 0;
  }
  queue->items = rs_grow(queue->items, &queue->capacity, queue->first + queue->count + 1, size);
  return queue->items + (queue->first + queue->count++) * size;
}

static inline void rs_queue_pop(struct rs_queue *queue) { queue->first = --queue->count ? queue->first + 1 : 0; }

#define RS_QUEUE_AT(queue, index, type) ((type *)rs_queue_at(queue, index, sizeof(type)))
#define RS_QUEUE_PUSH(queue, type) ((type *)rs_queue_push(queue, sizeof(type)))

#endif
