// soak SECONDS [SEED]: rounds of random traffic from the host and from kernels, until the time is up.
//
// In a round each PE sends every PE a block of random length by a random method, and adds the block's checksum to a
// word there. Receivers check both. A reduction of random length follows. The job fails on any difference, and if
// resident memory grows after the first third of the time.
#include <hip/hip_runtime.h>
#include <roc_shmem/roc_shmem.hpp>

#include <chrono>
#include <vector>

#include "support/resident.h"

using namespace rocshmem;
using Word = unsigned long;

namespace {

constexpr size_t most_words = 1 << 15;
// The rings' bounce buffers become resident slot by slot, up to this. ThreadSanitizer shadows each page several times.
#ifdef __SANITIZE_THREAD__
constexpr long most_growth_kib = 64 << 10;
#else
constexpr long most_growth_kib = 8 << 10;
#endif

enum Method { by_put, by_put_nbi, by_signal, by_strides, by_words, by_atomics, by_get, by_get_nbi, methods };

// Both ends derive the same plan from the seed.
struct Plan {
  Method method;
  size_t words;
  bool in_kernel, has_own_context;
  uint64_t content;

  Plan(uint64_t seed, uint64_t round, int from, int to) {
    uint64_t random = next_random(&seed) ^ (round << 20 | (uint64_t)from << 10 | (uint64_t)to);
    method = (Method)(next_random(&random) % methods);
    const size_t limit = method == by_words || method == by_atomics ? 256 : most_words >> next_random(&random) % 14;
    words = 1 + next_random(&random) % limit;
    in_kernel = next_random(&random) % 2;
    has_own_context = next_random(&random) % 2;
    content = next_random(&random);
  }
  bool is_pulled() const { return method >= by_get; }
  Word word(size_t i) const { return content * (2 * i + 1); }
  Word checksum() const { return content * words * words; }
};

struct Ends {
  Word *dest, *source, *checksum;
  uint64_t *signal;
  int pe;
};

__host__ __device__ void move(roc_shmem_ctx_t context, Method method, size_t words, Ends ends, size_t lane,
                              size_t lanes) {
  const size_t first = words * lane / lanes, count = words * (lane + 1) / lanes - first;
  Word *dest = ends.dest + first, *source = ends.source + first, sum = 0;
  switch (method) {
    case by_put: roc_shmem_ctx_ulong_put(context, dest, source, count, ends.pe); break;
    case by_put_nbi: roc_shmem_ctx_ulong_put_nbi(context, dest, source, count, ends.pe); break;
    case by_signal:
      roc_shmem_ctx_ulong_put_signal(context, dest, source, count, ends.signal, count, ROC_SHMEM_SIGNAL_ADD, ends.pe);
      break;
    case by_strides:
      for (size_t odd = 0; odd < 2; odd++)
        roc_shmem_ctx_ulong_iput(context, dest + odd, source + odd, 2, 2, (count + 1 - odd) / 2, ends.pe);
      break;
    case by_words:
      // The fence must keep the wrong value from landing last.
      for (size_t i = 0; i < count; i++) roc_shmem_ctx_ulong_p(context, dest + i, 0, ends.pe);
      roc_shmem_ctx_fence(context);
      for (size_t i = 0; i < count; i++) roc_shmem_ctx_ulong_p(context, dest + i, source[i], ends.pe);
      break;
    case by_atomics:
      for (size_t i = 0; i < count; i++) roc_shmem_ctx_ulong_atomic_set(context, dest + i, source[i], ends.pe);
      break;
    case by_get: roc_shmem_ctx_ulong_get(context, dest, source, count, ends.pe); break;
    default: roc_shmem_ctx_ulong_get_nbi(context, dest, source, count, ends.pe);
  }
  roc_shmem_ctx_quiet(context);
  for (size_t i = 0; i < count; i++) sum += (method >= by_get ? dest : source)[i];
  roc_shmem_ctx_ulong_atomic_add(context, ends.checksum, sum, method >= by_get ? roc_shmem_my_pe() : ends.pe);
}

__global__ void move_in_kernel(Plan plan, Ends ends) {
  roc_shmem_ctx_t context = ROC_SHMEM_CTX_DEFAULT;
  if (plan.has_own_context && roc_shmem_wg_ctx_create(0, &context) != 0) roc_shmem_global_exit(3);
  move(context, plan.method, plan.words, ends, blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x);
  if (plan.has_own_context) roc_shmem_wg_ctx_destroy(&context);
}

void carry_out(const Plan &plan, const Ends &ends) {
  if (plan.in_kernel) {
    move_in_kernel<<<2, 4>>>(plan, ends);
    return;
  }
  roc_shmem_ctx_t context = ROC_SHMEM_CTX_DEFAULT;
  if (plan.has_own_context) CHECK_EQUAL(roc_shmem_ctx_create(0, &context), 0);
  move(context, plan.method, plan.words, ends, 0, 1);
  if (plan.has_own_context) roc_shmem_ctx_destroy(context);
}

class Soak {
 public:
  explicit Soak(uint64_t seed) : seed_(seed) {
    // Pages count as resident from their first use, which must not look like growth.
    std::vector<Word> copy((size_t)pes_ * most_words);
    for (int pe = 0; pe < pes_; pe++)
      for (Word *buffer : {in_, out_}) roc_shmem_ulong_get(copy.data(), buffer, copy.size(), pe);
    roc_shmem_barrier_all();
  }

  // Returns the bytes that this PE received.
  size_t trade(uint64_t round) {
    for (int pe = 0; pe < pes_; pe++) {
      const Plan plan(seed_, round, me_, pe);
      for (size_t i = 0; i < plan.words; i++) block(out_, pe)[i] = plan.word(i);
    }
    roc_shmem_barrier_all();
    for (int pe = 0; pe < pes_; pe++) {
      const Plan sent(seed_, round, me_, pe), received(seed_, round, pe, me_);
      if (!sent.is_pulled()) carry_out(sent, {block(in_, me_), block(out_, pe), checksum_, signal_, pe});
      if (received.is_pulled()) carry_out(received, {block(in_, pe), block(out_, me_), checksum_, signal_, pe});
    }
    CHECK_EQUAL(hipDeviceSynchronize(), hipSuccess);
    roc_shmem_barrier_all();

    size_t words = 0;
    for (int pe = 0; pe < pes_; pe++) {
      const Plan plan(seed_, round, pe, me_);
      for (size_t i = 0; i < plan.words; i++)
        CHECK_THAT(block(in_, pe)[i] == plan.word(i),
                   "round %lu, PE %d to %d, method %d, in_kernel %d, word %zu of %zu", round, pe, me_, plan.method,
                   plan.in_kernel, i, plan.words);
      words += plan.words;
      expected_checksum_ += plan.checksum();
      if (plan.method == by_signal) expected_signal_ += plan.words;
    }
    CHECK_THAT(*checksum_ == expected_checksum_ && *signal_ == expected_signal_, "round %lu", round);
    return words * sizeof(Word);
  }

  void reduce(uint64_t round) {
    const Plan plan(seed_, round, pes_, pes_);
    Word *source = (Word *)roc_shmem_malloc(plan.words * sizeof(Word));
    for (size_t i = 0; i < plan.words; i++) source[i] = plan.word(i) * (Word)(me_ + 1);
    roc_shmem_ulong_sum_reduce(ROC_SHMEM_TEAM_WORLD, in_, source, plan.words);
    for (size_t i = 0; i < plan.words; i++)
      CHECK_THAT(in_[i] == plan.word(i) * (Word)(pes_ * (pes_ + 1) / 2), "round %lu, word %zu", round, i);
    roc_shmem_free(source);
  }

 private:
  static Word *block(Word *buffer, int pe) { return buffer + (size_t)pe * most_words; }
  static Word *zeros(size_t words) { return (Word *)roc_shmem_calloc(words, sizeof(Word)); }

  const uint64_t seed_;
  const int me_ = roc_shmem_my_pe(), pes_ = roc_shmem_n_pes();
  Word *const in_ = zeros((size_t)pes_ * most_words), *const out_ = zeros((size_t)pes_ * most_words);
  Word *const checksum_ = zeros(1), *const signal_ = zeros(1);
  Word expected_checksum_ = 0, expected_signal_ = 0;
};

}  // namespace

int main(int argc, char **argv) {
  CHECK_THAT(argc == 2 || argc == 3, "%s", "usage: soak SECONDS [SEED]");
  const double seconds = atof(argv[1]);
  roc_shmem_init();
  Soak soak(argc == 3 ? strtoull(argv[2], nullptr, 10) : 1);
  double *elapsed = (double *)roc_shmem_calloc(2, sizeof(double));
  const auto start = std::chrono::steady_clock::now();
  uint64_t round = 0;
  size_t bytes = 0;
  long settled_kib = 0;
  // However slow the machine, buffers get some rounds to reach their working size, and as many again are judged.
  for (constexpr uint64_t fewest_rounds = 30; elapsed[0] < seconds || round < 2 * fewest_rounds; round++) {
    bytes += soak.trade(round);
    soak.reduce(round);
    if (elapsed[0] < seconds / 3 || round < fewest_rounds) settled_kib = resident_kib();
    elapsed[1] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    roc_shmem_double_max_reduce(ROC_SHMEM_TEAM_WORLD, elapsed, elapsed + 1, 1);
  }
  const long final_kib = resident_kib();
  printf("PE %d: %lu rounds, %zu MiB received, resident %ld KiB once settled and %ld KiB at the end\n",
         roc_shmem_my_pe(), round, bytes >> 20, settled_kib, final_kib);
  CHECK(final_kib - settled_kib < most_growth_kib);
  roc_shmem_finalize();
}
