/* The lists from which codegen/openshmem declares calls and the library defines them, beyond <roc_shmem/types.h>. */
#ifndef ROC_SHMEM_OPENSHMEM_SETS_H
#define ROC_SHMEM_OPENSHMEM_SETS_H

#include <roc_shmem/types.h>

/* The parameters by which a deprecated collective names its PEs. */
#define RS_ACTIVE_SET int PE_start, int logPE_stride, int PE_size

/* clang-format off */
#define RS_NARROW_TYPES(X, ...) X(half, shmemx_half_t, __VA_ARGS__) X(bfloat16, shmemx_bfloat16_t, __VA_ARGS__)
#define RS_GPU_REAL_TYPES(X, ...) RS_REAL_TYPES(X, __VA_ARGS__) RS_NARROW_TYPES(X, __VA_ARGS__)
#define RS_GPU_TYPES(X, ...) RS_INTEGER_TYPES(X, __VA_ARGS__) RS_GPU_REAL_TYPES(X, __VA_ARGS__)
#define RS_GPU_ARITHMETIC_TYPES(X, ...) RS_GPU_TYPES(X, __VA_ARGS__) RS_COMPLEX_TYPES(X, __VA_ARGS__)
#define RS_NO_TYPES(X, ...)

/* X(name, type, operator's suffix, operator, suffix, kind) for each reduction and scan on a stream, and on the host. */
#define RS_GPU_REDUCTIONS(X, ...) \
  RS_REDUCTIONS_OF(RS_INTEGER_TYPES, RS_GPU_TYPES, RS_GPU_ARITHMETIC_TYPES, X, __VA_ARGS__) \
  RS_GPU_REAL_TYPES(X, _avg, RS_OP_AVG, __VA_ARGS__)
#define RS_SCANS_OF(TYPES, X) TYPES(X, _sum, RS_OP_SUM, _inscan, RS_INSCAN) TYPES(X, _sum, RS_OP_SUM, _exscan, RS_EXSCAN)
#define RS_STREAM_REDUCTIONS(X) \
  RS_GPU_REDUCTIONS(X, _reduce, RS_REDUCE) RS_GPU_REDUCTIONS(X, _reduce_scatter, RS_REDUCE_SCATTER) \
  RS_SCANS_OF(RS_GPU_ARITHMETIC_TYPES, X)
#define RS_HOST_REDUCTIONS(X) \
  RS_REDUCTIONS_OF(RS_NO_TYPES, RS_NARROW_TYPES, RS_NARROW_TYPES, X, _reduce, RS_REDUCE) \
  RS_GPU_REAL_TYPES(X, _avg, RS_OP_AVG, _reduce, RS_REDUCE) RS_GPU_REDUCTIONS(X, _reduce_scatter, RS_REDUCE_SCATTER) \
  RS_SCANS_OF(RS_NARROW_TYPES, X)

/* X(type's prefix, suffix, type, type's name) for the calls that only move data. */
#define RS_MOVED_TYPE(N, T, X) X(N##_, , T, N)
#define RS_MOVED_TYPES(X) RS_GPU_TYPES(RS_MOVED_TYPE, X) X(, mem, void, mem)
#define RS_NORM_TYPES(X) X(float, float, ) RS_NARROW_TYPES(X, )
#define RS_STREAM_WAIT_TYPES(X) RS_INTEGER_TYPES(X, ) RS_REAL_TYPES(X, )
/* clang-format on */

#endif
