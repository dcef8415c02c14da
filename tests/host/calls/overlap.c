/* A non-blocking put goes on while its sender makes no further call. For two PEs, with heartbeats off.
 * An idle proxy looks around once a second, which would turn a lost wake-up into a mere delay. Here it sleeps until it
 * is woken, so a put either arrives or never does. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common.h"

/* More than UCX's shared memory takes at once. */
enum { WORDS = 202000, ROUNDS = 4 };

static int dest[WORDS], source[WORDS], received;
static atomic_bool proxy_is_asleep;

static bool is_proxy(void) {
  char name[16];
  return pthread_getname_np(pthread_self(), name, sizeof name) == 0 && strstr(name, "proxy");
}

/* A proxy that stands by for a waiting thread has a timer, and is soon awake again. */
static bool has_timer(const struct pollfd *events, nfds_t count) {
  for (nfds_t i = 0; i < count; i++) {
    char path[32], kind[32] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", events[i].fd);
    if (readlink(path, kind, sizeof kind - 1) > 0 && strstr(kind, "timerfd")) return true;
  }
  return false;
}

int ppoll(struct pollfd *events, nfds_t count, const struct timespec *limit, const sigset_t *signals) {
  __typeof__(ppoll) *real = dlsym(RTLD_NEXT, "ppoll");
  if ((limit && !limit->tv_sec) || !is_proxy()) return real(events, count, limit, signals);
  proxy_is_asleep = !has_timer(events, count);
  const int ready = real(events, count, NULL, signals);
  proxy_is_asleep = false;
  return ready;
}

static void put_and_compute(int round) {
  /* A lone call between two waits is sent at once, and leaves no batch that would wake the proxy anyway. */
  CHECK(!shmem_int_test(&received, SHMEM_CMP_EQ, round));
  while (!proxy_is_asleep) sleep_ms(1);
  source[WORDS - 1] = round;
  shmem_int_put_nbi(dest, source, WORDS, 1);
  while (__atomic_load_n(&received, __ATOMIC_ACQUIRE) != round) sleep_ms(1);
}

int main(void) {
  shmem_init();
  CHECK_EQUAL(n_pes(), 2);
  for (int round = 1; round <= ROUNDS; round++) {
    if (my_pe() == 0) {
      put_and_compute(round);
    } else {
      shmem_int_wait_until(&dest[WORDS - 1], SHMEM_CMP_EQ, round);
      shmem_int_p(&received, round, 0);
    }
    shmem_barrier_all();
  }
  shmem_finalize();
  return 0;
}
