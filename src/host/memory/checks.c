#include "host/memory/checks.h"

#include "host/jobs.h"
#include "host/memory/heap/heap.h"

bool rs_find_address(const struct rs_job *job, const void *pointer, size_t bytes, rs_address *address) {
  const bool is_in_heap = job->heap.base && rs_span_holds(job->heap, pointer, bytes);
  if (!is_in_heap && !(job->globals.bytes && rs_span_holds(job->globals, pointer, bytes))) return false;
  *address = rs_address_in(is_in_heap ? RS_HEAP : RS_GLOBALS,
                           (uint64_t)((const char *)pointer - (is_in_heap ? job->heap : job->globals).base));
  return true;
}

enum rs_status rs_check_buffer(struct rs_job *job, const void *pointer, size_t bytes) {
  if (!bytes) return RS_OK;
  if (!pointer) return rs_set_error(RS_ERROR_ARGUMENT, "a buffer of %zu bytes is null", bytes);
  if (!rs_heap_holding(job, pointer)) return RS_OK;
  if (!rs_span_holds(job->heap, pointer, bytes))
    return rs_set_error(RS_ERROR_RANGE, "%zu bytes at %p run past the end of the symmetric heap", bytes, pointer);
  return job->settings.check ? rs_heap_check_access(job, pointer, bytes) : RS_OK;
}

/* `advice` follows the pointer, unless that is in some other heap. */
static enum rs_status refuse_stray(struct rs_job *job, const void *pointer, const char *advice) {
  for (int pe = 0; pe < job->n_pes; pe++) {
    char *heap = rs_resolve_for_hip(job, pe, RS_HEAP);
    if (heap && rs_span_holds((struct rs_span){heap, job->heap.bytes}, pointer, 1))
      return rs_set_error(RS_ERROR_ARGUMENT,
                          "%p is not symmetric: it points into the heap of PE %d; pass this PE's own address", pointer,
                          pe);
  }
  RS_TRY(rs_refuse_foreign_address(pointer, "use a context of that job"));
  return rs_set_error(RS_ERROR_ARGUMENT, "%p %s", pointer, advice);
}

enum rs_status rs_check_address(struct rs_job *job, const void *pointer, size_t bytes, rs_address *address) {
  if (RS_LIKELY(rs_find_address(job, pointer, bytes, address)))
    return RS_UNLIKELY(job->settings.check) ? rs_check_buffer(job, pointer, bytes) : RS_OK;
  if (rs_find_address(job, pointer, 1, address))
    return rs_set_error(RS_ERROR_RANGE, "%zu bytes at %p run past the end of the %s", bytes, pointer,
                        rs_segment_of(*address) == RS_HEAP ? "symmetric heap" : "program's globals");
  return refuse_stray(
      job, pointer,
      job->globals.bytes
          ? "is not symmetric; it must come from the symmetric heap, or be a global or static of the executable"
          : "is not symmetric; it must come from the job's symmetric heap");
}

enum rs_status rs_check_in_heap(struct rs_job *job, const void *pointer, size_t bytes) {
  if (!bytes || rs_heap_holding(job, pointer)) return rs_check_buffer(job, pointer, bytes);
  return refuse_stray(job, pointer,
                      rs_span_holds(job->globals, pointer, 1)
                          ? "is a global or static, which kernels cannot reach; take it from the symmetric heap"
                          : "is not symmetric; in a kernel or on a stream it must come from the symmetric heap");
}

enum rs_status rs_check_word(struct rs_job *job, const void *pointer, size_t width, rs_address *address) {
  RS_TRY(rs_check_address(job, pointer, width, address));
  return *address % width
             ? rs_set_error(RS_ERROR_ARGUMENT, "%p is misaligned for an atomic of %zu bytes", pointer, width)
             : RS_OK;
}

enum rs_status rs_check_pe(int pe, int n_pes) {
  return pe >= 0 && pe < n_pes
             ? RS_OK
             : rs_set_error(RS_ERROR_PE, "PE %d is out of range; it must be from 0 to %d", pe, n_pes - 1);
}

enum rs_status rs_check_comparison(int comparison) {
  if (comparison >= RS_CMP_EQ && comparison <= RS_CMP_LE) return RS_OK;
  return rs_set_error(RS_ERROR_ARGUMENT, "%d is not a comparison; use a CMP_ constant", comparison);
}

enum rs_status rs_check_signal_op(int op) {
  if (op == RS_SIGNAL_SET || op == RS_SIGNAL_ADD) return RS_OK;
  return rs_set_error(RS_ERROR_ARGUMENT, "%d is not a signal operator; use SIGNAL_SET or SIGNAL_ADD", op);
}
