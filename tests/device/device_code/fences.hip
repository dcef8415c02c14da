// One call to a kernel, so that the compiled code shows which fences it holds.
#include <roc_shmem/device/collectives/fold.hpp>
#include <roc_shmem/device/collectives/links.hpp>
#include <roc_shmem/device/collectives/packets.hpp>
#include <roc_shmem/device/rma/ordering.hpp>
#include <roc_shmem/device/rma/rma.hpp>

// Marks give the checker places to start and to stop.
#define MARK(name) __asm__ volatile("; mark " #name ::: "memory")
#define MARKED(call) \
  MARK(begin);       \
  call;              \
  MARK(end)

// A collective's flags look like any other words, so the exchange is compiled with marks at the calls that touch them.
// The last keeps one thread's fence from passing for the whole group's.
#define put_word(...)      \
  ({                       \
    MARK(flag);            \
    put_word(__VA_ARGS__); \
    MARK(sent);            \
  })
#define send_piece(...)      \
  ({                         \
    MARK(flag);              \
    send_piece(__VA_ARGS__); \
    MARK(sent);              \
  })
#define await(...)      \
  ({                    \
    MARK(poll);         \
    await(__VA_ARGS__); \
    MARK(arrived);      \
  })
#define fence_context(...)      \
  ({                            \
    fence_context(__VA_ARGS__); \
    MARK(fenced);               \
  })
#include <roc_shmem/device/collectives/channel.hpp>
#include <roc_shmem/device/collectives/exchange.hpp>
#undef send_piece
#undef put_word
#undef await
#undef fence_context

#include <roc_shmem/roc_shmem.hpp>

using namespace rocshmem;

extern "C" {

// A path that is known to be mapped leaves only that way's code in the transfer.
struct MappedPath {
  int pe = 1;
  uint32_t context = RS_DEFAULT_CONTEXT;
  __device__ detail::device::Way for_data(const volatile void *, uint64_t) const {
    return {pe, context, 1 << 20, 0, 0};
  }
  __device__ detail::device::Way for_word(const volatile void *word, unsigned, bool) const { return for_data(word, 0); }
  __device__ bool moves_directly() const { return true; }
  __device__ bool proxy_reaches(const void *, uint64_t) const { return false; }
};
#define DIRECT_SIGNAL(name, Group, op)                                                                        \
  __global__ void name(char *to, char *from, size_t length, uint64_t *signal) {                               \
    __builtin_assume(signal);                                                                                 \
    MARKED((detail::device::transfer<detail::Group, detail::device::outward>(MappedPath(), to, from, length,  \
                                                                             RS_BLOCKING, {signal, 1, op}))); \
  }
DIRECT_SIGNAL(signal_set, Thread, ROC_SHMEM_SIGNAL_SET)
DIRECT_SIGNAL(signal_add_wave, Wave, ROC_SHMEM_SIGNAL_ADD)
DIRECT_SIGNAL(signal_set_wg, Workgroup, ROC_SHMEM_SIGNAL_SET)

__global__ void post_to_ring(long *word) { MARKED(roc_shmem_long_p(word, 1, -1)); }
__global__ void fence() { MARKED(roc_shmem_fence()); }
__global__ void quiet() { MARKED(roc_shmem_quiet()); }
__global__ void quiet_wg() { MARKED(roc_shmem_quiet_wg()); }
__global__ void wait_until(long *flag) { MARKED(roc_shmem_long_wait_until(flag, ROC_SHMEM_CMP_GT, 0)); }
__global__ void wait_until_any(int *flags, size_t count) {
  __builtin_assume(count > 0);
  MARKED(roc_shmem_int_wait_until_any(flags, count, nullptr, ROC_SHMEM_CMP_GT, 0));
}
__global__ void signal_wait_wg(uint64_t *flag) { MARKED(roc_shmem_signal_wait_until_wg(flag, ROC_SHMEM_CMP_GT, 0)); }
__global__ void signal_fetch(uint64_t *flag) { MARKED(roc_shmem_signal_fetch(flag)); }

__global__ void sync_wg() { MARKED(roc_shmem_sync_all_wg()); }
__global__ void barrier_wg() { MARKED(roc_shmem_barrier_all_wg()); }
// An exchange, of a size that need not travel inside the flags.
__global__ void sum_wg(rs_team_handle team, const char *terms, unsigned bytes) {
  using namespace detail::device;
  MARKED(Exchange<detail::Workgroup>("", Team(team), bytes, 0).run(Arithmetic<RS_OP_SUM, float>(), terms));
}
}

// A clique's barrier and sum. In a public call, another protocol's fences could pass for theirs.
template <rs_collective_kind kind>
__device__ inline void in_packets(rs_team_handle team, float *values, size_t count) {
  using namespace detail::device;
  const rs_collective call = detail::describe<float>(kind, team, values, values, count);
  MARKED(in_turn<detail::Workgroup>("", Team(team), {}, nullptr, nullptr, {}, [&]() RS_INLINED {
    if (!try_packets<detail::Workgroup, kind>("", call, Arithmetic<RS_OP_SUM, float>(), {}, 0)) __builtin_unreachable();
  }));
}

extern "C" {

__global__ void packet_sync(rs_team_handle team) { in_packets<RS_SYNC>(team, nullptr, 0); }
__global__ void packet_sum(rs_team_handle team, float *values, size_t count) {
  in_packets<RS_REDUCE>(team, values, count);
}
// A step of a large collective, after a store to a peer's inbox.
__global__ void take_step(rs_team_handle team, detail::arch::Vector data) {
  using namespace detail::device;
  Channel<detail::Workgroup> channel("", Team(team), RS_TEAM_MESH, 0, 0);
  detail::arch::write(channel.outboxes(Level::outer)(1), data);
  MARKED(channel.take_step(Level::outer, [](int) { return 16u; }));
}

__global__ void set_lock(long *lock) { MARKED(roc_shmem_set_lock(lock)); }
__global__ void test_lock(long *lock) { MARKED(roc_shmem_test_lock(lock)); }
__global__ void clear_lock(long *lock) { MARKED(roc_shmem_clear_lock(lock)); }

// Mistakes, which the checker must find.
__global__ void flag_without_release(long *words) {
  const detail::device::Way way = MappedPath().for_data(words, 0);
  MARKED(put_word(way, words, 1L); put_word(way, words + 1, 1L));
}
__global__ void spin_without_acquire(long *flag) { MARKED(while (!detail::arch::load(flag)){}); }
}
