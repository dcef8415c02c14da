// The C++ types that the host's and the kernels' halves of the HIP API share.
#ifndef ROC_SHMEM_DEVICE_TYPES_HPP
#define ROC_SHMEM_DEVICE_TYPES_HPP

#include <roc_shmem/host.h>

#include <roc_shmem/arch/arch.hpp>
#include <type_traits>

#define RS_HOST inline
// A lambda that holds much code is not inlined unasked, and a real call would put its arguments on a stack.
#define RS_INLINED __attribute__((always_inline))

namespace rocshmem {

// It has no constructor, because programs declare it __shared__.
struct rocshmem_ctx {
  void *ctx_opaque;
  void *team_opaque;

  RS_BOTH rs_context_handle handle() const { return (rs_context_handle)ctx_opaque; }
  RS_BOTH rs_team_handle team() const { return (rs_team_handle)team_opaque; }
  RS_BOTH bool operator==(const rocshmem_ctx &other) const {
    return ctx_opaque == other.ctx_opaque && team_opaque == other.team_opaque;
  }
  RS_BOTH bool operator!=(const rocshmem_ctx &other) const { return !(*this == other); }
};

namespace detail {

using Context = rocshmem_ctx;
RS_BOTH Context default_context() { return {RS_CONTEXT_DEFAULT, RS_TEAM_WORLD}; }

// AMD's library makes contexts at init, for kernels to spread their traffic over. The default context does that here.
struct ContextArray {
  RS_BOTH Context operator[](ptrdiff_t) const { return default_context(); }
};

struct TeamConfig {
  int num_contexts;
};

struct ActiveSet {
  int start, log_stride, size;
  long *sync;
};
constexpr size_t min_work_elements = 1024;

// Once<D>::Known<T> is T, but only once D is known, and is never deduced. Its spelling has no comma, for macros' sake.
template <class D>
struct Once {
  template <class T>
  using Known = T;
};

template <class T>
inline constexpr size_t size_of = sizeof(T);
template <>
inline constexpr size_t size_of<void> = 1;

template <class T, bool = std::is_integral<T>::value>
inline constexpr rs_type type_of = RS_BYTES;
template <class T>
inline constexpr rs_type type_of<T, true> = RS_INTEGER_TYPE(T);
#define RS_TYPE_IS(name, T, code) \
  template <>                     \
  inline constexpr rs_type type_of<T, false> = code;
RS_TYPE_IS(, float, RS_FLOAT)
RS_TYPE_IS(, double, RS_DOUBLE)
RS_TYPE_IS(, long double, RS_LONG_DOUBLE)
RS_TYPE_IS(, float _Complex, RS_COMPLEX_FLOAT)
RS_TYPE_IS(, double _Complex, RS_COMPLEX_DOUBLE)
template <>
inline constexpr rs_type type_of<::__half, false> = RS_HALF;
RS_ARCH_BFLOAT16_TYPES(RS_TYPE_IS, RS_BFLOAT16)

// The unsigned integer of a size.
template <size_t size>
using Word =
    std::conditional_t<size == 1, uint8_t,
                       std::conditional_t<size == 2, uint16_t, std::conditional_t<size == 4, uint32_t, uint64_t>>>;

template <class T>
RS_BOTH T lesser(T a, T b) {
  return a < b ? a : b;
}

template <class To, class From>
RS_BOTH To bit_cast(const From &from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy((void *)&to, (const void *)&from, sizeof to);
  return to;
}
template <class T>
RS_BOTH Word<sizeof(T)> bits_of(const T &value) {
  return bit_cast<Word<sizeof(T)>>(value);
}

}  // namespace detail
}  // namespace rocshmem

#endif
