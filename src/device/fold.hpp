// The arithmetic of reductions in kernels. A combiner has an element size, and combines 16 bytes at a time.
#ifndef ROC_SHMEM_DEVICE_FOLD_HPP
#define ROC_SHMEM_DEVICE_FOLD_HPP

#include <roc_shmem/device/copy.hpp>

namespace rocshmem::detail::device {
namespace {

template <rs_operator op, class T>
RS_LEAF T combine_two(T a, T b) {
  if constexpr (type_of<T> == RS_HALF || type_of<T> == RS_BFLOAT16)
    return T(combine_two<op>((float)a, (float)b));
  else if constexpr (op == RS_OP_MIN)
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
    return op == RS_OP_SUM ? a + b : a * b;
}

// The pairs of narrow elements in two words. As an array, each byte would take a register and can crash clang 19, and
// clang 15 would keep 16-bit floats in scratch.
template <rs_operator op, class T>
RS_DEVICE uint32_t combine_packed(uint32_t a, uint32_t b) {
  if constexpr (op == RS_OP_AND || op == RS_OP_OR || op == RS_OP_XOR) return combine_two<op>(a, b);
  using Bits = Word<sizeof(T)>;
  uint32_t result = 0;
  RS_UNROLL(4)
  for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(T))
    result |= (uint32_t)bits_of(combine_two<op>(bit_cast<T>((Bits)(a >> shift)), bit_cast<T>((Bits)(b >> shift))))
              << shift;
  return result;
}

template <rs_operator op, class T>
struct Combiner {
  RS_DEVICE unsigned size() const { return sizeof(T); }
  RS_DEVICE Vector operator()(Vector left, Vector right) const {
    constexpr bool is_narrow = sizeof(T) < sizeof(uint32_t);
    using Part = std::conditional_t<is_narrow, uint32_t, T>;
    struct Parts {
      Part at[sizeof(Vector) / sizeof(Part)];
    };
    Parts a = bit_cast<Parts>(left);
    const Parts b = bit_cast<Parts>(right);
    RS_UNROLL(4)
    for (unsigned i = 0; i < sizeof(Vector) / sizeof(Part); i++) {
      if constexpr (is_narrow)
        a.at[i] = combine_packed<op, T>(a.at[i], b.at[i]);
      else
        a.at[i] = combine_two<op>(a.at[i], b.at[i]);
    }
    return bit_cast<Vector>(a);
  }
};

// One element of at most eight bytes, as the start of a vector.
RS_DEVICE Vector read_element(const char *address, unsigned size) {
  const uint64_t bits = size == 1   ? arch::read<uint8_t>(address)
                        : size == 2 ? arch::read<uint16_t>(address)
                        : size == 4 ? arch::read<uint32_t>(address)
                                    : arch::read<uint64_t>(address);
  return Vector{(uint32_t)bits, (uint32_t)(bits >> 32), 0, 0};
}

RS_DEVICE void write_element(char *address, unsigned size, Vector value) {
  if (size == 1) arch::write(address, (uint8_t)value.x);
  if (size == 2) arch::write(address, (uint16_t)value.x);
  if (size == 4) arch::write(address, (uint32_t)value.x);
  if (size == 8) arch::write(address, (uint64_t)value.y << 32 | value.x);
}

// Combines input(0) to input(inputs - 1) in order, and writes the result to each output(i), which may be an input.
// It does not synchronize.
template <class Group, class Combine, class Output, class Input>
RS_DEVICE void fold(const Combine &combine, int outputs, Output output, int inputs, Input input, size_t bytes) {
  const size_t whole = bytes / sizeof(Vector) * sizeof(Vector);
  RS_UNROLL(1)
  for (size_t offset = Group::rank() * sizeof(Vector); offset < whole; offset += Group::size() * sizeof(Vector)) {
    Vector sum = arch::read<Vector>(input(0) + offset);
    int i = 1;
    // Three loads in flight, since each may cross a link.
    RS_UNROLL(1)
    for (; i + 3 <= inputs; i += 3) {
      const Vector a = arch::read<Vector>(input(i) + offset), b = arch::read<Vector>(input(i + 1) + offset),
                   c = arch::read<Vector>(input(i + 2) + offset);
      sum = combine(combine(combine(sum, a), b), c);
    }
    RS_UNROLL(1)
    for (; i < inputs; i++) sum = combine(sum, arch::read<Vector>(input(i) + offset));
    RS_UNROLL(1)
    for (i = 0; i < outputs; i++) arch::write(output(i) + offset, sum);
  }
  const unsigned size = combine.size();
  RS_UNROLL(1)
  for (size_t offset = whole + Group::rank() * size; offset < bytes; offset += Group::size() * size) {
    Vector sum = read_element(input(0) + offset, size);
    RS_UNROLL(1)
    for (int i = 1; i < inputs; i++) sum = combine(sum, read_element(input(i) + offset, size));
    RS_UNROLL(1)
    for (int i = 0; i < outputs; i++) write_element(output(i) + offset, size, sum);
  }
}

template <class Group, class Combine>
RS_DEVICE void fold_two(const Combine &combine, char *output, const char *left, const char *right, size_t bytes) {
  fold<Group>(
      combine, 1, [&](int) { return output; }, 2, [&](int i) { return i ? right : left; }, bytes);
}

template <class Group>
RS_DEVICE void clear(char *dest, size_t bytes) {
  for (size_t i = Group::rank(); i < bytes; i += Group::size()) dest[i] = 0;
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
