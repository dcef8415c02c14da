/* The ring from kernels to the proxy: submit() in src/device/core/ring.hpp, and src/transport/proxy/rings.c.
 *
 * Each request is carried out once and whole, each answer reaches the one who asked, and nobody waits for ever. Tickets
 * wrap during the run. Memory is sequentially consistent, so a missing release shows as steps in the wrong order.
 *
 * Variants that must fail:
 *   NO_ROOM_CHECK   a kernel does not wait for its slot to be free
 *   PUBLISH_FIRST   the sequence word is written before the request
 *   NO_COLLECT      the proxy frees a slot before its answer has been read
 *   PASS_OVER       the proxy goes past a request for which the network has no room
 */
#define SLOTS 2
#define WAVES 3
#define REQUESTS 4
#define TICKETS 16
#define FIRST_TICKET (TICKETS - 2)

#define POSTED 1
#define ANSWERED 2
#define COLLECTED 3
#define SEQUENCE(ticket, stage) ((ticket) * 4 + (stage))
#define SLOT(ticket) ((ticket) % SLOTS)
#define NEXT(ticket) (((ticket) + 1) % TICKETS)
#define DISTANCE(to, from) (((to) + TICKETS - (from)) % TICKETS)
#define HAS_REACHED(word, mark) (((word) + 4 * TICKETS - (mark)) % (4 * TICKETS) < 2 * TICKETS)
#define REQUEST_OF(ticket) ((ticket) + 100)
#define ANSWER_TO(ticket) ((ticket) + 200)

byte sequence[SLOTS] = SEQUENCE(FIRST_TICKET - 1, COLLECTED), payload[SLOTS];
bool wants_answer[SLOTS];
byte next_ticket = FIRST_TICKET, shared_tail = FIRST_TICKET, cached_tail = FIRST_TICKET;

active[WAVES] proctype wavefront() {
  byte ticket, tail;
  bool asks;
  do
  :: atomic { DISTANCE(next_ticket, FIRST_TICKET) == REQUESTS -> break }
  :: atomic {
       DISTANCE(next_ticket, FIRST_TICKET) < REQUESTS;
       ticket = next_ticket;
       next_ticket = NEXT(ticket);
       if :: asks = true :: asks = false fi
     }
#ifndef NO_ROOM_CHECK
     /* Another wavefront may overwrite the cached tail with an older one. */
     if
     :: DISTANCE(ticket, cached_tail) < SLOTS
     :: atomic { DISTANCE(ticket, shared_tail) < SLOTS -> tail = shared_tail }
        atomic { cached_tail = tail; tail = 0 }
     fi;
#endif
#ifdef PUBLISH_FIRST
     sequence[SLOT(ticket)] = SEQUENCE(ticket, POSTED);
#endif
     wants_answer[SLOT(ticket)] = asks;
     payload[SLOT(ticket)] = REQUEST_OF(ticket);
#ifndef PUBLISH_FIRST
     sequence[SLOT(ticket)] = SEQUENCE(ticket, POSTED);
#endif
     if
     :: asks ->
        HAS_REACHED(sequence[SLOT(ticket)], SEQUENCE(ticket, ANSWERED));
        assert(payload[SLOT(ticket)] == ANSWER_TO(ticket));
        sequence[SLOT(ticket)] = SEQUENCE(ticket, COLLECTED)
     :: else
     fi;
     atomic { ticket = 0; asks = false }
  od
}

#ifdef NO_COLLECT
#define IS_FREE(ticket) (!is_owed[SLOT(ticket)])
#else
#define IS_FREE(ticket) (!is_held[SLOT(ticket)] || sequence[SLOT(ticket)] == SEQUENCE(ticket, COLLECTED))
#endif

/* Answers come back from the network in any order. */
inline answer(ticket) {
  DISTANCE(ticket, tail) < DISTANCE(head, tail) && is_owed[SLOT(ticket)];
  payload[SLOT(ticket)] = ANSWER_TO(ticket);
  atomic { sequence[SLOT(ticket)] = SEQUENCE(ticket, ANSWERED); is_owed[SLOT(ticket)] = false }
}

active proctype proxy() {
  byte head = FIRST_TICKET, tail = FIRST_TICKET;
  byte carried_out;
  bool is_held[SLOTS], is_owed[SLOTS];
  bool is_full; /* too much is parked, so the request at the head stays in its slot */
  do
  :: atomic { is_full -> is_full = false }
#ifdef PASS_OVER
  :: atomic { is_full && sequence[SLOT(head)] == SEQUENCE(head, POSTED) -> is_held[SLOT(head)] = false; head = NEXT(head) }
#endif
  :: !is_full && sequence[SLOT(head)] == SEQUENCE(head, POSTED) ->
     atomic { is_held[SLOT(head)] = wants_answer[SLOT(head)]; is_owed[SLOT(head)] = is_held[SLOT(head)] }
     atomic {
       assert(payload[SLOT(head)] == REQUEST_OF(head));
       head = NEXT(head);
       carried_out++;
       if :: is_full = true :: skip fi
     }
  :: answer(tail)
  :: answer(NEXT(tail))
  :: tail != head && IS_FREE(tail) -> atomic { tail = NEXT(tail); shared_tail = tail }
  :: DISTANCE(tail, FIRST_TICKET) == REQUESTS -> break
  od;
  assert(carried_out == REQUESTS)
}
