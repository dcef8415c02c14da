/* <shmem.h>: puts, gets and signals. */
#include "host/rma/rma.h"

#include "host/api/define.h"

#define DEFINE_TRANSFER(name, T, size, core, completion)                      \
  DEFINE_PAIR(void, name, (T * dest, const T *source, size_t nelems, int pe), \
              core(CALL, ctx, dest, source, nelems, size, pe, completion))
#define DEFINE_PUT_SIGNAL(name, T, size, completion)                                                                   \
  DEFINE_PAIR(                                                                                                         \
      void, name, (T * dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal, int sig_op, int pe), \
      roc_shmem_host_put_signal(CALL, ctx, dest, source, nelems, size, sig_addr, signal, sig_op, pe, completion))
#define DEFINE_CONTIGUOUS(put, get, T, size)                              \
  DEFINE_TRANSFER(put, T, size, roc_shmem_host_put, RS_BLOCKING)          \
  DEFINE_TRANSFER(get, T, size, roc_shmem_host_get, RS_BLOCKING)          \
  DEFINE_TRANSFER(put##_nbi, T, size, roc_shmem_host_put, RS_NONBLOCKING) \
  DEFINE_TRANSFER(get##_nbi, T, size, roc_shmem_host_get, RS_NONBLOCKING) \
  DEFINE_PUT_SIGNAL(put##_signal, T, size, RS_BLOCKING)                   \
  DEFINE_PUT_SIGNAL(put##_signal_nbi, T, size, RS_NONBLOCKING)
#define DEFINE_STRIDED(elements, blocks, T, size, core)                                                         \
  DEFINE_PAIR(void, elements, (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe), \
              core(CALL, ctx, dest, source, &(struct rs_strides){dst, sst, 1, nelems, size}, pe))               \
  DEFINE_PAIR(void, blocks,                                                                                     \
              (T * dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, int pe),  \
              core(CALL, ctx, dest, source, &(struct rs_strides){dst, sst, bsize, nblocks, size}, pe))

/* The slow path gets a variable of its own, so that the fast path's can stay in a register. */
#define DEFINE_SCALAR(N, T)                                                                                        \
  DEFINE_PAIR(void, N##_p, (T * dest, T value, int pe),                                                            \
              char *target = rs_fast_target(ctx, dest, sizeof(T), pe, false);                                      \
              if (RS_LIKELY(target)) rs_move_on_host(target, &value, sizeof(T));                                   \
              else roc_shmem_host_put(CALL, ctx, dest, &(T){value}, 1, sizeof(T), pe, RS_BLOCKING))                \
  DEFINE_PAIR(                                                                                                     \
      T, N##_g, (const T *source, int pe), const char *target = rs_fast_target(ctx, source, sizeof(T), pe, false); \
      if (RS_LIKELY(target)) {                                                                                     \
        T fast;                                                                                                    \
        return rs_move_on_host(&fast, target, sizeof(T)), fast;                                                    \
      } T slow = 0;                                                                                                \
      roc_shmem_host_get(CALL, ctx, &slow, source, 1, sizeof(T), pe, RS_BLOCKING); return slow)

#define DEFINE_TYPED(N, T, ...)                                                 \
  DEFINE_CONTIGUOUS(N##_put, N##_get, T, sizeof(T))                             \
  DEFINE_STRIDED(N##_iput, N##_ibput, T, sizeof(T), roc_shmem_host_put_strided) \
  DEFINE_STRIDED(N##_iget, N##_ibget, T, sizeof(T), roc_shmem_host_get_strided) \
  DEFINE_SCALAR(N, T)
#define DEFINE_SIZED(bits, size, ...)                                             \
  DEFINE_CONTIGUOUS(put##bits, get##bits, void, size)                             \
  DEFINE_STRIDED(iput##bits, ibput##bits, void, size, roc_shmem_host_put_strided) \
  DEFINE_STRIDED(iget##bits, ibget##bits, void, size, roc_shmem_host_get_strided)
RS_RMA_TYPES(DEFINE_TYPED, )
RS_ELEMENT_SIZES(DEFINE_SIZED, )
DEFINE_CONTIGUOUS(putmem, getmem, void, 1)

#define DEFINE_SIGNAL(name, op)                                           \
  DEFINE_PAIR(void, name, (uint64_t * sig_addr, uint64_t signal, int pe), \
              roc_shmem_host_put_signal(CALL, ctx, NULL, NULL, 0, 1, sig_addr, signal, op, pe, RS_NONBLOCKING))
DEFINE_SIGNAL(signal_add, RS_SIGNAL_ADD)
DEFINE_SIGNAL(signal_set, RS_SIGNAL_SET)
