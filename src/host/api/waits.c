/* <shmem.h>: waits and tests. */
#include <stdbool.h>

#include "host/api/define.h"

#define WAIT(...) WAIT_(__VA_ARGS__)
#define WAIT_(T, blocks, mode, ivars, count, indices, status, cmp, values, is_vector) \
  roc_shmem_host_wait(                                                                \
      CALL, &(struct rs_wait_set){ivars, count, indices, status, values, is_vector, blocks, cmp, TYPE_OF(T), mode})
#define WAIT_FOR_ONE(T, blocks, cmp) WAIT(T, blocks, RS_WAIT_ALL, ivar, 1, NULL, NULL, cmp, &cmp_value, false)

#define DEFINE_SCALAR(N, T, ...)                                                                      \
  DEFINE(void, shmem_##N##_wait_until, T *ivar, int cmp, T cmp_value) { WAIT_FOR_ONE(T, true, cmp); } \
  DEFINE(int, shmem_##N##_test, T *ivar, int cmp, T cmp_value) { return (int)WAIT_FOR_ONE(T, false, cmp); }
/* `give` is `return`, or nothing for a call that has no result. */
#define DEFINE_SETS(name, T, blocks, all_result, give, vector, operand, ...)                                           \
  DEFINE(all_result, name##_all##vector, T *ivars, size_t nelems, const int *status, int cmp, operand) {               \
    give(all_result) WAIT(T, blocks, RS_WAIT_ALL, ivars, nelems, NULL, status, cmp, __VA_ARGS__);                      \
  }                                                                                                                    \
  DEFINE(size_t, name##_any##vector, T *ivars, size_t nelems, const int *status, int cmp, operand) {                   \
    return WAIT(T, blocks, RS_WAIT_ANY, ivars, nelems, NULL, status, cmp, __VA_ARGS__);                                \
  }                                                                                                                    \
  DEFINE(size_t, name##_some##vector, T *ivars, size_t nelems, size_t *indices, const int *status, int cmp, operand) { \
    return WAIT(T, blocks, RS_WAIT_SOME, ivars, nelems, indices, status, cmp, __VA_ARGS__);                            \
  }
#define DEFINE_WAITS(N, T, ...)                                                                        \
  DEFINE_SCALAR(N, T, )                                                                                \
  DEFINE_SETS(shmem_##N##_wait_until, T, true, void, , , T cmp_value, &cmp_value, false)               \
  DEFINE_SETS(shmem_##N##_wait_until, T, true, void, , _vector, const T *cmp_values, cmp_values, true) \
  DEFINE_SETS(shmem_##N##_test, T, false, int, return, , T cmp_value, &cmp_value, false)               \
  DEFINE_SETS(shmem_##N##_test, T, false, int, return, _vector, const T *cmp_values, cmp_values, true)
RS_SYNC_TYPES(DEFINE_WAITS, )

#define DEFINE_OLD_WAIT(N, T, ...) \
  DEFINE(void, shmem_##N##_wait, T *ivar, T cmp_value) { WAIT_FOR_ONE(T, true, RS_CMP_NE); }
RS_OLD_INTEGER_TYPES(DEFINE_OLD_WAIT, )
DEFINE(void, shmem_wait, long *ivar, long cmp_value) { WAIT_FOR_ONE(long, true, RS_CMP_NE); }
DEFINE(void, shmem_wait_until, long *ivar, int cmp, long cmp_value) { WAIT_FOR_ONE(long, true, cmp); }

DEFINE(uint64_t, shmem_signal_fetch, const uint64_t *sig_addr) { return roc_shmem_host_signal_fetch(CALL, sig_addr); }
DEFINE(uint64_t, shmem_signal_wait_until, uint64_t *sig_addr, int cmp, uint64_t cmp_value) {
  return roc_shmem_host_signal_wait(CALL, sig_addr, cmp, cmp_value);
}
