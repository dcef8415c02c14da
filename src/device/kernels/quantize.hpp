// Quantizes bfloat16 to 8-bit floats. It takes no instruction of one GPU's, so either format can be made on any.
#ifndef RS_KERNELS_QUANTIZE_HPP
#define RS_KERNELS_QUANTIZE_HPP

#include <math.h>
#include <roc_shmem/experts.h>

#include "elements.hpp"

namespace rs_kernels {
namespace {

struct Fp8 {
  int format;

  RS_DEVICE bool is_fnuz() const { return format == ROC_SHMEM_EXPERTS_FP8_FNUZ; }
  RS_DEVICE float largest() const { return is_fnuz() ? 240 : 448; }

  // Rounds to the nearest, and a tie to the even one.
  RS_DEVICE uint32_t encode(float value) const {
    const uint32_t bias = is_fnuz() ? 8 : 7, sign = bit_cast<uint32_t>(value) >> 24 & 0x80;
    const float size = fminf(fabsf(value), largest());
    // Adding a power of two whose last place is worth the result's has the processor round.
    const uint32_t found = bit_cast<uint32_t>(size) >> 23, exponent = found > 128 - bias ? found : 128 - bias;
    const uint32_t carrier = (exponent + 20) << 23;
    const uint32_t code = bit_cast<uint32_t>(size + bit_cast<float>(carrier)) - carrier + (exponent + bias - 128) * 8;
    if (value != value) return is_fnuz() ? 0x80 : 0x7f;
    return is_fnuz() && !code ? 0 : code | sign;
  }
};

struct Quantized {
  Vector codes;
  float scale;
};

// Of 16 elements. Eight neighbouring lanes make the call together, and share the scale.
RS_DEVICE Quantized quantize(const char *address, Fp8 format, bool rounds_scale) {
  const Elements<hip_bfloat16> halves[] = {Elements<hip_bfloat16>(address),
                                           Elements<hip_bfloat16>(address + sizeof(Vector))};
  float most = 1e-4f;
  RS_UNROLL(16)
  for (unsigned i = 0; i < 16; i++) most = fmaxf(most, fabsf(halves[i / 8].at[i % 8]));
  RS_UNROLL(3)
  for (unsigned distance = 1; distance < 8; distance *= 2) most = fmaxf(most, arch::swap_among_eight(most, distance));
  float scale = most / format.largest();
  if (rounds_scale) scale = bit_cast<float>((bit_cast<uint32_t>(scale) + 0x7fffff) & 0x7f800000);
  const float factor = rounds_scale ? 1 / scale : format.largest() / most;
  uint32_t words[4] = {};
  RS_UNROLL(16)
  for (unsigned i = 0; i < 16; i++) words[i / 4] |= format.encode(halves[i / 8].at[i % 8] * factor) << i % 4 * 8;
  return {{words[0], words[1], words[2], words[3]}, scale};
}

}  // namespace
}  // namespace rs_kernels

#endif
