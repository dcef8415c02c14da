#include "host/collectives/reductions/fold.h"

#include <string.h>

#include "common/job.h"

static inline float float_of_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t bits_of_float(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float widen_bfloat16(uint16_t bits) { return float_of_bits((uint32_t)bits << 16); }

/* Both narrowings round to nearest, ties to even. */
static inline uint16_t narrow_to_bfloat16(float value) {
  const uint32_t bits = bits_of_float(value);
  return (uint16_t)(__builtin_isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float widen_half(uint16_t bits) {
  const uint32_t magnitude = (uint32_t)(bits & 0x7fff) << 13;
  /* The product moves the exponent to a float's bias, and normalizes a subnormal. */
  const float value =
      magnitude >= 0x7c00u << 13 ? float_of_bits(magnitude | 0x7f800000) : float_of_bits(magnitude) * 0x1p112f;
  return bits >> 15 ? -value : value;
}

static inline uint16_t narrow_to_half(float value) {
  const uint32_t sign = bits_of_float(value) >> 16 & 0x8000, bits = bits_of_float(value) & 0x7fffffff;
  if (bits > 0x7f800000) return (uint16_t)(sign | 0x7e00);
  if (bits >= bits_of_float(65520.0f)) return (uint16_t)(sign | 0x7c00);
  /* Floats just above 0.5 are spaced like subnormal halves, so the addition does the rounding. */
  if (bits < bits_of_float(0x1p-14f))
    return (uint16_t)(sign | (bits_of_float(float_of_bits(bits) + 0.5f) - bits_of_float(0.5f)));
  return (uint16_t)(sign | (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13);
}

/* IEEE 754's minimum and maximum: a NaN wins, and -0 is below +0. Any NaN gives the same one, so that no bit of the
 * result depends on the order of the operands. Kernels do the same; see device/collectives/combiners.hpp. */
#define DEFINE_EXTREME(width)                                                                               \
  static inline int##width##_t extreme_##width(bool is_maximum, int##width##_t a, int##width##_t b,         \
                                               int##width##_t infinity) {                                   \
    const int##width##_t quiet_nan = infinity | infinity >> 1;                                              \
    /* Two negative numbers are in the opposite order to their bits. */                                     \
    const int##width##_t ordered = ((a < b) != ((a & b) < 0)) == is_maximum ? b : a;                        \
    return ((a & INT##width##_MAX) > infinity) | ((b & INT##width##_MAX) > infinity) ? quiet_nan : ordered; \
  }
DEFINE_EXTREME(16)
DEFINE_EXTREME(32)
DEFINE_EXTREME(64)

static inline long double extreme_long_double(bool is_maximum, long double a, long double b) {
  if (__builtin_isunordered(a, b)) return __builtin_nanl("");
  return (a == b ? __builtin_signbit(a) != 0 : a < b) == is_maximum ? b : a;
}

/* The output is an input or apart from both, never shifted, so no iteration depends on another. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* `expression` combines a and b, which are elements of type T taken as type Wide. */
#define LOOP(T, Wide, expression)                                     \
  do {                                                                \
    INDEPENDENT for (size_t i = 0; i < bytes / sizeof(T); i++) {      \
      const Wide a = ((const T *)left)[i], b = ((const T *)right)[i]; \
      ((T *)output)[i] = (T)(expression);                             \
    }                                                                 \
    return;                                                           \
  } while (0)
#define ORDER(...)                                       \
  if (op == RS_OP_MIN) LOOP(__VA_ARGS__, b < a ? b : a); \
  if (op == RS_OP_MAX) LOOP(__VA_ARGS__, b > a ? b : a)
#define ARITHMETIC(...)                          \
  if (op == RS_OP_SUM) LOOP(__VA_ARGS__, a + b); \
  LOOP(__VA_ARGS__, (a) * (b))
#define EXTREMES(width, infinity)                                                                    \
  if (op == RS_OP_MIN) LOOP(int##width##_t, int##width##_t, extreme_##width(false, a, b, infinity)); \
  if (op == RS_OP_MAX) LOOP(int##width##_t, int##width##_t, extreme_##width(true, a, b, infinity))
/* Only order depends on the sign. The rest is done unsigned, where overflow wraps. */
#define INTEGER(Signed, Unsigned, Wide)                 \
  if (type % 2 == 0) {                                  \
    ORDER(Signed, Signed);                              \
  }                                                     \
  if (op == RS_OP_AND) LOOP(Unsigned, Wide, (a) & (b)); \
  if (op == RS_OP_OR) LOOP(Unsigned, Wide, a | b);      \
  if (op == RS_OP_XOR) LOOP(Unsigned, Wide, a ^ b);     \
  ORDER(Unsigned, Wide);                                \
  ARITHMETIC(Unsigned, Wide)

static inline __attribute__((always_inline)) void combine(enum rs_type type, enum rs_operator op, void *output,
                                                          const void *left, const void *right, size_t bytes) {
  switch (type) {
    case RS_BYTES:
    case RS_INT8:
    case RS_UINT8: INTEGER(int8_t, uint8_t, unsigned);
    case RS_INT16:
    case RS_UINT16: INTEGER(int16_t, uint16_t, unsigned);
    case RS_INT32:
    case RS_UINT32: INTEGER(int32_t, uint32_t, uint32_t);
    case RS_INT64:
    case RS_UINT64: INTEGER(int64_t, uint64_t, uint64_t);
    case RS_FLOAT: EXTREMES(32, 0x7f800000); ARITHMETIC(float, float);
    case RS_DOUBLE: EXTREMES(64, 0x7ff0000000000000); ARITHMETIC(double, double);
    case RS_LONG_DOUBLE:
      if (op == RS_OP_MIN || op == RS_OP_MAX)
        LOOP(long double, long double, extreme_long_double(op == RS_OP_MAX, a, b));
      ARITHMETIC(long double, long double);
    /* Their arithmetic is done in single precision. */
    case RS_HALF: EXTREMES(16, 0x7c00); return;
    case RS_BFLOAT16: EXTREMES(16, 0x7f80); return;
    case RS_COMPLEX_FLOAT: ARITHMETIC(float _Complex, float _Complex);
    case RS_COMPLEX_DOUBLE: ARITHMETIC(double _Complex, double _Complex);
  }
}

typedef void combiner(enum rs_type, enum rs_operator, void *, const void *, const void *, size_t);
#define DEFINE_COMBINER(name, attributes)                                                             \
  attributes static void name(enum rs_type type, enum rs_operator op, void *output, const void *left, \
                              const void *right, size_t bytes) {                                      \
    combine(type, op, output, left, right, bytes);                                                    \
  }
DEFINE_COMBINER(combine_anywhere, )
#ifdef __x86_64__
DEFINE_COMBINER(combine_with_avx2, __attribute__((target("avx2"))))
DEFINE_COMBINER(combine_with_avx512, __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl"))))
#endif

/* All give the same bits, since this file is built without fused multiply-adds. */
static combiner *combiner_for(size_t bytes) {
#ifdef __x86_64__
  if (bytes < 128) return combine_anywhere;
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return combine_with_avx512;
  if (__builtin_cpu_supports("avx2")) return combine_with_avx2;
#endif
  (void)bytes;
  return combine_anywhere;
}

static bool is_widened(const struct rs_fold *fold) {
  return (fold->type == RS_HALF || fold->type == RS_BFLOAT16) && fold->op != RS_OP_MIN && fold->op != RS_OP_MAX;
}

bool rs_fold_has_finish(const struct rs_fold *fold) { return is_widened(fold) || fold->op == RS_OP_AVG; }

struct rs_fold rs_fold_widened(const struct rs_fold *fold) {
  const enum rs_operator op = fold->op == RS_OP_AVG ? RS_OP_SUM : fold->op;
  return is_widened(fold) ? (struct rs_fold){RS_FLOAT, op, sizeof(float), 1}
                          : (struct rs_fold){fold->type, op, fold->size, 1};
}

/* Dividing by a power of two changes no bit of a normal number, and the rounded quotient is never too large for the
 * next fold. A narrow float's mean is rounded anyway, so equal nodes give their true means. */
static int divisor_in_node(const struct rs_fold *fold, const struct rs_team_shape *shape) {
  if (is_widened(fold) && shape->fewest_locals == shape->most_locals) return shape->locals;
  int power = 1;
  while (power < shape->most_locals) power *= 2;
  return power;
}

struct rs_fold rs_fold_in_node(const struct rs_fold *fold, const struct rs_team_shape *shape) {
  return (struct rs_fold){fold->type, fold->op, fold->size, divisor_in_node(fold, shape)};
}

struct rs_fold rs_fold_between_nodes(const struct rs_fold *fold, const struct rs_team_shape *shape) {
  return (struct rs_fold){fold->type, fold->op, fold->size, fold->divisor / divisor_in_node(fold, shape)};
}

/* No team has so many members that terms of this scale overflow. */
#define SAFE_SCALE 0x1p-32

/* Calls X with an element's type, the type that sums it, and the conversions between them. */
#define FOR_REAL_TYPE(type, X)                                                       \
  switch (type) {                                                                    \
    case RS_HALF: X(uint16_t, float, widen_half, narrow_to_half); break;             \
    case RS_BFLOAT16: X(uint16_t, float, widen_bfloat16, narrow_to_bfloat16); break; \
    case RS_FLOAT: X(float, float, , ); break;                                       \
    case RS_DOUBLE: X(double, double, , ); break;                                    \
    default: X(long double, long double, , );                                        \
  }

void rs_widen(const struct rs_fold *fold, char *wide, const char *source, size_t count, bool is_scaled) {
  const double scale = is_scaled ? SAFE_SCALE : 1;
#define WIDEN(T, Wide, widen, narrow) \
  INDEPENDENT for (size_t i = 0; i < count; i++)((Wide *)wide)[i] = widen(((const T *)source)[i]) * (Wide)scale
  FOR_REAL_TYPE(fold->type, WIDEN)
}

bool rs_finish(const struct rs_fold *fold, char *dest, const char *wide, size_t count, bool is_scaled) {
  const double divisor = fold->op == RS_OP_AVG ? fold->divisor * (is_scaled ? SAFE_SCALE : 1) : 1;
  int has_overflowed = 0;
#define FINISH(T, Wide, widen, narrow)                         \
  INDEPENDENT for (size_t i = 0; i < count; i++) {             \
    const Wide sum = ((const Wide *)wide)[i];                  \
    ((T *)dest)[i] = narrow(sum / (Wide)divisor);              \
    has_overflowed |= sum * 0 != 0; /* an infinity or a NaN */ \
  }
#define MEND(T, Wide, widen, narrow) \
  for (size_t i = 0; i < count; i++) \
    if (!__builtin_isfinite(widen(((T *)dest)[i]))) ((T *)dest)[i] = narrow(((const Wide *)wide)[i] / (Wide)divisor)
  if (!is_scaled) {
    FOR_REAL_TYPE(fold->type, FINISH)
  } else {
    FOR_REAL_TYPE(fold->type, MEND)
  }
  return has_overflowed && fold->op == RS_OP_AVG;
}

/* A piece stays in the first-level cache while every input passes over it. */
enum { PIECE_BYTES = 8192 };

static void fold_and_finish(const struct rs_fold *fold, char *const *outputs, int output_count,
                            const char *const *inputs, int input_count, size_t bytes) {
  const struct rs_fold wide = rs_fold_widened(fold);
  _Alignas(64) char sum[PIECE_BYTES], term[PIECE_BYTES], result[PIECE_BYTES];
  for (size_t done = 0, count; done < bytes; done += count * fold->size) {
    count = rs_min((bytes - done) / fold->size, PIECE_BYTES / wide.size);
    bool is_scaled = false;
    do {
      rs_widen(fold, sum, inputs[0] + done, count, is_scaled);
      for (int i = 1; i < input_count; i++) {
        rs_widen(fold, term, inputs[i] + done, count, is_scaled);
        combiner_for(bytes)(wide.type, wide.op, sum, sum, term, count * wide.size);
      }
      is_scaled = rs_finish(fold, result, sum, count, is_scaled);
    } while (is_scaled);
    for (int i = 0; i < output_count; i++) memcpy(outputs[i] + done, result, count * fold->size);
  }
}

void rs_fold(const struct rs_fold *fold, char *const *outputs, int output_count, const char *const *inputs,
             int input_count, size_t bytes) {
  combiner *const combine_two = combiner_for(bytes);
  if (rs_fold_has_finish(fold)) {
    fold_and_finish(fold, outputs, output_count, inputs, input_count, bytes);
    return;
  }
  if (input_count == 2 && output_count == 1) {
    combine_two(fold->type, fold->op, outputs[0], inputs[0], inputs[1], bytes);
    return;
  }
  _Alignas(64) char piece[PIECE_BYTES];
  for (size_t done = 0; done < bytes; done += sizeof piece) {
    const size_t length = rs_min(bytes - done, sizeof piece);
    const char *sum = inputs[0] + done;
    for (int i = 1; i < input_count; i++, sum = piece)
      combine_two(fold->type, fold->op, piece, sum, inputs[i] + done, length);
    for (int i = 0; i < output_count; i++) memmove(outputs[i] + done, sum, length);
  }
}
