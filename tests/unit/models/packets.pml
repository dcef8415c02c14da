/* Calls in packets: src/device/collectives/packets.hpp, and the count of calls in turns.hpp. Each call has two pieces and two
 * workgroups. The last PE has room for one workgroup at a time, so its second starts when its first has ended. All calls
 * have the same digest, so any packet that is there looks right. A clearing store lands at any time before the drain.
 *
 * Each workgroup takes the packets of its own call, and nobody waits for ever.
 *
 * Variants that must fail:
 *   ONE_SET       consecutive calls use the same inboxes
 *   NO_CLEAR      a packet stays where it is once it has been read
 *   NO_DRAIN      a call may end before its clearing stores have landed
 *   FIRST_COUNTS  the first workgroup counts the whole call, as if the others had all started
 *   LAST_FIRST    the last PE's workgroups take the pieces in falling order, while the first PE's also go one at a time
 */
#define PES 2
#define GROUPS 2
#define CALLS 4
#define CELL(pe, sender) ((((pe) * 2 + set) * GROUPS + piece) * PES + (sender))

byte cell[PES * 2 * GROUPS * PES]; /* the number of the call that sent its packet, or zero */
byte calls[PES], finished[PES];
chan clearing[PES * GROUPS] = [PES * CALLS] of { byte };

#ifdef LAST_FIRST
#define IS_CROWDED true
#define PIECE (me == PES - 1 -> GROUPS - 1 - group : group)
#else
#define IS_CROWDED (me == PES - 1)
#define PIECE group
#endif

active[PES * GROUPS] proctype workgroup() {
  byte me = _pid / GROUPS, group = _pid % GROUPS, piece, call, set, other;
  piece = PIECE;
  for (call : 1 .. CALLS) {
    finished[me] >= (call - 1) * GROUPS + (IS_CROWDED -> group : 0);
#ifndef ONE_SET
    set = calls[me] / GROUPS % 2;
#endif
    for (other : 0 .. PES - 1) { cell[CELL(other, me)] = call }
#ifdef FIRST_COUNTS
    calls[me] = calls[me] + (group -> 0 : GROUPS);
#else
    calls[me]++;
#endif
    for (other : 0 .. PES - 1) {
      atomic { cell[CELL(me, other)]; assert(cell[CELL(me, other)] == call) }
#ifndef NO_CLEAR
      clearing[_pid] ! CELL(me, other)
#endif
    }
#ifndef NO_DRAIN
    empty(clearing[_pid]);
#endif
    finished[me]++
  }
}

active[PES * GROUPS] proctype memory() {
  byte place;
end:
  do
  :: atomic { clearing[_pid - PES * GROUPS] ? place; cell[place] = 0; place = 0 }
  od
}
