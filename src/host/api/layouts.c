/* <shmemx.h>: layouts and attached memory. */
#include <shmemx.h>

#define DEFINE_CALL(name, parameters, ...) \
  int shmemx_##name parameters { return roc_shmem_host_##name(__func__, __VA_ARGS__); }
#define DEFINE_PAIR(name, parameters, core, ...)                                          \
  int shmemx_##name parameters { return core(__func__, SHMEM_CTX_DEFAULT, __VA_ARGS__); } \
  int shmemx_ctx_##name(shmem_ctx_t ctx, RS_UNWRAP parameters) { return core(__func__, ctx, __VA_ARGS__); }
#define DEFINE_TRANSFER(name, parameters, ...) \
  DEFINE_PAIR(name, parameters, roc_shmem_host_layout_transfer, &(struct rs_layout_transfer)__VA_ARGS__)
#define DEFINE_ATOMIC(name, parameters, op, operand, expected)                                       \
  DEFINE_PAIR(name, parameters, roc_shmem_host_attached_atomic, attachment, offset, op, sizeof *old, \
              (uint64_t)operand, (uint64_t)expected, old)
#define DEFINE_STREAM_TRANSFER(name, parameters, ...)                                                              \
  int shmemx_##name##_on_stream(RS_UNWRAP parameters, void *stream) {                                              \
    return roc_shmem_host_stream_layout_transfer(__func__, NULL, &(struct rs_layout_transfer)__VA_ARGS__, stream); \
  }
#define DEFINE_BLOCK_TRANSFER(name, parameters, ...)                                                     \
  int shmemx_##name##_on_stream(RS_UNWRAP parameters, void *stream) {                                    \
    return roc_shmem_host_stream_blocks(__func__, NULL, &(struct rs_block_transfer)__VA_ARGS__, stream); \
  }

RS_LAYOUT_CALLS(DEFINE_CALL)
RS_LAYOUT_TRANSFERS(DEFINE_TRANSFER)
RS_ATTACHED_ATOMICS(DEFINE_ATOMIC)
RS_STREAM_LAYOUT_TRANSFERS(DEFINE_STREAM_TRANSFER)
RS_BLOCK_TRANSFERS(DEFINE_BLOCK_TRANSFER)
