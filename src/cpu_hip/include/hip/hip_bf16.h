/* The newer of HIP's two bfloat16 types. */
#ifndef HIP_CPU_BF16_H
#define HIP_CPU_BF16_H

#include "hip_cpu_float16.h"

struct __hip_bfloat16 : hip_cpu::float16_operators<__hip_bfloat16> {
  __hip_bfloat16() = default;
  template <class T, hip_cpu::if_number<T> = 0>
  constexpr __hip_bfloat16(T value) : __x(hip_cpu::float16_format<7>::encode(static_cast<double>(value))) {}
  operator float() const { return hip_cpu::float16_format<7>::decode(__x); }

  uint16_t __x;
};

inline __hip_bfloat16 __float2bfloat16(float value) { return value; }
inline __hip_bfloat16 __double2bfloat16(double value) { return value; }
inline float __bfloat162float(__hip_bfloat16 value) { return value; }
inline unsigned short __bfloat16_as_ushort(__hip_bfloat16 value) { return value.__x; }
inline __hip_bfloat16 __ushort_as_bfloat16(unsigned short bits) { return __builtin_bit_cast(__hip_bfloat16, bits); }

#endif
