/* One flow and its circuit: src/transport/net/flow.c and circuit.c, for every program of a few operations.
 *
 * A signal is carried out only after all earlier writes have landed, a write that follows a fence only after those
 * before the fence, and a quiet ends only after all. Credits are never exceeded, and nothing stays parked for ever.
 * RDMA lands in any order, at some time after it has returned its credit. The target puts messages back in order.
 *
 * Variants that must fail:
 *   NO_FLUSH         a signal leaves once the RDMA before it has been posted
 *   FLUSH_TOO_MUCH   a flush is taken to cover what was posted while it was under way
 *   NO_ACK           RDMA after a fence does not wait for the messages before it
 *   NO_ASKING        nobody asks for the acknowledgement that parked work needs
 *   NO_CREDITS       RDMA is posted whatever is under way
 */
#define OPERATIONS 4
#define WINDOW 2
#define BELOW(count) ((1 << (count)) - 1)

/* By the number of an operation of its kind, from 0: how many of each kind must come before it. */
byte rdma_after_rdma[OPERATIONS], rdma_after_messages[OPERATIONS], message_after_rdma[OPERATIONS];
byte rdma_accepted, posted, flushing, complete, needed, under_way;
byte landed; /* a bit for each */
byte messages_accepted, sent, asked, executed, acknowledged;
bool is_quieting, is_over;

#define HAS_LANDED(count) ((landed & BELOW(count)) == BELOW(count))
#define NEED(count) needed = ((count) > needed -> (count) : needed)

active proctype context() {
  byte fenced_rdma, fenced_messages;
  do
  :: atomic { rdma_accepted + messages_accepted == OPERATIONS -> break }
  :: atomic {
       rdma_accepted + messages_accepted < OPERATIONS;
       if :: fenced_rdma = rdma_accepted; fenced_messages = messages_accepted :: skip fi;
       if
       :: rdma_after_rdma[rdma_accepted] = fenced_rdma;
          rdma_after_messages[rdma_accepted] = fenced_messages;
          NEED(fenced_rdma);
          rdma_accepted++
       :: message_after_rdma[messages_accepted] = rdma_accepted;
          NEED(rdma_accepted);
          messages_accepted++
       fi
     }
  od;
  atomic { needed = rdma_accepted; is_quieting = true }
  complete == rdma_accepted && acknowledged == messages_accepted;
  assert(HAS_LANDED(rdma_accepted) && executed == messages_accepted);
  is_over = true
}

#ifdef NO_FLUSH
#define MAY_SEND (message_after_rdma[sent] <= posted)
#else
#define MAY_SEND (message_after_rdma[sent] <= complete)
#endif
#ifdef NO_ACK
#define MESSAGES_ARE_DONE true
#else
#define MESSAGES_ARE_DONE (rdma_after_messages[posted] <= acknowledged)
#endif
#ifdef NO_CREDITS
#define HAS_CREDIT true
#else
#define HAS_CREDIT (under_way < WINDOW)
#endif
#ifdef NO_ASKING
#define WANTS_ACK is_quieting && sent == messages_accepted
#else
#define WANTS_ACK (is_quieting || sent - acknowledged == WINDOW || \
                   (posted < rdma_accepted && rdma_after_messages[posted] > acknowledged))
#endif
#ifdef FLUSH_TOO_MUCH
#define COVERED(count) posted
#else
#define COVERED(count) (count)
#endif

/* What each of two flushes covers, or zero. */
byte flushes[2];

active proctype progress() {
  do
  :: atomic {
       posted < rdma_accepted && rdma_after_rdma[posted] <= complete && MESSAGES_ARE_DONE && HAS_CREDIT;
       posted++; under_way++;
       assert(under_way <= WINDOW)
     }
  :: atomic { sent < messages_accepted && MAY_SEND && sent - acknowledged < WINDOW -> sent++ }
  :: atomic { asked < sent && WANTS_ACK -> asked = sent }
  :: atomic {
       needed > flushing && posted > flushing && (!flushes[0] || !flushes[1]);
       flushing = posted;
       if :: flushes[0] -> flushes[1] = posted :: else -> flushes[0] = posted fi
     }
  :: is_over -> break
  od
}

#define LAND(n) \
  atomic { n < posted && !(landed & 1 << n); \
           assert(HAS_LANDED(rdma_after_rdma[n]) && executed >= rdma_after_messages[n]); landed = landed | 1 << n }
#define FINISH(f) \
  atomic { flushes[f] && HAS_LANDED(flushes[f]); \
           complete = (COVERED(flushes[f]) > complete -> COVERED(flushes[f]) : complete); flushes[f] = 0 }

active proctype network() {
  do
  :: LAND(0)
  :: LAND(1)
  :: LAND(2)
  :: LAND(3)
  :: FINISH(0)
  :: FINISH(1)
  :: atomic { under_way > 0 -> under_way-- }
  :: atomic { executed < sent -> assert(HAS_LANDED(message_after_rdma[executed])); executed++ }
  :: atomic { acknowledged < asked && executed >= asked -> acknowledged = executed }
  :: is_over -> break
  od
}
