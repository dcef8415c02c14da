/* Untyped checkers for typed calls. A test names its element type, and then brackets each call: the first half sets
 * up the arguments and works out what must happen, and the second compares. */
#ifndef TESTS_HOST_TYPED_CHECKER_H
#define TESTS_HOST_TYPED_CHECKER_H

#include <shmem.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum element_kind { SIGNED, UNSIGNED, REAL, COMPLEX };
struct element {
  size_t size;
  enum element_kind kind;
};

/* clang-format off */
enum operation {
  PUT, GET, PUT_SIGNAL, PUT_ONE, GET_ONE, PUT_STRIDED, GET_STRIDED, PUT_BLOCKS, GET_BLOCKS, SIGNAL_SET, SIGNAL_ADD,
  FETCH, SET, COMPARE_EQUAL, COMPARE_UNEQUAL, INCREMENT, ADD, AND, OR, XOR,
  BROADCAST, COLLECT, FCOLLECT, ALLTOALL, ALLTOALLS, REDUCE, INSCAN, EXSCAN
};
/* clang-format on */
enum call_flags { NONBLOCKING = 1, FETCHES = 2, ACTIVE_SET = 4 };
enum { DEST_STRIDE = 4, SOURCE_STRIDE = 3, BLOCK = 2 };

/* The arguments of the call under test. */
struct call {
  void *dest, *source, *fetched, *operand, *condition, *work;
  uint64_t *signal, signal_value;
  long *sync;
  size_t count;
  int signal_op, pe, root, members, status;
  shmem_ctx_t ctx;
  shmem_team_t team;
};

extern struct element element;
extern bool uses_context;
extern struct call call;

void open_checker(void);
void close_checker(void);
void begin_call(enum operation operation, unsigned flags, const char *text);
void begin_reduction(enum operation operation, enum rs_operator op, unsigned flags, const char *text);
void end_call(void);
/* Collective. Completes the calls made so far and checks every byte that they could have touched. */
void settle(void);

enum wait_scope { ONE, ALL, ANY, SOME };
enum wait_flags { BLOCKS = 1, VECTOR = 2, UNTIL_CHANGED = 4 };
struct wait {
  void *variables, *values;
  size_t count, *indices, result;
  const int *status;
  int comparison;
};
extern struct wait waiting;

void begin_waits(enum wait_scope scope, unsigned flags, const char *text);
/* Checks the last round and sets up another. Returns false after the last. */
bool next_wait(void);

void run_names(void);
void run_generics(void);
void run_overloads(void);

#ifdef __cplusplus
}
#endif

#endif
