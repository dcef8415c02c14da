// The library on an MI300X's bus, with two PEs: what it costs there, and that breaking each rule is noticed.
#include <shmem.h>

#include <roc_shmem/roc_shmem.hpp>
#include <string>
#include <vector>

#include "sabotage.h"
#include "support/check_hip.hpp"

using namespace rocshmem;

namespace {

constexpr size_t large = 1 << 20, words = 1000;

struct Arena {
  char source[large], dest[large];
  uint64_t word[words], signal;
};

// A job that lasts as long as a case.
struct Job {
  explicit Job(enum sabotage during_init = NOTHING) {
    sabotage(during_init);
    roc_shmem_init();
    me = roc_shmem_my_pe(), peer = 1 - me;
    arena = static_cast<Arena *>(roc_shmem_calloc(1, sizeof(Arena)));
    CHECK_HIP(hipMemset(arena->source, 1 + me, large));
    roc_shmem_barrier_all();
  }
  ~Job() { roc_shmem_finalize(); }

  // What this PE's CPU does over the bus while PE 0 acts.
  template <class Action>
  hip_cpu_bus_counts cost_of(Action action) const {
    const hip_cpu_bus_counts before = hip_cpu_bus_count();
    roc_shmem_barrier_all();
    if (me == 0) action();
    CHECK_HIP(hipDeviceSynchronize());
    roc_shmem_barrier_all();
    const hip_cpu_bus_counts after = hip_cpu_bus_count();
    roc_shmem_barrier_all();
    return {after.bytes_read - before.bytes_read, after.flushes - before.flushes};
  }

  void exchange_large() const {
    roc_shmem_putmem(arena->dest, arena->source, large, peer);
    roc_shmem_barrier_all();
    CHECK(std::string(arena->dest, large) == std::string(large, char(1 + peer)));
  }

  Arena *arena;
  int me, peer;
};

__global__ void store(uint64_t *word, uint64_t value) { *word = value; }

void pointers_to_a_peer() {
  const Job job;
  static uint64_t global;
  uint64_t *word = job.arena->word, *for_gpu = static_cast<uint64_t *>(roc_shmem_ptr(word, job.peer));
  CHECK(!shmem_ptr(word, job.peer) && !shmem_team_ptr(SHMEM_TEAM_WORLD, word, job.peer));
  CHECK(shmem_ptr(word, job.me) == word && shmem_ptr(&global, job.peer) && for_gpu);
  store<<<1, 1>>>(for_gpu, 10 + job.me);
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_barrier_all();
  CHECK_EQUAL(*word, 10 + job.peer);
  // The library takes it as a local buffer too.
  roc_shmem_uint64_put(&global, for_gpu, 1, job.me);
  roc_shmem_uint64_get(for_gpu + 1, word, 1, job.me);
  roc_shmem_barrier_all();
  CHECK(global == uint64_t(10 + job.me) && word[1] == uint64_t(10 + job.me));
}

// The data goes by way of the peer's proxy, and each of these signals could take a quicker one.
void signals_do_not_overtake() {
  const Job job;
  static uint64_t global;
  for (uint64_t round = 1; round <= 200; round++) {
    uint64_t *signal = round % 2 ? &global : &job.arena->signal;
    roc_shmem_uint64_put_signal(&job.arena->word[round], &round, 1, signal, 1, ROC_SHMEM_SIGNAL_ADD, job.peer);
    roc_shmem_signal_wait_until(signal, ROC_SHMEM_CMP_GE, (round + 1) / 2);
    CHECK_EQUAL(job.arena->word[round], round);
  }
}

void bulk_data_is_not_read_by_the_cpu() {
  const Job job;
  Arena *arena = job.arena;
  const auto transfers = [&] {
    roc_shmem_putmem(arena->dest, arena->source, large, job.peer);
    roc_shmem_getmem(arena->dest, arena->source, large, job.peer);
  };
  CHECK(job.cost_of(transfers).bytes_read < 1024);
  const uint64_t small = job.cost_of([&] { roc_shmem_putmem(arena->dest, arena->source, 1000, job.peer); }).bytes_read;
  CHECK_THAT(small / 1000 == (job.me == 0 ? 1u : 0u), "%llu bytes", (unsigned long long)small);
}

__global__ void put_words(Arena *arena, bool with_fences) {
  for (size_t i = 0; i < words; i++) {
    roc_shmem_uint64_p(&arena->word[i], i, 1);
    if (with_fences) roc_shmem_fence();
  }
}

// The target's proxy writes them, and every flush is a round trip over its bus.
void only_fences_cost_a_flush_each() {
  const Job job;
  const uint64_t flood = job.cost_of([&] {
                              for (size_t i = 0; i < words; i++) roc_shmem_uint64_p(&job.arena->word[i], i, 1);
                            })
                             .flushes;
  const uint64_t fenced = job.cost_of([&] { put_words<<<1, 1>>>(job.arena, true); }).flushes;
  if (job.me == 1)
    CHECK_THAT(flood < words / 2 && fenced >= words, "%llu and %llu flushes", (unsigned long long)flood,
               (unsigned long long)fenced);
}

void rdma_is_flushed_by_the_adapter() {
  const Job job;
  Arena *arena = job.arena;
  const auto expect = [](const std::string &calls) {
    const char *log = take_rdma_log();
    CHECK_THAT(log == calls, "UCX's calls were %s", log);
  };
  constexpr size_t piece = 100000;
  take_rdma_log();
  roc_shmem_putmem_nbi(arena->dest, arena->source, piece, job.peer);
  roc_shmem_putmem_signal(arena->dest + piece, arena->source, piece, &arena->signal, 1, ROC_SHMEM_SIGNAL_SET, job.peer);
  roc_shmem_signal_wait_until(&arena->signal, ROC_SHMEM_CMP_EQ, 1);
  roc_shmem_quiet();
  expect("PPfpg");
  roc_shmem_getmem(arena->dest, arena->source, piece, job.peer);
  expect("Gfpg");
  // Host memory needs none.
  roc_shmem_getmem(std::vector<char>(piece).data(), arena->source, piece, job.peer);
  roc_shmem_quiet();
  expect("G");
}

template <enum sabotage kind>
void data_arrives_despite() {
  const Job job(kind);
  take_rdma_log();
  job.exchange_large();
  CHECK_EQUAL(strlen(take_rdma_log()), 0);
}

void library_touches_an_import() {
  const Job job(TRUST_IMPORTS);
  roc_shmem_uint64_p(job.arena->word, 1, job.peer);
}

void program_touches_an_import() {
  const Job job;
  *static_cast<volatile uint64_t *>(roc_shmem_ptr(job.arena->word, job.peer)) = 1;
}

void signals_without_a_flush() {
  const Job job;
  sabotage(SKIP_FLUSHES);
  roc_shmem_putmem_signal(job.arena->dest, "data", 4, &job.arena->signal, 1, ROC_SHMEM_SIGNAL_SET, job.me);
}

void acknowledges_without_a_flush() {
  const Job job;
  if (job.me == 1) sabotage(SKIP_FLUSHES);
  roc_shmem_barrier_all();
  if (job.me == 0) roc_shmem_uint64_p(job.arena->word, 1, 1);
}

void locks_the_bus() {
  const Job job(LOCK_THE_BUS);
  roc_shmem_uint64_atomic_inc(job.arena->word, job.peer);
}

void sends_an_iov() {
  const Job job(JOIN_IN_AN_IOV);
  roc_shmem_putmem(job.arena->dest, job.arena->source, 20000, job.peer);
}

// The call looks at both ends of the buffer, and cannot know what lies between.
void kernel_reads_pageable_memory() {
  const Job job;
  std::vector<char> buffer(3 * 4096);
  CHECK_HIP(hipHostRegister(&buffer[0], 4096, hipHostRegisterMapped));
  CHECK_HIP(hipHostRegister(&buffer[2 * 4096], 4096, hipHostRegisterMapped));
  roc_shmem_putmem_on_stream(job.arena->dest, buffer.data(), buffer.size(), job.peer, nullptr);
  CHECK_HIP(hipDeviceSynchronize());
}

void stream_call_names_a_pageable_end() {
  const Job job;
  std::vector<char> buffer(2 * 4096);
  CHECK_HIP(hipHostRegister(buffer.data(), 4096, hipHostRegisterMapped));
  roc_shmem_putmem_on_stream(job.arena->dest, buffer.data(), buffer.size(), job.peer, nullptr);
}

}  // namespace

int main(int argc, char **argv) {
  static const test_case cases[] = {TEST_CASE(pointers_to_a_peer),
                                    TEST_CASE(signals_do_not_overtake),
                                    TEST_CASE(bulk_data_is_not_read_by_the_cpu),
                                    TEST_CASE(only_fences_cost_a_flush_each),
                                    TEST_CASE(rdma_is_flushed_by_the_adapter),
                                    {"registration_fails", data_arrives_despite<REFUSE_REGISTRATION>},
                                    {"ucx_lacks_rocm", data_arrives_despite<HIDE_ROCM>},
                                    TEST_CASE(library_touches_an_import),
                                    TEST_CASE(program_touches_an_import),
                                    TEST_CASE(signals_without_a_flush),
                                    TEST_CASE(acknowledges_without_a_flush),
                                    TEST_CASE(locks_the_bus),
                                    TEST_CASE(sends_an_iov),
                                    TEST_CASE(kernel_reads_pageable_memory),
                                    TEST_CASE(stream_call_names_a_pageable_end)};
  CHECK_THAT(argc > 1, "%s", "name the cases to run");
  RUN_CASES(cases, argc, argv);
}
