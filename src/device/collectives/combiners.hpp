// The arithmetic of reductions in kernels. A combiner starts a sum from 16 bytes, adds to it, and finishes it.
#ifndef ROC_SHMEM_DEVICE_COMBINERS_HPP
#define ROC_SHMEM_DEVICE_COMBINERS_HPP

#include <roc_shmem/device/core/copy.hpp>

namespace rocshmem::detail::device {
namespace {

template <rs_operator op, class T>
RS_LEAF T combine_two(T a, T b) {
  if constexpr (op == RS_OP_MIN)
    return b < a ? b : a;
  else if constexpr (op == RS_OP_MAX)
    return b > a ? b : a;
  else if constexpr (std::is_integral<T>::value) {
    // Unsigned, where overflow wraps.
    const Word<(sizeof(T) < 4 ? 4 : sizeof(T))> x = (Word<sizeof(T)>)a, y = (Word<sizeof(T)>)b;
    return (T)(op == RS_OP_SUM    ? x + y
               : op == RS_OP_PROD ? x * y
               : op == RS_OP_AND  ? x & y
               : op == RS_OP_OR   ? x | y
                                  : x ^ y);
  } else
    return op == RS_OP_PROD ? a * b : a + b;
}

// The bits of a type's infinity; zero if it has none.
template <class T>
constexpr uint64_t infinity_of = type_of<T> == RS_HALF       ? 0x7c00
                                 : type_of<T> == RS_BFLOAT16 ? 0x7f80
                                 : type_of<T> == RS_FLOAT    ? 0x7f800000
                                 : type_of<T> == RS_DOUBLE   ? 0x7ff0000000000000
                                                             : 0;

// By their bits, for the same reason as in `extreme`.
template <class T, class Bits>
RS_DEVICE bool is_finite(Bits bits) {
  return (bits & infinity_of<T>) != infinity_of<T>;
}
template <class T>
RS_DEVICE bool are_finite(Vector v) {
  const auto in_word = [](uint32_t word) {
    if constexpr (sizeof(T) == 2) return is_finite<T>(word) && is_finite<T>(word >> 16);
    return is_finite<T>((uint64_t)word << (sizeof(T) == 8 ? 32 : 0));
  };
  return in_word(v.y) && in_word(v.w) && (sizeof(T) == 8 || (in_word(v.x) && in_word(v.z)));
}

// Keeps the compiler from starting on the next element before this one is done, which would cost some 30 registers.
RS_DEVICE uint32_t settled(uint32_t bits) { return arch::fresh(bits); }
RS_DEVICE uint64_t settled(uint64_t bits) {
  return (uint64_t)arch::fresh((uint32_t)(bits >> 32)) << 32 | arch::fresh((uint32_t)bits);
}

// IEEE 754's minimum and maximum: a NaN wins, and -0 is below +0. Any NaN gives the same one, so that no bit of the
// result depends on the order of the operands. They stay integers, since -ffast-math lets a compiler assume that no
// floating-point value is a NaN or has a signed zero. A narrow type takes the high end of `Bits`.
template <rs_operator op, class T, class Bits>
RS_DEVICE Bits extreme(Bits a, Bits b) {
  using Signed = std::make_signed_t<Bits>;
  constexpr Bits infinity = (Bits)infinity_of<T> << 8 * (sizeof(Bits) - sizeof(T)), magnitude = ~Bits{0} >> 1;
  a = settled(a), b = settled(b);
  // Two negative numbers are in the opposite order to their bits.
  const Bits ordered = settled((((Signed)a < (Signed)b) != ((Signed)(a & b) < 0)) == (op == RS_OP_MAX) ? b : a);
  // One step at a time, so that each reuses the registers of the last. The NaN takes one only when it is chosen.
  a = settled(a & magnitude), b = settled(b & magnitude);
  const Bits larger = settled(a > b ? a : b);
  return settled(larger > infinity ? settled(infinity | infinity >> 1) : ordered);
}

template <rs_operator op, class T>
constexpr bool is_real_extreme = (op == RS_OP_MIN || op == RS_OP_MAX) && infinity_of<T> != 0;

// The pairs of narrow elements in two words. As an array, each byte would take a register and can crash clang 19, and
// clang 15 would keep 16-bit floats in scratch.
template <rs_operator op, class T>
RS_DEVICE uint32_t combine_packed(uint32_t a, uint32_t b) {
  if constexpr (op == RS_OP_AND || op == RS_OP_OR || op == RS_OP_XOR) return combine_two<op>(a, b);
  if constexpr (is_real_extreme<op, T>) {
    a = settled(a), b = settled(b);
    const uint32_t low = extreme<op, T>(a << 16, b << 16) >> 16;
    return settled(low | extreme<op, T>(a & 0xffff0000, b & 0xffff0000));
  }
  uint32_t result = 0;
  if constexpr (std::is_integral<T>::value) {
    RS_UNROLL(4)
    for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(T))
      result |= (uint32_t)bits_of(combine_two<op>((T)(a >> shift), (T)(b >> shift))) << shift;
  }
  return result;
}

template <class T>
struct Parts {
  T at[sizeof(Vector) / sizeof(T)];
};

// Whether the sum is kept in single precision.
template <rs_operator op, class T>
constexpr bool is_widened = (type_of<T> == RS_HALF || type_of<T> == RS_BFLOAT16) && !is_real_extreme<op, T>;

template <rs_operator op, class T, bool = is_widened<op, T>>
struct Combiner {
  using Sum = Vector;

  static RS_DEVICE Sum start(Vector value) { return value; }
  // Only the first `bytes` count.
  template <unsigned bytes = sizeof(Vector)>
  static RS_DEVICE Sum add(Sum sum, Vector value) {
    constexpr bool is_narrow = sizeof(T) < sizeof(uint32_t);
    using Part =
        std::conditional_t<is_narrow, uint32_t, std::conditional_t<is_real_extreme<op, T>, Word<sizeof(T)>, T>>;
    Parts<Part> a = bit_cast<Parts<Part>>(sum);
    const Parts<Part> b = bit_cast<Parts<Part>>(value);
    RS_UNROLL(4)
    for (unsigned i = 0; i * sizeof(Part) < bytes; i++) {
      if constexpr (is_narrow)
        a.at[i] = combine_packed<op, T>(a.at[i], b.at[i]);
      else if constexpr (is_real_extreme<op, T>)
        a.at[i] = extreme<op, T>(a.at[i], b.at[i]);
      else
        a.at[i] = combine_two<op>(a.at[i], b.at[i]);
    }
    return bit_cast<Vector>(a);
  }
  // Only an average heeds the divisor.
  static RS_DEVICE Vector finish(Sum sum, [[maybe_unused]] float divisor) {
    if constexpr (op == RS_OP_AVG) {
      if (divisor == 1) return sum;
      Parts<T> parts = bit_cast<Parts<T>>(sum);
      RS_UNROLL(4)
      for (unsigned i = 0; i < sizeof(Vector) / sizeof(T); i++)
        parts.at[i] = bit_cast<T>(settled(bits_of(parts.at[i] / (T)divisor)));
      return bit_cast<Vector>(parts);
    }
    return sum;
  }
};

template <class T>
RS_LEAF float widen(uint32_t bits) {
  if constexpr (type_of<T> == RS_BFLOAT16)
    return bit_cast<float>(bits << 16);
  else
    return arch::from_half((uint16_t)bits);
}

// To nearest, ties to even.
template <class T>
RS_LEAF uint32_t narrow(float value) {
  if constexpr (type_of<T> == RS_BFLOAT16) {
    const uint32_t bits = bits_of(value);
    return (bits << 1 > 0xff000000u ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  } else {
    return arch::to_half(value);
  }
}

template <rs_operator op, class T>
struct Combiner<op, T, true> {
  using Wide = Combiner<op, float>;
  // The even elements, and the odd.
  struct Sum {
    Vector low, high;
  };

  static RS_DEVICE Vector half_of(Vector value, unsigned shift) {
    return Vector{bits_of(widen<T>(value.x >> shift)), bits_of(widen<T>(value.y >> shift)),
                  bits_of(widen<T>(value.z >> shift)), bits_of(widen<T>(value.w >> shift))};
  }
  static RS_DEVICE uint32_t pair_of(uint32_t low, uint32_t high) {
    return settled(narrow<T>(bit_cast<float>(low)) | narrow<T>(bit_cast<float>(high)) << 16);
  }

  static RS_DEVICE Sum start(Vector value) { return {half_of(value, 0), half_of(value, 16)}; }
  template <unsigned = sizeof(Vector)>
  static RS_DEVICE Sum add(Sum sum, Vector value) {
    return {Wide::add(sum.low, half_of(value, 0)), Wide::add(sum.high, half_of(value, 16))};
  }
  static RS_DEVICE Vector finish(Sum sum, float divisor) {
    const Vector low = Wide::finish(sum.low, divisor), high = Wide::finish(sum.high, divisor);
    return Vector{pair_of(low.x, high.x), pair_of(low.y, high.y), pair_of(low.z, high.z), pair_of(low.w, high.w)};
  }
};

template <class T>
struct TypeTag {
  using Type = T;
};

// What a collective is given to compute with. This one is fixed by the call's name; the library's own kernels have one
// that chooses at run time, outside the loops.
template <rs_operator op, class T>
struct Arithmetic {
  RS_DEVICE bool widens() const { return is_widened<op, T>; }
  RS_DEVICE bool divides() const { return op == RS_OP_AVG; }

  // Calls `use` with the combiner of the elements, or of their single-precision form.
  template <class Use>
  RS_DEVICE void with_combiner(bool is_wide, Use use) const {
    if constexpr (is_widened<op, T>)
      if (is_wide) return use(Combiner<op, float>());
    use(Combiner<op, T>());
  }
  // Calls `use` with the elements' type, if they are widened or divided.
  template <class Use>
  RS_DEVICE void with_real_type([[maybe_unused]] Use use) const {
    if constexpr (is_widened<op, T> || op == RS_OP_AVG) use(TypeTag<T>());
  }
};

// For collectives that only move data.
using Merge = Arithmetic<RS_OP_OR, uint8_t>;

}  // namespace
}  // namespace rocshmem::detail::device

#endif
