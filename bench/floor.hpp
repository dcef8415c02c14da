// All-reduces of floats as a framework would write them by hand, over pointers into its peers' memory. They check
// nothing, never time out, and take only sizes that divide evenly, so their times are the floor for the library's.
#ifndef BENCH_FLOOR_HPP
#define BENCH_FLOOR_HPP

#include <hip/hip_runtime.h>
#include <stdint.h>

namespace by_hand {

constexpr unsigned most_pes = 8, most_groups = 32, threads = 512;
// What one PE may send another in a hop.
constexpr unsigned most_pairs = 64 << 10;

// Each PE has one of these, zeroed. A workgroup deals only with the peers' workgroups of its own number.
struct Mailbox {
  struct alignas(128) {
    uint64_t meetings, arrivals[most_pes];
    uint32_t exchanges;
  } groups[most_groups];
  // By the parity of the exchange, the hop, the sender, and the half of a pair of floats.
  uint64_t inboxes[2][2][most_pes][2][most_pairs];
};

struct Peers {
  unsigned me;
  const float *sources[most_pes];
  float *dests[most_pes];
  Mailbox *mailboxes[most_pes];
  // This PE's again, since an index that is not a constant can move the arguments to slow memory.
  const float *source;
  float *dest;
  Mailbox *mailbox;
};

__device__ inline uint64_t load(const uint64_t *word) {
  return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}
__device__ inline void store(uint64_t *word, uint64_t value) {
  __hip_atomic_store(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}
// On the cpu platform this lets the workgroup's other threads run.
__device__ inline void give_way() {
#ifndef __CUDACC__
  __builtin_amdgcn_s_sleep(0);
#endif
}

// A barrier. With `publishes`, each side also sees what the other has stored: the first fence pairs with the peer's
// second.
template <unsigned pes, bool publishes>
__device__ inline void meet(const Peers &peers, uint64_t meeting) {
  Mailbox *theirs = nullptr;
  for (unsigned pe = 0; pe < pes; pe++) theirs = pe == threadIdx.x ? peers.mailboxes[pe] : theirs;
  __syncthreads();
  if (theirs) {
    if (publishes) __threadfence_system();
    store(&theirs->groups[blockIdx.x].arrivals[peers.me], meeting);
    while (load(&peers.mailbox->groups[blockIdx.x].arrivals[threadIdx.x]) < meeting) give_way();
    if (publishes) __threadfence_system();
  }
  __syncthreads();
}

// Reads the sources where they lie. With `is_divided`, each PE sums one part and writes it to every dest.
template <unsigned pes, bool is_divided>
__global__ void __launch_bounds__(threads) direct_sum(Peers peers, unsigned vectors) {
  // The count is kept in the GPU's memory, because a graph passes the same arguments each time.
  uint64_t &meetings = peers.mailbox->groups[blockIdx.x].meetings;
  const uint64_t before = meetings;
  meet<pes, false>(peers, before + 1);
  const unsigned first = is_divided ? peers.me * vectors : 0;
  for (unsigned i = blockIdx.x * threads + threadIdx.x; i < vectors; i += gridDim.x * threads) {
    float4 total = {0, 0, 0, 0};
    for (unsigned pe = 0; pe < pes; pe++) {
      const float4 term = ((const float4 *)peers.sources[pe])[first + i];
      total = {total.x + term.x, total.y + term.y, total.z + term.z, total.w + term.w};
    }
    for (unsigned pe = 0; pe < (is_divided ? pes : 1); pe++)
      ((float4 *)(is_divided ? peers.dests[pe] : peers.dest))[first + i] = total;
  }
  meet<pes, is_divided>(peers, before + 2);
  if (threadIdx.x == 0) meetings = before + 2;
}

// Sends `pairs[pe]` to each other PE, and replaces it with what that PE sends. Each float travels in one word with the
// number of the exchange, so nothing needs a fence. A PE that is two exchanges ahead has heard from everybody in the
// one between, so two inboxes are enough.
template <unsigned pes>
__device__ inline void trade(const Peers &peers, uint32_t exchange, unsigned hop, unsigned i, float2 (&pairs)[pes]) {
  const uint64_t flag = (uint64_t)exchange << 32;
  for (unsigned pe = 0; pe < pes; pe++) {
    if (pe == peers.me) continue;
    auto &halves = peers.mailboxes[pe]->inboxes[exchange % 2][hop][peers.me];
    store(&halves[0][i], flag | __float_as_uint(pairs[pe].x));
    store(&halves[1][i], flag | __float_as_uint(pairs[pe].y));
  }
  for (;; give_way()) {
    // This PE's own inbox is read too, because a branch between the loads would make each wait for the last.
    uint64_t words[pes][2], differences = 0;
    for (unsigned pe = 0; pe < pes; pe++)
      for (unsigned half = 0; half < 2; half++)
        words[pe][half] = load(&peers.mailbox->inboxes[exchange % 2][hop][pe][half][i]);
    for (unsigned pe = 0; pe < pes; pe++) {
      if (pe == peers.me) continue;
      const uint64_t x = words[pe][0], y = words[pe][1];
      differences |= (x ^ flag) | (y ^ flag);
      pairs[pe] = {__uint_as_float((uint32_t)x), __uint_as_float((uint32_t)y)};
    }
    if (differences >> 32 == 0) return;
  }
}

// In one hop everybody gets the whole of each source. In two, each PE sums one part and then sends the sums.
template <unsigned pes, unsigned hops>
__global__ void __launch_bounds__(threads) packet_sum(Peers peers, unsigned count) {
  uint32_t &exchanges = peers.mailbox->groups[blockIdx.x].exchanges;
  const uint32_t exchange = exchanges + 1;
  const unsigned stride = hops == 2 ? count : 0;
  for (unsigned i = blockIdx.x * threads + threadIdx.x; i < count; i += gridDim.x * threads) {
    float2 pairs[pes], total = {0, 0};
    for (unsigned pe = 0; pe < pes; pe++) pairs[pe] = ((const float2 *)peers.source)[pe * stride + i];
    trade(peers, exchange, 0, i, pairs);
    for (const float2 term : pairs) total = {total.x + term.x, total.y + term.y};
    for (float2 &pair : pairs) pair = total;
    if (hops == 2) trade(peers, exchange, 1, i, pairs);
    for (unsigned pe = 0; pe < (hops == 2 ? pes : 1); pe++) ((float2 *)peers.dest)[pe * stride + i] = pairs[pe];
  }
  __syncthreads();
  if (threadIdx.x == 0) exchanges = exchange;
}

inline bool serves(int pes) { return pes == 2 || pes == 4 || pes == 8; }

// The grid grows until it is full, so an item belongs to the same workgroup at every size.
inline void launch(void (*kernel)(Peers, unsigned), const Peers &peers, size_t items, hipStream_t stream) {
  const unsigned groups = (unsigned)(items + threads - 1) / threads;
  kernel<<<(groups < most_groups ? groups : most_groups), threads, 0, stream>>>(peers, (unsigned)items);
}

template <bool is_divided>
void enqueue_direct(const Peers &peers, int pes, size_t bytes, hipStream_t stream) {
  const auto kernel = pes == 2   ? direct_sum<2, is_divided>
                      : pes == 4 ? direct_sum<4, is_divided>
                                 : direct_sum<8, is_divided>;
  launch(kernel, peers, bytes / sizeof(float4) / (is_divided ? pes : 1), stream);
}

template <unsigned hops>
void enqueue_packets(const Peers &peers, int pes, size_t bytes, hipStream_t stream) {
  const auto kernel = pes == 2 ? packet_sum<2, hops> : pes == 4 ? packet_sum<4, hops> : packet_sum<8, hops>;
  launch(kernel, peers, bytes / sizeof(float2) / (hops == 2 ? pes : 1), stream);
}

}  // namespace by_hand

#endif
