// Dispatch and combine, against plain loops.
#include "step.hpp"

hipStream_t stream;

namespace {

int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

// The code whose value is nearest, and of two such the even one.
uint8_t nearest_fp8(float value, bool is_fnuz) {
  const auto size_of = [&](int code) {
    return std::ldexp((float)(code < 8 ? 2 * code : 8 + code % 8), code / 8 - 3 - (is_fnuz ? 8 : 7));
  };
  int code = 0;
  for (; code < (is_fnuz ? 127 : 126); code++) {
    const float middle = (size_of(code) + size_of(code + 1)) / 2;
    if (std::fabs(value) < middle || (std::fabs(value) == middle && code % 2 == 0)) break;
  }
  return (uint8_t)(code | (std::signbit(value) && (code || !is_fnuz) ? 128 : 0));
}

// What a dispatch has written.
struct Arrivals {
  Step &step;
  const std::vector<uint16_t> output = step.output.get();
  const std::vector<uint32_t> scales = step.scales.get();

  void check_row(size_t row, const Batch &batch, size_t token) const {
    const size_t hidden = step.hidden, groups = hidden / 128, per_expert = step.members * step.most;
    const uint16_t *sent = &batch.elements[token * hidden];
    if (!step.dispatch.format) {
      CHECK(std::equal(sent, sent + hidden, &output[row * hidden]));
      return;
    }
    const bool is_fnuz = step.dispatch.format == ROC_SHMEM_EXPERTS_FP8_FNUZ,
               is_packed = step.dispatch.scaling == ROC_SHMEM_EXPERTS_EXPONENTS;
    for (size_t group = 0; group < groups; group++) {
      float most = 1e-4f, got;
      for (size_t i = 0; i < 128; i++) most = std::max(most, std::fabs(widened(sent[group * 128 + i])));
      float scale = most / (is_fnuz ? 240 : 448), factor = (is_fnuz ? 240 : 448) / most;
      if (step.dispatch.scaling) scale = (float)std::exp2(std::ceil(std::log2((double)scale))), factor = 1 / scale;
      const size_t words = is_packed ? (groups + 3) / 4 : groups, word = is_packed ? group / 4 : group;
      uint32_t bits =
          scales[step.shape.mode == throughput ? row * words + word
                                               : (row / per_expert * words + word) * per_expert + row % per_expert];
      if (is_packed) bits = (bits >> group % 4 * 8 & 0xff) << 23;
      memcpy(&got, &bits, sizeof got);
      CHECK_THAT(got == scale, "a scale is %g, not %g", got, scale);
      for (size_t i = group * 128; i < group * 128 + 128; i++)
        CHECK_EQUAL(((const uint8_t *)output.data())[row * hidden + i],
                    nearest_fp8(widened(sent[i]) * factor, is_fnuz));
    }
  }

  void check_by_expert() const {
    const std::vector<int32_t> counts = step.expert_counts.get(), tokens = step.source_tokens.get();
    const std::vector<int64_t> ranges = step.ranges.get();
    for (size_t expert = 0; expert < step.local; expert++) {
      int64_t count = 0;
      for (size_t source = 0; source < step.members; source++) {
        const Batch &batch = step.batches[source];
        const int64_t start = count;
        for (size_t token = 0; token < (size_t)batch.tokens; token++) {
          const int64_t *chosen = &batch.choices[token * step.top_k];
          if (!std::count(chosen, chosen + step.top_k, (size_t)step.ring.me * step.local + expert)) continue;
          const size_t row = expert * step.members * step.most + (size_t)count++;
          CHECK_EQUAL(tokens[row], token);
          check_row(row, batch, token);
        }
        CHECK_EQUAL(ranges[expert * step.members + source], start << 32 | (count - start));
      }
      CHECK_EQUAL(counts[expert], count);
    }
  }

  void check_compact() const {
    std::vector<int32_t> by_expert(step.local), by_source(step.members);
    std::vector<int64_t> choices;
    std::vector<float> weights;
    for (size_t source = 0; source < step.members; source++) {
      const Batch &batch = step.batches[source];
      for (size_t token = 0; token < (size_t)batch.tokens; token++) {
        const size_t first = token * step.top_k;
        const auto is_own = [&](int64_t expert) { return expert >= 0 && expert / (int64_t)step.local == step.ring.me; };
        if (std::none_of(&batch.choices[first], &batch.choices[first] + step.top_k, is_own)) continue;
        check_row(choices.size() / step.top_k, batch, token);
        by_source[source]++;
        for (size_t i = first; i < first + step.top_k; i++) {
          choices.push_back(is_own(batch.choices[i]) ? batch.choices[i] % (int64_t)step.local : -1);
          weights.push_back(is_own(batch.choices[i]) ? batch.weights[i] : 0);
          if (choices.back() >= 0) by_expert[(size_t)choices.back()]++;
        }
      }
    }
    choices.resize(step.rows * step.top_k, -1), weights.resize(choices.size());
    CHECK(step.expert_counts.get() == by_expert && step.source_counts.get() == by_source);
    CHECK(step.output_choices.get() == choices && step.output_weights.get() == weights);
  }
};

void check_arrivals(Step &step) {
  step.shape.mode == throughput ? Arrivals{step}.check_compact() : Arrivals{step}.check_by_expert();
}

// One buffer serves every shape, and the dispatches of two steps come before the first one's combine.
void random_steps() {
  const int size = Ring().size;
  const Experts experts({late_weights, 16 * size, 1152, 16, 12});
  for (uint64_t seed = 0; seed < (uint64_t)setting("SEEDS", 12); seed++) {
    uint64_t state = seed;
    const auto one_of = [&](std::vector<int> values) { return values[next_random(&state) % values.size()]; };
    const Shape shape = {(int)(seed % 3), size * one_of({1, 2, 5, 16}), one_of({128, 384, 640, 1152}),
                         one_of({1, 2, 6, 9, 16}), one_of({1, 3, 12})};
    Step plain(experts.handle, shape), quantized(experts.handle, shape);
    plain.draw(seed, Routing(seed / 3 % 3)), quantized.draw(seed + 500, untidy);
    for (Batch &batch : quantized.batches)
      for (size_t i = 0; i < batch.elements.size(); i++)
        batch.elements[i] =
            (uint16_t)(i / 128 % 7 == 3 ? 0 : (next_random(&state) & 0x8fff) + 0x3000 + i / 128 % 5 * 0x500);
    quantized.upload();
    quantized.dispatch.format = one_of({1, 2}), quantized.dispatch.scaling = (int)(seed / 3 % 3);
    plain.combine.biases[seed % 2] = seed % 4 < 2 ? plain.input.data() : nullptr;

    plain.run_dispatch(sends);
    if (shape.mode == throughput) plain.run_dispatch(ROC_SHMEM_EXPERTS_COUNT);
    plain.run_dispatch(receives), quantized.run_dispatch();
    plain.run_combine(sends), plain.run_combine(receives);
    check_arrivals(plain), check_arrivals(quantized);
    plain.check_sums(0, seed % 4 < 2);
    const std::vector<float> weights = plain.summed_weights.get();
    for (size_t i = 0; shape.mode == throughput && i < plain.own().weights.size(); i++)
      CHECK(weights[i] == (plain.own().choices[i] < 0 ? 0 : plain.own().weights[i]));
  }
}

// A graph holds a step in each mode. Its three calls of one kind make it use the two sets of boxes in either order.
void a_graph_replays_steps() {
  const int size = Ring().size;
  const Experts experts({late_weights, 3 * size, 256, 3, 4});
  Step steps[] = {{experts.handle, {low_latency, 2 * size, 128, 3, 3}},
                  {experts.handle, {late_weights, 3 * size, 128, 2, 2}},
                  {experts.handle, {throughput, size, 128, 2, 3}}};
  for (Step &step : steps) step.draw(0, even, true);
  const hipGraphExec_t graph = captured([&] {
    steps[0].run_dispatch();
    for (Step &step : steps) step.run_dispatch(), step.run_combine();
  });
  for (uint64_t seed = 0; seed < (uint64_t)setting("REPLAYS", 40); seed++) {
    for (Step &step : steps) step.draw(seed, Routing(seed % 3), true);
    CHECK_HIP(hipGraphLaunch(graph, stream));
    for (Step &step : steps) check_arrivals(step), step.check_sums();
  }
  CHECK_HIP(hipGraphExecDestroy(graph));
}

// In bfloat16, 256 + 1 is 256. In single precision the order matters only beyond 2^24.
void sums_are_in_single_precision_and_in_order() {
  const Shape shape = {late_weights, 4 * Ring().size, 128, 4, 2};
  const Experts experts(shape);
  Step step(experts.handle, shape);
  step.draw(0, even, true);
  step.own().elements.assign(256, truncated(1));
  step.own().weights = {256, 1, 1, -256, 0x1p24f, 1, -0x1p24f, 3};
  step.upload(), step.run_dispatch(), step.run_combine();
  const std::vector<uint16_t> sums = step.sums.get();
  CHECK(widened(sums[0]) == 2 && widened(sums[128]) == 3);
}

void mistakes_are_refused() {
  const Shape shape = {low_latency, 2 * Ring().size, 256, 2, 4};
  const Experts experts(shape);
  Step step(experts.handle, shape);
  step.draw(1, even, true);
  const auto refuses = [&](const char *words, auto change, int halves = whole) {
    roc_shmem_dispatch_t call = step.dispatch;
    change(call);
    expect_refusal(words, [&] { roc_shmem_experts_dispatch(experts.handle, &call, halves, stream); });
  };
  refuses("there are 5 tokens, but max_tokens is 4", [](auto &call) { call.tokens = 5; });
  refuses("9 tokens of 256 elements need a room of", [](auto &call) { call.shape.max_tokens = 9; });
  refuses("the hidden size is 200", [](auto &call) { call.shape.hidden = 200; });
  refuses("top_k is 17", [](auto &call) { call.shape.top_k = 17; });
  refuses("there are 0 experts", [](auto &call) { call.shape.experts = 0; });
  refuses("3 is not a format", [](auto &call) { call.format = 3; });
  refuses("choices is null", [](auto &call) { call.choices = nullptr; });
  refuses("expert_counts overlaps output", [](auto &call) { call.expert_counts = (int32_t *)call.output; });
  refuses(
      "no call of this kind and shape has been sent", [](auto &) {}, receives);
  expect_refusal("has no masks", [&] { roc_shmem_experts_mask(experts.handle, 0, true, stream); });
  expect_refusal("is not a buffer for experts",
                 [&] { roc_shmem_experts_destroy((roc_shmem_experts_t)step.input.data()); });
  roc_shmem_experts_t unmade;
  if (step.members > 1)
    expect_refusal("their shapes must be equal",
                   [&] { roc_shmem_experts_create(ROC_SHMEM_JOB_DEFAULT, 4096 + (size_t)step.ring.me, 0, &unmade); });
  // A capture that is dropped between the halves has sent nothing.
  CHECK_HIP(hipGraphExecDestroy(
      captured([&] { roc_shmem_experts_dispatch(experts.handle, &step.dispatch, sends, stream); })));
  step.run_dispatch(sends);
  refuses("the buffer's last dispatch has been sent, but not received", [](auto &) {});
  step.run_dispatch(receives), step.run_combine(), step.check_sums();
}

roc_shmem_job_t new_job() {
  roc_shmem_uniqueid_t id;
  if (Ring().me == 0) CHECK_EQUAL(roc_shmem_get_uniqueid(&id), 0);
  CHECK_EQUAL(shmem_broadcastmem(SHMEM_TEAM_WORLD, &id, &id, sizeof id, 0), 0);
  roc_shmem_job_t job;
  CHECK_EQUAL(roc_shmem_job_create(&id, Ring().me, Ring().size, nullptr, &job), 0);
  return job;
}

// Only kernels can find these. The guards of the step's arrays show that nothing is written beyond them.
void mistakes_fail_the_job() {
  const auto fails = [](const char *words, Mode mode, auto spoil) {
    const roc_shmem_job_t job = new_job();
    const Shape shape = {mode, 2 * Ring().size, 256, 2, 4};
    roc_shmem_experts_t buffer;
    CHECK_EQUAL(roc_shmem_experts_create(job, 1 << 16, 0, &buffer), 0);
    {
      Step step(buffer, shape);
      step.draw(1, even, true);
      roc_shmem_barrier_all();
      if (step.ring.me == 1) spoil(step);
      if (!roc_shmem_experts_dispatch(buffer, &step.dispatch, whole, stream))
        roc_shmem_experts_combine(buffer, &step.combine, whole, stream);
      CHECK_HIP(hipStreamSynchronize(stream));
      const char *cause = roc_shmem_job_failure(job);
      CHECK_THAT(cause && strstr(cause, words), "expected \"%s\", but got: %s", words, cause ? cause : "no failure");
    }
    roc_shmem_job_destroy(job);
  };
  fails("token 2 chooses expert 99", low_latency, [](Step &step) { step.own().choices[5] = 99, step.upload(); });
  fails("token 0 chooses expert -2", throughput, [](Step &step) { step.own().choices[0] = -2, step.upload(); });
  fails("the members disagree on the hidden size", late_weights,
        [](Step &step) { step.dispatch.shape.hidden = step.combine.shape.hidden = 128; });
  fails("the members disagree on the format", low_latency, [](Step &step) { step.dispatch.format = 1; });
  fails("but its array has 1", throughput, [](Step &step) { step.dispatch.output_rows = step.combine.input_rows = 1; });
  fails("the routes are not those of a dispatch", low_latency, [](Step &step) { step.combine.tokens--; });
}

std::vector<int32_t> masks_of(const Step &step) {
  const Array<int32_t> masks(step.members);
  CHECK_EQUAL(roc_shmem_experts_read_masks(step.buffer, masks.data(), stream), 0);
  return masks.get();
}

// The others' steps, once that member is masked.
void go_on_without(Step &step, int lost) {
  for (uint64_t seed = 5; seed < 9; seed++) {
    step.draw(seed, even, true);
    step.batches[(size_t)lost].tokens = 0;
    for (Batch &batch : step.batches)
      std::replace_if(
          batch.choices.begin(), batch.choices.end(),
          [&](int64_t expert) { return expert / (int64_t)step.local == lost; }, -1);
    step.run_dispatch(), step.run_combine();
    check_arrivals(step), step.check_sums(1ull << lost);
  }
  std::vector<int32_t> expected(step.members);
  expected[(size_t)lost] = 1;
  CHECK(masks_of(step) == expected);
}

void a_silent_member_is_masked() {
  for (const Mode mode : {late_weights, throughput}) {
    const Shape shape = {mode, 2 * Ring().size, 128, 2, 5};
    const Experts experts(shape, setting("PATIENCE", 2));
    Step step(experts.handle, shape);
    step.draw(1, even, true);
    roc_shmem_barrier_all();
    // It stops before a combine in one mode, and is masked by hand in the other.
    step.run_dispatch();
    if (step.ring.me != 1) {
      if (mode == throughput) CHECK_EQUAL(roc_shmem_experts_mask(experts.handle, 1, true, stream), 0);
      step.run_combine(), step.check_sums(1 << 1);
      go_on_without(step, 1);
      CHECK_EQUAL(roc_shmem_experts_mask(experts.handle, -1, false, stream), 0);
      CHECK(masks_of(step) == std::vector<int32_t>(step.members));
    }
  }
}

}  // namespace

int main(int argc, char **argv) {
  roc_shmem_init();
  CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  const test_case cases[] = {TEST_CASE(random_steps),
                             TEST_CASE(a_graph_replays_steps),
                             TEST_CASE(sums_are_in_single_precision_and_in_order),
                             TEST_CASE(mistakes_are_refused),
                             TEST_CASE(mistakes_fail_the_job),
                             TEST_CASE(a_silent_member_is_masked)};
  RUN_CASES(cases, argc, argv);
  CHECK_HIP(hipStreamDestroy(stream));
  roc_shmem_finalize();
}
