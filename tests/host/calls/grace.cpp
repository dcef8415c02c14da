// A program for AMD's library that clears a new block with no barrier before its neighbour's put. For two PEs with a
// heap on the host. The test supplies the library's clock, so that the order of events decides, and not their speed.
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <atomic>
#include <roc_shmem/roc_shmem.hpp>

#include "support/check.h"

using namespace rocshmem;

namespace {

constexpr long second = 1000000000;

// PE 1 watches this through a pointer, since any call of its own would end the grace.
struct Progress {
  std::atomic<long> clock_reads, is_done;
};

thread_local long held_time, tick;  // zero for the real time
thread_local Progress *watched;

// PE 0 puts into a new block, while its clock advances by `step` at each read. PE 1 clears the block when the put has
// returned, or has read the clock so often. Returns what PE 1 then finds there.
int race(long step, long reads) {
  const int me = roc_shmem_my_pe();
  void *shared = roc_shmem_calloc(1, sizeof(Progress));
  auto *progress = static_cast<Progress *>(roc_shmem_ptr(shared, 0));
  CHECK(progress);
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  held_time = now.tv_sec * second + now.tv_nsec;
  int *word = static_cast<int *>(roc_shmem_malloc(sizeof(int)));
  if (me == 0) {
    watched = progress, tick = step;
    roc_shmem_int_p(word, 1, 1);
    watched = nullptr, tick = 0;
    progress->is_done = true;
  } else {
    while (!progress->is_done && progress->clock_reads < reads) sched_yield();
    *word = 0;
  }
  held_time = 0;
  roc_shmem_barrier_all();
  const int found = roc_shmem_int_g(word, 1);
  roc_shmem_free(word);
  roc_shmem_free(shared);
  return found;
}

void a_put_waits_for_its_neighbours_next_call() { CHECK_EQUAL(race(0, 1000), 1); }

// The neighbour may be waiting for this very put, and so make no call.
void but_not_for_a_whole_second() { CHECK_EQUAL(race(second / 10000, 10000), 0); }

}  // namespace

extern "C" int clock_gettime(clockid_t clock, timespec *time) noexcept {
  if (clock != CLOCK_MONOTONIC || !held_time) return (int)syscall(SYS_clock_gettime, clock, time);
  if (watched) watched->clock_reads++;
  held_time += tick;
  *time = {held_time / second, held_time % second};
  return 0;
}

int main(int argc, char **argv) {
  const test_case cases[] = {TEST_CASE(a_put_waits_for_its_neighbours_next_call),
                             TEST_CASE(but_not_for_a_whole_second)};
  roc_shmem_init();
  CHECK_EQUAL(roc_shmem_n_pes(), 2);
  RUN_CASES(cases, argc, argv);
  roc_shmem_finalize();
  return 0;
}
