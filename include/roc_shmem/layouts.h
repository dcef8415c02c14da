/* The untyped host core of layouts and attached memory, and the lists that every spelling of their calls is made from.
 */
#ifndef ROC_SHMEM_LAYOUTS_H
#define ROC_SHMEM_LAYOUTS_H

#include <roc_shmem/errors.h>
#include <roc_shmem/operations.h>
#include <roc_shmem/types.h>

/* The address of a layout, or a number below RS_ELEMENT_HANDLES that stands for one element: its size, plus
 * RS_ELEMENT_LIMIT times the logarithm of its alignment. */
typedef const struct rs_layout *rs_layout_handle;
enum { RS_ELEMENT_LIMIT = 4096, RS_ELEMENT_HANDLES = 8 * RS_ELEMENT_LIMIT };
#define RS_ELEMENT(size, align)                                                                             \
  ((rs_layout_handle)((size) + (size_t)RS_ELEMENT_LIMIT *                                                   \
                                   (size_t)(((align) > 1) + ((align) > 2) + ((align) > 4) + ((align) > 8) + \
                                            ((align) > 16) + ((align) > 32) + ((align) > 64))))
#define RS_LAYOUT_OF(T) RS_ELEMENT(sizeof(char[sizeof(T) < RS_ELEMENT_LIMIT ? (int)sizeof(T) : -1]), __alignof__(T))

enum rs_order { RS_ORDER_C, RS_ORDER_FORTRAN };

enum {
  RS_ATTACHED_DEVICE = 1,
  RS_ATTACHED_COARSE = 2,
  RS_ATTACHED_HIDDEN = 4, /* from its owner's CPU, which therefore cannot serve it */
  RS_ATTACHED_IN_HEAP = 8,
  RS_ATTACHED_ELSEWHERE = 16, /* on a GPU other than its owner's */
  RS_ATTACHED_HAS_KEYS = 32   /* for RDMA */
};

struct rs_attachment {
  uint64_t address, bytes; /* of its region */
  int32_t pe;
  uint32_t flags;
  uint64_t heap_address; /* on the network, under RS_ATTACHED_IN_HEAP */
  uint32_t job;          /* the low half of its key */
  /* For the kernels of PE `mapper`; either pointer may be null. */
  int32_t mapper;
  char *mapped;
  const uint64_t *current; /* holds `address` until the memory is detached */
};

struct rs_items {
  size_t count;
  rs_layout_handle layout;
};

struct rs_layout_transfer {
  rs_bool is_put, is_attached;
  enum rs_completion completion;
  uintptr_t remote; /* a symmetric address, or an offset into the attachment */
  struct rs_items remote_items;
  char *local;
  struct rs_items local_items;
  int pe;
  const struct rs_attachment *attachment;
  rs_bool signals;
  uint64_t *signal;
  uint64_t value;
  int op;
};

/* Entry i of the tables moves block `source_table[i]` to block `dest_table[i]`. */
struct rs_block_transfer {
  struct rs_layout_transfer first; /* of block zero of each side, as bytes; of none if there are no entries */
  const int32_t *dest_table, *source_table;
  size_t count;
  size_t dest_blocks, source_blocks; /* how many each side has, or SIZE_MAX if the caller does not know */
};

/* X(name, (parameters), arguments...) for the calls that only the host makes. */
#define RS_LAYOUT_CALLS(X)                                                                                             \
  X(layout_contiguous, (size_t count, rs_layout_handle item, rs_layout_handle * layout), count, item, layout)          \
  X(layout_vector, (size_t count, size_t length, ptrdiff_t stride, rs_layout_handle item, rs_layout_handle * layout),  \
    count, length, stride, item, layout)                                                                               \
  X(layout_hvector, (size_t count, size_t length, ptrdiff_t stride, rs_layout_handle item, rs_layout_handle * layout), \
    count, length, stride, item, layout)                                                                               \
  X(layout_indexed,                                                                                                    \
    (size_t count, const size_t *lengths, const ptrdiff_t *starts, rs_layout_handle item, rs_layout_handle *layout),   \
    count, lengths, starts, item, layout)                                                                              \
  X(layout_hindexed,                                                                                                   \
    (size_t count, const size_t *lengths, const ptrdiff_t *starts, rs_layout_handle item, rs_layout_handle *layout),   \
    count, lengths, starts, item, layout)                                                                              \
  X(layout_indexed_block,                                                                                              \
    (size_t count, size_t length, const ptrdiff_t *starts, rs_layout_handle item, rs_layout_handle *layout), count,    \
    length, starts, item, layout)                                                                                      \
  X(layout_hindexed_block,                                                                                             \
    (size_t count, size_t length, const ptrdiff_t *starts, rs_layout_handle item, rs_layout_handle *layout), count,    \
    length, starts, item, layout)                                                                                      \
  X(layout_struct,                                                                                                     \
    (size_t count, const size_t *lengths, const ptrdiff_t *starts, const rs_layout_handle *items,                      \
     rs_layout_handle *layout),                                                                                        \
    count, lengths, starts, items, layout)                                                                             \
  X(layout_subarray,                                                                                                   \
    (int dimensions, const size_t *sizes, const size_t *lengths, const size_t *starts, int order,                      \
     rs_layout_handle item, rs_layout_handle *layout),                                                                 \
    dimensions, sizes, lengths, starts, order, item, layout)                                                           \
  X(layout_resized, (rs_layout_handle item, ptrdiff_t lower_bound, ptrdiff_t extent, rs_layout_handle * layout), item, \
    lower_bound, extent, layout)                                                                                       \
  X(layout_query, (rs_layout_handle layout, size_t * size, ptrdiff_t * lower_bound, ptrdiff_t * extent), layout, size, \
    lower_bound, extent)                                                                                               \
  X(layout_destroy, (rs_layout_handle layout), layout)                                                                 \
  X(attach, (void *buffer, size_t bytes, struct rs_attachment *attachment), buffer, bytes, attachment)                 \
  X(attachment_map, (struct rs_attachment * attachment), attachment)                                                   \
  X(detach, (const struct rs_attachment *attachment), attachment)

#define RS_LAYOUT_BUFFERS                                                                               \
  void *dest, size_t dest_count, rs_layout_handle dest_layout, const void *source, size_t source_count, \
      rs_layout_handle source_layout
#define RS_LAYOUT_SIGNAL uint64_t *sig_addr, uint64_t signal, int sig_op
#define RS_ATTACHED_PLACE const struct rs_attachment *attachment, size_t offset
#define RS_NO_SIGNAL 0, NULL, 0, 0
#define RS_LAYOUT_PUT(completion, ...)                                                                               \
  {                                                                                                                  \
    1, 0, completion, (uintptr_t)dest, {dest_count, dest_layout}, (char *)source, {source_count, source_layout}, pe, \
        NULL, __VA_ARGS__                                                                                            \
  }
#define RS_LAYOUT_GET(completion)                                                                                    \
  {                                                                                                                  \
    0, 0, completion, (uintptr_t)source, {source_count, source_layout}, (char *)dest, {dest_count, dest_layout}, pe, \
        NULL, RS_NO_SIGNAL                                                                                           \
  }
#define RS_ATTACHED_TRANSFER(is_put, completion, count, layout, local, local_count, local_layout, ...)         \
  {                                                                                                            \
    is_put, 1, completion, offset, {count, layout}, (char *)local, {local_count, local_layout}, 0, attachment, \
        __VA_ARGS__                                                                                            \
  }
#define RS_ATTACHED_BYTES(is_put, completion, local, bytes, ...) \
  RS_ATTACHED_TRANSFER(is_put, completion, bytes, RS_LAYOUT_OF(char), local, bytes, RS_LAYOUT_OF(char), __VA_ARGS__)
#define RS_WITH_SIGNAL 1, sig_addr, signal, sig_op

/* X(name, (parameters), the initializer of an rs_layout_transfer...). */
#define RS_SYMMETRIC_LAYOUT_TRANSFERS(X, nbi, completion)                                  \
  X(put_layout##nbi, (RS_LAYOUT_BUFFERS, int pe), RS_LAYOUT_PUT(completion, RS_NO_SIGNAL)) \
  X(get_layout##nbi, (RS_LAYOUT_BUFFERS, int pe), RS_LAYOUT_GET(completion))               \
  X(put_layout_signal##nbi, (RS_LAYOUT_BUFFERS, RS_LAYOUT_SIGNAL, int pe), RS_LAYOUT_PUT(completion, RS_WITH_SIGNAL))
#define RS_ATTACHED_TRANSFERS(X, nbi, completion)                                                                    \
  X(attached_put##nbi, (RS_ATTACHED_PLACE, const void *source, size_t bytes),                                        \
    RS_ATTACHED_BYTES(1, completion, source, bytes, RS_NO_SIGNAL))                                                   \
  X(attached_get##nbi, (void *dest, RS_ATTACHED_PLACE, size_t bytes),                                                \
    RS_ATTACHED_BYTES(0, completion, dest, bytes, RS_NO_SIGNAL))                                                     \
  X(attached_put_signal##nbi, (RS_ATTACHED_PLACE, const void *source, size_t bytes, RS_LAYOUT_SIGNAL),               \
    RS_ATTACHED_BYTES(1, completion, source, bytes, RS_WITH_SIGNAL))                                                 \
  X(attached_put_layout##nbi,                                                                                        \
    (RS_ATTACHED_PLACE, size_t dest_count, rs_layout_handle dest_layout, const void *source, size_t source_count,    \
     rs_layout_handle source_layout),                                                                                \
    RS_ATTACHED_TRANSFER(1, completion, dest_count, dest_layout, source, source_count, source_layout, RS_NO_SIGNAL)) \
  X(attached_get_layout##nbi,                                                                                        \
    (void *dest, size_t dest_count, rs_layout_handle dest_layout, RS_ATTACHED_PLACE, size_t source_count,            \
     rs_layout_handle source_layout),                                                                                \
    RS_ATTACHED_TRANSFER(0, completion, source_count, source_layout, dest, dest_count, dest_layout, RS_NO_SIGNAL))
#define RS_STREAM_LAYOUT_TRANSFERS(X)             \
  RS_SYMMETRIC_LAYOUT_TRANSFERS(X, , RS_BLOCKING) \
  RS_ATTACHED_TRANSFERS(X, , RS_BLOCKING)
#define RS_LAYOUT_TRANSFERS(X)                           \
  RS_STREAM_LAYOUT_TRANSFERS(X)                          \
  RS_SYMMETRIC_LAYOUT_TRANSFERS(X, _nbi, RS_NONBLOCKING) \
  RS_ATTACHED_TRANSFERS(X, _nbi, RS_NONBLOCKING)

/* X(name, (parameters), the initializer of an rs_block_transfer...). These exist only on streams. */
#define RS_BLOCK_DEST void *dest, const int32_t *dest_table
#define RS_BLOCK_SOURCE const void *source, const int32_t *source_table
#define RS_BLOCK_COUNTS size_t nblocks, size_t block_bytes
#define RS_BLOCK_BYTES (nblocks ? block_bytes : 0)
#define RS_BLOCKS(...) \
  { __VA_ARGS__, dest_table, source_table, nblocks, ~(size_t)0, ~(size_t)0 }
#define RS_SYMMETRIC_BLOCKS(is_put, remote, local, ...) \
  RS_BLOCKS({is_put,                                    \
             0,                                         \
             RS_BLOCKING,                               \
             (uintptr_t)remote,                         \
             {RS_BLOCK_BYTES, RS_LAYOUT_OF(char)},      \
             (char *)local,                             \
             {RS_BLOCK_BYTES, RS_LAYOUT_OF(char)},      \
             pe,                                        \
             NULL,                                      \
             __VA_ARGS__})
#define RS_ATTACHED_BLOCKS(is_put, local, ...) \
  RS_BLOCKS(RS_ATTACHED_BYTES(is_put, RS_BLOCKING, local, RS_BLOCK_BYTES, __VA_ARGS__))
#define RS_BLOCK_TRANSFERS(X)                                                                              \
  X(put_blocks, (RS_BLOCK_DEST, RS_BLOCK_SOURCE, RS_BLOCK_COUNTS, int pe),                                 \
    RS_SYMMETRIC_BLOCKS(1, dest, source, RS_NO_SIGNAL))                                                    \
  X(get_blocks, (RS_BLOCK_DEST, RS_BLOCK_SOURCE, RS_BLOCK_COUNTS, int pe),                                 \
    RS_SYMMETRIC_BLOCKS(0, source, dest, RS_NO_SIGNAL))                                                    \
  X(put_blocks_signal, (RS_BLOCK_DEST, RS_BLOCK_SOURCE, RS_BLOCK_COUNTS, RS_LAYOUT_SIGNAL, int pe),        \
    RS_SYMMETRIC_BLOCKS(1, dest, source, RS_WITH_SIGNAL))                                                  \
  X(attached_put_blocks, (RS_ATTACHED_PLACE, const int32_t *dest_table, RS_BLOCK_SOURCE, RS_BLOCK_COUNTS), \
    RS_ATTACHED_BLOCKS(1, source, RS_NO_SIGNAL))                                                           \
  X(attached_get_blocks, (RS_BLOCK_DEST, RS_ATTACHED_PLACE, const int32_t *source_table, RS_BLOCK_COUNTS), \
    RS_ATTACHED_BLOCKS(0, dest, RS_NO_SIGNAL))                                                             \
  X(attached_put_blocks_signal,                                                                            \
    (RS_ATTACHED_PLACE, const int32_t *dest_table, RS_BLOCK_SOURCE, RS_BLOCK_COUNTS, RS_LAYOUT_SIGNAL),    \
    RS_ATTACHED_BLOCKS(1, source, RS_WITH_SIGNAL))

/* X(name, (parameters), operator, operand, expected). The old value goes to `old`, unless that is null. */
#define RS_ATTACHED_UPDATE(X, name, T, op) X(name, (RS_ATTACHED_PLACE, T value, T * old), op, value, 0)
#define RS_ATTACHED_ATOMICS_OF(X, N, T)                                                                             \
  X(N##_attached_atomic_fetch, (RS_ATTACHED_PLACE, T * old), RS_ATOMIC_FETCH, 0, 0)                                 \
  X(N##_attached_atomic_compare_swap, (RS_ATTACHED_PLACE, T cond, T value, T * old), RS_ATOMIC_COMPARE_SWAP, value, \
    cond)                                                                                                           \
  RS_ATTACHED_UPDATE(X, N##_attached_atomic_swap, T, RS_ATOMIC_SWAP)                                                \
  RS_ATTACHED_UPDATE(X, N##_attached_atomic_add, T, RS_ATOMIC_ADD)                                                  \
  RS_ATTACHED_UPDATE(X, N##_attached_atomic_and, T, RS_ATOMIC_AND)                                                  \
  RS_ATTACHED_UPDATE(X, N##_attached_atomic_or, T, RS_ATOMIC_OR)                                                    \
  RS_ATTACHED_UPDATE(X, N##_attached_atomic_xor, T, RS_ATOMIC_XOR)
#define RS_ATTACHED_ATOMICS(X)                \
  RS_ATTACHED_ATOMICS_OF(X, int32, int32_t)   \
  RS_ATTACHED_ATOMICS_OF(X, int64, int64_t)   \
  RS_ATTACHED_ATOMICS_OF(X, uint32, uint32_t) \
  RS_ATTACHED_ATOMICS_OF(X, uint64, uint64_t)

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define RS_DECLARE_CORE(name, parameters, ...) int roc_shmem_host_##name(const char *call, RS_UNWRAP parameters);
RS_LAYOUT_CALLS(RS_DECLARE_CORE)
int roc_shmem_host_job_attach(const char *call, rs_job_handle job, void *buffer, size_t bytes,
                              struct rs_attachment *attachment);
/* `datatype` is the address of an MPI_Datatype. */
int roc_shmem_host_layout_from_mpi(const char *call, const void *datatype, rs_layout_handle *layout);
int roc_shmem_host_layout_transfer(const char *call, rs_context_handle context,
                                   const struct rs_layout_transfer *transfer);
/* With a null `job` these find it as roc_shmem_host_stream_put does, or by the attachment. */
int roc_shmem_host_stream_layout_transfer(const char *call, rs_job_handle job,
                                          const struct rs_layout_transfer *transfer, void *stream);
int roc_shmem_host_stream_blocks(const char *call, rs_job_handle job, const struct rs_block_transfer *transfer,
                                 void *stream);
int roc_shmem_host_attached_atomic(const char *call, rs_context_handle context, RS_ATTACHED_PLACE, enum rs_atomic_op op,
                                   size_t width, uint64_t operand, uint64_t expected, void *old);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
