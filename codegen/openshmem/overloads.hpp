// The type-generic forms of <shmem.h>, as C++ overloads.

#define RS_OVERLOAD(N, result, name, parameters, arguments) \
  __extension__ inline result shmem##name parameters { return shmem_##N##name arguments; }
#define RS_OVERLOAD_PAIR(N, result, name, parameters, arguments)     \
  RS_OVERLOAD(N, result, name, parameters, arguments)                \
  inline result shmem##name(shmem_ctx_t ctx, RS_UNWRAP parameters) { \
    return shmem_ctx_##N##name(ctx, RS_UNWRAP arguments);            \
  }

#define RS_OVERLOAD_TRANSFER(N, T, name) \
  RS_OVERLOAD_PAIR(N, void, name, (T * dest, const T *source, size_t nelems, int pe), (dest, source, nelems, pe))
#define RS_OVERLOAD_SIGNAL(N, T, name)                                                                     \
  RS_OVERLOAD_PAIR(                                                                                        \
      N, void, name,                                                                                       \
      (T * dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal, int sig_op, int pe), \
      (dest, source, nelems, sig_addr, signal, sig_op, pe))
#define RS_OVERLOAD_STRIDED(N, T, elements, blocks)                                                                 \
  RS_OVERLOAD_PAIR(N, void, elements,                                                                               \
                   (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe),                \
                   (dest, source, dst, sst, nelems, pe))                                                            \
  RS_OVERLOAD_PAIR(N, void, blocks,                                                                                 \
                   (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, int pe), \
                   (dest, source, dst, sst, bsize, nblocks, pe))
#define RS_OVERLOAD_COLLECTIVE(N, T, name) \
  RS_OVERLOAD(N, int, name, (shmem_team_t team, T * dest, const T *source, size_t nelems), (team, dest, source, nelems))
#define RS_OVERLOAD_RMA(N, T, ...)                                                                            \
  RS_OVERLOAD_TRANSFER(N, T, _put)                                                                            \
  RS_OVERLOAD_TRANSFER(N, T, _get)                                                                            \
  RS_OVERLOAD_TRANSFER(N, T, _put_nbi)                                                                        \
  RS_OVERLOAD_TRANSFER(N, T, _get_nbi)                                                                        \
  RS_OVERLOAD_SIGNAL(N, T, _put_signal)                                                                       \
  RS_OVERLOAD_SIGNAL(N, T, _put_signal_nbi)                                                                   \
  RS_OVERLOAD_STRIDED(N, T, _iput, _ibput)                                                                    \
  RS_OVERLOAD_STRIDED(N, T, _iget, _ibget)                                                                    \
  RS_OVERLOAD_PAIR(N, void, _p, (T * dest, T value, int pe), (dest, value, pe))                               \
  RS_OVERLOAD_PAIR(N, T, _g, (const T *source, int pe), (source, pe))                                         \
  RS_OVERLOAD(N, int, _broadcast, (shmem_team_t team, T * dest, const T *source, size_t nelems, int PE_root), \
              (team, dest, source, nelems, PE_root))                                                          \
  RS_OVERLOAD(N, int, _alltoalls,                                                                             \
              (shmem_team_t team, T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems),    \
              (team, dest, source, dst, sst, nelems))                                                         \
  RS_OVERLOAD_COLLECTIVE(N, T, _collect)                                                                      \
  RS_OVERLOAD_COLLECTIVE(N, T, _fcollect)                                                                     \
  RS_OVERLOAD_COLLECTIVE(N, T, _alltoall)
#define RS_OVERLOAD_REDUCTION(N, T, op, ...) RS_OVERLOAD_COLLECTIVE(N, T, op##_reduce)
RS_RMA_BASIC_TYPES(RS_OVERLOAD_RMA, )
RS_REDUCTIONS_OF(RS_BITWISE_REDUCE_BASIC_TYPES, RS_RMA_BASIC_TYPES, RS_ARITHMETIC_BASIC_TYPES, RS_OVERLOAD_REDUCTION, )
RS_ARITHMETIC_BASIC_TYPES(RS_OVERLOAD_COLLECTIVE, _sum_inscan)
RS_ARITHMETIC_BASIC_TYPES(RS_OVERLOAD_COLLECTIVE, _sum_exscan)

#define RS_OVERLOAD_FETCHING(N, T, name, parameters, arguments) \
  RS_OVERLOAD_PAIR(N, T, name, parameters, arguments)           \
  RS_OVERLOAD_PAIR(N, void, name##_nbi, (T * fetch, RS_UNWRAP parameters), (fetch, RS_UNWRAP arguments))
#define RS_OVERLOAD_UPDATE(N, T, op)                                                     \
  RS_OVERLOAD_PAIR(N, void, _atomic##op, (T * dest, T value, int pe), (dest, value, pe)) \
  RS_OVERLOAD_FETCHING(N, T, _atomic_fetch##op, (T * dest, T value, int pe), (dest, value, pe))
#define RS_OVERLOAD_EXTENDED_AMO(N, T, ...)                                                \
  RS_OVERLOAD_FETCHING(N, T, _atomic_fetch, (const T *source, int pe), (source, pe))       \
  RS_OVERLOAD_FETCHING(N, T, _atomic_swap, (T * dest, T value, int pe), (dest, value, pe)) \
  RS_OVERLOAD_PAIR(N, void, _atomic_set, (T * dest, T value, int pe), (dest, value, pe))
#define RS_OVERLOAD_AMO(N, T, ...)                                                                               \
  RS_OVERLOAD_FETCHING(N, T, _atomic_compare_swap, (T * dest, T cond, T value, int pe), (dest, cond, value, pe)) \
  RS_OVERLOAD_FETCHING(N, T, _atomic_fetch_inc, (T * dest, int pe), (dest, pe))                                  \
  RS_OVERLOAD_PAIR(N, void, _atomic_inc, (T * dest, int pe), (dest, pe))                                         \
  RS_OVERLOAD_UPDATE(N, T, _add)
RS_EXTENDED_AMO_BASIC_TYPES(RS_OVERLOAD_EXTENDED_AMO, )
RS_AMO_BASIC_TYPES(RS_OVERLOAD_AMO, )
RS_BITWISE_AMO_BASIC_TYPES(RS_OVERLOAD_UPDATE, _and)
RS_BITWISE_AMO_BASIC_TYPES(RS_OVERLOAD_UPDATE, _or)
RS_BITWISE_AMO_BASIC_TYPES(RS_OVERLOAD_UPDATE, _xor)

#define RS_OVERLOAD_SET_WAITS(N, T, name, all_result, vector, Operand)                                              \
  RS_OVERLOAD(N, all_result, name##_all##vector,                                                                    \
              (T * ivars, size_t nelems, const int *status, int cmp, Operand value),                                \
              (ivars, nelems, status, cmp, value))                                                                  \
  RS_OVERLOAD(N, size_t, name##_any##vector, (T * ivars, size_t nelems, const int *status, int cmp, Operand value), \
              (ivars, nelems, status, cmp, value))                                                                  \
  RS_OVERLOAD(N, size_t, name##_some##vector,                                                                       \
              (T * ivars, size_t nelems, size_t * indices, const int *status, int cmp, Operand value),              \
              (ivars, nelems, indices, status, cmp, value))
#define RS_OVERLOAD_WAITS(N, T, ...)                                 \
  RS_OVERLOAD_SET_WAITS(N, T, _wait_until, void, , T)                \
  RS_OVERLOAD_SET_WAITS(N, T, _wait_until, void, _vector, const T *) \
  RS_OVERLOAD_SET_WAITS(N, T, _test, int, , T)                       \
  RS_OVERLOAD_SET_WAITS(N, T, _test, int, _vector, const T *)
// Templates, because the deprecated C function shmem_wait_until already has the signature for long.
#define RS_OVERLOAD_SCALAR_WAITS(N, T, ...)                                    \
  RS_OVERLOAD(N, int, _test, (T * ivar, int cmp, T value), (ivar, cmp, value)) \
  template <int = 0>                                                           \
  inline void shmem_wait_until(T *ivar, int cmp, T value) {                    \
    shmem_##N##_wait_until(ivar, cmp, value);                                  \
  }
RS_SYNC_BASIC_TYPES(RS_OVERLOAD_WAITS, )
RS_SYNC_BASIC_TYPES(RS_OVERLOAD_SCALAR_WAITS, )

#define RS_OVERLOAD_OLD_EXTENDED_AMO(N, T, ...)                              \
  RS_OVERLOAD(N, T, _fetch, (const T *source, int pe), (source, pe))         \
  RS_OVERLOAD(N, void, _set, (T * dest, T value, int pe), (dest, value, pe)) \
  RS_OVERLOAD(N, T, _swap, (T * dest, T value, int pe), (dest, value, pe))
#define RS_OVERLOAD_OLD_AMO(N, T, ...)                                                    \
  RS_OVERLOAD(N, T, _cswap, (T * dest, T cond, T value, int pe), (dest, cond, value, pe)) \
  RS_OVERLOAD(N, T, _finc, (T * dest, int pe), (dest, pe))                                \
  RS_OVERLOAD(N, void, _inc, (T * dest, int pe), (dest, pe))                              \
  RS_OVERLOAD(N, T, _fadd, (T * dest, T value, int pe), (dest, value, pe))                \
  RS_OVERLOAD(N, void, _add, (T * dest, T value, int pe), (dest, value, pe))
RS_EXTENDED_AMO_BASIC_TYPES(RS_OVERLOAD_OLD_EXTENDED_AMO, )
RS_AMO_BASIC_TYPES(RS_OVERLOAD_OLD_AMO, )

inline void shmem_signal_add(shmem_ctx_t ctx, uint64_t *sig_addr, uint64_t signal, int pe) {
  shmem_ctx_signal_add(ctx, sig_addr, signal, pe);
}
inline void shmem_signal_set(shmem_ctx_t ctx, uint64_t *sig_addr, uint64_t signal, int pe) {
  shmem_ctx_signal_set(ctx, sig_addr, signal, pe);
}
inline int shmem_sync(shmem_team_t team) { return shmem_team_sync(team); }
