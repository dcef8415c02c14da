/* The type sets of the API. Each list calls X(name, type, ...) once per type, and drives the declarations, the
 * definitions, the other spellings and the tests. A BASIC list holds no two names for one type, as overloads and
 * _Generic require. */
#ifndef ROC_SHMEM_TYPES_H
#define ROC_SHMEM_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define RS_SIGNED_WORDS(X, ...) \
  X(int, int, __VA_ARGS__) X(long, long, __VA_ARGS__) X(longlong, long long, __VA_ARGS__)
#define RS_UNSIGNED_WORDS(X, ...) \
  X(uint, unsigned int, __VA_ARGS__) X(ulong, unsigned long, __VA_ARGS__) X(ulonglong, unsigned long long, __VA_ARGS__)
#define RS_FIXED_SIGNED_WORDS(X, ...) X(int32, int32_t, __VA_ARGS__) X(int64, int64_t, __VA_ARGS__)
#define RS_FIXED_UNSIGNED_WORDS(X, ...) X(uint32, uint32_t, __VA_ARGS__) X(uint64, uint64_t, __VA_ARGS__)
#define RS_FIXED_SIGNED_SHORTS(X, ...) X(int8, int8_t, __VA_ARGS__) X(int16, int16_t, __VA_ARGS__)
#define RS_FIXED_UNSIGNED_SHORTS(X, ...) X(uint8, uint8_t, __VA_ARGS__) X(uint16, uint16_t, __VA_ARGS__)
#define RS_SIGNED_SHORTS(X, ...) X(char, char, __VA_ARGS__) X(schar, signed char, __VA_ARGS__) X(short, short, __VA_ARGS__)
#define RS_UNSIGNED_SHORTS(X, ...) X(uchar, unsigned char, __VA_ARGS__) X(ushort, unsigned short, __VA_ARGS__)
#define RS_REAL_TYPES(X, ...) X(float, float, __VA_ARGS__) X(double, double, __VA_ARGS__)
#define RS_COMPLEX_TYPES(X, ...) X(complexf, float _Complex, __VA_ARGS__) X(complexd, double _Complex, __VA_ARGS__)

#define RS_AMO_BASIC_TYPES(X, ...) RS_SIGNED_WORDS(X, __VA_ARGS__) RS_UNSIGNED_WORDS(X, __VA_ARGS__)
#define RS_AMO_TYPES(X, ...) \
  RS_AMO_BASIC_TYPES(X, __VA_ARGS__) RS_FIXED_SIGNED_WORDS(X, __VA_ARGS__) RS_FIXED_UNSIGNED_WORDS(X, __VA_ARGS__) \
  X(size, size_t, __VA_ARGS__) X(ptrdiff, ptrdiff_t, __VA_ARGS__)
#define RS_EXTENDED_AMO_BASIC_TYPES(X, ...) RS_AMO_BASIC_TYPES(X, __VA_ARGS__) RS_REAL_TYPES(X, __VA_ARGS__)
#define RS_EXTENDED_AMO_TYPES(X, ...) RS_AMO_TYPES(X, __VA_ARGS__) RS_REAL_TYPES(X, __VA_ARGS__)
#define RS_BITWISE_AMO_BASIC_TYPES(X, ...) RS_UNSIGNED_WORDS(X, __VA_ARGS__) RS_FIXED_SIGNED_WORDS(X, __VA_ARGS__)
#define RS_BITWISE_AMO_TYPES(X, ...) RS_BITWISE_AMO_BASIC_TYPES(X, __VA_ARGS__) RS_FIXED_UNSIGNED_WORDS(X, __VA_ARGS__)

#define RS_INTEGER_TYPES(X, ...) \
  RS_SIGNED_SHORTS(X, __VA_ARGS__) RS_UNSIGNED_SHORTS(X, __VA_ARGS__) RS_FIXED_SIGNED_SHORTS(X, __VA_ARGS__) \
  RS_FIXED_UNSIGNED_SHORTS(X, __VA_ARGS__) RS_AMO_TYPES(X, __VA_ARGS__)
#define RS_RMA_BASIC_TYPES(X, ...) \
  RS_SIGNED_SHORTS(X, __VA_ARGS__) RS_UNSIGNED_SHORTS(X, __VA_ARGS__) RS_EXTENDED_AMO_BASIC_TYPES(X, __VA_ARGS__) \
  X(longdouble, long double, __VA_ARGS__)
#define RS_RMA_TYPES(X, ...) \
  RS_INTEGER_TYPES(X, __VA_ARGS__) RS_REAL_TYPES(X, __VA_ARGS__) X(longdouble, long double, __VA_ARGS__)

/* Waits and tests. The standard keeps the two old types only for the scalar calls, but programs use them in all. */
#define RS_OLD_SYNC_TYPES(X, ...) X(short, short, __VA_ARGS__) X(ushort, unsigned short, __VA_ARGS__)
#define RS_SYNC_BASIC_TYPES(X, ...) RS_AMO_BASIC_TYPES(X, __VA_ARGS__) RS_OLD_SYNC_TYPES(X, __VA_ARGS__)
#define RS_SYNC_TYPES(X, ...) RS_AMO_TYPES(X, __VA_ARGS__) RS_OLD_SYNC_TYPES(X, __VA_ARGS__)

/* Minimum and maximum take the RMA types. */
#define RS_BITWISE_REDUCE_BASIC_TYPES(X, ...) \
  RS_UNSIGNED_SHORTS(X, __VA_ARGS__) RS_FIXED_SIGNED_SHORTS(X, __VA_ARGS__) RS_BITWISE_AMO_BASIC_TYPES(X, __VA_ARGS__)
#define RS_BITWISE_REDUCE_TYPES(X, ...) \
  RS_BITWISE_REDUCE_BASIC_TYPES(X, __VA_ARGS__) RS_FIXED_UNSIGNED_SHORTS(X, __VA_ARGS__) \
  RS_FIXED_UNSIGNED_WORDS(X, __VA_ARGS__) X(size, size_t, __VA_ARGS__)
#define RS_ARITHMETIC_BASIC_TYPES(X, ...) RS_RMA_BASIC_TYPES(X, __VA_ARGS__) RS_COMPLEX_TYPES(X, __VA_ARGS__)
#define RS_ARITHMETIC_TYPES(X, ...) RS_RMA_TYPES(X, __VA_ARGS__) RS_COMPLEX_TYPES(X, __VA_ARGS__)

/* The sets of the deprecated calls. Old atomics take the sets of the new ones, as programs expect. */
#define RS_OLD_INTEGER_TYPES(X, ...) X(short, short, __VA_ARGS__) RS_SIGNED_WORDS(X, __VA_ARGS__)
#define RS_OLD_ORDERED_TYPES(X, ...) \
  RS_OLD_INTEGER_TYPES(X, __VA_ARGS__) RS_REAL_TYPES(X, __VA_ARGS__) X(longdouble, long double, __VA_ARGS__)
#define RS_OLD_ARITHMETIC_TYPES(X, ...) RS_OLD_ORDERED_TYPES(X, __VA_ARGS__) RS_COMPLEX_TYPES(X, __VA_ARGS__)

/* X(bits, bytes, ...) for the calls named by their element's size. */
#define RS_ELEMENT_SIZES(X, ...) \
  X(8, 1, __VA_ARGS__) X(16, 2, __VA_ARGS__) X(32, 4, __VA_ARGS__) X(64, 8, __VA_ARGS__) X(128, 16, __VA_ARGS__)
#define RS_OLD_ELEMENT_SIZES(X, ...) X(32, 4, __VA_ARGS__) X(64, 8, __VA_ARGS__)

/* X(name, type, suffix, operator, ...) for each reduction, given the sets that its three kinds of operator take. */
#define RS_REDUCTIONS_OF(BITWISE, ORDERED, ARITHMETIC, X, ...) \
  BITWISE(X, _and, RS_OP_AND, __VA_ARGS__) BITWISE(X, _or, RS_OP_OR, __VA_ARGS__) \
  BITWISE(X, _xor, RS_OP_XOR, __VA_ARGS__) ORDERED(X, _min, RS_OP_MIN, __VA_ARGS__) \
  ORDERED(X, _max, RS_OP_MAX, __VA_ARGS__) ARITHMETIC(X, _sum, RS_OP_SUM, __VA_ARGS__) \
  ARITHMETIC(X, _prod, RS_OP_PROD, __VA_ARGS__)
#define RS_REDUCTIONS(X, ...) RS_REDUCTIONS_OF(RS_BITWISE_REDUCE_TYPES, RS_RMA_TYPES, RS_ARITHMETIC_TYPES, X, __VA_ARGS__)
#define RS_OLD_REDUCTIONS(X, ...) \
  RS_REDUCTIONS_OF(RS_OLD_INTEGER_TYPES, RS_OLD_ORDERED_TYPES, RS_OLD_ARITHMETIC_TYPES, X, __VA_ARGS__)
/* clang-format on */

/* Removes the parentheses around a list of parameters or arguments. */
#define RS_UNWRAP(...) __VA_ARGS__

#endif
