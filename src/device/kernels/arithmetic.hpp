// What the library's kernels compute with. A kernel's template argument must have a name outside its file.
#ifndef RS_KERNELS_ARITHMETIC_HPP
#define RS_KERNELS_ARITHMETIC_HPP

#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <roc_shmem/types.h>

#include <roc_shmem/device/collectives/combiners.hpp>

namespace rs_kernels {

using namespace rocshmem::detail;
using namespace rocshmem::detail::device;

template <rs_operator op, class T>
struct FixedArithmetic : Arithmetic<op, T> {};
using Moving = FixedArithmetic<RS_OP_OR, uint8_t>;
template <class T>
using Summing = FixedArithmetic<RS_OP_SUM, T>;

// Models sum these types, so each has kernels of its own. Returns `use(Summing<T>())`, or for any other type `other()`.
template <class Use, class Other>
hipError_t with_model_type(rs_type type, Use use, Other other) {
  if (type == RS_FLOAT) return use(Summing<float>());
  if (type == RS_HALF) return use(Summing<__half>());
  return type == RS_BFLOAT16 ? use(Summing<hip_bfloat16>()) : other();
}

// As Arithmetic, but chosen at run time: one kernel holds an inner loop for each combiner. A kernel for each would
// repeat all the rest some fifty times.
template <bool only_sums>
struct AnyArithmetic {
  rs_type type;
  int op;

  RS_DEVICE bool orders() const { return !only_sums && (op == RS_OP_MIN || op == RS_OP_MAX); }
  RS_DEVICE bool widens() const { return (type == RS_HALF || type == RS_BFLOAT16) && !orders(); }
  RS_DEVICE bool divides() const { return op == RS_OP_AVG; }

  // A real sum is an average whose divisor is one. Only order depends on an integer's sign.
  template <class T, class Use>
  RS_DEVICE void with_operator(Use use) const {
    using Unsigned = std::conditional_t<std::is_integral<T>::value, Word<sizeof(T)>, T>;
    if constexpr (!only_sums) {
      if constexpr (type_of<T> != RS_COMPLEX_FLOAT && type_of<T> != RS_COMPLEX_DOUBLE) {
        const bool is_signed = !std::is_integral<T>::value || type == type_of<T>;
        if (op == RS_OP_MIN && is_signed) return use(Combiner<RS_OP_MIN, T>());
        if (op == RS_OP_MAX && is_signed) return use(Combiner<RS_OP_MAX, T>());
      }
      if constexpr (std::is_integral<T>::value) {
        if (op == RS_OP_MIN) return use(Combiner<RS_OP_MIN, Unsigned>());
        if (op == RS_OP_MAX) return use(Combiner<RS_OP_MAX, Unsigned>());
      }
      if (op == RS_OP_PROD) return use(Combiner<RS_OP_PROD, Unsigned>());
    }
    use(Combiner < infinity_of<T> && !only_sums ? RS_OP_AVG : RS_OP_SUM, Unsigned > ());
  }

  template <class Use>
  RS_DEVICE void with_combiner(bool is_wide, Use use) const {
    if constexpr (!only_sums) {
      if (op == RS_OP_AND) return use(Combiner<RS_OP_AND, uint32_t>());
      if (op == RS_OP_OR) return use(Combiner<RS_OP_OR, uint32_t>());
      if (op == RS_OP_XOR) return use(Combiner<RS_OP_XOR, uint32_t>());
    }
#define RS_COMPLEX_CASE(name, T, ...) \
  case type_of<T>: return with_operator<T>(use);
    switch (is_wide ? RS_FLOAT : type) {
      RS_ARCH_COMPLEX_TYPES(RS_COMPLEX_CASE, )
      case RS_FLOAT: return with_operator<float>(use);
      case RS_DOUBLE: return with_operator<double>(use);
      case RS_HALF: return with_operator<__half>(use);
      case RS_BFLOAT16: return with_operator<hip_bfloat16>(use);
      case RS_INT8:
      case RS_UINT8: return with_operator<int8_t>(use);
      case RS_INT16:
      case RS_UINT16: return with_operator<int16_t>(use);
      case RS_INT32:
      case RS_UINT32: return with_operator<int32_t>(use);
      default: return with_operator<int64_t>(use);
    }
  }

  template <class Use>
  RS_DEVICE void with_real_type(Use use) const {
    switch (type) {
      case RS_HALF: return use(TypeTag<__half>());
      case RS_BFLOAT16: return use(TypeTag<hip_bfloat16>());
      case RS_FLOAT: return use(TypeTag<float>());
      default: return use(TypeTag<double>());
    }
  }
};

}  // namespace rs_kernels

#endif
