// Puts and gets of bytes: any size, alignment, local memory and workgroup shape.
#include <algorithm>

#include "device/calls/harness/harness.hpp"

namespace {

enum Kind { put, put_nbi, put_signal, put_signal_nbi, get, get_nbi };
const char *const kind_names[] = {"put", "put_nbi", "put_signal", "put_signal_nbi", "get", "get_nbi"};

// Every PE has the same pieces, and piece i goes to or comes from the PE that is i ahead. So neighbouring lanes aim
// at different PEs, their own among them.
struct Piece {
  size_t local, remote, bytes;
};

struct Plan {
  std::vector<Piece> pieces;
  size_t bytes = 0;

  void add(size_t size, size_t local_skew, size_t remote_skew) {
    pieces.push_back({bytes + local_skew, bytes + remote_skew, size});
    bytes = (bytes + std::max(local_skew, remote_skew) + size + 16) / 16 * 16;
  }
};

Plan plan_of(const std::vector<size_t> &sizes) {
  Plan plan;
  uint64_t random = 1;
  for (size_t size : sizes) {
    const size_t skew = 1 + next_random(&random) % 15;
    plan.add(size, skew, next_random(&random) % 16);
    if (size > (job.small ? 64 : 5000)) continue;
    plan.add(size, 0, 0);
    if (!job.small) plan.add(size, skew, skew);
  }
  return plan;
}

struct Transfers {
  Job job;
  Kind kind;
  const Piece *pieces;
  int count;
  unsigned char *local, *remote;
  uint64_t *signal;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    for (int i = self.index; i < count; i += self.count) {
      unsigned char *here = local + pieces[i].local, *there = remote + pieces[i].remote;
      const size_t bytes = pieces[i].bytes;
      const int pe = job.ahead(i), add = ROC_SHMEM_SIGNAL_ADD;
      switch (kind) {
        case put: SCOPED(roc_shmem_putmem, there, here, bytes, pe); break;
        case put_nbi: SCOPED(roc_shmem_putmem_nbi, there, here, bytes, pe); break;
        case put_signal: SCOPED(roc_shmem_putmem_signal, there, here, bytes, signal, i + 1, add, pe); break;
        case put_signal_nbi: SCOPED(roc_shmem_putmem_signal_nbi, there, here, bytes, signal, i + 1, add, pe); break;
        case get: SCOPED(roc_shmem_getmem, here, there, bytes, pe); break;
        case get_nbi: SCOPED(roc_shmem_getmem_nbi, here, there, bytes, pe); break;
      }
    }
    if (kind != get) SCOPED(roc_shmem_quiet, );
  }
};

// Prepares both sides, has `perform` carry out the transfers, and checks every byte of both.
template <class Perform>
void check_transfers(const Plan &plan, Kind kind, Memory local_memory, Perform perform) {
  const bool gets = kind >= get;
  const int count = int(plan.pieces.size());
  const Array<Piece> pieces(plan.pieces, Memory::pinned);
  const Array<uint64_t> signal(1);
  Region local(plan.bytes, local_memory), remote(plan.bytes, Memory::heap);
  std::vector<Bytes> sources;
  for (int pe = 0; pe < job.pes; pe++) sources.push_back(random_bytes(pe * 8 + kind, plan.bytes));
  (gets ? remote : local).write(sources[job.me].data());

  perform(Transfers{job, kind, pieces, count, local.bytes(), remote.bytes(), signal});

  Bytes expected(plan.bytes, guard_byte);
  for (int i = 0; i < count; i++) {
    const Piece &piece = plan.pieces[i];
    if (gets) memcpy(&expected[piece.local], &sources[job.ahead(i)][piece.remote], piece.bytes);
    if (!gets) memcpy(&expected[piece.remote], &sources[job.behind(i)][piece.local], piece.bytes);
  }
  (gets ? local : remote).expect(expected.data());
  (gets ? remote : local).expect(sources[job.me].data());
  CHECK_EQUAL(signal.values()[0], kind == put_signal || kind == put_signal_nbi ? count * (count + 1) / 2 : 0);
}

template <Scope S>
void check_kind(const Plan &plan, Kind kind, Memory memory, Shape shape) {
  note("%s at %s scope, local memory %d, %ux%ux%u threads", kind_names[kind], name_of(S), int(memory), shape.block.x,
       shape.block.y, shape.block.z);
  check_transfers(plan, kind, memory, [&](const Transfers &transfers) { run<S>(transfers, shape); });
}

// Blocking transfers whose local side is LDS or a thread's stack, and is reused as soon as they return.
struct Staged {
  static constexpr size_t capacity = 160, most_callers = 96;
  Transfers t;
  bool on_stack;

  template <Scope S>
  __device__ void operator()(Caller<S> self) const {
    __shared__ unsigned char lds[most_callers][capacity];
    unsigned char stack[capacity];
    unsigned char *scratch = S == per_thread && on_stack ? stack : lds[self.index];
    for (int i = self.index; i < t.count; i += self.count) {
      const Piece piece = t.pieces[i];
      const size_t skew = 1 + piece.local % 16, end = skew + piece.bytes;
      unsigned char *here = t.local + piece.local, *there = t.remote + piece.remote;
      for (size_t b = self.lane; b <= end; b += self.lanes) {
        scratch[b] = t.kind == put && b >= skew && b < end ? here[b - skew] : guard_byte;
      }
      if (t.kind == put) SCOPED(roc_shmem_putmem, there, scratch + skew, piece.bytes, t.job.ahead(i));
      if (t.kind == get) SCOPED(roc_shmem_getmem, scratch + skew, there, piece.bytes, t.job.ahead(i));
      for (size_t b = self.lane; b <= end; b += self.lanes) {
        if (b < skew || b == end) {
          EXPECT(scratch[b], guard_byte);
        } else if (t.kind == get) {
          here[b - skew] = scratch[b];
        }
        scratch[b] = 0;
      }
    }
    SCOPED(roc_shmem_quiet, );
  }
};

template <Scope S>
void check_staged(bool on_stack) {
  const Plan plan = plan_of({1, 3, 8, 24, 33, 64, 131});
  for (Kind kind : {put, get}) {
    note("%s at %s scope, local memory %s", kind_names[kind], name_of(S), on_stack ? "stack" : "LDS");
    check_transfers(plan, kind, Memory::device, [&](const Transfers &transfers) {
      run<S>(Staged{transfers, on_stack}, {dim3(1), dim3(35, 2)});
    });
  }
}

// Each round is a single put, a get of what it wrote, and no waiting in between for any other lane.
struct Flood {
  Job job;
  int *words;  // [round][caller]
  int rounds;

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    for (int round = 0; round < rounds; round++) {
      const int i = round * self.count + self.index;
      roc_shmem_int_p(&words[i], i * job.pes + job.me, job.ahead(i));
    }
    roc_shmem_quiet();
    for (int round = self.index % 3; round < rounds; round += 3) {
      const int i = round * self.count + self.index;
      EXPECT(roc_shmem_int_g(&words[i], job.ahead(i)), i * job.pes + job.me);
    }
  }
};

template <Scope S>
void check_flood(Shape shape, int rounds) {
  note("%s scope", name_of(S));
  std::vector<int> expected(callers(S, shape) * rounds);
  const Array<int> words(expected.size());
  run<S>(Flood{job, words, rounds}, shape);
  for (int i = 0; i < int(expected.size()); i++) expected[i] = i * job.pes + job.behind(i);
  words.expect(expected);
}

}  // namespace

CASE_AT_EACH_SCOPE(sizes_and_alignments) {
  std::vector<size_t> sizes = {0, 1, 2, 7, 8, 17, 32, 33, 63, 257};
  if (!job.small) sizes.insert(sizes.end(), {3, 4, 9, 15, 16, 24, 25, 31, 40, 41, 64, 65, 255, 1024, 4097, 20001});
  if (S != per_thread) sizes.push_back(job.small ? 5003 : 140003);
  const Plan plan = plan_of(sizes);
  for (Kind kind : {put, put_nbi, put_signal, put_signal_nbi, get, get_nbi}) {
    check_kind<S>(plan, kind, Memory::heap, usual_shape);
    check_kind<S>(plan, kind, S == on_host ? Memory::pinned : Memory::device, usual_shape);
  }
}

CASE(every_pair_of_alignments) {
  Plan plan;
  for (size_t pair = 0; pair < 256; pair += job.small ? 7 : 1) plan.add(70 + pair % 19, pair / 16, pair % 16);
  for (Kind kind : {put, get}) {
    check_kind<per_thread>(plan, kind, Memory::heap, usual_shape);
    check_kind<per_wave>(plan, kind, Memory::device, usual_shape);
  }
}

CASE(workgroup_shapes) {
  const Plan plan = plan_of({5, 100, 4099});
  for (Shape shape : {Shape{dim3(3), dim3(1)}, Shape{dim3(1), dim3(64)}, Shape{dim3(1, 2), dim3(13, 5)},
                      Shape{dim3(1, 1, 2), dim3(1, 1, 33)}, Shape{dim3(1), dim3(8, 8, 4)}}) {
    check_kind<per_wave>(plan, put_signal, Memory::device, shape);
    check_kind<per_wave>(plan, get, Memory::heap, shape);
    check_kind<per_workgroup>(plan, put_signal, Memory::heap, shape);
    check_kind<per_workgroup>(plan, get, Memory::pinned, shape);
  }
}

CASE(lds_and_stack) {
  check_staged<per_thread>(true);
  check_staged<per_thread>(false);
  check_staged<per_wave>(false);
  check_staged<per_workgroup>(false);
}

// With ROC_SHMEM_RING_SLOTS=16 one wavefront alone overfills the ring.
CASE(flood) {
  check_flood<on_host>(one_thread, job.small ? 50 : 1000);
  check_flood<per_thread>({dim3(job.small ? 2 : 4), dim3(job.small ? 100 : 250)}, job.small ? 2 : 6);
  // Far more lanes than there are bounce buffers to go round.
  const Plan plan = plan_of(std::vector<size_t>(job.small ? 70 : 200, 100));
  for (Kind kind : {put_signal_nbi, get_nbi}) check_kind<per_thread>(plan, kind, Memory::device, {dim3(3), dim3(200)});
}
