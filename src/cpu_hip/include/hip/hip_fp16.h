/* IEEE half precision. */
#ifndef HIP_CPU_FP16_H
#define HIP_CPU_FP16_H

#include "hip_cpu_float16.h"

struct __half : hip_cpu::float16_operators<__half> {
  __half() = default;
  template <class T, hip_cpu::if_number<T> = 0>
  constexpr __half(T value) : __x(hip_cpu::float16_format<10>::encode(static_cast<double>(value))) {}
  operator float() const { return hip_cpu::float16_format<10>::decode(__x); }

  uint16_t __x;
};
using half = __half;

inline __half __float2half(float value) { return value; }
inline __half __float2half_rn(float value) { return value; }
inline __half __int2half_rn(int value) { return value; }
inline float __half2float(__half value) { return value; }
inline unsigned short __half_as_ushort(__half value) { return value.__x; }
inline short __half_as_short(__half value) { return __builtin_bit_cast(short, value); }
inline __half __ushort_as_half(unsigned short bits) { return __builtin_bit_cast(__half, bits); }
inline __half __short_as_half(short bits) { return __builtin_bit_cast(__half, bits); }

#endif
