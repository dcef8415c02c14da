/* Layouts from MPI datatypes. */
#include <mpi.h>
#include <stdlib.h>

#include "host/call.h"
#include "host/layout/layout.h"

/* The arguments that a datatype was made with. */
struct contents {
  int combiner, integer_count, address_count, type_count;
  size_t *sizes;        /* the integers again */
  ptrdiff_t *distances; /* the integers, then the addresses */
  rs_layout_handle *items;
};

static struct contents envelope_of(MPI_Datatype type) {
  struct contents c = {0};
  MPI_Type_get_envelope(type, &c.integer_count, &c.address_count, &c.type_count, &c.combiner);
  return c;
}

/* MPI has no query for it, but pads a struct to it. */
static size_t alignment_of(MPI_Datatype type) {
  MPI_Aint lower_bound, extent, padded;
  MPI_Datatype with_char;
  MPI_Type_get_extent(type, &lower_bound, &extent);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, extent}, (MPI_Datatype[]){type, MPI_CHAR}, &with_char);
  MPI_Type_get_extent(with_char, &lower_bound, &padded);
  MPI_Type_free(&with_char);
  return (size_t)(padded - extent);
}

/* The only predefined types with a gap are the pairs that end in an int. */
static int convert_predefined(MPI_Datatype type, rs_layout_handle *layout) {
  int size;
  MPI_Aint start, span;
  MPI_Type_size(type, &size);
  MPI_Type_get_true_extent(type, &start, &span);
  const size_t tail = span > size ? sizeof(int) : 0, alignment = alignment_of(type);
  return roc_shmem_host_layout_hindexed(rs_thread.call, 2, (size_t[]){(size_t)size - tail, tail},
                                        (ptrdiff_t[]){start, start + span - (ptrdiff_t)tail}, RS_ELEMENT(1, alignment),
                                        layout);
}

static int combine(const struct contents *c, rs_layout_handle *layout) {
  const char *call = rs_thread.call;
  const size_t *sizes = c->sizes, n = sizes[0];
  const ptrdiff_t *integers = c->distances, *addresses = integers + c->integer_count;
  const rs_layout_handle item = c->items[0];
  switch (c->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: return roc_shmem_host_layout_contiguous(call, 1, item, layout);
    case MPI_COMBINER_CONTIGUOUS: return roc_shmem_host_layout_contiguous(call, n, item, layout);
    case MPI_COMBINER_VECTOR: return roc_shmem_host_layout_vector(call, n, sizes[1], integers[2], item, layout);
    case MPI_COMBINER_HVECTOR: return roc_shmem_host_layout_hvector(call, n, sizes[1], addresses[0], item, layout);
    case MPI_COMBINER_INDEXED: return roc_shmem_host_layout_indexed(call, n, sizes + 1, integers + 1 + n, item, layout);
    case MPI_COMBINER_HINDEXED: return roc_shmem_host_layout_hindexed(call, n, sizes + 1, addresses, item, layout);
    case MPI_COMBINER_INDEXED_BLOCK:
      return roc_shmem_host_layout_indexed_block(call, n, sizes[1], integers + 2, item, layout);
    case MPI_COMBINER_HINDEXED_BLOCK:
      return roc_shmem_host_layout_hindexed_block(call, n, sizes[1], addresses, item, layout);
    case MPI_COMBINER_STRUCT: return roc_shmem_host_layout_struct(call, n, sizes + 1, addresses, c->items, layout);
    case MPI_COMBINER_SUBARRAY:
      return roc_shmem_host_layout_subarray(call, (int)n, sizes + 1, sizes + 1 + n, sizes + 1 + 2 * n,
                                            integers[1 + 3 * n] == MPI_ORDER_C ? RS_ORDER_C : RS_ORDER_FORTRAN, item,
                                            layout);
    default:
      rs_warn("the datatype was made by %s, which has no layout; describe it with subarrays or vectors",
              c->combiner == MPI_COMBINER_DARRAY ? "MPI_Type_create_darray" : "an unknown constructor");
      return RS_ERROR_ARGUMENT;
  }
}

static int convert(MPI_Datatype type, rs_layout_handle *layout);

static int convert_derived(MPI_Datatype type, struct contents c, rs_layout_handle *layout) {
  const size_t numbers = (size_t)c.integer_count + (size_t)c.address_count + 1;
  int *integers = rs_allocate(numbers, sizeof *integers);
  MPI_Aint *addresses = rs_allocate(numbers, sizeof *addresses);
  MPI_Datatype *types = rs_allocate((size_t)c.type_count + 1, sizeof(MPI_Datatype));
  c.sizes = rs_allocate(numbers, sizeof *c.sizes);
  c.distances = rs_allocate(numbers, sizeof *c.distances);
  c.items = rs_allocate((size_t)c.type_count + 1, sizeof(rs_layout_handle));
  MPI_Type_get_contents(type, c.integer_count, c.address_count, c.type_count, integers, addresses, types);
  for (int i = 0; i < c.integer_count; i++) c.sizes[i] = (size_t)(c.distances[i] = integers[i]);
  for (int i = 0; i < c.address_count; i++) c.distances[c.integer_count + i] = addresses[i];

  int status = RS_OK;
  for (int i = 0; i < c.type_count && !status; i++) status = convert(types[i], &c.items[i]);
  if (!status) status = combine(&c, layout);

  for (int i = 0; i < c.type_count; i++) {
    rs_layout_release(c.items[i]);
    if (envelope_of(types[i]).type_count) MPI_Type_free(&types[i]);
  }
  free(c.items);
  free(c.distances);
  free(c.sizes);
  free(types);
  free(addresses);
  free(integers);
  return status;
}

/* Every level takes its bounds from MPI, which pads structs and remembers which bounds were set by hand. */
static int convert(MPI_Datatype type, rs_layout_handle *layout) {
  const struct contents contents = envelope_of(type);
  const bool is_derived = contents.type_count || contents.combiner == MPI_COMBINER_STRUCT;
  rs_layout_handle data = NULL;
  int status = is_derived ? convert_derived(type, contents, &data) : convert_predefined(type, &data);
  MPI_Aint lower_bound, extent;
  MPI_Type_get_extent(type, &lower_bound, &extent);
  if (!status) status = roc_shmem_host_layout_resized(rs_thread.call, data, lower_bound, extent, layout);
  rs_layout_release(data);
  return status;
}

int roc_shmem_host_layout_from_mpi(const char *call, const void *datatype, rs_layout_handle *layout) {
  RS_BEGIN(call);
  const MPI_Datatype type = *(const MPI_Datatype *)datatype;
  int has_started, has_ended;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  if (has_started && !has_ended && type != MPI_DATATYPE_NULL) return convert(type, layout);
  rs_warn(type == MPI_DATATYPE_NULL ? "the datatype is MPI_DATATYPE_NULL" : "MPI is not running");
  return RS_ERROR_ARGUMENT;
}
