/* The exchange behind barriers and collectives: src/host/collectives/exchange.c, with the schedules that
 * src/host/collectives/teams/schedule.c makes for three PEs on one node, or with NODES for one PE on each of three nodes.
 *
 * Nobody leaves before everybody has arrived, each leaves with every member's value of that epoch, and nobody waits for
 * ever, however closely exchanges follow each other. Memory is sequentially consistent.
 *
 * Variants that must fail:
 *   ONE_INBOX    consecutive exchanges use the same inboxes
 *   FLAG_FIRST   the epoch is written before the data
 *   NO_EPOCH     any flag that has ever been set will do
 */
#define PES 3
#define EPOCHS 3
#define INBOXES 3
#define RESULT_INBOX 0
#define SURPLUS_INBOX 1
#define ROUND_INBOX 2

#ifdef ONE_INBOX
#define LINE(pe, inbox) (((pe) * INBOXES + (inbox)) * 2)
#else
#define LINE(pe, inbox) (((pe) * INBOXES + (inbox)) * 2 + epoch % 2)
#endif
#ifdef NO_EPOCH
#define IS_FULL(line) (flag[line] != 0)
#else
#define IS_FULL(line) (flag[line] == epoch)
#endif

byte flag[PES * INBOXES * 2], data[PES * INBOXES * 2], arrived[PES];

/* A value is a bit for each member that it covers, and above those a bit for each epoch. */
#define EPOCH_BIT (1 << (PES + epoch))

inline send(pe, inbox) {
#ifdef FLAG_FIRST
  flag[LINE(pe, inbox)] = epoch;
  data[LINE(pe, inbox)] = value
#else
  data[LINE(pe, inbox)] = value;
  flag[LINE(pe, inbox)] = epoch
#endif
}

inline receive(inbox) {
  IS_FULL(LINE(_pid, inbox));
  value = value | data[LINE(_pid, inbox)]
}

#define OTHER(distance) ((_pid + (distance)) % PES)
#define INBOX_AT(pe) (_pid - (_pid > (pe)))

active[PES] proctype member() {
  byte epoch, value;
  for (epoch : 1 .. EPOCHS) {
    atomic { arrived[_pid] = epoch; value = EPOCH_BIT | (1 << _pid) }
#ifdef NODES
    if
    :: _pid == 0 -> receive(SURPLUS_INBOX); send(1, ROUND_INBOX); receive(ROUND_INBOX); send(2, RESULT_INBOX)
    :: _pid == 1 -> send(0, ROUND_INBOX); receive(ROUND_INBOX)
    :: _pid == 2 -> send(0, SURPLUS_INBOX); receive(RESULT_INBOX)
    fi;
#else
    send(OTHER(1), INBOX_AT(OTHER(1)));
    send(OTHER(2), INBOX_AT(OTHER(2)));
    receive(0);
    receive(1);
#endif
    assert(arrived[0] >= epoch && arrived[1] >= epoch && arrived[2] >= epoch);
    assert(value == (EPOCH_BIT | ((1 << PES) - 1)))
  }
}
