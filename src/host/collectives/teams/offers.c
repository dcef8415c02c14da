#include "host/collectives/teams/offers.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/failure.h"
#include "host/memory/slots.h"
#include "transport/net/wait.h"
#include "transport/route.h"

/* An offer is a digest of the meeting above the sender's slot plus one. */
enum { SLOT_BITS = 16 };
struct offer {
  int pe;
  uint64_t content;
};

/* Those that have been taken out of the mailboxes, perhaps for another thread's meeting. */
static struct {
  pthread_mutex_t lock;
  struct offer *items;
  size_t count, capacity;
} offers = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t digest_of(const struct rs_member *members, int size, uint64_t purpose) {
  uint64_t hash = 0;
  for (int i = 0; i <= size; i++) {
    hash = (hash ^ (i < size ? (uint64_t)members[i].pe : purpose)) * 0x9e3779b97f4a7c15u + 1;
    hash ^= hash >> 29;
  }
  return hash >> SLOT_BITS | 1;
}

static void describe_member(const void *pe, struct rs_text *text) {
  rs_text_add(text, "PE %d to arrive at the making of this team or active set", *(const int *)pe);
}

/* Empties the PE's mailbox, and returns the low bits of its offer if that has come; else -1. A digest of zero only
 * empties the mailbox. */
static int collect_offer(int pe, uint64_t wanted) {
  struct rs_control_header *header = (struct rs_control_header *)rs_segments[RS_CONTROL].base;
  int slot = -1;
  pthread_mutex_lock(&offers.lock);
  const uint64_t content = __atomic_exchange_n(&header->boxes[pe].offer, 0, __ATOMIC_ACQ_REL);
  if (content) {
    offers.items = rs_grow(offers.items, &offers.capacity, offers.count + 1, sizeof *offers.items);
    offers.items[offers.count++] = (struct offer){pe, content};
  }
  for (size_t i = 0; i < offers.count && slot < 0; i++) {
    if (offers.items[i].pe != pe || offers.items[i].content >> SLOT_BITS != wanted) continue;
    slot = (uint16_t)offers.items[i].content;
    /* The same PEs may meet twice in a row. */
    memmove(&offers.items[i], &offers.items[i + 1], (--offers.count - i) * sizeof *offers.items);
  }
  pthread_mutex_unlock(&offers.lock);
  return slot;
}

static void post_offer(int pe, uint64_t content) {
  const rs_address mailbox = rs_address_in(
      RS_CONTROL, offsetof(struct rs_control_header, boxes[0].offer) + (size_t)rs_job.pe * sizeof(struct rs_peer_box));
  for (struct rs_wait wait = {.describe = describe_member, .subject = &pe}; !rs_has_failed(); rs_wait_pause(&wait)) {
    uint64_t unread = 0;
    rs_counter counter = 0;
    rs_route_atomic(&rs_library_route,
                    &(struct rs_atomic){pe, mailbox, RS_ATOMIC_COMPARE_SWAP, 8, content, 0, &unread, false}, &counter);
    rs_wait_for_counter(&counter, describe_member, &pe);
    if (!unread) return;
    /* The PE may be stuck here too, behind an offer of another thread's. */
    collect_offer(pe, 0);
  }
}

bool rs_exchange_slots(struct rs_member *members, int size, uint64_t purpose, int slot) {
  const uint64_t digest = digest_of(members, size, purpose);
  for (int i = 0; i < size; i++) post_offer(members[i].pe, digest << SLOT_BITS | (uint64_t)(slot + 1));
  for (int i = 0; i < size; i++) {
    struct rs_wait wait = {.describe = describe_member, .subject = &members[i].pe};
    while ((members[i].slot = collect_offer(members[i].pe, digest)) < 0)
      if (!rs_wait_pause(&wait)) return false;
    members[i].slot--;
  }
  return true;
}

void rs_offers_close(void) {
  free(offers.items);
  offers.items = NULL;
  offers.count = offers.capacity = 0;
}
