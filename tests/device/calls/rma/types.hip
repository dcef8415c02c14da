// Transfers that count in elements. The host tries every type's name; kernels try every width.
#include "types.hpp"

namespace {

// A transfer of `blocks` blocks of `block` elements. A contiguous one is a single block.
struct Layout {
  ptrdiff_t dest_stride, source_stride;
  size_t block, blocks;
};
constexpr Layout single = {1, 1, 1, 1}, contiguous = {1, 1, 37, 1}, strided = {3, 2, 1, 41}, blocked = {7, 5, 3, 19};
constexpr size_t elements = 160;

// Caller i moves from its own part of `source` to its own part of `dest`, with the PE that is i + 1 ahead.
// Only the first `significant` bytes of an element are compared: a long double's padding need not survive a register.
template <class Perform>
void check_layout(size_t size, size_t significant, Layout layout, bool gets, int parts, Perform perform) {
  const size_t bytes = parts * elements * size;
  const auto contents = [&](int pe) {
    Bytes values = random_bytes(pe, bytes);
    // Makes each a normal number in any floating-point format, so that no load or store changes it.
    for (size_t i = 0; significant > 1 && i < bytes; i += size) {
      values[i + significant - 1] &= 0xbf;
      values[i + significant - 1] |= 0x10;
      if (significant == 10) values[i + 7] |= 0x80;
    }
    return values;
  };
  Region dest(bytes, Memory::heap), source(bytes, Memory::heap);
  source.write(contents(job.me).data());
  perform(dest.bytes(), source.bytes());

  Bytes expected(bytes, guard_byte);
  const Bytes actual = dest.read();
  std::vector<Bytes> sources;
  for (int pe = 0; pe < job.pes; pe++) sources.push_back(contents(pe));
  for (int part = 0; part < parts; part++) {
    const Bytes &origin = sources[gets ? job.ahead(part + 1) : job.behind(part + 1)];
    for (size_t i = 0; i < layout.block * layout.blocks; i++) {
      const size_t first = part * elements + i % layout.block, to = first + i / layout.block * layout.dest_stride;
      memcpy(&expected[to * size], &actual[to * size], size);
      memcpy(&expected[to * size], &origin[(first + i / layout.block * layout.source_stride) * size], significant);
    }
  }
  dest.expect(expected.data());
}

enum Form { p, put, iput, ibput, g, get, iget, ibget, forms };
Layout layout_of(int form) {
  const Layout layouts[] = {single, contiguous, strided, blocked};
  return layouts[form % 4];
}

template <class T>
struct Elements {
  Job job;
  Form form;
  Layout l;
  T *dests;
  const T *sources;

  template <Scope S>
  __device__ void operator()(Caller<S> self) const {
    T *dest = dests + self.index * elements;
    const T *source = sources + self.index * elements;
    const int pe = job.ahead(self.index + 1);
    const ptrdiff_t dst = l.dest_stride, sst = l.source_stride;
    switch (form) {
      case put: SCOPED(roc_shmem_put, dest, source, l.block, pe); break;
      case get: SCOPED(roc_shmem_get, dest, source, l.block, pe); break;
      case iput: SCOPED(roc_shmem_iput, dest, source, dst, sst, l.blocks, pe); break;
      case iget: SCOPED(roc_shmem_iget, dest, source, dst, sst, l.blocks, pe); break;
      case ibput: SCOPED(roc_shmem_ibput, dest, source, dst, sst, l.block, l.blocks, pe); break;
      default: SCOPED(roc_shmem_ibget, dest, source, dst, sst, l.block, l.blocks, pe); break;
    }
    SCOPED(roc_shmem_quiet, );
  }
};

template <Scope S, class T>
void check_elements(Shape shape) {
  for (Form form : {put, get, iput, iget, ibput, ibget}) {
    note("form %d at %s scope", form, name_of(S));
    check_layout(sizeof(T), sizeof(T), layout_of(form), form >= g, callers(S, shape), [&](void *dest, void *source) {
      run<S>(Elements<T>{job, form, layout_of(form), static_cast<T *>(dest), static_cast<T *>(source)}, shape);
    });
  }
}

template <class T>
struct Values {
  Job job;
  bool gets;
  T *dests;
  const T *sources;

  __device__ void operator()(Caller<per_thread> self) const {
    const size_t i = self.index * elements;
    if (gets) dests[i] = roc_shmem_g(&sources[i], job.ahead(self.index + 1));
    if (!gets) roc_shmem_p(&dests[i], sources[i], job.ahead(self.index + 1));
    roc_shmem_quiet();
  }
};

template <class T>
void check_values() {
  for (bool gets : {false, true}) {
    note("%s of %zu bytes", gets ? "g" : "p", sizeof(T));
    check_layout(sizeof(T), sizeof(T), single, gets, 5, [&](void *dest, void *source) {
      run<per_thread>(Values<T>{job, gets, static_cast<T *>(dest), static_cast<T *>(source)}, {dim3(1), dim3(5)});
    });
  }
}

using HostForms = void (*)(int form, Layout l, void *dest, const void *source, int pe);

void check_on_host(const char *name, size_t size, size_t significant, bool has_values, HostForms call) {
  for (int form = 0; form < forms; form++) {
    if (!has_values && form % 4 == p) continue;
    note("form %d of %s", form, name);
    check_layout(size, significant, layout_of(form), form >= g, 1, [&](void *dest, void *source) {
      roc_shmem_sync_all();
      call(form, layout_of(form), dest, source, job.ahead(1));
      roc_shmem_barrier_all();
    });
  }
}

}  // namespace

#define HOST_LAYOUTS(prefix, suffix, dest, source)                                                               \
  if (form == put) prefix##put##suffix(dest, source, l.block, pe);                                               \
  if (form == get) prefix##get##suffix(dest, source, l.block, pe);                                               \
  if (form == iput) prefix##iput##suffix(dest, source, l.dest_stride, l.source_stride, l.blocks, pe);            \
  if (form == iget) prefix##iget##suffix(dest, source, l.dest_stride, l.source_stride, l.blocks, pe);            \
  if (form == ibput) prefix##ibput##suffix(dest, source, l.dest_stride, l.source_stride, l.block, l.blocks, pe); \
  if (form == ibget) prefix##ibget##suffix(dest, source, l.dest_stride, l.source_stride, l.block, l.blocks, pe);

CASE(every_type_on_the_host) {
#define CHECK_TYPE(name, T, ...)                                                        \
  check_on_host(#name, sizeof(T), significant_bytes<T>, true,                           \
                [](int form, Layout l, void *to, const void *from, int pe) {            \
                  const Caller<on_host> self = {};                                      \
                  T *dest = static_cast<T *>(to);                                       \
                  const T *source = static_cast<const T *>(from);                       \
                  if (form == p) roc_shmem_##name##_p(dest, self.load(source), pe);     \
                  if (form == g) self.store<T>(dest, roc_shmem_##name##_g(source, pe)); \
                  HOST_LAYOUTS(roc_shmem_##name##_, , dest, source)                     \
                });
  ORDERED_TYPES(CHECK_TYPE, )
#define CHECK_SIZE(bits, bytes, ...)                                                                         \
  check_on_host(#bits, bytes, bytes, false, [](int form, Layout l, void *dest, const void *source, int pe) { \
    HOST_LAYOUTS(roc_shmem_, bits, dest, source)                                                             \
  });
  RS_ELEMENT_SIZES(CHECK_SIZE, )
}

CASE(single_values_in_kernels) {
  check_values<signed char>();
  check_values<unsigned short>();
  check_values<__half>();
  check_values<float>();
  check_values<double>();
  check_values<long long>();
}

CASE(strides_in_kernels) {
  check_elements<per_thread, short>({dim3(1), dim3(job.small ? 3 : 11)});
  check_elements<per_wave, double>(usual_shape);
  check_elements<per_workgroup, int>(usual_shape);
}
