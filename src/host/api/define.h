/* How the functions of <shmem.h> are defined: each under its profiling name, with the plain name a weak alias. */
#ifndef RS_API_DEFINE_H
#define RS_API_DEFINE_H

#define RS_NO_GENERICS
#include <pshmem.h>
#include <roc_shmem/host.h>

/* The body follows. */
#define DEFINE(result, name, ...)                                   \
  result name(__VA_ARGS__) __attribute__((weak, alias("p" #name))); \
  result p##name(__VA_ARGS__)

/* The name that the user called. */
#define CALL (&__func__[1])

/* A function and its context twin, with one body, in which the context is `ctx`. */
#define DEFINE_PAIR(result, name, parameters, ...)     \
  DEFINE(result, shmem_##name, RS_UNWRAP parameters) { \
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;               \
    __VA_ARGS__;                                       \
  }                                                    \
  DEFINE(result, shmem_ctx_##name, shmem_ctx_t ctx, RS_UNWRAP parameters) { __VA_ARGS__; }

/* clang-format off */
#define TYPE_OF(T)                                                                                   \
  _Generic((T){0}, float: RS_FLOAT, double: RS_DOUBLE, long double: RS_LONG_DOUBLE,                  \
           float _Complex: RS_COMPLEX_FLOAT, double _Complex: RS_COMPLEX_DOUBLE,                     \
           default: RS_INTEGER_TYPE(__typeof__(__real__(T){0})))
/* clang-format on */

/* The pSync by which active-set calls of different threads are told apart; null unless threads were asked for. */
const long *rs_distinguishing_sync(const long *sync);

#endif
