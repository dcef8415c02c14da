/* Values of the types that waits take, held as the low bytes of a uint64_t. */
#ifndef RS_VALUES_H
#define RS_VALUES_H

#include <roc_shmem/operations.h>
#include <string.h>

#include "common/job.h"

static inline size_t rs_width_of(enum rs_type type) {
  return type == RS_FLOAT ? 4 : type == RS_DOUBLE ? 8 : (size_t)1 << (type / 2);
}

static inline int64_t rs_as_signed(enum rs_type type, uint64_t bits) {
  const unsigned unused = 64 - 8 * (unsigned)rs_width_of(type);
  return (int64_t)(bits << unused) >> unused;
}

static inline double rs_as_real(enum rs_type type, uint64_t bits) {
  float narrow;
  double wide;
  memcpy(&narrow, &bits, sizeof narrow);
  memcpy(&wide, &bits, sizeof wide);
  return type == RS_FLOAT ? narrow : wide;
}

#define RS_COMPARE(a, comparison, b)        \
  ((comparison) == RS_CMP_EQ   ? (a) == (b) \
   : (comparison) == RS_CMP_NE ? (a) != (b) \
   : (comparison) == RS_CMP_GT ? (a) > (b)  \
   : (comparison) == RS_CMP_GE ? (a) >= (b) \
   : (comparison) == RS_CMP_LT ? (a) < (b)  \
                               : (a) <= (b))

static inline bool rs_compare(enum rs_type type, uint64_t value, int comparison, uint64_t operand) {
  if (type >= RS_FLOAT) return RS_COMPARE(rs_as_real(type, value), comparison, rs_as_real(type, operand));
  if (type % 2) return RS_COMPARE(value, comparison, operand);
  return RS_COMPARE(rs_as_signed(type, value), comparison, rs_as_signed(type, operand));
}

/* Such as "allocation 3 + 16 >= 5; it is 4". */
void rs_describe_condition(struct rs_job *job, const void *variable, enum rs_type type, int comparison,
                           uint64_t operand, uint64_t value, struct rs_text *text);
void rs_describe_lock(struct rs_job *job, const void *lock, uint32_t ticket, uint32_t serving, struct rs_text *text);

#endif
