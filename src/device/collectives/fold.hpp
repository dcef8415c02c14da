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

template <class T>
RS_DEVICE Wide<T> read_element(const char *element) {
  if constexpr (sizeof(T) == 2)
    return widen<T>(arch::read<uint16_t>(element));
  else
    return arch::read<T>(element);
}

template <class T>
RS_DEVICE void write_element(char *element, Wide<T> value) {
  if constexpr (sizeof(T) == 2)
    arch::write(element, (uint16_t)narrow<T>(value));
  else
    arch::write(element, value);
}

// Hides a value from the compiler, which under -ffast-math might otherwise scale a sum in place of its terms.
template <class T>
RS_DEVICE T opaque(T value) {
  return bit_cast<T>(settled(bits_of(value)));
}

// Computes again, from scaled terms, each average in these bytes whose sum has overflowed.
template <class T, class Output, class Input>
RS_DEVICE void mend_averages(int outputs, Output output, int inputs, Input input, unsigned offset, unsigned end,
                             float divisor) {
  constexpr Wide<T> scale = 0x1p-32;
  RS_UNROLL(1)
  for (; offset < end; offset += sizeof(T)) {
    Wide<T> sum = 0, scaled = 0;
    RS_UNROLL(1)
    for (int i = 0; i < inputs; i++) {
      const Wide<T> term = read_element<T>(input(i) + offset);
      sum += term, scaled += opaque(term * scale);
    }
    if (is_finite<Wide<T>>(settled(bits_of(sum)))) continue;
    scaled = opaque(scaled / (Wide<T>)divisor) / scale;
    RS_UNROLL(1)
    for (int i = 0; i < outputs; i++) write_element<T>(output(i) + offset, scaled);
  }
}

// Writes the sum of the inputs to each output(i), which may be an input unless there is a divisor. Inputs are read in
// whole vectors, so they must be the library's own buffers.
template <class Group, rs_operator op, class T, class Output, class Input>
RS_DEVICE void fold(Combiner<op, T>, int outputs, Output output, int inputs, Input input, unsigned bytes,
                    float divisor = 1) {
  using Combine = Combiner<op, T>;
  const unsigned width = sizeof(Vector), row = Group::size() * width;
  RS_UNROLL(1)
  for (unsigned offset = Group::rank() * width; offset < bytes; offset += row) {
    const Vector sum = Combine::finish(sum_at<Combine>(offset, inputs, input, [](int, const auto &) {}), divisor);
    RS_UNROLL(1)
    for (int i = 0; i < outputs; i++) write_within(output(i) + offset, sum, bytes - offset);
    // No sum of halves is too large for single precision.
    if constexpr (op == RS_OP_AVG && type_of<T> != RS_HALF)
      if (divisor != 1 && __builtin_expect(!are_finite<T>(sum), false))
        mend_averages<T>(outputs, output, inputs, input, offset, lesser(offset + width, bytes), divisor);
  }
}

// Writes the sum of the inputs up to i to output(i), unless that is null. Both are the library's own buffers.
template <class Group, class Combine, class Output, class Input>
RS_DEVICE void fold_prefixes(Combine, Output output, int inputs, Input input, unsigned bytes) {
  const unsigned width = sizeof(Vector), row = Group::size() * width;
  RS_UNROLL(1)
  for (unsigned offset = Group::rank() * width; offset < bytes; offset += row)
    sum_at<Combine>(offset, inputs, input, [&](int i, const typename Combine::Sum &sum) RS_INLINED {
      if (char *dest = output(i)) arch::write(dest + offset, Combine::finish(sum, 1));
    });
}

RS_DEVICE float power_of_two_from(int least) { return (float)(least > 1 ? 2u << (31 - __clz(least - 1)) : 1); }

// A sum that takes several folds is rounded only once, between these two.
template <class Group, class T>
RS_DEVICE void start_all(TypeTag<T>, char *wide, const char *source, unsigned count, float factor) {
  RS_UNROLL(1)
  for (unsigned i = Group::rank(); i < count; i += Group::size())
    arch::write(wide + sizeof(Wide<T>) * i, read_element<T>(source + sizeof(T) * i) * (Wide<T>)factor);
}

template <class Group, class T>
RS_DEVICE void finish_all(TypeTag<T>, char *dest, const char *wide, unsigned count, float divisor) {
  RS_UNROLL(1)
  for (unsigned i = Group::rank(); i < count; i += Group::size()) {
    const Wide<T> sum = arch::read<Wide<T>>(wide + sizeof(Wide<T>) * i);
    write_element<T>(dest + sizeof(T) * i, divisor == 1 ? sum : sum / (Wide<T>)divisor);
  }
}

}  // namespace
}  // namespace rocshmem::detail::device

#endif
