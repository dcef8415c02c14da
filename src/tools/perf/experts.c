/* Times dispatch and combine, with evenly random routing. Tokens go out as 8-bit floats, and come back as bfloat16. */
#include <roc_shmem/experts.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

#include "perf.h"

enum { MOST_ARRAYS = 16, BFLOAT16_ONE = 0x3f80 };

struct trial {
  roc_shmem_experts_t buffer;
  roc_shmem_dispatch_t dispatch;
  roc_shmem_combine_t combine;
  size_t member_rows, expert_rows; /* that this PE's tokens need, on any PE */
  float *sums;                     /* that each of its tokens must get */
  void *arrays[MOST_ARRAYS];
  size_t array_count;
};

static void *on_host(size_t count, size_t size) {
  void *array = calloc(count, size);
  if (!array) fail("there is no memory for %zu elements", count);
  return array;
}

/* It frees the values, which may be null. */
static void *on_gpu(struct trial *trial, size_t bytes, void *values) {
  void **array = &trial->arrays[trial->array_count++];
  HIP(hipMalloc(array, bytes));
  if (values) HIP(hipMemcpy(*array, values, bytes, hipMemcpyHostToDevice));
  free(values);
  return *array;
}

/* Copies a row over and over, doubling. */
static void *rows_of_ones(struct trial *trial, size_t rows, size_t hidden) {
  uint16_t *first = on_host(hidden, sizeof *first), *all = on_gpu(trial, rows * hidden * sizeof *all, NULL);
  for (size_t i = 0; i < hidden; i++) first[i] = BFLOAT16_ONE;
  HIP(hipMemcpy(all, first, hidden * sizeof *all, hipMemcpyHostToDevice));
  for (size_t done = 1; done < rows; done *= 2)
    HIP(hipMemcpy(all + done * hidden, all, (done < rows - done ? done : rows - done) * hidden * sizeof *all,
                  hipMemcpyDeviceToDevice));
  free(first);
  return all;
}

static int64_t *route(struct trial *trial, const roc_shmem_experts_shape_t *shape) {
  const int local = shape->experts / shmem_n_pes();
  int64_t *choices = on_host((size_t)shape->max_tokens * (size_t)shape->top_k, sizeof *choices);
  unsigned seed = (unsigned)shmem_my_pe();
  for (int token = 0; token < shape->max_tokens; token++) {
    int64_t *chosen = choices + token * shape->top_k;
    for (int count = 0; count < shape->top_k;) {
      const int expert = rand_r(&seed) % shape->experts;
      bool is_new = true, has_new_member = true;
      for (int i = 0; i < count; i++)
        is_new &= chosen[i] != expert, has_new_member &= chosen[i] / local != expert / local;
      if (is_new) chosen[count++] = expert;
      trial->expert_rows += is_new, trial->member_rows += has_new_member;
      trial->sums[token] += shape->mode == ROC_SHMEM_EXPERTS_THROUGHPUT ? has_new_member : is_new;
    }
  }
  return choices;
}

static void prepare(struct trial *trial, const roc_shmem_experts_shape_t *shape) {
  const size_t tokens = (size_t)shape->max_tokens, hidden = (size_t)shape->hidden,
               choices = tokens * (size_t)shape->top_k;
  const size_t rows = tokens * (size_t)(shape->mode == ROC_SHMEM_EXPERTS_THROUGHPUT ? shmem_n_pes() : shape->experts);
  roc_shmem_experts_create(RS_JOB_DEFAULT, roc_shmem_experts_room(shape, shmem_n_pes()), 0, &trial->buffer);
  if (shape->top_k > shape->experts) fail("a token cannot choose %d of %d experts", shape->top_k, shape->experts);
  trial->sums = on_host(tokens, sizeof *trial->sums);
  float *weights = on_host(choices, sizeof *weights);
  for (size_t i = 0; i < choices; i++) weights[i] = 1;
  roc_shmem_dispatch_t *dispatch = &trial->dispatch;
  *dispatch = (roc_shmem_dispatch_t){
      .shape = *shape, .tokens = shape->max_tokens, .format = ROC_SHMEM_EXPERTS_FP8_FNUZ, .output_rows = rows};
  dispatch->input = rows_of_ones(trial, tokens, hidden);
  dispatch->choices = on_gpu(trial, choices * sizeof(int64_t), route(trial, shape));
  dispatch->weights = on_gpu(trial, choices * sizeof *weights, weights);
  dispatch->routes = on_gpu(trial, roc_shmem_experts_routes_size(trial->buffer, shape), NULL);
  dispatch->output = on_gpu(trial, rows * hidden, NULL);
  dispatch->output_scales = on_gpu(trial, rows * hidden / 128 * sizeof(float), NULL);
  dispatch->expert_counts = on_gpu(trial, (size_t)shape->experts * sizeof(int32_t), NULL);
  trial->combine =
      (roc_shmem_combine_t){.shape = *shape,
                            .tokens = shape->max_tokens,
                            .routes = dispatch->routes,
                            .input_rows = rows,
                            .weights = shape->mode == ROC_SHMEM_EXPERTS_LATE_WEIGHTS ? dispatch->weights : NULL};
  trial->combine.input = rows_of_ones(trial, rows, hidden);
  trial->combine.output = on_gpu(trial, tokens * hidden * sizeof(uint16_t), NULL);
  HIP(hipDeviceSynchronize());
}

struct half {
  struct trial *trial;
  bool is_combine;
};

static void enqueue(const void *subject, hipStream_t stream) {
  const struct half *half = subject;
  if (half->is_combine)
    roc_shmem_experts_combine(half->trial->buffer, &half->trial->combine, ROC_SHMEM_EXPERTS_WHOLE, stream);
  else
    roc_shmem_experts_dispatch(half->trial->buffer, &half->trial->dispatch, ROC_SHMEM_EXPERTS_WHOLE, stream);
}

/* Of all PEs. Every expert answers with ones. */
static long count_wrong_sums(const struct trial *trial) {
  const size_t hidden = (size_t)trial->combine.shape.hidden, count = (size_t)trial->combine.tokens * hidden;
  uint16_t *got = on_host(count, sizeof *got);
  HIP(hipMemcpy(got, trial->combine.output, count * sizeof *got, hipMemcpyDeviceToHost));
  long wrong = 0;
  for (size_t i = 0; i < count; i++) {
    const union {
      uint32_t bits;
      float value;
    } sum = {(uint32_t)got[i] << 16};
    wrong += sum.value != trial->sums[i / hidden];
  }
  free(got);
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &wrong, &wrong, 1);
  return wrong;
}

static bool time_mode(const struct options *options, int mode) {
  static const char *const names[] = {"low_latency", "late_weights", "throughput"};
  const bool is_throughput = mode == ROC_SHMEM_EXPERTS_THROUGHPUT;
  const int pes = shmem_n_pes(), experts = options->experts ? (int)options->experts : is_throughput ? 256 : 288;
  const roc_shmem_experts_shape_t shape = {mode, (experts + pes - 1) / pes * pes, (int)options->hidden,
                                           (int)options->top_k,
                                           options->tokens ? (int)options->tokens
                                           : is_throughput ? 4096
                                                           : 128};
  struct trial trial = {0};
  prepare(&trial, &shape);
  const double out = seconds_for_a_call(enqueue, &(struct half){&trial, false}, true),
               back = seconds_for_a_call(enqueue, &(struct half){&trial, true}, true);
  const double out_bytes = (double)trial.member_rows * shape.hidden * (1 + 4.0 / 128);
  const double back_bytes =
      (double)(mode == ROC_SHMEM_EXPERTS_LATE_WEIGHTS ? trial.expert_rows : trial.member_rows) * shape.hidden * 2;
  const long wrong = count_wrong_sums(&trial);
  if (shmem_my_pe() == 0)
    printf("%14s %7d %7d %6d %8d %12.1f %8.2f %12.1f %8.2f %7ld\n", names[mode], shape.max_tokens, shape.hidden,
           shape.top_k, shape.experts, out * 1e6, out_bytes / out / 1e9, back * 1e6, back_bytes / back / 1e9, wrong);
  roc_shmem_experts_destroy(trial.buffer);
  while (trial.array_count) HIP(hipFree(trial.arrays[--trial.array_count]));
  free(trial.sums);
  return !wrong;
}

bool time_experts(const struct options *options) {
  if (shmem_my_pe() == 0)
    printf(
        "# experts on %d PEs. Rates are of PE 0's rows, those for its own experts included.\n#%13s %7s %7s %6s %8s "
        "%12s %8s %12s %8s %7s\n",
        shmem_n_pes(), "mode", "tokens", "hidden", "top_k", "experts", "dispatch(us)", "GB/s", "combine(us)", "GB/s",
        "#wrong");
  bool is_right = true;
  for (int mode = 0; mode <= ROC_SHMEM_EXPERTS_THROUGHPUT; mode++) is_right &= time_mode(options, mode);
  return is_right;
}
