/* The proxy's end of the rings, after more requests than a test has time to post. */
#include "transport/proxy/rings.c" /* NOLINT(bugprone-suspicious-include): the test moves its counters on */

#include "support/bare_job.h"
#include "support/check.h"
#include "transport/net/net.h"
#include "transport/route.h"

enum { SLOTS = 4 };

static struct {
  struct rs_request slots[RS_RINGS * SLOTS];
  char bounce[RS_RINGS * SLOTS * RS_BOUNCE_BYTES];
} pinned;
static struct rs_rings *rings;
static int wakes;

/* Stands in for the proxy. */
static void wake(struct rs_job *unused, int thread) {
  (void)unused;
  wakes++;
  rs_rings_serve(rings, thread);
}

static void post_fence(uint32_t context) {
  struct ring *ring = &rings->ring[RS_RING_OF(context)];
  ring->slots[ring->head % SLOTS] =
      (struct rs_request){.sequence = RS_SEQUENCE(ring->head, RS_POSTED), .code = RS_REQUEST_FENCE, .context = context};
}

/* As if so many had been posted and carried out, with no quiet of the host's between. */
static void serve_many(uint32_t context, uint64_t count) {
  struct ring *ring = &rings->ring[RS_RING_OF(context)];
  ring->head += count - SLOTS;
  ring->tail = (uint32_t)ring->head;
  for (int i = 0; i < SLOTS; i++) {
    post_fence(context);
    CHECK(rs_rings_serve(rings, 0).took_requests);
  }
}

static bool quiet_asks_proxy(uint32_t context) {
  const int before = wakes;
  rs_rings_quiet(rings, context, RS_ALL_PES);
  return wakes > before;
}

int main(void) {
  static struct rs_mailbox mailbox;
  open_bare_job(1);
  rs_nets_create(job);
  rings = rs_rings_open(
      job, &(struct rs_ring_memory){&mailbox, pinned.slots, pinned.bounce, SLOTS, RS_FIRST_USER_CONTEXT + 1},
      &(struct rs_ring_servers){1, &rs_direct_router, &rs_direct_router, wake, NULL});
  const uint32_t quieted[] = {RS_ALL_CONTEXTS, RS_FIRST_USER_CONTEXT};
  for (size_t q = 0; q < RS_LENGTH(quieted); q++) {
    CHECK(!quiet_asks_proxy(quieted[q]));
    post_fence(RS_FIRST_USER_CONTEXT);
    CHECK(quiet_asks_proxy(quieted[q]));
    for (int order = 3; order <= 33; order++) {
      for (int extra = 0; extra <= SLOTS; extra += SLOTS) {
        serve_many(RS_FIRST_USER_CONTEXT, ((uint64_t)1 << order) + (uint64_t)extra);
        CHECK_THAT(quiet_asks_proxy(quieted[q]), "after 2^%d + %d requests", order, extra);
        CHECK(!quiet_asks_proxy(quieted[q]));
      }
    }
  }
  rs_rings_close(rings);
}
