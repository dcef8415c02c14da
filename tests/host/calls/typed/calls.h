/* One checked call of every function in a family, for one type N, T and one spelling F. This compiles as C and C++. */
#ifndef TESTS_HOST_TYPED_CALLS_H
#define TESTS_HOST_TYPED_CALLS_H

#include "checker.h"

/* The spellings. Each says whether it passes a context. */
#define TYPED(N, verb, tail, ...) shmem_##N##verb##tail(__VA_ARGS__)
#define TYPED_CTX(N, verb, tail, ...) shmem_ctx_##N##verb##tail(call.ctx, __VA_ARGS__)
#define SIZED(N, verb, tail, ...) shmem##verb##N##tail(__VA_ARGS__)
#define SIZED_CTX(N, verb, tail, ...) shmem_ctx##verb##N##tail(call.ctx, __VA_ARGS__)
#define GENERIC(N, verb, tail, ...) shmem##verb##tail(__VA_ARGS__)
#define GENERIC_CTX(N, verb, tail, ...) shmem##verb##tail(call.ctx, __VA_ARGS__)
enum { TYPED_USES_CONTEXT = 0, SIZED_USES_CONTEXT = 0, GENERIC_USES_CONTEXT = 0 };
enum { TYPED_CTX_USES_CONTEXT = 1, SIZED_CTX_USES_CONTEXT = 1, GENERIC_CTX_USES_CONTEXT = 1 };

/* Runs CALLS for each type of a list. The calls expand only after the list has, because a generic uses the lists too
 * and a macro cannot expand inside itself. */
#define EACH_TYPE(LIST, CALLS, ...) RESCAN(LIST(LATER, CALLS, __VA_ARGS__))
#define LATER(N, T, ...) WITH_TYPE NOTHING()(N, T, __VA_ARGS__)
#define RESCAN(...) __VA_ARGS__
#define NOTHING()

#define KIND_OF(T) \
  (sizeof(__real__(T) 0) != sizeof(T) ? COMPLEX : __real__(T) 0.5 > 0 ? REAL : __real__(T) - 1 > 0 ? UNSIGNED : SIGNED)
#define WITH_ELEMENT(N, T, bytes, element_kind, CALLS, F, ...) \
  {                                                            \
    typedef T type;                                            \
    element.size = bytes;                                      \
    element.kind = element_kind;                               \
    uses_context = F##_USES_CONTEXT;                           \
    CALLS(N, F, __VA_ARGS__)                                   \
  }
#define WITH_TYPE(N, T, ...) WITH_ELEMENT(N, T, sizeof(T), KIND_OF(T), __VA_ARGS__, )
#define WITH_SIZE(N, bytes, ...) WITH_ELEMENT(N, void, bytes, UNSIGNED, __VA_ARGS__, )

#define TRY(operation, flags, statement)    \
  begin_call(operation, flags, #statement); \
  statement;                                \
  end_call();
#define TRY_REDUCTION(operation, op, flags, statement) \
  begin_reduction(operation, op, flags, #statement);   \
  statement;                                           \
  end_call();
#define TRY_WAIT(scope, flags, statement) \
  begin_waits(scope, flags, #statement);  \
  while (next_wait()) statement;

#define DEST ((type *)call.dest)
#define SOURCE ((const type *)call.source)
#define FETCHED ((type *)call.fetched)
#define OPERAND (*(type *)call.operand)
#define CONDITION (*(type *)call.condition)
#define SIGNAL call.signal, call.signal_value, call.signal_op
#define STRIDES DEST_STRIDE, SOURCE_STRIDE
#define WORLD_SET 0, 0, call.members

#define CONTIGUOUS_CALLS(N, F, ...)                                                  \
  TRY(PUT, 0, F(N, _put, , DEST, SOURCE, call.count, call.pe))                       \
  TRY(GET, 0, F(N, _get, , DEST, SOURCE, call.count, call.pe))                       \
  TRY(PUT, NONBLOCKING, F(N, _put, _nbi, DEST, SOURCE, call.count, call.pe))         \
  TRY(GET, NONBLOCKING, F(N, _get, _nbi, DEST, SOURCE, call.count, call.pe))         \
  TRY(PUT_SIGNAL, 0, F(N, _put, _signal, DEST, SOURCE, call.count, SIGNAL, call.pe)) \
  TRY(PUT_SIGNAL, NONBLOCKING, F(N, _put, _signal_nbi, DEST, SOURCE, call.count, SIGNAL, call.pe))
#define ARRAY_CALLS(N, F, ...)                                                          \
  CONTIGUOUS_CALLS(N, F, )                                                              \
  TRY(PUT_STRIDED, 0, F(N, _iput, , DEST, SOURCE, STRIDES, call.count, call.pe))        \
  TRY(GET_STRIDED, 0, F(N, _iget, , DEST, SOURCE, STRIDES, call.count, call.pe))        \
  TRY(PUT_BLOCKS, 0, F(N, _ibput, , DEST, SOURCE, STRIDES, BLOCK, call.count, call.pe)) \
  TRY(GET_BLOCKS, 0, F(N, _ibget, , DEST, SOURCE, STRIDES, BLOCK, call.count, call.pe))
#define RMA_CALLS(N, F, ...)                          \
  ARRAY_CALLS(N, F, )                                 \
  TRY(PUT_ONE, 0, F(N, _p, , DEST, *SOURCE, call.pe)) \
  TRY(GET_ONE, 0, *DEST = F(N, _g, , SOURCE, call.pe))
#define SIGNAL_CALLS(N, F, ...)                                                            \
  TRY(SIGNAL_SET, 0, F(N, _signal_set, , (type *)call.signal, call.signal_value, call.pe)) \
  TRY(SIGNAL_ADD, 0, F(N, _signal_add, , (type *)call.signal, call.signal_value, call.pe))

#define FETCHING_CALLS(operation, N, F, verb, ...)                       \
  TRY(operation, FETCHES, *FETCHED = F(N, verb, , __VA_ARGS__, call.pe)) \
  TRY(operation, FETCHES | NONBLOCKING, F(N, verb, _nbi, FETCHED, __VA_ARGS__, call.pe))
#define UPDATE_CALLS(operation, N, F, verb, ...)               \
  TRY(operation, 0, F(N, _atomic, verb, __VA_ARGS__, call.pe)) \
  FETCHING_CALLS(operation, N, F, _atomic_fetch##verb, __VA_ARGS__)
#define EXTENDED_AMO_CALLS(N, F, ...)                            \
  FETCHING_CALLS(FETCH, N, F, _atomic_fetch, (const type *)DEST) \
  FETCHING_CALLS(SET, N, F, _atomic_swap, DEST, OPERAND)         \
  TRY(SET, 0, F(N, _atomic_set, , DEST, OPERAND, call.pe))
#define AMO_CALLS(N, F, ...)                                                            \
  FETCHING_CALLS(COMPARE_EQUAL, N, F, _atomic_compare_swap, DEST, CONDITION, OPERAND)   \
  FETCHING_CALLS(COMPARE_UNEQUAL, N, F, _atomic_compare_swap, DEST, CONDITION, OPERAND) \
  UPDATE_CALLS(INCREMENT, N, F, _inc, DEST)                                             \
  UPDATE_CALLS(ADD, N, F, _add, DEST, OPERAND)
#define BITWISE_AMO_CALLS(N, F, ...)           \
  UPDATE_CALLS(AND, N, F, _and, DEST, OPERAND) \
  UPDATE_CALLS(OR, N, F, _or, DEST, OPERAND)   \
  UPDATE_CALLS(XOR, N, F, _xor, DEST, OPERAND)
#define OLD_EXTENDED_AMO_CALLS(N, F, ...)                             \
  TRY(FETCH, FETCHES, *FETCHED = F(N, _fetch, , DEST, call.pe))       \
  TRY(SET, FETCHES, *FETCHED = F(N, _swap, , DEST, OPERAND, call.pe)) \
  TRY(SET, 0, F(N, _set, , DEST, OPERAND, call.pe))
#define OLD_AMO_CALLS(N, F, ...)                                                              \
  TRY(COMPARE_EQUAL, FETCHES, *FETCHED = F(N, _cswap, , DEST, CONDITION, OPERAND, call.pe))   \
  TRY(COMPARE_UNEQUAL, FETCHES, *FETCHED = F(N, _cswap, , DEST, CONDITION, OPERAND, call.pe)) \
  TRY(INCREMENT, FETCHES, *FETCHED = F(N, _finc, , DEST, call.pe))                            \
  TRY(INCREMENT, 0, F(N, _inc, , DEST, call.pe))                                              \
  TRY(ADD, FETCHES, *FETCHED = F(N, _fadd, , DEST, OPERAND, call.pe))                         \
  TRY(ADD, 0, F(N, _add, , DEST, OPERAND, call.pe))

#define MOVE_CALLS(N, F, ...)                                                                         \
  TRY(BROADCAST, 0, call.status = F(N, _broadcast, , call.team, DEST, SOURCE, call.count, call.root)) \
  TRY(COLLECT, 0, call.status = F(N, _collect, , call.team, DEST, SOURCE, call.count))                \
  TRY(FCOLLECT, 0, call.status = F(N, _fcollect, , call.team, DEST, SOURCE, call.count))              \
  TRY(ALLTOALL, 0, call.status = F(N, _alltoall, , call.team, DEST, SOURCE, call.count))              \
  TRY(ALLTOALLS, 0, call.status = F(N, _alltoalls, , call.team, DEST, SOURCE, STRIDES, call.count))
#define OLD_MOVE_CALLS(N, F, ...)                                                                           \
  TRY(BROADCAST, ACTIVE_SET, F(N, _broadcast, , DEST, SOURCE, call.count, call.root, WORLD_SET, call.sync)) \
  TRY(COLLECT, ACTIVE_SET, F(N, _collect, , DEST, SOURCE, call.count, WORLD_SET, call.sync))                \
  TRY(FCOLLECT, ACTIVE_SET, F(N, _fcollect, , DEST, SOURCE, call.count, WORLD_SET, call.sync))              \
  TRY(ALLTOALL, ACTIVE_SET, F(N, _alltoall, , DEST, SOURCE, call.count, WORLD_SET, call.sync))              \
  TRY(ALLTOALLS, ACTIVE_SET, F(N, _alltoalls, , DEST, SOURCE, STRIDES, call.count, WORLD_SET, call.sync))

#define TEAM_REDUCTION(N, F, verb, op) \
  TRY_REDUCTION(REDUCE, op, 0, call.status = F(N, verb, _reduce, call.team, DEST, SOURCE, call.count))
#define OLD_REDUCTION(N, F, verb, op)   \
  TRY_REDUCTION(REDUCE, op, ACTIVE_SET, \
                F(N, verb, _to_all, DEST, SOURCE, (int)call.count, WORLD_SET, (type *)call.work, call.sync))
#define BITWISE_REDUCTIONS(N, F, FORM, ...) \
  FORM(N, F, _and, RS_OP_AND) FORM(N, F, _or, RS_OP_OR) FORM(N, F, _xor, RS_OP_XOR)
#define ORDERED_REDUCTIONS(N, F, FORM, ...) FORM(N, F, _min, RS_OP_MIN) FORM(N, F, _max, RS_OP_MAX)
#define ARITHMETIC_REDUCTIONS(N, F, FORM, ...) FORM(N, F, _sum, RS_OP_SUM) FORM(N, F, _prod, RS_OP_PROD)
#define SCAN_CALLS(N, F, ...)                                                                                 \
  TRY_REDUCTION(INSCAN, RS_OP_SUM, 0, call.status = F(N, _sum, _inscan, call.team, DEST, SOURCE, call.count)) \
  TRY_REDUCTION(EXSCAN, RS_OP_SUM, 0, call.status = F(N, _sum, _exscan, call.team, DEST, SOURCE, call.count))

#define VARIABLES ((type *)waiting.variables)
#define VALUES ((const type *)waiting.values)
#define MASKED_COMPARISON waiting.status, waiting.comparison
#define SCALAR_WAIT_CALLS(N, F, ...)                                                 \
  TRY_WAIT(ONE, BLOCKS, F(N, _wait_until, , VARIABLES, waiting.comparison, *VALUES)) \
  TRY_WAIT(ONE, 0, waiting.result = F(N, _test, , VARIABLES, waiting.comparison, *VALUES))
#define ANY_AND_SOME_CALLS(N, F, verb, tail, flags, values)                                                          \
  TRY_WAIT(ANY, flags, waiting.result = F(N, verb##_any, tail, VARIABLES, waiting.count, MASKED_COMPARISON, values)) \
  TRY_WAIT(                                                                                                          \
      SOME, flags,                                                                                                   \
      waiting.result = F(N, verb##_some, tail, VARIABLES, waiting.count, waiting.indices, MASKED_COMPARISON, values))
#define SET_WAIT_CALLS(N, F, tail, flags, values)                                                                   \
  TRY_WAIT(ALL, flags | BLOCKS, F(N, _wait_until_all, tail, VARIABLES, waiting.count, MASKED_COMPARISON, values))   \
  TRY_WAIT(ALL, flags, waiting.result = F(N, _test_all, tail, VARIABLES, waiting.count, MASKED_COMPARISON, values)) \
  ANY_AND_SOME_CALLS(N, F, _wait_until, tail, flags | BLOCKS, values)                                               \
  ANY_AND_SOME_CALLS(N, F, _test, tail, flags, values)
#define WAIT_CALLS(N, F, ...) \
  SCALAR_WAIT_CALLS(N, F, ) SET_WAIT_CALLS(N, F, , 0, *VALUES) SET_WAIT_CALLS(N, F, _vector, VECTOR, VALUES)
#define OLD_WAIT_CALLS(N, F, ...) TRY_WAIT(ONE, BLOCKS | UNTIL_CHANGED, F(N, _wait, , VARIABLES, *VALUES))

/* The calls that have a typed name and a generic one. */
#define CALLS_WITH_CONTEXT_TWINS(F)                       \
  EACH_TYPE(RS_RMA_TYPES, RMA_CALLS, F)                   \
  EACH_TYPE(RS_EXTENDED_AMO_TYPES, EXTENDED_AMO_CALLS, F) \
  EACH_TYPE(RS_AMO_TYPES, AMO_CALLS, F)                   \
  EACH_TYPE(RS_BITWISE_AMO_TYPES, BITWISE_AMO_CALLS, F)
#define CALLS_WITHOUT_CONTEXT_TWINS(F)                                      \
  EACH_TYPE(RS_EXTENDED_AMO_TYPES, OLD_EXTENDED_AMO_CALLS, F)               \
  EACH_TYPE(RS_AMO_TYPES, OLD_AMO_CALLS, F)                                 \
  EACH_TYPE(RS_RMA_TYPES, MOVE_CALLS, F)                                    \
  EACH_TYPE(RS_BITWISE_REDUCE_TYPES, BITWISE_REDUCTIONS, F, TEAM_REDUCTION) \
  EACH_TYPE(RS_RMA_TYPES, ORDERED_REDUCTIONS, F, TEAM_REDUCTION)            \
  EACH_TYPE(RS_ARITHMETIC_TYPES, ARITHMETIC_REDUCTIONS, F, TEAM_REDUCTION)  \
  EACH_TYPE(RS_ARITHMETIC_TYPES, SCAN_CALLS, F)                             \
  EACH_TYPE(RS_SYNC_TYPES, WAIT_CALLS, F)
#define GENERIC_CALLS                          \
  CALLS_WITH_CONTEXT_TWINS(GENERIC)            \
  CALLS_WITH_CONTEXT_TWINS(GENERIC_CTX)        \
  CALLS_WITHOUT_CONTEXT_TWINS(GENERIC)         \
  WITH_TYPE(, uint64_t, SIGNAL_CALLS, GENERIC) \
  WITH_TYPE(, uint64_t, SIGNAL_CALLS, GENERIC_CTX)

#endif
