// Every spelling of a launch, and what becomes of its arguments.
#include "harness.hpp"

namespace {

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

__global__ void add_seven(int *sum, int value = 7) { *sum += value; }
__global__ void add_pair(int *sum, Pair pair, const int *extra) {
  *sum += pair.first + pair.second + (extra != nullptr);
}
__global__ void overloaded(int *sum, int) { *sum += 1; }
__global__ void overloaded(int *sum, double) { *sum += 2; }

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

CASE(syntax) {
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

struct Ticker {
  operator int() const { return *source; }
  const int *source;
};

CASE(arguments) {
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
  OK(hip_cpu_launch(body, &from_c, sizeof from_c, 1, 2, 0, nullptr, nullptr));
  value = from_c.value = 0;
  CHECK(*sum.data == 0 && !hip_cpu_in_kernel());
  store(gate.data, 1);
  OK(hipDeviceSynchronize());
  CHECK(*sum.data == 210);
}

}  // namespace
