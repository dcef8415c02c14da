// Transfers between random nested layouts leave the same bytes as MPI's pack and unpack: property [rounds [seed]]
#include <algorithm>
#include <numeric>
#include <vector>

#include "random_types.hpp"
#include "support/check_hip.hpp"

using namespace rocshmem;
using Bytes = std::vector<unsigned char>;

constexpr size_t capacity = 1 << 20, margin = 64;
enum Caller { host, stream, thread, wave, workgroup, callers };
enum Form { put, put_nbi, put_signal, put_signal_nbi, get, get_nbi, forms };

struct Call {
  Form form;
  unsigned char *dest, *source;
  size_t dest_count, source_count;
  roc_shmem_layout_t dest_layout, source_layout;
  uint64_t *signal;
  int pe;
};

#define BUFFERS(c) c.dest, c.dest_count, c.dest_layout, c.source, c.source_count, c.source_layout
#define SIGNAL(c) c.signal, 1, ROC_SHMEM_SIGNAL_ADD
#define MAKE_CALL(c, S)                                                                         \
  (c.form == put              ? roc_shmem_put_layout##S(BUFFERS(c), c.pe)                       \
   : c.form == put_nbi        ? roc_shmem_put_layout_nbi##S(BUFFERS(c), c.pe)                   \
   : c.form == put_signal     ? roc_shmem_put_layout_signal##S(BUFFERS(c), SIGNAL(c), c.pe)     \
   : c.form == put_signal_nbi ? roc_shmem_put_layout_signal_nbi##S(BUFFERS(c), SIGNAL(c), c.pe) \
   : c.form == get            ? roc_shmem_get_layout##S(BUFFERS(c), c.pe)                       \
                              : roc_shmem_get_layout_nbi##S(BUFFERS(c), c.pe))

template <Caller caller>
__global__ void call_kernel(Call c, int *status) {
  int result;
  if constexpr (caller == thread) result = MAKE_CALL(c, );
  if constexpr (caller == wave) result = MAKE_CALL(c, _wave);
  if constexpr (caller == workgroup) result = MAKE_CALL(c, _wg);
  if (threadIdx.x) return;
  if (c.form != get) roc_shmem_quiet();
  *status = result;
}

static int make_call(Caller caller, const Call &c, int *status) {
  if (caller == host) {
    *status = MAKE_CALL(c, );
    if (c.form != get) roc_shmem_quiet();
  } else if (caller == stream) {
    *status = c.form >= get          ? roc_shmem_get_layout_on_stream(BUFFERS(c), c.pe, nullptr)
              : c.form >= put_signal ? roc_shmem_put_layout_signal_on_stream(BUFFERS(c), SIGNAL(c), c.pe, nullptr)
                                     : roc_shmem_put_layout_on_stream(BUFFERS(c), c.pe, nullptr);
  }
  if (caller == thread) call_kernel<thread><<<1, 1>>>(c, status);
  if (caller == wave) call_kernel<wave><<<1, 32>>>(c, status);
  if (caller == workgroup) call_kernel<workgroup><<<1, 80>>>(c, status);
  CHECK_HIP(hipDeviceSynchronize());
  return *status;
}

// Some items of a type, in a buffer with a margin at each end.
struct Placed {
  Type type;
  int count;
  size_t origin, bytes;

  void place(int items) {
    MPI_Aint lower, extent, start, span;
    MPI_Type_get_extent(type.mpi, &lower, &extent);
    MPI_Type_get_true_extent(type.mpi, &start, &span);
    count = items;
    origin = margin - start;
    bytes = 2 * margin + span + (count - 1) * extent;
  }
  unsigned char *in(unsigned char *buffer) const { return (unsigned char *)((uintptr_t)buffer + origin); }
  int size() const {
    int size;
    MPI_Type_size(type.mpi, &size);
    return size;
  }
  Bytes pack(Bytes buffer) const {
    Bytes packed((size_t)size() * count);
    int position = 0;
    MPI_Pack(in(buffer.data()), count, type.mpi, packed.data(), (int)packed.size(), &position, MPI_COMM_SELF);
    return packed;
  }
  void unpack(const Bytes &packed, Bytes *buffer) const {
    int position = 0;
    MPI_Unpack(packed.data(), (int)packed.size(), &position, in(buffer->data()), count, type.mpi, MPI_COMM_SELF);
  }
  bool overlaps() const {
    Bytes marks(bytes);
    unpack(Bytes((size_t)size() * count, 1), &marks);
    return std::count(marks.begin(), marks.end(), 1) != size() * count;
  }
};

static void choose(RandomTypes *types, Placed *dest, Placed *source) {
  for (;; dest->type.destroy(), source->type.destroy()) {
    dest->type = types->make(types->between(0, 4));
    source->type = types->make(types->between(0, 4));
    const long common = std::lcm<long>(dest->size(), source->size());
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): neither layout is empty.
    const long bytes = common * (types->between(0, 7) ? types->between(1, 3) : 1 + 150000 / common);
    if (bytes > 200000) continue;
    dest->place((int)(bytes / dest->size()));
    source->place((int)(bytes / source->size()));
    if (dest->bytes <= capacity && source->bytes <= capacity) break;
  }
  for (Type *type : {&dest->type, &source->type}) {
    if (type->is_derived) MPI_Type_commit(&type->mpi);
    if (types->between(0, 1)) continue;
    roc_shmem_layout_destroy(type->layout);
    CHECK_EQUAL(roc_shmem_layout_from_mpi(type->mpi, &type->layout), 0);
  }
}

static Bytes noise(size_t bytes, uint64_t seed) {
  Bytes data(bytes + 8);
  for (size_t i = 0; i < bytes; i += 8) {
    const uint64_t word = next_random(&seed);
    memcpy(&data[i], &word, 8);
  }
  data.resize(bytes);
  return data;
}

int main(int argc, char **argv) {
  roc_shmem_init();
  const int rounds = argc > 1 ? atoi(argv[1]) : 600, seed = argc > 2 ? atoi(argv[2]) : 1;
  const int me = roc_shmem_my_pe(), pes = roc_shmem_n_pes(), next = (me + 1) % pes, previous = (me + pes - 1) % pes;
  unsigned char *remote = (unsigned char *)roc_shmem_malloc(capacity), *locals[2];
  locals[0] = (unsigned char *)roc_shmem_malloc(capacity);
  uint64_t *signal = (uint64_t *)roc_shmem_calloc(1, sizeof *signal), signals = 0;
  int *status, refused = 0;
  CHECK_HIP(hipMalloc((void **)&locals[1], capacity));
  CHECK_HIP(hipHostMalloc((void **)&status, sizeof *status));

  RandomTypes types((uint64_t)seed);
  for (int round = 0; round < rounds; round++) {
    const Caller caller = Caller(round % callers);
    const Form form = Form(round / callers % forms);
    unsigned char *local = locals[round / callers / forms % 2];
    unsigned char *to = form >= get ? local : remote, *from = form >= get ? remote : local;
    Placed dest, source;
    choose(&types, &dest, &source);
    Bytes expected = noise(dest.bytes, ~(uint64_t)round), actual(dest.bytes);
    copy_now(to, expected.data(), dest.bytes);
    copy_now(from, noise(source.bytes, round * pes + me).data(), source.bytes);
    const bool overlaps = dest.overlaps();
    if (!overlaps)
      dest.unpack(source.pack(noise(source.bytes, round * pes + (form >= get ? next : previous))), &expected);
    roc_shmem_barrier_all();

    const int result = make_call(caller,
                                 {form, dest.in(to), source.in(from), (size_t)dest.count, (size_t)source.count,
                                  dest.type.layout, source.type.layout, signal, next},
                                 status);
    CHECK_THAT(result == (overlaps ? ROC_SHMEM_ERROR_OVERLAP : 0), "seed %d, round %d: status %d", seed, round, result);
    if (!overlaps && (form == put_signal || form == put_signal_nbi))
      roc_shmem_signal_wait_until(signal, ROC_SHMEM_CMP_EQ, ++signals);
    else if (form < get)
      roc_shmem_barrier_all();
    copy_now(actual.data(), to, dest.bytes);
    CHECK_THAT(actual == expected, "seed %d, round %d, caller %d, form %d", seed, round, caller, form);
    roc_shmem_barrier_all();
    refused += overlaps;
    dest.type.destroy();
    source.type.destroy();
  }
  // Kernels' messages for one cause may merge, so the one that must be printed has a cause of its own.
  const roc_shmem_layout_t byte = roc_shmem_layout_of<char>();
  CHECK_EQUAL(make_call(workgroup, {put_signal, remote, locals[0], 2, 1, byte, byte, signal, next}, status),
              ROC_SHMEM_ERROR_UNEQUAL);
  roc_shmem_barrier_all();
  CHECK_EQUAL(roc_shmem_signal_fetch(signal), signals);
  CHECK_THAT(refused > 0 && refused < rounds / 2, "%d of %d targets overlap", refused, rounds);
  if (me == 0) printf("%d transfers match MPI, and %d overlapping targets were refused\n", rounds - refused, refused);
  CHECK_HIP(hipFree(locals[1]));
  CHECK_HIP(hipHostFree(status));
  roc_shmem_finalize();
}
