// Units: the 8 bytes of a buffer that one thread sends as two packets, and folds in its registers.
#ifndef ROC_SHMEM_DEVICE_UNITS_HPP
#define ROC_SHMEM_DEVICE_UNITS_HPP

#include <roc_shmem/device/collectives/fold.hpp>
#include <roc_shmem/device/collectives/packing.hpp>

namespace rocshmem::detail::device {
namespace {

// As much of a unit as there is room for, which may be less than none.
RS_DEVICE uint64_t read_unit(const char *source, int room) {
  if (__builtin_expect(room >= unit_bytes, true)) return arch::read<uint64_t>(source);
  if (room == 4) return arch::read<uint32_t>(source);
  uint64_t unit = 0;
  RS_UNROLL(1)
  while (room-- > 0) unit = unit << 8 | arch::read<uint8_t>(source + room);
  return unit;
}

RS_DEVICE void write_unit(char *dest, uint64_t unit, int room) {
  if (__builtin_expect(room >= unit_bytes, true)) return arch::write(dest, unit);
  if (room == 4) return arch::write(dest, (uint32_t)unit);
  RS_UNROLL(1)
  for (int i = 0; i < room; i++, unit >>= 8) arch::write(dest + i, (uint8_t)unit);
}

// A unit from or for each member of a clique. Every index is a constant, which keeps them in registers.
struct Units {
  int count;
  uint64_t of[RS_MOST_IN_CLIQUE] = {};

  template <class Visit>
  RS_DEVICE void for_each(Visit visit) const {
    RS_UNROLL(8)
    for (int member = 0; member < RS_MOST_IN_CLIQUE; member++) {
      if (member >= 2 && member >= count) break;
      visit(member);
    }
  }

  RS_DEVICE uint64_t pick(int wanted) const {
    uint64_t unit = 0;
    for_each([&](int member) RS_INLINED { unit |= member == wanted ? of[member] : 0; });
    return unit;
  }

  // In rank order, as `fold` does.
  template <rs_operator op, class T>
  RS_DEVICE uint64_t fold(Combiner<op, T>, float divisor) const {
    using Combine = Combiner<op, T>;
    const auto operand = [&](int member) RS_INLINED {
      return Vector{(uint32_t)of[member], (uint32_t)(of[member] >> 32), 0, 0};
    };
    typename Combine::Sum sum = Combine::start(operand(0));
    for_each([&](int member) RS_INLINED {
      if (member) sum = Combine::template add<unit_bytes>(sum, operand(member));
    });
    const Vector result = Combine::finish(sum, divisor);
    const uint64_t unit = (uint64_t)result.y << 32 | result.x;
    if constexpr (may_overflow<op, T>)
      if (divisor != 1 && __builtin_expect(!are_finite<T>(Vector{result.x, result.y, 0, 0}), false))
        return mend_averages<T>(
            unit, count, [&](int member) RS_INLINED { return pick(member); }, divisor);
    return unit;
  }
};

}  // namespace
}  // namespace rocshmem::detail::device

#endif
