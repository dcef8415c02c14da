// What the suites of the HIP API share. The host prepares and checks memory through hipMemcpy, never through the
// library or a pointer, so the tests run wherever the heap lives.
#ifndef TESTS_DEVICE_HARNESS_HPP
#define TESTS_DEVICE_HARNESS_HPP

#include <roc_shmem/roc_shmem.hpp>
#include <type_traits>
#include <vector>

#include "support/kernels.hpp"

using namespace rocshmem;

struct Job {
  int me, pes;
  bool small;  // TEST_SMALL=1: sizes that a simulator can finish

  ANYWHERE int ahead(int steps) const { return (me + steps) % pes; }
  ANYWHERE int behind(int steps) const { return (me + pes - steps % pes) % pes; }
};
extern Job job;

// Names the variant that is running, for a failure's message.
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
extern char case_label[];
[[maybe_unused]] static const bool labels_failures = (current_case = case_label) != nullptr;

// The command line selects a case by its name, or by its file's.
bool register_case(const char *file, const char *name, void (*run)());
#define CASE(name)                                                                        \
  static void name();                                                                     \
  [[maybe_unused]] static const bool name##_known = register_case(__FILE__, #name, name); \
  static void name()
#define CASE_AT_EACH_SCOPE(name) \
  template <Scope S>             \
  static void name##_at();       \
  CASE(name) {                   \
    name##_at<on_host>();        \
    name##_at<per_thread>();     \
    name##_at<per_wave>();       \
    name##_at<per_workgroup>();  \
  }                              \
  template <Scope S>             \
  static void name##_at()

// Two workgroups that end in a partial wavefront at either wave size.
constexpr Shape usual_shape = {dim3(2), dim3(7, 5, 2)};
constexpr Shape one_thread = {dim3(1), dim3(1)};

Verdict *new_verdict(const char *file, Scope scope);
// Waits for the GPU and judges the kernels' expectations.
void finish_bodies();

// Collective. The PEs meet before and after, but nothing completes the body's operations for it.
template <Scope S, class Body>
void run(const Body &body, Shape shape = usual_shape, const char *file = __builtin_FILE()) {
  roc_shmem_sync_all();
  start_body<S>(body, shape, new_verdict(file, S), nullptr);
  finish_bodies();
  roc_shmem_sync_all();
}

// A stream that runs beside the null stream.
class Stream {
 public:
  Stream() { CHECK_HIP(hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking)); }
  Stream(const Stream &) = delete;
  ~Stream() { CHECK_HIP(hipStreamDestroy(stream_)); }
  operator hipStream_t() const { return stream_; }

 private:
  hipStream_t stream_;
};

class Graph {
 public:
  template <class Enqueue>
  Graph(hipStream_t stream, Enqueue enqueue) {
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    enqueue();
    CHECK_HIP(hipStreamEndCapture(stream, &graph_));
    CHECK_HIP(hipGraphInstantiate(&executable_, graph_, nullptr, nullptr, 0));
  }
  Graph(const Graph &) = delete;
  ~Graph() {
    CHECK_HIP(hipGraphExecDestroy(executable_));
    CHECK_HIP(hipGraphDestroy(graph_));
  }
  void launch(hipStream_t stream) const { CHECK_HIP(hipGraphLaunch(executable_, stream)); }

 private:
  hipGraph_t graph_;
  hipGraphExec_t executable_;
};

using Bytes = std::vector<unsigned char>;
constexpr unsigned char guard_byte = 0xa5;
Bytes random_bytes(uint64_t seed, size_t count);

// Only `heap` is symmetric, and collective to allocate. Only `pinned` may be dereferenced on both sides.
enum class Memory { heap, device, pinned };

// Memory between guard bytes, which every read checks. It starts full of them too.
class Region {
 public:
  Region(size_t bytes, Memory memory, size_t skew = 0);
  Region(const Region &) = delete;
  ~Region();
  unsigned char *bytes() const { return block_ + skew_ + guard; }
  void write(const void *contents);
  Bytes read() const;
  void expect(const void *contents) const;

 private:
  static constexpr size_t guard = 64;
  unsigned char *block_;
  size_t size_, skew_;
  Memory memory_;
};

template <class T>
class Array : public Region {
 public:
  // Zeroed.
  explicit Array(size_t count, Memory memory = Memory::heap) : Array(std::vector<T>(count), memory) {}
  explicit Array(const std::vector<T> &values, Memory memory = Memory::heap)
      : Region(values.size() * sizeof(T), memory), count_(values.size()) {
    write(values.data());
  }
  T *data() const { return reinterpret_cast<T *>(bytes()); }
  operator T *() const { return data(); }
  std::vector<T> values() const {
    std::vector<T> result(count_);
    if (count_) memcpy(static_cast<void *>(result.data()), read().data(), count_ * sizeof(T));
    return result;
  }
  void expect(const std::vector<T> &expected) const {
    CHECK_EQUAL(expected.size(), count_);
    Region::expect(expected.data());
  }

 private:
  size_t count_;
};

// A team of the world's PEs start, start + stride and so on. The others hold the invalid team.
class Team {
 public:
  Team(int start, int stride, int size) {
    CHECK_EQUAL(roc_shmem_team_split_strided(ROC_SHMEM_TEAM_WORLD, start, stride, size, nullptr, 0, &team_), 0);
  }
  Team(const Team &) = delete;
  ~Team() { roc_shmem_team_destroy(team_); }
  operator roc_shmem_team_t() const { return team_; }

 private:
  roc_shmem_team_t team_;
};

// Collective, and a barrier. The bytes travel in files of the working directory, so that the library is not its own
// judge, and is not called while a PE waits.
void gather_bytes(void *all, const void *mine, size_t bytes);

// Every PE's `mine`, which are of one length, end to end.
template <class T>
std::vector<T> gather(const std::vector<T> &mine) {
  std::vector<T> all(mine.size() * job.pes);
  gather_bytes(all.data(), mine.data(), mine.size() * sizeof(T));
  return all;
}

#endif
