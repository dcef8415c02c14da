// Memory of each kind, and a stream, for tests that move data between PEs.
#ifndef TESTS_BUFFERS_HPP
#define TESTS_BUFFERS_HPP

#include <shmemx.h>

#include <roc_shmem/roc_shmem.hpp>
#include <string>
#include <vector>

#include "check_hip.hpp"

using namespace rocshmem;
using Bytes = std::vector<unsigned char>;

constexpr size_t mebi = 1 << 20;
enum Kind { heap, fine, coarse, pinned };

struct Ring {
  int me = roc_shmem_my_pe(), size = roc_shmem_n_pes(), next = (me + 1) % size, previous = (me + size - 1) % size;
};

// It waits for no other stream, so its copies pass a kernel that runs.
extern hipStream_t stream;

inline void copy(void *dest, const void *source, size_t bytes) {
  CHECK_HIP(hipMemcpyAsync(dest, source, bytes, hipMemcpyDefault, stream));
  CHECK_HIP(hipStreamSynchronize(stream));
}

inline Bytes read(const void *memory, size_t bytes) {
  Bytes contents(bytes);
  copy(contents.data(), memory, bytes);
  return contents;
}

inline Bytes noise(uint64_t seed, size_t bytes) {
  Bytes contents(bytes);
  for (unsigned char &byte : contents) byte = (unsigned char)next_random(&seed);
  return contents;
}

// Memory of one kind, which is symmetric only if it is the heap's.
struct Memory {
  Memory(Kind chosen, size_t bytes) : kind(chosen) {
    if (kind == heap) CHECK((base = (char *)roc_shmem_malloc(bytes)));
    if (kind == fine) CHECK_HIP(hipExtMallocWithFlags((void **)&base, bytes, hipDeviceMallocFinegrained));
    if (kind == coarse) CHECK_HIP(hipMalloc((void **)&base, bytes));
    if (kind == pinned) CHECK_HIP(hipHostMalloc((void **)&base, bytes));
  }
  Memory(const Memory &) = delete;
  ~Memory() {
    if (kind == heap) roc_shmem_free(base);
    if (kind != heap) CHECK_HIP(kind == pinned ? hipHostFree(base) : hipFree(base));
  }

  Kind kind;
  char *base = nullptr;
};

struct Symmetric : Memory {
  Symmetric(Kind chosen, size_t bytes) : Memory(chosen, bytes) {
    if (kind != heap) CHECK(roc_shmem_buffer_register_symmetric(base, bytes) == base);
  }
  ~Symmetric() {
    if (kind != heap) CHECK_EQUAL(roc_shmem_buffer_unregister_symmetric(base), 0);
  }
};

// Each PE attaches its memory, and gets the handle of the next PE's.
struct Attached : Memory {
  Attached(Kind chosen, size_t bytes) : Memory(chosen, bytes) {
    const Ring ring;
    CHECK_EQUAL(roc_shmem_attach(base, bytes, &own), 0);
    std::vector<roc_shmem_attachment_t> all((size_t)ring.size);
    CHECK_EQUAL(shmem_fcollectmem(SHMEM_TEAM_WORLD, all.data(), &own, sizeof own), 0);
    next = all[(size_t)ring.next];
  }
  ~Attached() {
    roc_shmem_barrier_all();
    CHECK_EQUAL(roc_shmem_detach(&own), 0);
  }

  roc_shmem_attachment_t own, next;
};

inline void finish() {
  roc_shmem_quiet_on_stream(stream);
  CHECK_HIP(hipStreamSynchronize(stream));
  roc_shmem_barrier_all();
}

template <class Calls>
hipGraphExec_t captured(Calls calls) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  calls();
  CHECK_HIP(hipStreamEndCapture(stream, &graph));
  CHECK_HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  CHECK_HIP(hipGraphDestroy(graph));
  return executable;
}

// The calls must be refused, with a message that has those words.
template <class Calls>
void expect_refusal(const char *words, Calls calls) {
  shmemx_error_t error = {};
  const int status = shmemx_try([](void *body) { (*static_cast<Calls *>(body))(); }, nullptr, &calls, &error);
  CHECK_THAT(strstr(error.message, words), "expected \"%s\", but got %d: %s", words, status, error.message);
}

#endif
