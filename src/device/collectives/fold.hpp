// The inner loops of reductions in kernels. None synchronizes.
#ifndef ROC_SHMEM_DEVICE_FOLD_HPP
#define ROC_SHMEM_DEVICE_FOLD_HPP

#include <roc_shmem/device/collectives/combiners.hpp>

namespace rocshmem::detail::device {
namespace {

// As much of the vector as there is room for.
RS_DEVICE void write_within(char *dest, Vector value, unsigned room) {
  if (__builtin_expect(room >= sizeof(Vector), true)) return arch::write(dest, value);
  RS_UNROLL(1)
  for (unsigned i = 0; i < room; i++) {
    arch::write(dest + i, (uint8_t)value.x);
    value =
        Vector{value.x >> 8 | value.y << 24, value.y >> 8 | value.z << 24, value.z >> 8 | value.w << 24, value.w >> 8};
  }
}

// Combines the vectors at `offset` of input(0) to input(inputs - 1) in order, and shows each partial sum to `visit`.
template <class Combine, class Input, class Visit>
RS_DEVICE typename Combine::Sum sum_at(unsigned offset, int inputs, Input input, Visit visit) {
  constexpr int depth = 4;
  typename Combine::Sum sum = {};
  RS_UNROLL(1)
  for (int first = 0; first < inputs; first += depth) {
    const char *sources[depth];
    Vector values[depth];
    RS_UNROLL(4)
    for (int i = 0; i < depth; i++) sources[i] = input(lesser(first + i, inputs - 1));
    RS_UNROLL(4)
    for (int i = 0; i < depth; i++) values[i] = arch::read<Vector>(sources[i] + offset);
    // Or each load would sink to its use, and wait for the one before.
    arch::hold(values[0], values[1], values[2], values[3]);
    RS_UNROLL(4)
    for (int i = 0; i < depth; i++) {
      if (first + i >= inputs) continue;
      sum = i || first ? Combine::add(sum, values[i]) : Combine::start(values[i]);
      visit(first + i, sum);
    }
  }
  return sum;
}

// Narrow elements are computed with in single precision.
template <class T>
using Wide = std::conditional_t<sizeof(T) == 2, float, T>;

// From the low end of the bits.
template <class T>
RS_DEVICE Wide<T> to_element(uint64_t bits) {
  if constexpr (sizeof(T) == 2)
    return widen<T>((uint16_t)bits);
  else
    return bit_cast<T>((Word<sizeof(T)>)bits);
}

template <class T>
RS_DEVICE Word<sizeof(T)> from_element(Wide<T> value) {
  if constexpr (sizeof(T) == 2)
    return (uint16_t)narrow<T>(value);
  else
    return bits_of(value);
}

// Hides a value from the compiler, which under -ffast-math might otherwise scale a sum in place of its terms.
template <class T>
RS_DEVICE T opaque(T value) {
  return bit_cast<T>(settled(bits_of(value)));
}

// No sum of halves is too large for single precision.
template <rs_operator op, class T>
constexpr bool may_overflow = op == RS_OP_AVG &&type_of<T> != RS_HALF;

// Of the averages in 8 bytes, computes those again, from scaled terms, whose sums have overflowed. input(i) has the
// same bytes of operand i.
template <class T, class Input>
RS_DEVICE uint64_t mend_averages(uint64_t averages, int inputs, Input input, float divisor) {
  constexpr Wide<T> scale = 0x1p-32;
  RS_UNROLL(1)
  for (unsigned shift = 0; shift < 64; shift += 8 * sizeof(T)) {
    Wide<T> sum = 0, scaled = 0;
    RS_UNROLL(1)
    for (int i = 0; i < inputs; i++) {
      const Wide<T> term = to_element<T>(input(i) >> shift);
      sum += term, scaled += opaque(term * scale);
    }
    if (is_finite<Wide<T>>(settled(bits_of(sum)))) continue;
    const Word<sizeof(T)> mended = from_element<T>(opaque(scaled / (Wide<T>)divisor) / scale);
    averages ^= (uint64_t)(Word<sizeof(T)>)(averages >> shift ^ mended) << shift;
  }
  return averages;
}

// Writes the sum of the inputs to each output(i), which may be an input. Inputs are read in whole vectors.
template <class Group, rs_operator op, class T, class Output, class Input>
RS_DEVICE void fold(Combiner<op, T>, int outputs, Output output, int inputs, Input input, unsigned bytes,
                    float divisor = 1) {
  using Combine = Combiner<op, T>;
  const unsigned width = sizeof(Vector), row = Group::size() * width;
  RS_UNROLL(1)
  for (unsigned offset = Group::rank() * width; offset < bytes; offset += row) {
    Vector sum = Combine::finish(sum_at<Combine>(offset, inputs, input, [](int, const auto &) {}), divisor);
    if constexpr (may_overflow<op, T>) {
      const unsigned mended_bytes = divisor != 1 && __builtin_expect(!are_finite<T>(sum), false) ? width : 0;
      RS_UNROLL(1)
      for (unsigned half = 0; half < mended_bytes; half += sizeof(uint64_t)) {
        const auto operand = [&](int i) RS_INLINED { return arch::read<uint64_t>(input(i) + offset + half); };
        const uint64_t mended = mend_averages<T>((uint64_t)sum.y << 32 | sum.x, inputs, operand, divisor);
        sum = Vector{sum.z, sum.w, (uint32_t)mended, (uint32_t)(mended >> 32)};
      }
    }
    RS_UNROLL(1)
    for (int i = 0; i < outputs; i++) write_within(output(i) + offset, sum, bytes - offset);
  }
}

// Writes the sum of the inputs up to i to output(i), unless that is null. Both are the library's own buffers.
template <class Group, class Combine, class Output, class Input>
RS_DEVICE void fold_prefixes(Combine, Output output, int inputs, Input input, unsigned bytes) {
  const unsigned width = sizeof(Vector), row = Group::size() * width;
  RS_UNROLL(1)
  for (unsigned offset = Group::rank() * width; offset < bytes; offset += row)
    sum_at<Combine>(offset, inputs, input, [&](int i, const typename Combine::Sum &sum) RS_INLINED {
      if (char *dest = output(i)) arch::write(arch::global(dest) + offset, Combine::finish(sum, 1));
    });
}

RS_DEVICE float power_of_two_from(int least) { return (float)(least > 1 ? 2u << (31 - __clz(least - 1)) : 1); }

// A sum that takes several folds is rounded only once, between these two.
template <class Group, class T>
RS_DEVICE void start_all(TypeTag<T>, char *wide, const char *source, unsigned count, float factor) {
  RS_UNROLL(1)
  for (unsigned i = Group::rank(); i < count; i += Group::size())
    arch::write(wide + sizeof(Wide<T>) * i,
                to_element<T>(arch::read<Word<sizeof(T)>>(source + sizeof(T) * i)) * (Wide<T>)factor);
}

template <class Group, class T>
RS_DEVICE void finish_all(TypeTag<T>, char *dest, const char *wide, unsigned count, float divisor) {
  RS_UNROLL(1)
  for (unsigned i = Group::rank(); i < count; i += Group::size()) {
    const Wide<T> sum = arch::read<Wide<T>>(wide + sizeof(Wide<T>) * i);
    arch::write(dest + sizeof(T) * i, from_element<T>(divisor == 1 ? sum : sum / (Wide<T>)divisor));
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
