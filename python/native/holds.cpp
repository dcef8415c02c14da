// A stream or a graph says that it is done by setting a mark in pinned memory. An event would not do: HIP spoils a
// capture if it is asked about an event that the capturing stream recorded earlier, as it has after any warm-up.
#include "holds.hpp"

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

#include <deque>
#include <map>

namespace {

struct Hold {
  const Job *job;
  std::vector<View> views;
  uint32_t *mark;  // nonzero once the views may go
};

// These are never destroyed, since that would take the interpreter.
using ByJob = std::map<const Job *, std::vector<View>>;
auto &until_quiet = *new ByJob;
auto &until_end = *new ByJob;  // of calls for which HIP could set no mark
// By stream and capture, so that each queue finishes in its order.
auto &queues = *new std::map<std::pair<uintptr_t, unsigned long long>, std::deque<Hold>>;

// Freeing pinned memory waits for running kernels, so marks are used again and never freed.
std::vector<uint32_t *> spare_marks;

uint32_t *take_mark() {
  if (spare_marks.empty()) {
    const size_t count = 1024;
    // In any other mode, the allocation would spoil a stream's capture.
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    (void)hipThreadExchangeStreamCaptureMode(&mode);
    const Finally restores([&] { (void)hipThreadExchangeStreamCaptureMode(&mode); });
    uint32_t *marks;
    if (hipHostMalloc((void **)&marks, count * sizeof *marks, hipHostMallocCoherent | hipHostMallocPortable) !=
        hipSuccess)
      return nullptr;
    for (size_t i = 0; i < count; i++) spare_marks.push_back(marks + i);
  }
  uint32_t *mark = spare_marks.back();
  spare_marks.pop_back();
  *mark = 0;
  return mark;
}

// Before HIP 6.3 a graph may give up its objects while a launch is under way.
bool mark_at_end([[maybe_unused]] hipGraph_t graph, [[maybe_unused]] uint32_t *mark) {
#if !defined(__HIP_PLATFORM_AMD__) || HIP_VERSION >= 60300000
  const auto set = [](void *word) { __atomic_store_n(static_cast<uint32_t *>(word), 1, __ATOMIC_RELEASE); };
  hipUserObject_t object;
  return hipUserObjectCreate(&object, mark, set, 1, hipUserObjectNoDestructorSync) == hipSuccess &&
         hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove) == hipSuccess;
#else
  return false;
#endif
}

// `capture` stays zero unless the stream is capturing.
bool ask_for_mark(hipStream_t stream, uint32_t *mark, unsigned long long *capture) {
  // A full queue makes HIP wait, perhaps for a kernel that another thread has to release.
  const nb::gil_scoped_release unlocked;
  hipStreamCaptureStatus status;
  unsigned long long id;
  hipGraph_t graph;
  const hipGraphNode_t *leaves;
  size_t leaf_count;
  if (hipStreamGetCaptureInfo_v2(stream, &status, &id, &graph, &leaves, &leaf_count) != hipSuccess) return false;
  if (status == hipStreamCaptureStatusNone) return roc_shmem_host_stream_mark(mark, stream) == hipSuccess;
  if (status != hipStreamCaptureStatusActive) return false;
  *capture = id + 1;
  return mark_at_end(graph, mark);
}

void move_to(std::vector<View> &dest, std::vector<View> &source) {
  std::move(source.begin(), source.end(), std::back_inserter(dest));
  source.clear();
}

std::vector<View> take(ByJob &held, const Job &job) {
  auto node = held.extract(&job);
  return node ? std::move(node.mapped()) : std::vector<View>();
}

}  // namespace

void hold(const Job &job, std::vector<View> views, Stream stream) {
  if (!stream) return move_to(until_quiet[&job], views);
  uint32_t *mark = take_mark();
  unsigned long long capture = 0;
  if (mark && ask_for_mark((hipStream_t)*stream, mark, &capture)) {
    queues[{*stream, capture}].push_back({&job, std::move(views), mark});
  } else {
    (void)hipGetLastError();
    if (mark) spare_marks.push_back(mark);
    move_to(until_end[&job], views);
  }
  release_finished();
}

// Letting go of a buffer can run any Python code, so these first finish with the lists, and let go as they return.

void release_finished() {
  std::vector<View> released;
  for (auto entry = queues.begin(); entry != queues.end();) {
    std::deque<Hold> &queue = entry->second;
    for (; !queue.empty() && __atomic_load_n(queue.front().mark, __ATOMIC_ACQUIRE); queue.pop_front()) {
      move_to(released, queue.front().views);
      spare_marks.push_back(queue.front().mark);
    }
    entry = queue.empty() ? queues.erase(entry) : std::next(entry);
  }
}

void complete_pending(const Job &job, const char *name, bool minds_failure) {
  release_finished();
  // Other threads may add more while this one waits.
  const std::vector<View> released = take(until_quiet, job);
  call([&] { roc_shmem_host_quiet(name, job.context); }, minds_failure);
}

void await_streams(const Job &job, const View &memory) {
  const auto is_in_use = [&] {
    release_finished();
    for (const auto &[key, queue] : queues)
      for (const Hold &held : queue)
        for (const View &view : held.views) {
          if (held.job != &job || !view.may_overlap(memory)) continue;
          if (key.second) fail(PyExc_RuntimeError, "a graph has a call on that array; destroy the graph first");
          return true;
        }
    return false;
  };
  while (is_in_use() && !job.failure()) {
    Visit &visit = Visit::current();
    visit.runs_handler = true;
    const bool has_raised = PyErr_CheckSignals() != 0;
    visit.runs_handler = false;
    if (has_raised) throw nb::python_error();
    if (visit.eviction) visit.raise_for_eviction();
    const nb::gil_scoped_release unlocked;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void release_all(const Job &job) {
  std::vector<View> released = take(until_quiet, job);
  // An extension's own init may keep the default job alive, and its streams with it.
  if (job.is_default() && roc_shmem_host_initialized()) return release_finished();
  const std::vector<View> unmarked = take(until_end, job);
  release_buffers(job);
  // A graph may outlive the job, and set its marks later.
  for (auto &entry : queues)
    for (Hold &held : entry.second)
      if (held.job == &job) move_to(released, held.views);
  release_finished();
}
