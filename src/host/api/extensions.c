/* <shmemx.h>: stream-ordered calls, and the types and operators that the standard lacks. */
#include "host/api/define.h"
/* After the above, which keeps the generics out. */
#include <shmemx.h>
#include <stdbool.h>
#include <string.h>

/* The code and size of each type, by its name. */
#define DEFINE_ELEMENT(N, T, ...) enum { N##_type = TYPE_OF(T), N##_size = sizeof(T) };
RS_INTEGER_TYPES(DEFINE_ELEMENT, )
RS_REAL_TYPES(DEFINE_ELEMENT, )
RS_COMPLEX_TYPES(DEFINE_ELEMENT, )
enum {
  half_type = RS_HALF,
  half_size = 2,
  bfloat16_type = RS_BFLOAT16,
  bfloat16_size = 2,
  mem_type = RS_BYTES,
  mem_size = 1
};

#define COLLECTIVE(kind, E, count, detail, ...)                                                      \
  &(struct rs_collective) {                                                                          \
    kind, (enum rs_type)E##_type, team, dest, source, count, E##_size, detail, 1, 1, { __VA_ARGS__ } \
  }

#define DEFINE_TRANSFERS(N, M, T, size, nbi, completion)                                                            \
  void shmemx_##N##put##M##nbi##_on_stream(T *dest, const T *source, size_t nelems, int pe, void *stream) {         \
    roc_shmem_host_stream_put(__func__, NULL, dest, source, nelems, size, NULL, 0, 0, pe, completion, stream);      \
  }                                                                                                                 \
  void shmemx_##N##get##M##nbi##_on_stream(T *dest, const T *source, size_t nelems, int pe, void *stream) {         \
    roc_shmem_host_stream_get(__func__, NULL, dest, source, nelems, size, pe, completion, stream);                  \
  }                                                                                                                 \
  void shmemx_##N##put##M##_signal##nbi##_on_stream(T *dest, const T *source, size_t nelems, uint64_t *sig_addr,    \
                                                    uint64_t signal, int sig_op, int pe, void *stream) {            \
    roc_shmem_host_stream_put(__func__, NULL, dest, source, nelems, size, sig_addr, signal, sig_op, pe, completion, \
                              stream);                                                                              \
  }
#define DEFINE_COLLECTIVE(name, T, E, kind, detail)                                                         \
  int shmemx_##name##_on_stream(shmem_team_t team, T *dest, const T *source, size_t nelems, void *stream) { \
    return roc_shmem_host_stream_collective(__func__, COLLECTIVE(kind, E, nelems, detail, 0), stream);      \
  }
#define DEFINE_MOVES(N, M, T, E)                                                                                      \
  DEFINE_TRANSFERS(N, M, T, E##_size, , RS_BLOCKING)                                                                  \
  DEFINE_TRANSFERS(N, M, T, E##_size, _nbi, RS_NONBLOCKING)                                                           \
  DEFINE_COLLECTIVE(N##collect##M, T, E, RS_COLLECT, 0)                                                               \
  DEFINE_COLLECTIVE(N##fcollect##M, T, E, RS_FCOLLECT, 0)                                                             \
  DEFINE_COLLECTIVE(N##alltoall##M, T, E, RS_ALLTOALL, 0)                                                             \
  int shmemx_##N##broadcast##M##_on_stream(shmem_team_t team, T *dest, const T *source, size_t nelems, int PE_root,   \
                                           void *stream) {                                                            \
    return roc_shmem_host_stream_collective(__func__, COLLECTIVE(RS_BROADCAST, E, nelems, PE_root, 0), stream);       \
  }                                                                                                                   \
  int shmemx_##N##alltoallv##M##_on_stream(shmem_team_t team, T *dest, const size_t *dest_nelems,                     \
                                           const size_t *dest_displs, const T *source, const size_t *source_nelems,   \
                                           const size_t *source_displs, void *stream) {                               \
    return roc_shmem_host_stream_collective(                                                                          \
        __func__, COLLECTIVE(RS_ALLTOALLV, E, 0, 0, dest_nelems, dest_displs, source_nelems, source_displs), stream); \
  }
#define DEFINE_STREAM_REDUCTION(N, T, op, code, suffix, kind) DEFINE_COLLECTIVE(N##op##suffix, T, N, kind, code)
#define DEFINE_WAIT(N, T, ...)                                                                        \
  void shmemx_##N##_wait_until_on_stream(T *ivar, int cmp, T cmp_value, void *stream) {               \
    roc_shmem_host_stream_wait(__func__, NULL, ivar, TYPE_OF(T), sizeof(T), cmp, &cmp_value, stream); \
  }                                                                                                   \
  DEFINE_WAIT_ALL(N##_wait_until_all, T, T cmp_value, &cmp_value, false)                              \
  DEFINE_WAIT_ALL(N##_wait_until_all_vector, T, const T *cmp_values, cmp_values, true)
#define DEFINE_WAIT_ALL(name, T, operand, values, is_vector)                                                   \
  void shmemx_##name##_on_stream(T *ivars, size_t nelems, const int *status, int cmp, operand, void *stream) { \
    const struct rs_wait_set set = {                                                                           \
        ivars, nelems, NULL, status, values, is_vector, true, cmp, TYPE_OF(T), RS_WAIT_ALL};                   \
    roc_shmem_host_stream_wait_all(__func__, &set, sizeof(T), stream);                                         \
  }
#define DEFINE_STRIDED(name, T, size, is_put)                                                                          \
  void shmemx_##name##_on_stream(T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe,        \
                                 void *stream) {                                                                       \
    roc_shmem_host_stream_strided(__func__, is_put, dest, source, &(struct rs_strides){dst, sst, 1, nelems, size}, pe, \
                                  stream);                                                                             \
  }
#define DEFINE_ELEMENTS(N, T, ...)                                                       \
  DEFINE_STRIDED(N##_iput, T, sizeof(T), true)                                           \
  DEFINE_STRIDED(N##_iget, T, sizeof(T), false)                                          \
  void shmemx_##N##_p_on_stream(T *dest, T value, int pe, void *stream) {                \
    roc_shmem_host_stream_put_value(__func__, dest, &value, sizeof value, pe, stream);   \
  }                                                                                      \
  T shmemx_##N##_g_on_stream(const T *source, int pe, void *stream) {                    \
    T value = 0;                                                                         \
    roc_shmem_host_stream_get_value(__func__, &value, source, sizeof value, pe, stream); \
    return value;                                                                        \
  }
#define DEFINE_SIZED(bits, bytes, ...)                        \
  DEFINE_TRANSFERS(, bits, void, bytes, , RS_BLOCKING)        \
  DEFINE_TRANSFERS(, bits, void, bytes, _nbi, RS_NONBLOCKING) \
  DEFINE_STRIDED(iput##bits, void, bytes, true) DEFINE_STRIDED(iget##bits, void, bytes, false)
RS_STREAM_WAIT_TYPES(DEFINE_ELEMENTS)
RS_ELEMENT_SIZES(DEFINE_SIZED, )
RS_MOVED_TYPES(DEFINE_MOVES)
RS_STREAM_REDUCTIONS(DEFINE_STREAM_REDUCTION)
RS_STREAM_WAIT_TYPES(DEFINE_WAIT)

#define DEFINE_NORM(N, T, ...)                                                                                      \
  int shmemx_##N##_sum_reduce_rmsnorm_on_stream(shmem_team_t team, T *dest, T *residual_dest, const T *source,      \
                                                const T *residual, const T *weight, size_t rows, size_t row_length, \
                                                float epsilon, void *stream) {                                      \
    const struct rs_norm norm = {                                                                                   \
        (enum rs_type)N##_type, team, dest, residual_dest, source, residual, weight, rows, row_length, epsilon};    \
    return roc_shmem_host_stream_norm(__func__, &norm, stream);                                                     \
  }
RS_NORM_TYPES(DEFINE_NORM)

static int synchronize(const char *call, enum rs_collective_kind kind, shmem_team_t team, void *stream) {
  return roc_shmem_host_stream_collective(call, &(struct rs_collective){.kind = kind, .type = RS_BYTES, .team = team},
                                          stream);
}

void shmemx_barrier_all_on_stream(void *stream) { synchronize(__func__, RS_BARRIER, SHMEM_TEAM_WORLD, stream); }
void shmemx_sync_all_on_stream(void *stream) { synchronize(__func__, RS_SYNC, SHMEM_TEAM_WORLD, stream); }
int shmemx_barrier_on_stream(shmem_team_t team, void *stream) {
  return synchronize(__func__, RS_BARRIER, team, stream);
}
int shmemx_team_sync_on_stream(shmem_team_t team, void *stream) { return synchronize(__func__, RS_SYNC, team, stream); }
void shmemx_quiet_on_stream(void *stream) { roc_shmem_host_stream_quiet(__func__, stream); }

void shmemx_signal_set_on_stream(uint64_t *sig_addr, uint64_t signal, int pe, void *stream) {
  roc_shmem_host_stream_put(__func__, NULL, NULL, NULL, 0, 1, sig_addr, signal, RS_SIGNAL_SET, pe, RS_BLOCKING, stream);
}

void shmemx_signal_add_on_stream(uint64_t *sig_addr, uint64_t signal, int pe, void *stream) {
  roc_shmem_host_stream_put(__func__, NULL, NULL, NULL, 0, 1, sig_addr, signal, RS_SIGNAL_ADD, pe, RS_BLOCKING, stream);
}

void shmemx_signal_wait_until_on_stream(uint64_t *sig_addr, int cmp, uint64_t cmp_value, void *stream) {
  roc_shmem_host_stream_wait(__func__, NULL, sig_addr, RS_UINT64, sizeof cmp_value, cmp, &cmp_value, stream);
}

void shmemx_signal_consume_on_stream(uint64_t *sig_addr, uint64_t count, void *stream) {
  roc_shmem_host_stream_consume(__func__, NULL, sig_addr, count, stream);
}

#define DEFINE_HOST_REDUCTION(N, T, op, code, suffix, kind)                                \
  int shmemx_##N##op##suffix(shmem_team_t team, T *dest, const T *source, size_t nelems) { \
    return roc_shmem_host_collective(__func__, COLLECTIVE(kind, N, nelems, code, 0));      \
  }
RS_HOST_REDUCTIONS(DEFINE_HOST_REDUCTION)

static void add_real(const char *call, shmem_ctx_t ctx, void *fetch, void *dest, const void *value, size_t width,
                     int pe, enum rs_completion completion) {
  uint64_t bits = 0;
  memcpy(&bits, value, width);
  roc_shmem_host_atomic(call, ctx, RS_ATOMIC_ADD_REAL, dest, width, bits, 0, fetch, pe, completion);
}

#define DEFINE_EXTENSION_PAIR(result, name, parameters, ...) \
  result shmemx_##name parameters {                          \
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;                     \
    __VA_ARGS__;                                             \
  }                                                          \
  result shmemx_ctx_##name(shmem_ctx_t ctx, RS_UNWRAP parameters) { __VA_ARGS__; }
#define ADD_REAL(fetch, completion) add_real(__func__, ctx, fetch, dest, &value, sizeof value, pe, completion)
#define DEFINE_REAL_ATOMICS(N, T, ...)                                                                            \
  DEFINE_EXTENSION_PAIR(void, N##_atomic_add, (T * dest, T value, int pe), ADD_REAL(NULL, RS_BLOCKING))           \
  DEFINE_EXTENSION_PAIR(T, N##_atomic_fetch_add, (T * dest, T value, int pe), T old; ADD_REAL(&old, RS_BLOCKING); \
                        return old)                                                                               \
  DEFINE_EXTENSION_PAIR(void, N##_atomic_fetch_add_nbi, (T * fetch, T * dest, T value, int pe),                   \
                        ADD_REAL(fetch, RS_NONBLOCKING))
RS_REAL_TYPES(DEFINE_REAL_ATOMICS, )

int shmemx_team_create(const int *pes, int npes, shmem_team_t *new_team) {
  return roc_shmem_host_team_create(__func__, RS_JOB_DEFAULT, pes, npes, new_team);
}

void *shmemx_buffer_register_symmetric(void *addr, size_t length) {
  return roc_shmem_host_register(__func__, RS_JOB_DEFAULT, addr, length) ? NULL : addr;
}

int shmemx_buffer_unregister_symmetric(void *addr) { return roc_shmem_host_unregister(__func__, RS_JOB_DEFAULT, addr); }
