/* The older of HIP's two bfloat16 types. */
#ifndef HIP_CPU_BFLOAT16_H
#define HIP_CPU_BFLOAT16_H

#include "hip_cpu_float16.h"

struct hip_bfloat16 : hip_cpu::float16_operators<hip_bfloat16> {
  hip_bfloat16() = default;
  explicit constexpr hip_bfloat16(float value) : data(hip_cpu::float16_format<7>::encode(value)) {}
  hip_bfloat16 &operator=(float value) { return *this = hip_bfloat16(value); }
  operator float() const { return hip_cpu::float16_format<7>::decode(data); }
  static constexpr hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }

  uint16_t data;
};

#endif
