#include "host/collectives/teams/offers.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/failure.h"
#include "common/hash.h"
#include "host/memory/control.h"
#include "transport/net/wait.h"
#include "transport/route.h"

/* An offer is a digest of the meeting above the sender's index plus one. */
enum { INDEX_BITS = 16 };
struct offer {
  int pe;
  uint64_t content;
};

/* Those that have been taken out of the mailboxes, perhaps for another thread's meeting. */
struct rs_offers {
  pthread_mutex_t lock;
  struct offer *items;
  size_t count, capacity;
};

void rs_offers_open(struct rs_job *job) { RS_JOB_NEW(job, job->offers); }

static uint64_t digest_of(const struct rs_member *members, int size, uint64_t purpose) {
  uint64_t hash = purpose;
  for (int i = 0; i < size; i++) hash = rs_hash(hash, &members[i].pe, sizeof members[i].pe);
  return hash >> INDEX_BITS | 1;
}

static void describe_member(const void *pe, struct rs_text *text) {
  rs_text_add(text, "PE %d to arrive at the making of this team or active set", *(const int *)pe);
}

/* Empties the PE's mailbox, and returns the low bits of its offer if that has come; else -1. A digest of zero only
 * empties the mailbox. */
static int collect_offer(struct rs_job *job, int pe, uint64_t wanted) {
  struct rs_control_header *header = job->control->header;
  int index = -1;
  pthread_mutex_lock(&job->offers->lock);
  const uint64_t content = __atomic_exchange_n(&header->boxes[pe].offer, 0, __ATOMIC_ACQ_REL);
  if (content) {
    job->offers->items =
        rs_grow(job->offers->items, &job->offers->capacity, job->offers->count + 1, sizeof *job->offers->items);
    job->offers->items[job->offers->count++] = (struct offer){pe, content};
  }
  for (size_t i = 0; i < job->offers->count && index < 0; i++) {
    if (job->offers->items[i].pe != pe || job->offers->items[i].content >> INDEX_BITS != wanted) continue;
    index = (uint16_t)job->offers->items[i].content;
    /* The same PEs may meet twice in a row. */
    memmove(&job->offers->items[i], &job->offers->items[i + 1],
            (--job->offers->count - i) * sizeof *job->offers->items);
  }
  pthread_mutex_unlock(&job->offers->lock);
  return index;
}

static void post_offer(struct rs_job *job, int pe, uint64_t content) {
  const rs_address mailbox = rs_address_in(
      RS_CONTROL, offsetof(struct rs_control_header, boxes[0].offer) + (size_t)job->pe * sizeof(struct rs_peer_box));
  for (struct rs_wait wait = {.job = job, .describe = describe_member, .subject = &pe}; !rs_has_failed(job);
       rs_wait_pause(&wait)) {
    uint64_t unread = 0;
    rs_counter counter = 0;
    rs_route_atomic(job->library_route,
                    &(struct rs_atomic){pe, mailbox, RS_ATOMIC_COMPARE_SWAP, 8, content, 0, &unread, false}, &counter);
    rs_wait_for_counter(job, &counter, describe_member, &pe);
    if (!unread) return;
    /* The PE may be stuck here too, behind an offer of another thread's. */
    collect_offer(job, pe, 0);
  }
}

bool rs_exchange_indices(struct rs_job *job, struct rs_member *members, int size, uint64_t purpose, int index) {
  const uint64_t digest = digest_of(members, size, purpose);
  for (int i = 0; i < size; i++) post_offer(job, members[i].pe, digest << INDEX_BITS | (uint64_t)(index + 1));
  for (int i = 0; i < size; i++) {
    struct rs_wait wait = {.job = job, .describe = describe_member, .subject = &members[i].pe};
    while ((members[i].index = collect_offer(job, members[i].pe, digest)) < 0)
      if (!rs_wait_pause(&wait)) return false;
    members[i].index--;
  }
  return true;
}

void rs_offers_close(struct rs_job *job) { free(job->offers->items); }
