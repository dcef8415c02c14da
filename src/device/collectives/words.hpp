// The 8-byte words of a buffer, each of which one thread sends as two packets and folds in its registers.
#ifndef ROC_SHMEM_DEVICE_WORDS_HPP
#define ROC_SHMEM_DEVICE_WORDS_HPP

#include <roc_shmem/device/collectives/fold.hpp>
#include <roc_shmem/device/collectives/packing.hpp>

namespace rocshmem::detail::device {
namespace {

// As much of a word as there is room for, which may be less than none.
RS_DEVICE uint64_t read_word(const char *source, int room) {
  if (__builtin_expect(room >= word_bytes, true)) return arch::read<uint64_t>(source);
  if (room == 4) return arch::read<uint32_t>(source);
  uint64_t word = 0;
  RS_UNROLL(1)
  while (room-- > 0) word = word << 8 | arch::read<uint8_t>(source + room);
  return word;
}

RS_DEVICE void write_word(char *dest, uint64_t word, int room) {
  if (__builtin_expect(room >= word_bytes, true)) return arch::write(dest, word);
  if (room == 4) return arch::write(dest, (uint32_t)word);
  RS_UNROLL(1)
  for (int i = 0; i < room; i++, word >>= 8) arch::write(dest + i, (uint8_t)word);
}

// A word from or for each member of a clique. Every index is a constant, which keeps them in registers.
struct Words {
  int count;
  uint64_t of[RS_MOST_IN_CLIQUE] = {};

  template <class Visit>
  RS_DEVICE void for_each(Visit visit) const {
    RS_UNROLL(8)
    for (int member = 0; member < RS_MOST_IN_CLIQUE; member++) {
      // A clique has at least two members, so those need no test.
      if (member >= 2 && member >= count) break;
      visit(member);
    }
  }

  RS_DEVICE uint64_t pick(int wanted) const {
    uint64_t word = 0;
    for_each([&](int member) RS_INLINED { word |= member == wanted ? of[member] : 0; });
    return word;
  }

  // In rank order, as `fold` does.
  template <rs_operator op, class T>
  RS_DEVICE uint64_t fold(Combiner<op, T>, float divisor) const {
    using Combine = Combiner<op, T>;
    // Settled, or a kernel with many combiners would unpack every operand for all of them ahead of its choice.
    const auto operand = [&](int member) RS_INLINED {
      return Vector{settled((uint32_t)of[member]), settled((uint32_t)(of[member] >> 32)), 0, 0};
    };
    typename Combine::Sum sum = Combine::start(operand(0));
    for_each([&](int member) RS_INLINED {
      if (member) sum = Combine::template add<word_bytes>(sum, operand(member));
    });
    const Vector result = Combine::finish(sum, divisor);
    const uint64_t word = (uint64_t)result.y << 32 | result.x;
    if constexpr (may_overflow<op, T>)
      if (divisor != 1 && __builtin_expect(!are_finite<T>(Vector{result.x, result.y, 0, 0}), false))
        return mend_averages<T>(
            word, count, [&](int member) RS_INLINED { return pick(member); }, divisor);
    return word;
  }
};

}  // namespace
}  // namespace rocshmem::detail::device

#endif
