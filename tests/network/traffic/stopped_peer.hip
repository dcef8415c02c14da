// PE 1 takes nothing in. Whatever waits for it by mistake hangs the job.
#include <thread>

#include "job.hpp"
#include "support/resident.h"

namespace {

enum Kind { bulk_puts, bulk_gets, puts_with_signals, tokens, private_puts, small_gets, atomics, kinds };

struct Tally {
  unsigned long long issued, must_end;
};

__host__ __device__ void issue(roc_shmem_ctx_t context, Arena *arena, Kind kind) {
  char own[2048] = {};
  switch (kind) {
    case bulk_puts: return roc_shmem_ctx_putmem_nbi(context, arena->dest, arena->source, bulk, 1);
    case bulk_gets: return roc_shmem_ctx_getmem_nbi(context, arena->dest, arena->source, bulk, 1);
    case puts_with_signals:
    case tokens:
      return roc_shmem_ctx_putmem_signal_nbi(context, arena->dest, arena->source, kind == tokens ? token : bulk,
                                             &arena->counter, 1, ROC_SHMEM_SIGNAL_ADD, 1);
    case private_puts: return roc_shmem_ctx_putmem(context, arena->dest, own, sizeof own, 1);
    case small_gets: return roc_shmem_ctx_getmem_nbi(context, arena->dest, arena->source, 512, 1);
    default: return roc_shmem_ctx_uint64_atomic_inc(context, &arena->counter, 1);
  }
}

__host__ __device__ void flood(roc_shmem_ctx_t context, Arena *arena, Kind kind, Tally *tally) {
  while (!__atomic_load_n(&tally->must_end, __ATOMIC_RELAXED)) {
    issue(context, arena, kind);
    __atomic_store_n(&tally->issued, tally->issued + 1, __ATOMIC_RELAXED);
  }
  roc_shmem_ctx_quiet(context);
}

__global__ void flood_kernel(roc_shmem_ctx_t context, Arena *arena, Kind kind, Tally *tally) {
  flood(context, arena, kind, tally);
}

// Traffic to PE 1 on a context of its own, which lasts as long as this.
class Flood {
 public:
  Flood(const Job &job, Kind kind, bool by_kernel) {
    CHECK_HIP(hipHostMalloc((void **)&tally_, sizeof *tally_));
    *tally_ = {};
    CHECK(roc_shmem_ctx_create(0, &context_) == 0);
    CHECK_HIP(hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking));
    if (by_kernel)
      flood_kernel<<<1, 1, 0, stream_>>>(context_, job.arena, kind, tally_);
    else
      thread_ = std::thread(flood, context_, job.arena, kind, tally_);
  }

  // Calls `look` until the library has held the producer up.
  template <class Look>
  void await_stall(Look look) const {
    for (unsigned long long before = 0, still = 0; still < 10; look()) {
      usleep(5000);
      const unsigned long long now = __atomic_load_n(&tally_->issued, __ATOMIC_RELAXED);
      still = now == before && now > 0 ? still + 1 : 0;
      before = now;
    }
  }

  // Returns how many it issued.
  unsigned long long end(const Job &job) {
    __atomic_store_n(&tally_->must_end, 1, __ATOMIC_RELAXED);
    job.resume_pe_1();
    if (thread_.joinable()) thread_.join();
    CHECK_HIP(hipStreamSynchronize(stream_));
    const unsigned long long issued = tally_->issued;
    CHECK_HIP(hipStreamDestroy(stream_));
    CHECK_HIP(hipHostFree(tally_));
    roc_shmem_ctx_destroy(context_);
    return issued;
  }

 private:
  Tally *tally_;
  roc_shmem_ctx_t context_;
  hipStream_t stream_;
  std::thread thread_;
};

void floods_are_bounded() {
  const Job job;
  for (int round = 0; round < 2 * kinds && job.me == 0; round++) {
    const Kind kind = Kind(round / 2);
    roc_shmem_uint64_atomic_swap(&job.arena->counter, 0, 1);
    job.stop_pe_1();
    const long before = resident_kib();
    Flood flood(job, kind, round % 2);
    long most = 0;
    flood.await_stall([&] {
      most = std::max(most, resident_kib() - before);
      CHECK_THAT(most < 32 << 10, "flood %d took %ld KiB", round, most);
    });
    const unsigned long long issued = flood.end(job);
    const bool counts = kind == puts_with_signals || kind == tokens || kind == atomics;
    CHECK_EQUAL(roc_shmem_uint64_atomic_fetch(&job.arena->counter, 1), counts ? issued : 0);
    printf("flood %d: %llu operations, %ld KiB\n", round, issued, most);
  }
}

__host__ __device__ void talk_to_pe_2(roc_shmem_ctx_t context, Arena *arena, int rounds) {
  for (int i = 0; i < rounds; i++) {
    roc_shmem_ctx_putmem_signal_nbi(context, arena->dest, arena->source, i % 64 ? 8 : bulk, &arena->counter, 1,
                                    ROC_SHMEM_SIGNAL_ADD, 2);
    if (i % 64 == 0) roc_shmem_ctx_uint64_atomic_fetch_inc(context, &arena->signal, 2);
  }
}

__global__ void talk_on_own_context(Arena *arena, int rounds) {
  __shared__ roc_shmem_ctx_t context;
  if (roc_shmem_wg_ctx_create(0, &context)) return;
  talk_to_pe_2(context, arena, rounds);
  roc_shmem_wg_ctx_destroy(&context);
}

__global__ void talk_after_a_put_to_pe_1(Arena *arena, int rounds) {
  issue(ROC_SHMEM_CTX_DEFAULT, arena, puts_with_signals);
  talk_to_pe_2(ROC_SHMEM_CTX_DEFAULT, arena, rounds);
}

// More than a ring holds.
void other_traffic_goes_on() {
  constexpr int rounds = 700;
  const Job job;
  hipStream_t stream;
  CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  for (int by_kernel = 0; by_kernel < 2 && job.me == 0; by_kernel++) {
    job.stop_pe_1();
    Flood flood(job, puts_with_signals, by_kernel);
    flood.await_stall([] {});
    roc_shmem_ctx_t context;
    CHECK(roc_shmem_ctx_create(0, &context) == 0);
    talk_to_pe_2(context, job.arena, rounds);
    roc_shmem_ctx_destroy(context);
    talk_on_own_context<<<1, 1, 0, stream>>>(job.arena, rounds);
    talk_after_a_put_to_pe_1<<<1, 1, 0, stream>>>(job.arena, rounds);
    CHECK_HIP(hipStreamSynchronize(stream));
    while (roc_shmem_uint64_atomic_fetch(&job.arena->counter, 2) != uint64_t(3 * rounds * (1 + by_kernel))) continue;
    flood.end(job);
    roc_shmem_quiet();
  }
  CHECK_HIP(hipStreamDestroy(stream));
}

template <bool is_stopped, bool exits>
void ending() {
  const Job job;
  if (job.me == 0) {
    if (is_stopped) job.stop_pe_1();
    new Flood(job, bulk_gets, false);
    const Flood *flood = new Flood(job, puts_with_signals, true);
    if (is_stopped) flood->await_stall([] {});
    for (int i = 0; i < 64; i++) roc_shmem_putmem_nbi(job.arena->dest, job.arena->source, large, 1);
    if (exits) roc_shmem_global_exit(7);
  }
  roc_shmem_uint64_wait_until(&job.arena->signal, ROC_SHMEM_CMP_EQ, 1);
}

CASES(TEST_CASE(floods_are_bounded), TEST_CASE(other_traffic_goes_on), {"exit_beside_bulk", ending<false, true>},
      {"exit_beside_a_stopped_peer", ending<true, true>}, {"timeout_beside_a_stopped_peer", ending<true, false>});

}  // namespace
