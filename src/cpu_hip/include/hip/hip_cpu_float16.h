/* What the 16-bit floating-point types share. Host compilers do not all have such types, so these are in software. */
#ifndef HIP_CPU_FLOAT16_H
#define HIP_CPU_FLOAT16_H

#include <cstdint>
#include <type_traits>

#include "hip_runtime_api.h"

namespace hip_cpu {

/* An IEEE 754 format of a sign, `Fraction` bits of fraction, and the rest of 16 bits for the exponent. */
template <int Fraction>
struct float16_format {
  static constexpr int bias = (1 << (14 - Fraction)) - 1;
  static constexpr unsigned infinity = 0x7fffu >> Fraction << Fraction;

  /* Rounds to nearest, ties to even. Starting from double avoids rounding twice. */
  static constexpr uint16_t encode(double value) {
    const uint64_t bits = __builtin_bit_cast(uint64_t, value), one = 1;
    const unsigned sign = static_cast<unsigned>(bits >> 63) << 15;
    const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
    if (__builtin_isnan(value)) return static_cast<uint16_t>(sign | infinity | 1u << (Fraction - 1));
    if (exponent < -Fraction) return static_cast<uint16_t>(sign);

    const int dropped = 52 - Fraction + (exponent < 1 ? 1 - exponent : 0);
    const uint64_t significand = (bits & ((one << 52) - 1)) | one << 52;
    const uint64_t rounded = (significand + (one << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    /* The leading one, and any carry out of the rounding, add themselves to the exponent. */
    const uint64_t magnitude = rounded + (static_cast<uint64_t>(exponent < 1 ? 0 : exponent - 1) << Fraction);
    return static_cast<uint16_t>(sign | (magnitude < infinity ? magnitude : infinity));
  }

  static float decode(uint16_t bits) {
    const int exponent = (bits & 0x7fff) >> Fraction, fraction = bits & ((1 << Fraction) - 1);
    float magnitude = fraction ? __builtin_nanf("") : __builtin_inff();
    if ((bits & infinity) != infinity) {
      const int significand = exponent ? fraction | 1 << Fraction : fraction;
      magnitude = __builtin_ldexpf(static_cast<float>(significand), (exponent ? exponent : 1) - bias - Fraction);
    }
    return bits >> 15 ? -magnitude : magnitude;
  }
};

/* Arithmetic and comparisons for a type that converts to and from float. */
template <class T>
struct float16_operators {
  friend T operator+(T a) { return a; }
  friend T operator-(T a) { return T(-float(a)); }
  friend T operator+(T a, T b) { return T(float(a) + float(b)); }
  friend T operator-(T a, T b) { return T(float(a) - float(b)); }
  friend T operator*(T a, T b) { return T(float(a) * float(b)); }
  friend T operator/(T a, T b) { return T(float(a) / float(b)); }
  friend T &operator+=(T &a, T b) { return a = a + b; }
  friend T &operator-=(T &a, T b) { return a = a - b; }
  friend T &operator*=(T &a, T b) { return a = a * b; }
  friend T &operator/=(T &a, T b) { return a = a / b; }
  friend bool operator==(T a, T b) { return float(a) == float(b); }
  friend bool operator!=(T a, T b) { return float(a) != float(b); }
  friend bool operator<(T a, T b) { return float(a) < float(b); }
  friend bool operator>(T a, T b) { return float(a) > float(b); }
  friend bool operator<=(T a, T b) { return float(a) <= float(b); }
  friend bool operator>=(T a, T b) { return float(a) >= float(b); }

  friend T __hneg(T a) { return -a; }
  friend T __habs(T a) { return T(__builtin_fabsf(float(a))); }
  friend T __hadd(T a, T b) { return a + b; }
  friend T __hsub(T a, T b) { return a - b; }
  friend T __hmul(T a, T b) { return a * b; }
  friend T __hdiv(T a, T b) { return a / b; }
  friend T __hfma(T a, T b, T c) { return T(double(float(a)) * double(float(b)) + double(float(c))); }
  friend T __hmin(T a, T b) { return T(__builtin_fminf(float(a), float(b))); }
  friend T __hmax(T a, T b) { return T(__builtin_fmaxf(float(a), float(b))); }
  friend bool __heq(T a, T b) { return a == b; }
  friend bool __hne(T a, T b) { return a < b || a > b; }
  friend bool __hlt(T a, T b) { return a < b; }
  friend bool __hgt(T a, T b) { return a > b; }
  friend bool __hle(T a, T b) { return a <= b; }
  friend bool __hge(T a, T b) { return a >= b; }
  friend bool __hisnan(T a) { return __builtin_isnan(float(a)); }
};

template <class T>
using if_number = std::enable_if_t<std::is_arithmetic_v<T>, int>;

}  // namespace hip_cpu

#endif
