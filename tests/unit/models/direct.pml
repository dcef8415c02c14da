/* The choice between the direct and the staged protocol: src/device/collectives/direct.hpp and channel.hpp, for one channel of
 * three PEs that make an all-to-all. In each call, each member may or may not be able to offer its buffers.
 *
 * A dest is written only while its member is in the call, each member leaves with everybody's data, and nobody waits for ever.
 *
 * Variants that must fail:
 *   NO_CLOSING   a member leaves a direct call once it has done its own part
 *   ANY_OFFER    a member goes direct if it has made an offer itself
 *   NO_RETRY     after mixed answers, the inboxes are taken to hold staged pieces
 */
#define PES 3
#define CALLS 2
#define BOX(pe, sender) (((pe) * 2 + step % 2) * PES + (sender))
#define OFFER 100

byte flag[PES * 2 * PES], box[PES * 2 * PES]; /* a flag is twice its step, and one more for an offer */
byte in_call[PES], dest[PES * PES];

/* Leaves in `offered` how many members have made an offer. */
inline take_step(content, offers) {
  step++;
  for (other : 0 .. PES - 1) { atomic { box[BOX(other, _pid)] = content; flag[BOX(other, _pid)] = 2 * step + offers } }
  offered = 0;
  for (other : 0 .. PES - 1) { atomic { flag[BOX(_pid, other)] / 2 == step; offered = offered + flag[BOX(_pid, other)] % 2 } }
}

#ifdef ANY_OFFER
#define GOES_DIRECT can
#else
#define GOES_DIRECT offered == PES
#endif

active[PES] proctype member() {
  byte call, step, other, offered;
  bit can;
  for (call : 1 .. CALLS) {
    atomic { in_call[_pid] = call; if :: can = 0 :: can = 1 fi }
    take_step((can -> OFFER : call), can);
    if
    :: GOES_DIRECT ->
       for (other : 0 .. PES - 1) { atomic { assert(in_call[other] == call); dest[other * PES + _pid] = call } }
#ifndef NO_CLOSING
       take_step(0, 0)
#endif
    :: else ->
#ifndef NO_RETRY
       if :: offered -> take_step(call, 0) :: else fi;
#endif
       for (other : 0 .. PES - 1) { dest[_pid * PES + other] = box[BOX(_pid, other)] }
    fi;
    atomic {
      for (other : 0 .. PES - 1) { assert(dest[_pid * PES + other] == call) }
      in_call[_pid] = 0
    }
  }
}
