// Checks the cpu platform's HIP. `platform` runs every case and `platform CASE` runs one. Cases that need a second
// process, or that end theirs, start this program again with the name of a role.
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <thread>
#include <vector>

// Kernels may use these too, since here they are host code.
#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define OK(...) check((__VA_ARGS__) == hipSuccess, #__VA_ARGS__, __LINE__)
#define FAILS(error, ...) check(((__VA_ARGS__), hipGetLastError()) == (error), #__VA_ARGS__ " gives " #error, __LINE__)

namespace {

int failures;

void check(bool passed, const char *text, int line) {
  if (!passed && atomicAdd(&failures, 1) < 20) fprintf(stderr, "platform.hip:%d: failed: %s\n", line, text);
}

// Zeroed memory that both sides may touch, whatever kind of GPU is presented.
template <class T = int>
struct Pinned {
  explicit Pinned(size_t count = 1) {
    OK(hipHostMalloc(&data, count * sizeof(T)));
    memset(data, 0, count * sizeof(T));
  }
  Pinned(const Pinned &) = delete;
  ~Pinned() { OK(hipHostFree(data)); }
  T *data;
};

struct Stream {
  explicit Stream(unsigned flags = hipStreamNonBlocking, int priority = 0) {
    OK(hipStreamCreateWithPriority(&handle, flags, priority));
  }
  Stream(const Stream &) = delete;
  ~Stream() { OK(hipStreamDestroy(handle)); }
  operator hipStream_t() const { return handle; }
  hipStream_t handle;
};

int attribute(hipDeviceAttribute_t which) {
  int value = -1;
  OK(hipDeviceGetAttribute(&value, which, 0));
  return value;
}

int load(const int *word) { return __hip_atomic_load(word, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM); }
void store(int *word, int value) { __hip_atomic_store(word, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM); }

void await(const int *word, int value) {
  while (load(word) < value) hip_cpu_yield();
  hip_cpu_progress();
}

// Long enough for work that was wrongly let through to have run.
void settle() { usleep(20000); }

__global__ void set(int *word, int value) { store(word, value); }
__global__ void hold(const int *gate) { await(gate, 1); }
// Leaves a record of the order in which kernels ran.
__global__ void append_digit(int *number, int digit) { store(number, load(number) * 10 + digit); }

unsigned flat_thread() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
uint64_t first_lanes(unsigned count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }
unsigned wave_lanes() { return min(warpSize, blockDim.x - threadIdx.x / warpSize * warpSize); }

struct Outcome {
  bool exited(int code) const { return WIFEXITED(status) && WEXITSTATUS(status) == code; }
  bool killed(int signal) const { return WIFSIGNALED(status) && WTERMSIG(status) == signal; }
  bool said(const char *text) const { return output.find(text) != std::string::npos; }
  int status;
  std::string output;
};

Outcome run_role(const char *role, const char *setting = "", const std::string &argument = "") {
  const char *arguments[] = {"platform", role, argument.c_str(), nullptr};
  std::vector<const char *> environment;
  if (*setting) environment.push_back(setting);
  for (char **entry = environ; *entry; entry++) environment.push_back(*entry);
  environment.push_back(nullptr);

  int ends[2];
  CHECK(pipe(ends) == 0);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child;
  CHECK(posix_spawn(&child, "/proc/self/exe", &actions, nullptr, const_cast<char **>(arguments),
                    const_cast<char **>(environment.data())) == 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  Outcome outcome{-1, ""};
  char buffer[256];
  for (ssize_t length; (length = read(ends[0], buffer, sizeof buffer)) > 0;) outcome.output.append(buffer, length);
  close(ends[0]);
  CHECK(waitpid(child, &outcome.status, 0) == child);
  return outcome;
}

const char *role_argument;

// Launch syntax

struct Pair {
  int first, second;
};

template <class A, class B>
struct Box {
  static constexpr unsigned one = 1;
  static __global__ void add(int *sum, A a) { *sum += a; }
  template <int N>
  static __global__ void add_constant(int *sum) {
    *sum += N;
  }
};

namespace outer::inner {
template <class T, int Scale = 1>
__global__ void __launch_bounds__(256, 2) add(int *sum, T value) {
  *sum += static_cast<int>(value) * Scale;
}
}  // namespace outer::inner

__global__ void add(int *sum, int value) { *sum += value; }
__global__ void add_seven(int *sum, int value = 7) { *sum += value; }
__global__ void add_pair(int *sum, Pair pair, const int *extra) {
  *sum += pair.first + pair.second + (extra != nullptr);
}
__global__ void overloaded(int *sum, int) { *sum += 1; }
__global__ void overloaded(int *sum, double) { *sum += 2; }
__global__ void nothing() {}

template <class T>
__global__ void add_if_null(T *sum, const int *pointer) {
  *sum += !pointer;
}

template <int First, class... Rest>
__global__ void add_all(int *sum, Rest... rest) {
  *sum += (First + ... + rest);
}

template <class T, class... Arguments>
void launch_dependent(int *sum, Arguments... arguments) {
  T::template add_constant<3><<<1, 1>>>(sum);
  add_all<0><<<1, 1>>>(sum, arguments...);
}

struct Shifter;
template <class T>
int operator<<(const Shifter &, T *);
struct Shifter {
  // clang-format off
  friend int operator<<<int>(const Shifter &, int *);
  // clang-format on
  void run(int *sum) const { this->kernel<<<1, 1>>>(sum, amount); }
  void (*kernel)(int *, int);
  int amount;
};
template <class T>
int operator<<(const Shifter &shifter, T *) {
  return shifter.amount;
}

auto choose_kernel(int *calls) {
  ++*calls;
  return add;
}

__device__ __noinline__ int twice(int value) { return 2 * value; }

// clang-format off
#define ADDS(expected, ...)     \
  do {                          \
    *sum = 0;                   \
    __VA_ARGS__;                \
    OK(hipGetLastError());      \
    OK(hipDeviceSynchronize()); \
    CHECK(*sum == (expected));  \
  } while (0)

void test_syntax() {
  Pinned<> memory;
  int *sum = memory.data, calls = 0;
  Stream stream;
  void (*table[])(int *, int) = {nullptr, add};
  using Nested = Box<int, Box<int, Box<int, int>>>;

  ADDS(0, nothing<<<1, 1>>>());
  ADDS(6, add<<<dim3(1), dim3(1, 2, 3), 0, stream>>>(sum, 1));
  ADDS(2, add <<< {1, 1}, 8 >> 2, 0, 0 >>> (sum, 1));
  ADDS(1000, ::add<<<1, 1'000>>>(sum, '"' - '!'));
  ADDS(2, outer::inner::add<<<1, 1>>>(sum, 2.5));
  ADDS(8, ::outer::inner::add<char, (4 > 3) << 2><<<1, 1>>>(sum, 2));
  ADDS(5, Box<int, Box<int, Box<int, int>>>::add<<<Box<int, Box<int, Box<int, int>>>::one, 1>>>(sum, 5));
  ADDS(4, decltype(Nested())::add_constant<sizeof(Box<int, int>) * 4><<<1, 1>>>(sum));
  ADDS(9, launch_dependent<Nested>(sum, 1, 2L, short{3}));
  ADDS(3, overloaded<<<1, 1>>>(sum, 0); overloaded<<<1, 1>>>(sum, 0.0));
  ADDS(8, add_seven<<<1, 1>>>(sum); add_seven<<<1, 1>>>(sum, 1));
  ADDS(6, add_pair<<<1, 1>>>(sum, {1, 2}, 0); add_pair<<<1, 1>>>(sum, Pair{1, 2}, NULL));
  ADDS(1, add_if_null<<<1, 1>>>(sum, NULL));
  ADDS(3, table[++calls]<<<1, 1>>>(sum, 1); (*table[1])<<<1, 1>>>(sum, 2));
  ADDS(4, choose_kernel(&calls)<<<1, 1>>>(sum, twice(2)));
  CHECK(calls == 2);
  ADDS(1, if (calls == 2) (add)<<<1, 1>>>(sum, 1); else ::add<<<1, 1>>>(sum, 2));
  ADDS(2, (calls ? add : add_seven)<<<calls > 1 ? 1 : 2, 1>>>(sum, 2));
  ADDS(1, [=] { return ::add<<<1, 1>>>(sum, 1); }());
  ADDS(3, add<<<1, 1>>>(sum, 1), add<<<1, 1>>>(sum, 2));
  ADDS(3, add<<<1, 1>>>(sum, [=] { add<<<1, 1>>>(sum, 1); return 2; }()));
  ADDS(6, Shifter{add, 6}.run(sum));
  CHECK((Shifter{add, 6} << sum) == 6);

  ADDS(1, hipLaunchKernelGGL(add, 1, 1, 0, 0, sum, 1));
  ADDS(2, hipLaunchKernelGGL(outer::inner::add, dim3(1), dim3(1), 0, stream, sum, 2.0f));
  ADDS(6, hipLaunchKernelGGL(HIP_KERNEL_NAME(outer::inner::add<int, 3>), 1, 1, 0, 0, sum, 2));
  ADDS(6, hipLaunchKernelGGL((outer::inner::add<int, 3>), 1, 1, 0, 0, sum, 2));
  void *arguments[] = {&sum, &calls};
  ADDS(2, OK(hipLaunchKernel(add, 1, 1, arguments)));
  ADDS(4, OK(hipLaunchCooperativeKernel(add, 1, 2, arguments, 0, stream)));

  *sum = 0;
  const int line = __builtin_LINE();
  outer::
      inner::add<int,  // >>>(
                 2>
      <<<1, /* <<< */
         1>>>
      (sum,
       __builtin_LINE() - line);
  OK(hipDeviceSynchronize());
  CHECK(*sum == 2 * 7 && __builtin_LINE() == __LINE__);

  CHECK(strlen("\"k<<<1, 1>>>()") == 14);
  const char *raw = R"x(")" k<<<1,
1>>>())x";
  CHECK(strlen(raw) == 17);
}
// clang-format on

// Kernels

struct Ticker {
  operator int() const { return *source; }
  const int *source;
};

void test_arguments() {
  Pinned<> gate, sum;
  int value = 5;
  hold<<<1, 1>>>(gate.data);
  add<<<1, 1>>>(sum.data, Ticker{&value});
  outer::inner::add<<<1, 1>>>(sum.data, value);
  struct {
    int *sum, value;
  } from_c = {sum.data, 100};
  const auto body = [](void *copy) {
    const auto *argument = static_cast<decltype(from_c) *>(copy);
    *argument->sum += hip_cpu_in_kernel() ? argument->value : 0;
  };
  OK(hip_cpu_launch(body, &from_c, sizeof from_c, 1, 2, 0, nullptr));
  value = from_c.value = 0;
  CHECK(*sum.data == 0 && !hip_cpu_in_kernel());
  store(gate.data, 1);
  OK(hipDeviceSynchronize());
  CHECK(*sum.data == 210);
}

__global__ void count_visits(int *visits) {
  const unsigned group = (blockIdx.z * gridDim.y + hipBlockIdx_y) * hipGridDim_x + blockIdx.x;
  const dim3 block = blockDim;
  const unsigned thread = flat_thread();
  CHECK(__lane_id() == thread % warpSize);
  __syncthreads();
  CHECK(thread == flat_thread());
  visits[group * block.x * block.y * block.z + thread]++;
}

void test_coordinates() {
  for (const dim3 block : {dim3(1), dim3(5, 7, 3), dim3(1024), dim3(2, 8, 64)}) {
    const dim3 grid = block.x * block.y * block.z < 1024 ? dim3(4, 3, 5) : dim3(1, 2);
    const size_t count = grid.x * grid.y * grid.z * block.x * block.y * block.z;
    Pinned<> visits(count);
    count_visits<<<grid, block>>>(visits.data);
    OK(hipDeviceSynchronize());
    for (size_t i = 0; i < count; i++) CHECK(visits.data[i] == 1);
  }
}

extern __shared__ char shared_bytes[];

template <class T>
__global__ void reverse_through_shared() {
  extern __shared__ __align__(16) T dynamic[];
  __shared__ extern volatile T rows[][2];
  HIP_DYNAMIC_SHARED(T, by_macro)
  __shared__ unsigned plain[100];
  static __shared__ unsigned group;
  const unsigned self = threadIdx.x, other = blockDim.x - 1 - self;
  if (self == 0) group = blockIdx.x;
  dynamic[self] = static_cast<T>(self + blockIdx.x);
  plain[self] = self * blockIdx.x;
  __syncthreads();
  const T expected = static_cast<T>(other + blockIdx.x);
  CHECK(by_macro[other] == expected && rows[other / 2][other % 2] == expected);
  CHECK(plain[other] == other * blockIdx.x && group == blockIdx.x);
  CHECK(static_cast<void *>(shared_bytes) == dynamic);
}

__global__ void use_barriers() {
  if (threadIdx.x % 3 == 0 || threadIdx.x >= 90) return;
  for (int round = 0; round < 100; round++) {
    if (threadIdx.x == 50) hip_cpu_yield();
    CHECK(__syncthreads_count(threadIdx.x < 30) == 20);
    CHECK(__syncthreads_and(1) && !__syncthreads_and(threadIdx.x != 89));
    CHECK(!__syncthreads_or(0) && __syncthreads_or(threadIdx.x == 1));
  }
  // The last to finish leaves the others waiting at a barrier.
  if (threadIdx.x == 89) return hip_cpu_yield();
  CHECK(__syncthreads_count(1) == 59);
}

void test_workgroups() {
  reverse_through_shared<int><<<40, 100, 100 * sizeof(int)>>>();
  reverse_through_shared<double><<<40, 100, 100 * sizeof(double)>>>();
  use_barriers<<<3, 200>>>();
}

__global__ void vote_together() {
  const unsigned lane = __lane_id(), lanes = wave_lanes();
  CHECK(__activemask() == first_lanes(lanes));
  CHECK(__ballot(lane % 2) == (0xaaaaaaaaaaaaaaaa & first_lanes(lanes)));
  CHECK(__all(1) && !__all(lane != 3) && __any(lane == 3) && !__any(0));
  CHECK(__shfl(lane * 1.5, 3) == 4.5);
  CHECK(__shfl(lane, 9, 8) == lane / 8 * 8 + 1);
  CHECK(__shfl_up(lane, 2, 8) == (lane % 8 < 2 ? lane : lane - 2));
  CHECK(__shfl_down(lane, 3, 8) == (lane % 8 > 4 ? lane : lane + 3));
  CHECK(__shfl_xor(uint64_t{lane} << 40, 5) == uint64_t{lane ^ 5} << 40);
  if (lanes != static_cast<unsigned>(warpSize)) return;
  unsigned sum = lane;
  for (int distance = warpSize / 2; distance > 0; distance /= 2) sum += __shfl_xor(sum, distance);
  CHECK(sum == lanes * (lanes - 1) / 2);
}

__global__ void vote_apart() {
  const unsigned lane = __lane_id();
  const uint64_t all = first_lanes(wave_lanes());
  if (lane % 2) {
    CHECK(__activemask() == (0xaaaaaaaaaaaaaaaa & all));
  } else {
    CHECK(__activemask() == (0x5555555555555555 & all));
    CHECK(__shfl(lane, 2) == 2);
  }
  CHECK(__activemask() == all);
  for (unsigned round = 0; round < lane; round++) CHECK(__activemask() == (all & ~first_lanes(round + 1)));
  CHECK(__activemask() == all);

  int fetched = 0;
  if (lane == 1) {
    for (int i = 0; i < 5; i++) hip_cpu_yield();
    fetched = 42;
  }
  CHECK(__shfl(fetched, 1) == 42);

  if (lane == 0) return;
  if (lane >= 4) CHECK(__activemask() == (all & ~0xfull));
  __syncthreads();
}

// Each flag is set by a lane that runs only if the waiting lanes let it.
__global__ void wait_for_each_other(int *flags) {
  if (threadIdx.x == 0) {
    await(&flags[0], 1);
  } else if (threadIdx.x < 4) {
    while (!__any(load(&flags[1]))) continue;
    store(&flags[0], 1);
  } else if (threadIdx.x < 8) {
    CHECK(__activemask() == 0xf0);
    while (!load(&flags[2])) __builtin_amdgcn_s_sleep(1);
    store(&flags[1], 1);
  } else if (threadIdx.x == 127) {
    store(&flags[2], 1);
  }
}

__global__ void use_wave_barriers() {
  __shared__ unsigned arrived[32];
  const unsigned lane = __lane_id(), wave = threadIdx.x / warpSize;
  if (lane == 0) arrived[wave] = 0;
  for (unsigned round = 1; round <= 100; round++) {
    CHECK(hip_cpu_wave_broadcast(threadIdx.x + round) == wave * warpSize + round);
    for (unsigned i = 0; i < lane % 3; i++) hip_cpu_yield();
    arrived[wave]++;
    hip_cpu_wave_barrier();
    CHECK(arrived[wave] == round * wave_lanes());
  }
  if (lane >= 2) CHECK(hip_cpu_wave_broadcast(lane) == 2);
}

void test_wavefronts() {
  Pinned<> flags(3);
  vote_together<<<2, 136>>>();
  vote_apart<<<2, 136>>>();
  wait_for_each_other<<<1, 128>>>(flags.data);
  use_wave_barriers<<<2, 136>>>();
  OK(hipDeviceSynchronize());
  CHECK(flags.data[0] == 1);
}

struct Totals {
  unsigned long long sum, exchanged, slot;
  double halves;
  int down, least, most, by_cas;
  unsigned cleared, set, flipped, up_to_6, down_from_6;
};

__global__ void use_atomics(Totals *totals) {
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&totals->sum, id);
  __hip_atomic_fetch_add(&totals->exchanged, atomicExch(&totals->slot, id), __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  atomicAdd_system(&totals->halves, 0.5);
  atomicSub(&totals->down, 2);
  atomicMin(&totals->least, -id);
  atomicMax_system(&totals->most, id);
  for (int old = 0, seen; (seen = atomicCAS(&totals->by_cas, old, old + 1)) != old;) old = seen;
  atomicAnd(&totals->cleared, ~(1u << id % 8));
  atomicOr(&totals->set, 1u << id % 8);
  atomicXor(&totals->flipped, id + 1);
  atomicInc(&totals->up_to_6, 6);
  atomicDec(&totals->down_from_6, 6);
  __threadfence_block();
  __threadfence();
  __threadfence_system();
}

void test_atomics() {
  Pinned<Totals> memory;
  Totals &totals = *memory.data;
  const int count = 64 * 256;
  totals.cleared = 0xfff;
  use_atomics<<<64, 256>>>(&totals);
  OK(hipDeviceSynchronize());
  CHECK(totals.sum == count * (count - 1) / 2 && totals.exchanged + totals.slot == totals.sum);
  CHECK(totals.halves == count / 2 && totals.down == -2 * count && totals.by_cas == count);
  CHECK(totals.least == 1 - count && totals.most == count - 1);
  CHECK(totals.cleared == 0xf00 && totals.set == 0xff && totals.flipped == count);
  CHECK(totals.up_to_6 == count % 7 && totals.down_from_6 == 7 - count % 7);
}

void test_numbers() {
  CHECK(__popc(0xf0) == 4 && __popcll(~0ull) == 64 && __ffs(0) == 0 && __ffs(8) == 4 && __ffsll(1ull << 63) == 64);
  CHECK(__clz(0) == 32 && __clz(1) == 31 && __clzll(0) == 64 && __clzll(-1) == 0);
  CHECK(min(1, 2L) == 1 && max(1u, 2.5) == 2.5 && max(NAN, 1.0f) == 1);
  CHECK(make_int4(1, 2, 3, 4).w == 4 && alignof(float4) == 16 && sizeof(double2) == 16);

  // Every finite value survives a round trip, and a value halfway to the next goes to the even one.
  for (unsigned short bits = 0; bits < 0x7bff; bits++) {
    const float value = __ushort_as_half(bits), next = __ushort_as_half(bits + 1);
    CHECK(__half_as_ushort(value) == bits && __half_as_ushort(-value) == (bits | 0x8000));
    CHECK(__half_as_ushort((value + next) / 2) == bits + bits % 2);
  }
  for (unsigned bits = 0; bits < 0x7f80; bits++) {
    CHECK(__float_as_uint(__ushort_as_bfloat16(bits)) == bits << 16);
    CHECK(hip_bfloat16(__uint_as_float(bits << 16 | 0x8000)).data == bits + bits % 2);
    CHECK(__bfloat16_as_ushort(__uint_as_float(bits << 16 | 0x8001)) == bits + 1);
  }
  CHECK(__half_as_ushort(1) == 0x3c00 && __half2float(__ushort_as_half(1)) == 0x1p-24f);
  CHECK(__half_as_ushort(65520.0f) == 0x7c00 && __half_as_ushort(-INFINITY) == 0xfc00 && __hisnan(half(NAN)));
  half h = 3;
  h *= half(0.5f);
  CHECK(sizeof h == 2 && __hadd(h, h) == half(3) && -h < h && half(2048) + half(1) == half(2048));
  CHECK(float(hip_bfloat16(256.0f) + hip_bfloat16(3.0f)) == 260 && __bfloat162float(__float2bfloat16(1.5f)) == 1.5f);
}

// Residency

__global__ void occupy(int *arrived, const int *gate) {
  if (threadIdx.x == 0) __hip_atomic_fetch_add(arrived, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  await(gate, 1);
}

void test_residency() {
  int per_unit = 0;
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, occupy, 64, 0));
  const int limit = per_unit * attribute(hipDeviceAttributeMultiprocessorCount);
  Pinned<> arrived, gate;
  Stream first, second;
  occupy<<<limit, 64, 0, first>>>(arrived.data, gate.data);
  occupy<<<3, 64, 0, second>>>(arrived.data, gate.data);
  await(arrived.data, limit);
  settle();
  CHECK(load(arrived.data) == limit);
  store(gate.data, 1);
  OK(hipDeviceSynchronize());
  CHECK(*arrived.data == limit + 3);

  void *arguments[] = {&arrived.data, &gate.data};
  FAILS(hipErrorCooperativeLaunchTooLarge, hipLaunchCooperativeKernel(occupy, limit + 1, 1, arguments, 0, first));
}

void test_priority() {
  int least, greatest;
  OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  const int limit = attribute(hipDeviceAttributeMultiprocessorCount);
  Pinned<> arrived, gates(2), order;
  Stream most, last, ordinary, urgent(hipStreamNonBlocking, greatest);
  if (limit > 1) occupy<<<limit - 1, 1, 0, most>>>(arrived.data, &gates.data[0]);
  occupy<<<1, 1, 0, last>>>(arrived.data, &gates.data[1]);
  await(arrived.data, limit);
  append_digit<<<1, 1, 0, ordinary>>>(order.data, 2);
  append_digit<<<1, 1, 0, urgent>>>(order.data, 1);
  store(&gates.data[1], 1);
  OK(hipStreamSynchronize(ordinary));
  CHECK(load(order.data) == 12);
  store(&gates.data[0], 1);
}

double cpu_share_over(unsigned microseconds) {
  const clock_t start = clock();
  usleep(microseconds);
  return static_cast<double>(clock() - start) / CLOCKS_PER_SEC / (microseconds * 1e-6);
}

void test_idling() {
  Pinned<> gate;
  hold<<<1, 1>>>(gate.data);
  CHECK(cpu_share_over(100000) < 0.5);
  store(gate.data, 1);
  OK(hipDeviceSynchronize());
  CHECK(cpu_share_over(100000) < 0.05);
}

__global__ void count_cores(int *count) {
  cpu_set_t cores;
  CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
  *count = CPU_COUNT(&cores);
}

void role_bound_to_one_core() {
  cpu_set_t cores;
  CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
  const int available = CPU_COUNT(&cores);
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
  Pinned<> count;
  count_cores<<<1, 1>>>(count.data);
  OK(hipDeviceSynchronize());
  CHECK(*count.data >= available);
}

void test_affinity() { CHECK(run_role("bound-to-one-core").exited(0)); }

// Streams, events and graphs

void test_streams() {
  Pinned<> gate, order, side;
  Stream blocking(hipStreamDefault), other(hipStreamDefault), apart;
  hold<<<1, 1, 0, blocking>>>(gate.data);
  append_digit<<<1, 1, 0, blocking>>>(order.data, 1);
  append_digit<<<1, 1>>>(order.data, 2);
  append_digit<<<1, 1, 0, other>>>(order.data, 3);
  OK(hipLaunchHostFunc(
      other, [](void *number) { append_digit(static_cast<int *>(number), hip_cpu_in_kernel() ? 0 : 4); }, order.data));
  OK(hipStreamAddCallback(
      nullptr,
      [](hipStream_t, hipError_t status, void *number) { append_digit(static_cast<int *>(number), 5 + status); },
      order.data, 0));
  append_digit<<<1, 1, 0, hipStreamPerThread>>>(order.data, 6);
  OK(hipMemsetAsync(side.data, 1, sizeof(int), apart));
  OK(hipStreamSynchronize(apart));
  settle();
  CHECK(*side.data == 0x01010101 && load(order.data) == 0);
  CHECK(hipStreamQuery(other) == hipErrorNotReady && hipStreamQuery(apart) == hipSuccess);
  store(gate.data, 1);
  OK(hipStreamSynchronize(hipStreamPerThread));
  CHECK(*order.data == 123456);

  // A stream's work outlives it, and each thread's hipStreamPerThread is its own.
  *gate.data = 0;
  OK(hipLaunchHostFunc(
      hipStreamPerThread, [](void *word) { await(static_cast<int *>(word), 1); }, gate.data));
  std::thread([&] { set<<<1, 1, 0, hipStreamPerThread>>>(gate.data, 1); }).join();
  OK(hipStreamSynchronize(hipStreamPerThread));
}

void test_many_threads() {
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++) {
    threads.emplace_back([i] {
      Pinned<> sum;
      Stream own(i % 2 ? hipStreamDefault : hipStreamNonBlocking);
      const hipStream_t stream = i ? own.handle : nullptr;
      for (int round = 1; round <= 200; round++) {
        int seen = 0;
        add<<<1, 3, 0, stream>>>(sum.data, 1);
        OK(hipMemcpyWithStream(&seen, sum.data, sizeof seen, hipMemcpyDefault, stream));
        CHECK(seen == 3 * round);
      }
    });
  }
  for (std::thread &thread : threads) thread.join();
}

__global__ void take_ticks(long long ticks) {
  for (const long long start = wall_clock64(); wall_clock64() - start < ticks;) hip_cpu_yield();
}

void test_events() {
  Pinned<> gate, order;
  Stream producer, consumer;
  hipEvent_t start, stop, untimed;
  float milliseconds = 0;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
  OK(hipEventQuery(start));
  FAILS(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, start, stop));

  hold<<<1, 1, 0, producer>>>(gate.data);
  OK(hipEventRecord(start, producer));
  take_ticks<<<1, 1, 0, producer>>>(10LL * attribute(hipDeviceAttributeWallClockRate));
  append_digit<<<1, 1, 0, producer>>>(order.data, 1);
  OK(hipEventRecord(untimed, producer));
  OK(hipStreamWaitEvent(consumer, untimed, 0));
  OK(hipEventDestroy(untimed));
  append_digit<<<1, 1, 0, consumer>>>(order.data, 2);
  OK(hipEventRecord(stop, consumer));
  CHECK(hipEventQuery(stop) == hipErrorNotReady && hipEventElapsedTime(&milliseconds, start, stop) == hipErrorNotReady);
  const long long opened = clock64();
  store(gate.data, 1);
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(*order.data == 12 && milliseconds >= 9.99 && milliseconds <= (clock64() - opened) * 1.001e-6);
  OK(hipEventDestroy(start));
  OK(hipEventDestroy(stop));
  FAILS(hipErrorInvalidHandle, hipEventRecord(stop));
}

void test_graphs() {
  Pinned<> order, copy;
  Stream stream, branch;
  hipEvent_t event;
  hipGraph_t graph;
  hipGraphExec_t executable;
  hipStreamCaptureStatus status;
  OK(hipEventCreate(&event));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  append_digit<<<1, 1, 0, stream>>>(order.data, 1);
  OK(hipEventRecord(event, stream));
  OK(hipStreamWaitEvent(branch, event));
  append_digit<<<1, 1, 0, branch>>>(order.data, 2);
  OK(hipEventRecord(event, branch));
  OK(hipStreamWaitEvent(stream, event));
  OK(hipMemcpyAsync(copy.data, order.data, sizeof(int), hipMemcpyDefault, stream));
  CHECK(hipStreamIsCapturing(branch, &status) == hipSuccess && status == hipStreamCaptureStatusActive);
  OK(hipStreamEndCapture(stream, &graph));
  CHECK(hipStreamIsCapturing(branch, &status) == hipSuccess && status == hipStreamCaptureStatusNone);
  OK(hipDeviceSynchronize());
  CHECK(*order.data == 0);

  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  for (int i = 0; i < 3; i++) OK(hipGraphLaunch(executable, stream));
  OK(hipGraphExecDestroy(executable));
  OK(hipStreamSynchronize(stream));
  CHECK(*copy.data == 121212);

  FAILS(hipErrorStreamCaptureUnsupported, hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  FAILS(hipErrorStreamCaptureUnsupported, hipStreamSynchronize(stream));
  FAILS(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
  OK(hipEventDestroy(event));
}

// Memory

hipPointerAttribute_t attributes_of(const void *pointer) {
  hipPointerAttribute_t attributes{};
  OK(hipPointerGetAttributes(&attributes, pointer));
  return attributes;
}

void test_memory() {
  int *device, *managed, local[16] = {};
  void *fine, *base, *mapped;
  size_t size;
  Pinned<> pinned;
  OK(hipMalloc(&device, sizeof local));
  OK(hipMallocManaged(&managed, sizeof local));
  OK(hipExtMallocWithFlags(&fine, 1, hipDeviceMallocFinegrained));
  CHECK(attributes_of(device + 15).type == hipMemoryTypeDevice &&
        attributes_of(device + 1).devicePointer == device + 1);
  CHECK(attributes_of(fine).allocationFlags == hipDeviceMallocFinegrained && attributes_of(managed).isManaged);
  CHECK(attributes_of(pinned.data).type == hipMemoryTypeHost && attributes_of(local).type == hipMemoryTypeUnregistered);
  CHECK(hipMemGetAddressRange(&base, &size, device + 3) == hipSuccess && base == device && size == sizeof local);

  OK(hipHostRegister(local, sizeof local, hipHostRegisterMapped));
  FAILS(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(local + 15, 8, 0));
  CHECK(hipHostGetDevicePointer(&mapped, local + 2, 0) == hipSuccess && mapped == local + 2);
  OK(hipHostUnregister(local));
  FAILS(hipErrorHostMemoryNotRegistered, hipHostUnregister(local));

  // Each of these must wait for the slow kernel before it.
  OK(hipMemset(device, 0xff, sizeof local));
  take_ticks<<<1, 1>>>(500000);
  set<<<1, 1>>>(device + 1, 7);
  OK(hipMemcpy(local, device, sizeof local, hipMemcpyDeviceToHost));
  CHECK(local[0] == -1 && local[1] == 7 && local[15] == -1);
  Stream stream;
  take_ticks<<<1, 1, 0, stream>>>(500000);
  OK(hipMemcpyAsync(managed, local, sizeof local, hipMemcpyHostToDevice, stream));
  local[1] = 0;
  take_ticks<<<1, 1, 0, stream>>>(500000);
  set<<<1, 1, 0, stream>>>(pinned.data, 1);
  OK(hipFree(fine));
  CHECK(*pinned.data == 1 && managed[1] == 7);

  FAILS(hipErrorInvalidValue, hipMemcpy(device + 1, local, sizeof local, hipMemcpyHostToDevice));
  FAILS(hipErrorInvalidValue, hipMemset(nullptr, 0, 1));
  FAILS(hipErrorInvalidValue, hipFree(device + 1));
  FAILS(hipErrorInvalidValue, hipHostFree(device));
  OK(hipFree(managed));
  OK(hipFree(device));
  FAILS(hipErrorInvalidValue, hipFree(device));
  FAILS(hipErrorOutOfMemory, hipMalloc(&device, SIZE_MAX));
  CHECK(hipMalloc(&device, 0) == hipSuccess && !device && hipFree(nullptr) == hipSuccess);
}

int open_descriptors() {
  int count = 0;
  DIR *folder = opendir("/proc/self/fd");
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

void test_allocation_cost() {
  const size_t size = size_t{1} << 30;
  size_t before, after, total;
  void *heap;
  OK(hipMemGetInfo(&before, &total));
  OK(hipMalloc(&heap, size));
  OK(hipMemGetInfo(&after, &total));
  CHECK(before - after == size);
  OK(hipMemset(heap, 1, 1));
  std::vector<unsigned char> pages(size / sysconf(_SC_PAGESIZE));
  CHECK(mincore(heap, size, pages.data()) == 0);
  size_t resident = 0;
  for (const unsigned char page : pages) resident += page & 1;
  CHECK(resident > 0 && resident < pages.size() / 100);
  OK(hipFree(heap));

  const int descriptors = open_descriptors();
  std::vector<void *> blocks(5000);
  for (void *&block : blocks) OK(hipMalloc(&block, 24));
  CHECK(open_descriptors() == descriptors);
  for (void *block : blocks) OK(hipFree(block));
}

__constant__ int constants[4];
__device__ int variable;
__global__ void sum_constants() { variable = constants[0] + constants[2] + constants[3]; }

void test_symbols() {
  const int values[] = {1, 20, 300};
  int result = 0;
  void *address;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(constants), values, 2 * sizeof(int), 2 * sizeof(int)));
  OK(hipMemcpyToSymbolAsync(static_cast<const void *>(constants), &values[2], sizeof(int), 0, hipMemcpyHostToDevice));
  sum_constants<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&result, HIP_SYMBOL(variable), sizeof result));
  CHECK(result == 321);
  CHECK(hipGetSymbolAddress(&address, HIP_SYMBOL(variable)) == hipSuccess && address == &variable);
  FAILS(hipErrorInvalidValue, hipMemcpyToSymbol(variable, values, sizeof values));
  FAILS(hipErrorInvalidSymbol, hipMemcpyToSymbol(result, values, sizeof result));
}

std::string to_text(const hipIpcMemHandle_t &handle) {
  std::string text;
  for (const unsigned char byte : handle.reserved) text += {char('a' + byte / 16), char('a' + byte % 16)};
  return text;
}

hipIpcMemHandle_t from_text(const char *text) {
  hipIpcMemHandle_t handle;
  for (int i = 0; i < HIP_IPC_HANDLE_SIZE; i++) {
    handle.reserved[i] = static_cast<char>((text[2 * i] - 'a') * 16 + text[2 * i + 1] - 'a');
  }
  return handle;
}

__global__ void play(int *turn, int first) {
  for (int move = first; move < 200; move += 2) {
    await(turn, move);
    store(turn, move + 1);
  }
}

void role_importer() {
  void *words;
  OK(hipIpcOpenMemHandle(&words, from_text(role_argument), hipIpcMemLazyEnablePeerAccess));
  CHECK(attributes_of(words).type == hipMemoryTypeDevice);
  play<<<1, 1>>>(static_cast<int *>(words) + 2000, 1);
  FAILS(hipErrorInvalidValue, hipFree(words));
  OK(hipIpcCloseMemHandle(words));
}

void test_ipc() {
  int *words, moves = 0;
  void *opened;
  hipIpcMemHandle_t handle;
  OK(hipMalloc(&words, 2001 * sizeof(int)));
  OK(hipMemset(words, 0, 2001 * sizeof(int)));
  FAILS(hipErrorInvalidValue, hipIpcGetMemHandle(&handle, &moves));
  OK(hipIpcGetMemHandle(&handle, words));
  FAILS(hipErrorInvalidContext, hipIpcOpenMemHandle(&opened, handle, hipIpcMemLazyEnablePeerAccess));
  FAILS(hipErrorInvalidValue, hipIpcOpenMemHandle(&opened, {}, hipIpcMemLazyEnablePeerAccess));
  play<<<1, 1>>>(words + 2000, 0);
  CHECK(run_role("importer", "", to_text(handle)).exited(0));
  OK(hipMemcpy(&moves, words + 2000, sizeof moves, hipMemcpyDeviceToHost));
  CHECK(moves == 200);
  OK(hipFree(words));
}

// Errors, settings and the end of the process

void role_untyped_launch() {
  FAILS(hipErrorInvalidDeviceFunction, hipLaunchKernel(reinterpret_cast<const void *>(nothing), 1, 1, nullptr));
}

void test_errors() {
  FAILS(hipErrorInvalidConfiguration, nothing<<<0, 1>>>());
  FAILS(hipErrorInvalidConfiguration, nothing<<<1, 1025>>>());
  FAILS(hipErrorInvalidConfiguration, nothing<<<1, dim3(32, 32, 2)>>>());
  FAILS(hipErrorInvalidConfiguration, nothing<<<1 << 30, 1024>>>());
  FAILS(hipErrorInvalidValue, nothing<<<1, 1, 1 << 20>>>());
  const hipStream_t destroyed = Stream().handle;
  FAILS(hipErrorInvalidHandle, nothing<<<1, 1, 0, destroyed>>>());
  FAILS(hipErrorInvalidHandle, hipStreamDestroy(nullptr));

  CHECK(hipSetDevice(1) == hipErrorInvalidDevice && hipSetDevice(0) == hipSuccess);
  CHECK(hipPeekAtLastError() == hipErrorInvalidDevice && hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());
  CHECK(strcmp(hipGetErrorName(hipErrorNoDevice), "hipErrorNoDevice") == 0);
  CHECK(strcmp(hipGetErrorString(hipErrorOutOfMemory), "out of memory") == 0);
  const Outcome untyped = run_role("untyped-launch");
  CHECK(untyped.exited(0) && untyped.said("without a cast"));
}

void role_describe() {
  int count = -1;
  void *pointer = &count;
  if (hipGetDeviceCount(&count) == hipErrorNoDevice) {
    CHECK(count == 0 && hipMalloc(&pointer, 1) == hipErrorNoDevice && hipDeviceSynchronize() == hipErrorNoDevice);
    FAILS(hipErrorNoDevice, nothing<<<1, 1>>>());
    puts("no device");
    return;
  }
  hipDeviceProp_t device;
  char address[16];
  OK(hipGetDeviceProperties(&device, 0));
  CHECK(count == 1 && device.warpSize == attribute(hipDeviceAttributeWarpSize) && device.warpSize == warpSize);
  CHECK(hipDeviceGetPCIBusId(address, sizeof address, 0) == hipSuccess && strlen(address) == 12);
  OK(hipDeviceGetAttribute(reinterpret_cast<int *>(&pointer), hipDeviceAttributeHdpMemFlushCntl, 0));
  CHECK(pointer && pointer == device.hdpMemFlushCntl);
  *device.hdpMemFlushCntl = 1;
  printf("integrated=%d bar=%d wave=%d groups=%d.\n", attribute(hipDeviceAttributeIntegrated),
         attribute(hipDeviceAttributeIsLargeBar), device.warpSize, device.multiProcessorCount);
}

void test_settings() {
  const struct {
    const char *setting, *output;
    int status;
  } table[] = {
      {"ROC_SHMEM_CPU_GPU=", "integrated=1 bar=1", 0},
      {"ROC_SHMEM_CPU_GPU=apu", "integrated=1 bar=1", 0},
      {"ROC_SHMEM_CPU_GPU=discrete", "integrated=0 bar=1", 0},
      {"ROC_SHMEM_CPU_GPU=no-large-bar", "integrated=0 bar=0", 0},
      {"ROC_SHMEM_CPU_GPU=none", "no device", 0},
      {"ROC_SHMEM_CPU_WAVE_SIZE=", "wave=64", 0},
      {"ROC_SHMEM_CPU_WAVE_SIZE=32", "wave=32", 0},
      {"ROC_SHMEM_CPU_RESIDENT_GROUPS=", "groups=16.", 0},
      {"ROC_SHMEM_CPU_RESIDENT_GROUPS=3", "groups=3.", 0},
      {"ROC_SHMEM_CPU_GPU=big", "roc_shmem: ROC_SHMEM_CPU_GPU: 'big' is not valid; use apu, discrete", 1},
      {"ROC_SHMEM_CPU_WAVE_SIZE=16", "roc_shmem: ROC_SHMEM_CPU_WAVE_SIZE: '16'", 1},
      {"ROC_SHMEM_CPU_RESIDENT_GROUPS=0", "roc_shmem: ROC_SHMEM_CPU_RESIDENT_GROUPS: '0'", 1},
      {"ROC_SHMEM_CPU_RESIDENT_GROUPS=4x", "roc_shmem: ROC_SHMEM_CPU_RESIDENT_GROUPS: '4x'", 1},
  };
  for (const auto &row : table) {
    const Outcome outcome = run_role("describe", row.setting);
    check(outcome.exited(row.status) && outcome.said(row.output), row.setting, __LINE__);
  }
}

void role_touch_device_memory() {
  int *word, value = 0;
  OK(hipMalloc(&word, sizeof *word));
  set<<<1, 1>>>(word, 5);
  OK(hipMemcpy(&value, word, sizeof value, hipMemcpyDeviceToHost));
  printf("copied %d\n", value);
  fflush(stdout);
  signal(SIGSEGV, SIG_DFL);
  printf("read %d\n", load(word));
}

void test_no_large_bar() {
  const int key = pkey_alloc(0, 0);
  if (key >= 0) pkey_free(key);
  const Outcome outcome = run_role("touch-device-memory", "ROC_SHMEM_CPU_GPU=no-large-bar");
  CHECK(outcome.said("copied 5") && (key >= 0 ? outcome.killed(SIGSEGV) : outcome.said("read 5")));
}

__global__ void trap_once() {
  if (blockIdx.x == 2 && threadIdx.y == 3) hip_cpu_trap();
}

__global__ void mix_barriers() { threadIdx.x % 2 ? __syncthreads() : hip_cpu_wave_barrier(); }

__global__ void exit_once(const int *never) {
  if (blockIdx.x == 0 && threadIdx.x == 5) exit(7);
  await(never, 1);
}

int *never_set;

// Its hipFree waits for kernels that never end.
void free_at_exit() {
  OK(hipMallocManaged(&never_set, sizeof *never_set));
  atexit([] { printf("%s in kernel=%d\n", hipGetErrorName(hipFree(never_set)), hip_cpu_in_kernel()); });
}

void role_trap() { trap_once<<<4, dim3(1, 4)>>>(); }
void role_deadlock() { mix_barriers<<<1, 8>>>(); }

void role_exit_from_host() {
  free_at_exit();
  hold<<<20, 64>>>(never_set);
  settle();
  exit(6);
}

void role_exit_from_kernel() {
  free_at_exit();
  exit_once<<<4, 64>>>(never_set);
}

void test_endings() {
  // These two spend their time waiting.
  std::thread from_host([] {
    const Outcome outcome = run_role("exit-from-host");
    CHECK(outcome.exited(6) && outcome.said("hipErrorDeinitialized"));
  });
  const Outcome from_kernel = run_role("exit-from-kernel");
  CHECK(from_kernel.exited(7) && from_kernel.said("hipErrorDeinitialized in kernel=0"));
  from_host.join();

  const Outcome trap = run_role("trap"), deadlock = run_role("deadlock");
  CHECK(trap.killed(SIGABRT) && trap.said("trapped in workgroup (2, 0, 0), work-item (0, 3, 0)"));
  CHECK(deadlock.killed(SIGABRT) && deadlock.said("deadlocked"));
}

void test_fork() {
  Pinned<> gate;
  int *word, value = 9, status = -1;
  OK(hipMalloc(&word, sizeof *word));
  OK(hipMemcpy(word, &value, sizeof value, hipMemcpyHostToDevice));
  hold<<<2, 64>>>(gate.data);
  add<<<1, 1>>>(word, 1);
  const pid_t child = fork();
  if (child == 0) _exit(hipFree(word) == hipErrorNotInitialized ? 0 : 1);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  store(gate.data, 1);
  OK(hipMemcpy(&value, word, sizeof value, hipMemcpyDeviceToHost));
  CHECK(value == 10);
  OK(hipFree(word));
}

struct Entry {
  const char *name;
  void (*run)();
};

const Entry cases[] = {
    {"syntax", test_syntax},
    {"arguments", test_arguments},
    {"coordinates", test_coordinates},
    {"workgroups", test_workgroups},
    {"wavefronts", test_wavefronts},
    {"atomics", test_atomics},
    {"numbers", test_numbers},
    {"residency", test_residency},
    {"priority", test_priority},
    {"idling", test_idling},
    {"affinity", test_affinity},
    {"streams", test_streams},
    {"many-threads", test_many_threads},
    {"events", test_events},
    {"graphs", test_graphs},
    {"memory", test_memory},
    {"allocation-cost", test_allocation_cost},
    {"symbols", test_symbols},
    {"ipc", test_ipc},
    {"errors", test_errors},
    {"settings", test_settings},
    {"no-large-bar", test_no_large_bar},
    {"endings", test_endings},
    {"fork", test_fork},
};

const Entry roles[] = {
    {"bound-to-one-core", role_bound_to_one_core},
    {"importer", role_importer},
    {"untyped-launch", role_untyped_launch},
    {"describe", role_describe},
    {"touch-device-memory", role_touch_device_memory},
    {"trap", role_trap},
    {"deadlock", role_deadlock},
    {"exit-from-host", role_exit_from_host},
    {"exit-from-kernel", role_exit_from_kernel},
};

}  // namespace

int main(int argc, char **argv) {
  // Most faults in a scheduler show as a hang, and some roles crash on purpose.
  alarm(120);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  for (const Entry &role : roles) {
    if (argc != 3 || strcmp(argv[1], role.name) != 0) continue;
    role_argument = argv[2];
    role.run();
    hipDeviceSynchronize();
    return failures != 0;
  }

  bool found = false;
  for (const Entry &entry : cases) {
    if (argc > 1 && strcmp(argv[1], entry.name) != 0) continue;
    found = true;
    const int earlier_failures = failures;
    entry.run();
    OK(hipDeviceSynchronize());
    OK(hipGetLastError());
    printf("%s: %s\n", entry.name, failures == earlier_failures ? "passed" : "FAILED");
    fflush(stdout);
  }
  if (!found) fprintf(stderr, "platform: there is no case named '%s'\n", argv[1]);
  return !found || failures != 0;
}
