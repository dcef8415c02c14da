// Counters of 32 bits at and around their limits, on two PEs. Where billions of calls would be needed, a kernel sets
// the library's counter to what they would leave.
#include <unistd.h>

#include <roc_shmem/device/collectives/turns.hpp>
#include <roc_shmem/roc_shmem.hpp>

#include "support/check_hip.hpp"

using namespace rocshmem;
namespace device = detail::device;

namespace {

constexpr int line_words = RS_LINE_PACKETS;
int me;
int *words;  // symmetric: a line's worth of terms, then of sums

void finish() {
  CHECK_HIP(hipDeviceSynchronize());
  roc_shmem_barrier_all();
}

roc_shmem_team_t new_team() {
  roc_shmem_team_t team;
  CHECK_EQUAL(roc_shmem_team_split_strided(ROC_SHMEM_TEAM_WORLD, 0, 1, 2, nullptr, 0, &team), 0);
  return team;
}

__global__ void set_epoch(roc_shmem_team_t team, uint32_t next) {
  detail::arch::store(&device::turn_of(device::Team(team))->calls, uint64_t{next - 1} * RS_MAX_CHANNELS);
}

void skip_to(roc_shmem_team_t team, uint32_t epoch) {
  set_epoch<<<1, 1>>>(team, epoch);
  finish();
}

__global__ void sync_often(roc_shmem_team_t team, int times) {
  for (int i = 0; i < times; i++) roc_shmem_team_sync_wg(team);
}

__global__ void sum(roc_shmem_team_t team, int *terms, size_t count) {
  roc_shmem_int_sum_reduce_wg(team, terms + line_words, terms, count);
}

// PE 1 comes late, so that PE 0 looks at what was there before.
void check_sum(roc_shmem_team_t team, int term, size_t count) {
  int values[line_words];
  for (int &value : values) value = term;
  copy_now(words, values, sizeof values);
  finish();
  if (me == 1) usleep(50000);
  sum<<<1, line_words>>>(team, words, count);
  finish();
  copy_now(values, words + line_words, sizeof values);
  for (size_t i = 0; i < count; i++) CHECK_EQUAL(values[i], 2 * term);
}

void a_line_never_written_is_not_epoch_zero() {
  const roc_shmem_team_t team = new_team();
  skip_to(team, -4u);
  sync_often<<<1, line_words>>>(team, 4);
  check_sum(team, 5, line_words);
}

void an_old_line_is_not_current() {
  const roc_shmem_team_t team = new_team();
  skip_to(team, 10);
  for (int term : {1, 2}) check_sum(team, term, line_words);
  skip_to(team, -2u);
  sync_often<<<1, line_words>>>(team, 12);
  for (int term : {3, 4}) check_sum(team, term, line_words);
}

// Takes the context's last quiet 2^32 requests into the past, and sees whether another still posts its request.
__global__ void quiet_after_a_lap(int *flag, int *posts) {
  auto *head = &device::state.counters->ring[RS_DEFAULT_CONTEXT].head;
  auto *quiet_head = &device::state.contexts[RS_DEFAULT_CONTEXT].quiet_head;
  // Across the wrap of the tickets.
  for (int i = 0; i < 300; i++) roc_shmem_int_p(flag, i, 1 - roc_shmem_my_pe());
  roc_shmem_quiet();
  auto before = detail::arch::load(head);
  roc_shmem_quiet();
  posts[0] = int(detail::arch::load(head) - before);
  detail::arch::store(quiet_head, decltype(before)(before - (uint64_t{1} << 32)));
  roc_shmem_quiet();
  posts[1] = int(detail::arch::load(head) - before);
  posts[2] = int(device::state.uses_proxy);
}

void a_quiet_is_not_skipped_after_a_lap() {
  int posts[3];
  quiet_after_a_lap<<<1, 1>>>(words, words + 1);
  finish();
  copy_now(posts, words + 1, sizeof posts);
  CHECK_EQUAL(posts[0], 0);
  CHECK_EQUAL(posts[1], posts[2]);
}

__global__ void cycle_contexts(int *failures) {
  __shared__ roc_shmem_ctx_t context;
  *failures = 0;
  for (int i = 0; i < 300; i++) {
    *failures += roc_shmem_wg_ctx_create(0, &context) != 0;
    roc_shmem_ctx_quiet(context);
    roc_shmem_wg_ctx_destroy(&context);
  }
}

__global__ void look_up(const char *block, int *found) {
  *found = device::may_be_allocated(device::network_address(block), 1);
}

int first_word() {
  int value;
  finish();
  copy_now(&value, words, sizeof value);
  return value;
}

// These counters start at RS_FIRST_COUNT: the contexts' serial number, the block index's version and the host's epoch.
void the_rest_wrap_early() {
  cycle_contexts<<<1, 1>>>(words);
  CHECK_EQUAL(first_word(), 0);
  for (int i = 0; i < 70; i++) {
    char *block = static_cast<char *>(roc_shmem_malloc(1));
    look_up<<<1, 1>>>(block, words);
    CHECK_EQUAL(first_word(), 1);
    roc_shmem_free(block);
    look_up<<<1, 1>>>(block, words);
    CHECK_EQUAL(first_word(), 0);
  }
}

}  // namespace

int main(int argc, char **argv) {
  static const test_case cases[] = {TEST_CASE(the_rest_wrap_early), TEST_CASE(a_line_never_written_is_not_epoch_zero),
                                    TEST_CASE(an_old_line_is_not_current),
                                    TEST_CASE(a_quiet_is_not_skipped_after_a_lap)};
  roc_shmem_init();
  me = roc_shmem_my_pe();
  words = static_cast<int *>(roc_shmem_calloc(2 * line_words, sizeof *words));
  RUN_CASES(cases, argc, argv);
  roc_shmem_finalize();
  return 0;
}
