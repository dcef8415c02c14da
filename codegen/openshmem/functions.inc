/* Every function of <shmem.h>, and so of <pshmem.h>. */

#define RS_DECLARE(result, name, ...) __extension__ result name(__VA_ARGS__);
/* A function and its twin that takes a context first. */
#define RS_DECLARE_PAIR(result, name, ...)      \
  RS_DECLARE(result, shmem_##name, __VA_ARGS__) \
  RS_DECLARE(result, shmem_ctx_##name, shmem_ctx_t ctx, __VA_ARGS__)

/* Lifetime and queries */
RS_DECLARE(void, shmem_init, void)
RS_DECLARE(int, shmem_init_thread, int requested, int *provided)
RS_DECLARE(void, shmem_finalize, void)
RS_DECLARE(__attribute__((noreturn)) void, shmem_global_exit, int status)
RS_DECLARE(void, shmem_query_initialized, int *initialized)
RS_DECLARE(void, shmem_query_thread, int *provided)
RS_DECLARE(int, shmem_my_pe, void)
RS_DECLARE(int, shmem_n_pes, void)
RS_DECLARE(int, shmem_pe_accessible, int pe)
RS_DECLARE(int, shmem_addr_accessible, const void *addr, int pe)
RS_DECLARE(void *, shmem_ptr, const void *dest, int pe)
RS_DECLARE(void *, shmem_team_ptr, shmem_team_t team, const void *dest, int pe)
RS_DECLARE(void, shmem_info_get_version, int *major, int *minor)
RS_DECLARE(void, shmem_info_get_name, char *name)
RS_DECLARE(void, shmem_pcontrol, int level, ...)

/* The symmetric heap */
RS_DECLARE(void *, shmem_malloc, size_t size)
RS_DECLARE(void *, shmem_malloc_with_hints, size_t size, long hints)
RS_DECLARE(void *, shmem_calloc, size_t count, size_t size)
RS_DECLARE(void *, shmem_align, size_t alignment, size_t size)
RS_DECLARE(void *, shmem_realloc, void *ptr, size_t size)
RS_DECLARE(void, shmem_free, void *ptr)

/* Teams and contexts */
RS_DECLARE(int, shmem_team_my_pe, shmem_team_t team)
RS_DECLARE(int, shmem_team_n_pes, shmem_team_t team)
RS_DECLARE(int, shmem_team_get_config, shmem_team_t team, long config_mask, shmem_team_config_t *config)
RS_DECLARE(int, shmem_team_translate_pe, shmem_team_t src_team, int src_pe, shmem_team_t dest_team)
RS_DECLARE(int, shmem_team_split_strided, shmem_team_t parent_team, int start, int stride, int size,
           const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team)
RS_DECLARE(int, shmem_team_split_2d, shmem_team_t parent_team, int xrange, const shmem_team_config_t *xaxis_config,
           long xaxis_mask, shmem_team_t *xaxis_team, const shmem_team_config_t *yaxis_config, long yaxis_mask,
           shmem_team_t *yaxis_team)
RS_DECLARE(void, shmem_team_destroy, shmem_team_t team)
RS_DECLARE(int, shmem_ctx_create, long options, shmem_ctx_t *ctx)
RS_DECLARE(int, shmem_team_create_ctx, shmem_team_t team, long options, shmem_ctx_t *ctx)
RS_DECLARE(void, shmem_ctx_destroy, shmem_ctx_t ctx)
RS_DECLARE(int, shmem_ctx_get_team, shmem_ctx_t ctx, shmem_team_t *team)
RS_DECLARE(void, shmem_ctx_session_start, shmem_ctx_t ctx, long options, const shmem_ctx_session_config_t *config,
           long config_mask)
RS_DECLARE(void, shmem_ctx_session_stop, shmem_ctx_t ctx)

/* Puts, gets and signals */
#define RS_DECLARE_CONTIGUOUS(put, get, T)                                                                          \
  RS_DECLARE_PAIR(void, put, T *dest, const T *source, size_t nelems, int pe)                                       \
  RS_DECLARE_PAIR(void, get, T *dest, const T *source, size_t nelems, int pe)                                       \
  RS_DECLARE_PAIR(void, put##_nbi, T *dest, const T *source, size_t nelems, int pe)                                 \
  RS_DECLARE_PAIR(void, get##_nbi, T *dest, const T *source, size_t nelems, int pe)                                 \
  RS_DECLARE_PAIR(void, put##_signal, T *dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal, \
                  int sig_op, int pe)                                                                               \
  RS_DECLARE_PAIR(void, put##_signal_nbi, T *dest, const T *source, size_t nelems, uint64_t *sig_addr,              \
                  uint64_t signal, int sig_op, int pe)
#define RS_DECLARE_STRIDED(elements, blocks, T)                                                                       \
  RS_DECLARE_PAIR(void, elements, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe)      \
  RS_DECLARE_PAIR(void, blocks, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, \
                  int pe)
#define RS_DECLARE_TYPED_RMA(N, T, ...)                  \
  RS_DECLARE_CONTIGUOUS(N##_put, N##_get, T)             \
  RS_DECLARE_STRIDED(N##_iput, N##_ibput, T)             \
  RS_DECLARE_STRIDED(N##_iget, N##_ibget, T)             \
  RS_DECLARE_PAIR(void, N##_p, T *dest, T value, int pe) \
  RS_DECLARE_PAIR(T, N##_g, const T *source, int pe)
#define RS_DECLARE_SIZED_RMA(bits, ...)             \
  RS_DECLARE_CONTIGUOUS(put##bits, get##bits, void) \
  RS_DECLARE_STRIDED(iput##bits, ibput##bits, void) \
  RS_DECLARE_STRIDED(iget##bits, ibget##bits, void)
RS_RMA_TYPES(RS_DECLARE_TYPED_RMA, )
RS_ELEMENT_SIZES(RS_DECLARE_SIZED_RMA, )
RS_DECLARE_CONTIGUOUS(putmem, getmem, void)
RS_DECLARE_PAIR(void, signal_add, uint64_t *sig_addr, uint64_t signal, int pe)
RS_DECLARE_PAIR(void, signal_set, uint64_t *sig_addr, uint64_t signal, int pe)
RS_DECLARE(uint64_t, shmem_signal_fetch, const uint64_t *sig_addr)
RS_DECLARE(uint64_t, shmem_signal_wait_until, uint64_t *sig_addr, int cmp, uint64_t cmp_value)

/* Atomics */
#define RS_DECLARE_FETCHING(name, T, ...) \
  RS_DECLARE_PAIR(T, name, __VA_ARGS__)   \
  RS_DECLARE_PAIR(void, name##_nbi, T *fetch, __VA_ARGS__)
#define RS_DECLARE_UPDATE(N, T, op)                               \
  RS_DECLARE_PAIR(void, N##_atomic##op, T *dest, T value, int pe) \
  RS_DECLARE_FETCHING(N##_atomic_fetch##op, T, T *dest, T value, int pe)
#define RS_DECLARE_EXTENDED_AMO(N, T, ...)                          \
  RS_DECLARE_FETCHING(N##_atomic_fetch, T, const T *source, int pe) \
  RS_DECLARE_FETCHING(N##_atomic_swap, T, T *dest, T value, int pe) \
  RS_DECLARE_PAIR(void, N##_atomic_set, T *dest, T value, int pe)
#define RS_DECLARE_AMO(N, T, ...)                                                   \
  RS_DECLARE_FETCHING(N##_atomic_compare_swap, T, T *dest, T cond, T value, int pe) \
  RS_DECLARE_FETCHING(N##_atomic_fetch_inc, T, T *dest, int pe)                     \
  RS_DECLARE_PAIR(void, N##_atomic_inc, T *dest, int pe)                            \
  RS_DECLARE_UPDATE(N, T, _add)
RS_EXTENDED_AMO_TYPES(RS_DECLARE_EXTENDED_AMO, )
RS_AMO_TYPES(RS_DECLARE_AMO, )
RS_BITWISE_AMO_TYPES(RS_DECLARE_UPDATE, _and)
RS_BITWISE_AMO_TYPES(RS_DECLARE_UPDATE, _or)
RS_BITWISE_AMO_TYPES(RS_DECLARE_UPDATE, _xor)

/* Waits and tests */
#define RS_DECLARE_SCALAR_WAITS(N, T, ...)                                \
  RS_DECLARE(void, shmem_##N##_wait_until, T *ivar, int cmp, T cmp_value) \
  RS_DECLARE(int, shmem_##N##_test, T *ivar, int cmp, T cmp_value)
#define RS_DECLARE_SET_WAITS(name, T, all_result, vector, operand)                                         \
  RS_DECLARE(all_result, name##_all##vector, T *ivars, size_t nelems, const int *status, int cmp, operand) \
  RS_DECLARE(size_t, name##_any##vector, T *ivars, size_t nelems, const int *status, int cmp, operand)     \
  RS_DECLARE(size_t, name##_some##vector, T *ivars, size_t nelems, size_t *indices, const int *status, int cmp, operand)
#define RS_DECLARE_WAITS(N, T, ...)                                                   \
  RS_DECLARE_SCALAR_WAITS(N, T, )                                                     \
  RS_DECLARE_SET_WAITS(shmem_##N##_wait_until, T, void, , T cmp_value)                \
  RS_DECLARE_SET_WAITS(shmem_##N##_wait_until, T, void, _vector, const T *cmp_values) \
  RS_DECLARE_SET_WAITS(shmem_##N##_test, T, int, , T cmp_value)                       \
  RS_DECLARE_SET_WAITS(shmem_##N##_test, T, int, _vector, const T *cmp_values)
RS_SYNC_TYPES(RS_DECLARE_WAITS, )

/* Ordering and locks */
RS_DECLARE(void, shmem_fence, void)
RS_DECLARE(void, shmem_ctx_fence, shmem_ctx_t ctx)
RS_DECLARE(void, shmem_quiet, void)
RS_DECLARE(void, shmem_ctx_quiet, shmem_ctx_t ctx)
RS_DECLARE_PAIR(void, pe_quiet, const int *target_pes, size_t npes)
RS_DECLARE(void, shmem_set_lock, volatile long *lock)
RS_DECLARE(int, shmem_test_lock, volatile long *lock)
RS_DECLARE(void, shmem_clear_lock, volatile long *lock)

/* Collectives */
RS_DECLARE(void, shmem_barrier_all, void)
RS_DECLARE(void, shmem_sync_all, void)
RS_DECLARE(int, shmem_team_sync, shmem_team_t team)
#define RS_DECLARE_MOVES(prefix, suffix, T)                                                                           \
  RS_DECLARE(int, prefix##broadcast##suffix, shmem_team_t team, T *dest, const T *source, size_t nelems, int PE_root) \
  RS_DECLARE(int, prefix##collect##suffix, shmem_team_t team, T *dest, const T *source, size_t nelems)                \
  RS_DECLARE(int, prefix##fcollect##suffix, shmem_team_t team, T *dest, const T *source, size_t nelems)               \
  RS_DECLARE(int, prefix##alltoall##suffix, shmem_team_t team, T *dest, const T *source, size_t nelems)               \
  RS_DECLARE(int, prefix##alltoalls##suffix, shmem_team_t team, T *dest, const T *source, ptrdiff_t dst,              \
             ptrdiff_t sst, size_t nelems)
#define RS_DECLARE_TYPED_MOVES(N, T, ...) RS_DECLARE_MOVES(shmem_##N##_, , T)
#define RS_DECLARE_REDUCTION(N, T, op, code, kind) \
  RS_DECLARE(int, shmem_##N##op##kind, shmem_team_t team, T *dest, const T *source, size_t nelems)
RS_RMA_TYPES(RS_DECLARE_TYPED_MOVES, )
RS_DECLARE_MOVES(shmem_, mem, void)
RS_REDUCTIONS(RS_DECLARE_REDUCTION, _reduce)
RS_ARITHMETIC_TYPES(RS_DECLARE_REDUCTION, _sum, RS_OP_SUM, _inscan)
RS_ARITHMETIC_TYPES(RS_DECLARE_REDUCTION, _sum, RS_OP_SUM, _exscan)

/* Deprecated: start-up and the heap */
RS_DECLARE(void, start_pes, int npes)
RS_DECLARE(int, _my_pe, void)
RS_DECLARE(int, _num_pes, void)
RS_DECLARE(void *, shmalloc, size_t size)
RS_DECLARE(void *, shmemalign, size_t alignment, size_t size)
RS_DECLARE(void *, shrealloc, void *ptr, size_t size)
RS_DECLARE(void, shfree, void *ptr)

/* Deprecated: atomics and waits */
#define RS_DECLARE_OLD_EXTENDED_AMO(N, T, ...)                \
  RS_DECLARE(T, shmem_##N##_fetch, const T *source, int pe)   \
  RS_DECLARE(void, shmem_##N##_set, T *dest, T value, int pe) \
  RS_DECLARE(T, shmem_##N##_swap, T *dest, T value, int pe)
#define RS_DECLARE_OLD_AMO(N, T, ...)                                \
  RS_DECLARE(T, shmem_##N##_cswap, T *dest, T cond, T value, int pe) \
  RS_DECLARE(T, shmem_##N##_finc, T *dest, int pe)                   \
  RS_DECLARE(void, shmem_##N##_inc, T *dest, int pe)                 \
  RS_DECLARE(T, shmem_##N##_fadd, T *dest, T value, int pe)          \
  RS_DECLARE(void, shmem_##N##_add, T *dest, T value, int pe)
#define RS_DECLARE_OLD_WAIT(N, T, ...) RS_DECLARE(void, shmem_##N##_wait, T *ivar, T cmp_value)
RS_EXTENDED_AMO_TYPES(RS_DECLARE_OLD_EXTENDED_AMO, )
RS_AMO_TYPES(RS_DECLARE_OLD_AMO, )
RS_OLD_INTEGER_TYPES(RS_DECLARE_OLD_WAIT, )
RS_DECLARE(void, shmem_wait, long *ivar, long cmp_value)
RS_DECLARE(void, shmem_wait_until, long *ivar, int cmp, long cmp_value)

/* Deprecated: active sets */
RS_DECLARE(void, shmem_barrier, RS_ACTIVE_SET, long *pSync)
RS_DECLARE(void, shmem_sync, RS_ACTIVE_SET, long *pSync)
#define RS_DECLARE_OLD_MOVES(bits, ...)                                                                                \
  RS_DECLARE(void, shmem_broadcast##bits, void *dest, const void *source, size_t nelems, int PE_root, RS_ACTIVE_SET,   \
             long *pSync)                                                                                              \
  RS_DECLARE(void, shmem_collect##bits, void *dest, const void *source, size_t nelems, RS_ACTIVE_SET, long *pSync)     \
  RS_DECLARE(void, shmem_fcollect##bits, void *dest, const void *source, size_t nelems, RS_ACTIVE_SET, long *pSync)    \
  RS_DECLARE(void, shmem_alltoall##bits, void *dest, const void *source, size_t nelems, RS_ACTIVE_SET, long *pSync)    \
  RS_DECLARE(void, shmem_alltoalls##bits, void *dest, const void *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, \
             RS_ACTIVE_SET, long *pSync)
#define RS_DECLARE_OLD_REDUCTION(N, T, op, ...) \
  RS_DECLARE(void, shmem_##N##op##_to_all, T *dest, const T *source, int nreduce, RS_ACTIVE_SET, T *pWrk, long *pSync)
RS_OLD_ELEMENT_SIZES(RS_DECLARE_OLD_MOVES, )
RS_OLD_REDUCTIONS(RS_DECLARE_OLD_REDUCTION, )

/* Removed from the standard. Caches are coherent, so these have nothing to do. */
RS_DECLARE(void, shmem_clear_cache_inv, void)
RS_DECLARE(void, shmem_set_cache_inv, void)
RS_DECLARE(void, shmem_udcflush, void)
RS_DECLARE(void, shmem_clear_cache_line_inv, void *dest)
RS_DECLARE(void, shmem_set_cache_line_inv, void *dest)
RS_DECLARE(void, shmem_udcflush_line, void *dest)
