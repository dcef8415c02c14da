// Seeded programs allocate, free and register while a kernel runs, and move data by every caller. Each PE draws the
// same numbers, and so keeps a model of every PE's memory.
#include <algorithm>
#include <list>
#include <thread>

#include "segments.hpp"

namespace {

// Only the last bytes of a buffer are used, so that a large one costs no time.
constexpr size_t window = 24000, slices = 6, slice_bytes = 32 << 10;

enum Action { put, get, put_by_lanes, add, stop };
enum Caller { host, on_stream, new_kernel, old_graph, running_kernel };

struct Order {
  Action action;
  char *dest, *source;
  size_t bytes;
  int pe;
};

struct Desk {
  Order order;
  unsigned given, done;
};

__device__ void carry_out(const Order &order) {
  if (order.action == put) roc_shmem_putmem_nbi_wg(order.dest, order.source, order.bytes, order.pe);
  if (order.action == get) roc_shmem_getmem_wg(order.dest, order.source, order.bytes, order.pe);
  for (size_t i = threadIdx.x; order.action == put_by_lanes && i < order.bytes; i += blockDim.x)
    roc_shmem_char_p(order.dest + i, order.source[i], order.pe);
  if (order.action == add && threadIdx.x == 0)
    roc_shmem_uint64_atomic_add((uint64_t *)order.dest, order.bytes, order.pe);
  roc_shmem_quiet_wg();
}

__global__ void serve_once(const Desk *desk) { carry_out(desk->order); }

__global__ void serve(Desk *desk) {
  for (unsigned turn = desk->done + 1;; turn++) {
    while (threadIdx.x == 0 && __atomic_load_n(&desk->given, __ATOMIC_ACQUIRE) != turn) __builtin_amdgcn_s_sleep(1);
    __syncthreads();
    __threadfence_system();
    const Order order = desk->order;
    carry_out(order);
    if (threadIdx.x == 0) __atomic_store_n(&desk->done, turn, __ATOMIC_RELEASE);
    if (order.action == stop) return;
  }
}

struct Buffer {
  Kind kind;
  char *base;
  size_t bytes;
  std::vector<Bytes> model;  // of the window, by PE

  size_t used() const { return std::min(bytes, window); }
  char *start() const { return base + bytes - used(); }
};

class Program : Ring {
 public:
  explicit Program(uint64_t seed) : seed_(seed), state_(seed) {
    *desk_ = {};
    CHECK_HIP(hipStreamCreateWithFlags(&serving_, hipStreamNonBlocking));
    graph_ = captured([&] { serve_once<<<1, 64, 0, stream>>>(desk_); });
  }

  void run(int steps) {
    for (step_ = 0; step_ < steps; step_++) {
      // HIP frees nothing while the kernel runs, so some steps go without it.
      if (step_ % 50 == 0) serve<<<1, 64, 0, serving_>>>(desk_), is_serving_ = true;
      if (step_ % 50 == 35) stop_serving();
      const size_t choice = below(10);
      if (buffers_.size() < 2 || (choice < 3 && buffers_.size() < 12))
        make_buffer();
      else if (choice < 4)
        drop(any_buffer());
      else
        move();
    }
    if (is_serving_) stop_serving();
    while (!buffers_.empty()) drop(buffers_.begin());
    CHECK_HIP(hipGraphExecDestroy(graph_));
    CHECK_HIP(hipStreamDestroy(serving_));
  }

 private:
  using Buffers = std::list<Buffer>;

  size_t below(size_t limit) { return next_random(&state_) % limit; }
  Buffers::iterator any_buffer() { return std::next(buffers_.begin(), (ptrdiff_t)below(buffers_.size())); }

  void hand_over(const Order &order) {
    desk_->order = order;
    __atomic_store_n(&desk_->given, desk_->given + 1, __ATOMIC_RELEASE);
    while (__atomic_load_n(&desk_->done, __ATOMIC_ACQUIRE) != desk_->given) std::this_thread::yield();
  }

  void stop_serving() {
    hand_over({stop, nullptr, nullptr, 0, 0});
    CHECK_HIP(hipStreamSynchronize(serving_));
    is_serving_ = false;
  }

  void make_buffer() {
    Buffer buffer = {below(2) ? heap : Kind(1 + below(3)), nullptr, 8 * (1 + below(slice_bytes / 8 - 8)), {}};
    if (buffer.kind == heap) {
      if (below(3)) buffer.bytes += below(getenv("TEST_SMALL") ? 20 : 80) * mebi;
      CHECK((buffer.base = (char *)roc_shmem_malloc(buffer.bytes)));
    } else {
      // A slice lies elsewhere in each PE's allocation.
      const size_t slice = (below(slices) + (size_t)me) % slices;
      buffer.base = pools_[buffer.kind - 1].base + slice * slice_bytes + 16 * (size_t)(me % 4);
      for (const Buffer &other : buffers_)
        if (other.base == buffer.base) return;
      CHECK(roc_shmem_buffer_register_symmetric(buffer.base, buffer.bytes));
    }
    for (int pe = 0; pe < size; pe++) buffer.model.push_back(noise(next_random(&state_), buffer.used()));
    copy(buffer.start(), buffer.model[(size_t)me].data(), buffer.used());
    buffers_.push_back(buffer);
    roc_shmem_barrier_all();
  }

  void verify(const Buffer &buffer) const {
    CHECK_THAT(read(buffer.start(), buffer.used()) == buffer.model[(size_t)me], "seed %d, step %d, kind %d", (int)seed_,
               step_, buffer.kind);
  }

  void drop(Buffers::iterator buffer) {
    verify(*buffer);
    if (buffer->kind == heap) roc_shmem_free(buffer->base);
    if (buffer->kind != heap) CHECK_EQUAL(roc_shmem_buffer_unregister_symmetric(buffer->base), 0);
    buffers_.erase(buffer);
  }

  void make(Caller caller, const Order &order) {
    if (caller == running_kernel) return hand_over(order);
    desk_->order = order;
    if (caller == old_graph) CHECK_HIP(hipGraphLaunch(graph_, stream));
    if (caller == new_kernel) serve_once<<<1, 64, 0, stream>>>(desk_);
    if (caller == host && order.action == put) roc_shmem_putmem_nbi(order.dest, order.source, order.bytes, order.pe);
    if (caller == host && order.action == get) roc_shmem_getmem(order.dest, order.source, order.bytes, order.pe);
    if (caller == host && order.action == add)
      roc_shmem_uint64_atomic_add((uint64_t *)order.dest, order.bytes, order.pe);
    if (caller != on_stream) return;
    if (order.action == put) roc_shmem_putmem_on_stream(order.dest, order.source, order.bytes, order.pe, stream);
    if (order.action == get) roc_shmem_getmem_on_stream(order.dest, order.source, order.bytes, order.pe, stream);
    if (order.action == add) roc_shmem_signal_add_on_stream((uint64_t *)order.dest, order.bytes, order.pe, stream);
  }

  void move() {
    Buffer &dest = *any_buffer(), &source = *any_buffer();
    Action action = &dest == &source ? add : Action(below(add));
    if (action == add && dest.kind == coarse) return;
    const Kind far = action == get ? source.kind : dest.kind;
    const bool is_current = dest.kind != coarse && source.kind != coarse;
    const Caller caller = Caller(below(far == pinned ? new_kernel : running_kernel + (is_serving_ && is_current)));
    if (action == put_by_lanes && caller < new_kernel) action = put;
    const size_t most = std::min({dest.used(), source.used(), action == put_by_lanes ? 200 : window});
    const size_t bytes = action == add ? 8 : 1 + below(below(2) ? most : std::min<size_t>(most, 64));
    const size_t to = below(dest.used() - bytes + 1) & (action == add ? ~7 : ~0),
                 from = below(source.used() - bytes + 1);
    const size_t shift = below((size_t)size), addend = next_random(&state_);

    make(caller, {action, dest.start() + to, source.start() + from, action == add ? addend : bytes,
                  int(((size_t)me + shift) % (size_t)size)});
    for (size_t pe = 0; pe < (size_t)size; pe++) {
      const size_t peer = (pe + shift) % (size_t)size;
      unsigned char *target = &dest.model[action == get ? pe : peer][to];
      if (action == add) *(uint64_t *)target += addend;
      if (action != add) memcpy(target, &source.model[action == get ? peer : pe][from], bytes);
    }
    finish();
    verify(dest);
    roc_shmem_barrier_all();
  }

  const uint64_t seed_;
  uint64_t state_;
  int step_ = 0;
  const Memory pools_[3] = {{fine, slices *slice_bytes}, {coarse, slices *slice_bytes}, {pinned, slices *slice_bytes}};
  const Memory desk_memory_{pinned, sizeof(Desk)};
  Desk *const desk_ = (Desk *)desk_memory_.base;
  hipStream_t serving_;
  bool is_serving_ = false;
  hipGraphExec_t graph_;
  Buffers buffers_;
};

void random_programs() {
  const char *seeds = getenv("TEST_SEEDS");
  const bool is_small = getenv("TEST_SMALL");
  for (long seed = 1; seed <= (seeds ? strtol(seeds, nullptr, 10) : is_small ? 1 : 2); seed++)
    Program((uint64_t)seed).run(is_small ? 90 : 200);
}

CASES(TEST_CASE(random_programs));

}  // namespace
