/* The dispatch and combine of a mixture-of-experts layer, on streams, for C and HIP. docs/experts.md has the rules.
 *
 * Below, R is the job's members, L the experts of each, M `max_tokens`, K `top_k`, H `hidden`, and G is H / 128. Expert
 * e is on member e / L. All arrays are contiguous, and in memory that the GPU reaches. */
#ifndef ROC_SHMEM_EXPERTS_H
#define ROC_SHMEM_EXPERTS_H

#include <roc_shmem/host.h>

typedef struct rs_experts_tag *roc_shmem_experts_t;

enum roc_shmem_experts_mode {
  /* Rows arrive by expert, in arrays of a fixed shape. The weights go with the tokens, so a member answers a token with
   * one row. */
  ROC_SHMEM_EXPERTS_LOW_LATENCY,
  /* The same, but only the combine is given the weights, so each expert answers with a row of its own. */
  ROC_SHMEM_EXPERTS_LATE_WEIGHTS,
  /* A token arrives as one row, and rows follow each other by source and then by token. The combine applies no weights.
   */
  ROC_SHMEM_EXPERTS_THROUGHPUT
};

/* Every member gives a call the same. */
typedef struct {
  int mode;
  int experts;    /* of all members; a multiple of R, up to 8192 */
  int hidden;     /* a multiple of 128 */
  int top_k;      /* from 1 to 16 */
  int max_tokens; /* of any one member */
} roc_shmem_experts_shape_t;

/* The 8-bit floats are E4M3: gfx942's, whose largest value is 240, and gfx950's, with 448. */
enum roc_shmem_experts_format { ROC_SHMEM_EXPERTS_BF16, ROC_SHMEM_EXPERTS_FP8_FNUZ, ROC_SHMEM_EXPERTS_FP8_OCP };

/* Each 128 elements of 8-bit floats have a scale, by which they are to be multiplied. It is a float; a float that is a
 * power of two; or that float's exponent field alone, four of which share an int32_t, the first in its lowest byte. */
enum roc_shmem_experts_scaling {
  ROC_SHMEM_EXPERTS_ANY_SCALES,
  ROC_SHMEM_EXPERTS_ROUND_SCALES,
  ROC_SHMEM_EXPERTS_EXPONENTS
};

/* The parts of a call. A send waits for no other member. Its receive must come before the buffer's next send. */
enum roc_shmem_experts_half {
  ROC_SHMEM_EXPERTS_SEND = 1,
  ROC_SHMEM_EXPERTS_RECEIVE = 2,
  ROC_SHMEM_EXPERTS_WHOLE = 3,
  /* In throughput mode, between the two: fills only the counts, from which the host can size the outputs. */
  ROC_SHMEM_EXPERTS_COUNT = 4
};

typedef struct {
  roc_shmem_experts_shape_t shape;
  int tokens;                /* of this member */
  int format, scaling;       /* of the output; every member gives the same */
  const void *input;         /* [tokens][H] of bfloat16, which the call quantizes if the format asks for that */
  const float *input_scales; /* null; or [tokens][G], and then the input is of the format already */
  const int64_t *choices;    /* [tokens][K]; an expert, or -1 for none */
  const float *weights;      /* [tokens][K]; null stands for ones */
  void *routes;              /* written for the combine; of roc_shmem_experts_routes_size bytes */

  /* In the two modes of low latency these are [L][R * M][H], and [L][G][R * M] or for exponents [L][G / 4][R * M], with
   * G rounded up. In throughput mode they are [output_rows][H], and [output_rows][G] or [output_rows][G / 4]. */
  void *output, *output_scales;
  int32_t *expert_counts; /* [L]: how many tokens each expert has got */

  /* Any of the rest may be null. These are for the modes of low latency. */
  int32_t *source_tokens;  /* [L][R * M]: each row's number among its source's tokens */
  int64_t *source_ranges;  /* [L][R]: a source's first row in the upper half, and its count of rows in the lower */
  int32_t *running_counts; /* [L]: has `expert_counts` added to it */

  /* These are for throughput mode. Rows beyond those that have arrived get choices of -1. */
  size_t output_rows;
  int32_t *source_counts;  /* [R]: how many rows each member has sent */
  int64_t *output_choices; /* [output_rows][K]: from 0 to L - 1 for this member's experts, and -1 for others */
  float *output_weights;   /* [output_rows][K]: zero for other members' experts */
} roc_shmem_dispatch_t;

typedef struct {
  roc_shmem_experts_shape_t shape;
  int tokens;
  const void *routes;    /* of the dispatch; they may serve several combines */
  const void *input;     /* bfloat16, in the shape of the dispatch's output */
  void *output;          /* [tokens][H] of bfloat16 */
  const void *biases[2]; /* each null, or [tokens][H] of bfloat16 to add */

  /* These are for late weights. */
  const float *weights;   /* [tokens][K] */
  const int64_t *choices; /* null; or [tokens][K], where -1 leaves that choice out */

  /* These are for throughput mode. The weights, such as gradients, are summed as the rows are. Both may be null. */
  size_t input_rows;
  const float *input_weights; /* [input_rows][K] */
  float *output_weights;      /* [tokens][K] */
} roc_shmem_combine_t;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
/* Programs use the calls below. With `guards`, the job's failure ends a process whose kernels it would mislead. */
size_t roc_shmem_host_experts_room(const char *call, const roc_shmem_experts_shape_t *shape, int members);
int roc_shmem_host_experts_create(const char *call, rs_job_handle job, size_t room, double timeout, rs_bool guards,
                                  roc_shmem_experts_t *buffer);
int roc_shmem_host_experts_destroy(const char *call, roc_shmem_experts_t buffer);
size_t roc_shmem_host_experts_routes_size(const char *call, roc_shmem_experts_t buffer,
                                          const roc_shmem_experts_shape_t *shape);
int roc_shmem_host_experts_dispatch(const char *call, roc_shmem_experts_t buffer, const roc_shmem_dispatch_t *dispatch,
                                    int halves, void *stream);
int roc_shmem_host_experts_combine(const char *call, roc_shmem_experts_t buffer, const roc_shmem_combine_t *combine,
                                   int halves, void *stream);
int roc_shmem_host_experts_mask(const char *call, roc_shmem_experts_t buffer, int member, rs_bool is_masked,
                                void *stream);
int roc_shmem_host_experts_read_masks(const char *call, roc_shmem_experts_t buffer, int32_t *masks, void *stream);
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* The bytes that a buffer needs for each member, to serve that shape. */
static inline size_t roc_shmem_experts_room(const roc_shmem_experts_shape_t *shape, int members) {
  return roc_shmem_host_experts_room(__func__, shape, members);
}

/* Collective over the job. Makes a buffer on its heap, which serves any shape that needs no more room. A member that
 * does not answer a call within `timeout` seconds is masked; zero is for never. */
static inline int roc_shmem_experts_create(rs_job_handle job, size_t room, double timeout,
                                           roc_shmem_experts_t *buffer) {
  return roc_shmem_host_experts_create(__func__, job, room, timeout, 0, buffer);
}

/* Collective. It waits for the job's stream calls, but graphs that hold the buffer's must have finished. */
static inline int roc_shmem_experts_destroy(roc_shmem_experts_t buffer) {
  return roc_shmem_host_experts_destroy(__func__, buffer);
}

/* The bytes of a dispatch's `routes`. */
static inline size_t roc_shmem_experts_routes_size(roc_shmem_experts_t buffer, const roc_shmem_experts_shape_t *shape) {
  return roc_shmem_host_experts_routes_size(__func__, buffer, shape);
}

/* Sends each token to the members that hold its experts. `stream` is a hipStream_t. */
static inline int roc_shmem_experts_dispatch(roc_shmem_experts_t buffer, const roc_shmem_dispatch_t *dispatch,
                                             int halves, void *stream) {
  return roc_shmem_host_experts_dispatch(__func__, buffer, dispatch, halves, stream);
}

/* Sends the experts' rows back, and sums those of each token. */
static inline int roc_shmem_experts_combine(roc_shmem_experts_t buffer, const roc_shmem_combine_t *combine, int halves,
                                            void *stream) {
  return roc_shmem_host_experts_combine(__func__, buffer, combine, halves, stream);
}

/* Sets or clears this member's mask of another, or of all others for -1. Calls neither send to a masked member nor wait
 * for it. The buffer must have a timeout. */
static inline int roc_shmem_experts_mask(roc_shmem_experts_t buffer, int member, rs_bool is_masked, void *stream) {
  return roc_shmem_host_experts_mask(__func__, buffer, member, is_masked, stream);
}

/* Fills [R] with one for each member that is masked, and zero for the others. */
static inline int roc_shmem_experts_read_masks(roc_shmem_experts_t buffer, int32_t *masks, void *stream) {
  return roc_shmem_host_experts_read_masks(__func__, buffer, masks, stream);
}

#endif
