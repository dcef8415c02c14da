// A sequence of collectives on one team, and a serial model of what they leave in memory. Each has buffers of its own,
// so they may be called back to back.
#ifndef TESTS_DEVICE_SCRIPT_HPP
#define TESTS_DEVICE_SCRIPT_HPP

#include <memory>

#include "device/calls/rma/types.hpp"

enum class Kind {
  broadcast,
  collect,
  fcollect,
  alltoall,
  alltoalls,
  alltoallv,
  reduce,
  reduce_scatter,
  inscan,
  exscan
};
constexpr ptrdiff_t dest_stride = 3, source_stride = 2;  // of alltoalls

// What the model needs to know of a type.
struct Element {
  size_t size, significant;
  void (*make)(void *value, uint64_t random, int op);
  void (*combine)(void *total, const void *value, int op);
};

// The model's arithmetic type. Operands are such that no result overflows a signed type or is rounded in any order.
template <class T>
using Exact = std::conditional_t<std::is_class_v<T>, float, T>;

template <class T>
Exact<T> read_exact(const void *address) {
  Exact<T> value;
  if constexpr (std::is_class_v<T>) {
    // By hand, because not every compiler's host side can convert 16-bit floats.
    uint16_t bits;
    memcpy(&bits, address, sizeof bits);
    const uint32_t magnitude = bits & 0x7fff, rebased = magnitude ? (magnitude << 13) + (112 << 23) : 0;
    const uint32_t wide = uint32_t(bits >> 15) << 31 | (std::is_same_v<T, __half> ? rebased : magnitude << 16);
    memcpy(&value, &wide, sizeof value);
  } else {
    memcpy(&value, address, sizeof value);
  }
  return value;
}

template <class T>
void write_exact(void *address, Exact<T> value) {
  if constexpr (std::is_class_v<T>) {
    uint32_t wide;
    memcpy(&wide, &value, sizeof wide);
    const uint32_t magnitude = wide & 0x7fffffff, rebased = magnitude ? (magnitude - (112 << 23)) >> 13 : 0;
    const uint16_t bits = uint16_t(wide >> 31 << 15 | (std::is_same_v<T, __half> ? rebased : magnitude >> 16));
    memcpy(address, &bits, sizeof bits);
  } else {
    memcpy(address, &value, significant_bytes<T>);
  }
}

template <class T>
void make_operand(void *address, uint64_t random, int op) {
  const int factors[] = {1, -1, 2, 1}, factor = factors[random % 4], term = int(random % 31) - 15;
  if constexpr (std::is_integral_v<T>) {
    // Most bits set for `and` and few for `or`, so that every member changes the result.
    const uint64_t sparse = random & random >> 1 & random << 2;
    if (op == ROC_SHMEM_AND || op == ROC_SHMEM_OR)
      return write_exact<T>(address, T(op == ROC_SHMEM_OR ? sparse : ~sparse));
    if (op == ROC_SHMEM_SUM) return write_exact<T>(address, T(T(random) / 16));
    if (op != ROC_SHMEM_PROD) return write_exact<T>(address, T(random));
  }
  if constexpr (std::is_arithmetic_v<Exact<T>>) {
    write_exact<T>(address, Exact<T>(op == ROC_SHMEM_PROD ? factor : term));
  } else {
    // A complex number. No product of these factors has a zero part, whose sign could depend on the order.
    using Real = std::conditional_t<sizeof(T) == 8, float, double>;
    const Real parts[] = {Real(op == ROC_SHMEM_PROD ? 3 + random % 2 * 2 : term),
                          Real(op == ROC_SHMEM_PROD ? 2 : factor)};
    memcpy(address, parts, sizeof parts);
  }
}

template <class T>
void combine_operand(void *total, const void *value, int op) {
  const Exact<T> a = read_exact<T>(total), b = read_exact<T>(value);
  if (op == ROC_SHMEM_SUM) write_exact<T>(total, Exact<T>(a + b));
  if constexpr (std::is_integral_v<T>) {
    // NOLINTNEXTLINE(bugprone-misplaced-widening-cast): the product is meant to wrap.
    if (op == ROC_SHMEM_PROD) write_exact<T>(total, T(uint64_t(a) * uint64_t(b)));
    if (op == ROC_SHMEM_AND) write_exact<T>(total, T(a & b));
    if (op == ROC_SHMEM_OR) write_exact<T>(total, T(a | b));
    if (op == ROC_SHMEM_XOR) write_exact<T>(total, T(a ^ b));
  } else {
    if (op == ROC_SHMEM_PROD) write_exact<T>(total, a * b);
  }
  if constexpr (std::is_arithmetic_v<Exact<T>>) {
    if (op == ROC_SHMEM_MIN) write_exact<T>(total, b < a ? b : a);
    if (op == ROC_SHMEM_MAX) write_exact<T>(total, a < b ? b : a);
  }
}

template <class T>
Element element_of() {
  return {sizeof(T), significant_bytes<T>, make_operand<T>, combine_operand<T>};
}

// One call, as this PE makes it.
struct Step {
  Kind kind;
  int detail;  // the root, or the operator
  size_t count;
  unsigned char *dest, *source;
  size_t dest_bytes, source_bytes;
  const unsigned char *expected;  // what `dest` must hold when the call returns
  const size_t *dest_counts, *dest_starts, *source_counts, *source_starts;
};

struct Steps {
  roc_shmem_team_t team;
  const Step *steps;
  int count;
};

// Every PE makes the script, which is collective over the world. One outside the team gets no steps.
class Script {
 public:
  Script(roc_shmem_team_t team, Element element);
  Script &add(Kind kind, size_t count, int detail = 0, bool in_place = false);
  // Has this PE's buffers in that memory, so many bytes past their alignment.
  Script &place(Memory memory, size_t skew);
  // Fills the sources, and everything else with guard bytes. A script may be loaded again, at the same addresses.
  Steps load(uint64_t seed = 0);
  // `spoiled` says that the calls were made by Play.
  void check(bool spoiled) const;

 private:
  struct Call {
    Kind kind;
    size_t count;
    int detail;
    size_t dest, source, capacity;  // in bytes
  };
  size_t source_count(const Call &call, int member) const;
  Bytes source_of(const Call &call, int member, uint64_t seed) const;
  size_t model(const Call &call, uint64_t seed, unsigned char *dest) const;

  roc_shmem_team_t team_;
  Element element_;
  int member_, members_;
  size_t bytes_ = 0, skew_ = 0;
  Memory place_ = Memory::heap;
  std::vector<Call> calls_;
  std::unique_ptr<Region> memory_, expected_, unused_heap_;
  std::unique_ptr<Array<Step>> steps_;
  std::unique_ptr<Array<size_t>> tables_;
};

// Caller i performs script i through `Call`. As soon as a call returns, it samples the result and spoils the source.
template <class Call>
struct Play {
  static constexpr int most = 5;
  Steps scripts[most];

  template <Scope S>
  ANYWHERE void operator()(Caller<S> self) const {
    if (self.index >= most) return;
    const Steps script = scripts[self.index];
    for (int i = 0; i < script.count; i++) {
      const Step &step = script.steps[i];
      EXPECT(Call()(self, script.team, step), 0);
      const size_t samples = self.lanes < 3 ? 3 : self.lanes;
      for (size_t sample = self.lane; step.dest_bytes && sample < samples; sample += self.lanes) {
        const size_t at = (step.dest_bytes - 1) * sample / (samples - 1);
        EXPECT(self.load(&step.dest[at]), step.expected[at]);
      }
      if (self.lane != 0 || step.source == step.dest || !step.source_bytes) continue;
      self.store(&step.source[0], guard_byte);
      self.store(&step.source[step.source_bytes - 1], guard_byte);
    }
  }
};

template <Scope S, class Call>
void play(Script &script) {
  run<S>(Play<Call>{{script.load()}}, {dim3(1), S == per_wave ? dim3(5, 5) : dim3(7, 5, 2)});
  script.check(true);
}

// Performs a script on the host, or puts it on a stream.
using HostCall = int (*)(roc_shmem_team_t team, const Step &step, hipStream_t stream);
void perform(Steps script, HostCall call, hipStream_t stream = nullptr);
void perform_and_check(Script &script, HostCall call);

// Element counts that reach the small, medium and large algorithms. `large` is over 256 KiB.
struct Counts {
  size_t small, medium, large;
};
inline Counts counts_for(size_t size) {
  return {24 / size, (job.small ? 600 : 3000) / size + 1, (job.small ? 5000 : 270000) / size + 1};
}

// The teams that overlap in the most ways: evens, all but the first in reverse, and the last alone.
struct SubTeams {
  Team evens{0, 2, (job.pes + 1) / 2}, reversed{job.pes - 1, -1, job.pes > 1 ? job.pes - 1 : 1},
      last{job.pes - 1, 1, 1};
  roc_shmem_team_t all[5] = {ROC_SHMEM_TEAM_WORLD, ROC_SHMEM_TEAM_SHARED, evens, reversed, last};
};

// Each of the teams from a workgroup, or a wavefront, of its own, all at once. `write` adds to a script.
template <Scope S, class Call, class Write>
void play_on_every_team(Element element, Write write) {
  const SubTeams teams;
  std::vector<Script> scripts;
  Play<Call> all = {};
  for (roc_shmem_team_t team : teams.all) write(scripts.emplace_back(team, element));
  for (size_t i = 0; i < scripts.size(); i++) all.scripts[i] = scripts[i].load(i);
  if (S == on_host) {
    for (const Steps &steps : all.scripts) run<S>(Play<Call>{{steps}});
  } else {
    run<S>(all, {dim3(5), dim3(S == per_thread ? 1 : 70)});
  }
  for (const Script &script : scripts) script.check(true);
}

#endif
