/* Checks of a host call's arguments. Each sets an error that names the value, unless that is as it should be. */
#ifndef RS_CHECKS_H
#define RS_CHECKS_H

#include <roc_shmem/host.h>

#include "transport/local/segments.h"

static inline enum rs_status rs_check_product(size_t count, size_t size, size_t *bytes) {
  if (!__builtin_mul_overflow(count, size, bytes) && *bytes <= PTRDIFF_MAX) return RS_OK;
  return rs_set_error(RS_ERROR_OVERFLOW, "the size overflows: %zu elements of %zu bytes (as a signed number, %td)",
                      count, size, (ptrdiff_t)count);
}
enum rs_status rs_check_address(struct rs_job *job, const void *pointer, size_t bytes, rs_address *address);
enum rs_status rs_check_word(struct rs_job *job, const void *pointer, size_t width, rs_address *address);
enum rs_status rs_check_alignment(const void *pointer, size_t width);
/* For memory that signals, waits or atomics are to use. */
enum rs_status rs_check_grain(struct rs_job *job, const void *pointer);
enum rs_status rs_check_buffer(struct rs_job *job, const void *pointer, size_t bytes);
/* For what a kernel or a stream is to use, which cannot be a global. */
enum rs_status rs_check_in_segment(struct rs_job *job, const void *pointer, size_t bytes);
enum rs_status rs_check_pe(int pe, int n_pes);
enum rs_status rs_check_comparison(int comparison);
enum rs_status rs_check_signal_op(int op);

/* Sets no error. */
bool rs_find_address(const struct rs_job *job, const void *pointer, size_t bytes, rs_address *address);

#endif
