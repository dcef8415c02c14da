// Sends and receives, on the host and on streams.
#include <algorithm>
#include <thread>

#include "support/buffers.hpp"

hipStream_t stream;

namespace {

using Messages = std::vector<roc_shmem_message_t>;
const roc_shmem_team_t world = ROC_SHMEM_TEAM_WORLD;

void make(roc_shmem_team_t team, const Messages &messages, bool is_on_stream) {
  CHECK_EQUAL(is_on_stream ? roc_shmem_send_recv_on_stream(team, messages.data(), messages.size(), stream)
                           : roc_shmem_send_recv(team, messages.data(), messages.size()),
              0);
}

struct Planned {
  int from, to;
  size_t bytes;
  uint64_t seed;
};

// Every member draws the same plan. It makes its part as one group, in an order of its own that keeps only that of
// each sender and receiver; or else one message at a time, in the plan's order.
void run_plan(roc_shmem_team_t team, uint64_t seed, size_t count, size_t longest, bool is_on_stream, bool is_grouped) {
  const int me = roc_shmem_team_my_pe(team), size = roc_shmem_team_n_pes(team);
  std::vector<Planned> plan;
  size_t room = 1;
  while (plan.size() < count) {
    const size_t limit = longest >> next_random(&seed) % 4 * 5;
    const Planned next = {int(next_random(&seed) % (size_t)size), int(next_random(&seed) % (size_t)size),
                          next_random(&seed) % (limit + 1), next_random(&seed)};
    if (is_grouped || next.from != next.to) plan.push_back(next), room += next.bytes;
  }
  const Memory sources(Kind(1 + (seed + (uint64_t)me) % 3), room), dests(Kind(1 + (seed / 3 + (uint64_t)me) % 3), room);
  Bytes sent(room), expected(room);
  Messages messages;
  size_t offset = 0;
  for (const Planned &each : plan) {
    const Bytes data = each.from == me || each.to == me ? noise(each.seed, each.bytes) : Bytes();
    if (each.from == me) messages.push_back({sources.base + offset, each.bytes, each.to, 1});
    if (each.to == me) messages.push_back({dests.base + offset, each.bytes, each.from, 0});
    if (each.from == me) std::copy(data.begin(), data.end(), &sent[offset]);
    if (each.to == me) std::copy(data.begin(), data.end(), &expected[offset]);
    offset += each.bytes;
  }
  copy(sources.base, sent.data(), room);
  copy(dests.base, Bytes(room).data(), room);
  if (is_grouped) {
    std::stable_sort(messages.begin(), messages.end(), [&](const auto &a, const auto &b) {
      return std::make_pair(a.is_send ^ me % 2, -a.pe) < std::make_pair(b.is_send ^ me % 2, -b.pe);
    });
    make(team, messages, is_on_stream);
  }
  for (size_t i = 0; !is_grouped && i < messages.size(); i++) make(team, {messages[i]}, is_on_stream);
  CHECK_THAT(read(dests.base, room) == expected, "%zu messages, on a stream %d, grouped %d", count, is_on_stream,
             is_grouped);
}

void random_plans() {
  const Ring ring;
  roc_shmem_team_t backwards;
  CHECK_EQUAL(roc_shmem_team_split_strided(world, ring.size - 1, -1, ring.size, nullptr, 0, &backwards), 0);
  uint64_t seed = 0;
  for (const bool is_on_stream : {false, true})
    for (const bool is_grouped : {true, false}) {
      if (!is_grouped && ring.size == 1) continue;
      run_plan(world, ++seed, 14, 3 * mebi, is_on_stream, is_grouped);
      run_plan(backwards, ++seed, 250, 3000, is_on_stream, is_grouped);
    }
  roc_shmem_team_destroy(backwards);
}

// PE 1 takes the other team's message first, so the long one must get out of its way.
void teams_do_not_hold_each_other_up() {
  const Ring ring;
  roc_shmem_team_t other;
  CHECK_EQUAL(roc_shmem_team_split_strided(world, 0, 1, ring.size, nullptr, 0, &other), 0);
  const Bytes first = noise(1, 3 * mebi), second = noise(2, 10);
  Bytes long_one(first.size()), short_one(second.size());
  if (ring.me == 0) {
    CHECK_EQUAL(roc_shmem_send(world, first.data(), first.size(), ring.next), 0);
    CHECK_EQUAL(shmemx_send(other, second.data(), second.size(), ring.next), 0);
  } else if (ring.me == 1) {
    CHECK_EQUAL(roc_shmem_recv(other, short_one.data(), short_one.size(), 0), 0);
    CHECK_EQUAL(shmemx_recv(world, long_one.data(), long_one.size(), 0), 0);
    CHECK(long_one == first && short_one == second);
  }
  roc_shmem_team_destroy(other);
}

void threads_share_the_pipes() {
  const Ring ring;
  constexpr int rounds = 300;
  std::thread sender([&] {
    for (int i = 0; i < rounds; i++) CHECK(!roc_shmem_send(world, noise((uint64_t)i, 9000).data(), 9000, ring.next));
  });
  Bytes received(9000);
  for (int i = 0; i < rounds; i++)
    CHECK(!roc_shmem_recv(world, received.data(), 9000, ring.previous) && received == noise((uint64_t)i, 9000));
  sender.join();
}

__global__ void add_one(int *dest, const int *source) { *dest = *source + 1; }

void a_graph_passes_a_token_round() {
  const Ring ring;
  const Memory memory(coarse, 2 * sizeof(int));
  int *const token = (int *)memory.base, value = 0;
  copy(token, &value, sizeof value);
  hipGraphExec_t lap = captured([&] {
    if (ring.me) roc_shmem_recv_on_stream(world, token, sizeof value, ring.previous, stream);
    add_one<<<1, 1, 0, stream>>>(token + 1, token);
    shmemx_send_on_stream(world, token + 1, sizeof value, ring.next, stream);
    if (!ring.me) shmemx_recv_on_stream(world, token, sizeof value, ring.previous, stream);
  });
  for (int i = 0; i < 50; i++) CHECK_HIP(hipGraphLaunch(lap, stream));
  copy(&value, token, sizeof value);
  CHECK_EQUAL(value, ring.me ? 49 * ring.size + ring.me : 50 * ring.size);
  CHECK_HIP(hipGraphExecDestroy(lap));
}

// PE 1 answers only when it has had all of PE 0's many messages, and PE 0 sends those in the call that awaits the
// answer.
void a_long_call_waits_in_no_order() {
  const int me = Ring().me;
  if (me > 1) return;
  constexpr size_t count = 200, bytes = 100;
  const Memory memory(coarse, (count + 1) * bytes);
  Messages messages;
  for (size_t i = 0; i < count; i++) messages.push_back({memory.base + i * bytes, bytes, 1 - me, !me});
  if (me == 0) messages.insert(messages.begin(), {memory.base + count * bytes, bytes, 1, 0});
  const auto exchange = [&] {
    make(world, messages, true);
    if (me == 1) make(world, {{memory.base + (count - 1) * bytes, bytes, 0, 1}}, true);
  };
  hipGraphExec_t graph = captured(exchange);
  for (uint64_t round = 0; round < 3; round++) {
    const Bytes sent = noise(round, count * bytes);
    if (me == 0) copy(memory.base, sent.data(), sent.size());
    // The eager call has another list than the graph, in the same device memory.
    if (round == 1 && me == 0) std::rotate(messages.begin(), messages.begin() + 1, messages.end());
    if (round == 1)
      exchange();
    else
      CHECK_HIP(hipGraphLaunch(graph, stream));
    CHECK(read(memory.base, sent.size()) == sent);
    CHECK(me == 1 || read(memory.base + sent.size(), bytes) == Bytes(sent.end() - bytes, sent.end()));
  }
  CHECK_HIP(hipGraphExecDestroy(graph));
}

void a_message_to_itself_follows_the_teams_earlier_call() {
  const int me = Ring().me;
  const Memory memory(coarse, 16);
  const Bytes sent = noise(3, 8);
  copy(memory.base, (me ? sent : Bytes(8)).data(), 8);
  hipStream_t other;
  CHECK_HIP(hipStreamCreateWithFlags(&other, hipStreamNonBlocking));
  if (me == 0) CHECK_EQUAL(roc_shmem_recv_on_stream(world, memory.base, 8, 1, other), 0);
  if (me == 0) make(world, {{memory.base, 8, 0, 1}, {memory.base + 8, 8, 0, 0}}, true);
  roc_shmem_sync_all();
  if (me == 1) make(world, {{memory.base, 8, 0, 1}}, true);
  CHECK(read(memory.base + (me ? 0 : 8), 8) == sent);
  CHECK_HIP(hipStreamDestroy(other));
}

// With over 33 PEs, a kernel needs several steps to look at all its peers.
void everyone_writes_to_everyone() { run_plan(world, 7, 6 * size_t(Ring().size * Ring().size), 64, true, true); }

void mistakes_are_refused() {
  const Ring ring;
  const Memory memory(coarse, 64);
  char *const base = memory.base;
  for (const bool is_on_stream : {false, true}) {
    const auto refuses = [&](const char *words, const Messages &messages) {
      expect_refusal(words, [&] {
        CHECK(is_on_stream ? roc_shmem_send_recv_on_stream(world, messages.data(), messages.size(), stream)
                           : roc_shmem_send_recv(world, messages.data(), messages.size()));
      });
    };
    refuses("out of range", {{base, 8, ring.next, 1}, {base, 8, -1, 0}});
    refuses("null", {{nullptr, 8, ring.next, 1}});
    refuses("overlaps", {{base, 16, ring.next, 1}, {base + 32, 0, ring.next, 0}, {base + 15, 8, ring.previous, 0}});
    if (!is_on_stream) continue;
    refuses("in one call", {{base, 8, ring.me, 1}});
    refuses("must be equal", {{base, 8, ring.me, 1}, {base + 8, 4, ring.me, 0}});
  }
  CHECK(roc_shmem_send(ROC_SHMEM_TEAM_INVALID, base, 8, 0) != 0);
}

// It ends the job.
template <bool is_on_stream>
void lengths_differ() {
  const int me = Ring().me;
  const Memory memory(coarse, 200000);
  make(world, {{memory.base, me ? 200000u : 100000u, 1 - me, !me}}, is_on_stream);
  finish();
}

}  // namespace

int main(int argc, char **argv) {
  int provided;
  roc_shmem_init_thread(ROC_SHMEM_THREAD_MULTIPLE, &provided);
  CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  const test_case cases[] = {TEST_CASE(random_plans),
                             TEST_CASE(teams_do_not_hold_each_other_up),
                             TEST_CASE(threads_share_the_pipes),
                             TEST_CASE(a_graph_passes_a_token_round),
                             TEST_CASE(a_long_call_waits_in_no_order),
                             TEST_CASE(a_message_to_itself_follows_the_teams_earlier_call),
                             TEST_CASE(everyone_writes_to_everyone),
                             TEST_CASE(mistakes_are_refused),
                             {"lengths_differ_on_the_host", lengths_differ<false>},
                             {"lengths_differ_on_a_stream", lengths_differ<true>}};
  RUN_CASES(cases, argc, argv);
  CHECK_HIP(hipStreamDestroy(stream));
  roc_shmem_finalize();
}
