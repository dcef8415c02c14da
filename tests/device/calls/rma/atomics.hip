// Atomics: what each does and returns, and that every kind of caller excludes every other.
#include <shmemx.h>

#include <algorithm>

#include "device/calls/harness/harness.hpp"

namespace {

// Sets bits in both halves of a 64-bit word.
template <class T>
ANYWHERE constexpr T wide(int small) {
  return T(T(small) * T(sizeof(T) == 8 ? 0x100000001 : 0x10001));
}

// Each takes `word` through a sequence of operations that leaves it at wide(seed). An operation that returns nothing is
// ordered before the next by a fence, and one that does not block is completed by a quiet. P is the names' prefix.
#define EXTENDED_SEQUENCE(P)                                         \
  P##atomic_set(word, wide<T>(-3), pe);                              \
  roc_shmem_fence();                                                 \
  EXPECT(P##atomic_fetch(word, pe) == wide<T>(-3), true);            \
  EXPECT(P##atomic_swap(word, wide<T>(5), pe) == wide<T>(-3), true); \
  P##atomic_swap_nbi(&fetched[0], word, wide<T>(seed), pe);          \
  roc_shmem_quiet();                                                 \
  P##atomic_fetch_nbi(&fetched[1], word, pe);                        \
  roc_shmem_quiet();                                                 \
  EXPECT(fetched[0] == wide<T>(5), true);                            \
  EXPECT(fetched[1] == wide<T>(seed), true);

#define STANDARD_SEQUENCE(P)                                                    \
  EXPECT(P##atomic_fetch_add(word, T(-2), pe), 0);                              \
  EXPECT(P##atomic_fetch_inc(word, pe), T(-2));                                 \
  P##atomic_inc(word, pe);                                                      \
  P##atomic_add(word, wide<T>(7), pe);                                          \
  roc_shmem_fence();                                                            \
  EXPECT(P##atomic_compare_swap(word, 7, 1, pe), wide<T>(7));                   \
  EXPECT(P##atomic_compare_swap(word, wide<T>(7), wide<T>(9), pe), wide<T>(7)); \
  P##atomic_compare_swap_nbi(&fetched[0], word, wide<T>(9), T(-1), pe);         \
  roc_shmem_quiet();                                                            \
  EXPECT(fetched[0], wide<T>(9));                                               \
  P##atomic_fetch_inc_nbi(&fetched[0], word, pe);                               \
  roc_shmem_quiet();                                                            \
  P##atomic_fetch_add_nbi(&fetched[1], word, wide<T>(seed), pe);                \
  roc_shmem_quiet();                                                            \
  EXPECT(fetched[0], T(-1));                                                    \
  EXPECT(fetched[1], 0);

#define BITWISE_SEQUENCE(P)                                             \
  P##atomic_or(word, wide<T>(0x0f), pe);                                \
  roc_shmem_fence();                                                    \
  EXPECT(P##atomic_fetch_or(word, wide<T>(0x3c), pe), wide<T>(0x0f));   \
  P##atomic_and(word, wide<T>(0xf6), pe);                               \
  roc_shmem_fence();                                                    \
  EXPECT(P##atomic_fetch_and(word, wide<T>(0x5e), pe), wide<T>(0x36));  \
  P##atomic_xor(word, wide<T>(0x33), pe);                               \
  roc_shmem_fence();                                                    \
  EXPECT(P##atomic_fetch_xor(word, wide<T>(0x0f), pe), wide<T>(0x25));  \
  P##atomic_fetch_or_nbi(&fetched[0], word, wide<T>(0x03), pe);         \
  roc_shmem_quiet();                                                    \
  P##atomic_fetch_and_nbi(&fetched[1], word, wide<T>(0x19), pe);        \
  roc_shmem_quiet();                                                    \
  EXPECT(fetched[0], wide<T>(0x2a));                                    \
  EXPECT(fetched[1], wide<T>(0x2b));                                    \
  P##atomic_fetch_xor_nbi(&fetched[0], word, wide<T>(0x09 ^ seed), pe); \
  roc_shmem_quiet();                                                    \
  EXPECT(fetched[0], wide<T>(0x09));

// Caller i has word i of the PE that is i + 1 ahead to itself, so the words guard each other.
#define SEQUENCE_BODY(SEQUENCE, P)                               \
  T *word = &words[self.index], fetched[2] = {};                 \
  const int pe = job.ahead(self.index + 1), seed = 100 + job.me; \
  SEQUENCE(P)

#define SEQUENCE_IN_KERNEL(Name, SEQUENCE)                                                            \
  template <class T>                                                                                  \
  struct Name {                                                                                       \
    Job job;                                                                                          \
    T *words;                                                                                         \
    __device__ void operator()(Caller<per_thread> self) const { SEQUENCE_BODY(SEQUENCE, roc_shmem_) } \
  };
SEQUENCE_IN_KERNEL(Extended, EXTENDED_SEQUENCE)
SEQUENCE_IN_KERNEL(Standard, STANDARD_SEQUENCE)
SEQUENCE_IN_KERNEL(Bitwise, BITWISE_SEQUENCE)

template <class T>
void expect_seeds(const Array<T> &words, int count) {
  std::vector<T> expected(count);
  for (int i = 0; i < count; i++) expected[i] = wide<T>(100 + job.behind(i + 1));
  words.expect(expected);
}

template <template <class> class Sequence, class T>
void check_in_kernel() {
  note("%zu-byte words", sizeof(T));
  const Shape shape = {dim3(job.small ? 1 : 2), dim3(70)};
  const Array<T> words(callers(per_thread, shape));
  run<per_thread>(Sequence<T>{job, words}, shape);
  expect_seeds(words, callers(per_thread, shape));
}

template <class T>
void check_on_host(const char *name, void (*sequence)(Caller<on_host>, T *)) {
  note("%s", name);
  const Array<T> word(1);
  roc_shmem_sync_all();
  start_body<on_host>([&](Caller<on_host> self) { sequence(self, word); }, one_thread, new_verdict(__FILE__, on_host),
                      nullptr);
  finish_bodies();
  roc_shmem_sync_all();
  expect_seeds(word, 1);
}

// Takes tickets from the first PE's counter, and adds to a total there without fetching.
struct Tickets {
  unsigned long *counter;
  unsigned *total, *parity;
  unsigned long *tickets;
  int each;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    for (int i = 0; i < each; i++) {
      unsigned long ticket;
      if (self.index % 16 == 0 && i % 4 == 3) {
        unsigned long seen = roc_shmem_ulong_atomic_fetch(counter, 0);
        do {
          ticket = seen;
          seen = roc_shmem_ulong_atomic_compare_swap(counter, ticket, ticket + 1, 0);
        } while (seen != ticket);
      } else {
        ticket = roc_shmem_ulong_atomic_fetch_inc(counter, 0);
      }
      tickets[self.index * each + i] = ticket;
      roc_shmem_uint_atomic_add(total, 3, 0);
      roc_shmem_uint_atomic_xor(parity, unsigned(ticket * 2654435761u), 0);
    }
    roc_shmem_quiet();
  }
};

// Has each PE but the first ask the first for all it needs, and tell it so last of all.
struct Visitor {
  Job job;
  long *words;  // [0] to read, [1] to count, then one for each PE

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    EXPECT(roc_shmem_long_g(&words[0], 0), 77);
    EXPECT(roc_shmem_long_atomic_fetch_inc(&words[1], 0) < job.pes - 1, true);
    roc_shmem_long_p(&words[2 + job.me], job.me, 0);
    roc_shmem_quiet();
    EXPECT(roc_shmem_long_g(&words[2 + job.me], 0), job.me);
  }
};

template <Scope S>
void check_passive_target() {
  note("%s scope", name_of(S));
  std::vector<long> expected(2 + job.pes);
  expected[0] = 77;
  const Array<long> words(expected);
  roc_shmem_sync_all();
  if (job.me != 0) start_body<S>(Visitor{job, words}, one_thread, new_verdict(__FILE__, S), nullptr);
  finish_bodies();
  gather(std::vector<int>{job.me});
  if (job.me == 0) {
    expected[1] = job.pes - 1;
    for (int pe = 0; pe < job.pes; pe++) expected[2 + pe] = pe;
  }
  words.expect(expected);
}

}  // namespace

CASE(every_atomic_on_the_host) {
#define CHECK_TYPE(name, Type, SEQUENCE)                             \
  check_on_host<Type>(#name, [](Caller<on_host> self, Type *words) { \
    using T = Type;                                                  \
    SEQUENCE_BODY(SEQUENCE, roc_shmem_##name##_)                     \
  });
  RS_EXTENDED_AMO_TYPES(CHECK_TYPE, EXTENDED_SEQUENCE)
  RS_AMO_TYPES(CHECK_TYPE, STANDARD_SEQUENCE)
  RS_BITWISE_AMO_TYPES(CHECK_TYPE, BITWISE_SEQUENCE)
}

CASE(every_atomic_in_kernels) {
  check_in_kernel<Extended, float>();
  check_in_kernel<Extended, double>();
  check_in_kernel<Standard, int>();
  check_in_kernel<Standard, uint64_t>();
  check_in_kernel<Bitwise, unsigned>();
  check_in_kernel<Bitwise, int64_t>();
}

// The owner's host and kernels and every other PE's, all at once. A lost update repeats a ticket.
CASE(one_counter_for_everyone) {
  const Shape shape = {dim3(2), dim3(job.small ? 20 : 70)};
  const int each = job.small ? 4 : 8, on_the_host = job.small ? 8 : 100, in_kernel = callers(per_thread, shape) * each;
  const Array<unsigned long> counter(1), tickets(in_kernel + on_the_host, Memory::pinned);
  const Array<unsigned> total(1), parity(1);
  const Stream stream;
  roc_shmem_sync_all();
  start_body<per_thread>(Tickets{counter, total, parity, tickets, each}, shape, new_verdict(__FILE__, per_thread),
                         stream);
  start_body<on_host>(Tickets{counter, total, parity, tickets.data() + in_kernel, on_the_host}, shape,
                      new_verdict(__FILE__, on_host), stream);
  finish_bodies();

  std::vector<unsigned long> all = gather(tickets.values());
  std::sort(all.begin(), all.end());
  unsigned expected_parity = 0;
  for (size_t i = 0; i < all.size(); i++) {
    CHECK_EQUAL(all[i], i);
    expected_parity ^= unsigned(i * 2654435761u);
  }
  CHECK_EQUAL(counter.values()[0], job.me == 0 ? all.size() : 0);
  CHECK_EQUAL(total.values()[0], job.me == 0 ? 3 * all.size() : 0);
  CHECK_EQUAL(parity.values()[0], job.me == 0 ? expected_parity : 0);
}

// The first PE waits inside `gather`, which makes no call of the library.
CASE(target_makes_no_call) {
  check_passive_target<on_host>();
  check_passive_target<per_thread>();
}

namespace {

// While one group's fetch is on its way to a PE of this node, others post fences on the same context.
struct FetchOrFence {
  long *word;
  int rounds, pe;

  __device__ void operator()(Caller<per_workgroup> self) const {
    for (int i = 0; i < rounds; i++) {
      if (self.index % 2)
        roc_shmem_fence();
      else
        roc_shmem_long_atomic_fetch_inc(word, pe);
    }
  }
};

CASE(fences_beside_fetches) {
  const Array<long> counter(1);
  const int rounds = job.small ? 10 : 100, neighbour = (job.me ^ 1) < job.pes ? job.me ^ 1 : job.me;
  run<per_workgroup>(FetchOrFence{counter, rounds, neighbour}, {dim3(6), dim3(1)});
  counter.expect({3L * rounds});
}

// One group writes words of two equal halves and reads them back, while another watches what it is sent.
struct EqualHalves {
  uint64_t *word, *is_over;
  uint32_t rounds;
  int pe;

  __device__ void operator()(Caller<per_workgroup> self) const {
    for (uint32_t i = 1; i <= rounds && self.index == 0; i++) {
      roc_shmem_uint64_p(word, uint64_t(i * 0x01010101u) * 0x100000001, pe);
      const uint64_t echo = roc_shmem_uint64_g(word, pe);
      EXPECT(echo >> 32, echo & UINT32_MAX);
    }
    if (self.index == 0) roc_shmem_fence();
    if (self.index == 0) roc_shmem_signal_set(is_over, 1, pe);
    while (self.index == 1 && !roc_shmem_signal_fetch(is_over)) {
      const uint64_t seen = roc_shmem_signal_fetch(word);
      EXPECT(seen >> 32, seen & UINT32_MAX);
    }
  }
};

// Small collectives keep data and its flag in one word.
CASE(a_word_arrives_whole) {
  const Array<uint64_t> words(2);
  run<per_workgroup>(EqualHalves{words, words + 1, job.small ? 20u : 300u, job.ahead(1)}, {dim3(2), dim3(1)});
}

}  // namespace

namespace {

// Quarters are exact in any order, and would come to nothing as integers.
struct RealSums {
  float *single;
  double *twofold, *tickets;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    roc_shmem_float_atomic_add(single, 0.25f, 0);
    self.store(&tickets[self.index], roc_shmem_atomic_fetch_add(twofold, 0.25, 0));
    roc_shmem_quiet();
  }
};

}  // namespace

CASE(reals_are_added_atomically) {
  const Shape shape = {dim3(2), dim3(job.small ? 3 : 20)};
  const int threads = callers(per_thread, shape);
  const Array<float> single(1);
  const Array<double> twofold(1), tickets(threads + 2);
  roc_shmem_sync_all();
  start_body<per_thread>(RealSums{single, twofold, tickets.data() + 2}, shape, new_verdict(__FILE__, per_thread),
                         nullptr);
  shmemx_float_atomic_add(single, 0.25f, 0);
  const double from_c = shmemx_double_atomic_fetch_add(twofold, 0.25, 0);
  finish_bodies();
  run<on_host>(RealSums{single, twofold, tickets.data() + 1});

  std::vector<double> mine = tickets.values();
  mine[0] = from_c;
  std::vector<double> all = gather(mine);
  std::sort(all.begin(), all.end());
  for (size_t i = 0; i < all.size(); i++) CHECK(all[i] == 0.25 * double(i));
  single.expect({job.me ? 0 : 0.25f * float(all.size())});
}
