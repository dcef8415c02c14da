// A token is sent and then signalled with no fence, at each scope, from each kind of memory and at several sizes. Under
// ROC_SHMEM_CHAOS some of a few rounds must be stale. PE 1 prints which, for check-seeds.
#include <roc_shmem/roc_shmem.hpp>

#include "support/check_hip.hpp"

using namespace rocshmem;

namespace {

constexpr int rounds = 12;
enum Scope { on_host, per_thread, per_wave, per_workgroup };

struct Token {
  const char *name;
  Scope scope;
  size_t words;
  bool is_in_heap, is_blocking;
};

struct Round {
  Token token;
  int *dest, *source;
  uint64_t *signal;
  int number;
  bool has_fence;
};

}  // namespace

__global__ void send(Round round) {
  for (size_t i = threadIdx.x; i < round.token.words; i += blockDim.x) round.source[i] = round.number;
  __syncthreads();
  if (round.token.scope == per_workgroup && round.token.is_blocking)
    roc_shmem_int_put_wg(round.dest, round.source, round.token.words, 1);
  else if (round.token.scope == per_workgroup)
    roc_shmem_int_put_nbi_wg(round.dest, round.source, round.token.words, 1);
  else if (round.token.scope == per_wave)
    roc_shmem_int_put_nbi_wave(round.dest, round.source, round.token.words, 1);
  else if (threadIdx.x == 0)
    roc_shmem_int_put_nbi(round.dest, round.source, round.token.words, 1);
  if (round.has_fence) roc_shmem_fence_wg();
  roc_shmem_signal_set_wg(round.signal, round.number, 1);
  roc_shmem_quiet_wg();
}

__global__ void receive(Round round, int *is_stale) {
  roc_shmem_signal_wait_until(round.signal, ROC_SHMEM_CMP_EQ, round.number);
  *is_stale = round.dest[0] != round.number || round.dest[round.token.words - 1] != round.number;
}

static void send_from_host(const Round &round) {
  std::fill_n(round.source, round.token.words, round.number);
  roc_shmem_int_put(round.dest, round.source, round.token.words, 1);
  if (round.has_fence) roc_shmem_fence();
  roc_shmem_signal_set(round.signal, round.number, 1);
}

// Returns a bit for each round that was stale.
static unsigned play(Round &round, int *is_stale) {
  unsigned stale = 0;
  for (int i = 0; i < rounds; i++) {
    round.number++;
    if (roc_shmem_my_pe() == 1) receive<<<1, 1>>>(round, is_stale);
    roc_shmem_sync_all();
    if (roc_shmem_my_pe() == 0 && round.token.scope == on_host) send_from_host(round);
    if (roc_shmem_my_pe() == 0 && round.token.scope != on_host)
      send<<<1, round.token.scope == per_wave ? 32 : 128>>>(round);
    CHECK_HIP(hipDeviceSynchronize());
    roc_shmem_barrier_all();
    stale |= (unsigned)*is_stale << i;
  }
  return stale;
}

int main(int argc, char **argv) {
  constexpr size_t most_words = 5 << 18;
  const Token tokens[] = {
      {"workgroup", per_workgroup, 2560, true, false}, {"staged", per_workgroup, 2560, false, false},
      {"blocking", per_workgroup, 100, true, true},    {"wavefront", per_wave, 2560, false, false},
      {"thread", per_thread, 4, true, false},          {"large", on_host, most_words, true, true}};
  roc_shmem_init();
  int *heap = (int *)roc_shmem_calloc(2 * most_words + 2, sizeof(int)), *own, *is_stale;
  CHECK_HIP(hipMalloc((void **)&own, 2560 * sizeof(int)));
  CHECK_HIP(hipHostMalloc((void **)&is_stale, sizeof(int), hipHostMallocCoherent));
  *is_stale = 0;
  Round round = {{}, heap, nullptr, (uint64_t *)(heap + 2 * most_words), 0, false};
  for (const Token &token : tokens) {
    if (argc > 1 && strcmp(argv[1], token.name) != 0) continue;
    current_case = token.name;
    round.token = token;
    round.source = token.is_in_heap ? heap + most_words : own;
    round.has_fence = false;
    unsigned stale = 0;
    // On a busy machine the reader may sleep through its moments.
    for (int tries = 0; !stale && tries < (argc > 1 ? 1 : 30); tries++) {
      const unsigned own = play(round, is_stale);
      roc_shmem_uint_max_reduce(ROC_SHMEM_TEAM_WORLD, &stale, &own, 1);
    }
    if (roc_shmem_my_pe() == 1 && stale) printf("%s: stale in the rounds %#x\n", token.name, stale);
    round.has_fence = true;
    if (argc == 1) CHECK_EQUAL(play(round, is_stale), 0);
  }
  roc_shmem_finalize();
}
