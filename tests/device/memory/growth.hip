// The heap grows and shrinks, and buffers are registered beside it. The command line names the cases.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "segments.hpp"

hipStream_t stream;

namespace {

std::vector<test_case> &all_cases() {
  static std::vector<test_case> cases;
  return cases;
}

size_t free_before_init;

size_t free_bytes() {
  size_t available, total;
  CHECK_HIP(hipMemGetInfo(&available, &total));
  return available;
}

// A free waits only a moment for the library's thread that gives memory back, and no segment goes while that is behind.
void await_releases() {
  const auto is_releasing = [](const std::filesystem::path &task) {
    std::string name;
    return std::ifstream(task / "comm") >> name && name == "roc_shmem-free";
  };
  while (std::any_of(std::filesystem::directory_iterator("/proc/self/task"), {}, is_releasing)) usleep(1000);
}

void check_passes_a_word(long *word) {
  const Ring ring;
  roc_shmem_long_p(word, 100 + ring.me, ring.next);
  roc_shmem_barrier_all();
  CHECK_EQUAL(roc_shmem_long_g(word, ring.me), 100 + ring.previous);
  roc_shmem_barrier_all();
}

// Each PE must have a GPU of its own, as it has on the cpu platform.
void starts_small_and_gives_back() {
  const size_t at_start = free_bytes();
  CHECK_THAT(free_before_init - at_start <= 128 * mebi, "init took %zu MiB", (free_before_init - at_start) / mebi);
  if (Ring().me == 0) printf("init took %zu MiB\n", (free_before_init - at_start) / mebi);
  {
    char *blocks[3];
    for (char *&block : blocks) CHECK((block = (char *)roc_shmem_malloc(600 * mebi)));
    CHECK(at_start - free_bytes() >= 1800 * mebi);
    for (char *block : blocks) check_passes_a_word((long *)(block + 600 * mebi) - 1);
    for (char *block : blocks) roc_shmem_free(block), await_releases();
  }
  CHECK_EQUAL(free_bytes(), at_start);
}

void one_pe_has_no_room() {
  const Memory before(heap, 100);
  const size_t at_start = free_bytes();
  {
    const Memory hoard(coarse, Ring().me == 1 ? at_start - 40 * mebi : 1);
    CHECK(!roc_shmem_malloc(100 * mebi));
    CHECK(!roc_shmem_realloc(before.base, 100 * mebi));
    check_passes_a_word((long *)before.base);
    // The heap takes no more than is asked for, if that is all there is.
    const Memory most(heap, 34 * mebi);
    check_passes_a_word((long *)most.base);
  }
  await_releases();
  CHECK_EQUAL(free_bytes(), at_start);
}

void realloc_moves_to_a_new_segment() {
  const Bytes contents = noise(1, 5000);
  void *block = roc_shmem_malloc(contents.size());
  copy(block, contents.data(), contents.size());
  CHECK((block = roc_shmem_realloc(block, 70 * mebi)));
  CHECK(read(block, contents.size()) == contents);
  roc_shmem_free(block);
  CHECK((block = roc_shmem_align(2 * mebi, 40 * mebi)) && (uintptr_t)block % (2 * mebi) == 0);
  roc_shmem_free(block);
}

void registrations_are_refused_on_all() {
  const Ring ring;
  const bool is_odd_one = ring.me == ring.size - 1;
  const Memory device(coarse, 8192), host(pinned, 8192), symmetric(heap, 64);
  const auto refuses = [](const char *words, void *address, size_t bytes) {
    expect_refusal(words, [&] { CHECK(!roc_shmem_buffer_register_symmetric(address, bytes)); });
  };
  refuses("differ in length", device.base, is_odd_one ? 512 : 1024);
  refuses("differ in kind", is_odd_one ? host.base : device.base, 1024);
  refuses("differ in alignment", device.base + 4 * is_odd_one, 1024);
  refuses(is_odd_one ? "must not be null" : "was refused", is_odd_one ? nullptr : device.base, 1024);
  refuses("symmetric already", symmetric.base, 64);
  refuses("past the end of their device allocation", device.base + 4096, 4 * mebi);

  CHECK(roc_shmem_buffer_register_symmetric(device.base + 1024, 1024));
  CHECK(roc_shmem_buffer_register_symmetric(device.base + 2048, 1024));
  refuses(is_odd_one ? "overlap the 1024" : "was refused", device.base + (is_odd_one ? 16 : 0), 1024);
  expect_refusal("different buffers",
                 [&] { roc_shmem_buffer_unregister_symmetric(device.base + (is_odd_one ? 1024 : 2048)); });
  expect_refusal("not the start", [&] { roc_shmem_buffer_unregister_symmetric(device.base + 1032); });
  // The buffers are neighbours here, but need not be on a peer.
  expect_refusal("past the end", [&] { roc_shmem_putmem(device.base + 2040, host.base, 16, ring.next); });
  check_passes_a_word((long *)(device.base + 2040));
  for (const size_t offset : {1024, 2048}) CHECK_EQUAL(roc_shmem_buffer_unregister_symmetric(device.base + offset), 0);
  expect_refusal("not symmetric", [&] { roc_shmem_putmem(device.base + 1024, host.base, 16, ring.next); });
}

void words_need_fine_memory() {
  const Ring ring;
  const Symmetric data(coarse, 64), words(fine, 64);
  uint64_t *word = (uint64_t *)data.base;
  expect_refusal("coarse-grained", [&] { roc_shmem_uint64_atomic_add(word, 1, ring.next); });
  expect_refusal("coarse-grained", [&] { roc_shmem_uint64_wait_until(word, ROC_SHMEM_CMP_EQ, 1); });
  expect_refusal("coarse-grained", [&] { roc_shmem_signal_wait_until_on_stream(word, ROC_SHMEM_CMP_EQ, 1, stream); });
  expect_refusal("coarse-grained", [&] { roc_shmem_signal_consume_on_stream(word, 1, stream); });

  const Bytes zeros(64), sent = noise((uint64_t)ring.me, 64);
  copy(words.base, zeros.data(), 64);
  roc_shmem_barrier_all();
  roc_shmem_putmem_signal(data.base, sent.data(), 64, (uint64_t *)words.base, 7, ROC_SHMEM_SIGNAL_ADD, ring.next);
  CHECK_EQUAL(roc_shmem_signal_wait_until((uint64_t *)words.base, ROC_SHMEM_CMP_NE, 0), 7);
  CHECK(read(data.base, 64) == noise((uint64_t)ring.previous, 64));
  // A single value is data too.
  roc_shmem_barrier_all();
  roc_shmem_char_p_on_stream(data.base, char(ring.me + 1), ring.next, stream);
  finish();
  CHECK_EQUAL(read(data.base, 1)[0], ring.previous + 1);
}

void collectives_take_every_kind() {
  const Ring ring;
  constexpr size_t count = 600 * 1024;
  const Memory first_segment(heap, 30 * mebi);
  for (const Kind kind : {heap, fine, coarse}) {
    const Symmetric dest(kind, count * sizeof(int)), source(kind, count * sizeof(int));
    std::vector<int> values(count);
    for (size_t i = 0; i < count; i++) values[i] = (int)i + ring.me;
    copy(source.base, values.data(), count * sizeof(int));
    roc_shmem_int_sum_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, (int *)dest.base, (int *)source.base, count, stream);
    copy(values.data(), dest.base, count * sizeof(int));
    for (size_t i = 0; i < count; i++) CHECK_EQUAL(values[i], (int)i * ring.size + ring.size * (ring.size - 1) / 2);
  }
}

// Only the channels that start after the registration could take the direct protocol.
void a_buffer_is_registered_during_its_sum() {
  const Ring ring;
  constexpr size_t count = 2 * mebi, bytes = count * sizeof(int);
  const Memory memory(coarse, bytes);
  int *const data = (int *)memory.base;
  std::vector<int> values(count);
  for (unsigned round = 0; round < 8; round++) {
    for (size_t i = 0; i < count; i++) values[i] = (int)i + ring.me;
    copy(data, values.data(), bytes);
    roc_shmem_barrier_all();
    roc_shmem_int_sum_reduce_on_stream(ROC_SHMEM_TEAM_WORLD, data, data, count, stream);
    usleep(500 * round);
    CHECK(roc_shmem_buffer_register_symmetric(data, bytes));
    copy(values.data(), data, bytes);
    for (size_t i = 0; i < count; i++) CHECK_EQUAL(values[i], (int)i * ring.size + ring.size * (ring.size - 1) / 2);
    CHECK_EQUAL(roc_shmem_buffer_unregister_symmetric(data), 0);
  }
}

__device__ long stray_word;

__global__ void put_kernel(long *dest, int pe) { roc_shmem_long_p(dest ? dest : &stray_word, 1, pe); }
__global__ void add_kernel(long *dest, int pe) { roc_shmem_long_atomic_add(dest, 1, pe); }

// Each of these ends the job.
void kernel_puts_to_a_global() {
  if (Ring().me == 0) put_kernel<<<1, 1, 0, stream>>>(nullptr, 1);
  finish();
}

void kernel_puts_to_an_old_buffer() {
  const Memory memory(fine, 64);
  CHECK(roc_shmem_buffer_register_symmetric(memory.base, 64));
  put_kernel<<<1, 1, 0, stream>>>((long *)memory.base, Ring().next);
  finish();
  CHECK_EQUAL(roc_shmem_buffer_unregister_symmetric(memory.base), 0);
  if (Ring().me == 0) put_kernel<<<1, 1, 0, stream>>>((long *)memory.base, 1);
  finish();
}

void kernel_adds_to_coarse_memory() {
  const Symmetric memory(coarse, 64);
  if (Ring().me == 0) add_kernel<<<1, 1, 0, stream>>>((long *)memory.base, 1);
  finish();
}

void one_base_for_two_segments() {
  const Memory first(heap, 1);
  CHECK(roc_shmem_ptr(first.base, Ring().next));
  const Memory later(heap, 64 * mebi);
}

CASES(TEST_CASE(starts_small_and_gives_back), TEST_CASE(one_pe_has_no_room), TEST_CASE(realloc_moves_to_a_new_segment),
      TEST_CASE(registrations_are_refused_on_all), TEST_CASE(words_need_fine_memory),
      TEST_CASE(collectives_take_every_kind), TEST_CASE(a_buffer_is_registered_during_its_sum),
      TEST_CASE(kernel_puts_to_a_global), TEST_CASE(kernel_puts_to_an_old_buffer),
      TEST_CASE(kernel_adds_to_coarse_memory), TEST_CASE(one_base_for_two_segments));

}  // namespace

void add_cases(std::initializer_list<test_case> cases) { all_cases().insert(all_cases().end(), cases); }

int main(int argc, char **argv) {
  CHECK_THAT(argc > 1, "%s", "name the cases to run");
  free_before_init = free_bytes();
  roc_shmem_init();
  CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  run_cases(all_cases().data(), all_cases().size(), argc, argv);
  CHECK_HIP(hipStreamDestroy(stream));
  roc_shmem_finalize();
}
