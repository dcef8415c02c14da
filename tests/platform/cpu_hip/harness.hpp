// What the tests of the cpu platform's HIP share.
#ifndef TESTS_CPU_HIP_HARNESS_HPP
#define TESTS_CPU_HIP_HARNESS_HPP

#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>

// Kernels may use these too, since here they are host code.
#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__)
#define OK(...) check((__VA_ARGS__) == hipSuccess, #__VA_ARGS__)
#define FAILS(error, ...) check(((__VA_ARGS__), hipGetLastError()) == (error), #__VA_ARGS__ " gives " #error)
void check(bool passed, const char *text, hip_cpu_site site = hip_cpu_site::here());

// The body follows each. A role is for a case that needs a second process, or one that ends: run_role starts this
// program again to play it.
#define CASE(name) ENROL(false, name, case_##name)
#define ROLE(name) ENROL(true, name, role_##name)
#define ENROL(is_role, name, function)                    \
  void function();                                        \
  const Entry function##_entry(is_role, #name, function); \
  void function()

struct Entry {
  Entry(bool is_role, const char *name, void (*run)());
  bool is_role;
  const char *name;
  void (*run)();
};

struct Outcome {
  bool exited(int code) const { return WIFEXITED(status) && WEXITSTATUS(status) == code; }
  bool killed(int signal) const { return WIFSIGNALED(status) && WTERMSIG(status) == signal; }
  bool said(const char *text) const { return output.find(text) != std::string::npos; }
  int status;
  std::string output;
};

// `setting` is added to the role's environment, and `argument` becomes its `role_argument`.
Outcome run_role(const char *role, const char *setting = "", const std::string &argument = "");
extern const char *role_argument;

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

inline int attribute(hipDeviceAttribute_t which) {
  int value = -1;
  OK(hipDeviceGetAttribute(&value, which, 0));
  return value;
}

inline int load(const int *word) { return __hip_atomic_load(word, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM); }
inline void store(int *word, int value) {
  __hip_atomic_store(word, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

inline void await(const int *word, int value) {
  while (load(word) < value) hip_cpu_yield();
  hip_cpu_progress();
}

// Long enough for work that was wrongly let through to have run.
inline void settle() { usleep(20000); }

inline __global__ void nothing() {}
inline __global__ void add(int *sum, int value) { *sum += value; }
inline __global__ void set(int *word, int value) { store(word, value); }
inline __global__ void hold(const int *gate) { await(gate, 1); }
// Leaves a record of the order in which kernels ran.
inline __global__ void append_digit(int *number, int digit) { store(number, load(number) * 10 + digit); }

inline __global__ void take_ticks(long long ticks) {
  for (const long long start = wall_clock64(); wall_clock64() - start < ticks;) hip_cpu_yield();
}

#endif
