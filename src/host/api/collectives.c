/* <shmem.h>: barriers and collectives. */
#include "host/api/define.h"

static inline int run(const char *call, enum rs_collective_kind kind, enum rs_type type, size_t size, shmem_team_t team,
                      void *dest, const void *source, size_t count, int detail, ptrdiff_t dst, ptrdiff_t sst) {
  return roc_shmem_host_collective(
      call, &(struct rs_collective){kind, type, team, dest, source, count, size, detail, dst, sst, {0}});
}
#define RUN(kind, type, size, team, detail) \
  run(CALL, kind, type, size, team, dest, source, (size_t)nelems, detail, 1, 1)
#define SYNCHRONIZE(kind, team) run(CALL, kind, RS_BYTES, 0, team, NULL, NULL, 0, 0, 1, 1)

DEFINE(void, shmem_barrier_all, void) { SYNCHRONIZE(RS_BARRIER, SHMEM_TEAM_WORLD); }
DEFINE(void, shmem_sync_all, void) { SYNCHRONIZE(RS_SYNC, SHMEM_TEAM_WORLD); }
DEFINE(int, shmem_team_sync, shmem_team_t team) { return SYNCHRONIZE(RS_SYNC, team); }

#define DEFINE_ON_TEAM(name, T, kind, type, size, detail)                         \
  DEFINE(int, name, shmem_team_t team, T *dest, const T *source, size_t nelems) { \
    return RUN(kind, type, size, team, detail);                                   \
  }
#define DEFINE_MOVES(prefix, suffix, T, type, size)                       \
  DEFINE_ON_TEAM(prefix##collect##suffix, T, RS_COLLECT, type, size, 0)   \
  DEFINE_ON_TEAM(prefix##fcollect##suffix, T, RS_FCOLLECT, type, size, 0) \
  DEFINE_ON_TEAM(prefix##alltoall##suffix, T, RS_ALLTOALL, type, size, 0) \
  DEFINE_BROADCAST(prefix##broadcast##suffix, T, type, size)              \
  DEFINE_ALLTOALLS(prefix##alltoalls##suffix, T, type, size)
#define DEFINE_BROADCAST(name, T, type, size)                                                  \
  DEFINE(int, name, shmem_team_t team, T *dest, const T *source, size_t nelems, int PE_root) { \
    return RUN(RS_BROADCAST, type, size, team, PE_root);                                       \
  }
#define DEFINE_ALLTOALLS(name, T, type, size)                                                                   \
  DEFINE(int, name, shmem_team_t team, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems) { \
    return run(CALL, RS_ALLTOALL, type, size, team, dest, source, nelems, 0, dst, sst);                         \
  }
#define DEFINE_TYPED_MOVES(N, T, ...) DEFINE_MOVES(shmem_##N##_, , T, TYPE_OF(T), sizeof(T))
#define DEFINE_REDUCTION(N, T, op, code, suffix, kind) \
  DEFINE_ON_TEAM(shmem_##N##op##suffix, T, kind, TYPE_OF(T), sizeof(T), code)
RS_RMA_TYPES(DEFINE_TYPED_MOVES, )
DEFINE_MOVES(shmem_, mem, void, RS_BYTES, 1)
RS_REDUCTIONS(DEFINE_REDUCTION, _reduce, RS_REDUCE)
RS_ARITHMETIC_TYPES(DEFINE_REDUCTION, _sum, RS_OP_SUM, _inscan, RS_INSCAN)
RS_ARITHMETIC_TYPES(DEFINE_REDUCTION, _sum, RS_OP_SUM, _exscan, RS_EXSCAN)

#define SET roc_shmem_host_active_set(CALL, PE_start, logPE_stride, PE_size, rs_distinguishing_sync(pSync))
DEFINE(void, shmem_barrier, RS_ACTIVE_SET, long *pSync) { SYNCHRONIZE(RS_BARRIER, SET); }
DEFINE(void, shmem_sync, RS_ACTIVE_SET, long *pSync) { SYNCHRONIZE(RS_SYNC, SET); }

#define DEFINE_ON_SET(name, kind, size)                                                           \
  DEFINE(void, name, void *dest, const void *source, size_t nelems, RS_ACTIVE_SET, long *pSync) { \
    RUN(kind, RS_BYTES, size, SET, 0);                                                            \
  }
#define DEFINE_OLD_MOVES(bits, size, ...)                                                                          \
  DEFINE_ON_SET(shmem_collect##bits, RS_COLLECT, size)                                                             \
  DEFINE_ON_SET(shmem_fcollect##bits, RS_FCOLLECT, size)                                                           \
  DEFINE_ON_SET(shmem_alltoall##bits, RS_ALLTOALL, size)                                                           \
  DEFINE(void, shmem_broadcast##bits, void *dest, const void *source, size_t nelems, int PE_root, RS_ACTIVE_SET,   \
         long *pSync) {                                                                                            \
    RUN(RS_BROADCAST_TO_OTHERS, RS_BYTES, size, SET, PE_root);                                                     \
  }                                                                                                                \
  DEFINE(void, shmem_alltoalls##bits, void *dest, const void *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, \
         RS_ACTIVE_SET, long *pSync) {                                                                             \
    run(CALL, RS_ALLTOALL, RS_BYTES, size, SET, dest, source, nelems, 0, dst, sst);                                \
  }
#define DEFINE_OLD_REDUCTION(N, T, op, code, ...)                                                                   \
  DEFINE(void, shmem_##N##op##_to_all, T *dest, const T *source, int nelems, RS_ACTIVE_SET, T *pWrk, long *pSync) { \
    (void)pWrk;                                                                                                     \
    RUN(RS_REDUCE, TYPE_OF(T), sizeof(T), SET, code);                                                               \
  }
RS_OLD_ELEMENT_SIZES(DEFINE_OLD_MOVES, )
RS_OLD_REDUCTIONS(DEFINE_OLD_REDUCTION, )
