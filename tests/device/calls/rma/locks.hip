// Locks. The section is a get and a put of a count on the last PE, which loses updates unless it is exclusive.
#include <algorithm>

#include "device/calls/harness/harness.hpp"

namespace {

struct Guarded {
  long *lock;
  int *count;
  int owner;

  // Releasing the lock completes the put.
  ANYWHERE void increment() const { roc_shmem_int_p(count, roc_shmem_int_g(count, owner) + 1, owner); }
};

struct Increments {
  Guarded guarded;
  int rounds;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    for (int round = 0; round < rounds; round++) {
      if (round % 2 == 0) SCOPED(roc_shmem_set_lock, guarded.lock);
      while (round % 2 && SCOPED(roc_shmem_test_lock, guarded.lock) != 0) continue;
      if (self.lane == self.lanes - 1) guarded.increment();
      SCOPED(roc_shmem_clear_lock, guarded.lock);
    }
  }
};

// Lane i takes lock i % locks, so lanes of one wavefront both share locks and hold different ones.
struct EveryLane {
  Guarded first;
  int locks;

  __device__ void operator()(Caller<per_thread> self) const {
    const Guarded mine = {first.lock + self.index % locks, first.count + self.index % locks, first.owner};
    roc_shmem_with_lock(mine.lock, [&] { mine.increment(); });
  }
};

enum Action { take, fail_to_take, release };
struct Single {
  long *lock;
  Action action;
  bool acts;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    if (!acts) return;
    if (action == release) SCOPED(roc_shmem_clear_lock, lock);
    if (action != release) EXPECT(SCOPED(roc_shmem_test_lock, lock), action == fail_to_take);
  }
};

// A single thread may use set_lock only if it has its wavefront's use of that lock to itself.
Shape shape_at(Scope scope) { return scope == per_thread ? Shape{dim3(3), dim3(1)} : usual_shape; }

void expect_count(const Array<int> &count, int each) {
  CHECK_EQUAL(count.values()[0], job.me == job.pes - 1 ? each * job.pes : 0);
}

}  // namespace

CASE_AT_EACH_SCOPE(locks_exclude) {
  note("%s scope", name_of(S));
  const Array<long> lock(1);
  const Array<int> count(1);
  const int rounds = job.small ? 2 : S == on_host ? 20 : 4;
  run<S>(Increments{{lock, count, job.pes - 1}, rounds}, shape_at(S));
  expect_count(count, rounds * callers(S, shape_at(S)));
}

CASE_AT_EACH_SCOPE(test_lock_fails_while_held) {
  note("%s scope", name_of(S));
  const Array<long> lock(1);
  const Shape shape = {dim3(1), dim3(S == per_thread ? 1 : 20)};
  for (int holder : {0, job.pes - 1}) {
    run<S>(Single{lock, take, job.me == holder}, shape);
    run<S>(Single{lock, fail_to_take, job.me != holder}, shape);
    run<S>(Single{lock, release, job.me == holder}, shape);
  }
}

// Both words of the lock begin two tickets short of wrapping, and neither may carry into the other.
CASE_AT_EACH_SCOPE(tickets_wrap) {
  note("%s scope", name_of(S));
  const uint64_t both = 0x100000001;
  const Array<long> lock(std::vector<long>{long(0xfffffffe * both)});
  const Array<int> count(1);
  run<S>(Increments{{lock, count, job.pes - 1}, 4}, one_thread);
  expect_count(count, 4);
  roc_shmem_barrier_all();
  const std::vector<long> copies = gather(lock.values());
  CHECK_EQUAL(std::count(copies.begin(), copies.end(), long((4 * job.pes - 2) * both)), 1);
}

CASE(with_lock_from_every_lane) {
  const int locks = 2, threads = job.small ? 6 : 70;
  const Array<long> lock(locks);
  const Array<int> counts(locks);
  run<per_thread>(EveryLane{{lock, counts, job.pes - 1}, locks}, {dim3(1), dim3(threads)});
  counts.expect(std::vector<int>(locks, job.me == job.pes - 1 ? threads / locks * job.pes : 0));
}

CASE(host_and_kernels_share_a_lock) {
  const Array<long> lock(1);
  const Array<int> count(1);
  const Stream stream;
  const Increments increments = {{lock, count, job.pes - 1}, job.small ? 2 : 10};
  roc_shmem_sync_all();
  start_body<per_workgroup>(increments, usual_shape, new_verdict(__FILE__, per_workgroup), stream);
  start_body<on_host>(increments, usual_shape, new_verdict(__FILE__, on_host), stream);
  finish_bodies();
  roc_shmem_sync_all();
  expect_count(count, increments.rounds * (1 + callers(per_workgroup, usual_shape)));
}
