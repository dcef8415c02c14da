/* The calls of <shmemx.h> for streams, and for the types and operators that the standard lacks. */

#define RS_DECLARE_STREAM_TRANSFERS(N, M, T, nbi)                                                                \
  void shmemx_##N##put##M##nbi##_on_stream(T *dest, const T *source, size_t nelems, int pe, void *stream);       \
  void shmemx_##N##get##M##nbi##_on_stream(T *dest, const T *source, size_t nelems, int pe, void *stream);       \
  void shmemx_##N##put##M##_signal##nbi##_on_stream(T *dest, const T *source, size_t nelems, uint64_t *sig_addr, \
                                                    uint64_t signal, int sig_op, int pe, void *stream);
#define RS_DECLARE_STREAM_COLLECTIVE(name, T) \
  int shmemx_##name##_on_stream(shmem_team_t team, T *dest, const T *source, size_t nelems, void *stream);
#define RS_DECLARE_STREAM_MOVES(N, M, T, ...)                                                                       \
  RS_DECLARE_STREAM_TRANSFERS(N, M, T, )                                                                            \
  RS_DECLARE_STREAM_TRANSFERS(N, M, T, _nbi)                                                                        \
  RS_DECLARE_STREAM_COLLECTIVE(N##collect##M, T)                                                                    \
  RS_DECLARE_STREAM_COLLECTIVE(N##fcollect##M, T)                                                                   \
  RS_DECLARE_STREAM_COLLECTIVE(N##alltoall##M, T)                                                                   \
  int shmemx_##N##broadcast##M##_on_stream(shmem_team_t team, T *dest, const T *source, size_t nelems, int PE_root, \
                                           void *stream);                                                           \
  int shmemx_##N##alltoallv##M##_on_stream(shmem_team_t team, T *dest, const size_t *dest_nelems,                   \
                                           const size_t *dest_displs, const T *source, const size_t *source_nelems, \
                                           const size_t *source_displs, void *stream);
#define RS_DECLARE_STREAM_REDUCTION(N, T, op, code, suffix, kind) RS_DECLARE_STREAM_COLLECTIVE(N##op##suffix, T)
#define RS_DECLARE_STREAM_WAIT(N, T, ...)                                                                      \
  void shmemx_##N##_wait_until_on_stream(T *ivar, int cmp, T cmp_value, void *stream);                         \
  void shmemx_##N##_wait_until_all_on_stream(T *ivars, size_t nelems, const int *status, int cmp, T cmp_value, \
                                             void *stream);                                                    \
  void shmemx_##N##_wait_until_all_vector_on_stream(T *ivars, size_t nelems, const int *status, int cmp,       \
                                                    const T *cmp_values, void *stream);
#define RS_DECLARE_STREAM_STRIDED(N, M, T)                                                                            \
  void shmemx_##N##iput##M##_on_stream(T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe, \
                                       void *stream);                                                                 \
  void shmemx_##N##iget##M##_on_stream(T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe, \
                                       void *stream);
#define RS_DECLARE_STREAM_ELEMENTS(N, T, ...)                            \
  RS_DECLARE_STREAM_STRIDED(N##_, , T)                                   \
  void shmemx_##N##_p_on_stream(T *dest, T value, int pe, void *stream); \
  T shmemx_##N##_g_on_stream(const T *source, int pe, void *stream);
#define RS_DECLARE_STREAM_SIZED(bits, ...)    \
  RS_DECLARE_STREAM_TRANSFERS(, bits, void, ) \
  RS_DECLARE_STREAM_TRANSFERS(, bits, void, _nbi) RS_DECLARE_STREAM_STRIDED(, bits, void)
RS_STREAM_WAIT_TYPES(RS_DECLARE_STREAM_ELEMENTS)
RS_ELEMENT_SIZES(RS_DECLARE_STREAM_SIZED, )
RS_MOVED_TYPES(RS_DECLARE_STREAM_MOVES)
RS_STREAM_REDUCTIONS(RS_DECLARE_STREAM_REDUCTION)
RS_STREAM_WAIT_TYPES(RS_DECLARE_STREAM_WAIT)

#define RS_DECLARE_STREAM_NORM(N, T, ...)                                                                           \
  int shmemx_##N##_sum_reduce_rmsnorm_on_stream(shmem_team_t team, T *dest, T *residual_dest, const T *source,      \
                                                const T *residual, const T *weight, size_t rows, size_t row_length, \
                                                float epsilon, void *stream);
RS_NORM_TYPES(RS_DECLARE_STREAM_NORM)

void *shmemx_buffer_register_symmetric(void *addr, size_t length);
int shmemx_buffer_unregister_symmetric(void *addr);

int shmemx_team_create(const int *pes, int npes, shmem_team_t *new_team);

void shmemx_barrier_all_on_stream(void *stream);
void shmemx_sync_all_on_stream(void *stream);
int shmemx_barrier_on_stream(shmem_team_t team, void *stream);
int shmemx_team_sync_on_stream(shmem_team_t team, void *stream);
void shmemx_quiet_on_stream(void *stream);
void shmemx_signal_set_on_stream(uint64_t *sig_addr, uint64_t signal, int pe, void *stream);
void shmemx_signal_add_on_stream(uint64_t *sig_addr, uint64_t signal, int pe, void *stream);
void shmemx_signal_wait_until_on_stream(uint64_t *sig_addr, int cmp, uint64_t cmp_value, void *stream);
void shmemx_signal_consume_on_stream(uint64_t *sig_addr, uint64_t count, void *stream);

#define RS_DECLARE_HOST_REDUCTION(N, T, op, code, suffix, kind) \
  int shmemx_##N##op##suffix(shmem_team_t team, T *dest, const T *source, size_t nelems);
RS_HOST_REDUCTIONS(RS_DECLARE_HOST_REDUCTION)

#define RS_DECLARE_EXTENSION_PAIR(result, name, ...) \
  result shmemx_##name(__VA_ARGS__);                 \
  result shmemx_ctx_##name(shmem_ctx_t ctx, __VA_ARGS__);
#define RS_DECLARE_REAL_ATOMICS(N, T, ...)                                     \
  RS_DECLARE_EXTENSION_PAIR(void, N##_atomic_add, T *dest, T value, int pe)    \
  RS_DECLARE_EXTENSION_PAIR(T, N##_atomic_fetch_add, T *dest, T value, int pe) \
  RS_DECLARE_EXTENSION_PAIR(void, N##_atomic_fetch_add_nbi, T *fetch, T *dest, T value, int pe)
RS_REAL_TYPES(RS_DECLARE_REAL_ATOMICS, )
