// Counts words in a hash table spread over all PEs: hash_table [words on each PE]
//
// Every thread of every PE inserts at once, with no lock and no help from the PE that owns a slot. A compare-and-swap
// claims a slot for a key, and an add counts it. The lanes of a wavefront aim at different PEs and take different
// numbers of probes, which the unsuffixed calls allow.
#include "common.hpp"

using namespace rocshmem;

constexpr int groups = 4, threads_per_group = 64;
constexpr uint64_t empty = 0;

struct Slot {
  uint64_t key, count;
};

__host__ __device__ inline uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
  x = (x ^ x >> 27) * 0x94d049bb133111ebu;
  return x ^ x >> 31;
}

// A key has one owner, and is found there by linear probing.
struct Table {
  Slot *slots;  // symmetric
  size_t capacity;

  __device__ int owner(uint64_t key) const { return int((scramble(key) >> 32) % roc_shmem_n_pes()); }
  __device__ Slot *slot(uint64_t key, size_t probe) const { return &slots[(scramble(key) + probe) % capacity]; }

  __device__ void add(uint64_t key) const {
    for (size_t probe = 0; probe < capacity; probe++) {
      // Of the threads that race for an empty slot one wins, and the others learn its key.
      const uint64_t found = roc_shmem_uint64_atomic_compare_swap(&slot(key, probe)->key, empty, key, owner(key));
      if (found == empty || found == key) {
        roc_shmem_uint64_atomic_inc(&slot(key, probe)->count, owner(key));
        return;
      }
    }
  }

  // Only for a table that nobody is changing.
  __device__ uint64_t count(uint64_t key) const {
    for (size_t probe = 0; probe < capacity; probe++) {
      Slot copy;
      roc_shmem_getmem(&copy, slot(key, probe), sizeof copy, owner(key));
      if (copy.key == key) return copy.count;
      if (copy.key == empty) break;
    }
    return 0;
  }
};

// The text: keys from 1 to `vocabulary`.
__host__ __device__ inline uint64_t word(int pe, size_t position, size_t vocabulary) {
  return 1 + scramble(uint64_t(pe) << 32 | position) % vocabulary;
}

__global__ void count_words(Table table, size_t words, size_t vocabulary) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < words; i += gridDim.x * blockDim.x) {
    table.add(word(roc_shmem_my_pe(), i, vocabulary));
  }
  // An increment returns nothing, so it may still be on its way.
  roc_shmem_quiet();
}

__global__ void look_up(Table table, uint64_t *counts, size_t keys) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < keys; i += gridDim.x * blockDim.x) {
    counts[i] = table.count(i + 1);
  }
}

int main(int argc, char **argv) {
  roc_shmem_init();
  const size_t words = argument(argc, argv, 1, 4000, "usage: hash_table [words on each PE]");
  // Some of the keys that are looked up were never inserted.
  const size_t vocabulary = words / 4 + 1, keys = vocabulary + 16;
  const int pes = roc_shmem_n_pes();
  const Table table = {symmetric<Slot>(2 * vocabulary), 2 * vocabulary};
  uint64_t *counts;
  check(hipMalloc(&counts, keys * sizeof *counts));

  count_words<<<groups, threads_per_group>>>(table, words, vocabulary);
  finish_kernels();
  roc_shmem_barrier_all();
  look_up<<<groups, threads_per_group>>>(table, counts, keys);
  finish_kernels();

  std::vector<uint64_t> expected(keys);
  for (int pe = 0; pe < pes; pe++) {
    for (size_t i = 0; i < words; i++) expected[word(pe, i, vocabulary) - 1]++;
  }
  const long wrong = total(download(counts, keys) != expected);
  if (roc_shmem_my_pe() == 0) {
    printf("hash_table: %zu words from %d PEs, %zu keys looked up: %s\n", words * pes, pes, keys,
           wrong ? "WRONG" : "correct");
  }

  check(hipFree(counts));
  roc_shmem_free(table.slots);
  roc_shmem_finalize();
  return wrong != 0;
}
