// The API's type lists, with the one bfloat16 type that every release of HIP has.
#ifndef TESTS_DEVICE_TYPES_HPP
#define TESTS_DEVICE_TYPES_HPP

#include "device/calls/harness/harness.hpp"

// These need the runtime's header first.
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

#define SMALL_FLOAT_TYPES(X, ...) X(half, __half, __VA_ARGS__) X(bfloat16, hip_bfloat16, __VA_ARGS__)
#define ORDERED_TYPES(X, ...) RS_RMA_TYPES(X, __VA_ARGS__) SMALL_FLOAT_TYPES(X, __VA_ARGS__)
#define ARITHMETIC_TYPES(X, ...) ORDERED_TYPES(X, __VA_ARGS__) RS_ARCH_COMPLEX_TYPES(X, __VA_ARGS__)

// An x87 long double has ten bytes of value; the rest is padding.
template <class T>
constexpr size_t significant_bytes = std::is_same_v<T, long double> &&__LDBL_MANT_DIG__ == 64 ? 10 : sizeof(T);

#endif
