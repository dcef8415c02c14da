// Layouts and attached memory. The lists in <roc_shmem/layouts.h> give each call's parameters.

using RS_API(layout_t) = rs_layout_handle;
using RS_API(attachment_t) = rs_attachment;

template <class T>
static RS_BOTH rs_layout_handle RS_API(layout_of)() {
  return RS_LAYOUT_OF(T);
}

enum RS_API(orders) { RS_CONSTANT(ORDER_C) = RS_ORDER_C, RS_CONSTANT(ORDER_FORTRAN) = RS_ORDER_FORTRAN };
enum RS_API(refusals) {
  RS_CONSTANT(ERROR_ARGUMENT) = RS_ERROR_ARGUMENT,
  RS_CONSTANT(ERROR_UNEQUAL) = RS_ERROR_UNEQUAL,
  RS_CONSTANT(ERROR_OVERLAP) = RS_ERROR_OVERLAP,
  RS_CONSTANT(ERROR_OVERFLOW) = RS_ERROR_OVERFLOW,
  RS_CONSTANT(ERROR_RANGE) = RS_ERROR_RANGE,
  RS_CONSTANT(ERROR_STALE) = RS_ERROR_STALE,
  RS_CONSTANT(ERROR_MEMORY) = RS_ERROR_MEMORY,
  RS_CONSTANT(ERROR_PE) = RS_ERROR_PE,
  RS_CONSTANT(ERROR_STATE) = RS_ERROR_STATE,
  RS_CONSTANT(ERROR_FAILED) = RS_ERROR_FAILED,
  RS_CONSTANT(ERROR_INTERRUPTED) = RS_ERROR_INTERRUPTED
};

#define RS_API_LAYOUT_CALL(name, parameters, ...) \
  static inline int RS_API(name) parameters { return roc_shmem_host_##name(__func__, __VA_ARGS__); }
RS_LAYOUT_CALLS(RS_API_LAYOUT_CALL)

static inline int RS_API(layout_from_mpi)(MPI_Datatype datatype, rs_layout_handle *layout) {
  return roc_shmem_host_layout_from_mpi(__func__, &datatype, layout);
}

#define RS_API_LAYOUT_SCOPE(S, Group, SIDE, name, parameters, ...) \
  RS_FORM_PAIR(RS_TEMPLATE, SIDE, int, name##S, parameters, (layout_transfer<detail::Group, D>), __VA_ARGS__)
#define RS_API_LAYOUT_TRANSFER(...) RS_SCOPES(RS_API_LAYOUT_SCOPE, __VA_ARGS__)
RS_LAYOUT_TRANSFERS(RS_API_LAYOUT_TRANSFER)

#define RS_API_LAYOUT_ON_STREAM(name, parameters, ...)                                   \
  static inline int RS_API(name##_on_stream)(RS_UNWRAP parameters, hipStream_t stream) { \
    const rs_layout_transfer transfer = __VA_ARGS__;                                     \
    return roc_shmem_host_stream_layout_transfer(__func__, nullptr, &transfer, stream);  \
  }
RS_STREAM_LAYOUT_TRANSFERS(RS_API_LAYOUT_ON_STREAM)

#define RS_API_BLOCKS_ON_STREAM(name, parameters, ...)                                   \
  static inline int RS_API(name##_on_stream)(RS_UNWRAP parameters, hipStream_t stream) { \
    const rs_block_transfer transfer = __VA_ARGS__;                                      \
    return roc_shmem_host_stream_blocks(__func__, nullptr, &transfer, stream);           \
  }
RS_BLOCK_TRANSFERS(RS_API_BLOCKS_ON_STREAM)

#define RS_API_ATTACHED_ATOMIC(name, parameters, op, operand, expected)                                   \
  RS_FORM_PAIR(RS_TEMPLATE, RS_BOTH, int, name, parameters, (attached_atomic<D>), attachment, offset, op, \
               (uint64_t)operand, (uint64_t)expected, old)
RS_ATTACHED_ATOMICS(RS_API_ATTACHED_ATOMIC)
