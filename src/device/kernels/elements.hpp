// A vector of a model's numbers, for computing in single precision.
#ifndef RS_KERNELS_ELEMENTS_HPP
#define RS_KERNELS_ELEMENTS_HPP

#include <roc_shmem/device/collectives/fold.hpp>

#include "arithmetic.hpp"

namespace rs_kernels {
namespace {

template <class T>
struct Elements {
  static constexpr unsigned count = sizeof(Vector) / sizeof(T), in_dword = count / 4, bits = 8 * sizeof(T);
  float at[count];

  RS_DEVICE explicit Elements(const char *address) : Elements(arch::read<Vector>(arch::global(address))) {}
  RS_DEVICE explicit Elements(const Vector &vector) {
    const uint32_t words[] = {vector.x, vector.y, vector.z, vector.w};
    RS_UNROLL(8)
    for (unsigned i = 0; i < count; i++) at[i] = to_element<T>(words[i / in_dword] >> i % in_dword * bits);
  }

  RS_DEVICE void write(char *address) const {
    uint32_t words[4] = {};
    RS_UNROLL(8)
    for (unsigned i = 0; i < count; i++) words[i / in_dword] |= (uint32_t)from_element<T>(at[i]) << i % in_dword * bits;
    arch::write(arch::global(address), Vector{words[0], words[1], words[2], words[3]});
  }
};

}  // namespace
}  // namespace rs_kernels

#endif
