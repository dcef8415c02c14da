/* A non-blocking put goes on while its sender makes no further call. For two PEs, with heartbeats off. */
#include "common.h"

/* More than UCX's shared memory takes at once. A proxy that nobody wakes sleeps for a hundred naps. */
enum { WORDS = 202000, ROUNDS = 4, NAP_MS = 10, MOST_NAPS = 50 };

static int dest[WORDS], source[WORDS], received;

static void send(int round) {
  /* By now the proxy is asleep. */
  sleep_ms(2L * NAP_MS);
  source[WORDS - 1] = round;
  shmem_int_put_nbi(dest, source, WORDS, 1);
  while (__atomic_load_n(&received, __ATOMIC_ACQUIRE) != round) sleep_ms(1);
}

static int naps_until_received(int round) {
  int naps = 0;
  for (; !shmem_int_test(&dest[WORDS - 1], SHMEM_CMP_EQ, round); naps++) sleep_ms(NAP_MS);
  shmem_int_p(&received, round, 0);
  /* So that the sender waits in the barrier, and its next put is the only call between two waits. */
  sleep_ms(2L * NAP_MS);
  return naps;
}

int main(void) {
  shmem_init();
  CHECK_EQUAL(n_pes(), 2);
  int stalls = 0;
  for (int round = 1; round <= ROUNDS; round++) {
    if (my_pe() == 0)
      send(round);
    else
      stalls += naps_until_received(round) > MOST_NAPS;
    shmem_barrier_all();
  }
  CHECK_THAT(stalls < 2, "%d of %d puts stalled", stalls, ROUNDS);
  shmem_finalize();
  return 0;
}
