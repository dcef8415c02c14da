// One random step of a layer of experts. Every PE can draw any PE's tokens, and so knows what it must get.
#ifndef TESTS_EXPERTS_STEP_HPP
#define TESTS_EXPERTS_STEP_HPP

#include <roc_shmem/experts.h>

#include <algorithm>
#include <cmath>

#include "support/buffers.hpp"

using Shape = roc_shmem_experts_shape_t;
enum Mode { low_latency, late_weights, throughput };
constexpr int sends = ROC_SHMEM_EXPERTS_SEND, receives = ROC_SHMEM_EXPERTS_RECEIVE, whole = ROC_SHMEM_EXPERTS_WHOLE;

inline float widened(uint16_t bits) {
  const uint32_t word = (uint32_t)bits << 16;
  float value;
  memcpy(&value, &word, sizeof value);
  return value;
}

inline uint16_t truncated(float value) {
  uint32_t word;
  memcpy(&word, &value, sizeof word);
  return (uint16_t)(word >> 16);
}

// Device memory between two guards, which nothing may write.
template <class T>
class Array {
 public:
  explicit Array(size_t count) : count_(count), memory_(coarse, bytes() + 2 * guard) {
    for (char *start : {memory_.base, memory_.base + guard + bytes()})
      CHECK_HIP(hipMemsetAsync(start, 0x7b, guard, stream));
  }
  ~Array() {
    CHECK(read(memory_.base, guard) == Bytes(guard, 0x7b) && read(data() + count_, guard) == Bytes(guard, 0x7b));
  }
  T *data() const { return (T *)(memory_.base + guard); }
  void set(const std::vector<T> &values) const { copy(data(), values.data(), values.size() * sizeof(T)); }
  std::vector<T> get() const {
    std::vector<T> values(count_);
    copy(values.data(), data(), bytes());
    return values;
  }

 private:
  static constexpr size_t guard = 64;
  size_t bytes() const { return count_ * sizeof(T); }
  const size_t count_;
  const Memory memory_;
};

enum Routing { even, skewed, untidy };

// The tokens of one PE. Elements from -3 to 3 and weights of 1 or 2 make every sum exact.
struct Batch {
  Batch(const Shape &shape, uint64_t seed, int pe, Routing routing, bool is_full) {
    seed = seed * 1000 + (uint64_t)pe;
    const auto below = [&](int end) { return (int)(next_random(&seed) % (uint64_t)end); };
    tokens = is_full ? shape.max_tokens
                     : std::clamp(below(shape.max_tokens * 3 / 2 + 2) - 1 - shape.max_tokens / 4, 0, shape.max_tokens);
    const int favoured = routing == skewed ? std::min(shape.top_k + 1, shape.experts) : shape.experts;
    for (int i = 0; i < tokens * shape.top_k; i++) {
      int expert = routing == untidy && below(4) == 0 ? -1 : below(favoured);
      const auto is_repeated = [&] { return std::count(choices.end() - i % shape.top_k, choices.end(), expert); };
      while (routing != untidy && shape.top_k <= favoured && is_repeated()) expert = below(favoured);
      choices.push_back(expert), weights.push_back((float)(1 + below(2)));
    }
    for (int i = 0; i < tokens * shape.hidden; i++) elements.push_back(truncated((float)(below(7) - 3)));
  }

  int tokens;
  std::vector<int64_t> choices;
  std::vector<float> weights;
  std::vector<uint16_t> elements;
};

// A buffer for one shape.
struct Experts {
  Experts(const Shape &shape, double timeout = 0, roc_shmem_job_t job = ROC_SHMEM_JOB_DEFAULT) {
    const size_t room = roc_shmem_experts_room(&shape, roc_shmem_team_n_pes(roc_shmem_job_team(job)));
    CHECK_EQUAL(roc_shmem_experts_create(job, room, timeout, &handle), 0);
  }
  Experts(const Experts &) = delete;
  ~Experts() { CHECK_EQUAL(roc_shmem_experts_destroy(handle), 0); }
  roc_shmem_experts_t handle;
};

// One PE's arrays, for a dispatch and its combine.
struct Step {
  Step(roc_shmem_experts_t chosen_buffer, const Shape &chosen_shape, Ring chosen_ring = {})
      : buffer(chosen_buffer), shape(chosen_shape), ring(chosen_ring) {}

  void draw(uint64_t seed, Routing routing, bool is_full = false) {
    batches.clear();
    for (int pe = 0; pe < ring.size; pe++) batches.emplace_back(shape, seed, pe, routing, is_full);
    upload();
  }
  void upload() {
    input.set(own().elements), choices.set(own().choices), weights.set(own().weights);
    dispatch.tokens = combine.tokens = own().tokens;
  }
  Batch &own() { return batches[(size_t)ring.me]; }

  void run_dispatch(int halves = whole) {
    CHECK_EQUAL(roc_shmem_experts_dispatch(buffer, &dispatch, halves, stream), 0);
  }
  void run_combine(int halves = whole) { CHECK_EQUAL(roc_shmem_experts_combine(buffer, &combine, halves, stream), 0); }

  // With experts that answer with what they got. The members in `lost` answer with nothing.
  void check_sums(uint64_t lost = 0, float bias = 0) {
    const std::vector<uint16_t> got = sums.get();
    for (size_t token = 0; token < (size_t)own().tokens; token++) {
      float factor = 0;
      uint64_t seen = lost;
      for (size_t i = token * top_k; i < (token + 1) * top_k; i++) {
        const uint64_t member = own().choices[i] < 0 ? 0 : 1ull << (size_t)own().choices[i] / local;
        if (member & ~seen) factor += shape.mode == throughput ? 1 : own().weights[i];
        if (shape.mode == throughput) seen |= member;
      }
      for (size_t i = token * hidden; i < (token + 1) * hidden; i++)
        CHECK_THAT(widened(got[i]) == (factor + bias) * widened(own().elements[i]),
                   "element %zu is %g, not %g times %g", i, widened(got[i]), factor + bias, widened(own().elements[i]));
    }
  }

  const roc_shmem_experts_t buffer;
  const Shape shape;
  const Ring ring;
  const size_t most = (size_t)shape.max_tokens, hidden = (size_t)shape.hidden, top_k = (size_t)shape.top_k,
               members = (size_t)ring.size, local = (size_t)shape.experts / members,
               rows = members * most * (shape.mode == throughput ? 1 : local);
  std::vector<Batch> batches;

  const Array<uint16_t> input{most * hidden}, output{rows * hidden}, sums{most * hidden};
  const Array<int64_t> choices{most * top_k}, ranges{local * members}, output_choices{rows * top_k};
  const Array<float> weights{most * top_k}, output_weights{rows * top_k}, summed_weights{most * top_k};
  const Array<uint32_t> scales{rows * hidden / 128};
  const Array<int32_t> expert_counts{local}, source_counts{members}, source_tokens{rows};
  const Array<char> routes{roc_shmem_experts_routes_size(buffer, &shape)};

  roc_shmem_dispatch_t dispatch = {shape,
                                   0,
                                   0,
                                   0,
                                   input.data(),
                                   nullptr,
                                   choices.data(),
                                   weights.data(),
                                   routes.data(),
                                   output.data(),
                                   scales.data(),
                                   expert_counts.data(),
                                   source_tokens.data(),
                                   ranges.data(),
                                   nullptr,
                                   rows,
                                   source_counts.data(),
                                   output_choices.data(),
                                   output_weights.data()};
  roc_shmem_combine_t combine = {shape,
                                 0,
                                 routes.data(),
                                 output.data(),
                                 sums.data(),
                                 {},
                                 shape.mode == late_weights ? weights.data() : nullptr,
                                 nullptr,
                                 rows,
                                 output_weights.data(),
                                 summed_weights.data()};
};

#endif
