// Contexts, teams as kernels see them, and the queries.
#include <algorithm>

#include "device/calls/harness/harness.hpp"

namespace {

struct Slots {
  int value, block[20], signalled[20], fetched[20], counter;
  uint64_t signal;
};

// Uses each family through a context whose team is the world in reverse, so that a PE taken as a world number is wrong.
struct TeamNumbering {
  Job job;
  roc_shmem_team_t team;
  Slots *slots;
  const int *source;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    roc_shmem_ctx_t context = ROC_SHMEM_CTX_INVALID;
    if constexpr (S == on_host) {
      ON_HOST(EXPECT(roc_shmem_team_create_ctx(team, 0, &context), 0));
    } else {
      EXPECT(roc_shmem_wg_team_create_ctx(team, ROC_SHMEM_CTX_WG_PRIVATE, &context), 0);
    }
    const int member = roc_shmem_ctx_my_pe(context), next = (member + 1) % job.pes;
    roc_shmem_team_t its_team = nullptr;
    EXPECT(member, job.pes - 1 - job.me);
    EXPECT(roc_shmem_ctx_n_pes(context), job.pes);
    EXPECT(roc_shmem_ctx_get_team(context, &its_team), 0);
    EXPECT(its_team == team, true);

    Slots *mine = &slots[self.index];
    SCOPED(roc_shmem_ctx_int_put_nbi, context, mine->block, source, 20, next);
    SCOPED(roc_shmem_ctx_int_put_signal, context, mine->signalled, source, 20, &mine->signal, job.me + 1,
           ROC_SHMEM_SIGNAL_ADD, next);
    SCOPED(roc_shmem_ctx_int_get_nbi, context, mine->fetched, source, 20, next);
    if (self.lane == 0) {
      roc_shmem_ctx_int_p(context, &mine->value, job.me + 1, next);
      EXPECT(roc_shmem_ctx_int_g(context, source, next), job.behind(1) * 100);
      EXPECT(roc_shmem_ctx_int_atomic_fetch_add(context, &mine->counter, job.me + 1, next), 0);
    }
    SCOPED(roc_shmem_ctx_quiet, context);
    for (int i = self.lane; i < 20; i += self.lanes) EXPECT(self.load(&mine->fetched[i]), job.behind(1) * 100 + i);

    if constexpr (S == on_host) {
      ON_HOST(roc_shmem_ctx_destroy(context));
    } else {
      roc_shmem_wg_ctx_destroy(&context);
    }
  }
};

struct Exhaustion {
  roc_shmem_ctx_t *contexts;
  int room;
  int *made;

  __device__ void operator()(Caller<per_workgroup> self) const {
    __shared__ roc_shmem_ctx_t context;
    int count = 0;
    while (count < room && roc_shmem_wg_ctx_create(0, &context) == 0) {
      if (self.lane == 0) contexts[count] = context;
      count++;
      __syncthreads();
    }
    EXPECT(context == ROC_SHMEM_CTX_INVALID, true);
    roc_shmem_wg_ctx_destroy(&context);
    for (int i = 0; i < count; i++) roc_shmem_wg_ctx_destroy(contexts[i]);
    if (self.lane == 0) *made = count;
  }
};

// Destroying a context completes its operations.
struct ShortLived {
  Job job;
  int *words;

  __device__ void operator()(Caller<per_workgroup> self) const {
    __shared__ roc_shmem_ctx_t context;
    EXPECT(roc_shmem_wg_ctx_create(ROC_SHMEM_CTX_WG_PRIVATE, &context), 0);
    if (self.lane == self.lanes - 1)
      roc_shmem_ctx_int_p(context, &words[self.index], job.me + 1, job.ahead(self.index));
    roc_shmem_wg_ctx_destroy(&context);
  }
};

struct NodeCounter {
  unsigned *counter;
  int rounds;

  __device__ void operator()(Caller<per_thread> self) const {
    roc_shmem_ctx_t node;
    EXPECT(roc_shmem_wg_team_create_ctx(ROC_SHMEM_TEAM_SHARED, 0, &node), 0);
    for (int round = 0; round < rounds; round++) roc_shmem_ctx_uint_atomic_inc(node, counter, 0);
    roc_shmem_wg_ctx_destroy(node);
  }
};

struct Queries {
  Job job;
  roc_shmem_team_t evens;
  int *words;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD, node = ROC_SHMEM_TEAM_SHARED;
    const bool even = job.me % 2 == 0;
    int threads = -1;
    roc_shmem_query_thread(&threads);
    EXPECT(threads, ROC_SHMEM_THREAD_MULTIPLE);
    EXPECT(roc_shmem_my_pe(), job.me);
    EXPECT(roc_shmem_n_pes(), job.pes);
    EXPECT(roc_shmem_ctx_my_pe(ROC_SHMEM_CTX_DEFAULT), job.me);
    EXPECT(roc_shmem_team_my_pe(evens), even ? job.me / 2 : -1);
    EXPECT(roc_shmem_team_n_pes(evens), even ? (job.pes + 1) / 2 : -1);
    EXPECT(roc_shmem_team_translate_pe(node, roc_shmem_team_my_pe(node), world), job.me);
    EXPECT(roc_shmem_team_translate_pe(world, job.pes, world), -1);
    for (int pe = 0; pe < job.pes; pe++) {
      EXPECT(roc_shmem_team_translate_pe(world, pe, evens), even && pe % 2 == 0 ? pe / 2 : -1);
    }
    if constexpr (S != on_host) {
      roc_shmem_ctx_t context;
      EXPECT(roc_shmem_wg_team_create_ctx(evens, 0, &context) == 0, even);
      roc_shmem_wg_ctx_destroy(context);
      // A kernel can load from exactly the PEs of its node.
      for (int pe = 0; pe < job.pes; pe++) {
        const int neighbour = roc_shmem_team_translate_pe(world, pe, node);
        const int *there = static_cast<int *>(roc_shmem_ptr(words, pe));
        EXPECT(there != nullptr, neighbour >= 0);
        if (there) EXPECT(*there, pe + 1);
        if (there) EXPECT(roc_shmem_team_ptr(node, words, neighbour) == there, true);
      }
      const uint64_t start = roc_shmem_timer();
      uint64_t now = start;
      for (int tries = 0; now == start && tries < 1000000; tries++) now = roc_shmem_timer();
      EXPECT(now > start, true);
    }
  }
};

}  // namespace

CASE_AT_EACH_SCOPE(contexts_number_pes_by_their_team) {
  note("%s scope", name_of(S));
  const Team reversed(job.pes - 1, -1, job.pes);
  const Shape shape = S == per_thread ? Shape{dim3(2), dim3(9)} : usual_shape;
  std::vector<int> numbers(20);
  Slots expected = {};
  for (int i = 0; i < 20; i++) {
    numbers[i] = job.me * 100 + i;
    expected.block[i] = expected.signalled[i] = job.ahead(1) * 100 + i;
    expected.fetched[i] = job.behind(1) * 100 + i;
  }
  expected.signal = expected.value = expected.counter = job.ahead(1) + 1;
  const Array<int> source(numbers);
  const Array<Slots> slots(callers(S, shape));
  run<S>(TeamNumbering{job, reversed, slots, source}, shape);
  slots.expect(std::vector<Slots>(callers(S, shape), expected));
}

// The second pass finds every context returned.
CASE(running_out_of_contexts_is_an_error) {
  const char *setting = getenv("ROC_SHMEM_MAX_NUM_CONTEXTS");
  const int limit = setting ? atoi(setting) : 1024;
  const Array<roc_shmem_ctx_t> contexts(limit + 1, Memory::device);
  const Array<int> made(1, Memory::pinned);
  for (int pass = 0; pass < 2; pass++) {
    run<per_workgroup>(Exhaustion{contexts, limit + 1, made}, {dim3(1), dim3(job.small ? 3 : 70)});
    CHECK_EQUAL(made.values()[0], limit);
    std::vector<uint32_t> places;
    for (roc_shmem_ctx_t context : contexts.values()) places.push_back(RS_HANDLE_INDEX(context.ctx_opaque));
    std::sort(places.begin(), places.end());
    CHECK(std::adjacent_find(places.begin(), places.end()) == places.end());
  }
}

// No more workgroups run at a time than there are contexts, though more do in all.
CASE(workgroups_reuse_contexts) {
  const int groups = job.small ? 20 : 400;
  std::vector<int> expected(groups);
  for (int i = 0; i < groups; i++) expected[i] = job.behind(i) + 1;
  for (int launch = 0; launch < 3; launch++) {
    const Array<int> words(groups);
    run<per_workgroup>(ShortLived{job, words}, {dim3(groups), dim3(3)});
    words.expect(expected);
  }
}

CASE(atomics_inside_a_node) {
  const Array<unsigned> counter(1);
  const int rounds = job.small ? 2 : 50, members = roc_shmem_team_n_pes(ROC_SHMEM_TEAM_SHARED);
  run<per_thread>(NodeCounter{counter, rounds});
  const bool owner = roc_shmem_team_my_pe(ROC_SHMEM_TEAM_SHARED) == 0;
  CHECK_EQUAL(counter.values()[0], owner ? rounds * members * callers(per_thread, usual_shape) : 0);
}

CASE(queries) {
  const Team evens(0, 2, (job.pes + 1) / 2);
  const Array<int> word(std::vector<int>{job.me + 1});
  run<on_host>(Queries{job, evens, word});
  run<per_thread>(Queries{job, evens, word}, {dim3(1), dim3(3)});
}
