/* The C11 type-generic forms of <shmem.h>. */

#define RS_ASSOCIATE(N, T, prefix, suffix) , T : prefix##N##suffix
#define RS_SELECT(TYPES, prefix, suffix, pointer) __extension__ _Generic(*(pointer)TYPES(RS_ASSOCIATE, prefix, suffix))
#define RS_GENERIC(TYPES, suffix, pointer, ...) RS_SELECT(TYPES, shmem_, suffix, pointer)(pointer, __VA_ARGS__)
#define RS_TEAM_GENERIC(TYPES, suffix, team, pointer, ...) \
  RS_SELECT(TYPES, shmem_, suffix, pointer)(team, pointer, __VA_ARGS__)

/* The first argument is the typed pointer, or a context and then the second is. Only the chosen one is dereferenced. */
#define RS_IF_CONTEXT(first, with, without) _Generic((first), shmem_ctx_t : with, default : without)
#define RS_CONTEXT_GENERIC_(TYPES, suffix, first, second, ...)                                    \
  RS_IF_CONTEXT(first, RS_SELECT(TYPES, shmem_ctx_, suffix, RS_IF_CONTEXT(first, second, first)), \
                RS_SELECT(TYPES, shmem_, suffix, RS_IF_CONTEXT(first, second, first)))
#define RS_CONTEXT_GENERIC(TYPES, suffix, ...) RS_CONTEXT_GENERIC_(TYPES, suffix, __VA_ARGS__, )(__VA_ARGS__)

#define shmem_put(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _put, __VA_ARGS__)
#define shmem_get(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _get, __VA_ARGS__)
#define shmem_put_nbi(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _put_nbi, __VA_ARGS__)
#define shmem_get_nbi(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _get_nbi, __VA_ARGS__)
#define shmem_p(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _p, __VA_ARGS__)
#define shmem_g(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _g, __VA_ARGS__)
#define shmem_iput(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _iput, __VA_ARGS__)
#define shmem_iget(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _iget, __VA_ARGS__)
#define shmem_ibput(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _ibput, __VA_ARGS__)
#define shmem_ibget(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _ibget, __VA_ARGS__)
#define shmem_put_signal(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) RS_CONTEXT_GENERIC(RS_RMA_BASIC_TYPES, _put_signal_nbi, __VA_ARGS__)

#define shmem_atomic_fetch(...) RS_CONTEXT_GENERIC(RS_EXTENDED_AMO_BASIC_TYPES, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) RS_CONTEXT_GENERIC(RS_EXTENDED_AMO_BASIC_TYPES, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_set(...) RS_CONTEXT_GENERIC(RS_EXTENDED_AMO_BASIC_TYPES, _atomic_set, __VA_ARGS__)
#define shmem_atomic_swap(...) RS_CONTEXT_GENERIC(RS_EXTENDED_AMO_BASIC_TYPES, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) RS_CONTEXT_GENERIC(RS_EXTENDED_AMO_BASIC_TYPES, _atomic_swap_nbi, __VA_ARGS__)

#define shmem_atomic_compare_swap(...) RS_CONTEXT_GENERIC(RS_AMO_BASIC_TYPES, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) RS_CONTEXT_GENERIC(RS_AMO_BASIC_TYPES, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_inc(...) RS_CONTEXT_GENERIC(RS_AMO_BASIC_TYPES, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) RS_CONTEXT_GENERIC(RS_AMO_BASIC_TYPES, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) RS_CONTEXT_GENERIC(RS_AMO_BASIC_TYPES, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_add(...) RS_CONTEXT_GENERIC(RS_AMO_BASIC_TYPES, _atomic_add, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) RS_CONTEXT_GENERIC(RS_AMO_BASIC_TYPES, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) RS_CONTEXT_GENERIC(RS_AMO_BASIC_TYPES, _atomic_fetch_add_nbi, __VA_ARGS__)

#define shmem_atomic_and(...) RS_CONTEXT_GENERIC(RS_BITWISE_AMO_BASIC_TYPES, _atomic_and, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) RS_CONTEXT_GENERIC(RS_BITWISE_AMO_BASIC_TYPES, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) \
  RS_CONTEXT_GENERIC(RS_BITWISE_AMO_BASIC_TYPES, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_or(...) RS_CONTEXT_GENERIC(RS_BITWISE_AMO_BASIC_TYPES, _atomic_or, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) RS_CONTEXT_GENERIC(RS_BITWISE_AMO_BASIC_TYPES, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) RS_CONTEXT_GENERIC(RS_BITWISE_AMO_BASIC_TYPES, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_xor(...) RS_CONTEXT_GENERIC(RS_BITWISE_AMO_BASIC_TYPES, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) RS_CONTEXT_GENERIC(RS_BITWISE_AMO_BASIC_TYPES, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) \
  RS_CONTEXT_GENERIC(RS_BITWISE_AMO_BASIC_TYPES, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_wait_until(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _wait_until, __VA_ARGS__)
#define shmem_test(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _test, __VA_ARGS__)

#define shmem_wait_until_all(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test_all(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _test_all, __VA_ARGS__)
#define shmem_test_all_vector(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _test_all_vector, __VA_ARGS__)
#define shmem_test_any(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _test_any, __VA_ARGS__)
#define shmem_test_any_vector(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _test_any_vector, __VA_ARGS__)
#define shmem_test_some(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _test_some, __VA_ARGS__)
#define shmem_test_some_vector(...) RS_GENERIC(RS_SYNC_BASIC_TYPES, _test_some_vector, __VA_ARGS__)

#define shmem_fetch(...) RS_GENERIC(RS_EXTENDED_AMO_BASIC_TYPES, _fetch, __VA_ARGS__)
#define shmem_set(...) RS_GENERIC(RS_EXTENDED_AMO_BASIC_TYPES, _set, __VA_ARGS__)
#define shmem_swap(...) RS_GENERIC(RS_EXTENDED_AMO_BASIC_TYPES, _swap, __VA_ARGS__)

#define shmem_cswap(...) RS_GENERIC(RS_AMO_BASIC_TYPES, _cswap, __VA_ARGS__)
#define shmem_finc(...) RS_GENERIC(RS_AMO_BASIC_TYPES, _finc, __VA_ARGS__)
#define shmem_inc(...) RS_GENERIC(RS_AMO_BASIC_TYPES, _inc, __VA_ARGS__)
#define shmem_fadd(...) RS_GENERIC(RS_AMO_BASIC_TYPES, _fadd, __VA_ARGS__)
#define shmem_add(...) RS_GENERIC(RS_AMO_BASIC_TYPES, _add, __VA_ARGS__)

#define shmem_broadcast(...) RS_TEAM_GENERIC(RS_RMA_BASIC_TYPES, _broadcast, __VA_ARGS__)
#define shmem_collect(...) RS_TEAM_GENERIC(RS_RMA_BASIC_TYPES, _collect, __VA_ARGS__)
#define shmem_fcollect(...) RS_TEAM_GENERIC(RS_RMA_BASIC_TYPES, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...) RS_TEAM_GENERIC(RS_RMA_BASIC_TYPES, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) RS_TEAM_GENERIC(RS_RMA_BASIC_TYPES, _alltoalls, __VA_ARGS__)
#define shmem_min_reduce(...) RS_TEAM_GENERIC(RS_RMA_BASIC_TYPES, _min_reduce, __VA_ARGS__)
#define shmem_max_reduce(...) RS_TEAM_GENERIC(RS_RMA_BASIC_TYPES, _max_reduce, __VA_ARGS__)
#define shmem_and_reduce(...) RS_TEAM_GENERIC(RS_BITWISE_REDUCE_BASIC_TYPES, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) RS_TEAM_GENERIC(RS_BITWISE_REDUCE_BASIC_TYPES, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) RS_TEAM_GENERIC(RS_BITWISE_REDUCE_BASIC_TYPES, _xor_reduce, __VA_ARGS__)
#define shmem_sum_reduce(...) RS_TEAM_GENERIC(RS_ARITHMETIC_BASIC_TYPES, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) RS_TEAM_GENERIC(RS_ARITHMETIC_BASIC_TYPES, _prod_reduce, __VA_ARGS__)
#define shmem_sum_inscan(...) RS_TEAM_GENERIC(RS_ARITHMETIC_BASIC_TYPES, _sum_inscan, __VA_ARGS__)
#define shmem_sum_exscan(...) RS_TEAM_GENERIC(RS_ARITHMETIC_BASIC_TYPES, _sum_exscan, __VA_ARGS__)

#define shmem_signal_add(first, ...) RS_IF_CONTEXT(first, shmem_ctx_signal_add, shmem_signal_add)(first, __VA_ARGS__)
#define shmem_signal_set(first, ...) RS_IF_CONTEXT(first, shmem_ctx_signal_set, shmem_signal_set)(first, __VA_ARGS__)
#define RS_FIRST(first, ...) first
#define shmem_sync(...) \
  _Generic((RS_FIRST(__VA_ARGS__, )), shmem_team_t : shmem_team_sync, default : shmem_sync)(__VA_ARGS__)
