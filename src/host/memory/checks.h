/* Checks of a host call's arguments. */
#ifndef RS_CHECKS_H
#define RS_CHECKS_H

#include <roc_shmem/host.h>

#include "host/memory/memory.h"

/* Each of these ends the job, naming the value, unless it is as it should be. */
size_t rs_checked_product(size_t count, size_t size);
rs_address rs_checked_address(const void *pointer, size_t bytes);
rs_address rs_checked_word(const void *pointer, size_t width);
void rs_check_buffer(const void *pointer, size_t bytes);
/* For what a kernel is to use, which cannot be a global. */
void rs_check_in_heap(const void *pointer, size_t bytes);
void rs_check_pe(int pe, int n_pes);
void rs_check_comparison(int comparison);
void rs_check_signal_op(int op);

bool rs_find_address(const void *pointer, size_t bytes, rs_address *address);

static inline bool rs_ranges_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
  return a_bytes && b_bytes && ((uintptr_t)a - (uintptr_t)b < b_bytes || (uintptr_t)b - (uintptr_t)a < a_bytes);
}

#endif
