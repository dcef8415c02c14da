// Random nested datatypes, each built twice: by MPI, and by the library's constructors.
#ifndef TESTS_RANDOM_TYPES_HPP
#define TESTS_RANDOM_TYPES_HPP

#include <roc_shmem/roc_shmem.hpp>

#include "support/check.h"

struct Type {
  MPI_Datatype mpi;
  rocshmem::roc_shmem_layout_t layout;
  bool is_derived;

  void destroy() {
    if (is_derived) MPI_Type_free(&mpi);
    CHECK_EQUAL(rocshmem::roc_shmem_layout_destroy(layout), 0);
  }
};

class RandomTypes {
 public:
  explicit RandomTypes(uint64_t seed) : state_(seed) {}

  int between(int low, int high) { return low + (int)(next_random(&state_) % (uint64_t)(high - low + 1)); }

  Type make(int depth) {
    using namespace rocshmem;
    if (depth == 0) {
      const Type elements[] = {{MPI_CHAR, roc_shmem_layout_of<char>(), false},
                               {MPI_SHORT, roc_shmem_layout_of<short>(), false},
                               {MPI_INT, roc_shmem_layout_of<int>(), false},
                               {MPI_DOUBLE, roc_shmem_layout_of<double>(), false}};
      return elements[between(0, 3)];
    }
    Type item = make(depth - 1), type = {MPI_DATATYPE_NULL, nullptr, true};
    CHECK_EQUAL(derive(item, depth, &type.mpi, &type.layout), 0);
    item.destroy();
    adopt_bounds(&type);
    return type;
  }

 private:
  enum { most = 6 };

  // Open MPI takes a stride or extent of -1 byte to mean "the default".
  static int avoid_default(int bytes) { return bytes == -1 ? -2 : bytes; }

  // Open MPI pads the extent of any type, not only a struct's, and remembers which bounds were set by hand.
  static void adopt_bounds(Type *type) {
    MPI_Aint lower, extent;
    MPI_Type_get_extent(type->mpi, &lower, &extent);
    ptrdiff_t our_lower, our_extent;
    const rocshmem::roc_shmem_layout_t plain = type->layout;
    CHECK_EQUAL(rocshmem::roc_shmem_layout_query(plain, nullptr, &our_lower, &our_extent), 0);
    int unused, combiner;
    MPI_Type_get_envelope(type->mpi, &unused, &unused, &unused, &combiner);
    if (combiner != MPI_COMBINER_STRUCT)
      CHECK_THAT(our_lower == lower && extent >= our_extent && extent < our_extent + 8 * most,
                 "combiner %d: bounds %td+%td, and MPI's %td+%td", combiner, our_lower, our_extent, lower, extent);
    if (our_lower == lower && our_extent == extent) return;
    CHECK_EQUAL(rocshmem::roc_shmem_layout_resized(plain, lower, extent, &type->layout), 0);
    rocshmem::roc_shmem_layout_destroy(plain);
  }

  // An array that both MPI's constructors and ours take.
  struct Numbers {
    void set(int i, int value) { sizes[i] = distances[i] = ints[i] = value; }
    operator const int *() const { return ints; }
    operator const size_t *() const { return sizes; }
    operator const ptrdiff_t *() const { return distances; }
    int ints[most];
    size_t sizes[most];
    ptrdiff_t distances[most];
  };

  enum Kind {
    contiguous,
    vector,
    hvector,
    indexed,
    hindexed,
    indexed_block,
    hindexed_block,
    structure,
    subarray,
    resized
  };

  int derive(const Type &item, int depth, MPI_Datatype *mpi, rocshmem::roc_shmem_layout_t *layout) {
    using namespace rocshmem;
    const auto both = [&](auto theirs, auto ours, const auto &...arguments) {
      theirs(arguments..., item.mpi, mpi);
      return ours(arguments..., item.layout, layout);
    };
    MPI_Aint lower, extent;
    MPI_Type_get_extent(item.mpi, &lower, &extent);
    const int kind = between(contiguous, resized), count = between(1, most), sign = between(0, 3) ? 1 : -1;
    const int length = between(1, depth == 1 && !between(0, 5) ? 90 : 3), unit = abs((int)extent);
    const bool is_in_bytes = kind == hindexed || kind == hindexed_block;
    Numbers lengths, starts;
    for (int i = 0, next = between(-4, 4); i < count; i++) {
      lengths.set(i, between(i == 0, length));
      starts.set(i, sign * next);
      next += (length + between(-1, 12) / 4) * (is_in_bytes ? unit + between(0, 3) : 1);
    }
    switch (kind) {
      case contiguous: return both(MPI_Type_contiguous, roc_shmem_layout_contiguous, length);
      case vector: {
        const int stride = sign * (length + between(unit == 1, 3)), blocks = count * (depth == 1 ? between(1, 30) : 1);
        return both(MPI_Type_vector, roc_shmem_layout_vector, blocks, length, stride);
      }
      case hvector:
        return both(MPI_Type_create_hvector, roc_shmem_layout_hvector, count, length,
                    avoid_default(sign * (length * unit + between(-1, 9))));
      case indexed: return both(MPI_Type_indexed, roc_shmem_layout_indexed, count, lengths, starts);
      case hindexed: return both(MPI_Type_create_hindexed, roc_shmem_layout_hindexed, count, lengths, starts);
      case indexed_block:
        return both(MPI_Type_create_indexed_block, roc_shmem_layout_indexed_block, count, length, starts);
      case hindexed_block:
        return both(MPI_Type_create_hindexed_block, roc_shmem_layout_hindexed_block, count, length, starts);
      case structure: return make_structure(item, depth, mpi, layout);
      case subarray: return make_subarray(item, mpi, layout);
      default: {
        const int new_lower = between(-9, 9), new_extent = between(0, 2) ? unit + between(1, 9) : between(1, 16);
        MPI_Type_create_resized(item.mpi, new_lower, new_extent, mpi);
        return roc_shmem_layout_resized(item.layout, new_lower, new_extent, layout);
      }
    }
  }

  int make_structure(const Type &item, int depth, MPI_Datatype *mpi, rocshmem::roc_shmem_layout_t *layout) {
    Type others[] = {make(between(0, depth - 1)), make(0)};
    const MPI_Datatype types[] = {others[0].mpi, item.mpi, others[1].mpi};
    const rocshmem::roc_shmem_layout_t items[] = {others[0].layout, item.layout, others[1].layout};
    Numbers lengths;
    MPI_Aint starts[3], next = between(-20, 20), lower, extent;
    for (int turn = 0, i = between(0, 2); turn < 3; turn++, i = (i + 1) % 3) {
      MPI_Type_get_extent(types[i], &lower, &extent);
      lengths.set(i, between(1, 3));
      starts[i] = next - lower;
      next += lengths.ints[i] * extent + between(0, 5);
    }
    MPI_Type_create_struct(3, lengths, starts, types, mpi);
    const int status = rocshmem::roc_shmem_layout_struct(3, lengths, starts, items, layout);
    for (Type &other : others) other.destroy();
    return status;
  }

  int make_subarray(const Type &item, MPI_Datatype *mpi, rocshmem::roc_shmem_layout_t *layout) {
    const int dimensions = between(1, 4), is_c = between(0, 1);
    Numbers sizes, lengths, starts;
    for (int d = 0; d < dimensions; d++) {
      const int size = between(1, 5), length = between(1, size);
      sizes.set(d, size);
      lengths.set(d, length);
      starts.set(d, between(0, size - length));
    }
    MPI_Type_create_subarray(dimensions, sizes, lengths, starts, is_c ? MPI_ORDER_C : MPI_ORDER_FORTRAN, item.mpi, mpi);
    return rocshmem::roc_shmem_layout_subarray(dimensions, sizes, lengths, starts,
                                               is_c ? rocshmem::ROC_SHMEM_ORDER_C : rocshmem::ROC_SHMEM_ORDER_FORTRAN,
                                               item.layout, layout);
  }

  uint64_t state_;
};

#endif
