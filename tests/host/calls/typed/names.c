/* Calls every function that is named by a type or a size, and its twin that takes a context. */
#include "calls.h"

/* The lists drive both the library and this test, so only the standard's own counts can show a missing type. */
#define ONE_MORE(...) +1
#define CHECK_COUNT(LIST, count) _Static_assert(0 LIST(ONE_MORE, ) == count, #LIST " has " #count " types")
CHECK_COUNT(RS_RMA_TYPES, 24);
CHECK_COUNT(RS_AMO_TYPES, 12);
CHECK_COUNT(RS_EXTENDED_AMO_TYPES, 14);
CHECK_COUNT(RS_BITWISE_AMO_TYPES, 7);
CHECK_COUNT(RS_SYNC_TYPES, 14);
CHECK_COUNT(RS_BITWISE_REDUCE_TYPES, 14);
CHECK_COUNT(RS_ARITHMETIC_TYPES, 26);
CHECK_COUNT(RS_OLD_REDUCTIONS, 44);

/* The parentheses reach the function where a generic has the same name. */
#define FUNCTION(N, verb, tail, ...) (shmem##verb##tail)(__VA_ARGS__)
enum { FUNCTION_USES_CONTEXT = 0 };
#define OLD_WAIT_UNTIL_CALL(N, F, ...) \
  TRY_WAIT(ONE, BLOCKS, F(N, _wait_until, , VARIABLES, waiting.comparison, *VALUES))

static void typed_calls(void) {
  CALLS_WITH_CONTEXT_TWINS(TYPED)
  CALLS_WITH_CONTEXT_TWINS(TYPED_CTX)
  CALLS_WITHOUT_CONTEXT_TWINS(TYPED)
  WITH_TYPE(, uint64_t, SIGNAL_CALLS, FUNCTION)
  WITH_TYPE(, uint64_t, SIGNAL_CALLS, SIZED_CTX)
}

static void sized_calls(void) {
  RS_ELEMENT_SIZES(WITH_SIZE, ARRAY_CALLS, SIZED)
  RS_ELEMENT_SIZES(WITH_SIZE, ARRAY_CALLS, SIZED_CTX)
  WITH_SIZE(mem, 1, CONTIGUOUS_CALLS, SIZED)
  WITH_SIZE(mem, 1, CONTIGUOUS_CALLS, SIZED_CTX)
  WITH_SIZE(mem, 1, MOVE_CALLS, SIZED)
}

static void deprecated_calls(void) {
  RS_OLD_ELEMENT_SIZES(WITH_SIZE, OLD_MOVE_CALLS, SIZED)
  EACH_TYPE(RS_OLD_INTEGER_TYPES, BITWISE_REDUCTIONS, TYPED, OLD_REDUCTION)
  EACH_TYPE(RS_OLD_ORDERED_TYPES, ORDERED_REDUCTIONS, TYPED, OLD_REDUCTION)
  EACH_TYPE(RS_OLD_ARITHMETIC_TYPES, ARITHMETIC_REDUCTIONS, TYPED, OLD_REDUCTION)
  EACH_TYPE(RS_OLD_INTEGER_TYPES, OLD_WAIT_CALLS, TYPED)
  WITH_TYPE(, long, OLD_WAIT_CALLS, FUNCTION)
  WITH_TYPE(, long, OLD_WAIT_UNTIL_CALL, FUNCTION)
}

void run_names(void) {
  typed_calls();
  sized_calls();
  deprecated_calls();
  settle();
}
