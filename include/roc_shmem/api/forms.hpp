// The macros that spell out the HIP API's families: by type, by scope, and with or without a context.
#ifndef ROC_SHMEM_API_FORMS_HPP
#define ROC_SHMEM_API_FORMS_HPP

#include <roc_shmem/types.h>

#include <roc_shmem/api/calls.hpp>

// Programs use MPI through this header. Its C++ bindings were removed from MPI and are slow to compile.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1
#endif
#include <mpi.h>

// Programs written for AMD's header use std::string without including it.
#include <string>

// Every function is a static template, so that an unused one costs only its parsing and a 16-bit float type need only
// be complete where it is used. A family is a macro of (HEAD, N, T): the template head, the name's type prefix, and the
// element type. The generic form is the one whose head declares T.
#define RS_TYPED()          \
  template <class D = void> \
  static
#define RS_GENERIC_FORM()            \
  template <class T, class D = void> \
  static
#define RS_FOR_TYPE(name, type, FAMILY, ...) FAMILY(RS_TYPED, name##_, type, __VA_ARGS__)
#define RS_FOR_TYPES(TYPES, FAMILY, ...)  \
  TYPES(RS_FOR_TYPE, FAMILY, __VA_ARGS__) \
  FAMILY(RS_GENERIC_FORM, , T, __VA_ARGS__)
// A value of the element type, which converts as it would for a plain function.
#define RS_VALUE(T) typename detail::Once<D>::template Known<T>

#define RS_SMALL_FLOAT_TYPES(X, ...) X(half, ::__half, __VA_ARGS__) RS_ARCH_BFLOAT16_TYPES(X, __VA_ARGS__)
#define RS_HIP_TYPES(X, ...) RS_RMA_TYPES(X, __VA_ARGS__) RS_SMALL_FLOAT_TYPES(X, __VA_ARGS__)
#define RS_HIP_ARITHMETIC_TYPES(X, ...) RS_HIP_TYPES(X, __VA_ARGS__) RS_ARCH_COMPLEX_TYPES(X, __VA_ARGS__)
#define RS_HIP_WAIT_TYPES(X, ...) RS_INTEGER_TYPES(X, __VA_ARGS__) RS_REAL_TYPES(X, __VA_ARGS__)

// X(suffix, group, where it may be called, ...) for each scope.
// Not through RS_WITH_KERNELS, which would have the preprocessor go over most of the API a second time.
#if RS_HAS_KERNELS
#define RS_GROUP_SCOPES(X, ...) X(_wave, Wave, RS_DEVICE, __VA_ARGS__) X(_wg, Workgroup, RS_DEVICE, __VA_ARGS__)
#else
#define RS_GROUP_SCOPES(X, ...)
#endif
#define RS_SCOPES(X, ...) X(, Thread, RS_BOTH, __VA_ARGS__) RS_GROUP_SCOPES(X, __VA_ARGS__)

// A function that is `core(its name, arguments)`, and the same with and without a leading context.
#define RS_FORM(HEAD, SIDE, result, name, parameters, core, ...) \
  HEAD() SIDE result RS_API(name) parameters { return detail::RS_UNWRAP core(__func__, __VA_ARGS__); }
#define RS_CONTEXT_FORM(HEAD, SIDE, result, name, parameters, core, ...)             \
  HEAD() SIDE result RS_API(ctx_##name)(detail::Context ctx, RS_UNWRAP parameters) { \
    return detail::RS_UNWRAP core(__func__, ctx, __VA_ARGS__);                       \
  }
#define RS_FORM_PAIR(HEAD, SIDE, result, name, parameters, core, ...)                \
  HEAD() SIDE result RS_API(name) parameters {                                       \
    return detail::RS_UNWRAP core(__func__, detail::default_context(), __VA_ARGS__); \
  }                                                                                  \
  RS_CONTEXT_FORM(HEAD, SIDE, result, name, parameters, core, __VA_ARGS__)

#endif
