// Tables of blocks, signals that are consumed, and attached memory on streams.
#include <algorithm>
#include <numeric>

#include "segments.hpp"

namespace {

constexpr size_t pages = 40, entries = 25;

struct Tables {
  int32_t dest[pages], source[pages];
};

// No block of dest is named twice, and a pair now and then is skipped.
Tables tables_for(uint64_t seed) {
  Tables tables;
  std::iota(tables.dest, tables.dest + pages, 0);
  for (size_t i = 0; i < pages; i++) {
    std::swap(tables.dest[i], tables.dest[next_random(&seed) % (i + 1)]);
    tables.source[i] = int32_t(next_random(&seed) % (pages + 3)) - 3;
  }
  tables.dest[next_random(&seed) % entries] = -1;
  return tables;
}

Bytes moved(Bytes dest, const Bytes &source, const Tables &tables, size_t block) {
  for (size_t i = 0; i < entries; i++)
    if (tables.dest[i] >= 0 && tables.source[i] >= 0)
      memcpy(&dest[(size_t)tables.dest[i] * block], &source[(size_t)tables.source[i] * block], block);
  return dest;
}

struct Words : Memory {
  Words() : Memory(heap, 2 * sizeof(uint64_t)) {
    copy(base, Bytes(2 * sizeof(uint64_t)).data(), 2 * sizeof(uint64_t));
    roc_shmem_barrier_all();
  }
  uint64_t *arrived = (uint64_t *)base, *taken = arrived + 1;
};

// `put(tables, local, signal)` and `get(tables, local)` move blocks between `local` and the next PE's `far`.
template <class Put, class Get>
void check_blocks(char *far, size_t block, Put put, Get get) {
  const Ring ring;
  const size_t bytes = pages * block;
  const Memory local(coarse, bytes), on_gpu(coarse, sizeof(Tables));
  const Words words;
  const auto far_of = [&](int pe) { return noise((uint64_t)pe, bytes); };
  const auto local_of = [&](int pe) { return noise(100 + (uint64_t)pe, bytes); };
  const auto tables_of = [&](int pe) { return tables_for(block + (uint64_t)pe); };
  const Tables tables = tables_of(ring.me);
  copy(on_gpu.base, &tables, sizeof tables);
  copy(far, far_of(ring.me).data(), bytes);
  copy(local.base, local_of(ring.me).data(), bytes);
  roc_shmem_barrier_all();

  get((Tables *)on_gpu.base, local.base);
  CHECK(read(local.base, bytes) == moved(local_of(ring.me), far_of(ring.next), tables, block));
  copy(local.base, local_of(ring.me).data(), bytes);
  roc_shmem_barrier_all();

  put((Tables *)on_gpu.base, local.base, words.arrived);
  roc_shmem_signal_consume_on_stream(words.arrived, 1, stream);
  CHECK(read(far, bytes) == moved(far_of(ring.me), local_of(ring.previous), tables_of(ring.previous), block));
  finish();
  CHECK_EQUAL(roc_shmem_signal_fetch(words.arrived), 0);
}

void blocks_by_table() {
  const int next = Ring().next;
  for (const size_t block : {3, 1040, 20000}) {
    for (const Kind kind : {heap, coarse, pinned}) {
      const Symmetric far(kind, pages * block);
      check_blocks(
          far.base, block,
          [&](const Tables *t, char *local, uint64_t *signal) {
            CHECK(!roc_shmem_put_blocks_signal_on_stream(far.base, t->dest, local, t->source, entries, block, signal, 1,
                                                         ROC_SHMEM_SIGNAL_ADD, next, stream));
          },
          [&](const Tables *t, char *local) {
            CHECK(!roc_shmem_get_blocks_on_stream(local, t->dest, far.base, t->source, entries, block, next, stream));
          });
    }
    for (const Kind kind : {coarse, pinned}) {
      const Attached far(kind, 5 + pages * block);
      check_blocks(
          far.base + 5, block,
          [&](const Tables *t, char *local, uint64_t *signal) {
            CHECK(!roc_shmem_attached_put_blocks_signal_on_stream(&far.next, 5, t->dest, local, t->source, entries,
                                                                  block, signal, 1, ROC_SHMEM_SIGNAL_ADD, stream));
          },
          [&](const Tables *t, char *local) {
            CHECK(!roc_shmem_attached_get_blocks_on_stream(local, t->dest, &far.next, 5, t->source, entries, block,
                                                           stream));
          });
    }
  }
}

__global__ void put_and_signal(roc_shmem_attachment_t far, const char *source, size_t bytes, uint64_t *signal) {
  roc_shmem_attached_put_signal_wg(&far, 0, source, bytes, signal, 1, ROC_SHMEM_SIGNAL_ADD);
}

void attached_signals_follow_their_data() {
  const Ring ring;
  const Words words;
  for (const size_t bytes : {9, 300000})
    for (const Kind kind : {fine, pinned}) {
      Attached far(kind, bytes);
      const Memory local(coarse, bytes);
      CHECK_EQUAL(roc_shmem_attachment_map(&far.next), 0);
      for (uint64_t caller = 0; caller < 3; caller++) {
        copy(local.base, noise(caller + (uint64_t)ring.me, bytes).data(), bytes);
        if (caller == 0)
          CHECK(
              !roc_shmem_attached_put_signal(&far.next, 0, local.base, bytes, words.arrived, 1, ROC_SHMEM_SIGNAL_ADD));
        if (caller == 1)
          CHECK(!roc_shmem_attached_put_signal_on_stream(&far.next, 0, local.base, bytes, words.arrived, 1,
                                                         ROC_SHMEM_SIGNAL_ADD, stream));
        if (caller == 2) put_and_signal<<<1, 128, 0, stream>>>(far.next, local.base, bytes, words.arrived);
        roc_shmem_signal_consume_on_stream(words.arrived, 1, stream);
        CHECK(read(far.base, bytes) == noise(caller + (uint64_t)ring.previous, bytes));
        finish();
      }
    }
}

__global__ void count_up(int *value, int32_t *slot) { *slot = ++*value % 4; }
__global__ void add_up(long *total, const int *inbox, const int32_t *slot, const int *value) {
  *total += inbox[*slot] == *value;
}

// No host waits between the replays, and the table changes in each.
void hand_over_is_replayed() {
  struct Private {
    long matches;
    int value;
    int32_t slot;
  };
  const Ring ring;
  const Words words;
  const Symmetric inbox(coarse, 4 * sizeof(int));
  const Memory memory(coarse, sizeof(Private));
  Private *const own = (Private *)memory.base, result = {};
  copy(own, &result, sizeof result);
  hipGraphExec_t step = captured([&] {
    count_up<<<1, 1, 0, stream>>>(&own->value, &own->slot);
    roc_shmem_put_blocks_signal_on_stream(inbox.base, &own->slot, &own->value, nullptr, 1, sizeof(int), words.arrived,
                                          1, ROC_SHMEM_SIGNAL_ADD, ring.next, stream);
    roc_shmem_signal_consume_on_stream(words.arrived, 1, stream);
    add_up<<<1, 1, 0, stream>>>(&own->matches, (int *)inbox.base, &own->slot, &own->value);
    roc_shmem_signal_add_on_stream(words.taken, 1, ring.previous, stream);
    roc_shmem_signal_consume_on_stream(words.taken, 1, stream);
  });
  for (int i = 0; i < 100; i++) CHECK_HIP(hipGraphLaunch(step, stream));
  finish();
  copy(&result, own, sizeof result);
  CHECK_EQUAL(result.matches, 100);
  CHECK_HIP(hipGraphExecDestroy(step));
}

void bad_tables_are_refused() {
  const Symmetric far(coarse, 1024);
  const Memory local(coarse, 4096);
  const auto put = [&](const void *table, size_t count, size_t block) {
    return [&, table, count, block] {
      roc_shmem_put_blocks_on_stream(far.base, (const int32_t *)table, local.base, nullptr, count, block, 0, stream);
    };
  };
  expect_refusal("ends after 4 of the 5 blocks", put(nullptr, 5, 256));
  expect_refusal("misaligned", put(local.base + 1, 1, 256));
  expect_refusal("overflows", put(nullptr, (size_t)1 << 40, 256));
  expect_refusal("not all symmetric", put(nullptr, 1, 2048));
  const Memory cache(pinned, 512);
  expect_refusal("dest has no table, and its memory ends after 2 of the 3 blocks",
                 [&] { roc_shmem_get_blocks_on_stream(cache.base, nullptr, far.base, nullptr, 3, 256, 0, stream); });
}

// It ends the job.
void entry_is_out_of_range() {
  const Symmetric far(coarse, 1024);
  const Memory table(pinned, sizeof(int32_t));
  *(int32_t *)table.base = 4;
  if (Ring().me == 0)
    roc_shmem_put_blocks_on_stream(far.base, (int32_t *)table.base, far.base, nullptr, 1, 256, 1, stream);
  finish();
}

CASES(TEST_CASE(blocks_by_table), TEST_CASE(attached_signals_follow_their_data), TEST_CASE(hand_over_is_replayed),
      TEST_CASE(bad_tables_are_refused), TEST_CASE(entry_is_out_of_range));

}  // namespace
