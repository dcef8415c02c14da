// What the program's own buffers cost as targets. The counts come from the cpu platform's MI300X.
#include <functional>

#include "segments.hpp"

namespace {

constexpr size_t bytes = 256 << 10, block = 4096;

__global__ void move_symmetric(char *dest, char *source, int pe) {
  roc_shmem_putmem_wg(dest, source, bytes, pe);
  roc_shmem_getmem_wg(source, dest, bytes, pe);
}

__global__ void move_attached(roc_shmem_attachment_t far, char *local) {
  roc_shmem_attached_put_wg(&far, 0, local, bytes);
  roc_shmem_attached_get_wg(local, &far, 0, bytes);
}

// Both ends are counted, since every PE is both.
void expect_no_reads(const char *name, char *far, char *local, const std::function<void()> &put_then_get) {
  const Ring ring;
  copy(local, noise((uint64_t)ring.me, bytes).data(), bytes);
  const uint64_t before = hip_cpu_bus_count().bytes_read;
  roc_shmem_barrier_all();
  put_then_get();
  finish();
  const uint64_t counted = hip_cpu_bus_count().bytes_read - before;
  // A read of one word completes a flush.
  CHECK_THAT(counted <= 512, "%s: the CPU read %d bytes", name, (int)counted);
  CHECK(read(far, bytes) == noise((uint64_t)ring.previous, bytes));
  copy(far, Bytes(bytes).data(), bytes);
}

void no_cpu_reads_their_data() {
  const int next = Ring().next;
  const Memory first_segment(heap, 31 * mebi);
  for (const Kind kind : {heap, coarse}) {
    const Symmetric far(kind, 2 * mebi), near(kind, 2 * mebi);
    const Memory plain(coarse, bytes);
    for (char *local : {near.base, plain.base}) {
      expect_no_reads("host", far.base, local, [&] {
        roc_shmem_putmem(far.base, local, bytes, next);
        roc_shmem_getmem(local, far.base, bytes, next);
      });
      expect_no_reads("kernel", far.base, local, [&] { move_symmetric<<<1, 128, 0, stream>>>(far.base, local, next); });
      expect_no_reads("stream", far.base, local, [&] {
        roc_shmem_putmem_on_stream(far.base, local, bytes, next, stream);
        roc_shmem_getmem_on_stream(local, far.base, bytes, next, stream);
      });
      expect_no_reads("blocks", far.base, local, [&] {
        roc_shmem_put_blocks_on_stream(far.base, nullptr, local, nullptr, bytes / block, block, next, stream);
        roc_shmem_get_blocks_on_stream(local, nullptr, far.base, nullptr, bytes / block, block, next, stream);
      });
    }
  }
  Attached far(coarse, bytes);
  const Attached near(coarse, bytes);
  const Memory plain(coarse, bytes);
  CHECK_EQUAL(roc_shmem_attachment_map(&far.next), 0);
  for (char *local : {near.base, plain.base}) {
    expect_no_reads("attached, host", far.base, local, [&] {
      roc_shmem_attached_put(&far.next, 0, local, bytes);
      roc_shmem_attached_get(local, &far.next, 0, bytes);
    });
    expect_no_reads("attached, kernel", far.base, local,
                    [&] { move_attached<<<1, 128, 0, stream>>>(far.next, local); });
    expect_no_reads("attached, stream", far.base, local, [&] {
      roc_shmem_attached_put_on_stream(&far.next, 0, local, bytes, stream);
      roc_shmem_attached_get_on_stream(local, &far.next, 0, bytes, stream);
    });
    expect_no_reads("attached, blocks", far.base, local, [&] {
      roc_shmem_attached_put_blocks_on_stream(&far.next, 0, nullptr, local, nullptr, bytes / block, block, stream);
      roc_shmem_attached_get_blocks_on_stream(local, nullptr, &far.next, 0, nullptr, bytes / block, block, stream);
    });
  }
}

template <class Calls>
hip_cpu_work work_of(Calls calls) {
  roc_shmem_barrier_all();
  hip_cpu_start_counting();
  calls();
  CHECK_HIP(hipStreamSynchronize(stream));
  return hip_cpu_stop_counting();
}

void registered_buffers_are_not_copied() {
  constexpr size_t length = 4 * mebi;
  const Symmetric dest(coarse, length), source(coarse, length), signal(heap, sizeof(uint64_t));
  const hip_cpu_work sum = work_of([&] {
    roc_shmem_int_or_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, (int *)dest.base, (int *)source.base, length / 4, stream);
  });
  CHECK_THAT(sum.launches == 1 && sum.bytes < 2 * length * 115 / 100, "%zu bytes", (size_t)sum.bytes);
  const hip_cpu_work blocks = work_of([&] {
    roc_shmem_put_blocks_signal_on_stream(dest.base, nullptr, source.base, nullptr, length / block, block,
                                          (uint64_t *)signal.base, 1, ROC_SHMEM_SIGNAL_SET, Ring().next, stream);
  });
  CHECK_THAT(blocks.launches == 1 && blocks.bytes < 2 * length * 101 / 100, "%zu bytes", (size_t)blocks.bytes);
  finish();
}

CASES(TEST_CASE(no_cpu_reads_their_data), TEST_CASE(registered_buffers_are_not_copied));

}  // namespace
