// Signals, waits and tests, and what fence and quiet order.
#include "device/calls/harness/harness.hpp"

namespace {

// Caller i exchanges messages with caller i of the PEs that are i + 1 ahead and behind. It reads each on the strength
// of its announcement alone, and then lets the sender reuse the mailbox.
constexpr int words = 24;
struct Mailbox {
  int message[words], outgoing[words];
  uint64_t arrived, consumed;
  long flag, total;
};

enum Announcement { signal_set, signal_add_nbi, fence_then_signal, fence_then_p, fence_then_atomic, announcements };

ANYWHERE int word_of(int pe, int caller, int round, int i) { return ((pe * 256 + caller) * 64 + round) * words + i; }

struct Exchange {
  Job job;
  Announcement how;
  Mailbox *mailboxes;
  int rounds;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    Mailbox *box = &mailboxes[self.index];
    const int next = job.ahead(self.index + 1), previous = job.behind(self.index + 1);
    for (int round = 1; round <= rounds; round++) {
      // Small messages and large ones may take different ways.
      const int count = round % 2 ? words : 2;
      for (int i = self.lane; i < count; i += self.lanes) {
        self.store(&box->outgoing[i], word_of(job.me, self.index, round, i));
      }
      if (how == signal_set) {
        SCOPED(roc_shmem_int_put_signal, box->message, box->outgoing, count, &box->arrived, round, ROC_SHMEM_SIGNAL_SET,
               next);
      } else if (how == signal_add_nbi) {
        SCOPED(roc_shmem_int_put_signal_nbi, box->message, box->outgoing, count, &box->arrived, 1, ROC_SHMEM_SIGNAL_ADD,
               next);
      } else {
        SCOPED(roc_shmem_int_put_nbi, box->message, box->outgoing, count, next);
        SCOPED(roc_shmem_fence, );
        if (how == fence_then_signal) SCOPED(roc_shmem_signal_set, &box->arrived, round, next);
        if (how == fence_then_p && self.lane == 0) roc_shmem_long_p(&box->flag, round, next);
        if (how == fence_then_atomic && self.lane == 0) roc_shmem_long_atomic_inc(&box->flag, next);
      }

      if (how >= fence_then_p) {
        SCOPED(roc_shmem_long_wait_until, &box->flag, ROC_SHMEM_CMP_EQ, round);
      } else if (round % 3) {
        EXPECT(SCOPED(roc_shmem_signal_wait_until, &box->arrived, ROC_SHMEM_CMP_GT, round - 1), round);
      } else {
        while (SCOPED(roc_shmem_signal_fetch, &box->arrived) != uint64_t(round)) continue;
      }
      for (int i = self.lane; i < count; i += self.lanes) {
        EXPECT(self.load(&box->message[i]), word_of(previous, self.index, round, i));
      }
      SCOPED(roc_shmem_signal_add, &box->consumed, 1, previous);
      while (!SCOPED(roc_shmem_uint64_test, &box->consumed, ROC_SHMEM_CMP_GE, round)) continue;
      SCOPED(roc_shmem_quiet, );
    }
  }
};

// On discrete GPUs in several nodes, an add to a neighbour goes through its proxy while a put and an atomic fetch go
// directly. Here the slow one comes first.
struct AtomicThenPut {
  Job job;
  Mailbox *mailboxes;
  int rounds;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    Mailbox *box = &mailboxes[self.index];
    const int next = job.ahead(self.index + 1), previous = job.behind(self.index + 1);
    for (int round = 1; round <= rounds; round++) {
      roc_shmem_long_atomic_add(&box->total, 5, next);
      if (round % 2) roc_shmem_fence();
      if (round % 2 == 0) roc_shmem_fence(next);
      roc_shmem_long_p(&box->flag, round, next);
      roc_shmem_long_wait_until(&box->flag, ROC_SHMEM_CMP_EQ, round);
      EXPECT(roc_shmem_long_atomic_fetch(&box->total, job.me), 5 * round);
      roc_shmem_signal_set(&box->consumed, round, previous);
      roc_shmem_signal_wait_until(&box->consumed, ROC_SHMEM_CMP_EQ, round);
    }
    roc_shmem_quiet();
  }
};

// A fence orders towards one PE only. After a quiet, a third PE sees the put too.
struct ThirdParty {
  Job job;
  Mailbox *mailboxes;
  int rounds;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    Mailbox *box = &mailboxes[self.index];
    const int holder = job.ahead(1), witness = job.ahead(2), informant = job.behind(2);
    for (int round = 1; round <= rounds; round++) {
      roc_shmem_long_p(&box->total, round * job.pes + job.me, holder);
      if (round % 2) roc_shmem_quiet();
      if (round % 2 == 0) roc_shmem_pe_quiet(&holder, 1);
      roc_shmem_long_atomic_set(&box->flag, round, witness);
      roc_shmem_long_wait_until(&box->flag, ROC_SHMEM_CMP_EQ, round);
      EXPECT(roc_shmem_long_g(&box->total, job.behind(1)), round * job.pes + informant);
      roc_shmem_signal_add(&box->consumed, 1, informant);
      roc_shmem_signal_wait_until(&box->consumed, ROC_SHMEM_CMP_EQ, round);
    }
    roc_shmem_quiet();
  }
};

// `values` is {low, high}, ordered by T's own sign and kind.
#define COMPARISONS(test, wait_until)                                                                                \
  for (int cmp = ROC_SHMEM_CMP_EQ; cmp <= ROC_SHMEM_CMP_LE; cmp++) {                                                 \
    for (int pair = 0; pair < 4; pair++) {                                                                           \
      const int left = pair / 2, right = pair % 2;                                                                   \
      const bool holds[] = {left == right, left != right, left > right, left >= right, left < right, left <= right}; \
      EXPECT(test(&values[left], cmp, right ? high : low), holds[cmp]);                                              \
      if (holds[cmp]) wait_until(&values[left], cmp, right ? high : low);                                            \
    }                                                                                                                \
  }

// Comparing these as the bits of any other type of their size gives another order.
template <class T>
std::vector<T> low_and_high() {
  if constexpr (std::is_floating_point_v<T>) return {T(-2.5), T(-1.5)};
  return std::is_signed_v<T> ? std::vector<T>{T(-1), T(1)} : std::vector<T>{T(1), T(-1)};
}

template <class T>
struct Comparisons {
  T *values;
  T low, high;
  __device__ void operator()(Caller<per_thread> self) const { COMPARISONS(roc_shmem_test, roc_shmem_wait_until) }
};

template <class T>
void compare_in_kernel() {
  note("%zu bytes, %s", sizeof(T), std::is_signed_v<T> ? "signed" : "unsigned");
  const std::vector<T> pair = low_and_high<T>();
  const Array<T> values(pair);
  run<per_thread>(Comparisons<T>{values, pair[0], pair[1]}, one_thread);
}

template <class T>
void compare_on_host(const char *name, void (*compare)(Caller<on_host>, T *, T, T)) {
  note("%s", name);
  const std::vector<T> pair = low_and_high<T>();
  const Array<T> values(pair);
  compare({0, 1, 0, 1, new_verdict(__FILE__, on_host)}, values, pair[0], pair[1]);
  finish_bodies();
}

// Each caller has four variables, which the PE behind sets to 10, 11, 12 and 13 in stages.
struct Sets {
  Job job;
  int *variables;
  uint64_t *stages;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    int *ivars = &variables[self.index * 4];
    const int next = job.ahead(1), eq = ROC_SHMEM_CMP_EQ, ne = ROC_SHMEM_CMP_NE;
    const int wanted[] = {10, 11, 12, 13}, none[] = {1, 1, 1, 1}, not_third[] = {0, 0, 1, 0}, odd[] = {1, 0, 1, 0};
    size_t indices[4] = {};
    const auto meet = [&](uint64_t stage) {
      roc_shmem_signal_add(&stages[self.index], 1, job.behind(1));
      roc_shmem_signal_wait_until(&stages[self.index], ROC_SHMEM_CMP_GE, stage);
    };

    EXPECT(roc_shmem_int_test_any(ivars, 4, nullptr, ne, 0), SIZE_MAX);
    EXPECT(roc_shmem_int_test_some_vector(ivars, 4, indices, nullptr, eq, wanted), 0);
    EXPECT(roc_shmem_int_wait_until_any(ivars, 4, none, ne, 0), SIZE_MAX);
    EXPECT(roc_shmem_int_wait_until_some(ivars, 0, indices, nullptr, ne, 0), 0);
    roc_shmem_int_wait_until_all(ivars, 4, none, ne, 0);
    meet(1);

    roc_shmem_int_atomic_set(&ivars[2], 12, next);
    EXPECT(roc_shmem_int_wait_until_any(ivars, 4, nullptr, ne, 0), 2);
    EXPECT(roc_shmem_int_wait_until_any_vector(ivars, 4, nullptr, eq, wanted), 2);
    EXPECT(roc_shmem_int_test_any_vector(ivars, 4, not_third, eq, wanted), SIZE_MAX);
    EXPECT(roc_shmem_int_test_all(ivars, 4, nullptr, ne, 0), 0);
    EXPECT(roc_shmem_int_test_all(ivars, 4, not_third, eq, 0), 1);
    meet(2);

    roc_shmem_int_atomic_set(&ivars[3], 13, next);
    EXPECT(roc_shmem_int_wait_until_some(ivars, 4, indices, not_third, ne, 0), 1);
    EXPECT(indices[0], 3);
    meet(3);

    roc_shmem_int_atomic_set(&ivars[1], 11, next);
    roc_shmem_int_wait_until_all(ivars, 4, odd, ROC_SHMEM_CMP_GT, 10);
    EXPECT(roc_shmem_int_wait_until_some_vector(ivars, 4, indices, odd, eq, wanted), 2);
    EXPECT(1 << indices[0] | 1 << indices[1], 0b1010);
    EXPECT(roc_shmem_int_test_some(ivars, 4, indices, nullptr, ne, 0), 3);
    EXPECT(roc_shmem_int_test_all_vector(ivars, 4, nullptr, eq, wanted), 0);
    meet(4);

    roc_shmem_int_atomic_set(&ivars[0], 10, next);
    roc_shmem_int_wait_until_all_vector(ivars, 4, nullptr, eq, wanted);
    EXPECT(roc_shmem_int_test_all_vector(ivars, 4, nullptr, eq, wanted), 1);
    roc_shmem_quiet();
  }
};

Shape shape_at(Scope scope) { return scope == per_thread && job.small ? Shape{dim3(1), dim3(5)} : usual_shape; }

template <Scope S, class Body>
void check_rounds() {
  note("%s scope", name_of(S));
  const Array<Mailbox> mailboxes(callers(S, shape_at(S)));
  run<S>(Body{job, mailboxes, job.small ? 2 : S == on_host ? 40 : 10}, shape_at(S));
}

template <Scope S>
void check_sets() {
  note("%s scope", name_of(S));
  const int count = callers(S, shape_at(S));
  const Array<int> variables(4 * count);
  const Array<uint64_t> stages(count);
  run<S>(Sets{job, variables, stages}, shape_at(S));
}

}  // namespace

CASE_AT_EACH_SCOPE(data_arrives_before_its_announcement) {
  for (int how = 0; how < announcements; how++) {
    note("announcement %d at %s scope", how, name_of(S));
    const Array<Mailbox> mailboxes(callers(S, shape_at(S)));
    run<S>(Exchange{job, Announcement(how), mailboxes, job.small ? 3 : 6}, shape_at(S));
  }
}

CASE(fence_orders_an_atomic_before_a_put) {
  check_rounds<on_host, AtomicThenPut>();
  check_rounds<per_thread, AtomicThenPut>();
}

CASE(quiet_completes_for_everyone) {
  check_rounds<on_host, ThirdParty>();
  check_rounds<per_thread, ThirdParty>();
}

CASE(every_comparison) {
#define CHECK_TYPE(name, T, ...)                                                 \
  compare_on_host<T>(#name, [](Caller<on_host> self, T *values, T low, T high) { \
    COMPARISONS(roc_shmem_##name##_test, roc_shmem_##name##_wait_until)          \
  });
  RS_HIP_WAIT_TYPES(CHECK_TYPE, )
  compare_in_kernel<signed char>();
  compare_in_kernel<unsigned short>();
  compare_in_kernel<int>();
  compare_in_kernel<unsigned long>();
  compare_in_kernel<float>();
  compare_in_kernel<double>();
}

CASE(waits_on_sets) {
  check_sets<on_host>();
  check_sets<per_thread>();
}

namespace {

// Each group has more variables than lanes. The PE behind sets the last but one, and when that has been seen, the rest.
struct GroupSets {
  static constexpr size_t count = 75, early = count - 2;
  Job job;
  int *variables;
  uint64_t *seen;
  size_t *lists;

  template <Scope S>
  __device__ void operator()(Caller<S> self) const {
    int *ivars = variables + self.index * count;
    size_t *indices = lists + self.index * count;
    const int ne = ROC_SHMEM_CMP_NE;
    if (self.lane == 0) roc_shmem_int_p(&ivars[early], 1, job.ahead(1));
    EXPECT(SCOPED(roc_shmem_int_wait_until_any, ivars, count, nullptr, ne, 0), early);
    EXPECT(SCOPED(roc_shmem_int_wait_until_some, ivars, count, indices, nullptr, ne, 0), 1);
    EXPECT(indices[0], early);
    EXPECT(SCOPED(roc_shmem_int_test_all, ivars, count, nullptr, ne, 0), 0);
    EXPECT(SCOPED(roc_shmem_test_any, ivars, early, nullptr, ne, 0), SIZE_MAX);
    SCOPED(roc_shmem_signal_add, &seen[self.index], 1, job.behind(1));
    SCOPED(roc_shmem_signal_wait_until, &seen[self.index], ROC_SHMEM_CMP_EQ, 1);

    for (size_t i = self.lane; i < count; i += self.lanes) roc_shmem_int_p(&ivars[i], 2, job.ahead(1));
    SCOPED(roc_shmem_int_wait_until_all, ivars, count, nullptr, ROC_SHMEM_CMP_EQ, 2);
    for (size_t i = 0; i < count; i++) EXPECT(ivars[i], 2);
    EXPECT(SCOPED(roc_shmem_int_test_some_vector, ivars, count, indices, nullptr, ROC_SHMEM_CMP_EQ, ivars), count);
    roc_shmem_quiet();
  }
};

template <Scope S>
void check_group_sets() {
  note("%s scope", name_of(S));
  const int groups = callers(S, usual_shape);
  const Array<int> variables(groups * GroupSets::count);
  const Array<uint64_t> seen(groups);
  const Array<size_t> lists(groups * GroupSets::count, Memory::device);
  run<S>(GroupSets{job, variables, seen, lists});
}

}  // namespace

CASE(groups_wait_for_sets) {
  check_group_sets<per_wave>();
  check_group_sets<per_workgroup>();
}
